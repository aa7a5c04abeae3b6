import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ledgers } from '../../shared/engine/records/ledger.js';
import { block } from '../../shared/operations/controls.js';
import { revoke } from '../../shared/operations/dispositions.js';
import { listFindings } from '../../shared/operations/findings.js';
import { why } from '../../shared/operations/why.js';
import { startEmbedded } from '../e2e/installations.js';
import { CONFIRMED, exclusive } from '../findings/estate.js';
import { held, PROJECT, policyMember } from '../google-iam/manifests.js';
import { crashAtEveryCall } from '../support/crash.js';
import { ALIAS, MAIN, MANIFESTS, STORED, withAliases } from './aliases.js';
import { installation, MINUTE, permutations, project, VIEWER, WAIT } from './estate.js';

const { alias, second } = MANIFESTS;

test('through the built command, an alias is ready, notes the stored address, and goes with its manifest', async () => {
  const { sandbox, holdfast } = await startEmbedded();
  sandbox.google.addAlias(ALIAS, MAIN);
  const before = held(sandbox);
  const file = ['-f', resolve('test/cases/alias-member.yaml')];
  await holdfast(['apply', ...file]);
  expect(held(sandbox)).toEqual([...before, `roles/bigquery.dataViewer ${MAIN}`].sort());
  const [{ status }] = JSON.parse(await holdfast(['get', '-o', 'json'])).items;
  expect(status.holdfast).toMatchObject({ state: 'ready', notes: [expect.stringContaining(MAIN)] });
  await holdfast(['delete', ...file]);
  expect(held(sandbox)).toEqual(before);
}, 120_000);

test('a main address that was there before stays', async () => {
  const h = withAliases();
  h.sandbox.google.grant(PROJECT, VIEWER, MAIN);
  await h.apply(alias);
  expect(await h.summary('alias')).toMatchObject({ state: 'ready', notes: [expect.stringContaining('there before')] });
  await h.delete(alias);
  expect([h.ours(), await h.list()]).toEqual([STORED, []]);
});

test.each(permutations(['alias', 'second']))(
  'of two aliases in one write, %s goes before %s with no gap',
  async (a, b) => {
    const h = withAliases();
    await h.apply([alias, second]);
    await h.delete(MANIFESTS[a]);
    await h.advance(11 * MINUTE);
    expect(h.states).toEqual(h.states.map(() => STORED));
    await h.delete(MANIFESTS[b]);
    expect([h.ours(), await h.list()]).toEqual([[], []]);
  },
);

describe.each(['main', 'second'])('beside the manifest "%s"', (other) => {
  // A manifest's first turn applies it, and its second deletes it.
  const orders = new Set(permutations(['alias', 'alias', other, other]).map((order) => order.join(' ')));

  test.each([...orders])('there is no gap and no leak in the order %s', async (order) => {
    const h = withAliases();
    const declared = new Set();
    for (const name of order.split(' ')) {
      const leaves = declared.delete(name);
      if (!leaves) declared.add(name);
      await h.send(leaves ? 'delete' : 'update', MANIFESTS[name]);
      const states = [...h.states.splice(0), h.ours()];
      expect(states).toEqual(states.map(() => (declared.size > 0 ? STORED : [])));
    }
    await h.advance(11 * MINUTE);
    expect([h.ours(), await h.list()]).toEqual([[], []]);
  });
});

describe('a crash at any call leaks nothing', () => {
  const expectGone = async (h) => {
    await h.advance(3 * MINUTE);
    expect([h.ours(), await h.list()]).toEqual([[], []]);
  };

  async function deleteAfterCrashedApply(beforeDelete) {
    const runs = await crashAtEveryCall({
      prepare: withAliases,
      publish: (h) => h.publish('update', alias),
      async verify(h) {
        await beforeDelete(h);
        await h.delete(alias);
        await expectGone(h);
      },
    });
    expect(runs).toBeGreaterThan(10);
  }

  test('of the apply', { timeout: 120_000 }, () =>
    deleteAfterCrashedApply(async (h) => {
      await h.advance(3 * MINUTE);
      expect([h.ours(), (await h.summary('alias')).state]).toEqual([STORED, 'ready']);
    }),
  );

  test('of the apply, if the delete comes before the next read', { timeout: 120_000 }, () =>
    deleteAfterCrashedApply(() => {}),
  );

  test('of the delete', { timeout: 120_000 }, async () => {
    const prepare = async () => {
      const h = withAliases();
      await h.apply(alias);
      return h;
    };
    const runs = await crashAtEveryCall({ prepare, publish: (h) => h.publish('delete', alias), verify: expectGone });
    expect(runs).toBeGreaterThan(10);
  });
});

