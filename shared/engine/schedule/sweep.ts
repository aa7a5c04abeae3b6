import pLimit from 'p-limit';
import { groupBy } from '../../collections.js';
import type { Runtime } from '../contracts/runtime.js';
import { enqueueResources, enqueueTargets, requestScans } from '../enqueue.js';
import { type Finished, finishBatch } from '../intake/batches.js';
import { batches } from '../records/batch.js';
import { LAST_SWEEP, sweeps } from '../records/control.js';
import { LEDGER_TAGS } from '../records/ledger.js';
import { RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { followsCloud, reopen, reopened, updateResources } from '../records/resource-writes.js';
import {
  apis,
  changeSchedules,
  isLeftToScans,
  isOnlyWatched,
  isSyncRequested,
  nextCheck,
  requested,
  SCHEDULE_TAGS,
  type Schedule,
  schedules,
} from '../records/schedule.js';
import { scopes } from '../records/scope.js';
import { CorruptDocument, type Row, skipCorrupt } from '../records/table.js';
import { notifyDependents } from '../resolve/dependents.js';
import { earliest } from '../timing.js';

const STUCK_COUNTED = 100;

/** The net under lost messages and the source of routine checks: enqueues everything that is due. */
export async function sweep(runtime: Runtime): Promise<void> {
  const started = runtime.clock.now();
  await wakeResources(runtime);
  const enqueued = await enqueueSchedules(runtime, await dueSchedules(runtime));
  await requestScans(runtime, await scopes.all(runtime.store, { time: { to: started, order: 'asc' } }), 'if resting');
  await runtime.store.purge(started);
  const { observeOnly } = runtime.settings;
  await sweeps.update(runtime, LAST_SWEEP, () => ({ key: LAST_SWEEP, at: started, observeOnly }));

  const { length: stuck } = await runtime.store.query('resources', {
    tags: [RESOURCE_TAGS.stuck],
    limit: STUCK_COUNTED,
  });
  if (stuck > 0) runtime.log('WARNING', 'Resources are stuck. Run: holdfast status', { event: 'stuck', stuck });
  const alarming = await runtime.store.query('ledgers', { tags: [LEDGER_TAGS.alarming], limit: 1 });
  if (alarming[0]) runtime.log('WARNING', 'There are new high findings. Run: holdfast findings', { event: 'findings' });
  runtime.log('INFO', `Enqueued ${enqueued} targets`, {
    event: 'sweep',
    rung: enqueued,
    durationMs: runtime.clock.now() - started,
  });
}

/** The sweep without its routine checks, for a store that no sweep visits. */
export async function enqueueOverdue(runtime: Runtime): Promise<void> {
  await wakeResources(runtime);
  const now = runtime.clock.now();
  const rows: Row<Schedule>[] = [];
  for await (const page of schedules.pages(runtime.store, {
    tags: [SCHEDULE_TAGS.wakes],
    time: { to: now, order: 'asc' },
  })) {
    rows.push(...page.filter(({ value }) => isWaking(value, now) && !isOnlyWatched(value)));
  }
  await enqueueSchedules(runtime, rows);
}

/** What a sweep would do for the reads that only findings need, for a store that no sweep visits. */
export async function enqueueWatched(runtime: Runtime): Promise<void> {
  const rows = await schedules.tagged(runtime.store, [SCHEDULE_TAGS.asked, SCHEDULE_TAGS.wakes]);
  // While this process has a backlog, most of what is overdue is still in its queue, and would be read twice.
  const isIdle = runtime.local.passing.size === 0;
  await enqueueSchedules(
    runtime,
    rows.filter(({ value }) => (isIdle && isOnlyWatched(value)) || !isWaking(value, runtime.clock.now())),
  );
}

/** Asks for a check of every target, or of those named, and for another try at every unresolved resource. */
export async function makeDue(runtime: Runtime, keys?: readonly string[]): Promise<void> {
  const { store, clock } = runtime;
  const following = runtime.registry.kinds.filter(({ followsCloud }) => followsCloud).map(RESOURCE_TAGS.kind);
  const candidates = keys ? [] : await resources.all(store, { tags: [RESOURCE_TAGS.unready, ...following] });
  const mayResolveAnew = ({ resolved, claims }: Resource): boolean =>
    resolved.problems.length > 0 || claims.some(({ withdrawal }) => withdrawal?.batch.is === 'incomplete');
  const opened = await reopen(
    runtime,
    candidates.filter((each) => mayResolveAnew(each) || followsCloud(runtime, each)),
    'resolve',
  );
  await enqueueResources(runtime, await notifyDependents(runtime, opened));
  const ask = (schedule: Schedule): Schedule | undefined =>
    keys || !isLeftToScans(schedule) ? requested(schedule, clock.now()) : undefined;
  const named = (await schedules.getMany(store, keys ?? [], skipCorrupt)).filter((row) => row !== undefined);
  for await (const page of keys ? [named] : schedules.pages(store)) await changeSchedules(runtime, page, ask);
  if (!keys) await requestScans(runtime, await scopes.all(store));
}

async function wakeResources(runtime: Runtime): Promise<void> {
  const now = runtime.clock.now();
  const due = { time: { to: now, order: 'asc' } } as const;
  const finished: Finished[] = [];
  for (const batch of await batches.all(runtime.store, due)) {
    try {
      finished.push(await finishBatch(runtime, batch));
    } catch (error) {
      // It stays due, and `status` names the document.
      if (!(error instanceof CorruptDocument)) throw error;
    }
  }
  const keys = (await resources.all(runtime.store, due)).map(({ key }) => key);
  const woken = await updateResources(runtime, keys, (stored) => {
    if (stored?.due === undefined || stored.due > now) return undefined;
    return reopened(stored, 'resolve') ?? stored;
  });
  const open = [...finished.flatMap((each) => each.open), ...(await notifyDependents(runtime, woken))];
  await enqueueResources(
    runtime,
    open,
    finished.flatMap(({ checks }) => checks),
  );
}

function isWaking({ wakeAt }: Schedule, now: number): boolean {
  return wakeAt !== undefined && wakeAt <= now;
}

/** The longest overdue first, and no more for one API than its budget. The rest stay due, at no cost. */
async function dueSchedules({ store, clock, settings }: Runtime): Promise<Row<Schedule>[]> {
  const time = { to: clock.now(), order: 'asc' } as const;
  const limit = Number.isFinite(settings.sweepBudget) ? settings.sweepBudget : undefined;
  const due = await schedules.query(store, { time, limit });
  if (limit === undefined || due.length < limit) return due;
  const perApi = await pLimit(8).map(await apis.all(store), async ({ key }) => {
    const waking = await schedules.query(store, { tags: [SCHEDULE_TAGS.wakesOn(key)], time, limit });
    const others = await schedules.query(store, { tags: [SCHEDULE_TAGS.api(key)], time, limit });
    return [...new Map([...waking, ...others].map((row) => [row.value.key, row])).values()].slice(0, limit);
  });
  return perApi.flat();
}

/** Advances each due time first, so that of two overlapping sweeps only one enqueues a target. */
async function enqueueSchedules(runtime: Runtime, rows: readonly Row<Schedule>[]): Promise<number> {
  const now = runtime.clock.now();
  const advanced = await changeSchedules(runtime, rows, (schedule) => {
    const checks = schedule.checkAt !== undefined && schedule.checkAt <= now;
    if (!checks && !isWaking(schedule, now)) return undefined;
    const isUnsettled = isWaking(schedule, now) || isSyncRequested(schedule);
    return {
      ...schedule,
      checkAt: checks ? nextCheck(schedule, now) : schedule.checkAt,
      wakeAt: isUnsettled ? now + runtime.settings.leaseMs : schedule.wakeAt,
    };
  });
  for (const [waking, some] of groupBy(advanced, (schedule) => isWaking(schedule, now))) {
    const dueAt = some.reduce((first, { wakeAt, checkAt }) => earliest(first, wakeAt, checkAt) ?? first, now);
    await enqueueTargets(runtime, some, { routine: !waking, dueAt });
  }
  return advanced.length;
}
