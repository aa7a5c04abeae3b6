import { unique } from '../../collections.js';
import { sameJson } from '../../json.js';
import { callCloud } from '../cloud-call.js';
import { CloudError, isTransient } from '../contracts/driver.js';
import type { ScannedTarget, ScanStep } from '../contracts/findings.js';
import { type Grant, grantFingerprint, targetKey } from '../contracts/grant.js';
import { PAUSED } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import { StoreConflict, type Write } from '../contracts/store.js';
import { enqueueScopes, enqueueTargets } from '../enqueue.js';
import { Assessor, rememberContents } from '../reconcile/assess.js';
import { risksOf } from '../reconcile/grants/review.js';
import type { Invocation } from '../reconcile/pass.js';
import { storeAliases, storedAlias } from '../records/alias.js';
import { blockOf } from '../records/control.js';
import { type Ledger, lastReadOf, ledgers } from '../records/ledger.js';
import { isSyncRequested, SCHEDULE_TAGS, type Schedule, schedules, type Watcher } from '../records/schedule.js';
import { type Scan, scanPages, scanPageTag, scopes, type WatchedScope } from '../records/scope.js';
import { skipCorrupt } from '../records/table.js';
import { unwatchTargets, type Watch, watchTargets } from '../records/watch-writes.js';
import { DAY, HOUR, soonMs } from '../timing.js';

// A scan lists the targets of a watched scope, a page at a time. It only says which to read: a pass decides the rest.

const MAX_ATTEMPTS = 6;
/** The waits add up to more than the minute in which a quota refills. */
const MAX_THROTTLED_ATTEMPTS = 10;
/** For each listing, temporary and lasting apart, since the end of a scan must know of every listing that had a gap. */
const GAPS_KEPT = 20;

/** Carries a scope's scan on for as long as the invocation has time. Of two workers, the one that commits first goes on. */
export async function scan(invocation: Invocation, key: string): Promise<void> {
  const { runtime, family, hasTime } = invocation;
  const { store, clock, settings } = runtime;
  const assessor = new Assessor(runtime, (run, { api }) => callCloud(runtime, run, { api }));
  const [row] = await scopes.getMany(store, [key], skipCorrupt);
  if (row?.value.family !== family) return;
  let { value: scope, version } = row;
  if (scope.state.is === 'unwatching') return endWatch(runtime, scope, version);
  while (scope.state.is === 'scanning' || isSyncRequested(scope)) {
    if (!hasTime()) return enqueueScopes(runtime, runtime.stopping?.aborted ? [] : [scope]);
    const state = scope.state.is === 'scanning' ? scope.state : firstPage(scope, invocation);
    const step = state.steps.at(-1);
    const { next, writes } = step
      ? await takeStep(
          { ...invocation, assessor, scope: { ...scope, due: clock.now() + settings.leaseMs } },
          state,
          step,
        )
      : await finishScan(runtime, scope, state);
    const [stored] = await store.commit([scopes.put(next, version), ...writes]).catch(unlessConflict);
    if (stored === undefined) return;
    [scope, version] = [next, stored];
  }
}

function firstPage({ asked, start }: WatchedScope, { control }: Invocation): Scan {
  const gaps = control.mode === 'paused' ? start.map(({ listing }) => ({ listing, cause: PAUSED.message })) : [];
  const steps = gaps.length > 0 ? [] : start.toReversed();
  return { is: 'scanning', answers: asked, steps, attempts: 0, pages: 0, targets: 0, listed: [], gaps };
}

interface Scanning extends Invocation {
  assessor: Assessor;
  scope: WatchedScope;
}

interface Stepped {
  next: WatchedScope;
  writes: Write[];
}

