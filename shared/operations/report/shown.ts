import { once } from '../../collections.js';
import { targetKey } from '../../engine/contracts/grant.js';
import type { Runtime } from '../../engine/contracts/runtime.js';
import type { Revision } from '../../engine/records/common.js';
import { type Ledger, ledgers, unreadOf } from '../../engine/records/ledger.js';
import {
  type LedgerDiff,
  type LiveGrant,
  ledgerDiffs,
  liveGrantsOf,
  type Unread,
} from '../../engine/records/ledger-diff.js';
import { type Schedule, schedules } from '../../engine/records/schedule.js';
import type { WatchedScope } from '../../engine/records/scope.js';
import type { OnCorrupt } from '../../engine/records/table.js';
import { rfc3339 } from '../../engine/timing.js';
import { gapOfLedger } from '../coverage.js';
import { describeFailure } from '../unread.js';
import type { TargetName } from './model.js';

/** What the store shows of one target. With a `gap`, its grants are those of an earlier read. */
export interface Shown {
  target: TargetName;
  /** Absent where nothing is known. */
  grants?: Map<string, LiveGrant> | undefined;
  checkedAt?: number | undefined;
  gap?: string | undefined;
}

interface Reading {
  runtime: Runtime;
  scopes: readonly WatchedScope[];
  onCorrupt: OnCorrupt;
}

async function* everyLedger({ runtime, onCorrupt }: Reading): AsyncGenerator<[Ledger, Schedule | undefined]> {
  const { store } = runtime;
  const all = new Map((await schedules.all(store, {}, onCorrupt)).map((each) => [each.key, each]));
  for await (const page of ledgers.pages(store, { limit: 50 }, onCorrupt))
    for (const { value } of page) yield [value, all.get(value.key)];
}

export async function* shownNow(reading: Reading): AsyncGenerator<Shown> {
  for await (const [ledger, schedule] of everyLedger(reading)) {
    const { type, name } = ledger.target;
    const gap = gapOfLedger(ledger)?.cause;
    const grants = ledger.review || ledger.live.length > 0 ? liveGrantsOf(ledger) : undefined;
    const checkedAt = gap ? ledger.readAt : lastCheck(ledger, schedule, reading);
    yield { target: { type, name }, grants, checkedAt, gap };
  }
}

/** A quiet routine check stores nothing, so its time is worked out from the next due time. A scan counts unless it may be stale. */
function lastCheck(
  { readAt }: Ledger,
  schedule: Schedule | undefined,
  { runtime, scopes }: Reading,
): number | undefined {
  if (readAt === undefined || !schedule) return readAt;
  const { checkAt = 0, intervalMs, watch } = schedule;
  const scans = (watch?.by ?? []).flatMap(({ name, listing, inBulk, intervalMs: own }) => {
    const scan = inBulk && own === 0 ? scopes.find(({ key }) => key === name)?.lastScan : undefined;
    return scan && !scan.gaps.some((gap) => gap.listing === listing) ? scan.at : [];
  });
  const isWaiting = schedule.asked > schedule.answered;
  const later = isWaiting ? [] : [intervalMs > 0 ? checkAt - intervalMs : 0, ...scans];
  return Math.max(readAt, ...later.filter((time) => time <= runtime.clock.now()));
}

interface Version {
  grants: Map<string, LiveGrant>;
  revision: Revision;
  unread: Unread;
}

interface Rewound {
  target: TargetName;
  version?: Version | undefined;
  /** A scope has covered it since then. An empty target gets no ledger, so before its first read it is known to have been empty. */
  emptySince?: number | undefined;
}

/** Undoes each ledger's later changes. The diffs are read last, so that none is missing for a ledger that was read. */
export async function* shownAt(reading: Reading, at: number): AsyncGenerator<Shown> {
  const { runtime, onCorrupt } = reading;
  const targets = new Map<string, Rewound>();
  for await (const [ledger, schedule] of everyLedger(reading)) {
    const { key, shown: revision, review, live } = ledger;
    const target = { type: ledger.target.type, name: ledger.target.name };
    const version = revision && { grants: liveGrantsOf(ledger), revision, unread: unreadOf(ledger) };
    if (version || review || live.length > 0 || gapOfLedger(ledger))
      targets.set(key, { target, version, emptySince: schedule?.watch?.newAfter });
  }
  const diffs = await ledgerDiffs.all(runtime.store, { time: { from: at, order: 'desc' }, limit: 100 }, onCorrupt);
  const later = diffs.filter(({ to }) => to.at > at).sort((a, b) => b.to.at - a.to.at || b.to.count - a.to.count);
  for (const diff of later) {
    const rewound = once(targets, targetKey(diff.target), (): Rewound => ({ target: diff.target }));
    rewound.version = undone(rewound.version, diff);
  }
  for (const rewound of targets.values()) yield shownOf(rewound, at);
}

function shownOf({ target, version, emptySince = Infinity }: Rewound, at: number): Shown {
  if (!version) return { target, gap: 'no read of it is on record' };
  const { grants, revision, unread } = version;
  if (revision.at <= at) return { target, grants, checkedAt: revision.at, gap: unread && causeOf(unread) };
  if (revision.count > 1) return { target, gap: `its history reaches back only to ${rfc3339(revision.at)}` };
  return emptySince <= at ? { target } : { target, gap: `it was first read at ${rfc3339(revision.at)}` };
}

/** A diff that does not lead to this version is passed over: it is newer than the ledger, or one between is missing. */
function undone(
  version: Version | undefined,
  { isLast, from, to, before, added, unread }: LedgerDiff,
): Version | undefined {
  const isNext = version?.revision.at === to.at && version.revision.count === to.count;
  const grants = isLast ? new Map<string, LiveGrant>() : isNext ? version.grants : undefined;
  if (!grants) return version;
  for (const key of added) grants.delete(key);
  for (const each of before) grants.set(each.grant.key, each);
  return { grants, revision: from, unread };
}

function causeOf(unread: NonNullable<Unread>): string | undefined {
  return unread === 'skipped' ? 'it was paused' : describeFailure(unread);
}
