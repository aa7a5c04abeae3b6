import { splitTargetKey, targetKey } from '../engine/contracts/grant.js';
import type { State } from '../engine/contracts/outcome.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { DEFAULT_CONTROL, LAST_SWEEP, readControl, sweeps } from '../engine/records/control.js';
import { type Action, HISTORY_TAGS, history } from '../engine/records/history.js';
import type { HistoryRecord } from '../engine/records/history-writes.js';
import { RESOURCE_TAGS, type Resource, resources } from '../engine/records/resource.js';
import { isOnlyWatched, type Schedule, schedules } from '../engine/records/schedule.js';
import { type CorruptDocument, type OnCorrupt, skipCorrupt } from '../engine/records/table.js';
import { DAY, earliest, MAX_AHEAD_MS, MINUTE, rfc3339 } from '../engine/timing.js';
import type { Mode } from '../manifest/manifest.js';
import { findCorrupt } from './corrupt.js';
import { notCovered } from './coverage.js';
import { alarmingFindings, type FindingView } from './findings.js';
import { asDeployed, type Installation } from './installation.js';
import { type ResourceResult, resultOf } from './results.js';
import { byTarget, failedReads, type UnreadTarget } from './unread.js';

/** Times are RFC 3339. */
export interface Status {
  /** What needs a person, each with its next step. Empty when all is well. */
  attention: string[];
  mode: Mode;
  blocks: { member: string; reason: string; since: string; actor?: string | undefined }[];
  resources: Record<State, number>;
  /** Those that are stuck, or have waited for too long. */
  troubled: ResourceResult[];
  /** Stored documents that cannot be read, each with its fix. */
  corrupt: { document: string; message: string }[];
  /** Those that are new, `high` and not accepted. */
  findings: FindingView[];
  targets: number;
  lastSweep: string | undefined;
  overdue: { target: string; since: string }[];
  /** Targets whose last read failed. */
  notRead: UnreadTarget[];
  /** What else is watched and has not been seen, so that a finding there would be missed. */
  notCovered: UnreadTarget[];
  /** Of the last day, newest first. */
  recentRepairs: HistoryRecord[];
  /** Of the last hour, newest first. */
  recentRejections: HistoryRecord[];
}

const SWEEP_SILENCE_MS = 5 * MINUTE;
const OVERDUE_MS = 5 * MINUTE;
const LONG_WAIT_MS = 15 * MINUTE;
/** A held withdrawal is access that somebody meant to end. */
const HELD_MS = 5 * MINUTE;
const RECENT_SHOWN = 10;

/** A caller that has read the resources already passes those that matter to it, and the corrupt documents that it met. */
export async function status(
  installation: Installation,
  read?: { present: Resource[]; corrupt: CorruptDocument[] },
): Promise<Status> {
  const runtime = await asDeployed(installation);
  const { store } = runtime;
  const { embedded } = installation;
  const now = runtime.clock.now();
  const corrupt = [...(read?.corrupt ?? (await findCorrupt(store)))];
  const onCorrupt: OnCorrupt = (document) => corrupt.push(document);
  // Nothing is reconciled while the mode and the blocks cannot be read.
  const isHalted = corrupt.some((each) => each.collection === 'control' && each.isFor(DEFAULT_CONTROL.key));
  const { mode, blocks } = isHalted ? { ...DEFAULT_CONTROL, mode: 'paused' as const } : await readControl(runtime);
  const [sweep] = await sweeps.getMany(store, [LAST_SWEEP], skipCorrupt);
  const present = read?.present ?? (await resources.all(store, { tags: [RESOURCE_TAGS.present] }));
  const targets = await schedules.all(store);
  const recentRejections = await recent(runtime, ['rejected'], now - 60 * MINUTE, onCorrupt);
  const recentRepairs = await recent(runtime, ['repaired', 'fight'], now - DAY, onCorrupt);
  const notRead = await failedReads(runtime);
  const facts: Facts = {
    mode,
    blocks: blocks.map(({ member, reason, since, actor }) => ({ member, reason, since: rfc3339(since), actor })),
    ...tally(present, now),
    corrupt: corrupt.map(({ path, message }) => ({ document: path, message })),
    findings: await alarmingFindings(runtime),
    targets: targets.length,
    lastSweep: sweep && rfc3339(sweep.value.at),
    overdue: overdue(targets, embedded, now),
    notRead: [...notRead.values()].sort(byTarget),
    notCovered: (await notCovered(runtime)).filter(({ type, target: name }) => !notRead.has(targetKey({ type, name }))),
    recentRepairs,
    recentRejections,
  };
  const isAhead = present.some(({ stamp }) => stamp.time > now + MAX_AHEAD_MS);
  const isSweepSilent = !embedded && now - (sweep?.value.at ?? -Infinity) > SWEEP_SILENCE_MS;
  return { attention: attention(facts, { embedded, isAhead, isSweepSilent }), ...facts };
}

