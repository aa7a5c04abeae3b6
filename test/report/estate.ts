import { DAY, HOUR, MINUTE } from '../../shared/engine/timing.js';
import { accept } from '../../shared/operations/dispositions.js';
import { watch } from '../../shared/operations/watch.js';
import { SqliteStore } from '../../shared/platform/sqlite-store.js';
import { ADMIN, AUDIT, documentFor, managed, membership, pair, READ_ONLY, ROOT } from '../aws-iam/manifests.js';
import { customRole, partialPolicy, policyMember } from '../google-iam/manifests.js';
import { createHarness, START } from '../support/harness.js';
import { installationOf } from '../support/installation.js';

export const ORG = 'organizations/1000';
export const PROD = 'projects/acme-prod';
export const DATA = 'projects/acme-data';
export const BUCKET = 'buckets/acme-reports';
export const [ANA, LEE, ZOE] = ['ana', 'lee', 'zoë'].map((name) => `user:${name}@example.com`);
export const MALLORY = 'user:mallory@outside.example';
const DAYS = 20;

const KINDS = { organizations: 'Organization', folders: 'Folder', projects: 'Project', buckets: 'StorageBucket' };
const on = (name: string) => ({ kind: KINDS[name.split('/')[0]], external: name.replace('buckets/', '') });

export const grant = (name: string, role: string, member: string, target: string, more = {}) =>
  policyMember(name, `roles/${role}`, member, { resourceRef: on(target), ...more });

const by = (actor: string, reason: string, pull: number) => ({
  actor: `${actor}@example.com`,
  reason,
  ref: `https://git.example.com/access/pull/${pull}`,
});

function seed({ google, firewall, aws }) {
  google.addResource(ORG);
  firewall.addFolder({ id: '1001', parent: ORG, displayName: 'Production' });
  firewall.addFolder({ id: '1002', parent: ORG, displayName: 'Research' });
  const number = google.addProject('acme-prod');
  for (const id of ['acme-data', 'acme-lab']) google.addProject(id);
  for (const name of [BUCKET, `${PROD}/topics/orders`]) google.addResource(name);
  const parents = {
    [PROD]: 'folders/1001',
    [DATA]: 'folders/1001',
    'projects/acme-lab': 'folders/1002',
    [BUCKET]: PROD,
  };
  for (const [name, parent] of Object.entries(parents)) google.move(name, parent);
  google.grant(ORG, 'roles/resourcemanager.organizationAdmin', 'group:admins@example.com');
  google.grant(PROD, 'roles/owner', ANA);
  google.grant(
    PROD,
    'roles/pubsub.serviceAgent',
    `serviceAccount:service-${number}@gcp-sa-pubsub.iam.gserviceaccount.com`,
  );
  google.grant(`${PROD}/topics/orders`, 'roles/pubsub.publisher', 'group:checkout@example.com');
  google.grant('projects/acme-lab', 'roles/browser', 'domain:example.com');
  google.grant('folders/1002', 'roles/viewer', ZOE);
  for (const entity of ['user/lee', 'user/ana', 'group/support']) aws.create(entity);
  aws.attach('group/support', READ_ONLY);
}

/**
 * Three weeks in the life of a small company, which end about now, on a store in this file. It is left with new
 * findings, a stuck resource, a held revocation and a fight.
 */
export async function fillStore(path: string, more: object[] = []) {
  const store = await SqliteStore.open(path);
  const h = createHarness({ store, kinds: ['all'] });
  const { google, aws } = h.sandbox;
  const installation = installationOf(h);
  const began = Date.now() - DAYS * DAY - 4 * MINUTE;
  const onDay = (day: number) => h.skip(began + day * DAY - h.clock.now());
  const byHand = async (change: () => void) => {
    change();
    await h.advance(MINUTE, { routine: false });
  };
  h.skip(began - START);
  seed(h.sandbox);
  h.feedAudit();

  const admin = grant('org-admins', 'resourcemanager.organizationAdmin', 'group:admins@example.com', ORG);
  const auditors = grant('auditors', 'iam.securityReviewer', 'group:audit@example.com', ORG);
  const analysts = (...members: string[]) => partialPolicy('analysts', { 'roles/bigquery.user': members }, on(DATA));
  await h.apply(
    [admin, auditors, grant('web', 'run.invoker', 'group:web@example.com', PROD), customRole(), ...more],
    by('ana', 'Access as code', 1),
  );
  for (const scope of [ORG, ROOT]) await watch(installation, scope, { actor: 'ana@example.com' });
  onDay(2);
  const support = [membership('lee-in-support', 'lee', 'support'), pair('ana-audits', 'ana', AUDIT)];
  await h.apply(
    [grant('lee-on-call', 'logging.viewer', LEE, 'folders/1001'), ...support],
    by('ana', 'Lee joins on-call', 14),
  );
  onDay(5);
  await h.apply(analysts(ANA, LEE, ZOE, 'user:sam@example.com'), by('lee', 'Quarterly analysis', 21));
  onDay(6);
  await byHand(() =>
    google.revoke(ORG, 'roles/iam.securityReviewer', 'group:audit@example.com', { actor: 'sam@example.com' }),
  );
  onDay(9);
  await byHand(() => google.grant('projects/acme-lab', 'roles/run.developer', LEE, { actor: 'ana@example.com' }));
  await accept(
    installation,
    { member: LEE, on: 'projects/acme-lab' },
    { reason: 'Prototype', actor: 'ana@example.com' },
  );
  onDay(12);
  const beforeSamLeft = h.clock.now() - HOUR;
  await h.apply(analysts(ANA, LEE, ZOE), by('ana', 'Sam has left', 33));
  onDay(13);
  const reports = (action: string) => managed('Policy', 'reports', { name: 'reports', document: documentFor(action) });
  await h.apply(reports('s3:GetObject'), by('lee', 'Read the reports', 35));
  onDay(16);
  await h.apply(
    [reports('s3:PutObject'), customRole({ permissions: ['run.jobs.get'] })],
    by('lee', 'Write the reports', 40),
  );
  onDay(18);
  const annotations = { 'holdfast/expires-at': new Date(began + 30 * DAY).toISOString() };
  const condition = {
    title: 'nightly-only',
    expression: 'resource.name.startsWith("projects/_/buckets/acme-reports/objects/nightly/")',
  };
  await h.apply(
    grant('zoe-reads-reports', 'storage.objectViewer', ZOE, BUCKET, { annotations, condition }),
    by('ana', 'Audit of the nightly job', 42),
  );

  onDay(DAYS);
  await byHand(() => aws.attach('user/lee', ADMIN, { actor: 'arn:aws:iam::111122223333:user/lee' }));
  await byHand(() => google.grant(PROD, 'roles/editor', MALLORY, { actor: 'sam@example.com' }));
  google.conditions.unknownMembers = ['user:kim@example.com'];
  await h.apply(grant('kim-views', 'viewer', 'user:kim@example.com', PROD), by('lee', 'Kim starts', 45));
  await h.delete(admin, by('lee', 'Tidy up', 46));
  await h.sync();
  for (let round = 0; round < 4; round++) {
    google.revoke(PROD, 'roles/run.invoker', 'group:web@example.com', {
      actor: 'terraform@acme-prod.iam.gserviceaccount.com',
    });
    await h.advance(5000, { routine: false });
  }
  await store.close();
  return { sandbox: h.sandbox, beforeSamLeft };
}
