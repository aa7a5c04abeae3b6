import { describe, expect, test } from 'vitest';
import { workTopic } from '../../shared/engine/contracts/queue.js';
import { runPass } from '../../shared/engine/reconcile/pass.js';
import { DEFAULT_CONTROL } from '../../shared/engine/records/control.js';
import { reopened, updateResources } from '../../shared/engine/records/resource-writes.js';
import { requested, schedules } from '../../shared/engine/records/schedule.js';
import { unwatchTargets, watchTargets } from '../../shared/engine/records/watch-writes.js';
import { identityOf, resourceKey } from '../../shared/manifest/manifest.js';
import { setMode } from '../../shared/operations/controls.js';
import { listFindings } from '../../shared/operations/findings.js';
import { awsHarness } from '../aws-iam/estate.js';
import { policy as awsPolicy } from '../aws-iam/manifests.js';
import { concurrently } from '../engine/concurrent.js';
import {
  ANA,
  BO,
  freezeAt,
  installation,
  MINUTE,
  project,
  storeOnly,
  timeOutNextWrite,
  VIEWER,
  WAIT,
} from '../engine/estate.js';
import { CONFIRMED, exclusive } from '../findings/estate.js';
import { association, FOLDER, folder, ORG, policy, rule, seed } from '../firewall/manifests.js';
import { emailOf, manifest, partialPolicy, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { createHarness } from '../support/harness.js';

// The faults that the simulation has exposed, each as the few steps that it takes.

function firewalls() {
  const h = createHarness();
  return Object.assign(h, { ids: seed(h.sandbox), firewall: h.sandbox.firewall });
}

test('a write whose answer was lost and whose operation failed is sent afresh', async () => {
  const h = firewalls();
  h.firewall.conditions.failures.push({ method: 'addRule' });
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    h.sandbox.intercept = (_call, next) => next();
    proceed();
    return call.fail('unavailable');
  };
  await h.apply(rule('ssh', h.ids.strict, 100));
  expect(h.firewall.policies().find(({ id }) => id === h.ids.strict)?.rules).toHaveLength(1);
});

test('a create that lands after its folder was made and deleted is undone', async () => {
  const h = firewalls();
  const land = timeOutNextWrite(h);
  await h.apply(folder('team'));
  await h.delete(folder('team'));
  land();
  const names = () => h.firewall.folders().map(({ displayName }) => displayName);
  expect(names()).toEqual(['Shared', 'team']);
  await h.advance(11 * MINUTE);
  expect(names()).toEqual(['Shared']);
});

test('a slow worker that saw no ledger does not adopt what another has created since', async () => {
  const h = firewalls();
  const names = () => h.firewall.policies().map(({ shortName }) => shortName);
  const before = names();
  // A pass asks for the schedule and the ledger at once. Here the ledger's answer comes first, by far.
  const { thaw } = freezeAt(h, (what) => what === 'get heads');
  const invocation = { runtime: h.runtime, family: 'firewall', hasTime: () => true, control: DEFAULT_CONTROL };
  const slow = runPass(invocation, `firewall-policy:${ORG}/firewallPolicies/wall`, h.clock.now());

  const normal = h.hooks.around;
  h.hooks.around = (what, proceed) =>
    what.includes('+history') && names().includes('wall') ? Promise.reject(new Error('Killed')) : proceed();
  await h.apply(policy('wall')).catch(() => {});
  expect(names()).toContain('wall');
  h.hooks.around = normal;
  thaw();
  await slow;
  await h.advance(5 * MINUTE);
  await h.delete(policy('wall'));
  await h.advance(5 * MINUTE);
  expect(names()).toEqual(before);
});

test('watching for a late create leaves an abandoned folder alone', async () => {
  const h = firewalls();
  timeOutNextWrite(h);
  const kept = folder('team', {}, { 'holdfast/deletion-policy': 'abandon' });
  await h.apply(kept);
  await h.delete(kept);
  await h.advance(25 * 60 * MINUTE);
  expect(h.firewall.folders().map(({ displayName }) => displayName)).toEqual(['Shared', 'team']);
  expect(await h.ledgers()).toEqual([]);
});

test('an account that is deleted before Google knows of it is still deleted', async () => {
  const h = project();
  h.sandbox.google.conditions.newAccountMs = 2 * MINUTE;
  await h.apply(serviceAccount('reporter'));
  await h.delete(serviceAccount('reporter'));
  expect(h.sandbox.google.serviceAccount(emailOf('reporter'))).toBeUndefined();
});