async function takeStep(scanning: Scanning, state: Scan, step: ScanStep): Promise<Stepped> {
  const { runtime, family, scope } = scanning;
  const { listing, api } = step;
  const cloud = await runtime.cloud(family);
  const alias = storedAlias(runtime.store);
  const page = await callCloud(runtime, async (call) => cloud.scan?.(scope.address, step, call, alias), { api });
  const rest = { ...state, steps: state.steps.slice(0, -1), attempts: 0 };
  if (page instanceof CloudError) {
    const attempts = page.failure === 'throttled' ? MAX_THROTTLED_ATTEMPTS : MAX_ATTEMPTS;
    const triesAgain = isTransient(page) && state.attempts < attempts;
    if (triesAgain) await runtime.clock.sleep(soonMs(state.attempts), runtime.stopping);
    const gap = { listing, cause: page.message, temporary: isTransient(page) || undefined };
    const alike = state.gaps.filter((each) => each.listing === listing && each.temporary === gap.temporary);
    const gaps = alike.length < GAPS_KEPT ? [...state.gaps, gap] : state.gaps;
    return {
      next: { ...scope, state: triesAgain ? { ...state, attempts: state.attempts + 1 } : { ...rest, gaps } },
      writes: [],
    };
  }
  const { found = [], next = [], aliases = [], places, contents = new Map() } = page ?? {};
  await storeAliases(runtime.store, aliases);
  await rememberContents(runtime, contents);
  const targets = await watchFound(scanning, listing, found);
  const after: Scan = {
    ...rest,
    steps: [...rest.steps, ...next.toReversed()],
    pages: state.pages + 1,
    targets: state.targets + targets.length,
    listed: unique([...state.listed, listing]),
  };
  const listed = { key: `${scope.key} ${state.pages}`, scope: scope.key, targets, places, at: runtime.clock.now() };
  return { next: { ...scope, state: after }, writes: [scanPages.put(listed, 'any')] };
}

/** Returns the keys of those that it has watched. */
async function watchFound(scanning: Scanning, listing: string, found: readonly ScannedTarget[]): Promise<string[]> {
  const { runtime, scope } = scanning;
  const { store } = runtime;
  const objects = unique(found.flatMap(({ declaredWith }) => declaredWith ?? []));
  const declared = new Set(
    (await schedules.getMany(store, objects, skipCorrupt)).flatMap((row) => row?.value.key ?? []),
  );
  const own = found.filter(({ declaredWith = '' }) => !declared.has(declaredWith));
  const others = found.filter(({ declaredWith = '' }) => declared.has(declaredWith));
  const keysOf = (some: readonly ScannedTarget[]): string[] => some.map(({ target }) => targetKey(target));
  await enqueueTargets(runtime, await unwatchTargets(runtime, scope.key, keysOf(others)));

  const rows = await ledgers.getMany(store, keysOf(own), skipCorrupt);
  const watches: Watch[] = [];
  for (const [index, { family, target, grants, identify, mayBeStale }] of own.entries()) {
    const ledger = rows[index]?.value;
    // An empty target needs no documents until something is granted there.
    if (!ledger && grants?.length === 0) continue;
    // What a current bulk read shows needs no check of its own.
    const besideBulkMs = mayBeStale ? DAY : 0;
    const by = { name: scope.key, listing, intervalMs: grants ? besideBulkMs : HOUR, inBulk: !!grants };
    const differs =
      !!grants &&
      (!ledger || !sameGrants(grants, ledger.live, identify) || (await isOutdated(scanning, family, ledger)));
    watches.push({ family, target, by, differs, newAfter: scope.baselines[listing] });
  }
  await watchTargets(runtime, watches);
  return watches.map(({ target }) => targetKey(target));
}

function sameGrants(left: Grant[], right: Grant[], identify = grantFingerprint): boolean {
  return sameJson(left.map(identify).sort(), right.map(identify).sort());
}

