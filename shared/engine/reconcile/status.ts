import { unique } from '../../collections.js';
import { sameJson } from '../../json.js';
import { combine, type Outcome } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Write } from '../contracts/store.js';
import { rulesDigest } from '../records/control.js';
import { type LastRead, lastReadOf } from '../records/ledger.js';
import { isOpen, type Resource, resources, usesOf } from '../records/resource.js';
import { resourceWrite, updateResources } from '../records/resource-writes.js';
import { awake, isSyncRequested, nextCheck, type Schedule, schedules } from '../records/schedule.js';
import { type CorruptDocument, intoCommits, type Row } from '../records/table.js';
import { wakeDeletions } from '../resolve/dependents.js';
import { DEFAULT_INTERVAL_MS, earliest, laterMs, newId, SECOND, soonMs } from '../timing.js';
import { type Claimant, type ClaimStatus, loadClaimants, namesOf } from './claimants.js';
import type { CloudWrite, Progress, Report, TargetError } from './model.js';
import type { Pass, PassResult } from './pass.js';
import { heldByBatch } from './removal-gate.js';

// The end of a pass: statuses, history and the next due time are stored, and the lease is released.

const SECOND_READ_MS = 2 * SECOND;
const OPERATION_MS = 60 * SECOND;
/** Failed reads in a row that routine checks leave out of the claimants' statuses. */
const FAILED_READS_UNREPORTED = 3;
/** After this many quick tries, an outage is left to the sweep. */
const QUICK_ATTEMPTS = 8;
const BUSY_ATTEMPTS = 150;
const BUSY_MS = 5 * SECOND;

interface Reads {
  lastRead: LastRead;
  before: LastRead | undefined;
  /** The claims and the rules are those of the pass before. */
  isUnchanged: boolean;
}

export async function finish(
  pass: Pass,
  { claimants, unreadable }: Pick<Progress<unknown, CloudWrite>, 'claimants' | 'unreadable'>,
  report: Report,
  { lastRead, before, isUnchanged }: Reads,
): Promise<PassResult> {
  const { runtime, lease } = pass;
  const { ledger, schedule } = lease;
  const statuses = untilBatchIsComplete(claimants, report.statuses);
  const staying = claimants.filter(({ claim }) => !statuses.get(claim.id)?.done);
  const { state } = combine(staying.flatMap(({ claim }) => statuses.get(claim.id)?.outcome ?? []));
  const owes = ledger.entries.size > 0 || !!ledger.object || !!ledger.operation || unreadable.length > 0;
  const isClaimed = staying.length > 0 || owes;
  const retryAt = isClaimed
    ? recordReport(pass, report, state, namesOf(staying))
    : recordUnclaimedReport(pass, report, lastRead);
  const wakeAt = earliest(retryAt, readAgainAt(pass, lastRead, claimants.length - staying.length));

  const failure = lastRead.is === 'failed' ? lastRead.failure : undefined;
  const isOutage = failure === 'unavailable' || failure === 'throttled';
  const isRoutine = isUnchanged && !isSyncRequested(schedule) && !lease.wrote;
  // A brief outage is not worth a write to every claimant's status.
  if (isOutage && isRoutine && ledger.attempts < FAILED_READS_UNREPORTED) statuses.clear();
  const isNews = lease.wrote || !sameJson(lastRead, before);
  const hints = isOutage || failure === 'busy' ? 'unread' : isNews ? 'changed' : 'unchanged';
  const checked = {
    is: 'checked',
    revision: schedule.revision,
    rules: rulesOf(pass),
    lastRead,
  } as const;

  noteRead(pass, lastRead);

  // The commit may be tried again on a newer schedule, and the last try decides this.
  let next: number | undefined;
  const written = await commitStatuses(pass, claimants, statuses, (current) => {
    const { watch, revision } = current.value;
    const value = {
      ...current.value,
      watch: watch && revision === schedule.revision ? { ...watch, isClaimed } : watch,
    };
    const after = afterPass(pass, value, { wakeAt, hints, intervalMs: withWatchers(intervalOf(staying, owes), value) });
    next = after.nextAt;
    const isUnused = !isClaimed && !watch;
    // The next pass must be a whole one if a claimant cannot be read, or if the ledger is left for it to delete.
    lease.update({ wakeAt, state: unreadable.length > 0 || isUnused ? { is: 'unchecked' } : checked });
    if (isUnused && !after.again) return schedules.delete(ledger.key, current.version);
    return schedules.put(after.schedule, current.version);
  });
  const released = claimants.filter(({ claim }) => statuses.get(claim.id)?.done).flatMap(({ claim }) => usesOf(claim));
  written.push(...(await wakeDeletions(runtime, released)));
  const is = report.error?.error.failure === 'throttled' ? 'throttled' : state;
  return { is, written, next: next === undefined ? undefined : { key: ledger.key, at: next } };
}

/** The claimants that have just left may be why a watched target was not read, as when they were paused. */
function readAgainAt({ lease, runtime }: Pass, lastRead: LastRead, left: number): number | undefined {
  return lease.schedule.watch && lastRead.is === 'skipped' && left > 0 ? runtime.clock.now() : undefined;
}

