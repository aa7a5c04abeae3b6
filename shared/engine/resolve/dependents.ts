import { listSome } from '../../collections.js';
import { targetKey } from '../contracts/grant.js';
import type { Outcome } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import { updateWithRenewals } from '../records/renewal.js';
import {
  isDeleted,
  isOpen,
  isSettled,
  nameOf,
  RESOURCE_TAGS,
  type Resource,
  resources,
  watchKeys,
} from '../records/resource.js';
import { reopen, reopened, type Update, updateResources, visibleState } from '../records/resource-writes.js';
import { type CorruptDocument, skipCorrupt } from '../records/table.js';
import { retryOf } from './resolve.js';

/**
 * Follows up on resources that were just written: resolves the pointers among them, and opens whatever depends on a
 * change. It needs no cloud, so the ingress functions do it too. Returns all that are now open.
 */
export async function notifyDependents(runtime: Runtime, written: readonly Resource[]): Promise<Resource[]> {
  const latest = new Map(written.map((resource) => [resource.key, resource]));
  const pointers = [...latest.values()].filter((each) => isOpen(each) && !each.family);
  for (const each of await resolvePointers(runtime, pointers)) latest.set(each.key, each);
  const changed = [...latest.values()].filter(({ unnotified }) => unnotified);

  const watchers = await resources.tagged(runtime.store, changed.flatMap(watchKeys).map(RESOURCE_TAGS.watches));
  // A grant that the cloud refused for want of an object need not sit out its back-off once the object is there.
  const made = changed.flatMap(({ outputs, claims }) => (outputs ? claims.map(({ target }) => targetKey(target)) : []));
  const users = await resources.tagged(runtime.store, made.map(RESOURCE_TAGS.uses));
  const failing = users.filter(({ value }) => value.status && value.status.outcome.state !== 'ready');
  const needs = new Map<string, 'resolve' | 'recheck'>([
    ...watchers.map(({ value }) => [value.key, 'resolve'] as const),
    ...failing.map(({ value }) => [value.key, 'recheck'] as const),
  ]);
  // Those that are open already are written too, which fails any worker that read the old state.
  const change: Update['change'] = (stored, key) => reopened(stored, needs.get(key) ?? 'resolve');
  // Nothing is ordered here, so a corrupt renewal need not stop this, or the sweep with it.
  const opened = await updateWithRenewals(runtime, [...needs.keys()], { change }, skipCorrupt);
  const told = new Map(changed.map((each) => [each.key, visibleState(each)]));
  await updateResources(runtime, [...told.keys()], (stored, key) =>
    stored?.unnotified && visibleState(stored) === told.get(key) ? { ...stored, unnotified: false } : undefined,
  );
  for (const each of opened) latest.set(each.key, each);
  return [...latest.values()].filter((each) => each.family && isOpen(each));
}

/** A pointer has no claims to resolve, but its deletion waits for those who use it. */
async function resolvePointers(runtime: Runtime, pointers: readonly Resource[]): Promise<Resource[]> {
  const problems = new Map<string, Outcome[]>();
  for (const { key } of pointers.filter(isDeleted)) {
    const corrupt: CorruptDocument[] = [];
    const users = await resources.tagged(runtime.store, [RESOURCE_TAGS.uses(key)], (each) => corrupt.push(each));
    const unreadable = corrupt.map(({ message }) => ({ state: 'stuck', reason: 'Deleting', message }) as const);
    problems.set(key, [...unreadable, ...stillUsedBy(users.map(({ value }) => value))]);
  }
  const keys = pointers.map(({ key }) => key);
  return updateResources(runtime, keys, (stored, key) => {
    // Whoever deleted it meanwhile, or made it declare access, follows up on that.
    if (!stored || stored.family || !isOpen(stored) || isDeleted(stored) !== problems.has(key)) return undefined;
    const own = problems.get(key) ?? [];
    const retry = retryOf(stored.resolved, own, runtime.clock.now());
    const resolved = { ...stored.resolved, generation: stored.generation, problems: own, retry };
    return { ...stored, needs: 'nothing', backlog: [], resolved };
  });
}

/** Why an object or a pointer that these resources use cannot be deleted yet, if there are any. */
export function stillUsedBy(users: readonly Resource[]): Outcome[] {
  if (users.length === 0) return [];
  // One that is stuck is opened for each retry, which is no sign that it is leaving.
  const isStuck = (user: Resource): boolean =>
    !isDeleted(user) && user.status?.generation === user.generation && user.status.outcome.state === 'stuck';
  const staying = users.filter((user) => isSettled(user) || isStuck(user));
  if (staying.length === 0)
    return [{ state: 'waiting', reason: 'Deleting', message: `Its deletion waits for ${listSome(users.map(nameOf))}` }];
  const message = `It is still used by ${listSome(staying.map(nameOf))}, and will be deleted once nothing uses it. Delete or edit those, or apply its manifest again to keep it`;
  return [{ state: 'stuck', reason: 'Deleting', message }];
}

/** Opens the deletions that await these keys, and returns them. */
export async function wakeDeletions(runtime: Runtime, keys: readonly string[]): Promise<Resource[]> {
  const waiting = await resources.tagged(runtime.store, keys.map(RESOURCE_TAGS.awaits));
  return reopen(
    runtime,
    waiting.map(({ value }) => value),
    'recheck',
  );
}
