import pLimit from 'p-limit';
import { z } from 'zod';
import { chunk, unique } from '../../collections.js';
import { digest } from '../../json.js';
import { type Target, targetKey } from '../contracts/grant.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Write } from '../contracts/store.js';
import { earliest, newId, SECOND } from '../timing.js';
import * as field from './common.js';
import { disposition } from './findings.js';
import { formatOne, type Row, retryOnConflict, Table, tag } from './table.js';

const hint = z.object({
  id: z.string(),
  time: z.number(),
  actor: field.optionalText,
  grants: field.strings.optional(),
  /** It tells of the start of a long-running operation. */
  begun: field.flag,
  /** One read has failed to show its change. */
  looked: field.flag,
});
export type Hint = z.infer<typeof hint>;

const watcher = z.object({
  /** A scope's name, or the key of the object that the target belongs to. */
  name: z.string(),
  intervalMs: z.number(),
  listing: field.optionalText,
  /** A scan's bulk read shows its grants, so a sync leaves it to that. */
  inBulk: field.flag,
});
export type Watcher = z.infer<typeof watcher>;

/** `accept` or `revoke`, for the findings of these keys that were there `at` that time. */
const request = z.object({ id: z.string(), at: z.number(), keys: field.strings, disposition });

/** The small document by which a target is scheduled, and by which a pass learns that its claims changed. */
const schedule = z.object({
  key: z.string(),
  family: z.string(),
  api: z.string(),
  readGroup: field.optionalText,
  /** New whenever a claim changes. */
  revision: z.string(),
  /** When something other than a routine check is due. */
  wakeAt: field.optionalNumber,
  /** When the next routine check is due. */
  checkAt: field.optionalNumber,
  /** Zero means no routine check, as in a manifest. */
  intervalMs: z.number(),
  hints: z.array(hint),
  /** How many times a sync has asked for a check, and how many of those have been answered. */
  asked: z.number(),
  answered: z.number(),
  /** It is read whether or not it `isClaimed`. What a first read finds from `newAfter` on is new. */
  watch: z
    .object({ target: field.target, by: z.array(watcher), newAfter: field.optionalNumber, isClaimed: z.boolean() })
    .optional(),
  requests: z.array(request).optional(),
});
export type Schedule = z.infer<typeof schedule>;

export const SCHEDULE_TAGS = {
  wakes: 'wakes',
  wakesOn: (api: string) => tag('wakes', api),
  api: (api: string) => tag('api', api),
  asked: 'asked',
  watchedBy: (name: string) => tag('watched', name),
};

export const schedules = new Table('heads', formatOne(schedule), (value) => ({
  tags: [
    SCHEDULE_TAGS.api(value.api),
    ...(value.wakeAt === undefined ? [] : [SCHEDULE_TAGS.wakes, SCHEDULE_TAGS.wakesOn(value.api)]),
    ...(isSyncRequested(value) ? [SCHEDULE_TAGS.asked] : []),
    ...(value.watch?.by ?? []).map(({ name }) => SCHEDULE_TAGS.watchedBy(name)),
  ],
  at: earliest(value.wakeAt, value.checkAt),
}));

/** The APIs that targets draw on, so that a sweep can give each its own budget. */
export const apis = new Table('apis', formatOne(z.object({ key: z.string() })));

export function isSyncRequested({ asked, answered }: Pick<Schedule, 'asked' | 'answered'>): boolean {
  return asked > answered;
}

/** Asks for a check, which the sweep enqueues within its budget. */
export function requested(value: Schedule, now: number): Schedule {
  return { ...value, asked: value.asked + 1, checkAt: now };
}

/** It is read for findings alone, so no resource waits for it or fails with it. */
export function isOnlyWatched({ watch }: Schedule): boolean {
  return watch?.isClaimed === false;
}

export function isLeftToScans(value: Schedule): boolean {
  return isOnlyWatched(value) && (value.watch?.by.every(({ inBulk }) => inBulk) ?? false);
}

