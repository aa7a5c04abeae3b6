import { expect, test } from 'vitest';
import { SANDBOX_GOOGLE_IDENTITY } from '../../infra/local/sandbox/google/index.js';
import {
  emailOf,
  held,
  memberOf,
  PROJECT,
  partialPolicy,
  policyMember,
  serviceAccount,
  UNTIL_2030,
} from './manifests.js';
import { start } from './world.js';

const ANA = 'user:ana@example.com';
const BO = 'user:bo@example.com';
const AUDIT = 'group:audit@example.com';
const SET = 'setIamPolicy';
const accountName = (id) => `${PROJECT}/serviceAccounts/${emailOf(id)}`;
const many = (count) =>
  Array.from({ length: count }, (_, n) => policyMember(`m-${n}`, 'roles/browser', `user:u${n}@example.com`));

test('a grant with two owners goes only with the last of them', async () => {
  const { h, sandbox, callsOf } = start();
  const [first, second] = [policyMember('a', 'roles/viewer', AUDIT), partialPolicy('b', { 'roles/viewer': [AUDIT] })];
  await h.apply([first, second]);
  expect(await callsOf(() => h.delete(first))).not.toContain(SET);
  expect(held(sandbox)).toEqual([`roles/viewer ${AUDIT}`]);
  await h.delete(second);
  expect(held(sandbox)).toEqual([]);
});

test('two manifests that give one role to different members both hold', async () => {
  const { h, sandbox, unready } = start();
  await h.apply(partialPolicy('red', { 'roles/browser': [ANA] }));
  await h.apply(partialPolicy('blue', { 'roles/browser': [BO] }));
  await h.sync();
  expect(held(sandbox)).toEqual([`roles/browser ${ANA}`, `roles/browser ${BO}`]);
  expect(await unready()).toEqual([]);
});

test("undeclared grants outlive a manifest's create, update and delete, and its status tells them apart", async () => {
  const { h, google, sandbox, statusOf } = start();
  const agent = 'serviceAccount:service-123456789@gcp-sa-pubsub.iam.gserviceaccount.com';
  google.grant(PROJECT, 'roles/pubsub.serviceAgent', agent);
  google.grant(PROJECT, 'roles/editor', ANA);
  const foreign = held(sandbox);
  await h.apply(partialPolicy('p', { 'roles/editor': [AUDIT] }));
  const edited = partialPolicy('p', { 'roles/editor': [BO] });
  await h.apply(edited);
  expect(await statusOf(edited)).toMatchObject({
    conditions: [{ type: 'Ready', status: 'True', reason: 'UpToDate' }],
    observedGeneration: 2,
    lastAppliedBindings: [{ role: 'roles/editor', members: [BO] }],
    allBindings: [
      { role: 'roles/editor', members: [ANA, BO] },
      { role: 'roles/pubsub.serviceAgent', members: [agent] },
    ],
  });
  await h.delete(edited);
  expect(held(sandbox)).toEqual(foreign);
});

test('an adopted grant is revoked with its manifest, unless that says abandon', async () => {
  const { h, google, sandbox } = start();
  for (const member of [ANA, BO]) google.grant(PROJECT, 'roles/editor', member);
  const annotations = { 'cnrm.cloud.google.com/deletion-policy': 'abandon' };
  const manifests = [
    policyMember('kept', 'roles/editor', ANA, { annotations }),
    policyMember('gone', 'roles/editor', BO),
  ];
  await h.apply(manifests);
  await h.delete(manifests);
  expect(held(sandbox)).toEqual([`roles/editor ${ANA}`]);
  expect(await h.list()).toEqual([]);
});

test("correcting an IAMPolicyMember's member swaps it in one write, but its target cannot change", async () => {
  const { h, sandbox, callsOf } = start();
  await h.apply(policyMember('ops', 'roles/viewer', 'group:opps@example.com'));
  const corrected = (rest?) => policyMember('ops', 'roles/viewer', 'group:ops@example.com', rest);
  const respelled = { resourceRef: { kind: 'Project', external: 'acme-prod' } };
  expect(await callsOf(() => h.apply(corrected(respelled)))).toEqual(['getIamPolicy', SET]);
  await expect(h.apply(corrected({ resourceRef: { kind: 'Project', external: 'other' } }))).rejects.toThrow(
    /resourceRef/,
  );
  expect(held(sandbox)).toEqual(['roles/viewer group:ops@example.com']);
});

