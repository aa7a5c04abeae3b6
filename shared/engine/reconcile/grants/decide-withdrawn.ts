import { listSome } from '../../../collections.js';
import type { Mode } from '../../../manifest/manifest.js';
import { describeGrant } from '../../contracts/grant.js';
import { observing, PAUSED } from '../../contracts/outcome.js';
import { originOf } from '../../records/common.js';
import { strictest } from '../../records/control.js';
import { type Cause, type Change, type Entry, mayBeListed, stillInDoubt } from '../../records/ledger.js';
import type { Withdrawal } from '../../records/resource.js';
import { DEFAULT_INTERVAL_MS } from '../../timing.js';
import { isAbandoned, namesOf, withdrawalsOf } from '../claimants.js';
import { heldByBatch } from '../removal-gate.js';
import { newEntry, provedByRemnant } from './decide-declared.js';
import {
  type EntryEvent,
  type GrantCase,
  type GrantDecision,
  type GrantFacts,
  liveGrants,
  obstructed,
  SATISFIED,
  UNKNOWN,
} from './decision.js';
import { claimsDigest, declares, owedWithoutEntry } from './mentions.js';

/** Decides about a grant that nothing declares any more, or that is blocked. */
export function decideWithdrawn(facts: GrantFacts, all: GrantCase): GrantDecision {
  const current = { ...all, mentions: all.mentions.filter(({ effect }) => effect !== 'none') };
  const { block, remove, mentions } = current;
  const entry = current.entry ?? impliedEntry(facts, current);
  if (!entry) return SATISFIED;
  const ended = remove.length === 0 && alreadyGone(facts, current, entry);
  if (ended) return ended;

  const withdrawals = block ? [] : withdrawalsOf(mentions);
  const awaitsBatch = heldByBatch(withdrawals);
  if (awaitsBatch) return obstructed(awaitsBatch);
  const why = causeOf(current, entry);
  if (isLeftInPlace(facts, current, entry, withdrawals)) return { ...SATISFIED, events: [{ type: 'abandoned', why }] };

  const mode = modeOf(facts, current);
  if (mode === 'paused') return obstructed(PAUSED);
  if (!liveGrants(facts)) return UNKNOWN;
  const { grant, preexisting } = entry;
  const address = mentions.at(-1)?.claim.target.address ?? entry.address ?? facts.ledger.target.address;
  const change = {
    key: current.key,
    remove,
    why,
    address,
    uses: [],
    revokes: [{ grant, why }],
    claims: claimsDigest(mentions),
    ...aliasFlags(current, entry),
  };
  const decision = remove.length > 0 ? revoke(facts, current, entry, change) : makeSure(facts, current, entry, change);
  if (mode === 'enforce' || decision.state.is !== 'changing') return decision;
  const record = { action: 'observed', would: 'revoke', grant, preexisting, ...why } as const;
  return obstructed(observing(`revoke ${describeGrant(grant)}`), undefined, record);
}

/** Undefined if it has yet to be made sure that nothing of it is live. */
function alreadyGone(facts: GrantFacts, current: GrantCase, entry: Entry): GrantDecision | undefined {
  // Holdfast has never written a grant whose entry is only implied, so one read that lacks it is enough.
  if (!current.entry && liveGrants(facts)) return whileSpellingStays(facts, current, entry) ?? SATISFIED;
  return entry.state.is === 'revoked' ? gone(facts, current, entry) : undefined;
}

function aliasFlags(current: GrantCase, entry: Entry): Pick<Change, 'isBlockedByName' | 'isContested'> {
  return {
    isBlockedByName: isBlockedByName(current, entry) || undefined,
    isContested: current.contested.length > 0 || undefined,
  };
}

function isBlockedByName({ block }: GrantCase, { grant, spelling }: Entry): boolean {
  return !!block && !!spelling && block.principal === grant.principal;
}

/** Neither a withdrawal nor a block may read as finished while what may be the grant's spelling stays. */
function whileSpellingStays(facts: GrantFacts, current: GrantCase, entry: Entry): GrantDecision | undefined {
  const { contested, mentions } = current;
  const held = (message: string): GrantDecision => obstructed({ state: 'stuck', reason: 'Held', message });
  if (mentions.some(declares)) {
    const mayStay = isBlockedByName(current, entry) && mayBeListed(entry, liveGrants(facts) ?? facts.ledger.live);
    const message = `${describeGrant(entry.grant)} names an alias, whose main address may still have that role. Block the main address with --everywhere, and name it in the manifest or delete that`;
    return mayStay ? held(message) : undefined;
  }
  if (contested.length === 0) return undefined;
  if (isAbandoned(withdrawalsOf(mentions), entry.abandonedIn))
    return { ...SATISFIED, events: [{ type: 'abandoned', why: causeOf({ ...current, block: undefined }, entry) }] };
  return held(
    `${listSome(contested.map(describeGrant))} stays: it may be the cloud's spelling of a declared alias that a block has stopped. Name the main address in each manifest of that role that reports Blocked or Observing, or lift the block and let them enforce`,
  );
}

