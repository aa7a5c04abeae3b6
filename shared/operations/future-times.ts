import { listSome } from '../collections.js';
import { type Prune, prunes } from '../engine/records/batch.js';
import type { Stamp } from '../engine/records/common.js';
import { renewals, renewalsOf, withRenewals } from '../engine/records/renewal.js';
import { nameOf, RESOURCE_TAGS, type Resource, refusedSpec, resources, setNames } from '../engine/records/resource.js';
import { lastEnd } from '../engine/records/resource-codec.js';
import { updateResources } from '../engine/records/resource-writes.js';
import { MAX_AHEAD_MS, rfc3339 } from '../engine/timing.js';
import type { Installation } from './installation.js';

/** What an event touches. */
export interface Reach {
  /** The time that the event states, if it does. */
  time?: number | undefined;
  stored: readonly Resource[];
  set?: string | undefined;
  prune?: boolean | undefined;
}

/**
 * The stored events that outrank a new one only because they are dated in the future. A clock that ran fast wrote them, or
 * this one is slow.
 */
export interface FutureTimes {
  /** Names them, with the ways out. */
  problem: string;
  /** The resource, with such times put just before the new event. */
  corrected(resource: Resource): Resource;
  /** Stores those corrections. */
  reset(): Promise<void>;
}

export async function findFutureTimes(
  { runtime, embedded }: Pick<Installation, 'runtime' | 'embedded'>,
  { time, stored, set, prune }: Reach,
): Promise<FutureTimes | undefined> {
  const now = runtime.clock.now();
  // A --time comes from another clock, so a stored time counts as wrong only beyond the skew that intake allows.
  const isFuture = (at: number): boolean => at > now + (time === undefined ? 1 : MAX_AHEAD_MS);
  // In a deployment Pub/Sub's clock dates an event that gives no time, and this machine's is no judge of that.
  const isAhead = (stamp: Stamp): boolean => isFuture(stamp.time) && (embedded || stamp.time > stamp.published);

  const except = stored.map(({ key }) => key);
  const others =
    prune && set !== undefined ? await resources.all(runtime.store, { tags: [RESOURCE_TAGS.set(set)], except }) : [];
  const members = await withRenewals(runtime.store, others);
  const ahead = new Map(
    [...stored, ...members]
      .filter((resource) => {
        const { stamp } = resource;
        const refused = refusedSpec(resource);
        return isAhead(stamp) || (refused && isAhead(refused.stamp)) || (embedded && isFuture(lastEnd(resource) ?? 0));
      })
      .map((resource) => [resource.key, resource]),
  );
  const lastPrune = set === undefined ? undefined : (await prunes.get(runtime.store, set))?.value;
  const pruneAhead = lastPrune && isAhead(lastPrune.stamp) ? lastPrune : undefined;
  if (ahead.size === 0 && !pruneAhead) return undefined;

  const before = Math.min(time ?? now, now) - 1;
  const corrected = (resource: Resource): Resource => (ahead.has(resource.key) ? notAfter(before, resource) : resource);
  return {
    problem: describe([...ahead.values()], pruneAhead, now),
    corrected,
    async reset(): Promise<void> {
      // The prune goes first, and earlier, so that it never outranks the resources that it kept.
      if (pruneAhead)
        await prunes.update(runtime, pruneAhead.key, (each) => each && { ...each, stamp: cap(before - 1, each.stamp) });
      for (const { value } of await renewalsOf(runtime.store, [...ahead.values()].flatMap(setNames)))
        if (isAhead(value.stamp))
          await renewals.update(runtime, value.key, (each) => each && { ...each, stamp: cap(before, each.stamp) });
      await updateResources(runtime, [...ahead.keys()], (resource) => resource && corrected(resource));
    },
  };
}

function cap(limit: number, { time, published, id }: Stamp): Stamp {
  return { time: Math.min(time, limit), published: Math.min(published, limit), id };
}

function notAfter(limit: number, resource: Resource): Resource {
  const { stamp, deletedAt, sets, departures, life, backlog, claims } = resource;
  const refused = refusedSpec(resource);
  const capped = <Timed extends { time: number }>(timed: Timed): Timed => ({
    ...timed,
    time: Math.min(timed.time, limit),
  });
  return {
    ...resource,
    stamp: cap(limit, stamp),
    deletedAt: deletedAt && Math.min(deletedAt, limit),
    sets: sets.map((each) => ({ ...each, stamp: cap(limit, each.stamp) })),
    departures: departures.map(capped),
    life: refused ? { is: 'declared', refused: { ...refused, stamp: cap(limit, refused.stamp) } } : life,
    backlog: backlog.map((event) =>
      event.type === 'spec' ? capped(event) : { ...event, withdrawal: capped(event.withdrawal) },
    ),
    claims: claims.map((claim) => ({ ...claim, withdrawal: claim.withdrawal && capped(claim.withdrawal) })),
  };
}

function describe(ahead: readonly Resource[], prune: Prune | undefined, now: number): string {
  const names = [...ahead.map(nameOf), ...(prune ? [`the last prune of the set "${prune.key}"`] : [])];
  const times = ahead.flatMap((each) => [each.stamp.time, refusedSpec(each)?.stamp.time ?? 0, lastEnd(each) ?? 0]);
  const latest = times.reduce((a, b) => Math.max(a, b), prune?.stamp.time ?? 0);
  return `The store is ahead of this clock, which says ${rfc3339(now)}: it dates ${listSome(names)} up to ${rfc3339(latest)}, so this change would count as older and be ignored. If this clock is wrong, correct it. If the stored times are, run the command again with --reset-future-times.`;
}
