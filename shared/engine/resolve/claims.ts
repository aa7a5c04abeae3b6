import { unique } from '../../collections.js';
import { describeGrant, type GrantPattern, type Target, targetKey } from '../contracts/grant.js';
import type { ClaimDraft, GrantDraft } from '../contracts/kind.js';
import { type Outcome, Unresolved } from '../contracts/outcome.js';
import type { Claim, DeclaredGrant, UnresolvedClaim, Withdrawal } from '../records/resource.js';
import { DEFAULT_INTERVAL_MS, SECOND } from '../timing.js';

/** The pattern of an object, or of a grant of which nothing is known. */
export const ANYTHING: GrantPattern = {};

/** A claim gets its id once it is known whether it changed. */
export type NewClaim = Omit<Claim, 'id'>;

export interface ClaimTerms {
  /** The resource's claims so far, less those that it has withdrawn. */
  previous: readonly NewClaim[];
  pinned: Target | undefined;
  now: number;
  expiresAt: number | undefined;
  observeObjects: boolean;
  batch: string;
  /** That batch confirms the removal of undeclared grants, and is recent enough to have meant today's target. */
  confirms: boolean;
  /** The installation does not enforce. Claims left unresolved by that still hold removals once it does. */
  isDeferred: boolean;
}

export interface DraftResult {
  claim: NewClaim | undefined;
  problems: Outcome[];
  unresolved: UnresolvedClaim | undefined;
  stuck: UnresolvedClaim | undefined;
  /** Part of it did not resolve, and is as it last did. */
  isOutdated: boolean;
}

/** Turns what a kind resolved into a claim. Whatever did not resolve keeps what it last resolved to. */
export function claimOf(draft: ClaimDraft, isPrimary: boolean, terms: ClaimTerms): DraftResult {
  const previous = terms.previous.filter(({ target }) => target.type === draft.type);
  const last = previous.find((claim) => claim.slot === draft.slot && claim.isPrimary === isPrimary);
  const { target, foundAs } = targetOf(draft, last, terms.pinned);
  const here = target && previous.find((claim) => targetKey(claim.target) === targetKey(target));
  const kept = new Map((here ?? last)?.grants?.map((each) => [each.slot, each]));
  const grants = draft.grants?.flatMap((each) => declaredGrant(each, kept.get(each.slot)));
  const problems = problemsOf(draft, last, kept);
  const waits = ({ state }: Unresolved): boolean => state === 'waiting' || (terms.isDeferred && state === 'idle');
  const unresolved = unresolvedOf(draft, target, grants ?? [], waits);
  const stuck = draft.grants && unresolvedOf(draft, target, grants ?? [], (part) => !waits(part));
  const parts = [last && draft.target, ...(draft.grants ?? []).map(({ slot, grant }) => kept.has(slot) && grant)];
  const isOutdated = parts.some((part) => part instanceof Unresolved);
  if (!target) return { claim: undefined, problems, unresolved, stuck, isOutdated };

  const claim = {
    slot: draft.slot,
    target,
    foundAs,
    isPrimary,
    grants,
    since: here?.since ?? terms.now,
    spec: draft.spec instanceof Unresolved ? here?.spec : draft.spec,
    uses: unique([draft.uses, draft.target instanceof Unresolved ? last?.uses : []].flatMap((keys) => keys ?? [])),
    waitsFor: draft.waitsFor?.length ? draft.waitsFor : undefined,
    may: mayOf(draft, isPrimary, terms),
    exclusive: exclusivityOf(draft, { target, isPrimary }, last ?? here, terms),
    intervalMs: draft.intervalSeconds === undefined ? DEFAULT_INTERVAL_MS : draft.intervalSeconds * SECOND,
    expiresAt: grants && terms.expiresAt,
    status: last?.status,
  };
  return { claim, problems, unresolved, stuck, isOutdated };
}

function mayOf({ may, grants }: ClaimDraft, isPrimary: boolean, { observeObjects }: ClaimTerms): Claim['may'] {
  const isObserved = isPrimary && !grants && observeObjects;
  const { create = true, update = true, revokeOnEdit = true } = may ?? {};
  return isObserved ? { create: false, update: false, revokeOnEdit: false } : { create, update, revokeOnEdit };
}

