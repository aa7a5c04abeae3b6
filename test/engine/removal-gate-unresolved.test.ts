import { describe, expect, test } from 'vitest';
import { setMode } from '../../shared/operations/controls.js';
import { held, manifest, PROJECT, partialPolicy, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { concurrently } from './concurrent.js';
import { ANA, BO, EDITOR, installation, MINUTE, project, storeOnly, VIEWER, WAIT } from './estate.js';

import {
  ana,
  CALL_MS,
  has,
  on,
  outage,
  part,
  revocations,
  SECOND,
  withNumberUnknown,
  withSinkDown,
} from './gate-estate.js';

// Which unresolved declarations hold a withdrawal, and which must not.

describe('an unresolved declaration that may be the same grant', () => {
  test('holds a withdrawal that comes after it, until it turns out to differ', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    await h.delete(ana);
    expect(has(h, ANA)).toBe(true);
    h.recover();
    await h.advance(MINUTE);
    expect(h.ours()).toEqual([`${VIEWER} ${h.writer}`]);
  });

  test('holds a withdrawal of its own batch, though its part comes later', async () => {
    const h = await withSinkDown();
    await h.delete(ana, part('move', 1));
    await h.apply(h.bySink(VIEWER), part('move', 2));
    expect(has(h, ANA)).toBe(true);
  });

  test('does not hold a withdrawal that came before it', async () => {
    const h = await withSinkDown();
    outage(h, ({ write, operation }) => write || operation === 'getSink');
    await h.delete(ana);
    await h.apply(h.bySink(VIEWER));
    outage(h, ({ operation }) => operation === 'getSink');
    await h.advance(11 * MINUTE);
    expect(has(h, ANA)).toBe(false);
  });

  test('still holds after it is applied again, since it was first stored before', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    await h.delete(ana);
    await h.apply(h.bySink(VIEWER));
    expect(has(h, ANA)).toBe(true);
  });

  test('holds nothing once it is deleted', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(VIEWER));
    await h.delete(ana);
    await h.delete(h.bySink(VIEWER));
    await h.advance(MINUTE);
    expect(h.ours()).toEqual([]);
  });

  test('holds nothing if it is stuck', async () => {
    const h = project();
    await h.apply(ana, { set: 'main' });
    const dangling = policyMember('dangling', VIEWER, { serviceAccountRef: { name: 'missing' } });
    await h.apply(dangling, { set: 'main', prune: true });
    expect((await h.summary('dangling')).state).toBe('stuck');
    expect(h.ours()).toEqual([]);
  });

  test("may name the project by its number, and there is no gap when that turns out to be the grant's", async () => {
    const h = await withNumberUnknown();
    await h.apply(h.byNumber());
    await h.delete(h.byId);
    expect(await h.summary('by-id')).toMatchObject({ state: 'waiting', reason: 'Held' });
    h.recover();
    await h.advance(MINUTE);
    expect([has(h, ANA, h.topic), await revocations(h), await h.summary('by-id')]).toEqual([true, [], undefined]);
  });
});

describe('an unresolved declaration holds nothing if it is known to differ', () => {
  const condition = { title: 'daytime', expression: 'request.time.getHours("UTC") < 18' };

  test('in its role', async () => {
    const h = await withSinkDown();
    await h.apply(h.bySink(EDITOR));
    await h.delete(ana);
    expect(has(h, ANA)).toBe(false);
  });

  test('in its condition', async () => {
    const h = await withSinkDown();
    const browsing = policyMember('browsing', 'roles/browser', BO);
    await h.apply(browsing);
    await h.apply(h.bySink('roles/browser', { condition }));
    await h.delete(browsing);
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
  });

  test('in its project', async () => {
    const h = await withSinkDown();
    h.sandbox.google.addProject('acme-test');
    await h.apply(h.bySink(VIEWER, on('acme-test')));
    await h.delete(ana);
    expect(has(h, ANA)).toBe(false);
  });

  test('in its member, though its project is not known', async () => {
    const h = await withNumberUnknown();
    await h.apply(h.byNumber({ member: BO }));
    await h.delete(h.byId);
    expect(has(h, ANA, h.topic)).toBe(false);
  });

  test("in its topic's name, though its project is not known", async () => {
    const h = await withNumberUnknown();
    await h.apply(h.byNumber({ topicId: 'invoices' }));
    await h.delete(h.byId);
    expect(has(h, ANA, h.topic)).toBe(false);
  });

  test('so a leaver goes, though the same apply adds an account in a project whose API is down', async () => {
    const h = project();
    h.sandbox.google.addProject('acme-test');
    await h.apply(ana, { set: 'main' });
    outage(h, ({ subject }) => subject.includes('acme-test'));
    const account = serviceAccount('reporter', {}, { 'cnrm.cloud.google.com/project-id': 'acme-test' });
    const itsGrant = policyMember('reporter', VIEWER, { serviceAccountRef: { name: 'reporter' } }, on('acme-test'));
    await h.apply([account, itsGrant], { set: 'main', prune: true });
    expect((await h.get('IAMServiceAccount', 'reporter')).status.holdfast.state).toBe('waiting');
    expect(h.ours()).toEqual([]);
  });
});

