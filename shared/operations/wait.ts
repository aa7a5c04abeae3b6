import { once } from 'node:events';
import { chunk } from '../collections.js';
import type { Clock, Runtime } from '../engine/contracts/runtime.js';
import { isOpen, isSettled, nameOf, type Resource, resources } from '../engine/records/resource.js';
import { enqueueOverdue } from '../engine/schedule/sweep.js';
import { timeUp } from '../engine/timing.js';
import { isUnread } from './deferred.js';
import type { Installation } from './installation.js';

export interface Progress {
  done: number;
  total: number;
  unit: 'resources' | 'targets' | 'listed targets';
  /** Work finished on the way that `done` does not count yet. */
  steps?: number | undefined;
  /** The scopes whose scan has not ended, so that `total` may still grow. */
  scanning?: string[] | undefined;
  failing?: FailingResource[] | undefined;
}

/** One that waits because a call to the cloud failed. */
export interface FailingResource {
  name: string;
  cause: string;
}

export interface WaitOptions {
  /** How long to wait in all. Without it, the wait lasts for as long as the work makes progress. */
  timeoutMs?: number | undefined;
  /** Called about once a second while there is something to wait for. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Called once for each cause that has kept a resource failing for a few seconds. */
  onFailing?: ((failing: FailingResource) => void) | undefined;
}

export interface WaitTerms extends WaitOptions {
  /** With no `timeoutMs`: how long to wait without progress. */
  stallMs?: number | undefined;
  /** An embedded installation is stopped as soon as `check` is content, whatever else it is working on. */
  stopsEarly?: boolean | undefined;
}

type Check = () => Promise<Progress | undefined>;

const PAGE_SIZE = 500;
const STALL_MS = 120_000;
const FIRST_POLL_MS = 100;
const SLOWEST_POLL_MS = 1000;
/** A failure that the first few retries mend is not worth a line. */
const QUIET_FAILURE_MS = 5000;

/** When a wait ends: at a fixed time, or a while after its last progress. */
export class Deadline {
  readonly #best = new Map<Progress['unit'], number>();
  #at: number;

  constructor(
    private readonly clock: Clock,
    private readonly terms: Pick<WaitTerms, 'timeoutMs' | 'stallMs'>,
  ) {
    this.#at = clock.now() + (terms.timeoutMs ?? terms.stallMs ?? STALL_MS);
  }

  get leftMs(): number {
    return this.#at - this.clock.now();
  }