function noteRead({ lease, runtime }: Pass, lastRead: LastRead): void {
  if (lastRead.is === 'read') lease.update({ readAt: runtime.clock.now() });
}

/** The first release watched no object's parts, so such an object that it checked gets one whole pass. */
export function rulesOf({ runtime, control, driver }: Pass): string {
  return `${rulesDigest(runtime, control)}${driver.holds === 'object' && driver.parts ? ' parts' : ''}`;
}

/** A withdrawal stays on record until its batch is complete, even with nothing to do now: other owners may yet leave. */
function untilBatchIsComplete(claimants: readonly Claimant[], reported: Report['statuses']): Report['statuses'] {
  const statuses = new Map(reported);
  for (const { claim } of claimants) {
    const status = statuses.get(claim.id);
    const outcome = status?.done && claim.withdrawal && heldByBatch([claim.withdrawal]);
    if (outcome) statuses.set(claim.id, { ...status, outcome, done: false });
  }
  return statuses;
}

/** Puts what lasts in the history once, counts the attempt, and gives the time of the next. */
function recordReport(
  { lease, runtime }: Pass,
  report: Report,
  state: Outcome['state'],
  names: string[],
): number | undefined {
  const { attempts, recorded, request, failure: earlier } = lease.ledger;
  const { error } = report;
  const failure = error && (error.temporary ? earlier : error.error.message);
  if (failure && failure !== earlier)
    lease.history.push({ action: 'refused', cause: 'apply', resources: names, message: failure });
  const known = new Set(recorded);
  for (const [key, event] of report.lasting ?? []) if (!known.has(key)) lease.history.push(event);
  lease.update({
    failure,
    recorded: report.lasting ? [...report.lasting.keys()] : recorded,
    attempts: state === 'waiting' || report.isWaiting || error ? attempts + 1 : 0,
    // A later repair is the same write, and under the same id the cloud would take it for a repeat and ignore it.
    request: state === 'waiting' ? request : undefined,
  });
  return earliest(report.wakeAt, error && runtime.clock.now() + backOffMs(error, attempts, runtime));
}

/** For a target that nothing claims: a lasting read error is recorded, and not retried before the next routine check. */
function recordUnclaimedReport(pass: Pass, report: Report, lastRead: LastRead): number | undefined {
  const { error } = report;
  if (pass.lease.schedule.watch && (lastRead.is !== 'failed' || error?.temporary))
    return recordReport(pass, report, 'ready', []);
  const wakeAt = recordReport(pass, { ...report, error: undefined }, 'ready', []);
  pass.lease.update({ failure: error?.error.message });
  return wakeAt;
}

function backOffMs({ error, temporary }: TargetError, attempts: number, { random }: Runtime): number {
  if (!temporary) return laterMs(attempts);
  // Targets that share one busy object, as folders do a firewall policy, take turns only if they keep asking out of step.
  if (error.failure === 'busy' && attempts < BUSY_ATTEMPTS)
    return Math.round(Math.min(soonMs(attempts), BUSY_MS) * (1 - random() / 2));
  const delay = attempts < QUICK_ATTEMPTS ? soonMs(attempts) : laterMs(attempts - QUICK_ATTEMPTS);
  // Throttled targets must not all come back at once.
  return Math.round(error.failure === 'throttled' ? delay * (2 + 2 * random()) : delay);
}

/** The last commit also carries the schedule's write. The ledger goes if the schedule does. Returns what needs following up. */
async function commitStatuses(
  { runtime, lease }: Pass,
  claimants: readonly Claimant[],
  statuses: Report['statuses'],
  scheduleWrite: (current: Row<Schedule>) => Write,
): Promise<Resource[]> {
  const written: Resource[] = [];
  const writesOf = async (rows: Row<Resource>[], again: boolean): Promise<Write[]> => {
    const current = again
      ? await resources.getMany(
          runtime.store,
          rows.map(({ value }) => value.key),
        )
      : rows;
    const changes = current.flatMap((row) => {
      const changed = row && withStatuses(row.value, statuses);
      return changed ? [resourceWrite(runtime, row, changed)] : [];
    });
    written.push(...changes.map(({ resource }) => resource).filter((each) => each.unnotified || isOpen(each)));
    return changes.map(({ write }) => write);
  };
  const changing = unique(claimants.map(({ row }) => row)).filter(({ value }) => withStatuses(value, statuses));
  const commits = intoCommits(changing, ({ bytes }) => bytes);
  const last = commits.pop() ?? [];
  for (const rows of commits) await lease.renew((again) => writesOf(rows, again));
  await lease.commit(async (current, again) => {
    const write = scheduleWrite(current);
    return { ledger: 'put' in write ? 'put' : 'delete', others: [write, ...(await writesOf(last, again))] };
  });
  return written;
}

