import fc from 'fast-check';
import { expect, test } from 'vitest';
import { block, unblock } from '../../shared/operations/controls.js';
import { PROJECT, policyMember } from '../google-iam/manifests.js';
import { installation, MINUTE, project, VIEWER, WAIT } from './estate.js';

// The simulation has one alias. Here several share a role, with no faults, under blocks, modes and abandonment.

/** Each address, and the one under which Google stores it. */
const MAINS = { a1: 'm1', a2: 'm2', a3: 'm1', m1: 'm1', m2: 'm2', other: 'other' };
const NAMES = Object.keys(MAINS);
const MAX_WRITES_IN_A_STEP = 20;
const address = (name) => `group:${name}@example.com`;
const manifest = (name, annotations = {}) => policyMember(name, VIEWER, address(name), { annotations });
/** It keeps the project watched, which a block everywhere needs. */
const WATCHING = policyMember('watching', 'roles/browser', address('ops'));

const name = fc.constantFrom(...NAMES);
const names = fc.subarray(NAMES, { minLength: 1 });
const step = fc.oneof(
  fc.record({ do: fc.constantFrom('apply', 'apply', 'delete'), names }),
  fc.record({ do: fc.constantFrom('delete', 'abandon', 'observe', 'block', 'block everywhere', 'unblock'), name }),
);

/** What the manifests and the operator have asked for, and what the cloud must then hold. */
class Estate {
  h = project();
  /** The mode of each manifest that is applied. */
  declared = new Map();
  blocks = new Set();
  /** The manifests whose access was in place while they enforced. */
  owed = new Set();
  abandoned = new Set();
  everDeclared = new Set();
  /** The main addresses of abandoned manifests, where no other manifest has named that member. */
  left = new Set();
  states = [];

  constructor(before) {
    const { sandbox } = this.h;
    for (const each of NAMES) if (MAINS[each] !== each) sandbox.google.addAlias(address(each), address(MAINS[each]));
    for (const each of before) sandbox.google.grant(PROJECT, VIEWER, address(each));
    sandbox.intercept = (call, proceed) => {
      if (!call.write) return proceed();
      if (this.states.length > MAX_WRITES_IN_A_STEP) return call.fail('denied');
      const response = proceed();
      this.states.push(this.members());
      return response;
    };
  }

  members() {
    return NAMES.filter((each) => this.h.ours().includes(`${VIEWER} ${address(each)}`));
  }

  isBlocked(each) {
    return this.blocks.has(each) || this.blocks.has(MAINS[each]);
  }

  async take({ do: action, name: one, names: some = [one] }) {
    this.states = [];
    await this[action](action === 'apply' || action === 'delete' ? some : one);
    await this.h.advance(11 * MINUTE);
    expect(this.states.length, 'writes').toBeLessThan(MAX_WRITES_IN_A_STEP);
    for (const each of this.owed) {
      if (!this.declared.has(each) || this.isBlocked(each)) this.owed.delete(each);
      else for (const state of this.states) expect(state, `the access of ${each}`).toContain(MAINS[each]);
    }
    for (const each of this.left) expect(this.members(), 'what was abandoned').toContain(each);
    for (const [each, mode] of this.declared) await this.checkStatus(each, mode);
  }

  async checkStatus(each, mode) {
    const { state, reason } = await this.h.summary(each);
    if (mode !== 'enforce') return;
    if (this.blocks.has(each)) expect(reason).toBe('Blocked');
    if (state !== 'ready') return expect(reason).toBe('Blocked');
    expect(this.members(), `${each} is ready`).toContain(MAINS[each]);
    this.owed.add(each);
  }

  async apply(some) {
    for (const each of some) {
      this.declared.set(each, 'enforce');
      this.everDeclared.add(each);
      this.left.delete(MAINS[each]);
    }
    await this.h.apply(some.map((each) => manifest(each)));
  }