/** Its last owner still stands, and has expired. An earlier owner's abandonment does not outlast that. */
function hasRunOut({ now }: GrantFacts, { mentions }: GrantCase, { owners, expiresAt = Infinity }: Entry): boolean {
  return expiresAt <= now && mentions.some(({ claim, resource }) => !claim.withdrawal && owners.includes(resource.key));
}

/** What a guardrail allows only for a time cannot be abandoned, which would leave it for good. */
function isLeftInPlace(facts: GrantFacts, current: GrantCase, entry: Entry, withdrawals: Withdrawal[]): boolean {
  if (!isAbandoned(withdrawals, entry.abandonedIn) || hasRunOut(facts, current, entry)) return false;
  const { guardrails, now } = facts;
  const subject = { namespace: undefined, target: undefined, grant: entry.grant };
  const forGood = { ...subject, life: { from: now, until: undefined } };
  // The two answers differ only if a rule limits the grant's lifetime.
  return entry.expiresAt === undefined || guardrails.forbids(subject) === guardrails.forbids(forGood);
}

function impliedEntry(facts: GrantFacts, current: GrantCase): Entry | undefined {
  const owed = owedWithoutEntry(current);
  return owed && { ...newEntry(facts, current, owed), state: { is: 'confirmed' }, preexisting: !!current.block };
}

/** A block needs one enforcing manifest; a withdrawal needs all of its manifests to enforce. */
function modeOf({ control }: GrantFacts, { mentions, block }: GrantCase): Mode {
  const modes = mentions.map(({ mode }) => mode);
  return block && modes.includes('enforce') ? 'enforce' : strictest(control.mode, ...modes);
}

function revoke({ ledger: { target } }: GrantFacts, current: GrantCase, entry: Entry, change: Change): GrantDecision {
  const { remove, mentions, block, present } = current;
  const expiries = mentions.flatMap(({ expiresAt }) => expiresAt ?? []);
  const grants = [entry.grant, ...remove.filter(({ remnantOf }) => !remnantOf)];
  const removal = block ? undefined : { target, grants, withdrawals: withdrawalsOf(mentions), expiries };
  const hasLanded = present && entry.intent?.adds;
  const events: EntryEvent[] = hasLanded
    ? [{ type: 'confirmed', grant: entry.grant, address: entry.address }]
    : provedByRemnant(current);
  const requests = mentions.flatMap(({ resource, claim }) => [resource.request, claim.withdrawal?.request]);
  const confirm = [block, ...requests].flatMap((each) => each?.confirm ?? []);
  return {
    events,
    state: { is: 'changing', removal, confirm, change: { ...change, entry: current.entry ? undefined : entry } },
  };
}

/** Nothing of it is live, but a write in doubt may change that, and reads lag. */
function makeSure(facts: GrantFacts, current: GrantCase, entry: Entry, change: Change): GrantDecision {
  const { driver, observation, marginMs } = facts;
  const { grant, appeared = [], inDoubt, intent = change.why } = entry;
  // Only the answer to a write can show whether a member that appeared beside it is its spelling.
  if ('live' in observation && appeared.length > 0 && !current.block)
    return { state: { is: 'changing', change: { ...change, add: grant, revokes: [], why: intent } } };
  // Any write moves the etag, after which no write in doubt can land.
  if ('live' in observation && driver.writes === 'policy' && inDoubt) return { state: { is: 'changing', change } };
  const provenAt = entry.touchedAt + marginMs;
  if (observation.is !== 'none' && observation.at >= provenAt) return gone(facts, current, entry);
  const message = `${describeGrant(grant)} appears to be gone; that is confirmed once reads have had time to catch up`;
  return obstructed({ state: 'waiting', reason: 'Deleting', message }, provenAt);
}

function causeOf({ mentions, block }: GrantCase, entry: Entry): Cause {
  const resources = namesOf(mentions);
  if (block) return { cause: 'block', ...originOf(block), resources };
  const [last] = withdrawalsOf(mentions);
  if (last) return { cause: last.by === 'delete' ? 'delete' : 'apply', ...originOf(last.request), resources };
  return { cause: mentions.length > 0 ? 'expiry' : 'delete', actor: entry.intent?.actor, resources };
}

/** With no etag to rule it out, a write in doubt is looked for through a day of checks. */
function gone(facts: GrantFacts, current: GrantCase, entry: Entry): GrantDecision {
  const unfinished = whileSpellingStays(facts, current, entry);
  if (unfinished) return unfinished;
  const { mentions } = current;
  const { inDoubt, spelling } = entry;
  const { observation, driver, now } = facts;
  const readAt = observation.is !== 'none' && liveGrants(facts) ? observation.at : -Infinity;
  const mayStillLand = driver.writes === 'each' && stillInDoubt(inDoubt, readAt);
  // A blocked grant keeps its spelling, by which the block knows it. So does one whose spelling another declares.
  const isKept =
    spelling &&
    (mentions.some(declares) ||
      spelling.written.some(
        ({ key }) => liveGrants(facts)?.some((live) => live.key === key) && !facts.ledger.entries.has(key),
      ));
  const recheckAt = mayStillLand || !liveGrants(facts) ? now + DEFAULT_INTERVAL_MS : undefined;
  return { ...SATISFIED, events: [{ type: 'absent', isKept: !!recheckAt || !!isKept }], wakeAt: recheckAt };
}
