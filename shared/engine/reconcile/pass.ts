import { digest, sameJson } from '../../json.js';
import { callCloud } from '../cloud-call.js';
import type { Call, CloudError, GrantDriver, ObjectDriver, Place } from '../contracts/driver.js';
import { splitTargetKey } from '../contracts/grant.js';
import type { State } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import { type Control, readControl } from '../records/control.js';
import type { Finding } from '../records/findings.js';
import { blankLedger, hasAddress, type LastRead, type Ledger, ledgers } from '../records/ledger.js';
import type { Resource } from '../records/resource.js';
import { isOnlyWatched, isSyncRequested, type Schedule, schedules } from '../records/schedule.js';
import { type CorruptDocument, skipCorrupt } from '../records/table.js';
import { observeAgain } from './calls.js';
import { type Claimant, loadClaimants } from './claimants.js';
import { grantModel } from './grants/model.js';
import { addLateActors } from './late-actors.js';
import { Lease, LeaseLost } from './lease.js';
import { reconcileWithGuardrails } from './locate.js';
import type { CloudWrite, Model, Observation, Progress } from './model.js';
import { handOver } from './objects/hand-over.js';
import { objectModel } from './objects/model.js';
import { watchParts } from './objects/parts.js';
import { finish, finishUnchanged, reportCorruptLedger, rulesOf } from './status.js';

/** What the passes of one invocation share. */
export interface Invocation {
  runtime: Runtime;
  family: string;
  /** False once no more cloud writes may start. */
  hasTime(): boolean;
  /** As read when the invocation began. A pass that may write reads it again. */
  control: Control;
  /** The reads that the routine checks of a read group share. */
  sharedReads?: Map<string, Promise<unknown>> | undefined;
  /** What guardrails have had looked up of the hierarchy, by name. */
  places: Map<string, Promise<Place | CloudError>>;
}

/** One worker's dealings with one target. */
export interface Pass extends Invocation {
  driver: GrantDriver | ObjectDriver;
  lease: Lease;
  /** `local` marks a question that the driver mostly answers without the cloud. */
  call<Result>(
    run: (call: Call) => Promise<Result>,
    options?: Partial<Omit<Call, 'signal'>> & { local?: boolean },
  ): Promise<Result | CloudError>;
}

/** The target to pass over next, which is another after a hand-over. */
export interface NextPass {
  key: string;
  at: number;
}

export type PassResult =
  /** Not this family's, or another worker holds the lease. `lost`: that worker took it from under this one. */
  | { is: 'unmanaged' | 'busy' | 'lost' }
  /** `written` needs following up. */
  | { is: State | 'quiet' | 'throttled'; next?: NextPass | undefined; written: Resource[] };

/** Reconciles one target, which fell due at `dueAt`. */
export async function runPass(invocation: Invocation, key: string, dueAt: number): Promise<PassResult> {
  const { runtime, family } = invocation;
  const started = runtime.clock.now();
  const tally = { cloudCalls: 0, wrote: false };
  const result = await loadAndRun(invocation, key, tally).catch((error: unknown) => {
    if (error instanceof LeaseLost) return { is: 'lost' } as const;
    throw error;
  });
  const outcome = result.is === 'lost' ? 'busy' : result.is === 'throttled' ? 'waiting' : result.is;
  const times = { durationMs: runtime.clock.now() - started, lagMs: Math.max(0, started - dueAt) };
  runtime.log('INFO', `${key}: ${outcome}`, { event: 'pass', family, target: key, outcome, ...tally, ...times });
  return result;
}

async function loadAndRun(
  invocation: Invocation,
  key: string,
  tally: { cloudCalls: number; wrote: boolean },
): Promise<PassResult> {
  const { runtime, family } = invocation;
  const corrupt: CorruptDocument[] = [];
  const [[schedule], [row]] = await Promise.all([
    schedules.getMany(runtime.store, [key], skipCorrupt),
    ledgers.getMany(runtime.store, [key], (document) => corrupt.push(document)),
  ]);
  if (schedule?.value.family !== family) return { is: 'unmanaged' };
  if (corrupt[0]) return reportCorruptLedger(runtime, schedule.value, corrupt[0]);
  const state = row?.value.state;
  if (state?.is === 'leased' && state.until > runtime.clock.now()) return { is: 'busy' };

  const { type, name } = splitTargetKey(key);
  const { api } = schedule.value;
  const driver = (await runtime.cloud(family)).drivers.find((each) => each.type === type);
  if (!driver) throw new Error(`The ${family} family has no driver for ${key}`);
  const lease = new Lease(runtime, schedule, row ?? { value: blankLedger(key, { type, name, api, address: {} }) });
  const call: Pass['call'] = (run, { local, ...options } = {}) => {
    tally.cloudCalls += Number(!local);
    tally.wrote ||= lease.wrote;
    return callCloud(runtime, run, { ...options, api: local ? undefined : api });
  };
  const pass = { ...invocation, driver, lease, call };
  await addLateActors(runtime, lease.ledger.target, schedule.value.hints);
  return driver.holds === 'grants'
    ? skipOrReconcile(pass, grantModel(driver))
    : skipOrReconcile(pass, objectModel(driver));
}