test('a policy that is created twice is still deleted, though a read that is behind shows the first', async () => {
  const h = awsHarness();
  h.aws.conditions.readLagMs = 20_000;
  const arn = 'arn:aws:iam::111122223333:policy/p';
  let creates = 0;
  h.sandbox.intercept = (call, proceed) => {
    if (call.operation !== 'CreatePolicy') return proceed();
    if (++creates === 2) {
      h.skip(5000);
      h.aws.delete(arn);
    }
    const response = proceed();
    return creates === 1 ? call.fail('unavailable') : response;
  };
  await h.apply(awsPolicy('p'));
  h.skip(16_000);
  await h.sync();
  await h.advance(11 * MINUTE);
  await h.delete(awsPolicy('p'));
  expect([creates, h.aws.state().policies]).toEqual([2, []]);
});

test('a grant whose reference has gone does not go on waiting for what has since come', async () => {
  const h = firewalls();
  h.sandbox.intercept = (call, proceed) => (call.operation === 'folders.get' ? call.fail('unavailable') : proceed());
  await h.apply([folder('shared', { displayName: 'Shared', resourceID: FOLDER }), policy('new')]);
  await h.apply(association('link', 'new', 'shared'));
  await h.delete(policy('new'));
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.advance(11 * MINUTE);
  expect((await h.get('ComputeFirewallPolicyAssociation', 'link'))?.status.holdfast).toMatchObject({
    state: 'stuck',
    reason: 'DependencyNotFound',
  });
});

// A manifest that names a policy by its short name remembers the id that it found. `first` still remembers the id of a
// policy that somebody has deleted, since nothing has checked it yet. `second` makes one with a new id, which then has no
// other claim when `second` goes. Whoever remembers an old id for the same name counts as declaring the new object.
test('a policy that was made again stays while a manifest that knew its old id declares it', async () => {
  const h = firewalls();
  const named = (name) => policy(name, { shortName: 'wall' });
  const walls = () => h.firewall.policies().flatMap(({ id, shortName }) => (shortName === 'wall' ? id : []));
  await h.apply(named('first'), { set: 'main' });
  h.firewall.deletePolicy(walls()[0]);
  await h.apply(named('second'), { set: 'main' });
  const madeAgain = walls();
  expect(madeAgain).toHaveLength(1);
  await h.apply(named('first'), { set: 'main', prune: true });
  await h.advance(11 * MINUTE);
  expect(walls()).toEqual(madeAgain);
  expect((await h.list()).map(({ status }) => status.holdfast.state)).toEqual(['ready']);
});

// Compute runs one operation on a policy at a time, and turns the others away as not ready. Each folder is a target of its
// own, so if all that lose backed off in step, only one folder would be attached per round.
test('one policy is attached to twenty folders within ten minutes, though each attachment takes ten seconds', async () => {
  const h = firewalls();
  await h.apply(association('first', h.ids.strict, FOLDER));
  h.firewall.conditions.operationMs = 10_000;
  const folders = Array.from({ length: 20 }, (_, n) => h.firewall.addFolder({ parent: ORG, displayName: `team-${n}` }));
  h.publish(
    'update',
    folders.map((name, n) => association(`link-${n}`, h.ids.strict, name)),
  );
  await concurrently(h, () => 100).runFor(10 * MINUTE);
  expect(folders.filter((name) => !h.firewall.attachedTo(name))).toEqual([]);
});