type Facts = Omit<Status, 'attention'>;

function tally(present: readonly Resource[], now: number): Pick<Status, 'resources' | 'troubled'> {
  const counts: Status['resources'] = { ready: 0, idle: 0, waiting: 0, stuck: 0 };
  const troubled: ResourceResult[] = [];
  for (const resource of present) {
    const result = resultOf(resource, 'unchanged');
    counts[result.state]++;
    const isHeld = resource.claims.some(({ status }) => status?.outcome.reason === 'Held');
    const waitedMs = now - Math.max(isHeld ? 0 : resource.stamp.published, resource.status?.since ?? 0);
    if (result.state === 'stuck' || (result.state === 'waiting' && waitedMs > (isHeld ? HELD_MS : LONG_WAIT_MS)))
      troubled.push(result);
  }
  return { resources: counts, troubled };
}

/** Nothing makes routine checks of an embedded store between commands, so only owed work counts there. */
function overdue(targets: readonly Schedule[], embedded: boolean, now: number): Status['overdue'] {
  const owed = embedded ? targets.filter((each) => !isOnlyWatched(each)) : targets;
  return owed.flatMap(({ key, wakeAt, checkAt }) => {
    const due = earliest(wakeAt, embedded ? undefined : checkAt);
    return due !== undefined && due < now - OVERDUE_MS
      ? [{ target: splitTargetKey(key).name, since: rfc3339(due) }]
      : [];
  });
}

function attention(
  { findings, troubled, corrupt, overdue, recentRejections }: Facts,
  { embedded, isAhead, isSweepSilent }: { embedded: boolean; isAhead: boolean; isSweepSilent: boolean },
): string[] {
  const catchUp = embedded
    ? 'Run holdfast sync.'
    : "Check the reconcilers' logs, and whether HOLDFAST_SWEEP_BUDGET covers this many targets.";
  return [
    findings.length > 0 &&
      `Access that nobody declared has appeared (${findings.length}). For each: declare it, or run holdfast revoke or holdfast accept.`,
    troubled.length > 0 &&
      `Resources are stuck or have waited too long (${troubled.length}). Each one's message gives the fix.`,
    corrupt.length > 0 && `Stored documents are corrupt (${corrupt.length}). Each one's message gives the fix.`,
    isAhead &&
      'The store is ahead of this clock. Correct the clock or, if the stored times are wrong, apply again with --reset-future-times.',
    isSweepSilent &&
      'No sweep has finished in the last five minutes. Check the Scheduler job and the driftSweep function.',
    overdue.length > 0 && `Targets are overdue (${overdue.length}). ${catchUp}`,
    recentRejections.length > 0 && 'Events were rejected in the last hour. Correct them and send them again.',
  ].filter((line) => line !== false);
}

async function recent(
  { store }: Runtime,
  actions: Action[],
  from: number,
  onCorrupt: OnCorrupt,
): Promise<HistoryRecord[]> {
  const rows = await history.query(
    store,
    {
      tags: actions.map(HISTORY_TAGS.action),
      time: { from, order: 'desc' },
      limit: RECENT_SHOWN,
    },
    onCorrupt,
  );
  return rows.map(({ value }) => value.record);
}
