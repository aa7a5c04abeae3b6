import pLimit from 'p-limit';
import { once } from '../../collections.js';
import { timeUp } from '../timing.js';
import type { CloudWrite } from './model.js';
import type { Pass } from './pass.js';

/** Any more go at once, so that one busy object cannot keep all of an API's passes waiting. */
const MAX_WAITING = 8;
/** At the default lease a turn lasts 2 s at most, which covers an operation's quick polls. */
const TURNS_PER_LEASE = 30;

/**
 * Runs the writes that occupy one cloud object one after another, within this process. That only saves refusals: after
 * a turn that lasts too long the next begins, and backs off if the cloud answers that the object is busy.
 * It gives undefined, with nothing run, if the invocation's time is up when the turn comes.
 */
export function inTurn<Result>(
  { runtime: { local, clock, settings }, driver, hasTime }: Pass,
  { address, changes: [change] }: CloudWrite,
  run: (isAwaited: () => boolean) => Promise<Result>,
): Promise<Result | undefined> {
  const occupied = driver.occupies?.(address, change?.add ?? change?.remove[0]);
  const queue = occupied === undefined ? undefined : once(local.turns, occupied, () => pLimit(1));
  if (!queue || queue.pendingCount >= MAX_WAITING) return run(() => false);
  return new Promise((resolve) => {
    void queue(() => {
      const result = hasTime() ? run(() => queue.pendingCount > 0) : undefined;
      resolve(result);
      return Promise.race([Promise.allSettled([result]), timeUp(clock, settings.leaseMs / TURNS_PER_LEASE)]);
    });
  });
}