  async delete(some) {
    // A withdrawal under a mode waits for it to be lifted.
    const leaving = some.filter((each) => this.declared.get(each) === 'enforce');
    for (const each of leaving) this.declared.delete(each);
    if (leaving.length > 0) await this.h.delete(leaving.map((each) => manifest(each)));
  }

  async abandon(each) {
    if (this.declared.get(each) !== 'enforce') return;
    const abandoning = manifest(each, { 'holdfast/deletion-policy': 'abandon' });
    await this.h.apply(abandoning);
    this.declared.delete(each);
    this.abandoned.add(each);
    await this.h.delete(abandoning);
    const isShared = NAMES.some(
      (other) => MAINS[other] === MAINS[each] && this.everDeclared.has(other) && other !== each,
    );
    if (this.owed.has(each) && !isShared) this.left.add(MAINS[each]);
  }

  async observe(each) {
    if (!this.declared.has(each)) return;
    this.declared.set(each, 'observe');
    await this.h.apply(manifest(each, { 'holdfast/mode': 'observe' }));
  }

  async block(each, everywhere = false) {
    this.blocks.add(each);
    this.left.delete(MAINS[each]);
    const report = await block(installation(this.h), address(each), { ...WAIT, reason: 'audit', everywhere });
    const mustGo = MAINS[each] === each ? everywhere : this.owed.has(each);
    if (report.succeeded && mustGo) expect(this.members(), `the block of ${each}`).not.toContain(MAINS[each]);
  }

  'block everywhere'(each) {
    return this.block(each, true);
  }

  async unblock(each) {
    this.blocks.delete(each);
    await unblock(installation(this.h), address(each), WAIT);
  }

  async clear() {
    for (const each of [...this.blocks]) await this.take({ do: 'unblock', name: each });
    const left = [...this.declared.keys()];
    if (left.length > 0) for (const action of ['apply', 'delete']) await this.take({ do: action, names: left });
  }
}

async function run(before, first, steps) {
  const estate = new Estate(before);
  await estate.h.apply(WATCHING);
  for (const each of [{ do: 'apply', names: first }, ...steps]) await estate.take(each);
  await estate.clear();
  expect(await estate.h.list()).toHaveLength(1);
  if (estate.abandoned.size === 0) expect(before).toEqual(expect.arrayContaining(estate.members()));
}

test('aliases that share a role have no gap, no endless writes, no block that fails silently, and no leak', async () => {
  const property = fc.asyncProperty(fc.subarray(['m1', 'm2', 'other']), names, fc.array(step, { maxLength: 8 }), run);
  await fc.assert(property, { seed: Number(process.env.HOLDFAST_TEST_SEED ?? 1), numRuns: 60 });
}, 120_000);

// What was there before, the first apply, and the steps after it.
test.each([
  ['', 'a1 a2', 'block a1'],
  ['', 'a1 a3', 'block a1'],
  ['', 'a2 m2', 'block a2'],
  ['', 'a1 a2', 'block m1, block a2'],
  ['m1', 'a1 a2 other', 'block m2, block a1'],
  ['', 'a1 a2', 'observe a1, block a2'],
  ['', 'm1 other', 'apply a1, observe a1, block other, delete m1'],
  ['', 'a1 a2', 'abandon a2, delete a1'],
  ['', 'a1 a2', 'block m1, abandon a2, delete a1'],
  ['', 'a1 a2', 'apply m2, block m1, delete m2'],
  ['', 'a1 a2', 'block m1, observe a2, apply m2, delete m2, unblock m1'],
  ['', 'a2 a3 m1 other', 'block m2, delete m1'],
])('so it is with "%s" in place, "%s" applied, and then: %s', async (before, first, steps) => {
  const parsed = steps.split(', ').map((each) => ({ do: each.split(' ')[0], name: each.split(' ')[1] }));
  await run(before.split(' ').filter(Boolean), first.split(' '), parsed);
});
