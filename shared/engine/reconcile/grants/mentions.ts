import { groupBy } from '../../../collections.js';
import { digest } from '../../../json.js';
import { mayAdopt } from '../../../manifest/manifest.js';
import { describeGrant, type Grant } from '../../contracts/grant.js';
import type { Subject } from '../../contracts/guardrails.js';
import { type Outcome, PAUSED, UP_TO_DATE } from '../../contracts/outcome.js';
import type { Block } from '../../records/control.js';
import type { Entry } from '../../records/ledger.js';
import { type DeclaredGrant, nameOf, type Resource } from '../../records/resource.js';
import { earliest, rfc3339 } from '../../timing.js';
import { type Claimant, ownsIn } from '../claimants.js';
import type { GrantFacts } from './decision.js';

/** One claimant's mention of one grant. */
export interface Mention extends Claimant, Omit<DeclaredGrant, 'slot'> {
  /**
   * `grant`: to be kept in place as far as the mode allows. `retain`: neither granted nor revoked.
   * `none`: it has no say. `withdraw`: no longer claimed, or expired.
   */
  effect: 'grant' | 'retain' | 'none' | 'withdraw';
  /** Why it is not simply granted. */
  outcome?: Outcome | undefined;
  /** Its claim's expiry, or the grant's earlier one where a guardrail withholds the claim. */
  expiresAt?: number | undefined;
  /** It keeps the grant in place without owning it, while the guardrails cannot tell whether it may. */
  isUndecided?: boolean | undefined;
}

/** Everything that the claims say of one grant. */
export interface GrantMentions {
  key: string;
  mentions: Mention[];
  block: Block | undefined;
}

/** Sorts all claims and entries by grant, and picks a winner among claims that cannot all hold. */
export function mentionsByGrant(facts: GrantFacts, live: ReadonlyMap<string, Grant>): GrantMentions[] {
  const { claimants, control, driver, ledger } = facts;
  const blocks = new Map<string | undefined, Block>(control.blocks.map((block) => [block.principal, block]));
  const all = claimants.flatMap((claimant) => {
    const { resource, row, claim, mode } = claimant;
    return (claim.grants ?? []).map((each) => ({
      resource,
      row,
      claim,
      mode,
      ...each,
      ...effectOf(facts, claimant, each, live),
    }));
  });
  const byKey = groupBy(driver.holdsOne ? pickOccupant(facts, all, live) : all, ({ grant }) => grant.key);
  return [...new Set([...byKey.keys(), ...ledger.entries.keys()])].map((key) => {
    const mentions = byKey.get(key) ?? [];
    const entry = ledger.entries.get(key);
    const spellings = [mentions[0]?.grant ?? entry?.grant, ...(entry?.spelling?.written ?? [])];
    const block = spellings.map((grant) => blocks.get(grant?.principal)).find((each) => each);
    return { key, block, mentions: driver.differences ? pickContent(facts, mentions) : mentions };
  });
}

type Effect = Pick<Mention, 'effect' | 'outcome' | 'expiresAt' | 'isUndecided'>;

function effectOf(
  facts: GrantFacts,
  claimant: Claimant,
  { grant, notBefore }: DeclaredGrant,
  live: ReadonlyMap<string, Grant>,
): Effect {
  const { claim, resource, mode } = claimant;
  if (claim.withdrawal) return withdrawn(facts, claimant, grant);
  const { expiresAt } = claim;
  if (expiresAt !== undefined && expiresAt <= facts.now) {
    const message = `Expired at ${rfc3339(expiresAt)}. Move holdfast/expires-at to renew it, or delete the manifest`;
    return { effect: 'withdraw', expiresAt, outcome: { state: 'idle', reason: 'Expired', message } };
  }
  if (!mayAdopt(resource.manifest) && isStanding(resource, facts.ledger.entries.get(grant.key), live.has(grant.key)))
    return { effect: 'none', outcome: notAdopted(grant) };
  const { namespace } = resource.manifest.metadata;
  const life = { from: resource.stamp.published, until: expiresAt };
  const withheld = withheldByGuardrails(facts, { namespace, target: claim.target, grant, life }, live.get(grant.key));
  // Nothing is looked up for a paused claim.
  if (withheld)
    return mode === 'paused' && withheld.outcome?.state === 'waiting' ? { ...withheld, outcome: PAUSED } : withheld;
  const outcome = mode === 'paused' ? PAUSED : notBefore;
  return { effect: outcome ? 'retain' : 'grant', outcome, expiresAt };
}

function withdrawn({ ledger, guardrails }: GrantFacts, { claim, resource, mode }: Claimant, grant: Grant): Effect {
  const subject = { namespace: resource.manifest.metadata.namespace, target: claim.target };
  if (ownsIn(ledger.entries.get(grant.key)?.owners, subject.namespace)) return { effect: 'withdraw' };
  if (guardrails.forbids(subject)) return { effect: 'none', outcome: UP_TO_DATE };
  const undecided = guardrails.undecided(subject);
  if (!undecided) return { effect: 'withdraw' };
  // What another controller applied stays owed until it is known that this namespace may revoke it.
  if (claim.withdrawal?.by !== 'inheritance') return { effect: 'none', outcome: UP_TO_DATE };
  return { effect: 'none', outcome: mode === 'paused' ? PAUSED : undecided };
}

