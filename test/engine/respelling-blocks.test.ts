import { describe, expect, test } from 'vitest';
import { block, unblock } from '../../shared/operations/controls.js';
import { why } from '../../shared/operations/why.js';
import { PROJECT, policyMember } from '../google-iam/manifests.js';
import { ALIAS, MAIN, MANIFESTS, SECOND, STORED, withAliases } from './aliases.js';
import { installation, MINUTE, VIEWER, WAIT } from './estate.js';

const { alias, second } = MANIFESTS;

test.each([
  ['another member', 'user:other@example.com', STORED, 'UpToDate'],
  ['the main address', MAIN, [`${VIEWER} user:other@example.com`], 'Blocked'],
])("a block everywhere removes %s, though it may be an alias's spelling", async (_, member, left, reason) => {
  const h = withAliases();
  for (const each of [MAIN, 'user:other@example.com']) h.sandbox.google.grant(PROJECT, VIEWER, each);
  await h.apply(alias);
  const { succeeded } = await block(installation(h), member, { ...WAIT, reason: 'audit', everywhere: true });
  expect([succeeded, h.ours(), (await h.summary('alias')).reason]).toEqual([true, left, reason]);
  expect(h.states.filter((state) => !state.includes(left[0]))).toEqual([]);
});

test.each([
  ['enforce', []],
  ['observe', []],
  ['observe', ['user:other@example.com']],
])('a block everywhere removes the earlier main address of an alias in %s mode, beside %j', async (mode, others) => {
  const h = withAliases();
  for (const each of [MAIN, ...others]) h.sandbox.google.grant(PROJECT, VIEWER, each);
  await h.apply([alias, policyMember('enforcing', 'roles/browser', 'group:ops@example.com')]);
  await h.apply(policyMember('alias', VIEWER, ALIAS, { annotations: { 'holdfast/mode': mode } }));
  const { succeeded } = await block(installation(h), MAIN, { ...WAIT, reason: 'audit', everywhere: true });
  const viewers = () => h.ours().filter((grant) => grant.startsWith(VIEWER));
  const left = others.map((member) => `${VIEWER} ${member}`);
  expect([succeeded, viewers()]).toEqual([true, left]);
  await h.advance(30 * MINUTE);
  expect(viewers()).toEqual(left);
});

describe.each([
  ['came with it', []],
  ['was there first', [MAIN]],
])('two aliases in one write, and a block of the main address of one, which %s', (_, before) => {
  const OTHER = 'group:bi-team@example.com';
  const LEFT = [`${VIEWER} ${OTHER}`];
  async function blocked() {
    const h = withAliases();
    h.sandbox.google.addAlias(SECOND, OTHER);
    for (const member of before) h.sandbox.google.grant(PROJECT, VIEWER, member);
    await h.apply([alias, second]);
    const { succeeded } = await block(installation(h), MAIN, { ...WAIT, reason: 'audit', everywhere: true });
    await h.advance(30 * MINUTE);
    expect([succeeded, h.ours()]).toEqual([true, LEFT]);
    return h;
  }

  test("the other's main address has no gap, even as the blocked alias is withdrawn", async () => {
    const h = await blocked();
    await h.delete(alias);
    await h.advance(30 * MINUTE);
    expect(h.states.filter((state) => !state.includes(LEFT[0]))).toEqual([]);
  });

  test('if only the other alias is withdrawn, that is held until the block is lifted', async () => {
    const h = await blocked();
    await h.delete(second);
    await h.advance(30 * MINUTE);
    expect(await h.summary('second')).toMatchObject({ state: 'stuck', reason: 'Held' });
    await unblock(installation(h), MAIN, WAIT);
    await h.advance(30 * MINUTE);
    expect(h.ours()).toEqual(STORED);
  });

  test('the history says which address went, and which stays', async () => {
    const h = await blocked();
    const revoked = (await h.history()).filter(({ action }) => action === 'revoked');
    const unclear = revoked.filter(({ grant, message }) => grant.member !== MAIN && !message?.includes('stays'));
    expect([revoked.length > 0, unclear]).toEqual([true, []]);
  });

  test('a block of the other alias fails, and says to block its main address', async () => {
    const h = await blocked();
    const { succeeded, remaining } = await block(installation(h), SECOND, { ...WAIT, reason: 'audit' });
    expect([succeeded, remaining]).toMatchObject([false, [{ obstacle: expect.stringContaining('Block the main') }]]);
    await block(installation(h), OTHER, { ...WAIT, reason: 'audit' });
    expect(h.ours()).toEqual([]);
  });

  test('naming the main address in the other manifest ends the doubt', async () => {
    const h = await blocked();
    await h.apply(policyMember('second', VIEWER, OTHER));
    await h.delete(alias);
    await h.advance(30 * MINUTE);
    expect([await h.summary('alias'), (await h.summary('second')).state]).toEqual([undefined, 'ready']);
    expect(h.states.filter((state) => !state.includes(LEFT[0]))).toEqual([]);
  });

  test.each([true, false])('it goes with both manifests; the block is lifted first: %s', async (isLifted) => {
    const h = await blocked();
    if (isLifted) await unblock(installation(h), MAIN, WAIT);
    await h.delete([alias, second]);
    await h.advance(30 * MINUTE);
    expect(h.ours()).toEqual([]);
  });
});

