import pLimit from 'p-limit';
import { describe, expect, test } from 'vitest';
import { localState } from '../../shared/engine/contracts/runtime.js';
import { enqueueTargets } from '../../shared/engine/enqueue.js';
import { receiveWork } from '../../shared/engine/handlers.js';
import { resources } from '../../shared/engine/records/resource.js';
import { schedules } from '../../shared/engine/records/schedule.js';
import { memberOf, PROJECT, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { concurrently } from './concurrent.js';
import { ANA, BO, EDITOR, project, VIEWER } from './estate.js';

describe('cost follows targets', () => {
  const many = (count) =>
    Array.from({ length: count }, (_, n) => policyMember(`m-${n}`, VIEWER, `user:u${n}@example.com`));

  test('200 manifests on a project cost three calls, and a quiet sync one read', async () => {
    const h = project();
    await h.apply(many(200));
    expect(h.ours()).toHaveLength(200);
    expect(h.sandbox.calls.splice(0).map(({ operation }) => operation)).toEqual([
      'getProject',
      'getIamPolicy',
      'setIamPolicy',
    ]);
    await h.sync();
    expect(h.sandbox.calls.map(({ operation }) => operation)).toEqual(['getIamPolicy']);
  });

  test('forty work items for one target at once make one repair and one more read, not forty passes', async () => {
    const h = project();
    await h.apply(many(40));
    h.sandbox.google.revoke('projects/acme-prod', ...h.ours()[0].split(' '));
    h.sandbox.calls.length = 0;
    const target = { key: 'google-policy:projects/acme-prod', family: 'google-iam' };
    for (let item = 0; item < 40; item++) await enqueueTargets(h.runtime, [target]);
    await Promise.all(h.pending.splice(0).map(h.deliver));
    expect([h.ours().length, h.sandbox.calls.length]).toEqual([40, 3]);
  });

  test('a burst of single events on two instances and a slow store costs each a few reads', async () => {
    const h = project({ settings: { gatherMs: 1000 } });
    await h.apply(policyMember('first', EDITOR, ANA));
    const run = concurrently(h, () => 50);
    const instances = [localState(), localState()].map((local) => ({ ...h.runtime, local }));
    const { deliver, counts } = h;
    h.deliver = (message) =>
      message.topic.includes('work')
        ? receiveWork(instances[Number(message.id) % 2], 'google-iam', message)
        : deliver(message);
    // The store does one thing at a time, and takes 4 ms for a document.
    const inTurn = pLimit(1);
    h.hooks.around = (what, proceed) =>
      what === 'cloud'
        ? proceed()
        : inTurn(async () => {
            const before = counts.reads + counts.writes;
            const result = await proceed();
            const documents = counts.reads + counts.writes - before;
            if (documents > 2) await h.clock.sleep(4 * documents);
            return result;
          });
    const events = many(600);
    const total = events.length;
    run.every(10, () => events.length > 0 && h.publish('update', events.splice(0, 1)));
    const ms = await run.until(() => events.length === 0 && h.ours().length === total + 1, 120_000);
    expect(ms).toBeLessThan(Infinity);
    expect(counts.reads).toBeLessThan(20 * total);
  });

  test.each([
    ['reference', (name) => ({ serviceAccountRef: { name } })],
    ['address', memberOf],
  ])(
    'grants that name new accounts by %s follow them in one write, though they come in a later message',
    async (_, naming) => {
      const h = project();
      await h.apply(policyMember('first', EDITOR, ANA));
      const run = concurrently(h, () => 50);
      const names = Array.from({ length: 64 }, (_, n) => `robot-${n}`);
      let queries = 0;
      h.hooks.around = (what, proceed) => {
        queries += Number(what === 'query resources');
        return proceed();
      };
      h.sandbox.calls.length = 0;
      h.publish(
        'update',
        names.map((name) => serviceAccount(name)),
      );
      await run.runFor(150);
      h.publish(
        'update',
        names.map((name) => policyMember(`for-${name}`, VIEWER, naming(name))),
      );
      expect(await run.until(() => h.ours().length === names.length + 1, 2000)).toBeLessThan(Infinity);
      expect(h.sandbox.calls.filter(({ operation }) => /IamPolicy/.test(operation))).toHaveLength(2);
      // One for each account's claimants. Their dependents are looked for together.
      expect(queries).toBeLessThan(2 * names.length);
    },
  );

  test('a revocation does not wait for the accounts that another message is making', async () => {
    const h = project();
    const first = policyMember('first', EDITOR, ANA);
    await h.apply(first);
    const run = concurrently(h, ({ operation }) => (operation === 'createServiceAccount' ? 500 : 10));
    const names = Array.from({ length: 64 }, (_, n) => `robot-${n}`);
    h.publish(
      'update',
      names.flatMap((name) => [
        serviceAccount(name),
        policyMember(`for-${name}`, VIEWER, { serviceAccountRef: { name } }),
      ]),
    );
    await run.runFor(100);
    h.publish('delete', first);
    expect(await run.until(() => h.ours().length === 0, 300)).toBeLessThan(Infinity);
  });

  test('one bad member among 200 fails alone, and costs later passes nothing', async () => {
    const h = project();
    await h.apply([...many(199), policyMember('bad', VIEWER, memberOf('no-such-account'))]);
    expect(h.ours()).toHaveLength(199);
    expect((await h.list()).filter(({ status }) => status.holdfast.state !== 'ready')).toMatchObject([
      { metadata: { name: 'bad' } },
    ]);
    h.sandbox.calls.length = 0;
    await h.sync();
    await h.apply(policyMember('more', EDITOR, ANA));
    expect(h.sandbox.calls.map(({ operation }) => operation)).toEqual(['getIamPolicy', 'getIamPolicy', 'setIamPolicy']);
  });

  test('a refusal that names nobody is found by halving', async () => {
    const h = project();
    const body =
      '{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "Request contains an invalid argument."}}';
    const send = h.sandbox.handle.bind(h.sandbox);
    h.sandbox.handle = async (request) =>
      request.body.includes('u13@')
        ? { status: 400, headers: { 'content-type': 'application/json' }, body }
        : send(request);
    await h.apply(many(64));
    expect(h.ours()).toHaveLength(63);
    expect((await h.summary('m-13')).state).toBe('stuck');
  });

  test('a full policy from 1,500 manifests keeps its head small, and a foreign change rewrites no status', async () => {
    const h = project();
    const condition = { title: 'long', expression: `resource.name.startsWith("${'x'.repeat(600)}")` };
    const all = Array.from({ length: 1498 }, (_, n) =>
      policyMember(`m-${n}`, 'roles/browser', `user:u${n}@example.com`, { condition }),
    );
    for (const part of [1, 2, 3])
      h.publish('update', all.slice((part - 1) * 500, part * 500), { batch: { id: 'b', part, of: 3 } });
    await h.settle();
    expect(h.ours()).toHaveLength(1498);
    const [head] = await schedules.query(h.store, {});
    expect(head.bytes).toBeLessThan(500);
    const versions = async () => (await resources.query(h.store, {})).map(({ version }) => version);
    const before = await versions();
    h.sandbox.google.grant(PROJECT, EDITOR, BO);
    await h.sync();
    expect(await versions()).toEqual(before);
  });
});