/** A confirmation holds only for the target that its batch first resolved to, so a repointed manifest strips nothing. */
function exclusivityOf(
  { exclusive }: ClaimDraft,
  { target, isPrimary }: Pick<Claim, 'target' | 'isPrimary'>,
  last: NewClaim | undefined,
  { batch, confirms, observeObjects }: ClaimTerms,
): Claim['exclusive'] {
  // An object that is only observed owns nothing.
  if (!exclusive || (observeObjects && !isPrimary)) return undefined;
  const { roles = undefined, mayGo = undefined } = exclusive === 'target' ? {} : exclusive;
  const earlier = last?.exclusive?.batch === batch ? last : undefined;
  // For a claim that is new, the kind's own `mayGo` takes the place of the batch's confirmation.
  const isConfirmed = earlier
    ? !!earlier.exclusive?.isConfirmed && targetKey(earlier.target) === targetKey(target)
    : ((last ? undefined : mayGo) ?? confirms);
  return { roles, batch, isConfirmed };
}

function targetOf(
  { target }: ClaimDraft,
  last: NewClaim | undefined,
  pinned: Target | undefined,
): Partial<Pick<Claim, 'target' | 'foundAs'>> {
  if (target instanceof Unresolved) return last ?? {};
  return target.provisional && pinned ? { target: pinned, foundAs: targetKey(target) } : { target };
}

function declaredGrant(draft: GrantDraft, last: DeclaredGrant | undefined): DeclaredGrant[] {
  const { slot, grant, notBefore, uses, replaceExisting } = draft;
  if (!(grant instanceof Unresolved))
    return [{ slot, grant, notBefore: notBefore && problem(notBefore), uses, replaceExisting }];
  // The grant last resolved is kept. If that was still waiting, it now waits for the current reason.
  return last ? [{ ...last, notBefore: last.notBefore && problem(grant) }] : [];
}

function problemsOf(draft: ClaimDraft, last: NewClaim | undefined, kept: Map<string, DeclaredGrant>): Outcome[] {
  const ofGrants = (draft.grants ?? []).flatMap(({ slot, grant }) => {
    const earlier = kept.get(slot)?.grant;
    return grant instanceof Unresolved ? problem(grant, earlier && describeGrant(earlier)) : [];
  });
  const ofTarget = draft.target instanceof Unresolved ? [problem(draft.target, last?.target.name)] : [];
  return [...ofTarget, ...(draft.spec instanceof Unresolved ? [problem(draft.spec)] : []), ...ofGrants];
}

function problem({ state, reason, message }: Outcome, kept?: string): Outcome {
  return { state, reason, message: kept ? `${message} (keeping ${kept}, as last resolved)` : message };
}

/** The unresolved parts of a draft that `count`, which may yet turn out to be what is to be removed. */
function unresolvedOf(
  draft: ClaimDraft,
  target: Target | undefined,
  known: DeclaredGrant[],
  counts: (part: Unresolved) => boolean,
): UnresolvedClaim | undefined {
  const waits = (part: unknown): boolean => part instanceof Unresolved && counts(part);
  const { type, targetEndsWith } = draft;
  const patterns = draft.grants?.flatMap((each) => (waits(each.grant) ? [each.known ?? ANYTHING] : [])) ?? [ANYTHING];
  if (waits(draft.target) || target?.provisional)
    return { type, targetEndsWith, grants: known.map(({ grant }) => grant), patterns };
  const isPartial = target && !(draft.target instanceof Unresolved) && draft.grants && patterns.length > 0;
  return isPartial ? { type, target: targetKey(target), grants: [], patterns } : undefined;
}

/**
 * What a change from `before` to `after` withdraws. `isEdited` is true if the manifest dropped the grant, and false if
 * a reference now resolves differently.
 */
export function withdrawnBy(
  before: readonly NewClaim[],
  after: readonly NewClaim[],
  withdrawalOf: (claim: NewClaim, isEdited: boolean) => Withdrawal,
): NewClaim[] {
  return before.flatMap((claim) => {
    const onSameTarget = after.filter(({ target }) => targetKey(target) === targetKey(claim.target));
    const stays = new Set(onSameTarget.flatMap(({ grants = [] }) => grants.map(({ grant }) => grant.key)));
    const going = claim.grants?.filter(({ grant }) => !stays.has(grant.key));
    const same = after.find(({ slot }) => slot === claim.slot);
    const withdrawn = (grants: DeclaredGrant[] | undefined, isEdited: boolean): NewClaim[] =>
      grants?.length === 0 ? [] : [{ ...claim, grants, withdrawal: withdrawalOf(claim, isEdited), status: undefined }];
    if (!going) return onSameTarget.length > 0 ? [] : withdrawn(undefined, !same);
    const slots = new Set(same?.grants?.map(({ slot }) => slot));
    const moved = going.filter(({ slot }) => slots.has(slot));
    const dropped = going.filter(({ slot }) => !slots.has(slot));
    return [...withdrawn(dropped, true), ...withdrawn(moved, false)];
  });
}
