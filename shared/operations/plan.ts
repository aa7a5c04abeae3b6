import { compareText, groupBy, once, uniqueBy } from '../collections.js';
import { combine, type Outcome } from '../engine/contracts/outcome.js';
import { type Message, TOPICS, workTopic } from '../engine/contracts/queue.js';
import { localState, type Runtime } from '../engine/contracts/runtime.js';
import type { Store } from '../engine/contracts/store.js';
import { enqueueResources } from '../engine/enqueue.js';
import { receiveResources, receiveSweep, receiveWork } from '../engine/handlers.js';
import { batches } from '../engine/records/batch.js';
import { readControl } from '../engine/records/control.js';
import type { HistoryRecord } from '../engine/records/history-writes.js';
import { isDeleted, RESOURCE_TAGS, type Resource, resources } from '../engine/records/resource.js';
import { kindOf, reopen } from '../engine/records/resource-writes.js';
import { notifyDependents } from '../engine/resolve/dependents.js';
import { enqueueWatched } from '../engine/schedule/sweep.js';
import { type Identity, resourceKey, type SkippedAccess } from '../manifest/manifest.js';
import { ALL_KINDS } from '../manifest/opt-in.js';
import { narrowed } from '../platform/kinds.js';
import { type Awaiting, awaitingContainers, isAwaiting } from './awaited.js';
import { corruptDeclarations, corruptMembers } from './corrupt.js';
import { deferredChanges, isUnread, type PlannedChange } from './deferred.js';
import { type Findings, listFindings } from './findings.js';
import { type Forecast, forecast } from './forecast.js';
import { asDeployed, checkCredentials, type Installation } from './installation.js';
import { type Rehearsed, type Review, reviewOf } from './plan-review.js';
import { type PlacedChange, Risks } from './plan-risks.js';
import { readCounter } from './read-counter.js';
import { type RepeatedRefusal, repeatedRefusals } from './refusals.js';
import { hasFailed, type ResourceResult, resultOf } from './results.js';
import { RetryingPacer } from './retrying-pacer.js';
import { shadowCloud } from './shadow-cloud.js';
import { shadowStore } from './shadow-store.js';
import { membersOf, prepare, type Submission } from './submission.js';
import { resultsOf } from './submission-results.js';
import { byTarget, failedReads, type UnreadTarget } from './unread.js';

export type { PlannedChange };

export interface PlannedTarget {
  type: string;
  /** Absent where it depends on an object that has yet to be created. */
  name: string | undefined;
  changes: PlannedChange[];
}

/** Only `sync --dry-run` gives the findings. */
export interface Plan extends Review, Partial<Findings> {
  /** A problem, a stuck resource, or a cloud that could not be read. */
  failed: boolean;
  /** The cloud differs from what is declared, or a setting changes. Adopting and abandoning do not count. */
  hasChanges: boolean;
  isNewSet: boolean;
  problems: string[];
  targets: PlannedTarget[];
  notRead: UnreadTarget[];
  /** As they would stand afterwards. One that waits only for what the plan creates counts as ready. */
  resources: ResourceResult[];
  /** Resources that the prune would leave, because the files hold a skipped access document of their name. */
  notPruned?: Identity[] | undefined;
  /** The documents in the files that hold access which Holdfast does not enforce. */
  skipped: SkippedAccess[];
}

/** Hears how many targets have been checked so far. The total is not known until every reference has resolved. */
export type OnChecked = (targets: number) => void;

export interface PlanOptions {
  onChecked?: OnChecked | undefined;
  /** How long to wait for an API that throttles. */
  timeoutMs?: number | undefined;
}

const NOT_CHANGES = new Set(['refused', 'configured', 'appeared', 'disappeared']);
const CLOUD_CHANGES = new Set(['granted', 'revoked', 'repaired', 'created', 'updated', 'deleted', 'observed']);

/** Runs the real engine over a copy of the store and a cloud that only pretends to write. */
export async function plan(
  installation: Installation,
  submission: Submission,
  options: PlanOptions = {},
): Promise<Plan> {
  const rehearsal = new Rehearsal(await asDeployed(installation), options);
  const { runtime } = rehearsal;
  const prepared = await prepare({ runtime, embedded: installation.embedded }, submission);
  const { isNewSet } = prepared;
  if (prepared.problems.length > 0) return { ...refusedPlan(prepared.problems), isNewSet };
  if (submission.type === 'update') await checkCredentials(runtime, submission.manifests);
  await prepared.beforeSending();
  await rehearsal.run(TOPICS.resources, prepared.messages);
  let members = await membersOf(runtime, prepared);
  if (await rehearsal.recheckWithdrawals(members)) members = await membersOf(runtime, prepared);
  const problems = [
    ...((await batches.get(runtime.store, prepared.batch))?.value.finished?.problems ?? []),
    ...(await corruptMembers(runtime.store, submission, members)).map(({ message }) => message),
  ];
  const results = await resultsOf(runtime, submission, prepared, members);
  const refused = await rehearsal.refusals('apply');
  return {
    ...(await rehearsal.summarise(
      { members, results, before: prepared.before },
      problems,
      refused,
      awaitingContainers(members),
    )),
    isNewSet,
    skipped: submission.skipped ?? [],
    notPruned: prepared.notPruned,
  };
}