test('a grant waits for a manifest whose service identity Google has yet to tell', async () => {
  const h = project();
  const pointer = manifest('serviceusage', 'ServiceIdentity', 'pubsub', { resourceID: 'pubsub.googleapis.com' });
  const byReference = (name, role) => policyMember(name, role, { serviceIdentityRef: { name: 'pubsub' } });
  await h.apply([pointer, byReference('first', EDITOR)]);
  const agent = h.sandbox.google.identityOf(`${PROJECT}/services/pubsub.googleapis.com`);
  const literal = policyMember('literal', VIEWER, agent);
  await h.apply(literal);
  const run = concurrently(h, ({ operation }) => (/identity/i.test(operation) ? 10 * SECOND : CALL_MS));
  h.publish('update', byReference('second', VIEWER));
  await run.runFor(SECOND);
  h.publish('delete', literal);
  expect(await run.until(() => !has(h, agent), MINUTE)).toBe(Infinity);
  expect((await h.summary('second')).state).toBe('ready');
});

test('a respelled grant waits for an unresolved declaration of its declared spelling', async () => {
  const h = project();
  const [topic, alias, main] = [`${PROJECT}/topics/orders`, 'group:analysts@example.com', 'group:data@example.com'];
  h.sandbox.google.addResource(topic);
  h.sandbox.google.addAlias(alias, main);
  const by = (name, id) =>
    policyMember(name, VIEWER, alias, {
      resourceRef: { kind: 'PubSubTopic', external: `projects/${id}/topics/orders` },
    });
  await h.apply(by('by-id', 'acme-prod'));
  outage(h, ({ subject }) => subject === `projects/${h.number}`);
  await h.apply(by('by-number', h.number));
  await h.delete(by('by-id', 'acme-prod'));
  expect(held(h.sandbox, topic)).toEqual([`${VIEWER} ${main}`]);
});

test("an expired manifest's unresolved member does not hold its other members", async () => {
  const h = await withSinkDown();
  const temporary = partialPolicy('temporary', { [VIEWER]: [BO, { logSinkRef: { name: 'audit' } }] });
  temporary.metadata.annotations = { 'holdfast/expires-at': new Date(h.clock.now() + 10 * MINUTE).toISOString() };
  await h.apply(temporary);
  expect(has(h, BO)).toBe(true);
  await h.advance(12 * MINUTE);
  expect(has(h, BO)).toBe(false);
});

test('an abandoned object stays when a corrupt document that claims it is dropped during the pass', async () => {
  const h = project();
  const abandon = { 'cnrm.cloud.google.com/deletion-policy': 'abandon' };
  const [keeper, twin] = ['keeper', 'twin'].map((name) => serviceAccount(name, { resourceID: 'keep-me' }, abandon));
  await h.apply([keeper, twin]);
  const { version, ...stored } = (await h.store.query('resources', {})).find(({ id }) => id.includes('twin'));
  const drops = await h.store.commit([{ collection: 'resources', put: { ...stored, body: '{' }, expect: version }]);
  h.hooks.around = async (what, proceed) => {
    if (what === 'cloud' && drops.length > 0)
      await h.store.commit([{ collection: 'resources', delete: stored.id, expect: drops.pop() }]);
    return proceed();
  };
  await h.delete(keeper);
  expect(drops).toEqual([]);
  expect(h.writes().map(({ operation }) => operation)).toEqual(['createServiceAccount']);
});

describe('a manifest that is renamed twice while its look-up is down', () => {
  test.each([
    ['was resolved as far as it could be', (h) => h.settle()],
    ['was never resolved', storeOnly],
  ])('leaves no gap when the middle one %s', async (_how, handle) => {
    const h = await withNumberUnknown();
    const middle = h.byNumber();
    const last = { ...middle, metadata: { ...middle.metadata, name: 'last' } };
    // No prune here: the second would take the first withdrawal over, and hold it as one of its own batch.
    h.publish('update', middle);
    h.publish('delete', h.byId);
    await handle(h);
    h.skip(SECOND);
    h.publish('update', last);
    h.publish('delete', middle);
    await h.advance(11 * MINUTE);
    expect(has(h, ANA, h.topic)).toBe(true);
    h.recover();
    await h.advance(11 * MINUTE);
    expect([await revocations(h), (await h.list()).map(({ metadata }) => metadata.name)]).toEqual([[], ['last']]);
    await h.delete(last);
    expect(has(h, ANA, h.topic)).toBe(false);
  });
});

test("a declaration that is only stored holds a withdrawal when the target's work item comes alone", async () => {
  const h = project();
  await h.apply(ana);
  const recover = outage(h, () => true);
  h.publish('delete', ana);
  await h.drain();
  recover();
  h.publish('update', policyMember('renamed', VIEWER, ANA));
  await storeOnly(h);
  const [{ key }] = await h.ledgers();
  h.skip(20 * SECOND);
  await h.deliver(h.enqueue('holdfast-work-google-iam', JSON.stringify({ targets: [key] })));
  expect(await h.summary('ana')).toMatchObject({ reason: 'Held', message: expect.stringContaining('renamed') });
  await h.advance(11 * MINUTE);
  expect([h.ours(), await revocations(h)]).toEqual([[`${VIEWER} ${ANA}`], []]);
});

test("a manifest that the installation's pause left unresolved holds a withdrawal as soon as that is lifted", async () => {
  const h = await withNumberUnknown();
  await setMode(installation(h), 'paused', WAIT);
  await h.apply(h.byNumber());
  await h.delete(h.byId);
  await setMode({ ...installation(h), embedded: false }, 'enforce', WAIT);
  // The request for a check of everything is slower than this target's own work item.
  h.pending.length = 0;
  const [{ key }] = await h.ledgers();
  await h.deliver(h.enqueue('holdfast-work-google-iam', JSON.stringify({ targets: [key] })));
  expect(has(h, ANA, h.topic)).toBe(true);
});