/** A mention that is withheld keeps what is in place, but never past the expiry that the grant had when it was allowed. */
function withheldByGuardrails(
  { ledger, guardrails, driver, observation, now }: GrantFacts,
  subject: Subject & { grant: Grant },
  present: Grant | undefined,
): Effect | undefined {
  const { namespace, grant, life } = subject;
  const rule = guardrails.forbids(subject);
  const undecided = rule ? undefined : guardrails.undecided(subject);
  if (!rule && !undecided) return undefined;
  const entry = ledger.entries.get(grant.key);
  const isOwner = ownsIn(entry?.owners, namespace);
  const expiresAt = earliest(life?.until, entry?.expiresAt);
  const asksForNothingNew = present && !driver.differences?.(grant, present).length && expiresAt === life?.until;
  if (undecided && isOwner && asksForNothingNew) return undefined;

  const ends = expiresAt === undefined ? 'the guardrail does not revoke it' : `goes at ${rfc3339(expiresAt)}`;
  const message = `${describeGrant(grant)} is forbidden${present ? ` (it is in place already, and ${ends})` : ''}: ${rule}`;
  const outcome = undecided ?? { state: 'stuck', reason: 'Guardrail', message };
  if (rule && !isOwner) return { effect: 'none', outcome };
  if ((expiresAt ?? Infinity) <= now) return { effect: 'withdraw', outcome, expiresAt };
  // Why the target cannot be read is the better answer, where it is also why it cannot be located.
  const isUnread = undecided && observation.is === 'failed';
  return { effect: 'retain', outcome: isUnread ? undefined : outcome, expiresAt, isUndecided: !isOwner };
}

/** The grant exists independently of this resource. */
function isStanding({ key }: Resource, entry: Entry | undefined, isLive: boolean): boolean {
  return entry && entry.state.is !== 'revoked' ? !entry.owners.includes(key) : isLive && !entry?.owners.includes(key);
}

function notAdopted(grant: Grant): Outcome {
  const message = `${describeGrant(grant)} is in place already, and is left as it is: it would not end with this resource. holdfast why says where it comes from`;
  return { state: 'stuck', reason: 'ManagementConflict', message };
}

export function declares({ effect }: Mention): boolean {
  return effect === 'grant' || effect === 'retain';
}

/** Of claims that want different content under one key, the oldest that enforces wins. */
function pickContent({ driver }: GrantFacts, mentions: Mention[]): Mention[] {
  const rivals = mentions.filter(({ effect }) => effect === 'grant');
  const winner = rivals.find(({ mode }) => mode === 'enforce') ?? rivals[0];
  return mentions.map((each) => {
    const differs =
      winner && each !== winner && rivals.includes(each) && driver.differences?.(each.grant, winner.grant).length;
    return differs ? losing(each, winner) : each;
  });
}

/** A target that holds one grant stays with whoever holds it, else goes to the oldest claim. */
function pickOccupant({ ledger }: GrantFacts, mentions: Mention[], live: ReadonlyMap<string, Grant>): Mention[] {
  // Being live counts most, then having been written, then enforcing.
  const rank = ({ grant, mode }: Mention): number => {
    const state = ledger.entries.get(grant.key)?.state.is;
    const holds = state === 'confirmed' || state === 'unconfirmed';
    return 4 * Number(live.has(grant.key)) + 2 * Number(holds) + Number(mode === 'enforce');
  };
  const [winner] = mentions.filter(declares).sort((a, b) => rank(b) - rank(a));
  return mentions.map((each) =>
    winner && declares(each) && each.grant.key !== winner.grant.key ? losing(each, winner) : each,
  );
}

function losing(loser: Mention, winner: Mention): Mention {
  const message = `${describeGrant(loser.grant)} conflicts with ${nameOf(winner.resource)}, which holds ${loser.claim.target.name} with ${describeGrant(winner.grant)}. Delete or change one of the two`;
  return { ...loser, effect: 'retain', outcome: { state: 'stuck', reason: 'ManagementConflict', message } };
}

/** Blocked and inherited grants are answered for from the moment that they are known, like the ledger's own. */
export function owedWithoutEntry({ mentions, block }: GrantMentions): Mention | undefined {
  return mentions.find(
    (each) => (each.claim.withdrawal?.by === 'inheritance' && each.effect !== 'none') || (block && declares(each)),
  );
}

/** Changes with any new event for a claim that mentions the grant. */
export function claimsDigest(mentions: readonly Mention[]): string {
  return mentions.length === 1 ? (mentions[0]?.claim.id ?? '') : digest(mentions.map(({ claim }) => claim.id));
}