describe('what the first part of a batch withdraws stays until the batch is complete', () => {
  const firstPart = { batch: { id: 'move', part: 1, of: 2 } };
  const granting = (name) => partialPolicy(name, { [VIEWER]: [ANA] });
  const withdrawals = [
    ['update', partialPolicy('second', {})],
    ['delete', granting('second')],
  ] as const;

  test.each(withdrawals)('by %s, though its other owner leaves meanwhile', async (type, withdrawal) => {
    const h = project();
    await h.apply([granting('first'), granting('second')]);
    await h.send(type, withdrawal, firstPart);
    await h.delete(granting('first'));
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
    await h.apply(partialPolicy('third', {}), { batch: { id: 'move', part: 2, of: 2 } });
    expect(h.ours()).toEqual([]);
  });

  test.each(withdrawals)('by %s, though it had only just been moved there', async (type, withdrawal) => {
    const h = project();
    await h.apply(granting('first'));
    h.publish('update', [partialPolicy('first', {}), granting('second')]);
    await storeOnly(h);
    await h.send(type, withdrawal, firstPart);
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
  });

  test('though the manifest that it had been moved to is still looking a member up', async () => {
    const h = project();
    const sink = 'projects/acme-prod/sinks/audit';
    h.sandbox.google.addResource(sink);
    const writer = h.sandbox.google.identityOf(sink);
    await h.apply([partialPolicy('first', { [VIEWER]: [writer] }), manifest('logging', 'LoggingLogSink', 'audit')]);
    const bySink = partialPolicy('second', { [VIEWER]: [{ logSinkRef: { name: 'audit' } }] });
    h.publish('update', [partialPolicy('first', {}), bySink]);
    await storeOnly(h);
    h.sandbox.intercept = (call, proceed) => (call.operation === 'getSink' ? call.fail('throttled') : proceed());
    await h.send('update', partialPolicy('second', {}), firstPart);
    expect(h.ours()).toEqual([`${VIEWER} ${writer}`]);
    await h.apply(partialPolicy('third', {}), { batch: { id: 'move', part: 2, of: 2 } });
    expect(h.ours()).toEqual([]);
  });

  test('a folder too, though its manifest had only just been renamed', async () => {
    const h = firewalls();
    await h.apply(folder('team'), { set: 'main' });
    const renamed = folder('renamed', { displayName: 'team' });
    h.publish('update', renamed, { set: 'main', prune: true });
    await storeOnly(h);
    await h.delete(renamed, firstPart);
    expect(h.firewall.folders()).toHaveLength(2);
    await h.delete(folder('other'), { batch: { id: 'move', part: 2, of: 2 } });
    expect(h.firewall.folders()).toHaveLength(1);
  });

  test('an object too, though its other owner leaves meanwhile', async () => {
    const h = project();
    const account = (name) => serviceAccount(name, { resourceID: 'reporter' });
    await h.apply([account('first'), account('second')]);
    await h.delete(account('second'), firstPart);
    await h.delete(account('first'));
    expect(h.sandbox.google.serviceAccount(emailOf('reporter'))).toBeDefined();
  });
});

test('temporary access expires, though the batch in which it took over abandoned the grant and has not finished', async () => {
  const h = project();
  const set = { set: 'main', prune: true };
  const kept = policyMember('kept', VIEWER, ANA, { annotations: { 'holdfast/deletion-policy': 'abandon' } });
  await h.apply([kept, partialPolicy('both', { [VIEWER]: [ANA, BO] })], set);
  const annotations = { 'holdfast/expires-at': new Date(h.clock.now() + 2 * MINUTE).toISOString() };
  h.sandbox.intercept = (call, proceed) => (call.write ? call.fail('unavailable') : proceed());
  await h.apply(policyMember('temporary', VIEWER, ANA, { annotations }), set);
  await h.advance(3 * MINUTE);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.advance(11 * MINUTE);
  expect(h.ours()).toEqual([]);
});

test('a target that is watched again during its last pass is still read', async () => {
  const h = project();
  const account = `projects/acme-prod/serviceAccounts/${emailOf('reporter')}`;
  const key = `google-policy:${account}`;
  await h.apply(serviceAccount('reporter'));
  const { watch } = (await schedules.get(h.store, key)).value;
  await unwatchTargets(h.runtime, watch.by[0].name, [key]);
  const { reached, thaw } = freezeAt(h, (what) => what.startsWith('commit'));
  const invocation = { runtime: h.runtime, family: 'google-iam', hasTime: () => true, control: DEFAULT_CONTROL };
  const last = runPass({ ...invocation, places: new Map() }, key, h.clock.now());
  await reached;
  await watchTargets(h.runtime, [{ family: 'google-iam', target: watch.target, by: watch.by[0] }]);
  thaw();
  await last;

  h.sandbox.google.grant(account, 'roles/iam.serviceAccountUser', BO);
  await h.sync();
  expect((await listFindings(h.runtime, { member: BO })).findings).toMatchObject([{ target: { name: account } }]);
});

test('a target that is asked for a check during its last pass still goes, and its findings with it', async () => {
  const h = project();
  const account = `projects/acme-prod/serviceAccounts/${emailOf('reporter')}`;
  const key = `google-policy:${account}`;
  await h.apply(serviceAccount('reporter'));
  h.sandbox.google.grant(account, 'roles/iam.serviceAccountUser', BO);
  await h.sync();
  expect((await listFindings(h.runtime, { member: BO })).findings).toHaveLength(1);
  const { watch } = (await schedules.get(h.store, key)).value;
  await unwatchTargets(h.runtime, watch.by[0].name, [key]);
  const invocation = { runtime: h.runtime, family: 'google-iam', hasTime: () => true, control: DEFAULT_CONTROL };
  const pass = () => runPass({ ...invocation, places: new Map() }, key, h.clock.now());
  const { reached, thaw } = freezeAt(h, (what) => what.startsWith('commit'));
  const last = pass();
  await reached;
  await schedules.update(h.runtime, key, (stored) => requested(stored, h.clock.now()));
  thaw();
  await last;
  await pass();
  expect(await listFindings(h.runtime, { member: BO })).toEqual({ findings: [], notCovered: [] });
  expect(await schedules.get(h.store, key)).toBeUndefined();
});

