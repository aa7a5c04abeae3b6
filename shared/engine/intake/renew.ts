import { unique } from '../../collections.js';
import { digest, sameJson } from '../../json.js';
import { VERSION } from '../../version.js';
import { targetKey } from '../contracts/grant.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Prune } from '../records/batch.js';
import { compareStamps, removesUndeclared } from '../records/common.js';
import { isRenewable, renewals, renewalsOf } from '../records/renewal.js';
import { type Resource, refusedSpec, resources } from '../records/resource.js';
import { awake, changeSchedules, requested, type Schedule, schedules } from '../records/schedule.js';
import { bytesOf, intoCommits, type Row, retryOnConflict, skipCorrupt } from '../records/table.js';
import { type Arrival, isIdentical } from './admit.js';

/** An arrival, with its resource as it was read. One that is corrupt reads as absent, and fails its commit. */
export interface Incoming {
  arrival: Arrival;
  row: Row<Resource> | undefined;
}

/** Stores one renewal for the arrivals that would change nothing but their stamp. Returns the others. */
export async function renew({ store }: Runtime, all: readonly Incoming[]): Promise<Incoming[]> {
  const repeated = all.flatMap(({ arrival, row }) => (row && onlyRepeats(row.value, arrival) ? { arrival, row } : []));
  const claimed = unique(repeated.flatMap(({ row }) => targetsOf(row.value)));
  // A target with no readable schedule could not be checked, and resolving says so.
  const scheduled = await schedules.getMany(store, claimed, skipCorrupt);
  const targets = new Set(claimed.filter((_, index) => scheduled[index]));
  const members = repeated.filter(({ row }) => targetsOf(row.value).every((key) => targets.has(key)));
  const sent = members[0]?.arrival;
  if (sent?.set === undefined) return [...all];

  const { set, stamp, request } = sent;
  const generations = Object.fromEntries(members.map(({ row: { value } }) => [value.key, value.generation]));
  // A second delivery may find fewer to renew, and must not replace the first one's record.
  const key = digest([request.batch, stamp, Object.entries(generations).join()]);
  await store.commit([renewals.put({ key, set, stamp, request, generations, targets: [...targets] }, 'any')]);
  // Whoever has written one meanwhile may not have seen this record, so that one is taken in like any other.
  const changed = await resources.changedSince(
    store,
    members.map(({ row }) => row),
  );
  return [
    ...all.filter(({ arrival }) => !(arrival.key in generations)),
    ...members.flatMap(({ arrival, row: { id } }) => (changed.has(id) ? { arrival, row: changed.get(id) } : [])),
  ];
}

function targetsOf({ claims }: Resource): string[] {
  return claims.map(({ target }) => targetKey(target));
}

/** Resolving it again would give the same claims, and none of them depends on the event that brought it. */
function onlyRepeats(stored: Resource, arrival: Arrival): boolean {
  if (!arrival.request.prunes || arrival.takeOver || !isRenewable(stored)) return false;
  const { request, resolved, claims, sets } = stored;
  return (
    resolved.release === VERSION &&
    !resolved.retry &&
    !refusedSpec(stored) &&
    stored.batch.is === 'complete' &&
    sets[0]?.name === arrival.set &&
    compareStamps(arrival.stamp, stored.stamp) > 0 &&
    claims.every(({ withdrawal, exclusive, expiresAt }) => !withdrawal && !exclusive && expiresAt === undefined) &&
    !!request.prunes &&
    request.observeObjects === arrival.request.observeObjects &&
    sameJson(request.confirm, arrival.request.confirm) &&
    !removesUndeclared(arrival) &&
    isIdentical(stored, arrival)
  );
}

/** Applying a manifest again repairs its drift, so the targets of what was renewed are asked for a check. */
export async function checkRenewed(runtime: Runtime, targets: readonly string[]): Promise<Schedule[]> {
  const rows = await schedules.getMany(runtime.store, unique(targets), skipCorrupt);
  return changeSchedules(
    runtime,
    rows.filter((row) => row !== undefined),
    (schedule) => awake(runtime, requested(schedule, runtime.clock.now())),
  );
}

/** After a prune, each member of the set has a newer stamp than the renewals before it, unless it was spared. */
export function dropOlderRenewals(runtime: Runtime, { key: set, stamp, spared = [] }: Prune): Promise<void> {
  return retryOnConflict(runtime, async () => {
    const writes = (await renewalsOf(runtime.store, [set]))
      .filter(({ value }) => compareStamps(value.stamp, stamp) < 0 && !spared.some((key) => key in value.generations))
      .map(({ value, version }) => renewals.delete(value.key, version));
    for (const commit of intoCommits(writes, bytesOf)) await runtime.store.commit(commit);
  });
}
