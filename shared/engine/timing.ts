import { once } from 'node:events';
import type { EngineSettings, Runtime } from './contracts/runtime.js';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const DEFAULT_INTERVAL_MS = 10 * MINUTE;
/** Longer than the 31 days for which Pub/Sub can keep a message. */
export const TOMBSTONE_MS = 35 * DAY;
/** How far ahead of the clock an event's time may be. */
export const MAX_AHEAD_MS = 5 * MINUTE;
/** How long a cloud may go on not knowing an object after its creation. */
// https://cloud.google.com/iam/docs/access-change-propagation
export const PROPAGATION_MS = 10 * MINUTE;
/** How long a write in doubt may still land, on an API with no etag to rule it out. */
export const IN_DOUBT_MS = DAY;

export function callDeadlineMs({ leaseMs }: EngineSettings): number {
  return leaseMs / 3;
}

/** How long a read may trail a write. */
export function safeMarginMs({ leaseMs }: EngineSettings): number {
  return leaseMs / 2;
}

/** The delay before checking again on something that is under way. */
export function soonMs(attempts: number): number {
  return Math.min(0.5 * SECOND * 2 ** attempts, 15 * SECOND);
}

/** The delay before trying again what is stuck. */
export function laterMs(attempts: number): number {
  return Math.min(30 * SECOND * 2 ** attempts, DEFAULT_INTERVAL_MS);
}

export function earliest(...times: (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length === 0 ? undefined : Math.min(...known);
}

export function rfc3339(time: number): string {
  return new Date(time).toISOString();
}

export function describeExpiry(time: number | undefined): string {
  return time === undefined ? 'never' : rfc3339(time);
}

/** A version 4 UUID from the runtime's randomness, so that a simulation replays it. */
export function newId({ random }: Pick<Runtime, 'random'>): string {
  const hex = (digits: number): string =>
    Math.floor(random() * 16 ** digits)
      .toString(16)
      .padStart(digits, '0');
  return `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`;
}

/** Repairs of one grant in a row from which it counts as a fight. */
export const FIGHT_REPAIRS = 3;

export function fightDelayMs(repairs: number): number {
  return repairs < FIGHT_REPAIRS ? 0 : Math.min(30 * SECOND * 2 ** (repairs - FIGHT_REPAIRS), 30 * MINUTE);
}

/** A repair within this long of the last continues the count. */
export function fightMemoryMs(repairs: number): number {
  return 15 * MINUTE + fightDelayMs(repairs);
}

/** Resolves after this long, to be raced against other work. Unlike a sleep, it keeps no process alive. */
export function timeUp(clock: Pick<Runtime['clock'], 'timeout'>, milliseconds: number): Promise<unknown> {
  return once(clock.timeout(milliseconds), 'abort');
}
