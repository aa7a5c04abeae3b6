import { chunk, groupBy } from '../collections.js';
import { describeGrant, type Target, targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { enqueueResources, enqueueTargets } from '../engine/enqueue.js';
import { ended, otherSets, withoutEnded } from '../engine/intake/membership.js';
import { loadClaimants } from '../engine/reconcile/claimants.js';
import type { Request } from '../engine/records/common.js';
import { commitWithHistory, type HistoryEvent } from '../engine/records/history-writes.js';
import { blankLedger, type Ledger, ledgers } from '../engine/records/ledger.js';
import { ledgerWrites } from '../engine/records/ledger-diff.js';
import {
  type Claim,
  isDeleted,
  nameOf,
  RESOURCE_TAGS,
  type Resource,
  resources,
  setsOf,
  usesOf,
} from '../engine/records/resource.js';
import { updateResources } from '../engine/records/resource-writes.js';
import { reviseSchedules } from '../engine/records/schedule.js';
import { retryOnConflict } from '../engine/records/table.js';
import { notifyDependents, wakeDeletions } from '../engine/resolve/dependents.js';
import { newId } from '../engine/timing.js';
import { type Identity, identityOf, type Origin } from '../manifest/manifest.js';
import { type Chosen, choose, type Forgettable } from './forget-selection.js';
import type { Installation } from './installation.js';

export interface ForgetReport {
  forgotten: Identity[];
  /** Resources that stay, for other sets or for their other targets. */
  kept: Identity[];
  /** Named, and not stored. */
  absent: Identity[];
  /** What stays in the cloud, no longer managed. An object has no `grant`. */
  left: { target: string; grant?: string | undefined }[];
}

/** Drops resources, their claims and what the ledgers hold for them alone. No cloud is read or written for them. */
export async function forget(installation: Installation, which: Forgettable, origin: Origin): Promise<ForgetReport> {
  const { runtime } = installation;
  const chosen = await choose(runtime, which);
  const keys = chosen.resources.map(({ key }) => key);
  const request = { batch: `forget-${newId(runtime)}`, ...origin };
  // First the claims turn into abandonments, so that no pass revokes anything even if this process dies here.
  const changed = await updateResources(runtime, keys, (stored) =>
    stored && stored.life.is !== 'gone' ? forgotten(runtime, stored, chosen, request) : undefined,
  );

  const left: ForgetReport['left'] = [];
  const claims = changed.flatMap(({ family, claims: own }) =>
    own.filter(({ withdrawal }) => withdrawal?.request.batch === request.batch).map((claim) => ({ family, claim })),
  );
  for (const [first] of groupBy(claims, ({ claim }) => targetKey(claim.target)).values()) {
    if (first?.family) left.push(...(await release(runtime, first.family, first.claim.target, request)));
  }
  const before = new Map(chosen.resources.map((each) => [each.key, each]));
  for (const some of chunk(changed, 500)) {
    const events = some.map((resource): HistoryEvent => {
      const names = [nameOf(resource)];
      const what = isDeleted(resource) ? 'Dropped from the store' : partOf(which);
      const sets = setsOf([before.get(resource.key) ?? resource], names);
      const message = `${what}; the cloud was left as it is`;
      return { action: 'forgotten', cause: 'operator', resources: names, sets, ...origin, message };
    });
    await commitWithHistory(runtime, [], events);
  }
  const woken = await wakeDeletions(runtime, [
    ...claims.flatMap(({ claim }) => usesOf(claim)),
    ...chosen.resources.flatMap(({ resolved }) => resolved.stuckOn),
  ]);
  const rows = await resources.getMany(runtime.store, keys);
  await enqueueResources(
    runtime,
    await notifyDependents(runtime, [...rows.flatMap((row) => row?.value ?? []), ...woken]),
  );
  const identities = (some: Resource[]): Identity[] => some.map(({ manifest }) => identityOf(manifest));
  const kept = identities(changed.filter((each) => !isDeleted(each)));
  return { forgotten: identities(changed.filter(isDeleted)), kept, absent: chosen.absent, left };
}

function partOf(which: Forgettable): string {
  return 'target' in which
    ? `What it had withdrawn from ${which.target} was dropped`
    : `Dropped from the set "${which.set}"`;
}

function forgotten(runtime: Runtime, stored: Resource, { set, isOn }: Chosen, request: Request): Resource | undefined {
  const now = runtime.clock.now();
  const time = Math.max(now, stored.stamp.time);
  const stamp = { time, published: now, id: request.batch };
  const ends = ended(stored, { set, stamp, request });
  if (set !== undefined && !isDeleted(stored) && otherSets(stored, set).length > 0)
    return withoutEnded({ ...stored, ...ends }, { set, stamp, request });

  const batch = { is: 'complete', since: now } as const;
  const withdrawal = { by: 'delete', request, time: now, abandon: true, batch } as const;
  const abandoning = (goes: (claim: Claim) => boolean): Claim[] =>
    stored.claims.map((claim) => (goes(claim) ? { ...claim, id: newId(runtime), withdrawal } : claim));
  const isMeant = (claim: Claim): boolean => isOn?.(claim.target) ?? true;
  // What it declares on other targets, or still owes them, is left as it is.
  if (isOn && !stored.claims.some((claim) => isMeant(claim) && !claim.withdrawal))
    return stored.claims.some(isMeant) ? { ...stored, claims: abandoning(isMeant) } : undefined;
  return {
    ...stored,
    ...ends,
    request,
    life: { is: 'deleting' },
    stamp,
    batch,
    needs: 'nothing',
    backlog: [],
    resolved: { ...stored.resolved, problems: [], unresolved: [], replaced: [], stuckOn: [] },
    claims: abandoning((claim) => isMeant(claim) || !claim.withdrawal),
  };
}

/** Takes the forgotten claims off one target. Writing the ledger ends any pass that holds its lease. */
async function release(
  runtime: Runtime,
  family: string,
  target: Target,
  { batch }: { batch: string },
): Promise<ForgetReport['left']> {
  const key = targetKey(target);
  const isForgotten = ({ withdrawal, target: own }: Claim): boolean =>
    withdrawal?.request.batch === batch && targetKey(own) === key;
  const left = await retryOnConflict(runtime, async () => {
    const writes = await reviseSchedules(runtime, family, [target]);
    const row = await ledgers.get(runtime.store, key);
    const { claimants } = await loadClaimants(runtime, key, 'enforce');
    const others = claimants.filter(({ claim }) => !isForgotten(claim)).map(({ claim }) => claim);
    if (!row) {
      await runtime.store.commit(writes);
      return [];
    }
    const going = claimants.filter(({ claim }) => isForgotten(claim)).map(({ claim }) => claim);
    const ledger = without(row.value, going, others);
    const { write, diffs } = ledgerWrites(runtime, row, ledger);
    await runtime.store.commit([...writes, write, ...diffs]);
    const dropped = [...row.value.entries.values()].filter(
      ({ grant, state }) => !ledger.entries.has(grant.key) && state.is !== 'revoked',
    );
    const object = row.value.object && !ledger.object ? [{ target: target.name }] : [];
    return [...dropped.map(({ grant }) => ({ target: target.name, grant: describeGrant(grant) })), ...object];
  });
  const holders = await resources.tagged(runtime.store, [RESOURCE_TAGS.claims(key)]);
  const keys = holders.filter(({ value }) => value.claims.some(isForgotten)).map(({ value }) => value.key);
  await updateResources(
    runtime,
    keys,
    (stored) => stored && { ...stored, claims: stored.claims.filter((claim) => !isForgotten(claim)) },
  );
  await enqueueTargets(runtime, [{ key, family }]);
  return left;
}

function without(ledger: Ledger, going: readonly Claim[], others: readonly Claim[]): Ledger {
  const { key, target, lastWriteAt, live, review } = ledger;
  if (others.length === 0) return { ...blankLedger(key, target), lastWriteAt, live, review };
  const keysOf = (claims: readonly Claim[]): Set<string> =>
    new Set(claims.flatMap(({ grants = [] }) => grants.map(({ grant }) => grant.key)));
  const [dropped, kept] = [keysOf(going), keysOf(others)];
  return { ...ledger, entries: new Map([...ledger.entries].filter(([own]) => !dropped.has(own) || kept.has(own))) };
}