test('a foreign member that appears while a write of both spellings is in doubt is not taken for one', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  const lost = [true];
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write || !lost.pop()) return proceed();
    h.sandbox.google.grant(PROJECT, VIEWER, rival);
    return call.fail('unavailable');
  };
  await h.apply([alias, MANIFESTS.main]);
  await h.delete([alias, MANIFESTS.main]);
  expect([h.ours(), await h.list()]).toEqual([[`${VIEWER} ${rival}`], []]);
});

test('nor is it taken for one if the main address is declared before the next write', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  h.sandbox.intercept = (call, proceed) => (call.write ? call.fail('unavailable') : proceed());
  await h.apply(alias);
  h.sandbox.google.grant(PROJECT, VIEWER, rival);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.apply(MANIFESTS.main);
  await h.delete([alias, MANIFESTS.main]);
  expect([h.ours(), await h.list()]).toEqual([[`${VIEWER} ${rival}`], []]);
});

test('nor if a second write of both spellings lands, and its answer is lost too', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  const faults = [() => h.sandbox.google.grant(PROJECT, VIEWER, rival), (proceed) => proceed()];
  h.sandbox.intercept = (call, proceed) => {
    const fault = call.write && faults.shift();
    if (!fault) return proceed();
    fault(proceed);
    return call.fail('unavailable');
  };
  await h.apply([alias, MANIFESTS.main]);
  await h.delete([alias, MANIFESTS.main]);
  expect([h.ours(), await h.list()]).toEqual([[`${VIEWER} ${rival}`], []]);
});

test('nor if the alias lands late, and its main address is adopted by the read that shows that', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  const faults = [() => h.sandbox.google.grant(PROJECT, VIEWER, rival), (proceed) => proceed()];
  h.sandbox.intercept = (call, proceed) => {
    if (faults.length === 0) return call.fail('unavailable');
    if (!call.write) return proceed();
    faults.shift()(proceed);
    return call.fail('unavailable');
  };
  await h.apply(alias);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.apply(MANIFESTS.main);
  await h.delete([alias, MANIFESTS.main]);
  expect([h.ours(), await h.list()]).toEqual([[`${VIEWER} ${rival}`], []]);
});

test('nor if the main address, first written with the alias, is then written without it', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  h.sandbox.intercept = (call, proceed) => (call.write ? call.fail('unavailable') : proceed());
  await h.apply([alias, MANIFESTS.main]);
  await h.apply(policyMember('alias', VIEWER, ALIAS, { annotations: { 'holdfast/mode': 'observe' } }));
  h.sandbox.google.grant(PROJECT, VIEWER, rival);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.advance(11 * MINUTE);
  await h.apply(alias);
  await h.delete([alias, MANIFESTS.main]);
  expect([h.ours(), await h.list()]).toEqual([[`${VIEWER} ${rival}`], []]);
});

test('nor is a member that was there before the write, and that a stale read then lacks', async () => {
  const h = withAliases();
  const rival = 'user:rival@example.com';
  await h.apply(policyMember('enforcing', 'roles/browser', MAIN));
  const reads = [];
  h.sandbox.intercept = (_call, proceed) => {
    reads.push(proceed());
    return reads.at(-1);
  };
  await h.sync();
  h.sandbox.google.grant(PROJECT, VIEWER, rival);
  const stale = [];
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write) return stale.pop() ?? proceed();
    const response = proceed();
    if (reads.length === 0) return response;
    stale.push(reads.splice(0).at(-1));
    return call.fail('unavailable');
  };
  await h.apply([alias, MANIFESTS.main]);
  await h.delete([alias, MANIFESTS.main]);
  expect(h.ours()).toEqual([`roles/browser ${MAIN}`, `${VIEWER} ${rival}`]);
});

test('of two members that appear after a lost answer, neither is taken for it, even if one is adopted', async () => {
  const h = withAliases();
  const other = 'user:other@example.com';
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    h.sandbox.intercept = (next) => next.fail('unavailable');
    proceed();
    return call.fail('unavailable');
  };
  await h.apply(alias);
  h.sandbox.google.grant(PROJECT, VIEWER, other);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.apply(policyMember('other', VIEWER, other));
  await h.delete(alias);
  await h.advance(11 * MINUTE);
  const { findings } = await listFindings(h.runtime, { member: MAIN });
  expect([h.ours(), findings.length]).toEqual([[...STORED, `${VIEWER} ${other}`], 1]);
});