test('a stalled worker does not end for good the watch on an object that has been declared again', async () => {
  const h = project();
  const account = `projects/acme-prod/serviceAccounts/${emailOf('reporter')}`;
  const reporter = serviceAccount('reporter', {}, { 'holdfast/deletion-policy': 'abandon' });
  await h.apply(reporter);
  const { reached, thaw } = freezeAt(h, (what) => /^commit (ledgers\+)?heads$/.test(what));
  const stalled = h.delete(reporter);
  await reached;
  h.skip(2 * MINUTE);
  await h.apply(reporter);
  thaw();
  await stalled;

  h.sandbox.google.grant(account, 'roles/iam.serviceAccountUser', BO);
  await h.advance(11 * MINUTE);
  await h.sync();
  expect((await listFindings(h.runtime, { member: BO })).findings).toMatchObject([{ target: { name: account } }]);
});

test('a manifest that declares a finding is not ready while its target cannot be read', async () => {
  const h = project();
  h.sandbox.google.grant('projects/acme-prod', VIEWER, BO);
  await h.apply(policyMember('ana', VIEWER, ANA));
  h.sandbox.google.conditions.deniedPermissions = ['resourcemanager.projects.getIamPolicy'];
  await h.apply(policyMember('bo', VIEWER, BO));
  expect(await h.summary('bo')).toMatchObject({ state: 'stuck', message: expect.stringContaining('getIamPolicy') });
});

test.each(['enforce', 'observe'])(
  'a manifest in %s mode holds a withdrawal while what it refers to still says that the installation is paused',
  async (mode) => {
    const h = createHarness();
    h.sandbox.aws.create('role/app');
    const aws = (kind, name, forProvider, annotations = {}) => ({
      ...{ apiVersion: 'iam.aws.crossplane.io/v1beta1', kind },
      ...{ metadata: { name, annotations }, spec: { forProvider } },
    });
    const policyArn = 'arn:aws:iam::aws:policy/ReadOnlyAccess';
    const byName = aws('RolePolicyAttachment', 'by-name', { roleName: 'app', policyArn });
    const byReference = aws(
      'RolePolicyAttachment',
      'by-ref',
      { roleNameRef: { name: 'app' }, policyArn },
      { 'holdfast/mode': mode },
    );
    const trust = { Effect: 'Allow', Principal: { Service: 'ec2.amazonaws.com' }, Action: 'sts:AssumeRole' };
    const assumeRolePolicyDocument = JSON.stringify({ Version: '2012-10-17', Statement: [trust] });
    await h.apply(byName);
    const [{ key }] = await h.ledgers();
    await setMode(installation(h), 'paused', WAIT);
    await h.apply([aws('Role', 'app', { assumeRolePolicyDocument }), byReference]);
    await h.delete(byName);
    await setMode({ ...installation(h), embedded: false }, 'enforce', WAIT);
    // The attachment is resolved again, and its target passed over, before the Role has been checked.
    h.pending.length = 0;
    await updateResources(h.runtime, [resourceKey(identityOf(byReference))], (each) => reopened(each, 'resolve'));
    await h.deliver(h.enqueue('holdfast-work-aws-iam', JSON.stringify({ targets: [key] })));
    await h.sync();
    expect(h.writes().map(({ operation }) => operation)).not.toContain('DetachRolePolicy');
    expect((await h.list()).map(({ metadata }) => metadata.name).toSorted()).toEqual(['app', 'by-ref']);
  },
);

test('a withdrawal of what was never granted ends, though somebody has granted it under an exclusive owner', async () => {
  const h = project();
  h.sandbox.google.grant('projects/acme-prod', VIEWER, BO);
  await h.apply(exclusive('target', { [VIEWER]: [ANA] }));
  h.publish('update', policyMember('bo', VIEWER, BO));
  h.publish('delete', policyMember('bo', VIEWER, BO));
  await storeOnly(h);
  await h.settle();
  expect(await h.summary('bo')).toBeUndefined();
  expect(await h.summary('owner')).toMatchObject({ state: 'stuck', reason: 'Held' });
  expect(h.ours()).toContain(`${VIEWER} ${BO}`);
});

