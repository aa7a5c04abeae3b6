import { unique } from '../collections.js';
import { describeGrant, type Grant, targetKey } from '../engine/contracts/grant.js';
import { combine, type Outcome } from '../engine/contracts/outcome.js';
import type { Store } from '../engine/contracts/store.js';
import { type HistoryRecord, recordedGrant } from '../engine/records/history-writes.js';
import { type Ledger, ledgers, type Refusal } from '../engine/records/ledger.js';
import { type Claim, nameOf, RESOURCE_TAGS, type Resource, resources, usesOf } from '../engine/records/resource.js';
import { skipCorrupt } from '../engine/records/table.js';
import { digest, sameJson } from '../json.js';

/** A resource as a plan leaves it, and why the real store has it stuck. */
export interface RepeatedRefusal {
  resource: Resource;
  outcome: Outcome;
}

/** The store before and after a plan, and the history that the plan would leave. */
interface Rehearsed {
  real: Store;
  shadow: Store;
  records: readonly HistoryRecord[];
}

interface Versions<Value> {
  before: Value;
  after: Value;
}

const WRITES = new Set(['granted', 'revoked', 'repaired', 'created', 'updated', 'deleted']);

/**
 * A pretended write never fails, so only the real store knows what the cloud refuses. This finds, by key, the
 * unchanged resources whose refused write `command` would make again, and those that wait for them.
 */
export async function repeatedRefusals(
  { real, shadow, records }: Rehearsed,
  command: 'apply' | 'sync',
): Promise<Map<string, RepeatedRefusal>> {
  const writes = new Set(
    records.flatMap(({ action, target, grant }) =>
      target && WRITES.has(action) ? writeId(targetKey(target), grant) : [],
    ),
  );
  const unchanged = writes.size > 0 ? await unchangedAndUnready(real, shadow) : [];
  const keys = unique(unchanged.flatMap(({ before }) => stuckClaims(before).map(({ target }) => targetKey(target))));
  const [stored, rehearsed] = await Promise.all([ledgersOf(real, keys), ledgersOf(shadow, keys)]);
  const found = new Map<string, RepeatedRefusal>();
  for (const { before, after } of unchanged) {
    const outcomes = stuckClaims(before).flatMap((claim) => {
      const key = targetKey(claim.target);
      const ledger = stored.get(key);
      if (!ledger || !isSameSpec(claim, after)) return [];
      const reason = claim.withdrawal ? 'DeleteFailed' : 'UpdateFailed';
      const messages = refusedAgain(claim, { before: ledger, after: rehearsed.get(key) ?? ledger }, writes);
      return messages.map((message): Outcome => ({ state: 'stuck', reason, message }));
    });
    if (outcomes.length === 0) continue;
    const outcome = combine(outcomes);
    const message = `The cloud refused this last time, and ${command} tries it again. ${outcome.message}`;
    found.set(after.key, { resource: after, outcome: { ...outcome, message } });
  }
  return withDependents(found, unchanged);
}

function writeId(target: string, grant?: HistoryRecord['grant']): string {
  return digest([target, grant]);
}

async function unchangedAndUnready(real: Store, shadow: Store): Promise<Versions<Resource>[]> {
  const unready = await resources.all(real, { tags: [RESOURCE_TAGS.unready] });
  const keys = unready.map(({ key }) => key);
  const rows = await resources.getMany(shadow, keys, skipCorrupt);
  return unready.flatMap((before, index) => {
    const after = rows[index]?.value;
    return after?.generation === before.generation ? [{ before, after }] : [];
  });
}

function stuckClaims({ claims }: Resource): Claim[] {
  return claims.filter(({ status }) => status?.outcome.state === 'stuck');
}

async function ledgersOf(store: Store, keys: string[]): Promise<Map<string, Ledger>> {
  const rows = await ledgers.getMany(store, keys, skipCorrupt);
  return new Map(rows.flatMap((row) => (row ? [[row.value.key, row.value] as const] : [])));
}

/** An unchanged manifest still asks for something else once a reference resolves differently. */
function isSameSpec({ withdrawal, slot, spec }: Claim, { claims }: Resource): boolean {
  return !!withdrawal || claims.some((each) => !each.withdrawal && each.slot === slot && sameJson(each.spec, spec));
}

/** What the cloud said to those of the claim's writes that the plan repeats. */
function refusedAgain(claim: Claim, ledger: Versions<Ledger>, writes: ReadonlySet<string>): string[] {
  const target = targetKey(claim.target);
  // The plan first creates or corrects an object that the refused write needed.
  const isPrepared = (uses: string[]): boolean => !claim.withdrawal && uses.some((key) => writes.has(writeId(key)));
  const ofTarget = failedWrite(ledger);
  if (!claim.grants) return ofTarget && writes.has(writeId(target)) && !isPrepared(usesOf(claim)) ? [ofTarget] : [];
  return claim.grants.flatMap(({ grant, uses = [] }) => {
    if (!writes.has(writeId(target, recordedGrant(grant))) || isPrepared([...claim.uses, ...uses])) return [];
    const refusal = ledger.before.refusals.get(grant.key);
    const applies = refusal && refusal.adds === !claim.withdrawal && stillHolds(refusal, ledger);
    return (applies ? refusal.message : ofTarget) ?? [];
  });
}

/** The stored error of a write to the whole target. There is none if it was a read's, or named an entry that has since gone. */
function failedWrite(ledger: Versions<Ledger>): string | undefined {
  const { state, failure } = ledger.before;
  if (!failure || (state.is === 'checked' && state.lastRead.is === 'failed')) return undefined;
  const isNamed = (grant: Grant): boolean => failure.includes(describeGrant(grant));
  return ledger.before.live.some(isNamed) && !ledger.after.live.some(isNamed) ? undefined : failure;
}

function stillHolds({ lacks }: Refusal, { before, after }: Versions<Ledger>): boolean {
  if (lacks !== 'room') return lacks !== 'dependency';
  const left = new Set(after.live.map(({ key }) => key));
  return before.live.every(({ key }) => left.has(key));
}

/** What is stuck behind a refused resource stays as it is stored. */
function withDependents(
  found: Map<string, RepeatedRefusal>,
  unchanged: readonly Versions<Resource>[],
): Map<string, RepeatedRefusal> {
  // The map grows as it is read, which follows chains of references.
  for (const { resource: cause } of found.values()) {
    for (const { before, after } of unchanged) {
      const outcome = before.status?.outcome;
      if (outcome?.state !== 'stuck' || outcome.reason !== 'DependencyNotReady' || found.has(after.key)) continue;
      if (before.resolved.watches.includes(cause.key) || outcome.message.includes(nameOf(cause)))
        found.set(after.key, { resource: after, outcome });
    }
  }
  return found;
}
