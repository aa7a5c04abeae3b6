import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { chunk } from '../../shared/collections.js';
import { renewals } from '../../shared/engine/records/renewal.js';
import { RESOURCE_TAGS, resources } from '../../shared/engine/records/resource.js';
import { dropCorrupt } from '../../shared/operations/corrupt.js';
import { describe as describeResource } from '../../shared/operations/describe.js';
import { plan } from '../../shared/operations/plan.js';
import { submit } from '../../shared/operations/submit.js';
import { VERSION } from '../../shared/version.js';
import {
  emailOf,
  held as heldOn,
  manifest,
  PROJECT,
  partialPolicy,
  policyMember,
  serviceAccount,
} from '../google-iam/manifests.js';
import { crashAtEveryCall } from '../support/crash.js';
import { range } from '../support/script.js';
import { ANA, BO, CY, freezeAt, installation, MINUTE, project, storeOnly, submission, VIEWER, WAIT } from './estate.js';

// A pruning apply stamps the manifests that it leaves unchanged with one document, a renewal.

const PRUNE = { set: 'main', prune: true };
const viewers = (...members) => partialPolicy('viewers', { [VIEWER]: members });
const held = (...members) => members.map((member) => `${VIEWER} ${member}`);
const at = (time) => new Date(time).toISOString();
const versions = async (h) => (await h.store.query('resources', {})).map(({ version }) => version);

/** Applied twice. `between` is a time after the first apply and before the second. */
async function renewed(manifests = [viewers(ANA)]) {
  const h = project();
  await h.apply(manifests, PRUNE);
  const between = h.clock.now() + MINUTE;
  h.skip(2 * MINUTE);
  const before = await versions(h);
  await h.apply(manifests, { ...PRUNE, actor: 'pipeline' });
  expect(await versions(h)).toEqual(before);
  return Object.assign(h, { between });
}

test('an unchanged apply of 1,200 manifests writes a few documents, and reads its target once', async () => {
  const h = project();
  const all = range(1200).map((n) => policyMember(`grant-${n}`, VIEWER, `user:person-${n}@example.com`));
  const manifests = chunk(all, 500).flatMap((some) => submission(h, 'update', some).manifests);
  const apply = () => submit(installation(h), { ...submission(h, 'update', [], PRUNE), manifests }, WAIT);
  await apply();
  for (const _ of range(2)) {
    h.counts.writes = 0;
    h.sandbox.calls.length = 0;
    const report = await apply();
    expect(report.succeeded).toBe(true);
    expect(report.resources.map(({ change, state }) => `${change} ${state}`)).toEqual(all.map(() => 'unchanged ready'));
    expect(h.counts.writes).toBeLessThanOrEqual(14);
    expect(h.sandbox.calls).toHaveLength(1);
    expect(await renewals.all(h.store)).toHaveLength(3);
  }
  expect(h.ours()).toHaveLength(1200);
});

test('an edit among renewed manifests is still one read and one write', async () => {
  const h = await renewed();
  h.sandbox.calls.length = 0;
  await h.apply([viewers(ANA), policyMember('bo', VIEWER, BO)], PRUNE);
  expect(h.sandbox.calls.map(({ write }) => write)).toEqual([false, true]);
});

test('an unchanged apply repairs drift, and reports it', async () => {
  const h = await renewed();
  h.sandbox.google.revoke(PROJECT, VIEWER, ANA);
  const report = await submit(installation(h), submission(h, 'update', viewers(ANA), PRUNE), WAIT);
  expect(report).toMatchObject({ succeeded: true, changes: [{ action: 'repaired' }] });
  expect(h.ours()).toEqual(held(ANA));
});

test('a plan of unchanged manifests shows drift', async () => {
  const h = await renewed();
  h.sandbox.google.revoke(PROJECT, VIEWER, ANA);
  const result = await plan(installation(h), submission(h, 'update', viewers(ANA), PRUNE));
  expect(result).toMatchObject({ hasChanges: true, resources: [{ change: 'unchanged', state: 'ready' }] });
});

describe('an unchanged apply reports no success for what it did not see', () => {
  test.each(['denied', 'unavailable'])('the cloud answers %s', async (failure) => {
    const h = await renewed();
    h.sandbox.intercept = (call) => call.fail(failure);
    const report = await submit(installation(h), submission(h, 'update', viewers(ANA), PRUNE), WAIT);
    expect(report.succeeded).toBe(false);
    expect(report.resources[0].state).not.toBe('ready');
  });

  test('no reconciler answers', async () => {
    const h = await renewed();
    const idle = { ...installation(h), drain: () => storeOnly(h) };
    const report = await submit(idle, submission(h, 'update', viewers(ANA), PRUNE), { timeoutMs: 1000 });
    expect(report).toMatchObject({ succeeded: false, timedOut: true, resources: [{ state: 'waiting' }] });
  });
});