test('a dataset that gains entries while it is being taken in as a pointer has them granted', async () => {
  const h = project({ kinds: ['all'] });
  const path = 'projects/acme-prod/datasets/sales';
  h.sandbox.google.setAccess(path, [{ role: 'OWNER', specialGroup: 'projectOwners' }]);
  const dataset = (spec) => ({
    apiVersion: 'bigquery.cnrm.cloud.google.com/v1beta1',
    kind: 'BigQueryDataset',
    metadata: { name: 'sales', namespace: 'acme-prod' },
    spec,
  });
  let isStored = false;
  const { reached, thaw } = freezeAt(h, (what) => {
    isStored ||= what.startsWith('commit resources');
    return isStored && what === 'get resources';
  });
  h.publish('update', dataset({}));
  const slow = h.deliver(h.pending.shift());
  await reached;
  const entry = { role: 'READER', userByEmail: 'ana@example.com' };
  h.publish('update', dataset({ access: [entry] }));
  await storeOnly(h);
  thaw();
  await slow;
  await h.settle();
  expect(h.sandbox.google.access(path)).toContainEqual(entry);
});

test('a retry is not left to the sweep because the target was asked for again meanwhile', async () => {
  const h = project();
  await h.apply(policyMember('ana', VIEWER, ANA));
  const refused = [true];
  h.sandbox.intercept = (call, proceed) => (call.write && refused.pop() ? call.fail('throttled') : proceed());
  const { reached, thaw } = freezeAt(h, (what) => what === 'cloud');
  h.publish('delete', policyMember('ana', VIEWER, ANA));
  const first = h.drain();
  await reached;
  h.enqueue(workTopic('google-iam'), JSON.stringify({ targets: ['google-policy:projects/acme-prod'] }));
  await h.drain();
  thaw();
  await first;
  expect([refused, h.ours()]).toEqual([[], []]);
});

test('a watched target is read again once its only grant, which was paused, has gone', async () => {
  const h = project();
  const account = `projects/acme-prod/serviceAccounts/${emailOf('reporter')}`;
  await h.apply(serviceAccount('reporter'));
  const paused = policyMember('paused', 'roles/iam.serviceAccountUser', ANA, {
    resourceRef: { kind: 'IAMServiceAccount', external: account },
    annotations: { 'holdfast/mode': 'paused' },
  });
  await h.apply(paused);
  await h.delete(paused);
  h.sandbox.google.grant(account, 'roles/iam.serviceAccountUser', BO);
  await h.advance(11 * MINUTE);
  expect(await listFindings(h.runtime, { member: BO })).toMatchObject({
    findings: [{ target: { name: account } }],
    notCovered: [],
  });
});

test('an exclusive manifest that is paused as it declares a finding says so, and is not left updating', async () => {
  const h = project();
  h.sandbox.google.grant('projects/acme-prod', VIEWER, BO);
  await h.apply(exclusive('roles', { [VIEWER]: [ANA] }));
  await h.apply(exclusive('roles', { [VIEWER]: [ANA, BO] }, { 'holdfast/mode': 'paused' }));
  expect(await h.summary('owner')).toMatchObject({ state: 'idle', reason: 'Paused' });
});

test('a grant whose answer was lost, and whose member was then deleted, takes its tombstone with it', async () => {
  const h = project();
  const [ana, bo] = [policyMember('ana', VIEWER, ANA), policyMember('bo', 'roles/browser', BO)];
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    h.sandbox.intercept = (_call, next) => next();
    proceed();
    h.sandbox.google.deleteMember(ANA);
    return call.fail('unavailable');
  };
  await h.apply(ana);
  await h.apply(bo);
  await h.advance(21 * MINUTE);
  await h.delete([ana, bo]);
  await h.advance(11 * MINUTE);
  expect(h.ours()).toEqual([]);
});

test('a finding that a stuck manifest may declare goes when that manifest expires', async () => {
  const h = project();
  h.sandbox.google.grant('projects/acme-prod', VIEWER, BO);
  const annotations = { 'holdfast/expires-at': new Date(h.runtime.clock.now() + 3 * MINUTE).toISOString() };
  await h.apply(
    policyMember('stuck', VIEWER, BO, { resourceRef: { kind: 'IAMServiceAccount', name: 'none' }, annotations }),
  );
  await h.apply(exclusive('roles', { [VIEWER]: [ANA] }), CONFIRMED);
  expect(h.ours()).toEqual([`${VIEWER} ${ANA}`, `${VIEWER} ${BO}`]);
  await h.advance(5 * MINUTE);
  expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
});
