import { describe, expect, test } from 'vitest';
import {
  emailOf,
  held,
  manifest,
  memberOf,
  PROJECT,
  partialPolicy,
  policyMember,
  serviceAccount,
} from '../google-iam/manifests.js';
import { ANA, BO, freezeAt, MINUTE, project, storeOnly, VIEWER } from './estate.js';

const ana = policyMember('ana', VIEWER, ANA);
const ABANDON = { annotations: { 'cnrm.cloud.google.com/deletion-policy': 'abandon' } };

describe('what was recorded is what is revoked', () => {
  test('after the pointer to its target has gone', async () => {
    const h = project();
    const topic = `${PROJECT}/topics/orders`;
    h.sandbox.google.addResource(topic);
    const pointer = manifest('pubsub', 'PubSubTopic', 'orders');
    const grant = policyMember('ana', VIEWER, ANA, { resourceRef: { kind: 'PubSubTopic', name: 'orders' } });
    await h.apply([pointer, grant]);
    await h.delete(pointer);
    expect(held(h.sandbox, topic)).toEqual([`${VIEWER} ${ANA}`]);
    await h.delete(grant);
    expect(held(h.sandbox, topic)).toEqual([]);
  });

  test('a member whose reference stops resolving keeps its grant, and says so', async () => {
    const h = project();
    h.sandbox.google.addServiceAccount('acme-prod', 'job-runner');
    const grant = policyMember('job', VIEWER, { serviceAccountRef: { name: 'job-runner' } });
    await h.apply([serviceAccount('job-runner'), grant]);
    await h.delete(serviceAccount('job-runner'));
    expect(h.ours()).toEqual([`${VIEWER} ${memberOf('job-runner')}`]);
    expect((await h.summary('job')).message).toContain(`keeping ${VIEWER} for ${memberOf('job-runner')}`);
    await h.delete(grant);
    expect(h.ours()).toEqual([]);
  });

  test('on the old target, when a Namespace is repointed', async () => {
    const h = project();
    h.sandbox.google.addProject('acme-next');
    const namespace = (id) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'acme-prod', annotations: { 'cnrm.cloud.google.com/project-id': id } },
    });
    await h.apply([namespace('acme-prod'), policyMember('ana', VIEWER, ANA, { resourceRef: { kind: 'Project' } })]);
    await h.apply(namespace('acme-next'));
    expect(h.ours()).toEqual([]);
    expect(held(h.sandbox, 'projects/acme-next')).toEqual([`${VIEWER} ${ANA}`]);
  });
});

test('a project has one ledger, whether it is named by id or by number', async () => {
  const h = project();
  const byNumber = policyMember('by-number', VIEWER, ANA, {
    resourceRef: { kind: 'Project', external: `projects/${h.number}` },
  });
  await h.apply([byNumber, ana]);
  await h.delete(ana);
  expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
  expect(await h.ledgers()).toHaveLength(1);
});

describe('of several owners', () => {
  const keeper = policyMember('keeper', VIEWER, ANA, ABANDON);

  test.each([
    [[ana, keeper], [`${VIEWER} ${ANA}`]],
    [[keeper, ana], []],
  ])('a shared grant follows the deletion policy of its last owner', async (order, left) => {
    const h = project();
    await h.apply(order);
    for (const each of order) await h.delete(each);
    expect(h.ours()).toEqual(left);
    expect(await h.ledgers()).toEqual([]);
  });

  test.each([[[ana, keeper]], [[keeper, ana]]])('abandon wins within one batch', async (order) => {
    const h = project();
    await h.apply(order);
    for (const [index, each] of order.entries()) {
      h.publish('delete', each, { batch: { id: 'b', part: index + 1, of: 2 } });
      await h.drain();
    }
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
    expect(await h.list()).toEqual([]);
  });

  test('an edit that was never reconciled is still revoked when the delete abandons the rest', async () => {
    const h = project();
    const team = (members) => ({
      ...partialPolicy('team', { [VIEWER]: members }),
      metadata: { name: 'team', namespace: 'acme-prod', ...ABANDON },
    });
    await h.apply(team([ANA, BO]));
    h.publish('update', team([BO]));
    await h.delete(team([BO]));
    expect(h.ours()).toEqual([`${VIEWER} ${BO}`]);
  });
});

