import { describe, expect, test } from 'vitest';
import { block } from '../../shared/operations/controls.js';
import { plan } from '../../shared/operations/plan.js';
import { status } from '../../shared/operations/status.js';
import { awsHarness } from '../aws-iam/estate.js';
import { assuming, OTHER_ACCOUNT, pair, providerConfig, READ_ONLY, using } from '../aws-iam/manifests.js';
import { association, FOLDER } from '../firewall/manifests.js';
import { manifest, partialPolicy, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { ANA, BO, installation, MINUTE, project, submission, VIEWER } from './estate.js';

import { ana, bo, has, namespace, outage, part, SINK, STOLEN, withAssociation, withSinkDown } from './gate-estate.js';

// When a withdrawal waits, and when it must not. Each test judges by the cloud and the statuses alone.

describe('a withdrawal and its batch', () => {
  test("a new Namespace in half a batch does not hold the end of a sink's old identity", async () => {
    const h = project();
    h.sandbox.google.addResource(SINK);
    const bySink = policyMember('by-sink', VIEWER, { logSinkRef: { name: 'audit' } });
    await h.apply([manifest('logging', 'LoggingLogSink', 'audit'), bySink]);
    const old = h.sandbox.google.identityOf(SINK);
    await h.apply(namespace, part('killed', 1));
    h.sandbox.google.removeResource(SINK);
    h.sandbox.google.addResource(SINK);
    await h.advance(62 * MINUTE);
    expect([has(h, old), has(h, h.sandbox.google.identityOf(SINK))]).toEqual([false, true]);
  });

  test('it waits for every part, and then goes', async () => {
    const h = project();
    await h.apply(ana);
    await h.delete(ana, part('leavers', 1));
    await h.advance(30 * MINUTE);
    expect(has(h, ANA)).toBe(true);
    await h.apply(bo, part('leavers', 2));
    expect(h.ours()).toEqual([`${VIEWER} ${BO}`]);
  });

  test("another's apply that was killed after an unchanged Namespace holds nothing", async () => {
    const h = project();
    await h.apply([namespace, ana, partialPolicy('team', { [VIEWER]: [BO] })]);
    await h.apply(namespace, part('killed', 1));
    await h.delete(ana);
    await h.apply(partialPolicy('team', {}));
    expect(h.ours()).toEqual([]);
    expect(await h.summary('ana')).toBeUndefined();
  });

  test("another's incomplete batch that holds a manifest which it refers to holds nothing", async () => {
    const h = project();
    const reporter = serviceAccount('reporter');
    const byReference = { serviceAccountRef: { name: 'reporter' } };
    await h.apply([reporter, partialPolicy('team', { [VIEWER]: [ANA, byReference] })]);
    await h.apply(reporter, part('killed', 1));
    await h.apply(partialPolicy('team', { [VIEWER]: [byReference] }));
    expect(has(h, ANA)).toBe(false);
  });

  const team = (...members) => partialPolicy('team', { [VIEWER]: members });
  test.each([
    ['an edit', 'update', 'update', [`${VIEWER} ${BO}`]],
    ['an edit', 'update', 'delete', []],
    ['a delete', 'delete', 'update', [`${VIEWER} ${BO}`]],
    ['a delete', 'delete', 'delete', []],
  ] as const)(
    'what %s (%s) in half a batch withdrew goes with a later complete %s',
    async (_what, first, then, left) => {
      const h = project();
      await h.apply(team(ANA, BO));
      await h.send(first, team(BO), part('killed', 1));
      expect(has(h, ANA)).toBe(true);
      await h.send(then, team(BO));
      expect(h.ours()).toEqual(left);
    },
  );

  test('what a complete event withdrew is not held by a later half of a batch', async () => {
    const h = project();
    await h.apply(team(ANA, BO));
    const recover = outage(h, ({ write }) => write);
    await h.apply(team(BO));
    await h.apply(team(), part('killed', 1));
    recover();
    await h.advance(11 * MINUTE);
    expect(h.ours()).toEqual([`${VIEWER} ${BO}`]);
  });

  test('a grant goes only once every withdrawal of it has passed', async () => {
    const h = project();
    await h.apply([ana, team(ANA)]);
    await h.apply(team(), part('slow', 1));
    await h.delete(ana);
    expect(has(h, ANA)).toBe(true);
    await h.apply(bo, part('slow', 2));
    expect(has(h, ANA)).toBe(false);
  });
});

test("a withdrawal that another resource's change causes waits for that change's batch, and then goes", async () => {
  const [here, there] = ['user/etl-bot', `arn:aws:iam::${OTHER_ACCOUNT}:user/etl-bot`];
  const h = awsHarness([here, there]);
  await h.apply([pair('read', 'etl-bot', READ_ONLY, using('prod')), providerConfig('prod')]);
  await h.apply(providerConfig('prod', assuming(OTHER_ACCOUNT)), part('move', 1));
  await h.advance(30 * MINUTE);
  expect(h.aws.attached(here)).toEqual([READ_ONLY]);
  expect((await h.outcome('read')).message).toContain('"move"');
  await h.apply(namespace, part('move', 2));
  expect([h.aws.attached(here), h.aws.attached(there)]).toEqual([[], [READ_ONLY]]);
});

describe('a block passes no gate', () => {
  test('of an incomplete batch', async () => {
    const h = project();
    await h.apply(ana);
    await h.delete(ana, part('killed', 1));
    expect((await block(installation(h), ANA, STOLEN)).succeeded).toBe(true);
    expect(h.ours()).toEqual([]);
  });

  test('of an unresolved declaration', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    await h.delete(ana);
    await block(installation(h), ANA, STOLEN);
    expect(h.ours()).toEqual([]);
  });
});

