import { chunk, groupBy } from '../../collections.js';
import { sameJson } from '../../json.js';
import type { Watched } from '../contracts/findings.js';
import { targetKey } from '../contracts/grant.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Write } from '../contracts/store.js';
import { earliest, newId } from '../timing.js';
import {
  isOnlyWatched,
  nextCheck,
  requested,
  type Schedule,
  schedules,
  scheduleWrites,
  type Watcher,
} from './schedule.js';
import { retryOnConflict, skipCorrupt } from './table.js';

const SCHEDULES_PER_COMMIT = 200;

export interface Watch extends Watched {
  by: Watcher;
  /** What a first read finds after this time is new, and not pre-existing. */
  newAfter?: number | undefined;
  /** It is to be read even if it is watched already. */
  differs?: boolean | undefined;
}

/** Has targets watched. Their reads are left to the sweep, so they keep to its budget and delay no apply. */
export async function watchTargets(runtime: Runtime, all: readonly Watch[]): Promise<void> {
  const served = all.filter(({ family }) => runtime.settings.families.includes(family));
  for (const [family, own] of groupBy(served, (watch) => watch.family)) {
    const byKey = new Map(own.map((watch) => [targetKey(watch.target), watch]));
    for (const some of chunk([...byKey.values()], SCHEDULES_PER_COMMIT)) {
      await retryOnConflict(runtime, async () => {
        const targets = some.map(({ target }) => target);
        const writes = await scheduleWrites(runtime, family, targets, (schedule, isNew) => {
          const watch = byKey.get(schedule.key);
          return watch && watched(runtime, schedule, watch, isNew);
        });
        if (writes.length > 0) await runtime.store.commit(writes);
      });
    }
  }
}

function watched(runtime: Runtime, schedule: Schedule, watch: Watch, isNew: boolean): Schedule | undefined {
  const { target, by, newAfter } = watch;
  const before = schedule.watch;
  // An object's parts follow it to its new connection settings.
  const differs = watch.differs || (!!before && by.listing === undefined && !sameJson(before.target, target));
  const isKnown = before?.by.some((each) => sameJson(each, by));
  if (isKnown && !differs) return undefined;
  const next: Schedule = {
    ...schedule,
    intervalMs: earliest(schedule.intervalMs || undefined, by.intervalMs || undefined) ?? 0,
    watch: {
      target,
      by: [...(before?.by ?? []).filter(({ name }) => name !== by.name), by],
      newAfter: before ? before.newAfter : newAfter,
      isClaimed: before?.isClaimed ?? !isNew,
    },
  };
  next.checkAt ??= nextCheck(next, runtime.clock.now());
  // A new revision makes the next pass a whole one.
  const revised = differs || !before ? { ...next, revision: newId(runtime) } : next;
  return isNew || differs ? requested(revised, runtime.clock.now()) : revised;
}

/** Ends one watcher's interest in targets. Returns those that nothing watches or claims any more, which need a last pass. */
export async function unwatchTargets(runtime: Runtime, name: string, keys: readonly string[]): Promise<Schedule[]> {
  const all: Schedule[] = [];
  for (const some of chunk(keys, SCHEDULES_PER_COMMIT)) {
    await retryOnConflict(runtime, async () => {
      const { writes, ended } = await unwatchWrites(runtime, name, some);
      if (writes.length > 0) await runtime.store.commit(writes);
      all.push(...ended);
    });
  }
  return all;
}

/** The same, for the caller to commit. */
export async function unwatchWrites(
  runtime: Runtime,
  name: string,
  keys: readonly string[],
): Promise<{ writes: Write[]; ended: Schedule[] }> {
  const rows = (await schedules.getMany(runtime.store, keys, skipCorrupt)).filter((row) => row !== undefined);
  const changes = rows.flatMap(({ value, version }) => {
    const by = value.watch?.by.filter((each) => each.name !== name) ?? [];
    if (!value.watch || by.length === value.watch.by.length) return [];
    const next = { ...value, watch: by.length > 0 ? { ...value.watch, by } : undefined };
    const isLast = by.length === 0 && isOnlyWatched(value);
    const stored = isLast ? requested({ ...next, revision: newId(runtime) }, runtime.clock.now()) : next;
    return [{ stored, isLast, write: schedules.put(stored, version) }];
  });
  return {
    writes: changes.map(({ write }) => write),
    ended: changes.flatMap(({ stored, isLast }) => (isLast ? stored : [])),
  };
}