/** Whether a pass would judge the same findings differently, or has one left to remove. */
async function isOutdated({ runtime, assessor, control }: Scanning, family: string, ledger: Ledger): Promise<boolean> {
  const driver = (await runtime.cloud(family)).drivers.find(({ type }) => type === ledger.target.type);
  if (driver?.holds !== 'grants' || !ledger.review || lastReadOf(ledger).is !== 'read') return true;
  const rules = { control, guardrails: runtime.settings.guardrails };
  for (const { grant, assessment: before, risks } of ledger.review.findings.values()) {
    const assessment = await assessor.assess(driver, ledger.target, grant, 'daily');
    const isSame = sameJson({ ...assessment, until: 0 }, { ...before, until: 0 });
    const isBlocked = blockOf(control.blocks, grant.principal)?.everywhere;
    if (!isSame || isBlocked || !sameJson(risksOf({ grant, assessment }, rules), risks)) return true;
  }
  return false;
}

/** A listing proves no absence. So a target that it lacks is read, and dropped only once a read has shown nothing there. */
async function finishScan(runtime: Runtime, scope: WatchedScope, state: Scan): Promise<Stepped> {
  const { store, clock } = runtime;
  const keys = Array.from({ length: state.pages }, (_, page) => `${scope.key} ${page}`);
  const listed = new Set(
    (await scanPages.getMany(store, keys, skipCorrupt)).flatMap((row) => row?.value.targets ?? []),
  );
  const watcherOf = ({ watch }: Schedule): Watcher | undefined => watch?.by.find(({ name }) => name === scope.key);
  const isUnlisted = (schedule: Schedule): boolean =>
    !listed.has(schedule.key) && !state.gaps.some(({ listing }) => listing === watcherOf(schedule)?.listing);
  for await (const page of schedules.pages(store, { tags: [SCHEDULE_TAGS.watchedBy(scope.key)] })) {
    const unlisted = page.map(({ value }) => value).filter(isUnlisted);
    const rows = await ledgers.getMany(
      store,
      unlisted.map(({ key }) => key),
      skipCorrupt,
    );
    const gone = unlisted.filter((_, index) => isBare(rows[index]?.value));
    await enqueueTargets(
      runtime,
      await unwatchTargets(
        runtime,
        scope.key,
        gone.map(({ key }) => key),
      ),
    );
    const others = unlisted.flatMap((schedule): Watch[] => {
      const [by, { family, watch }] = [watcherOf(schedule), schedule];
      return by && watch && !gone.includes(schedule) ? [{ family, target: watch.target, by, differs: true }] : [];
    });
    await watchTargets(runtime, others);
  }
  const now = clock.now();
  // What an outage hid from a first scan must not pass for new at the next.
  const whole = state.listed.filter(
    (name) => !state.gaps.some(({ listing, temporary }) => temporary && listing === name),
  );
  const next: WatchedScope = {
    ...scope,
    state: { is: 'resting' },
    answered: state.answers,
    due: scope.asked > state.answers ? now : now + HOUR,
    baselines: { ...Object.fromEntries(whole.map((listing) => [listing, now])), ...scope.baselines },
    lastScan: { at: now, targets: state.targets, gaps: state.gaps },
  };
  return { next, writes: [] };
}

/** Google answers for a deleted project as for one that may not be read. */
function isBare(ledger: Ledger | undefined): boolean {
  const read = ledger && lastReadOf(ledger);
  return read?.is === 'failed' ? ['missing', 'denied'].includes(read.failure) : read?.is === 'read' && !ledger?.live[0];
}

async function endWatch(runtime: Runtime, { key }: WatchedScope, version: string): Promise<void> {
  const { store } = runtime;
  for await (const page of schedules.pages(store, { tags: [SCHEDULE_TAGS.watchedBy(key)] })) {
    const keys = page.map(({ value }) => value.key);
    await enqueueTargets(runtime, await unwatchTargets(runtime, key, keys), { routine: true });
  }
  for (const page of await scanPages.query(store, { tags: [scanPageTag(key)] }))
    await store.commit([scanPages.delete(page.value.key, page.version)]).catch(unlessConflict);
  await store.commit([scopes.delete(key, version)]).catch(unlessConflict);
}

/** Another worker got there first. */
function unlessConflict(error: unknown): string[] {
  if (error instanceof StoreConflict) return [];
  throw error;
}