/** Undefined if that changes nothing. */
function withStatuses(resource: Resource, statuses: ReadonlyMap<string, ClaimStatus>): Resource | undefined {
  const changed = { ...resource };
  changed.claims = resource.claims.flatMap((claim) => {
    const status = statuses.get(claim.id);
    if (!status) return [claim];
    if (status.done) return [];
    const { outcome, unapplied = [], notes = [], outputs, unpin } = status;
    if (claim.isPrimary && outputs !== undefined) changed.outputs = outputs ?? undefined;
    if (unpin) Object.assign(changed, { pinned: undefined, needs: isOpen(resource) ? resource.needs : 'resolve' });
    return [{ ...claim, status: { of: claim.id, outcome, unapplied, notes } }];
  });
  const answers = ({ claims, outputs, needs, pinned }: Resource): unknown => [
    claims.map(({ status }) => status),
    outputs,
    needs,
    pinned,
  ];
  return sameJson(answers(resource), answers(changed)) ? undefined : changed;
}

/** The shortest interval above zero. Whatever is owed with no claim left is checked at the default one. */
export function intervalOf(claimants: readonly Claimant[], owes: boolean): number {
  if (claimants.length === 0) return owes ? DEFAULT_INTERVAL_MS : 0;
  return earliest(...unique(claimants.map(({ claim }) => claim.intervalMs || undefined))) ?? 0;
}

function withWatchers(intervalMs: number, { watch }: Schedule): number {
  return earliest(...[{ intervalMs }, ...(watch?.by ?? [])].map((each) => each.intervalMs || undefined)) ?? 0;
}

/** The schedule once a pass has answered all that it saw there. `current` may hold more, which means `again` at once. */
function afterPass(
  { runtime, lease: { schedule: seen } }: Pass,
  current: Schedule,
  {
    wakeAt,
    hints,
    intervalMs,
  }: { wakeAt: number | undefined; hints: 'unread' | 'changed' | 'unchanged'; intervalMs: number },
): { schedule: Schedule; again: boolean; nextAt: number | undefined } {
  const now = runtime.clock.now();
  const newHints = current.hints.filter(({ id }) => !seen.hints.some((hint) => hint.id === id));
  const requests = current.requests?.filter(({ id }) => !seen.requests?.some((request) => request.id === id));
  // A read can trail the audit entry, so a hint earns a second read if the first showed no change.
  const toReadAgain = hints === 'unchanged' ? seen.hints.filter(({ looked }) => !looked) : [];
  const schedule: Schedule = {
    ...current,
    intervalMs,
    hints:
      hints === 'unread' ? current.hints : [...toReadAgain.map((hint) => ({ ...hint, looked: true })), ...newHints],
    answered: seen.asked,
    requests: requests?.length ? requests : undefined,
    wakeAt: earliest(wakeAt, ...toReadAgain.map(({ begun }) => now + (begun ? OPERATION_MS : SECOND_READ_MS))),
  };
  if (intervalMs !== current.intervalMs || (current.checkAt ?? now) <= now) schedule.checkAt = nextCheck(schedule, now);
  const again = current.revision !== seen.revision || current.asked !== seen.asked || newHints.length > 0;
  return { schedule: again ? awake(runtime, schedule) : schedule, again, nextAt: again ? now : schedule.wakeAt };
}

/** Nothing differs. Only a schedule that asked for more than a routine check is written. */
export async function finishUnchanged(pass: Pass): Promise<PassResult> {
  const { lease } = pass;
  const { key, wakeAt } = lease.ledger;
  const answer = (current: Schedule): ReturnType<typeof afterPass> =>
    afterPass(pass, current, { wakeAt, hints: 'unchanged', intervalMs: current.intervalMs });
  let after = answer(lease.schedule);
  // No `next`: the worker that scheduled a retry is the one that waits for it.
  if (sameJson(after.schedule, lease.schedule)) return { is: 'quiet', written: [] };
  noteRead(pass, lastReadOf(lease.ledger));
  // With the ledger, since a worker that has taken the lease meanwhile relies on the target staying due.
  await lease.commit(async ({ value, version }) => {
    after = answer(value);
    return { ledger: 'put', others: [schedules.put(after.schedule, version)] };
  });
  return { is: 'quiet', written: [], next: after.nextAt === undefined ? undefined : { key, at: after.nextAt } };
}

/** With no ledger nothing can be decided, so the claimants are told why. A new revision makes the next pass a whole one. */
export async function reportCorruptLedger(
  runtime: Runtime,
  { key, revision, asked }: Schedule,
  { message }: CorruptDocument,
): Promise<PassResult> {
  const { claimants } = await loadClaimants(runtime, key, 'enforce');
  const outcome = { state: 'stuck', reason: 'UpdateFailed', message } as const;
  const statuses = new Map(claimants.map(({ claim }) => [claim.id, { outcome, unapplied: claim.status?.unapplied }]));
  const keys = unique(claimants.map(({ resource }) => resource.key));
  const written = await updateResources(runtime, keys, (stored) => stored && withStatuses(stored, statuses));
  const wakeAt = runtime.clock.now() + laterMs(Infinity);
  await schedules.update(runtime, key, (stored) =>
    stored?.revision === revision ? { ...stored, revision: newId(runtime), answered: asked, wakeAt } : undefined,
  );
  return { is: 'stuck', written };
}
