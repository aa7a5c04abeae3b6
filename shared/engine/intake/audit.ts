import { unique } from '../../collections.js';
import { targetKey } from '../contracts/grant.js';
import type { AuditHint, Family } from '../contracts/kind.js';
import type { Runtime } from '../contracts/runtime.js';
import { enqueueResources, enqueueTargets, requestScans } from '../enqueue.js';
import { storedAlias } from '../records/alias.js';
import { contents } from '../records/findings.js';
import { LEDGER_TAGS, ledgers } from '../records/ledger.js';
import { RESOURCE_TAGS, resources, usesOf } from '../records/resource.js';
import { followsCloud, reopen } from '../records/resource-writes.js';
import { awake, type Schedule, schedules } from '../records/schedule.js';
import { scopes } from '../records/scope.js';
import { watchTargets } from '../records/watch-writes.js';
import { HOUR, newId } from '../timing.js';

/** Enough for the entries that come while a pass or two runs. */
const HINT_BYTES_KEPT = 256 * 1024;
const GRANT_BYTES_KEPT = 20_000;
const MAX_TEXT_LENGTH = 300;

/** Makes the targets that an audit entry names due at once. Returns the reason if there is nothing to do. */
export async function takeHint(runtime: Runtime, entry: unknown): Promise<string | undefined> {
  const { registry, settings, store } = runtime;
  const families = registry.families.filter(({ name }) => settings.families.includes(name));
  const answers = await Promise.all(families.map((family) => family.audit(entry, storedAlias(store))));
  const hints = families.flatMap((family, index) => {
    const answer = answers[index];
    return answer && 'targets' in answer ? [{ ...answer, family }] : [];
  });
  if (hints.length === 0) {
    return (
      answers.find((answer) => answer !== undefined && 'ignored' in answer)?.ignored ??
      'it is not from a service that Holdfast manages'
    );
  }
  const own = settings.identities.map((identity) => registry.principal(identity) ?? identity);
  const foreign = hints.filter(({ principal }) => principal === undefined || !own.includes(principal));
  const reassessed = await forgetContents(
    runtime,
    hints.flatMap((hint) => hint.contents ?? []),
  );
  if (foreign.length + reassessed.length === 0) return "it is Holdfast's own write";

  const woken = [...reassessed];
  let scopesAndResources = 0;
  for (const hint of foreign) {
    scopesAndResources += (await followScopes(runtime, hint.family, hint)) + (await resolveAgain(runtime, hint));
    for (const key of await targetsOf(runtime, hint)) {
      const schedule = await schedules.update(runtime, key, (stored) => stored && withHint(runtime, stored, hint));
      if (schedule) woken.push(schedule);
    }
  }
  if (woken.length + scopesAndResources === 0)
    return `its target is not managed (${foreign.flatMap(({ targets }) => targets).join(', ') || 'none named'})`;
  await enqueueTargets(runtime, woken);
  for (const { key } of woken)
    runtime.log('INFO', `An audit entry names ${key}`, { event: 'audit', target: key, actor: foreign[0]?.actor });
  return undefined;
}

/** Findings that were judged by these roles or documents are judged again. Returns their targets. */
async function forgetContents(runtime: Runtime, names: readonly string[]): Promise<Schedule[]> {
  for (const name of names) await contents.update(runtime, name, (stored) => stored && { ...stored, until: 0 });
  const woken: Schedule[] = [];
  for (const { value } of await ledgers.tagged(runtime.store, names.map(LEDGER_TAGS.content))) {
    const revised = await schedules.update(
      runtime,
      value.key,
      (stored) => stored && awake(runtime, { ...stored, revision: newId(runtime) }),
    );
    if (revised) woken.push(revised);
  }
  return woken;
}

/** Has targets watched that no scan has come across yet. Returns how many scopes it has had scanned again. */
export async function followScopes(
  runtime: Runtime,
  family: Family,
  { within, targets, rescans }: Pick<AuditHint, 'within' | 'targets' | 'rescans'>,
): Promise<number> {
  const all = within || rescans ? await scopes.all(runtime.store) : [];
  const own = all.filter((scope) => scope.family === family.name && scope.state.is !== 'unwatching');
  const parent = within && own.length > 0 ? (await schedules.get(runtime.store, within))?.value : undefined;
  const around = own.filter(({ key }) => key === within || parent?.watch?.by.some(({ name }) => name === key));
  const rows = around.length > 0 ? await schedules.getMany(runtime.store, targets) : [];
  const watches = around.flatMap(({ key: name, address, baselines, lastScan }) =>
    targets.flatMap((key, index) => {
      const isKnown = rows[index]?.value.watch?.by.some((by) => by.name === name);
      const { target, listing = '', declaredWith } = (!isKnown && family.targetIn?.(address, key)) || {};
      const by = { name, listing, intervalMs: HOUR };
      const newAfter = baselines[listing] ?? lastScan?.at;
      return target ? [{ family: family.name, target, by, newAfter, declaredWith }] : [];
    }),
  );
  const objects = await schedules.getMany(
    runtime.store,
    watches.flatMap(({ declaredWith }) => declaredWith ?? []),
  );
  await watchTargets(
    runtime,
    watches.filter(({ declaredWith }) => !objects.some((row) => row && row.value.key === declaredWith)),
  );
  if (rescans) await requestScans(runtime, own);
  return rescans ? own.length : 0;
}

/** Returns how many resources it has opened. */
async function resolveAgain(runtime: Runtime, { resolves = [] }: AuditHint): Promise<number> {
  const users = (await resources.tagged(runtime.store, resolves.map(RESOURCE_TAGS.uses))).map(({ value }) => value);
  const opened = await reopen(
    runtime,
    users.filter((each) => followsCloud(runtime, each)),
    'resolve',
  );
  await enqueueResources(runtime, opened);
  return opened.length;
}

async function targetsOf({ store }: Runtime, { targets, usersOf = [] }: AuditHint): Promise<string[]> {
  const users = await resources.tagged(store, usersOf.map(RESOURCE_TAGS.uses));
  const claims = users
    .flatMap(({ value }) => value.claims)
    .filter((claim) => usesOf(claim).some((key) => usersOf.includes(key)));
  return unique([...targets, ...claims.map(({ target }) => targetKey(target))]);
}

/** Whoever can publish an entry can forge one, so what is kept of it is small and bounded. */
function withHint(
  runtime: Runtime,
  schedule: Schedule,
  { id, time, actor, grants, begun }: AuditHint,
): Schedule | undefined {
  const hint = {
    id: id.slice(0, MAX_TEXT_LENGTH),
    time: Math.min(time, runtime.clock.now()),
    begun: begun || undefined,
    actor: actor?.slice(0, MAX_TEXT_LENGTH),
    grants: grants?.length && grants.join().length < GRANT_BYTES_KEPT ? grants : undefined,
  };
  if (schedule.hints.some((known) => known.id === hint.id)) return undefined;
  const hints = [...schedule.hints, hint];
  while (JSON.stringify(hints).length > HINT_BYTES_KEPT) hints.shift();
  return awake(runtime, { ...schedule, hints });
}
