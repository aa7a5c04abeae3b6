import { compareText } from '../collections.js';
import type { Failure } from '../engine/contracts/driver.js';
import { splitTargetKey, targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { type Ledger, lastReadOf, ledgers } from '../engine/records/ledger.js';
import type { Resource } from '../engine/records/resource.js';
import { isOnlyWatched, SCHEDULE_TAGS, schedules } from '../engine/records/schedule.js';
import { skipCorrupt } from '../engine/records/table.js';

/** A target whose live state a command did not get to see. */
export interface UnreadTarget {
  type: string;
  target: string;
  cause: string;
}

const CAUSES: Partial<Record<Failure, string>> = {
  denied: 'access was denied',
  throttled: 'its API is throttling calls',
  unavailable: 'its API gave no usable answer',
  busy: 'it is busy with another operation',
  refused: 'its API refused the read',
  internal: 'an internal error in Holdfast',
};

export function describeFailure(failure: Failure): string | undefined {
  return CAUSES[failure];
}

export function unreadTarget(key: string, cause: string): UnreadTarget {
  const { type, name } = splitTargetKey(key);
  return { type, target: name, cause };
}

/** The claimed targets whose last read failed, by key. Such a target is due again, so only those are looked at. */
export async function failedReads({ store }: Runtime): Promise<Map<string, UnreadTarget>> {
  const due = (await schedules.all(store, { tags: [SCHEDULE_TAGS.wakes] })).filter((each) => !isOnlyWatched(each));
  const rows = await ledgers.getMany(
    store,
    due.map(({ key }) => key),
    skipCorrupt,
  );
  return new Map(
    rows.flatMap((row) => {
      const cause = row && causeOf(row.value);
      return cause ? [[row.value.key, unreadTarget(row.value.key, cause)] as const] : [];
    }),
  );
}

export function causeOf(ledger: Ledger): string | undefined {
  const lastRead = lastReadOf(ledger);
  return lastRead.is === 'failed' ? CAUSES[lastRead.failure] : undefined;
}

/** The last pass saw the live state, or that the target is missing. A leased ledger counts as read, since it holds an earlier pass's read. */
export function wasRead(ledger: Ledger): boolean {
  return ledger.state.is === 'leased' || (lastReadOf(ledger).is !== 'skipped' && !causeOf(ledger));
}

/** The targets that are not read because every resource that claims them is paused. */
export async function pausedTargets({ store }: Runtime, unready: readonly Resource[]): Promise<string[]> {
  const claims = unready.flatMap(({ claims }) => claims).filter(({ status }) => status?.outcome.reason === 'Paused');
  const rows = await ledgers.getMany(store, [...new Set(claims.map(({ target }) => targetKey(target)))], skipCorrupt);
  return rows.flatMap((row) => (row && lastReadOf(row.value).is === 'skipped' ? [row.value.key] : []));
}

export function byTarget(left: UnreadTarget, right: UnreadTarget): number {
  return compareText(left.target, right.target);
}