describe('an object', () => {
  const exists = (h) => h.sandbox.google.serviceAccount(emailOf('job-runner'));

  test('is not made again when its manifest is renamed, and the oldest claim rules', async () => {
    const h = project();
    const second = serviceAccount('renamed', { resourceID: 'job-runner', displayName: 'Second' });
    await h.apply(serviceAccount('job-runner', { displayName: 'First' }));
    const { uniqueId } = exists(h);
    await h.apply(second);
    expect(exists(h).displayName).toBe('First');
    expect(await h.summary('renamed')).toMatchObject({ state: 'stuck', reason: 'ManagementConflict' });
    await h.delete(serviceAccount('job-runner'));
    expect(exists(h)).toMatchObject({ uniqueId, displayName: 'Second' });
    await h.delete(second);
    expect(exists(h)).toBeUndefined();
  });

  test.each([
    [undefined, true],
    [{ 'holdfast/delete-adopted': 'true' }, false],
  ])('that was adopted is released, unless it says otherwise', async (annotations, stays) => {
    const h = project();
    h.sandbox.google.addServiceAccount('acme-prod', 'job-runner');
    await h.apply(serviceAccount('job-runner', {}, annotations));
    await h.delete(serviceAccount('job-runner'));
    expect(exists(h) !== undefined).toBe(stays);
  });

  test('that somebody else has made again under the same name is not deleted', async () => {
    const h = project();
    await h.apply(serviceAccount('job-runner'));
    h.skip(MINUTE);
    h.sandbox.google.removeResource(`${PROJECT}/serviceAccounts/${emailOf('job-runner')}`);
    h.sandbox.google.addServiceAccount('acme-prod', 'job-runner');
    await h.delete(serviceAccount('job-runner'));
    expect(exists(h)).toBeDefined();
  });

  test('stays in its project when an edit names another, however soon after its creation', async () => {
    const h = project();
    h.sandbox.google.addProject('acme-next');
    const moved = serviceAccount('job-runner', {}, { 'cnrm.cloud.google.com/project-id': 'acme-next' });
    h.publish('create', serviceAccount('job-runner'));
    await h.deliver(h.pending.shift());
    const worker = freezeAt(h, (what) => what === 'query resources' && exists(h) !== undefined);
    const running = h.deliver(h.pending.shift());
    await worker.reached;
    h.publish('update', moved);
    await storeOnly(h);
    worker.thaw();
    await running;
    await h.settle();
    expect(h.writes()).toHaveLength(1);
    expect((await h.summary('job-runner')).message).toContain('cannot move');
  });

  test('is deleted after the grants that use it', async () => {
    const h = project();
    const grant = policyMember('job', VIEWER, memberOf('job-runner'));
    await h.apply([serviceAccount('job-runner'), grant]);
    await h.delete(serviceAccount('job-runner'));
    expect((await h.summary('job-runner')).message).toContain('still used by IAMPolicyMember acme-prod/job');
    h.publish('delete', grant);
    await h.drain();
    expect(exists(h)).toBeUndefined();
    expect(h.ours()).toEqual([]);
  });

  test('is only resolved where the event says to observe objects', async () => {
    const h = project();
    const manifests = [
      serviceAccount('job-runner', { displayName: 'Ours' }),
      policyMember('job', VIEWER, { serviceAccountRef: { name: 'job-runner' } }),
    ];
    await h.apply(manifests, { objects: 'observe' });
    expect(h.writes()).toEqual([]);
    h.sandbox.google.addServiceAccount('acme-prod', 'job-runner');
    await h.sync();
    expect(h.ours()).toEqual([`${VIEWER} ${memberOf('job-runner')}`]);
    await h.delete(manifests);
    expect(h.writes().map(({ operation }) => operation)).toEqual(['setIamPolicy', 'setIamPolicy']);
  });
});