/** How far a cloud's clock may be from Holdfast's. */
export const CLOCK_SKEW_MS = 2 * SECOND;

/** Who, by the audit entries that name it, last changed a grant before that time. */
export function actorBefore(hints: readonly Hint[], key: string, at: number): string | undefined {
  return newest(hints.filter(({ grants, time }) => time <= at + CLOCK_SKEW_MS && grants?.includes(key)));
}

/** Who last changed a grant or, failing that, made a change that names none. */
export function lastActor(hints: readonly Hint[], key: string): string | undefined {
  return actorBefore(hints, key, Infinity) ?? newest(hints.filter(({ grants }) => !grants?.length));
}

function newest(hints: Hint[]): string | undefined {
  return hints.sort((a, b) => b.time - a.time)[0]?.actor;
}

/** Due one lease from now, which is when the sweep takes over if the work item is lost. */
export function awake(runtime: Runtime, value: Schedule): Schedule {
  return { ...value, wakeAt: earliest(value.wakeAt, runtime.clock.now() + runtime.settings.leaseMs) };
}

/** The writes that tell these targets that their claims have changed. */
export function reviseSchedules(runtime: Runtime, family: string, targets: readonly Target[]): Promise<Write[]> {
  return scheduleWrites(runtime, family, targets, (value, _isNew, { api, readGroup }) => {
    const watch = value.watch && { ...value.watch, isClaimed: true };
    return awake(runtime, { ...value, api, readGroup, watch, revision: newId(runtime) });
  });
}

/** The writes that change these targets' schedules, or begin them. Undefined leaves one as it is. */
export async function scheduleWrites(
  { store }: Runtime,
  family: string,
  targets: readonly Target[],
  change: (value: Schedule, isNew: boolean, target: Target) => Schedule | undefined,
): Promise<Write[]> {
  const rows = await schedules.getMany(store, targets.map(targetKey));
  const changes = targets.flatMap((target, index) => {
    const { api, readGroup } = target;
    const blank = { key: targetKey(target), family, api, readGroup, revision: '', intervalMs: 0, hints: [] };
    const row = rows[index];
    const value = change(row?.value ?? { ...blank, asked: 0, answered: 0 }, !row, target);
    return value ? [{ value, row }] : [];
  });
  const names = unique(changes.flatMap(({ value, row }) => (row?.value.api === value.api ? [] : value.api)));
  const known = await apis.getMany(store, names);
  return [
    ...changes.map(({ value, row }) => schedules.put(value, row?.version)),
    ...names.filter((_, index) => !known[index]).map((key) => apis.put({ key }, 'any')),
  ];
}

const SCHEDULES_PER_COMMIT = 50;

/** Returns the schedules that it changed, as they were before. */
export async function changeSchedules(
  runtime: Runtime,
  rows: readonly Row<Schedule>[],
  change: (schedule: Schedule) => Schedule | undefined,
): Promise<Schedule[]> {
  const changed = await pLimit(4).map(chunk(rows, SCHEDULES_PER_COMMIT), (some) => {
    let attempts = 0;
    return retryOnConflict(runtime, async () => {
      const current =
        attempts++ === 0
          ? some
          : await schedules.getMany(
              runtime.store,
              some.map(({ value }) => value.key),
            );
      const changes = current.flatMap((row) => {
        const next = row && change(row.value);
        return next ? [{ before: row.value, write: schedules.put(next, row.version) }] : [];
      });
      if (changes.length > 0) await runtime.store.commit(changes.map(({ write }) => write));
      return changes.map(({ before }) => before);
    });
  });
  return changed.flat();
}

/** Each target has its own fixed phase in the interval, which spreads checks evenly and keeps a read group together. */
export function nextCheck({ key, readGroup, intervalMs }: Schedule, now: number): number | undefined {
  if (intervalMs === 0) return undefined;
  const phase = Buffer.from(digest(readGroup ?? key), 'base64url').readUInt32BE() % intervalMs;
  return phase + (Math.floor((now - phase) / intervalMs) + 1) * intervalMs;
}