describe.each([
  ['an edit', 'update', viewers(BO)],
  ['a delete', 'delete', viewers(ANA)],
])('%s that is older than the renewal', (_, type, late) => {
  test.each([{ set: 'main' }, {}, PRUNE, { set: 'other', takeOver: true }])(
    'loses when sent with %o',
    async (fields) => {
      const h = await renewed();
      h.sandbox.calls.length = 0;
      const sent = type === 'delete' && fields.prune ? [] : late;
      await h.send(type, sent, { ...fields, time: at(h.between) });
      expect(h.writes()).toEqual([]);
      expect(await h.summary('viewers')).toMatchObject({ state: 'ready', set: 'main' });
    },
  );

  test.each(['late', 'renewing'])('loses wherever the %s event stalls while the other is taken in', async (stalls) => {
    for (let step = 0; ; step++) {
      const h = await renewed();
      const older = h.publish(type, late, { set: 'main' });
      const newer = h.publish('update', viewers(ANA), PRUNE);
      h.pending.length = 0;
      const [first, second] = stalls === 'late' ? [older, newer] : [newer, older];
      let calls = 0;
      const { reached, thaw } = freezeAt(h, () => calls++ === step);
      const stalled = h.deliver(first);
      if (await Promise.race([stalled.then(() => true), reached])) return expect(step).toBeGreaterThan(4);
      await h.deliver(second);
      await h.drain();
      thaw();
      await stalled;
      await h.settle();
      expect(h.ours(), `stalled at call ${step}`).toEqual(held(ANA));
    }
  });
});

test('a newer edit, a newer delete and a newer prune win', async () => {
  const h = await renewed([viewers(ANA), policyMember('bo', VIEWER, BO), policyMember('cy', VIEWER, CY)]);
  await h.apply(viewers(), { set: 'main' });
  await h.delete(policyMember('bo', VIEWER, BO));
  expect(h.ours()).toEqual(held(CY));
  await h.apply(viewers(), PRUNE);
  expect(h.ours()).toEqual([]);
  expect(await renewals.all(h.store)).toEqual([]);
});

test('an update that is refused does not hand a renewed resource to the last prune', async () => {
  const h = await renewed([serviceAccount('reporter', { resourceID: 'reporter' })]);
  await expect(h.apply(serviceAccount('reporter', { resourceID: 'another' }), { set: 'main' })).rejects.toThrow(
    'immutable',
  );
  expect(h.sandbox.google.serviceAccount(emailOf('reporter'))).toBeDefined();
});

test('renewed resources count towards the size of a set that a prune may not halve', async () => {
  const all = range(12).map((n) => policyMember(`grant-${n}`, VIEWER, `user:person-${n}@example.com`));
  const h = await renewed(all);
  await expect(h.apply(all.slice(0, 5), PRUNE)).rejects.toThrow('7 of its 12');
  await h.apply(all.slice(0, 6), PRUNE);
  expect(h.ours()).toHaveLength(6);
});

test('a renewing batch that is cut short anywhere prunes exactly what it left out', async () => {
  const [ana, bo, cy] = [ANA, BO, CY].map((member, n) => policyMember(`grant-${n}`, VIEWER, member));
  const runs = await crashAtEveryCall({
    prepare: () => renewed([ana, bo, cy]),
    publish(h) {
      h.sandbox.google.revoke(PROJECT, VIEWER, ANA);
      h.publish('update', ana, { ...PRUNE, batch: { id: 'two', part: 1, of: 2 } });
      h.publish('update', bo, { ...PRUNE, batch: { id: 'two', part: 2, of: 2 } });
    },
    async verify(h) {
      await h.advance(5 * MINUTE, { routine: false });
      expect(h.ours()).toEqual(held(ANA, BO));
    },
  });
  expect(runs).toBeGreaterThan(30);
});

test('a change that comes through a reference is put down to the apply that made it', async () => {
  const topic = (resourceID) => manifest('pubsub', 'PubSubTopic', 'orders', { resourceID });
  const grant = partialPolicy('readers', { [VIEWER]: [ANA] }, { kind: 'PubSubTopic', name: 'orders' });
  const h = project();
  for (const name of ['old', 'new']) h.sandbox.google.addResource(`${PROJECT}/topics/${name}`);
  await h.apply([topic('old'), grant], { ...PRUNE, actor: 'first' });
  await h.apply([topic('new'), grant], { ...PRUNE, actor: 'second' });
  const changes = (await h.history()).map(({ action, actor }) => `${action} ${actor}`);
  expect(changes.toSorted()).toEqual(['granted first', 'granted second', 'revoked second']);
});