describe('a held withdrawal', () => {
  test('names its batch, and says to run the apply again', async () => {
    const h = project();
    await h.apply([namespace, ana]);
    await h.apply(namespace, part('other', 1));
    await h.delete(ana, part('leavers', 1));
    const { reason, message } = await h.summary('ana');
    expect(reason).toBe('Held');
    expect(message).toMatch(/"leavers".*again/);
    expect(message).not.toContain('"other"');
  });

  test('names the declaration that holds it, and says that deleting that ends the wait', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    await h.delete(ana);
    expect(await h.summary('ana')).toMatchObject({
      reason: 'Held',
      message: expect.stringMatching(/by-sink.*delete/i),
    });
  });

  test('names the successor that holds it', async () => {
    const h = await withAssociation();
    await h.apply(association('successor', 'fresh', FOLDER));
    await h.delete(h.old);
    expect(await h.summary('old')).toMatchObject({ reason: 'Held', message: expect.stringContaining('/successor') });
  });

  test('is shown as held by a plan, which promises no revocation', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    const { targets, resources } = await plan(installation(h), submission(h, 'delete', ana));
    expect(targets.flatMap(({ changes }) => changes.map(({ action }) => action))).not.toContain('revoked');
    expect(JSON.stringify(resources)).toMatch(/Held.*by-sink/);
  });

  test('still holds after five minutes, and then `status` calls for a person', async () => {
    const h = await withSinkDown();
    const troubled = async () => (await status(installation(h))).troubled.map(({ name }) => name);
    h.publish('update', h.bySink(VIEWER));
    h.publish('delete', ana);
    await h.advance(4 * MINUTE);
    expect(await troubled()).not.toContain('ana');
    await h.advance(2 * MINUTE);
    expect(has(h, ANA)).toBe(true);
    expect(await troubled()).toContain('ana');
    expect((await status(installation(h))).attention).not.toEqual([]);
  });
});

test('an account goes once its own grant has, though a mode keeps another grant of the same manifest', async () => {
  const h = project();
  const observing = policyMember('observing', VIEWER, ANA, { annotations: { 'holdfast/mode': 'observe' } });
  const all = [
    serviceAccount('job-runner'),
    partialPolicy('team', { [VIEWER]: [ANA, { serviceAccountRef: { name: 'job-runner' } }] }),
    observing,
  ];
  await h.apply(all);
  await h.delete(all);
  await h.advance(12 * MINUTE);
  expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
  expect(h.writes().map(({ operation }) => operation)).toContain('deleteServiceAccount');
});