test("revoking a deleted account's grant removes its tombstone, and no other", async () => {
  const { h, google, sandbox } = start();
  const { uniqueId } = google.addServiceAccount('acme-prod', 'job-seven');
  google.grant(PROJECT, 'roles/browser', memberOf('job-seven'));
  const manifest = policyMember('job', 'roles/viewer', memberOf('job-seven'));
  await h.apply(manifest);
  google.removeResource(accountName('job-seven'));
  await h.delete(manifest);
  expect(held(sandbox)).toEqual([`roles/browser deleted:${memberOf('job-seven')}?uid=${uniqueId}`]);
});

test('a tombstone does not count as the grant of an account that was made again', async () => {
  const { h, google, sandbox } = start();
  google.addServiceAccount('acme-prod', 'job-seven');
  await h.apply(policyMember('job', 'roles/viewer', memberOf('job-seven')));
  google.removeResource(accountName('job-seven'));
  google.addServiceAccount('acme-prod', 'job-seven');
  await h.sync();
  expect(held(sandbox)).toContain(`roles/viewer ${memberOf('job-seven')}`);
  expect((await h.history()).map(({ action }) => action)).toContain('repaired');
});

test('a deletion finishes where the target is gone, and where the manifest never wrote', async () => {
  const { h, google, ready } = start();
  google.addResource('buckets/scratch');
  const gone = policyMember('gone', 'roles/browser', ANA, {
    resourceRef: { kind: 'StorageBucket', external: 'scratch' },
  });
  const typo = policyMember('typo', 'roles/browser', ANA, { resourceRef: { kind: 'Project', external: 'acme-prd' } });
  await h.apply([gone, typo]);
  expect(await ready(typo)).toMatchObject({ status: 'False', reason: 'UpdateFailed' });
  google.removeResource('buckets/scratch');
  await h.delete([gone, typo]);
  expect(await h.list()).toEqual([]);
});

test('a 403 proves no absence: the deletion waits, and revokes once it may', async () => {
  const { h, google, sandbox, ready } = start();
  const manifest = policyMember('m', 'roles/viewer', ANA);
  await h.apply(manifest);
  google.conditions.deniedPermissions = ['resourcemanager.projects.getIamPolicy'];
  await h.delete(manifest);
  expect(await ready(manifest)).toMatchObject({
    reason: 'DeleteFailed',
    message: expect.stringContaining('projects.getIamPolicy'),
  });
  google.conditions.deniedPermissions = [];
  await h.sync();
  expect([held(sandbox), await h.list()]).toEqual([[], []]);
});

test("an address in Google's own capitals is the declared one: it needs no write, and is revoked", async () => {
  const { h, google, sandbox } = start();
  google.grant(PROJECT, 'roles/viewer', 'user:Ana@example.com');
  const manifest = policyMember('m', 'roles/viewer', ANA);
  await h.apply(manifest);
  await h.sync();
  expect(h.writes()).toEqual([]);
  await h.delete(manifest);
  expect(held(sandbox)).toEqual([]);
});

test("a foreign owner's capitals are written back as they are", async () => {
  const { h, google, sandbox } = start();
  google.grant(PROJECT, 'roles/owner', 'user:Old.Admin@example.com');
  await h.apply(policyMember('m', 'roles/viewer', ANA));
  expect(held(sandbox)).toEqual(['roles/owner user:Old.Admin@example.com', `roles/viewer ${ANA}`]);
});

test('a conditional grant and a plain one of the same role and member are two grants', async () => {
  const { h, google, sandbox } = start();
  google.grant(PROJECT, 'roles/browser', ANA, { condition: UNTIL_2030 });
  const manifest = policyMember('m', 'roles/browser', ANA);
  await h.apply(manifest);
  expect(held(sandbox)).toEqual([`roles/browser ${ANA}`, `roles/browser ${ANA} if until-2030`]);
  await h.delete(manifest);
  expect(held(sandbox)).toEqual([`roles/browser ${ANA} if until-2030`]);
});

