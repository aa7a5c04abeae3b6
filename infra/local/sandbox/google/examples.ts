import type { Sandbox } from '../sandbox.js';

const PROJECT = 'projects/acme-prod';

/** Creates what `examples/google-iam.yaml` refers to, with some grants that no manifest declares. */
export function seedExamples({ google }: Pick<Sandbox, 'google'>): void {
  const number = google.addProject('acme-prod');
  for (const name of ['organizations/1000', 'buckets/acme-reports', `${PROJECT}/topics/orders`])
    google.addResource(name);
  google.grant('organizations/1000', 'roles/resourcemanager.organizationAdmin', 'group:admins@example.com');
  google.grant(PROJECT, 'roles/owner', 'user:ana@example.com');
  google.grant(
    PROJECT,
    'roles/pubsub.serviceAgent',
    `serviceAccount:service-${number}@gcp-sa-pubsub.iam.gserviceaccount.com`,
  );
}

/** A shell line with which somebody else revokes one of the example's grants. */
export function DRIFT_EXAMPLE(origin: string): string {
  const drift = {
    resource: PROJECT,
    role: 'roles/viewer',
    member: 'group:audit@example.com',
    actor: 'dana@example.com',
  };
  return `curl -s ${origin}/sandbox/google/revoke -d '${JSON.stringify(drift)}'`;
}