describe("a rival's member that is taken for the spelling after a lost answer", () => {
  const rival = 'user:rival@example.com';
  async function afterWrongGuess() {
    const h = withAliases();
    h.sandbox.google.grant(PROJECT, VIEWER, MAIN);
    const lost = [true];
    h.sandbox.intercept = (call, proceed) => {
      if (!call.write || !lost.pop()) return proceed();
      h.sandbox.google.grant(PROJECT, VIEWER, rival);
      return call.fail('unavailable');
    };
    await h.apply(alias);
    expect((await h.summary('alias')).state).toBe('ready');
    return h;
  }

  test('does not leave the main address to exclusive ownership', async () => {
    const h = await afterWrongGuess();
    await h.apply(exclusive('roles', { [VIEWER]: [ALIAS] }), CONFIRMED);
    expect(h.ours()).toContain(STORED[0]);
    const { findings } = await listFindings(h.runtime, { member: MAIN });
    expect(findings).toMatchObject([{ obstacle: expect.stringContaining('declare its main address instead') }]);
  });

  test('does not let the main address go with its own manifest', async () => {
    const h = await afterWrongGuess();
    await h.apply(MANIFESTS.main);
    await h.delete(MANIFESTS.main);
    expect(h.ours()).toContain(STORED[0]);
  });

  test('does not hide the drift of the main address', async () => {
    const h = await afterWrongGuess();
    h.sandbox.google.revoke(PROJECT, VIEWER, MAIN);
    await h.advance(11 * MINUTE);
    expect(h.ours()).toContain(STORED[0]);
  });
});

describe('an alias that Google no longer knows', () => {
  const other = 'user:other@example.com';
  const leaver = policyMember('leaver', VIEWER, other);
  const retire = (h) => {
    h.sandbox.google.removeAlias(ALIAS);
    h.sandbox.google.conditions.unknownMembers = [ALIAS];
  };
  const doubts = {
    'its answer was lost': (h) => {
      const lost = [true];
      h.sandbox.intercept = (call, proceed) => {
        const response = proceed();
        return call.write && lost.pop() ? call.fail('unavailable') : response;
      };
    },
    'its main address was there first': (h) => h.sandbox.google.grant(PROJECT, VIEWER, MAIN),
  };
  const removals = {
    withdrawal: (h) => h.delete(leaver),
    block: (h) => block(installation(h), other, { ...WAIT, reason: 'audit' }),
  };
  const cases = Object.keys(removals).flatMap((removal) => Object.keys(doubts).map((doubt) => [removal, doubt]));

  test.each(cases)('holds up no %s of another member, though %s', async (removal, doubt) => {
    const h = withAliases();
    await h.apply(leaver);
    doubts[doubt](h);
    await h.apply(alias);
    retire(h);
    await removals[removal](h);
    await h.advance(MINUTE);
    expect(h.ours()).toEqual(STORED);
    expect(await h.summary('alias')).toMatchObject({ state: 'stuck', message: expect.stringContaining('not exist') });
    await h.delete(alias);
    await h.advance(MINUTE);
    expect(h.ours()).toEqual(doubt === 'its answer was lost' ? [] : STORED);
  });

  test('keeps its known main address from going with another manifest, and that one says why', async () => {
    const h = withAliases();
    await h.apply([MANIFESTS.main]);
    await h.apply(alias);
    await h.apply(leaver);
    retire(h);
    await h.delete([MANIFESTS.main, leaver]);
    await h.advance(11 * MINUTE);
    expect(h.ours()).toEqual(STORED);
    const message = expect.stringContaining('analysts@example.com does not exist');
    expect(await h.summary('main')).toMatchObject({ reason: 'DeleteFailed', message });
  });
});

test("a finding that may be an alias's spelling goes once the main address is declared instead", async () => {
  const h = withAliases();
  const other = 'user:other@example.com';
  for (const member of [MAIN, other]) h.sandbox.google.grant(PROJECT, VIEWER, member);
  await h.apply(exclusive('roles', { [VIEWER]: [ALIAS] }), CONFIRMED);
  expect(h.ours()).toEqual([...STORED, `${VIEWER} ${other}`]);
  await h.apply(exclusive('roles', { [VIEWER]: [MAIN] }), CONFIRMED);
  await h.advance(MINUTE);
  expect([h.ours(), h.states.filter((state) => !state.includes(STORED[0]))]).toEqual([STORED, []]);
});

test("a finding that may be an alias's spelling goes once the alias is deleted", async () => {
  const h = withAliases();
  for (const member of [MAIN, 'user:other@example.com']) h.sandbox.google.grant(PROJECT, VIEWER, member);
  await h.apply(alias);
  await h.apply(exclusive('roles', { [VIEWER]: ['user:kept@example.com'] }), CONFIRMED);
  await h.advance(11 * MINUTE);
  await h.delete(alias);
  await h.advance(11 * MINUTE);
  expect(h.ours()).toEqual([`${VIEWER} user:kept@example.com`]);
});