test("a person's edit between the read and the write is kept, and twenty manifests still share one write", async () => {
  const { h, google, sandbox, callsOf } = start();
  sandbox.intercept = ({ write }, proceed) => {
    if (write && held(sandbox).length === 0) google.grant(PROJECT, 'roles/editor', BO);
    return proceed();
  };
  expect(await callsOf(() => h.apply(many(20)))).toEqual(['getProject', 'getIamPolicy', SET, 'getIamPolicy', SET]);
  expect(held(sandbox)).toHaveLength(21);
  expect(held(sandbox)).toContain(`roles/editor ${BO}`);
});

test('a member that does not exist fails alone: the other grant and the revocation land', async () => {
  const { h, sandbox, unready } = start();
  await h.apply(policyMember('green', 'roles/viewer', AUDIT), { set: 'teams' });
  const next = [policyMember('red', 'roles/viewer', memberOf('nobody-here')), policyMember('blue', 'roles/viewer', BO)];
  await h.apply(next, { set: 'teams', prune: true });
  expect(held(sandbox)).toEqual([`roles/viewer ${BO}`]);
  expect(await unready()).toEqual([expect.stringMatching(/^red: .*nobody-here.* does not exist/)]);
});

test('a grant to an account that Google does not know yet waits, and then lands', async () => {
  const { h, google, sandbox, unready } = start();
  google.conditions.newAccountMs = 45_000;
  const byName = policyMember('by-name', 'roles/browser', { serviceAccountRef: { name: 'job-eight' } });
  await h.apply([policyMember('literal', 'roles/viewer', memberOf('job-eight')), byName, serviceAccount('job-eight')]);
  expect(await unready()).toEqual([]);
  expect(held(sandbox)).toEqual([`roles/browser ${memberOf('job-eight')}`, `roles/viewer ${memberOf('job-eight')}`]);
});

test('200 manifests on one project cost three calls, and a quiet check one read', async () => {
  const { h, sandbox, callsOf } = start();
  expect(await callsOf(() => h.apply(many(200)))).toEqual(['getProject', 'getIamPolicy', SET]);
  expect(held(sandbox)).toHaveLength(200);
  expect(await callsOf(() => h.sync())).toEqual(['getIamPolicy']);
});

test('one bad member among 200 fails alone, with no search for it', async () => {
  const { h, sandbox, unready } = start();
  await h.apply([...many(199), policyMember('bad', 'roles/browser', memberOf('nobody-here'))]);
  expect([held(sandbox).length, (await unready()).length, h.writes().length]).toEqual([199, 1, 3]);
});

test('an exported status hands over what Config Connector still owed', async () => {
  const { h, google, sandbox } = start();
  for (const member of [ANA, BO, AUDIT]) google.grant(PROJECT, 'roles/viewer', member);
  const status = { observedGeneration: 4, lastAppliedBindings: [{ role: 'roles/viewer', members: [ANA, BO] }] };
  await h.apply({ ...partialPolicy('p', { 'roles/viewer': [ANA] }), status });
  expect(held(sandbox)).toEqual([`roles/viewer ${AUDIT}`, `roles/viewer ${ANA}`]);
});

test.each([
  ['self-lockout', 'roles/browser', SANDBOX_GOOGLE_IDENTITY],
  ['last-admin', 'roles/resourcemanager.organizationAdmin', ANA],
])('the %s guard holds a removal until it is confirmed', async (guard, role, member) => {
  const { h, google, sandbox } = start();
  google.addResource('organizations/1000');
  const manifest = policyMember('m', role, member, { resourceRef: { kind: 'Organization', external: '1000' } });
  await h.apply(manifest);
  await h.delete(manifest);
  expect(held(sandbox, 'organizations/1000')).toEqual([`${role} ${member}`]);
  await h.delete(manifest, { confirm: [guard] });
  expect(held(sandbox, 'organizations/1000')).toEqual([]);
});
