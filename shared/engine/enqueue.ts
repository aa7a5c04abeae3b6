import { z } from 'zod';
import { compareText, groupBy, unique } from '../collections.js';
import { messageOf } from '../errors.js';
import { type Message, workTopic } from './contracts/queue.js';
import type { Runtime } from './contracts/runtime.js';
import type { Resource } from './records/resource.js';
import { isSyncRequested, type Schedule } from './records/schedule.js';
import { scopes, type WatchedScope } from './records/scope.js';

/** It only hastens what the store already has due, so losing one loses nothing. */
export const workItem = z.object({
  /** A watched scope to scan. */
  scope: z.string().optional(),
  /** With none, and no scope, it asks for the family's open resources to be resolved. */
  targets: z.array(z.string()).default([]),
  /** Those of a small event, which go ahead of any backlog. */
  resources: z.array(z.string()).default([]),
  /** Targets to pass over once the open resources are resolved, so that they share that pass. */
  checks: z.array(z.object({ key: z.string(), api: z.string() })).default([]),
  /** Routine checks only: no resource has changed. */
  routine: z.boolean().default(false),
  /** When the earliest of its targets fell due. */
  dueAt: z.number().optional(),
});
export type WorkItem = z.infer<typeof workItem>;

const KEYS_PER_MESSAGE = 25;

/** A resource that is to be resolved. */
export type Open = Pick<Resource, 'key' | 'family'>;
type Enqueued = Pick<Schedule, 'key' | 'family'> & Partial<Pick<Schedule, 'api' | 'readGroup'>>;

/** Tells families that they have resources to resolve, and perhaps targets to check after that. */
export async function enqueueResources(
  runtime: Runtime,
  open: readonly Open[],
  targets: readonly Schedule[] = [],
): Promise<void> {
  await Promise.all(
    unique([...open, ...targets].flatMap(({ family }) => family ?? [])).map((family) => {
      const own = open.filter((resource) => resource.family === family);
      const resources = own.length > KEYS_PER_MESSAGE ? [] : own.map(({ key }) => key);
      const checks = targets.filter((target) => target.family === family).map(({ key, api }) => ({ key, api }));
      return publish(runtime, family, [{ data: JSON.stringify(checks[0] ? { resources, checks } : { resources }) }]);
    }),
  );
}

/** Each message holds targets of one API, so that a throttled one delays no other. */
export async function enqueueTargets(
  runtime: Runtime,
  targets: readonly Enqueued[],
  options: Partial<Pick<WorkItem, 'routine' | 'dueAt'>> = {},
): Promise<void> {
  const attributes = options.routine ? { lane: 'background' } : undefined;
  await Promise.all(
    [...groupBy(targets, ({ family }) => family)].map(([family, own]) => {
      const messages = [...groupBy(own, ({ api }) => api).values()]
        .flatMap(intoMessages)
        .map((keys) => ({ data: JSON.stringify({ targets: keys, ...options }), attributes }));
      return publish(runtime, family, messages);
    }),
  );
}

export async function enqueueScopes(
  runtime: Runtime,
  some: readonly Pick<Schedule, 'key' | 'family'>[],
): Promise<void> {
  for (const { key, family } of some)
    await publish(runtime, family, [{ data: JSON.stringify({ scope: key }), attributes: { lane: 'background' } }]);
}

function intoMessages(targets: readonly Enqueued[]): string[][] {
  const groups = [...groupBy(targets, ({ key, readGroup }) => readGroup ?? key)].sort(([a], [b]) => compareText(a, b));
  const messages: string[][] = [];
  for (const [, group] of groups) {
    const keys = group.map(({ key }) => key);
    const last = messages.at(-1);
    if (last && last.length < KEYS_PER_MESSAGE) last.push(...keys);
    else messages.push(keys);
  }
  return messages;
}

async function publish(runtime: Runtime, family: string, messages: Message[]): Promise<void> {
  if (!runtime.settings.families.includes(family)) return;
  await runtime.queue.publish(workTopic(family), messages).catch((error: unknown) => {
    runtime.log('WARNING', `Could not enqueue work for ${family}; the sweep will: ${messageOf(error)}`, {
      event: 'error',
      family,
    });
  });
}

/** A scan that is under way may have passed what has changed, so unless this is `if resting` another follows it. */
export async function requestScans(
  runtime: Runtime,
  some: readonly WatchedScope[],
  when?: 'if resting',
): Promise<void> {
  for (const { key } of some) {
    await scopes.update(runtime, key, (stored) => {
      const asks = !when || (stored?.state.is === 'resting' && !isSyncRequested(stored));
      const due = runtime.clock.now() + runtime.settings.leaseMs;
      return stored && { ...stored, asked: stored.asked + Number(asks), due };
    });
  }
  await enqueueScopes(runtime, some);
}
