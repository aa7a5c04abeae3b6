import pLimit, { type LimitFunction } from 'p-limit';
import { groupBy, once } from '../../collections.js';
import { messageOf, UserError } from '../../errors.js';
import { splitTargetKey, type Target, targetKey } from '../contracts/grant.js';
import type { LocalWorker, Runtime } from '../contracts/runtime.js';
import { enqueueResources, enqueueTargets, type WorkItem } from '../enqueue.js';
import { type Invocation, type NextPass, type PassResult, runPass } from '../reconcile/pass.js';
import { readControl } from '../records/control.js';
import { type Claim, type Resource, usesOf } from '../records/resource.js';
import { isSyncRequested, schedules } from '../records/schedule.js';
import type { Committed } from '../resolve/commit.js';
import { notifyDependents } from '../resolve/dependents.js';
import { Resolver, STALL_MS, waitBriefly } from '../resolve/resolver.js';
import { MINUTE, SECOND } from '../timing.js';
import { scan } from './scan.js';

/** For each API, so that one that hangs holds up no other. */
const CONCURRENT_PASSES = 16;
/** Routine checks go a few at a time, to stay under quotas that are counted by the second. */
const CONCURRENT_CHECKS = 4;
/** A shorter wait is sat out, since the sweep comes only once a minute. */
const LINGER_MS = 5 * SECOND;
/** After this many passes over one target, the rest is left to the sweep. */
const MAX_ROUNDS = 200;

/** While objects are being made, their dependents are notified together, at most about this long after each. */
const NOTIFY_MS = STALL_MS / 4;

/** Resolving can add claims, and an object can unblock grants. So each stage waits for the one before, while that makes progress. */
type Stage = 'resolve' | 'object' | 'grants';

/** A target of the item's own resources `isUrgent`, and waits for no backlog. */
interface Due {
  at: number;
  api?: string | undefined;
  isUrgent?: boolean;
}

/** Answers one work item: resolves what is open, and passes over targets until nothing more can be done soon. */
export async function work(runtime: Runtime, family: string, item: WorkItem): Promise<void> {
  const deadline = runtime.clock.now() + runtime.settings.leaseMs;
  const hasTime = (): boolean => runtime.clock.now() < deadline && !runtime.stopping?.aborted;
  const [control, { drivers }] = await Promise.all([readControl(runtime), runtime.cloud(family)]);
  const invocation: Invocation = { runtime, family, hasTime, control, places: new Map() };
  if (item.scope !== undefined) return scan(invocation, item.scope);
  const objects = new Set(drivers.filter(({ holds }) => holds === 'object').map(({ type }) => type));
  await new Worker(invocation, item, objects).run();
}

class Worker implements LocalWorker {
  readonly #resolver: Resolver;
  readonly #due = new Map<string, Due>();
  readonly #passing = new Set<string>();
  readonly #rounds = new Map<string, number>();
  /** The next pass that this invocation's last one over each target asked for. */
  readonly #retries = new Map<string, NextPass | undefined>();
  readonly #limits = new Map<string | undefined, LimitFunction>();
  readonly #running: Record<Stage, number> = { resolve: 0, object: 0, grants: 0 };
  readonly #sharedReads = new Map<string, Promise<unknown>>();
  readonly #errors: unknown[] = [];
  /** What passes have written, and when it is to be followed up. */
  #written: { resources: Resource[]; at: number } | undefined;
  /** When a pass over an object last began, or any pass changed what others depend on. */
  #objectAt = -Infinity;
  #throttled = false;
  #wake = (): void => {};