  /** Only a new high counts, so work that goes round in circles does not keep the wait alive. */
  note({ done, steps = 0, unit }: Progress): void {
    const { timeoutMs, stallMs = STALL_MS } = this.terms;
    if (timeoutMs !== undefined || done + steps <= (this.#best.get(unit) ?? 0)) return;
    this.#best.set(unit, done + steps);
    this.#at = this.clock.now() + stallMs;
  }
}

/** Passes on the failures that last, once for each resource and each cause. */
function failureReporter(clock: Clock, { onFailing }: WaitOptions): (failing: readonly FailingResource[]) => void {
  const firstSeen = new Map<string, number>();
  const names = new Set<string>();
  const causes = new Set<string>();
  return (failing) => {
    const now = clock.now();
    for (const { name, cause } of failing) {
      const since = firstSeen.get(name) ?? now;
      firstSeen.set(name, since);
      if (now - since < QUIET_FAILURE_MS || names.has(name)) continue;
      if (!causes.has(cause)) onFailing?.({ name, cause });
      names.add(name);
      causes.add(cause);
    }
  };
}

/**
 * Keeps an embedded installation working, or watches a deployed one, until `check` has nothing left to report.
 * Resolves to false if time runs out first, or the command is stopped.
 */
export async function waitUntil(installation: Installation, terms: WaitTerms, check: Check): Promise<boolean> {
  const { runtime, embedded } = installation;
  const { clock, stopping } = runtime;
  const deadline = new Deadline(clock, terms);
  const reportFailures = failureReporter(clock, terms);
  const isDone = async (pollMs: number): Promise<boolean> => {
    const progress = await check();
    if (progress) deadline.note(progress);
    if (progress?.failing) reportFailures(progress.failing);
    if (progress && pollMs >= SLOWEST_POLL_MS) terms.onProgress?.(progress);
    return !progress;
  };
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(2 * pollMs, SLOWEST_POLL_MS)) {
    if (embedded) await drainWatching(installation, { deadline, stopsEarly: terms.stopsEarly }, isDone);
    if (await isDone(pollMs)) return true;
    if (deadline.leftMs <= 0 || stopping?.aborted) return false;
    await clock.sleep(Math.min(pollMs, deadline.leftMs), stopping);
    if (embedded) await enqueueOverdue(runtime);
  }
}

async function drainWatching(
  installation: Installation,
  { deadline, stopsEarly }: { deadline: Deadline; stopsEarly: boolean | undefined },
  isDone: (pollMs: number) => Promise<boolean>,
): Promise<void> {
  const { clock } = installation.runtime;
  const drained = new AbortController();
  const ended = once(drained.signal, 'abort');
  const watch = async (): Promise<void> => {
    let pollMs = stopsEarly ? FIRST_POLL_MS : SLOWEST_POLL_MS;
    for (;;) {
      await Promise.race([timeUp(clock, Math.max(1, Math.min(pollMs, deadline.leftMs))), ended]);
      if (drained.signal.aborted) return;
      const started = clock.now();
      if (((await isDone(pollMs)) && stopsEarly) || deadline.leftMs <= 0) return installation.stop();
      // Counting a large estate takes time from the work itself.
      pollMs = Math.max(Math.min(1.5 * pollMs, SLOWEST_POLL_MS), 20 * (clock.now() - started));
    }
  };
  await Promise.all([installation.drain().finally(() => drained.abort()), watch()]);
}

export interface ResourceWatch {
  /** Once `check` has nothing left to report, as they then stood. */
  all(): Resource[];
  check(): Promise<Progress | undefined>;
}

/** Follows resources until all are settled at one moment, reading again only those that were not. */
export function resourceWatch({ store }: Runtime, snapshot: () => Promise<Resource[]>): ResourceWatch {
  let settled: Resource[] = [];
  let total = 0;
  let pending: Unsettled[] = [];
  return {
    all: () => settled,
    async check(): Promise<Progress | undefined> {
      const still: Unsettled[] = [];
      for (const some of chunk(pending, PAGE_SIZE)) {
        const rows = await resources.getMany(
          store,
          some.map(({ key }) => key),
        );
        still.push(...rows.flatMap((row) => (row ? unsettled(row.value) : [])));
      }
      pending = still;
      if (pending.length === 0) {
        const all = await snapshot();
        total = all.length;
        pending = all.flatMap(unsettled);
        settled = pending.length === 0 ? all : [];
      }
      if (pending.length === 0) return undefined;
      const done = total - pending.length;
      // Under a quota, resolving a large estate takes minutes before any resource is done.
      const steps = done + pending.filter(({ isResolved }) => isResolved).length;
      return { done, total, unit: 'resources', steps, failing: pending.flatMap(({ failing }) => failing) };
    },
  };
}

/** All that a wait keeps of a resource, since a large estate would fill the memory. */
interface Unsettled {
  key: string;
  isResolved: boolean;
  failing: FailingResource[];
}

function unsettled(resource: Resource): Unsettled[] {
  if (isSettled(resource)) return [];
  const isResolved = !isOpen(resource) && resource.resolved.problems.length === 0;
  return [{ key: resource.key, isResolved, failing: failingOf(resource) }];
}

/** Looks at the parts, since the resource's own status may give another reason for its wait first. */
function failingOf(resource: Resource): FailingResource[] {
  const answers = resource.claims.flatMap(({ id, status }) => (status?.of === id ? [status.outcome] : []));
  const failure = [...resource.resolved.problems, ...answers].find(
    (each) => each.state === 'waiting' && isUnread(each),
  );
  return failure ? [{ name: nameOf(resource), cause: failure.message }] : [];
}
