import { groupBy } from '../collections.js';
import type { Scope } from '../engine/contracts/findings.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { enqueueScopes, enqueueTargets } from '../engine/enqueue.js';
import { storedAlias } from '../engine/records/alias.js';
import { commitWithHistory } from '../engine/records/history-writes.js';
import { isSyncRequested, schedules } from '../engine/records/schedule.js';
import { scopes, type WatchedScope } from '../engine/records/scope.js';
import { retryOnConflict } from '../engine/records/table.js';
import { unwatchTargets } from '../engine/records/watch-writes.js';
import { rfc3339 } from '../engine/timing.js';
import { UserError } from '../errors.js';
import type { Origin } from '../manifest/manifest.js';
import { gapsOfScope } from './coverage.js';
import { isNew, listFindings } from './findings.js';
import type { Installation } from './installation.js';
import { storedManifests } from './subjects.js';
import { scanProgress } from './sync.js';
import type { UnreadTarget } from './unread.js';
import { type WaitOptions, waitUntil } from './wait.js';

/** Times are RFC 3339. */
export interface ScopeView {
  scope: string;
  since: string;
  /** Whether a scan is under way. */
  scanning: boolean;
  /** When the last scan ended, and how many targets with grants it listed. */
  lastScan: { time: string; targets: number } | undefined;
  notCovered: UnreadTarget[];
}

export interface WatchReport {
  /** The scan ended, and could list something. */
  succeeded: boolean;
  timedOut: boolean;
  scope: ScopeView | undefined;
  /** Of the whole installation. */
  findings: { high: number; low: number; new: number };
  notCovered: UnreadTarget[];
}

type Operator = WaitOptions & Origin;

export async function listScopes({ store }: Runtime): Promise<ScopeView[]> {
  return (await scopes.all(store)).filter(({ state }) => state.is !== 'unwatching').map(viewOf);
}

function viewOf(scope: WatchedScope): ScopeView {
  const { key, since, lastScan } = scope;
  return {
    scope: key,
    since: rfc3339(since),
    scanning: isSyncRequested(scope),
    lastScan: lastScan && { time: rfc3339(lastScan.at), targets: lastScan.targets },
    notCovered: gapsOfScope(scope),
  };
}

export async function scopeOf(
  { registry, settings, store }: Runtime,
  text: string,
): Promise<Scope & { family: string }> {
  const list = storedManifests(store);
  for (const family of registry.families) {
    const scope = await family.scope?.(text, { alias: storedAlias(store), list });
    if (scope && settings.families.includes(family.name)) return { ...scope, family: family.name };
    if (scope)
      throw new UserError(`The ${family.name} family is switched off in this installation. Switch it on first.`);
  }
  throw new UserError(
    `"${text}" is not a scope. Give organizations/1000, folders/1001, projects/acme-prod or arn:aws:iam::111122223333:root.`,
  );
}

/** Has a scope scanned now and hourly, and waits until what the scan lists has been read. */
export async function watch(installation: Installation, text: string, options: Operator): Promise<WatchReport> {
  const { runtime } = installation;
  const { name: key, family, address, steps: start } = await scopeOf(runtime, text);
  await retryOnConflict(runtime, async () => {
    const now = runtime.clock.now();
    const row = await scopes.get(runtime.store, key);
    const kept = row?.value.state.is === 'unwatching' ? undefined : row?.value;
    const before = kept ?? { since: now, state: { is: 'resting' } as const, asked: 0, answered: 0, baselines: {} };
    // A scan that was cut short goes on where it was.
    const asked = before.answered + 1;
    const scope = {
      ...before,
      key,
      family,
      address,
      start,
      asked: Math.max(asked, before.asked),
      due: now + runtime.settings.leaseMs,
    };
    await commitWithHistory(runtime, [scopes.put(scope, row?.version)], kept ? [] : [eventOf('watched', key, options)]);
  });
  await enqueueScopes(runtime, [{ key, family }]);
  const finished = await waitUntil(installation, options, () => scanProgress(installation));
  const scope = (await scopes.get(runtime.store, key))?.value;
  const { findings, notCovered } = await listFindings(runtime);
  const high = findings.filter(({ severity }) => severity === 'high').length;
  return {
    succeeded: finished && Object.keys(scope?.baselines ?? {}).length > 0,
    timedOut: !finished,
    scope: scope && viewOf(scope),
    findings: { high, low: findings.length - high, new: findings.filter(isNew).length },
    notCovered,
  };
}

function eventOf(action: 'watched' | 'unwatched', name: string, { actor, reason, ref }: Operator) {
  return { action, cause: 'operator', actor, reason, ref, resources: [] as string[], message: name } as const;
}

/** Ends a watch, and drops the findings that only it gave. With no scope it ends all, those of declared objects too. */
export async function unwatch(
  installation: Installation,
  text: string | undefined,
  options: Operator,
): Promise<{ unwatched: string[]; timedOut: boolean }> {
  const { runtime } = installation;
  const name = text === undefined ? undefined : (await scopeOf(runtime, text)).name;
  const ending = (await scopes.all(runtime.store)).filter(({ key }) => !name || key === name || key === text);
  if (name && ending.length === 0) throw new UserError(`${name} is not watched. To list what is, run holdfast watch.`);
  for (const { key } of ending) {
    const due = runtime.clock.now() + runtime.settings.leaseMs;
    await scopes.update(runtime, key, (stored) => stored && { ...stored, state: { is: 'unwatching' }, due });
    await commitWithHistory(runtime, [], [eventOf('unwatched', key, options)]);
  }
  await enqueueScopes(runtime, ending);
  if (!name) await unwatchParts(runtime);
  const finished = await waitUntil(installation, options, () => scanProgress(installation));
  return { unwatched: ending.map(({ key }) => key), timedOut: !finished };
}

async function unwatchParts(runtime: Runtime): Promise<void> {
  const watches = (await schedules.all(runtime.store)).flatMap(({ key, watch: mark }) =>
    (mark?.by ?? []).flatMap(({ name, listing }) => (listing === undefined ? { key, name } : [])),
  );
  for (const [name, own] of groupBy(watches, (each) => each.name)) {
    const keys = own.map(({ key }) => key);
    await enqueueTargets(runtime, await unwatchTargets(runtime, name, keys));
  }
}