test.each([MAIN, ALIAS])('a block of %s revokes it until it is lifted', async (member) => {
  const h = withAliases();
  await h.apply(alias);
  expect((await block(installation(h), member, { ...WAIT, reason: 'audit' })).succeeded).toBe(true);
  await h.advance(21 * MINUTE);
  await h.apply(alias);
  expect((await h.summary('alias')).reason).toBe('Blocked');
  await unblock(installation(h), member, WAIT);
  await h.delete(alias);
  expect(h.states).toEqual([STORED, [], STORED, []]);
});

test('the block of an alias fails for as long as any member that may be its main address stays', async () => {
  const h = withAliases();
  const other = policyMember('other', VIEWER, 'user:other@example.com');
  await h.apply([MANIFESTS.main, other]);
  await h.apply(alias);
  await block(installation(h), ALIAS, { ...WAIT, reason: 'audit' });
  await h.delete(other);
  await h.advance(11 * MINUTE);
  const { succeeded } = await block(installation(h), ALIAS, { ...WAIT, reason: 'audit' });
  expect([succeeded, h.ours()]).toEqual([false, STORED]);
});

test.each([[[]], [[MAIN]]])(
  "a block everywhere of a paused alias's main address succeeds, with %j there first",
  async (before) => {
    const h = withAliases();
    for (const member of before) h.sandbox.google.grant(PROJECT, VIEWER, member);
    await h.apply([alias, policyMember('enforcing', 'roles/browser', 'group:ops@example.com')]);
    await h.apply(policyMember('alias', VIEWER, ALIAS, { annotations: { 'holdfast/mode': 'paused' } }));
    const { succeeded } = await block(installation(h), MAIN, { ...WAIT, reason: 'audit', everywhere: true });
    expect([succeeded, h.ours().includes(STORED[0])]).toEqual([true, false]);
    expect(await why(h.runtime, ALIAS)).toMatchObject([{ inPlace: false }]);
  },
);

test('a withdrawal whose write was in doubt when a block held it is finished once that is lifted', async () => {
  const h = withAliases();
  const [OTHER, leaver] = ['group:bi-team@example.com', policyMember('leaver', VIEWER, 'user:leaver@example.com')];
  h.sandbox.google.addAlias(SECOND, OTHER);
  h.sandbox.google.grant(PROJECT, VIEWER, MAIN);
  await h.apply(leaver);
  await h.apply([alias, second]);
  h.sandbox.intercept = (call, proceed) => (call.write ? call.fail('unavailable') : proceed());
  await h.delete(leaver);
  h.sandbox.intercept = (_call, proceed) => proceed();
  await block(installation(h), OTHER, { ...WAIT, reason: 'audit' });
  await h.advance(11 * MINUTE);
  expect(await h.summary('leaver')).toMatchObject({ reason: 'Held' });
  expect(
    (await h.history()).filter(({ grant, action }) => action === 'revoked' && grant.member.includes('leaver')),
  ).toEqual([]);
  await unblock(installation(h), OTHER, WAIT);
  await h.advance(11 * MINUTE);
  expect(h.ours()).toEqual([`${VIEWER} ${OTHER}`, ...STORED]);
});

test('an alias that is first declared while its main address is blocked does not stay granted', async () => {
  const h = withAliases();
  await block(installation(h), MAIN, { ...WAIT, reason: 'audit' });
  await h.apply(alias);
  expect([h.ours(), (await h.summary('alias')).reason]).toEqual([[], 'Blocked']);
});
