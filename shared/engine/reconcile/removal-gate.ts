import { expiryOf } from '../../manifest/manifest.js';
import { type Grant, type Target, targetKey } from '../contracts/grant.js';
import { awaitsBatch, type Outcome } from '../contracts/outcome.js';
import { MAX_QUERY_TAGS } from '../contracts/store.js';
import type { Ledger } from '../records/ledger.js';
import {
  isSettled,
  nameOf,
  RESOURCE_TAGS,
  type Resource,
  resources,
  usesOf,
  type Withdrawal,
} from '../records/resource.js';
import type { CorruptDocument } from '../records/table.js';
import { stillUsedBy } from '../resolve/dependents.js';
import {
  asUnresolved,
  hasExpired,
  mayOverlap,
  mayShareTarget,
  type Pending,
  pendingOf,
  pendingTags,
} from '../resolve/pending.js';
import { DEFAULT_INTERVAL_MS, soonMs } from '../timing.js';
import { type Claimant, claimantsIn } from './claimants.js';
import type { Pass } from './pass.js';

/** Leaves room for the gate's other tags, since only one query is one snapshot. */
const MAX_NAMES = MAX_QUERY_TAGS - 10;

/** What may hold a removal back: one query's resources, and what those would claim. */
export interface Gate {
  at: number;
  pending: Pending[];
  /** The resources that rely on the target, or name the same object. */
  dependents: Resource[];
  unreadable: string[];
}

/** A grant, or with none the object itself, that nothing declares any more. */
export interface Removal {
  target: Target;
  /** The grant as declared, and under the cloud's spellings. */
  grants?: Grant[] | undefined;
  withdrawals: readonly Withdrawal[];
  /** When those of its declarations that have expired did so. */
  expiries?: number[];
  /** When it was found, if nobody ever declared it. Then any stored declaration may hold it, even a stuck one. */
  foundAt?: number | undefined;
}

/** The claimants are read again in the same query, so each declaration is either among them or pending. */
export async function readGate(
  { runtime, family, lease, control, driver }: Pass,
  earlier: readonly Claimant[],
): Promise<{ gate: Gate; claimants: Claimant[]; unreadable: string[] }> {
  const { key } = lease.ledger;
  const names = [key, ...new Set(earlier.flatMap(({ claim }) => claim.foundAs ?? []))].slice(0, MAX_NAMES);
  const near = [RESOURCE_TAGS.claims(key), ...names.map(RESOURCE_TAGS.uses)];
  const at = runtime.clock.now();
  const findings = [...(lease.ledger.review?.findings.values() ?? [])];
  const removesFindings = findings.some(({ state }) => state.is === 'removable' || state.is === 'revoking');
  const stuck = removesFindings || (driver.holds === 'grants' && driver.holdsOne) ? [RESOURCE_TAGS.hasProblems] : [];
  const corrupt: CorruptDocument[] = [];
  const rows = await resources.tagged(runtime.store, [...near, ...stuck, ...pendingTags(family)], (each) =>
    corrupt.push(each),
  );
  const unreadable = (among: string[]): string[] =>
    corrupt.filter(({ tags }) => tags.some((tag) => among.includes(tag))).map(({ message }) => message);
  const found = rows.map(({ value }) => value);
  const relies = (claim: Claimant['claim']): boolean =>
    usesOf(claim).includes(key) || names.includes(provisionalName(claim) ?? '');
  const gate = {
    at,
    pending: await pendingOf(runtime, family, found),
    dependents: found.filter(({ claims }) => claims.some(relies)),
    unreadable: unreadable(near),
  };
  return { gate, claimants: claimantsIn(rows, key, control.mode), unreadable: unreadable([RESOURCE_TAGS.claims(key)]) };
}

/** A withdrawal waits for the batch of the event that caused it. That needs no snapshot. */
export function heldByBatch(withdrawals: readonly Pick<Withdrawal, 'batch' | 'request'>[]): Outcome | undefined {
  const incomplete = withdrawals.find(({ batch }) => batch.is === 'incomplete');
  return incomplete && awaitsBatch(incomplete.request.batch);
}

/** Make before break: it waits for an unresolved claim that came first and may turn out to be the same. */
export function heldByUnresolvedClaim(
  { pending, unreadable }: Gate,
  removal: Removal,
  now: number,
): Outcome | undefined {
  if (unreadable[0])
    return held('stuck', `Nothing is removed here while a resource that may need it cannot be read. ${unreadable[0]}`);
  const removed = asUnresolved({ target: removal.target, grants: removal.grants?.map((grant) => ({ grant })) });
  const holder = pending.find(({ resource, claims, unresolved }) => {
    if (claims.some((claim) => (claim.expiresAt ?? Infinity) > now && mayOverlap(asUnresolved(claim), removed)))
      return true;
    const mayBeSame = unresolved === 'unknown' || unresolved.some((claim) => mayOverlap(claim, removed));
    return mayBeSame && (isOfBatch(resource, removal) || resource.firstStored.at <= withdrawnAt(removal));
  });
  const mayBeSame = ({ resource }: Pending): boolean =>
    !hasExpired(resource, now) && !!resource.resolved.stuck?.some((claim) => mayOverlap(claim, removed));
  const found = holder ?? (removal.foundAt === undefined ? undefined : pending.find(mayBeSame));
  return found && waitsFor(holder ? 'waiting' : 'stuck', found, 'has resolved, since that may declare the same');
}