test('no finding is taken for the spelling of a grant that the cloud lists as declared', async () => {
  const h = project();
  const rival = 'user:rival@example.com';
  await h.apply(policyMember('enforcing', 'roles/browser', MAIN));
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    h.sandbox.intercept = (next) => next.fail('unavailable');
    proceed();
    return call.fail('unavailable');
  };
  await h.apply(MANIFESTS.main);
  // A manifest that observes never confirms its grant.
  await h.apply(policyMember('main', VIEWER, MAIN, { annotations: { 'holdfast/mode': 'observe' } }));
  h.sandbox.google.grant(PROJECT, VIEWER, rival);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await h.sync();
  await revoke(installation(h), { member: rival }, { ...WAIT, reason: 'audit' });
  expect(h.ours()).toEqual([`roles/browser ${MAIN}`, ...STORED]);
});

test('a lost answer still explains its spelling, though another member of that write has been made anew', async () => {
  const h = withAliases();
  const leaver = 'user:leaver@example.com';
  const both = [alias, policyMember('leaver', 'roles/browser', leaver)];
  const lost = [true];
  h.sandbox.intercept = (call, proceed) => {
    if (!call.write || !lost.pop()) return proceed();
    proceed();
    h.sandbox.google.deleteMember(leaver);
    h.sandbox.google.conditions.unknownMembers = [];
    return call.fail('unavailable');
  };
  await h.apply(both);
  await h.delete(both);
  expect(h.ours()).toEqual([]);
});

test('a main address that was there first goes with its alias once Holdfast has repaired it, though that answer was lost', async () => {
  const h = withAliases();
  h.sandbox.google.grant(PROJECT, VIEWER, MAIN);
  await h.apply(alias);
  h.sandbox.google.revoke(PROJECT, VIEWER, MAIN);
  const lost = [true];
  h.sandbox.intercept = (call, proceed) => {
    const response = proceed();
    return call.write && lost.pop() ? call.fail('unavailable') : response;
  };
  await h.advance(21 * MINUTE);
  expect([h.ours(), lost]).toEqual([STORED, []]);
  await h.delete(alias);
  expect(h.ours()).toEqual([]);
  expect((await h.history()).filter(({ action }) => action === 'repaired')).toHaveLength(1);
});

test('it rests, is repaired after drift, and still goes with its manifest', async () => {
  const h = withAliases();
  await h.apply(alias);
  await h.advance(21 * MINUTE);
  h.sandbox.google.revoke(PROJECT, VIEWER, MAIN);
  await h.advance(21 * MINUTE);
  await h.delete(alias);
  expect(h.states).toEqual([STORED, STORED, []]);
  expect((await h.history()).map(({ action }) => action)).toEqual(['granted', 'repaired', 'revoked']);
});

test.each([MAIN, ALIAS])('`why` traces %s to the manifest', async (member) => {
  const h = withAliases();
  await h.apply(alias);
  const declaredBy = [expect.stringContaining('alias')];
  expect(await why(h.runtime, member)).toMatchObject([{ member, inPlace: true, managed: true, declaredBy }]);
});

test('a member that the cloud silently drops stops being written, and says so', async () => {
  const h = project();
  const handle = h.sandbox.handle.bind(h.sandbox);
  h.sandbox.handle = (request) => {
    if (!request.body.includes(ALIAS)) return handle(request);
    const body = JSON.parse(request.body);
    body.policy.bindings = body.policy.bindings.filter(({ members }) => !members.includes(ALIAS));
    return handle({ ...request, body: JSON.stringify(body) });
  };
  await h.apply(alias);
  await h.advance(24 * 60 * MINUTE);
  await h.sync();
  expect(h.writes()).toHaveLength(1);
  expect(await h.summary('alias')).toMatchObject({ state: 'stuck', message: expect.stringContaining('does not list') });
  await h.delete(alias);
  expect(await h.list()).toEqual([]);
});

test('the ledger stops growing while the answers to its writes keep being lost', async () => {
  const h = withAliases();
  h.sandbox.intercept = (call, proceed) => (call.write ? call.fail('unavailable') : proceed());
  await h.apply(alias);
  for (let round = 0; round < 30; round++) {
    h.sandbox.google.grant(PROJECT, 'roles/browser', `user:u${round}@example.com`);
    await h.advance(11 * MINUTE);
  }
  const [{ value }] = await ledgers
    .pages(h.store, { limit: 1 })
    .next()
    .then((page) => page.value);
  expect([...value.entries.values()].map(({ tries }) => tries.length)).toEqual([21]);
});

test('the ledger is format 2 only while it holds a spelling', async () => {
  const h = withAliases();
  const formats = async () => (await h.store.query('ledgers', {})).map(({ format }) => format);
  await h.apply(policyMember('other', 'roles/browser', MAIN));
  expect(await formats()).toEqual([1]);
  await h.apply(alias);
  expect(await formats()).toEqual([2]);
  await h.delete(alias);
  expect(await formats()).toEqual([1]);
});
