import { uniqueBy } from '../../collections.js';
import { sameJson } from '../../json.js';
import { expiryOf } from '../../manifest/manifest.js';
import { type Grant, type GrantPattern, type Target, targetKey } from '../contracts/grant.js';
import type { Runtime } from '../contracts/runtime.js';
import {
  isOpen,
  RESOURCE_TAGS,
  type Resource,
  resources,
  type UnresolvedClaim,
  watchKeys,
} from '../records/resource.js';
import { updateResources } from '../records/resource-writes.js';
import { ANYTHING, type NewClaim } from './claims.js';
import { NOT_ASKED, noLookUps, ResolveCache } from './context.js';
import { type Draft, resolveResource } from './resolve.js';

/** Of more open resources than this, the rest count as declaring anything. */
const MAX_PREVIEWS = 500;

/** A stored resource that may declare more than its stored claims say. */
export interface Pending {
  /** As it stands or, if it is open, as it would without asking the cloud. */
  resource: Draft;
  /** Claims that have yet to be stored. */
  claims: NewClaim[];
  unresolved: UnresolvedClaim[] | 'unknown';
}

/** One query for these tags finds every pending resource of a family, or the change that is about to open it. */
export function pendingTags(family: string): string[] {
  return [RESOURCE_TAGS.open(family), RESOURCE_TAGS.unresolved(family), RESOURCE_TAGS.unnotified];
}

/** What the resources that such a query found may declare. It reads the store, and neither writes nor asks the cloud. */
export async function pendingOf(runtime: Runtime, family: string, found: readonly Resource[]): Promise<Pending[]> {
  const changed = found.filter(({ unnotified }) => unnotified).flatMap(watchKeys);
  const dependents = (await resources.tagged(runtime.store, changed.map(RESOURCE_TAGS.watches))).map(
    (row) => row.value,
  );
  const stale = new Set([...dependents, ...found.filter(isOpen)].map(({ key }) => key));
  const ofFamily = uniqueBy([...dependents, ...found], ({ key }) => key)
    .filter((each) => each.family === family)
    .sort((a, b) => a.firstStored.at - b.firstStored.at);
  const sources = { cache: new ResolveCache(runtime), lookUps: noLookUps(NOT_ASKED), mode: 'enforce' } as const;
  let previews = 0;
  return Promise.all(
    ofFamily.map(async (stored): Promise<Pending> => {
      const isStale = stale.has(stored.key);
      // A deleted resource's backlog ends with its delete, so anything before that may be a spec.
      const declares = stored.life.is === 'declared' || stored.backlog.length > 1;
      if (isStale && declares && ++previews > MAX_PREVIEWS)
        return { resource: stored, claims: [], unresolved: 'unknown' };
      const resource = isStale ? await resolveResource(stored, sources) : stored;
      const isNew = (claim: NewClaim): boolean => declares && !stored.claims.some((each) => each === claim);
      const unresolved = [
        ...(isStuckObject(stored) || hasExpired(stored, runtime.clock.now()) ? [] : resource.resolved.unresolved),
        ...resource.resolved.replaced,
      ];
      return { resource, claims: resource.claims.filter(isNew), unresolved };
    }),
  );
}

/** An object under its provisional name is unresolved until it is found, but not while nothing will find it. */
function isStuckObject(resource: Resource): boolean {
  return resource.claims.some(({ id, target, status, withdrawal }) => {
    const outcome =
      target.provisional && !withdrawal && !isOpen(resource) && status?.of === id ? status.outcome : undefined;
    return outcome?.state === 'stuck' || outcome?.state === 'idle';
  });
}

export function hasExpired({ manifest }: Pick<Resource, 'manifest'>, now: number): boolean {
  return (expiryOf(manifest) ?? Infinity) <= now;
}

/** A resolved claim, in the form in which claims are compared. */
export function asUnresolved({
  target,
  grants,
}: {
  target: Target;
  grants?: { grant: Grant }[] | undefined;
}): UnresolvedClaim {
  const known = grants?.map(({ grant }) => grant);
  return { type: target.type, target: targetKey(target), grants: known ?? [], patterns: known ? [] : [ANYTHING] };
}

export function mayShareTarget(left: UnresolvedClaim, right: UnresolvedClaim): boolean {
  if (left.type !== right.type) return false;
  if (left.target && right.target) return left.target === right.target;
  const [a = '', b = ''] = [left, right].map(({ target, targetEndsWith }) => (target ?? targetEndsWith)?.toLowerCase());
  return a.endsWith(b) || b.endsWith(a);
}

/** Whether no known value of a target, a role, a condition or a member tells the two apart. */
export function mayOverlap(left: UnresolvedClaim, right: UnresolvedClaim): boolean {
  const mayBeSame = (a: GrantPattern, b: GrantPattern): boolean => {
    if (a.key && b.key) return a.key === b.key;
    return !a.role || !b.role || (a.role === b.role && sameJson(a.condition?.expression, b.condition?.expression));
  };
  if (!mayShareTarget(left, right)) return false;
  const others = [...right.grants, ...right.patterns];
  return [...left.grants, ...left.patterns].some((one) => others.some((other) => mayBeSame(one, other)));
}

/**
 * A claim that is withdrawn before it resolved may have been holding another's withdrawal back. Whatever was
 * stored meanwhile, and may be the same grant, takes its place by counting as stored when it was.
 */
export async function backdateReplacements(runtime: Runtime, family: string, ended: readonly Draft[]): Promise<void> {
  if (ended.length === 0) return;
  const found = (await resources.tagged(runtime.store, pendingTags(family))).map(({ value }) => value);
  const replacements = new Map<string, number>();
  for (const { resource, claims, unresolved } of await pendingOf(runtime, family, found)) {
    const { at } = resource.firstStored;
    const declared = unresolved === 'unknown' ? [] : [...unresolved, ...claims.map(asUnresolved)];
    const earlier = ended.filter(({ firstStored, batch, resolved }) => {
      const isMeanwhile = firstStored.at < at && at <= ((batch.is === 'complete' && batch.since) || Infinity);
      return isMeanwhile && resolved.replaced.some((one) => declared.some((other) => mayOverlap(one, other)));
    });
    if (earlier.length > 0)
      replacements.set(resource.key, Math.min(...earlier.map(({ firstStored }) => firstStored.at)));
  }
  await updateResources(runtime, [...replacements.keys()], (stored, key) => {
    const at = replacements.get(key) ?? Infinity;
    return stored && at < stored.firstStored.at ? { ...stored, firstStored: { ...stored.firstStored, at } } : undefined;
  });
}
