/** One safeguard, and the edit to the product's source that disables it. */
export interface Sabotage {
  file: string;
  find: string;
  replace: string;
  /** The tests try this one first, since it caught the sabotage before. */
  seed: number;
}

const RECONCILE = 'shared/engine/reconcile';

export const SABOTAGES: Record<string, Sabotage> = {
  'intent before the write': {
    file: `${RECONCILE}/lease.ts`,
    find: 'const until = await this.renew();',
    replace: `const { entries } = this.#ledger;
      this.update({ entries: new Map([...entries].filter(([, { state }]) => state.is !== 'intended')) });
      const until = await this.renew();
      this.update({ entries });`,
    seed: 44,
  },
  'the lease': {
    file: 'shared/engine/records/ledger-diff.ts',
    find: 'ledgers.put({ ...after, shown }, version)',
    replace:
      "ledgers.put({ ...after, shown, ...(after.state.is === 'leased' && { state: { is: 'unchecked' } }) }, 'any')",
    seed: 220,
  },
  'the etag': {
    file: 'shared/providers/google-iam/policy-driver.ts',
    find: 'return { ...policy, bindings:',
    replace: 'return { ...policy, etag: undefined, bindings:',
    seed: 8,
  },
  'shared ownership': {
    file: `${RECONCILE}/grants/mentions.ts`,
    find: 'const mentions = byKey.get(key) ?? [];',
    replace: `const withdrawn = (byKey.get(key) ?? []).filter(({ effect }) => effect === 'withdraw');
      const mentions = withdrawn.length > 0 ? withdrawn : (byKey.get(key) ?? []);`,
    seed: 9,
  },
  tombstones: {
    file: 'shared/engine/intake/admit.ts',
    find: 'stored && stamp.time <= endFor(stored, set)',
    replace: "stored && stored.life.is !== 'gone' && stamp.time <= endFor(stored, set)",
    seed: 1,
  },
  "a renewal's stamp": {
    file: 'shared/engine/records/renewal.ts',
    find: 'value: count(row.value)',
    replace: 'value: row.value',
    seed: 9,
  },
  'the safe margin': {
    file: 'shared/engine/timing.ts',
    find: 'return leaseMs / 2;',
    replace: 'return 0;',
    seed: 24,
  },
  "the gate's wait for a batch": {
    file: `${RECONCILE}/removal-gate.ts`,
    find: 'return incomplete && awaitsBatch(incomplete.request.batch);',
    replace: 'return undefined;',
    seed: 13,
  },
  "the gate's wait for an unresolved declaration": {
    file: `${RECONCILE}/removal-gate.ts`,
    find: 'const holder = pending.find(',
    replace: 'const holder = [].find(',
    seed: 12,
  },
  "the gate's limit to what may be the same grant": {
    file: `${RECONCILE}/removal-gate.ts`,
    find: 'const holder = pending.find(',
    replace: 'const holder = pending[0] ?? pending.find(',
    seed: 3,
  },
  'the confirmation of what exclusive ownership finds': {
    file: `${RECONCILE}/grants/decide-undeclared.ts`,
    find: "owners.length > 0 && finding.state.is !== 'removable'",
    replace: 'false',
    seed: 23,
  },
  'the sparing of denials and service agents': {
    file: `${RECONCILE}/grants/decide-undeclared.ts`,
    find: 'if (spared) return',
    replace: 'if (false) return',
    seed: 4,
  },
  'the record of an arrival': {
    file: `${RECONCILE}/grants/review.ts`,
    find: 'isAnnounced(finding) && !wasAnnounced',
    replace: 'false',
    seed: 3,
  },
  "a write's answer": {
    file: `${RECONCILE}/grants/respelling.ts`,
    find: '{ among, written, isShared',
    replace: '{ among, written: [], isShared',
    seed: 24,
  },
};