  constructor(
    private readonly invocation: Invocation,
    private readonly item: WorkItem,
    private readonly objectTypes: ReadonlySet<string>,
  ) {
    this.#resolver = new Resolver(invocation, {
      spawn: (task) => this.#spawn('resolve', task),
      onCommit: (committed) => this.#committed(committed),
    });
    for (const key of item.targets) this.#due.set(key, { at: item.dueAt ?? this.#now });
    for (const { key, api } of item.checks) this.#due.set(key, { at: this.#now, api });
  }

  isMaking(family: string, key: string): boolean {
    const { invocation, item } = this;
    // One that only lingers would not wake for the target, and a routine one does not wait for objects.
    if (family !== invocation.family || item.routine || this.#running.resolve + this.#running.object === 0)
      return false;
    const isAhead = this.#passing.has(key) || (this.#due.get(key)?.at ?? Infinity) <= this.#now;
    return isAhead && this.#stageOf(key) === 'object' && invocation.hasTime();
  }

  take(target: Target, isUrgent: boolean): void {
    const key = targetKey(target);
    const earlier = this.#due.get(key);
    const at = Math.min(this.#now, earlier?.at ?? Infinity);
    this.#due.set(key, { at, api: target.api, isUrgent: isUrgent || !!earlier?.isUrgent });
    this.#wake();
  }

  get #now(): number {
    return this.invocation.runtime.clock.now();
  }

  async run(): Promise<void> {
    const { invocation, item } = this;
    const { workers } = invocation.runtime.local;
    workers.add(this);
    if (item.targets.length === 0) this.#spawn('resolve', () => this.#resolver.resolveOpen(item.resources));
    for (;;) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      this.#startFollowUp();
      if (invocation.hasTime()) this.#startPasses();
      const hasMore = this.#due.size > 0 || this.#written;
      if (Object.values(this.#running).some((count) => count > 0))
        await (hasMore ? waitBriefly(invocation.runtime, woken) : woken);
      else if (!(await this.#linger())) break;
    }
    workers.delete(this);
    await this.#enqueueRest();
    if (this.#errors.length > 0) throw this.#errors[0];
  }

  /** Objects go first here too. */
  async #enqueueRest(): Promise<void> {
    const { runtime, family } = this.invocation;
    if (runtime.stopping?.aborted) return;
    const overdue = [...this.#due].flatMap(([key, { at, api }]) => (at <= this.#now ? { key, family, api } : []));
    overdue.sort((a, b) => Number(this.#stageOf(a.key) === 'grants') - Number(this.#stageOf(b.key) === 'grants'));
    await enqueueTargets(runtime, overdue, { routine: this.item.routine });
    await enqueueResources(runtime, this.#resolver.unfinished);
  }

  #spawn(stage: Stage, task: () => Promise<void>): void {
    this.#running[stage]++;
    task()
      .catch((error: unknown) => this.#errors.push(error))
      .finally(() => {
        this.#running[stage]--;
        this.#wake();
      });
  }

  /** Sleeps until the next target falls due, if that is soon and the clock moves. */
  async #linger(): Promise<boolean> {
    const { runtime, hasTime } = this.invocation;
    const now = this.#now;
    const next = [...this.#due.values()].reduce((first, { at }) => Math.min(first, at), Infinity);
    if (!hasTime() || next > now + LINGER_MS) return false;
    if (next > now) await runtime.clock.sleep(next - now, runtime.stopping);
    return next <= now || this.#now > now;
  }

  #startPasses(): void {
    const now = this.#now;
    const isResolving = this.#running.resolve > 0 && now < this.#resolver.progressAt + STALL_MS;
    for (const stage of ['object', 'grants'] as const) {
      const isMaking = stage === 'grants' && this.#running.object > 0 && now < this.#objectAt + STALL_MS;
      const mustWait = (isResolving || isMaking) && !this.item.routine;
      for (const [key, { at, api, isUrgent }] of this.#due) {
        const mayStart = mustWait ? isUrgent && now >= at + STALL_MS : now >= at;
        if (mayStart && this.#stageOf(key) === stage && !this.#passing.has(key)) this.#start(stage, key, at, api);
      }
    }
  }

  #stageOf(key: string): Stage {
    return this.objectTypes.has(splitTargetKey(key).type) ? 'object' : 'grants';
  }

  /** It counts as work on objects, so grants wait for what it opens. */
  #startFollowUp(): void {
    const written = this.#written;
    if (!written || (this.#running.object > 0 && this.#now < written.at)) return;
    this.#written = undefined;
    this.#spawn('object', () => this.#followUp(written.resources));
  }

  #start(stage: Stage, key: string, dueAt: number, api: string | undefined): void {
    const { runtime, family, hasTime } = this.invocation;
    const limit = once(this.#limits, api, () => pLimit(this.item.routine ? CONCURRENT_CHECKS : CONCURRENT_PASSES));
    this.#due.delete(key);
    this.#passing.add(key);
    if (stage === 'object' && !this.#rounds.has(key)) this.#objectAt = this.#now;
    this.#spawn(stage, async () => {
      try {
        await limit(async () =>
          hasTime() ? this.#passAlone(key, dueAt, api) : this.#due.set(key, { at: dueAt, api }),
        );
      } catch (error) {
        // The target stays due, so one that fails costs its neighbours nothing.
        runtime.log('ERROR', `The pass over ${key} failed: ${messageOf(error)}`, {
          event: 'error',
          family,
          target: key,
        });
        if (error instanceof UserError) throw error;
      } finally {
        this.#passing.delete(key);
      }
    });
  }

  /**
   * A pass reads before it takes the lease, so of many at once all but one are wasted, and slow that one. An invocation
   * therefore leaves a target to another of this process that is passing over it, for as long as a lease would last.
   */
  async #passAlone(key: string, dueAt: number, api: string | undefined): Promise<void> {
    const { local, settings } = this.invocation.runtime;
    const other = local.passing.get(key);
    if (other && other.until > this.#now) {
      other.isAskedAgain = true;
      return;
    }
    const own = { until: this.#now + settings.leaseMs, isAskedAgain: false };
    local.passing.set(key, own);
    try {
      await this.#pass(key, dueAt, api);
    } finally {
      if (local.passing.get(key) === own) local.passing.delete(key);
      if (own.isAskedAgain) this.#due.set(key, { at: this.#now, api, isUrgent: true });
    }
  }

  async #pass(key: string, dueAt: number, api: string | undefined): Promise<void> {
    if (this.#throttled && (await this.#postpone(key))) return;
    const round = this.#rounds.get(key) ?? 0;
    this.#rounds.set(key, round + 1);
    const sharedReads = round === 0 && this.item.targets.includes(key) ? this.#sharedReads : undefined;
    const startedAt = this.#now;
    const result = await runPass({ ...this.invocation, sharedReads }, key, dueAt);
    // The winner of a lease carries on. Losers that kept trying would multiply under load, and slow it.
    if (result.is === 'lost' && round === 0) this.#due.set(key, { at: this.#now, api });
    if (!('written' in result)) return;
    if (result.written.length > 0) {
      this.#objectAt = this.#now;
      this.#written ??= { resources: [], at: this.#now + NOTIFY_MS };
      this.#written.resources.push(...result.written);
    }
    this.#throttled ||= result.is === 'throttled' && this.item.routine;
    const next = this.#nextAfter(key, result, startedAt);
    if (next && !this.#throttled && round < MAX_ROUNDS && !this.#due.has(next.key))
      this.#due.set(next.key, { at: next.at, api });
  }

  /** A pass that came before a retry was due, and so found nothing to do, must not cancel it. */
  #nextAfter(key: string, result: Extract<PassResult, { written: unknown }>, startedAt: number): NextPass | undefined {
    const retry = this.#retries.get(key);
    const wasEarly = result.is === 'quiet' && retry && startedAt < retry.at;
    const next = result.next ?? (wasEarly ? retry : undefined);
    this.#retries.set(key, next);
    return next;
  }

  /** A routine item holds targets of one API. Once that throttles, those that no sync asked for wait for a later sweep. */
  async #postpone(key: string): Promise<boolean> {
    const { runtime } = this.invocation;
    const checkAt = this.#now + Math.round(MINUTE * (1 + runtime.random()));
    const schedule = await schedules.update(runtime, key, (stored) =>
      stored && !isSyncRequested(stored) ? { ...stored, checkAt } : undefined,
    );
    return !schedule || !isSyncRequested(schedule);
  }

  async #committed(committed: readonly Committed[]): Promise<void> {
    const changes = committed.flatMap(({ resource, targets }) => targets.map((target) => ({ resource, target })));
    for (const [key, own] of groupBy(changes, ({ target }) => targetKey(target))) {
      const worker = this.#workerFor(
        key,
        own.flatMap(({ resource }) => resource.claims),
      );
      for (const { resource, target } of own) worker.take(target, this.item.resources.includes(resource.key));
    }
    await this.#followUp(committed.map(({ resource }) => resource));
  }

  /** Grants are left to the invocation of this process that is making what they use, so that they follow it in one write. */
  #workerFor(key: string, claims: readonly Claim[]): LocalWorker {
    const { runtime, family } = this.invocation;
    const uses = claims
      .filter(({ grants, withdrawal, target }) => grants && !withdrawal && targetKey(target) === key)
      .flatMap(usesOf);
    return [...runtime.local.workers].find((worker) => uses.some((each) => worker.isMaking(family, each))) ?? this;
  }

  /** Notifies dependents, resolves those of this family, and enqueues the others. */
  async #followUp(written: readonly Resource[]): Promise<void> {
    const { runtime, family } = this.invocation;
    const open = await notifyDependents(runtime, written);
    const own = open.filter((resource) => resource.family === family).map(({ key }) => key);
    if (own.length > 0) this.#spawn('resolve', () => this.#resolver.resolveKeys(own));
    await enqueueResources(
      runtime,
      open.filter((resource) => resource.family !== family),
    );
  }
}