/** `sync --dry-run`. */
export async function planSync(installation: Installation, options: PlanOptions = {}): Promise<Plan> {
  const rehearsal = new Rehearsal(await asDeployed(installation), options);
  const { store } = rehearsal.runtime;
  await rehearsal.run(TOPICS.sweep, [{ data: '{"all": true}' }]);
  await rehearsal.readWatched();
  const all = await resources.all(store, { tags: [RESOURCE_TAGS.present] });
  const refused = await rehearsal.refusals('sync');
  // A refused deletion has gone through in the copy.
  const gone = [...refused.values()].map(({ resource }) => resource).filter(({ life }) => life.is === 'gone');
  const results = [...all, ...gone].map((resource) => resultOf(resource, 'unchanged'));
  const problems = (await corruptDeclarations(store)).map(({ message }) => message);
  const found = await listFindings(rehearsal.runtime);
  const summary = await rehearsal.summarise({ members: all, results, before: new Map() }, problems, refused);
  return { ...summary, ...found, isNewSet: false, skipped: [] };
}

/** An installation on which any command is a dry run. Its clock stands still, so waits on it need a timeout of zero. */
export async function rehearsed(installation: Installation, options: PlanOptions): Promise<Installation> {
  const rehearsal = new Rehearsal(await asDeployed(installation), options);
  return { runtime: rehearsal.runtime, embedded: true, drain: () => rehearsal.readWatched(), stop: () => {} };
}

/** The plan of a submission that would not be sent. */
export function refusedPlan(problems: string[]): Plan {
  const nothing = { targets: [], notRead: [], resources: [], settings: [], held: [], warnings: [], skipped: [] };
  return { failed: true, hasChanges: false, isNewSet: false, problems, ...nothing };
}

class Rehearsal {
  readonly runtime: Runtime;
  readonly #queued: { topic: string; message: Message }[] = [];
  readonly #records: HistoryRecord[] = [];
  readonly #errors: string[] = [];
  readonly #checked = new Set<unknown>();
  readonly #realStore: Store;
  #deliveries = 0;
  /** An ensure would have created something, which leaves no record in the history. */
  #ensures = false;

  constructor(real: Runtime, { onChecked, timeoutMs }: PlanOptions) {
    const now = real.clock.now();
    const clouds = new Map<string, ReturnType<Runtime['cloud']>>();
    const publish = async (topic: string, messages: readonly Message[]): Promise<void> => {
      for (const message of messages) {
        // This process wrote the record a moment ago.
        if (topic === TOPICS.changes) this.#records.push(JSON.parse(message.data) as HistoryRecord);
        else this.#queued.push({ topic, message });
      }
    };
    const onEnsure = (): void => {
      this.#ensures = true;
    };
    this.#realStore = real.store;
    this.runtime = {
      ...real,
      local: localState(),
      // The command has chosen which kinds to read.
      registry: narrowed(real.registry, [ALL_KINDS]),
      store: shadowStore(real.store),
      queue: { publish, close: async () => {} },
      // Time stands still, so that no back-off or margin runs out halfway.
      clock: { now: () => now, sleep: async () => {}, timeout: (milliseconds) => real.clock.timeout(milliseconds) },
      pacer: new RetryingPacer(real, timeoutMs),
      cloud: (family) => once(clouds, family, async () => shadowCloud(await real.cloud(family), onEnsure)),
      settings: { ...real.settings, sweepBudget: Infinity, gatherMs: 0 },
      log: (severity, message, fields) => {
        if (fields.event === 'pass') {
          this.#checked.add(fields.target);
          countRead?.(String(fields.target));
        }
        if (severity === 'ERROR') this.#errors.push(message);
      },
    };
    const countRead = onChecked && readCounter(this.runtime.store, onChecked);
  }

  async run(topic: string, messages: readonly Message[]): Promise<void> {
    const { runtime } = this;
    await runtime.queue.publish(topic, messages);
    await this.#drain();
    if (runtime.stopping?.aborted) this.#errors.push('The plan was stopped before it was complete');
  }

  /** Finishes what is queued, and then makes the reads that scans have asked for. */
  async readWatched(): Promise<void> {
    await this.#drain();
    await enqueueWatched(this.runtime);
    await this.#drain();
  }

