export const PROJECT = 'projects/acme-prod';
export const onProject = { kind: 'Project', external: PROJECT };
export const emailOf = (id) => `${id}@acme-prod.iam.gserviceaccount.com`;
export const memberOf = (id) => `serviceAccount:${emailOf(id)}`;
export const UNTIL_2030 = { title: 'until-2030', expression: 'request.time < timestamp("2030-01-01T00:00:00Z")' };

export function manifest(group, kind, name, spec = {}, annotations?) {
  const metadata = { name, namespace: 'acme-prod', ...(annotations && { annotations }) };
  return { apiVersion: `${group}.cnrm.cloud.google.com/v1beta1`, kind, metadata, spec };
}

/** `who` is a member, or the content of a `memberFrom`. */
const entry = (who) => (typeof who === 'string' ? { member: who } : { memberFrom: who });

export function policyMember(name, role, who, { annotations, ...spec }: Record<string, object> = {}) {
  return manifest(
    'iam',
    'IAMPolicyMember',
    name,
    { resourceRef: onProject, role, ...entry(who), ...spec },
    annotations,
  );
}

export function partialPolicy(name, membersByRole: Record<string, unknown[]>, resourceRef: object = onProject) {
  const bindings = Object.entries(membersByRole).map(([role, members]) => ({ role, members: members.map(entry) }));
  return manifest('iam', 'IAMPartialPolicy', name, { resourceRef, bindings });
}

export const serviceAccount = (name, spec?, annotations?) =>
  manifest('iam', 'IAMServiceAccount', name, spec, annotations);

/** A policy in the sandbox, as sorted lines. */
export function held(sandbox, resource = PROJECT) {
  return sandbox.google
    .grants(resource)
    .map(({ role, member, condition }) => `${role} ${member}${condition ? ` if ${condition.title}` : ''}`)
    .sort();
}