/** Stops after one read if nothing has changed since the last pass, and otherwise runs the loop. */
async function skipOrReconcile<Live, W extends CloudWrite, Answer, Event>(
  first: Pass,
  model: Model<Live, W, Answer, Event>,
): Promise<PassResult> {
  const { runtime, lease } = first;
  const { state, key } = lease.ledger;
  const before = state.is === 'checked' ? state : undefined;
  const hasSameClaims = before?.revision === lease.schedule.revision;
  const isUnchanged = hasSameClaims && before.rules === rulesOf(first);
  let observation: Observation<Live> = { is: 'none' };
  if (isUnchanged && !isDue(lease.ledger, lease.schedule, runtime.clock.now())) {
    if (before.lastRead.is !== 'skipped') observation = await observeAgain(first, model);
    if (sameJson(summaryOf(model, observation), before.lastRead)) return finishUnchanged(first);
  }
  const isEdited = !hasSameClaims && !isOnlyWatched(lease.schedule);
  if (isEdited) await gather(first);

  const pass = { ...first, control: await readControl(runtime) };
  const claims = await loadClaimants(runtime, key, pass.control.mode);
  lease.resources = claims.claimants.map(({ resource }) => resource);
  takeAddress(lease, claims.claimants);
  // Read again with each claimant's credentials: only the claims show whether this failure lasts.
  if (observation.is === 'failed' && !observation.temporary) observation = { is: 'none' };
  const progress: Progress<Live, W> = { ...claims, observation, isEdited, failures: [] };
  const ending = await reconcileWithGuardrails(pass, model, progress);
  if (ending.do === 'hand over') return handOver(pass, progress.claimants, ending.to);
  await watchParts(pass, progress.claimants, progress.observation);
  const lastRead = summaryOf(model, progress.observation);
  return finish(pass, progress, ending.report, { lastRead, isUnchanged, before: before?.lastRead });
}

/** A ledger with no address takes its first claimant's, and one that nothing claims takes its watch's. */
function takeAddress(lease: Lease, [first]: readonly Claimant[]): void {
  const target = first?.claim.target ?? lease.schedule.watch?.target;
  if (target && (!hasAddress(lease.ledger) || isOnlyWatched(lease.schedule))) lease.update({ target });
}

function summaryOf<Live>(model: { fingerprint(live: Live): unknown }, observation: Observation<Live>): LastRead {
  if ('live' in observation) return { is: 'read', digest: digest(model.fingerprint(observation.live)) };
  return observation.is === 'failed' ? { is: 'failed', failure: observation.error.failure } : { is: 'skipped' };
}

/** Whether there is more to do than to compare. A sync gives another try to whatever a person may have mended. */
function isDue({ wakeAt, review }: Ledger, schedule: Schedule, now: number): boolean {
  if (wakeAt !== undefined && (wakeAt <= now || isSyncRequested(schedule))) return true;
  const named = new Set(schedule.hints.flatMap(({ grants = [] }) => grants));
  const needsPass = ({ grant, addedBy, assessment }: Finding): boolean =>
    (assessment?.until ?? Infinity) <= now || (!addedBy && named.has(grant.key));
  return !!schedule.requests?.length || [...(review?.findings.values() ?? [])].some(needsPass);
}

/** The claims have changed. Just after a write, holds the lease for a moment so that a burst shares the next one. */
async function gather({ runtime, lease }: Pass): Promise<void> {
  const { gatherMs } = runtime.settings;
  lease.update({ attempts: 0 });
  const waitMs = Math.min(gatherMs, (lease.ledger.lastWriteAt ?? -Infinity) + gatherMs - runtime.clock.now());
  if (waitMs <= 0) return;
  await lease.renew();
  await runtime.clock.sleep(waitMs, runtime.stopping);
  await lease.readSchedule();
}