  /** A withdrawal that found others still changing is tried again after a pause, which here never ends by itself. */
  async recheckWithdrawals(members: readonly Resource[]): Promise<boolean> {
    const { runtime } = this;
    const withdraws = (member: Resource): boolean =>
      isDeleted(member) || member.claims.some(({ withdrawal }) => withdrawal);
    const waiting = members.filter((member) => withdraws(member) && resultOf(member, 'deleted').state === 'waiting');
    const woken = await reopen(runtime, waiting, 'recheck');
    await enqueueResources(runtime, await notifyDependents(runtime, woken));
    await this.#drain();
    return woken.length > 0;
  }

  async #drain(): Promise<void> {
    const { runtime } = this;
    while (!runtime.stopping?.aborted) {
      const next = this.#queued.shift();
      if (!next) return;
      const delivery = {
        id: String(this.#deliveries++),
        data: next.message.data,
        attributes: {},
        publishTime: runtime.clock.now() + 1,
      };
      const family = runtime.settings.families.find((name) => workTopic(name) === next.topic);
      if (family) await receiveWork(runtime, family, delivery);
      else await (next.topic === TOPICS.sweep ? receiveSweep : receiveResources)(runtime, delivery);
    }
  }

  refusals(command: 'apply' | 'sync'): Promise<Map<string, RepeatedRefusal>> {
    return repeatedRefusals({ real: this.#realStore, shadow: this.runtime.store, records: this.#records }, command);
  }

  async summarise(
    { members, results, before }: Pick<Rehearsed, 'members' | 'results' | 'before'>,
    rejections: string[],
    refused: ReadonlyMap<string, RepeatedRefusal>,
    awaiting: Awaiting = awaitingContainers([]),
  ): Promise<Omit<Plan, 'isNewSet' | 'skipped'>> {
    const { runtime } = this;
    const creates =
      this.#ensures ||
      this.#records.some(({ action, grant }) => action === 'created' || (action === 'repaired' && !grant));
    const forecasts = forecast(
      runtime,
      await readControl(runtime),
      members.map((each) => awaiting.resources.get(each.key) ?? each),
    );
    const deferred = [...forecasts].flatMap(([key, { remaining }]) =>
      creates || awaiting.resources.has(key) ? remaining : [],
    );
    const placed = distinct([
      ...this.#records.flatMap(({ id: _id, time: _time, actor: _actor, target, ...change }) =>
        target && !NOT_CHANGES.has(change.action) ? [{ ...target, change }] : [],
      ),
      ...deferred.flatMap((member) => deferredChanges(member, kindOf(runtime, member).class)),
    ]);
    const risks = await Risks.of(runtime, members, placed);
    const targets = [...groupBy(await risks.marked(placed), ({ type, name }) => `${name ?? '~'} ${type}`)]
      .sort(([a], [b]) => compareText(a, b))
      .flatMap(([, own]) =>
        own.slice(0, 1).map(({ type, name }) => ({ type, name, changes: own.map(({ change }) => change) })),
      );
    const standing = results.map((result) => {
      const key = resourceKey(result);
      if (awaiting.resources.has(key)) return { ...result, state: 'waiting' as const, ...forecasts.get(key)?.obstacle };
      return withRefusal(standingOf(result, forecasts.get(key), creates), refused.get(key)?.outcome);
    });
    const notRead = [...(await failedReads(runtime))]
      .flatMap(([key, target]) => (this.#checked.has(key) && !awaiting.targets.has(key) ? [target] : []))
      .sort(byTarget);
    const records = this.#records;
    const review = await reviewOf({ runtime, records, changes: placed, members, results: standing, before }, risks);
    const problems = [...rejections, ...this.#errors];
    return {
      problems,
      targets,
      notRead,
      resources: standing,
      ...review,
      failed:
        problems.length + notRead.length > 0 || standing.some((each) => hasFailed(each) && !isAwaiting(awaiting, each)),
      hasChanges:
        placed.some(({ change }) => CLOUD_CHANGES.has(change.action)) ||
        records.some(({ action }) => action === 'configured'),
    };
  }
}

/** A resource that waits only for what the plan creates, or for reads to catch up, will be ready. */
function standingOf(result: ResourceResult, expected: Forecast | undefined, creates: boolean): ResourceResult {
  if (result.state !== 'waiting' || isUnread(result)) return result;
  if (expected?.obstacle) return { ...result, ...expected.obstacle };
  const waitsForOthers = result.reason === 'Held' || result.reason === 'DependencyNotReady';
  return waitsForOthers && !creates ? result : { ...result, state: 'ready' };
}

function withRefusal(result: ResourceResult, refusal: Outcome | undefined): ResourceResult {
  return refusal ? { ...result, ...combine([refusal, result]) } : result;
}

/** A target may be passed over more than once, and then reports the same observation again. */
function distinct(changes: PlacedChange[]): PlacedChange[] {
  const idOf = ({ type, name, change: { action, would, grant, resources } }: PlacedChange): string =>
    JSON.stringify([type, name, action, would, grant, grant ? '' : resources]);
  return uniqueBy(changes, idOf);
}