/** On a target that holds one grant, a removal waits while a replacement may still resolve, or one of its batch is stuck. */
export function heldBySuccessor({ pending }: Gate, removal: Removal): Outcome | undefined {
  const place = asUnresolved({ target: removal.target });
  const isHere = ({ resource, claims, unresolved }: Pending): boolean =>
    claims.some((claim) => !claim.withdrawal && targetKey(claim.target) === place.target) ||
    (isOfBatch(resource, removal) &&
      unresolved !== 'unknown' &&
      unresolved.some((each) => mayShareTarget(each, place)));
  const coming = pending.find(isHere);
  const stuck = pending.find(
    ({ resource }) => isOfBatch(resource, removal) && resource.resolved.stuckOn.includes(place.type),
  );
  const successor = coming ?? stuck;
  return successor && waitsFor(coming ? 'waiting' : 'stuck', successor, 'has resolved, since that may replace it');
}

/** A grant that relies on these, as an association does on its policy's rules, keeps them until it has gone itself. */
export function heldByWithdrawnDependent(
  { dependents, pending }: Gate,
  { target, withdrawals }: Removal,
): Outcome | undefined {
  const key = targetKey(target);
  const dependent = dependents.find((stored) => {
    const { claims } = pending.find(({ resource }) => resource.key === stored.key)?.resource ?? stored;
    return claims.some((claim) => claim.withdrawal && usesOf(claim).includes(key));
  });
  if (!dependent || withdrawals.length === 0) return undefined;
  const message = `Its withdrawal waits until that of ${nameOf(dependent)}, which relies on it, has finished`;
  return held(isSettled(dependent) ? 'stuck' : 'waiting', message);
}

/** An object stays while others use it, or name it and still remember an earlier object of that name. */
export function heldByDependent(
  { dependents, pending }: Gate,
  { target }: Removal,
  own: readonly string[],
): Outcome | undefined {
  const key = targetKey(target);
  const others = dependents.filter((dependent) => !own.includes(dependent.key));
  const [inUse] = stillUsedBy(
    others.filter(({ claims }) => claims.some((claim) => remainingUses(claim).includes(key))),
  );
  const remembers = (claim: Claimant['claim']): boolean =>
    provisionalName(claim) !== undefined && !claim.withdrawal && claim.status?.outcome.state !== 'stuck';
  const namesake = others.find(({ claims }) => claims.some(remembers));
  const coming = pending.find(({ claims }) => claims.some((claim) => !claim.withdrawal && usesOf(claim).includes(key)));
  const obstacle =
    inUse ??
    heldByOwnGrants(
      dependents.filter((each) => own.includes(each.key)),
      key,
    );
  if (obstacle) return obstacle;
  if (coming) return waitsFor('waiting', coming, 'has resolved, since that uses it');
  return namesake && waitsFor('waiting', { resource: namesake }, 'has been checked, since that has the same name');
}

/** The grants that an object's own manifest declared on it go first. */
function heldByOwnGrants(own: readonly Resource[], key: string): Outcome | undefined {
  const left = own.flatMap(({ claims }) => claims).filter((claim) => claim.grants && claim.uses.includes(key));
  if (left.length === 0) return undefined;
  const isStuck = left.every(({ id, status }) => status?.of === id && status.outcome.state !== 'waiting');
  return { state: isStuck ? 'stuck' : 'waiting', reason: 'Deleting', message: 'Its deletion waits for its own grants' };
}

/** If a withdrawn claim is stuck on one grant, the objects that only its revoked grants used may be deleted. */
function remainingUses({ id, uses, grants, withdrawal, status }: Claimant['claim']): string[] {
  const revoked = withdrawal && status?.of === id && status.outcome.state !== 'waiting' ? status.unapplied : [];
  return usesOf({ uses, grants: grants?.filter(({ grant }) => !revoked.includes(grant.key)) });
}

/** The name by which a claim has found its object or, if it is paused, would look for it. */
function provisionalName({ foundAs, target, status }: Claimant['claim']): string | undefined {
  return foundAs ?? (target.provisional && status?.outcome.reason === 'Paused' ? targetKey(target) : undefined);
}

/** When to try a held removal again: soon if what holds it is under way, and as soon as that may have expired. */
export function heldUntil(
  { now, ledger, gate }: { now: number; ledger: Ledger; gate?: Gate | undefined },
  { state }: Outcome,
): number {
  const retryAt = now + (state === 'waiting' ? soonMs(ledger.attempts) : DEFAULT_INTERVAL_MS);
  const expiries = (gate?.pending ?? []).flatMap(({ resource }) => expiryOf(resource.manifest) ?? []);
  return expiries.reduce((first, at) => (at > now ? Math.min(first, at) : first), retryAt);
}

function isOfBatch({ request, firstStored }: Pending['resource'], { withdrawals }: Removal): boolean {
  const batches = [firstStored.batch, ...(firstStored.since ?? []), request.batch];
  return withdrawals.some((withdrawal) => batches.includes(withdrawal.request.batch));
}

/** Where that is not on record, every declaration counts as earlier. */
function withdrawnAt({ withdrawals, expiries = [] }: Removal): number {
  const times = withdrawals.map(({ batch }) => (batch.is === 'complete' ? batch.since : undefined) ?? Infinity);
  return times.length + expiries.length === 0 ? Infinity : Math.max(...times, ...expiries);
}

function waitsFor(state: Outcome['state'], { resource }: Pick<Pending, 'resource'>, until: string): Outcome {
  return held(
    state,
    `Its withdrawal waits until ${nameOf(resource)} ${until}. To end the wait, see that resource's status, and mend or delete it`,
  );
}

function held(state: Outcome['state'], message: string): Outcome {
  return { state, reason: 'Held', message };
}