describe('a corrupt renewal', () => {
  async function damage(h) {
    const [{ version, ...stored }] = await h.store.query('renewals', {});
    await h.store.commit([{ collection: 'renewals', put: { ...stored, body: '{' }, expect: version }]);
    return () => dropCorrupt(h.runtime, `renewals/${stored.id}`, {});
  }

  test('does not stop the sweep when something that a member refers to changes', async () => {
    const topic = (resourceID) => manifest('pubsub', 'PubSubTopic', 'orders', { resourceID });
    const grant = partialPolicy('readers', { [VIEWER]: [ANA] }, { kind: 'PubSubTopic', name: 'orders' });
    const h = project();
    for (const name of ['old', 'new']) h.sandbox.google.addResource(`${PROJECT}/topics/${name}`);
    await h.apply(topic('old'));
    for (const _ of range(2)) await h.apply([viewers(ANA), grant], PRUNE);
    await damage(h);
    await h.apply(topic('new'));
    h.sandbox.google.revoke(PROJECT, VIEWER, ANA);
    await h.advance(11 * MINUTE);
    expect(h.ours()).toEqual(held(ANA));
    expect(heldOn(h.sandbox, `${PROJECT}/topics/new`)).toEqual(held(ANA));
  });

  test('stops only its own batch, which prunes none of its members once it is dropped', async () => {
    const h = project();
    const [ana, bo] = [ANA, BO].map((member, n) => policyMember(`grant-${n}`, VIEWER, member));
    await h.apply([ana, bo], PRUNE);
    const part = (part) => ({ ...PRUNE, batch: { id: 'again', part, of: 2 } });
    await h.apply(ana, part(1));
    const drop = await damage(h);
    await expect(h.apply(bo, part(2))).rejects.toThrow('holdfast forget --document');
    h.sandbox.google.revoke(PROJECT, VIEWER, BO);
    await h.sweep('{"all": true}');
    h.skip(2 * MINUTE);
    await h.sweep();
    expect(h.ours()).toEqual(held(ANA, BO));
    await drop();
    await h.advance(11 * MINUTE);
    expect(h.ours()).toEqual(held(ANA, BO));
  });

  test('leaves no prune on record that would end its members once it is dropped', async () => {
    const h = await renewed();
    await (await damage(h))();
    await h.apply(viewers(ANA), { set: 'main', time: at(h.between) });
    expect(h.ours()).toEqual(held(ANA));
  });
});

test('describe gives the renewing event as the last', async () => {
  const h = await renewed();
  const { lastEvent } = await describeResource(h.runtime, await h.get('IAMPartialPolicy', 'viewers'), () => {});
  expect(lastEvent).toMatchObject({ actor: 'pipeline', time: at(h.clock.now()) });
});

test('a renewal that a fast clock dated is reset with the other future times', async () => {
  const h = await renewed();
  h.skip(-MINUTE);
  const edit = (options) => submit(installation(h), submission(h, 'update', viewers(BO), options), WAIT);
  expect((await edit({ set: 'main' })).problems[0]).toContain('IAMPartialPolicy');
  await edit({ set: 'main', resetFutureTimes: true });
  expect(h.ours()).toEqual(held(BO));
});

test('what another release resolved is resolved again', async () => {
  expect(VERSION).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version);
  const h = await renewed();
  const read = async () => (await resources.tagged(h.store, [RESOURCE_TAGS.present]))[0];
  const { value, version } = await read();
  await h.store.commit([resources.put({ ...value, resolved: { ...value.resolved, release: '0.0.1' } }, version)]);
  await h.apply(viewers(ANA), PRUNE);
  expect((await read()).value.resolved.release).toBe(VERSION);
});

test('the first release, which knows no renewals, finds nothing that would make it prune their members', async () => {
  const h = await renewed();
  const [prune] = await h.store.query('sets', {});
  expect([prune.format, JSON.parse(prune.body).stamp.time]).toEqual([1, 0]);
  const formats = async () => (await h.store.query('batches', {})).map(({ format }) => format).toSorted();
  expect(await formats()).toEqual([1, 1]);
  await h.apply(viewers(ANA), { ...PRUNE, batch: { id: 'half', part: 1, of: 2 } });
  expect(await formats()).toEqual([1, 1, 2]);
});
