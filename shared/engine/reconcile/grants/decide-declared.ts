import { closest } from 'fastest-levenshtein';
import { unique } from '../../../collections.js';
import { digest, sameJson } from '../../../json.js';
import { changesOf } from '../../contracts/changes.js';
import { describeDifferences } from '../../contracts/driver.js';
import { describeGrant, type Grant } from '../../contracts/grant.js';
import { observing } from '../../contracts/outcome.js';
import { originOf } from '../../records/common.js';
import type { Cause, Change, Entry } from '../../records/ledger.js';
import { declarationOf, reasonOf } from '../../records/resource.js';
import { lastActor } from '../../records/schedule.js';
import { describeExpiry, fightDelayMs, laterMs, rfc3339, soonMs } from '../../timing.js';
import { namesOf } from '../claimants.js';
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
import { claimsDigest, declares, type Mention } from './mentions.js';

/** A grant that the cloud accepts and no read shows is reported after this many writes. */
const WRITES_BEFORE_REPORT = 2;
/** After this many it is not written again. */
export const MAX_UNCONFIRMED_WRITES = 5;

/** Decides about a grant that some claim declares. */
export function decideDeclared(facts: GrantFacts, current: GrantCase): GrantDecision {
  const { entry, mentions } = current;
  // An abandonment is remembered until the rest of its batch has left too.
  const abandonedIn = mentions.find(({ claim, effect }) => effect !== 'none' && claim.withdrawal?.abandon)?.claim
    .withdrawal?.request.batch;
  const declared: EntryEvent[] = entry ? [{ abandonedIn, ...declaredEvent(entry, mentions) }] : [];
  const { events = [], ...decision } = decideWanted(facts, current);
  return { events: [...declared, ...provedByRemnant(current), ...events], ...decision };
}

/** A write in doubt has landed if its member's deletion has since left a remnant, which must go with the grant. */
export function provedByRemnant({ entry, remnants }: GrantCase): EntryEvent[] {
  if (entry?.state.is !== 'intended' || remnants.length === 0) return [];
  return [{ type: 'confirmed', grant: entry.grant, address: entry.address }];
}

/** A grant's expiry also changes when it passes from one manifest to another, which no single edit shows. */
function declaredEvent(
  entry: Entry,
  mentions: Mention[],
): Omit<Extract<EntryEvent, { type: 'declared' }>, 'abandonedIn'> {
  const event = { type: 'declared', ...termsOf(mentions) } as const;
  const declaring = mentions.filter(declares);
  const longest = declaring.find(({ expiresAt }) => expiresAt === event.expiresAt);
  const isSame = event.expiresAt === entry.expiresAt || sameJson(event.owners, entry.owners);
  if (!longest || isSame || entry.state.is === 'revoked') return { records: [], ...event };
  const differences = [{ field: 'expiry', from: describeExpiry(entry.expiresAt), to: describeExpiry(event.expiresAt) }];
  const why = { cause: 'apply', ...declarationOf(longest.resource), resources: namesOf(declaring) } as const;
  return { ...event, records: [{ action: 'configured', grant: entry.grant, ...why, differences }] };
}

function decideWanted(facts: GrantFacts, current: GrantCase): GrantDecision {
  const { mentions, present, isMissing } = current;
  const wanting = mentions.filter(({ effect }) => effect === 'grant');
  const enforcing = wanting.filter(({ mode }) => mode === 'enforce');
  const winner = enforcing[0] ?? wanting[0];
  if (!winner || !('live' in facts.observation)) return UNKNOWN;

  const { grant } = winner;
  if (!isMissing && !(present && facts.driver.differences?.(grant, present).length))
    return winner.mode === 'enforce' && facts.observation.is === 'read' ? confirm(facts, current, winner) : SATISFIED;
  if (winner.mode !== 'enforce') {
    const record = {
      action: 'observed',
      would: 'grant',
      grant,
      differences: changesTo(facts, current, grant),
      ...causeOf(facts, current, winner),
    } as const;
    return obstructed(observing(`${present ? 'update' : 'grant'} ${describeGrant(grant)}`), undefined, record);
  }
  const able = enforcing.find(({ claim }) => (present ? claim.may.update : claim.may.create));
  if (!able) {
    return obstructed({ state: 'stuck', reason: 'Absent', message: notAllowed(grant, present) });
  }
  const change = addition(facts, current, able);
  // Once the cloud has refused to take it again, there is no write for a read to show.
  const unconfirmed = facts.ledger.refusals.get(current.key)?.adds ? undefined : awaitRead(facts, current, able);
  return unconfirmed ?? slowFight(facts, current, able) ?? { state: { is: 'changing', change } };
}

function notAllowed(grant: Grant, present: Grant | undefined): string {
  const [fault, verb, policy] = present ? ['differs', 'change', 'Update'] : ['is not in place', 'make', 'Create'];
  return `${describeGrant(grant)} ${fault}, and the manifest's management policies do not let Holdfast ${verb} it. Do that by other means, or allow ${policy}`;
}

/** The grant is in place: adopts it, or notes that a write in doubt has landed. */
function confirm(facts: GrantFacts, current: GrantCase, winner: Mention): GrantDecision {
  const { observation, driver, ledger, marginMs } = facts;
  const { entry } = current;
  if (observation.is !== 'read') return SATISFIED;
  if (!entry) {
    const adopted: Entry = { ...newEntry(facts, current, winner), state: { is: 'confirmed' }, preexisting: true };
    // What a read shows just after a write may be older than that write.
    const trustedAt = (ledger.lastWriteAt ?? -Infinity) + marginMs;
    const events: EntryEvent[] = [{ type: 'adopted', entry: adopted, why: causeOf(facts, current, winner) }];
    return { ...SATISFIED, events, wakeAt: observation.at < trustedAt ? trustedAt : undefined };
  }
  const events: EntryEvent[] = [{ type: 'confirmed', grant: winner.grant, address: ownAddress(facts, winner) }];
  // A removal that may yet land would undo it. Any write moves the etag, and so rules that out.
  if (driver.writes !== 'policy' || !entry.inDoubt || entry.inDoubt.etag !== observation.live.etag)
    return { state: SATISFIED.state, events };
  return {
    events,
    state: { is: 'changing', change: { ...addition(facts, current, winner), add: undefined, remove: [] } },
  };
}

/**
 * The cloud took it, and reads do not show it as declared. Undefined means to write again: at once if an audit entry
 * says that somebody undid it, else once reads have had time to catch up, and then with a back-off until the last try.
 */
function awaitRead(facts: GrantFacts, current: GrantCase, { grant }: Mention): GrantDecision | undefined {
  const { now, marginMs, schedule, observation, ledger, driver } = facts;
  const { entry, key, mentions } = current;
  if (entry?.state.is !== 'unconfirmed' || !sameJson(entry.grant, grant) || observation.is === 'none') return undefined;
  const { touchedAt, state } = entry;
  const mayRetry = state.writes < MAX_UNCONFIRMED_WRITES;
  if (mayRetry && schedule.hints.some(({ grants, time }) => grants?.includes(key) && time > touchedAt))
    return undefined;
  const trustedAt = touchedAt + marginMs;
  if (observation.at < trustedAt && state.writes <= WRITES_BEFORE_REPORT) {
    const message = `${describeGrant(grant)} is written, and reads do not show it yet`;
    return obstructed({ state: 'waiting', reason: 'Updating', message }, now + soonMs(ledger.attempts));
  }
  if (state.writes < WRITES_BEFORE_REPORT || state.claims !== claimsDigest(mentions)) return undefined;
  const retryAt = trustedAt + laterMs(state.writes);
  if (mayRetry) return retryAt <= now ? undefined : notKept(facts, current, grant, retryAt);
  if (!driver.differences) return notKept(facts, current, grant);
  return observation.at < trustedAt
    ? notKept(facts, current, grant, trustedAt)
    : unlessDrifted(facts, current, grant, state.kept);
}

/** Writes have stopped. They start again only if the cloud's content changes from what it first kept. */
function unlessDrifted(
  facts: GrantFacts,
  current: GrantCase,
  grant: Grant,
  first: string | undefined,
): GrantDecision | undefined {
  const kept = digest(current.present?.detail ?? null);
  if (first !== undefined && first !== kept) return undefined;
  return { ...notKept(facts, current, grant), events: [{ type: 'not kept', kept }] };
}

function notKept(facts: GrantFacts, { present, mentions }: GrantCase, grant: Grant, wakeAt?: number): GrantDecision {
  const kept = present
    ? `keeps ${describeDifferences(facts.driver.differences?.(grant, present) ?? [])}`
    : unlisted(grant, liveGrants(facts) ?? []);
  const message = `Granting ${describeGrant(grant)}: The cloud accepts it but ${kept}. Declare it as the cloud has it, or stop whatever undoes it, and apply again`;
  const record = { action: 'refused', cause: 'apply', grant, resources: namesOf(mentions), message } as const;
  return obstructed({ state: 'stuck', reason: 'UpdateFailed', message }, wakeAt, record);
}

function unlisted(grant: Grant, live: readonly Grant[]): string {
  if (live.length === 0) return 'does not list it';
  return `does not list it (the nearest that it lists is ${closest(describeGrant(grant), live.map(describeGrant))})`;
}

/** Something keeps undoing it, so it is repaired less and less often. */
function slowFight({ now, schedule }: GrantFacts, current: GrantCase, winner: Mention): GrantDecision | undefined {
  const { entry, key, mentions } = current;
  const repairs = entry?.repairs;
  if (!repairs || !isDrift(current, winner) || repairs.claims !== claimsDigest(mentions)) return undefined;
  const resumeAt = repairs.at + fightDelayMs(repairs.count);
  if (resumeAt <= now) return undefined;
  const { grant } = winner;
  const actor = lastActor(schedule.hints, key) ?? repairs.rival;
  const message = `${actor ?? 'Something else'} keeps undoing ${describeGrant(grant)} (repaired ${repairs.count} times in a row), so the next repair waits until ${rfc3339(resumeAt)}. Stop the other tool, or remove the grant from the manifest`;
  const record = { action: 'fight', cause: 'drift', grant, resources: namesOf(mentions), actor, message } as const;
  return {
    ...obstructed({ state: 'stuck', reason: 'Fighting', message }, resumeAt),
    events: [{ type: 'fought', record }],
  };
}

/** It was in place as declared, and no longer is. */
function isDrift({ entry }: GrantCase, { grant }: Mention): boolean {
  return entry?.state.is === 'confirmed' && entry.intent?.adds !== false && sameJson(entry.grant.detail, grant.detail);
}

function causeOf({ schedule }: GrantFacts, current: GrantCase, winner: Mention): Cause {
  const { key, entry, mentions, present } = current;
  const resources = namesOf(mentions.filter(declares));
  const { status, id } = winner.claim;
  const wasInPlace = status?.of === id && status.outcome.state === 'ready';
  if (!isDrift(current, winner) && (entry || present || !wasInPlace))
    return { cause: 'apply', ...declarationOf(winner.resource), resources };
  const earlier = entry?.intent?.actor ?? (entry?.repairs?.reported ? entry.repairs.rival : undefined);
  return { cause: 'drift', actor: lastActor(schedule.hints, key) ?? earlier, resources };
}

function changesTo({ driver }: GrantFacts, { present }: GrantCase, grant: Grant): Cause['differences'] {
  return present && changesOf(driver.differences?.(grant, present));
}

function addition(facts: GrantFacts, current: GrantCase, winner: Mention): Change {
  const { key, mentions, remnants, present, entry } = current;
  const { grant, claim, uses = [] } = winner;
  return {
    key,
    add: grant,
    remove: remnants,
    revokes: [],
    why: {
      replaces: present && (present.summary ?? present.role),
      differences: changesTo(facts, current, grant),
      ...causeOf(facts, current, winner),
    },
    address: claim.target.address,
    claims: claimsDigest(mentions),
    uses: [...uses, ...claim.uses],
    entry: entry ? undefined : newEntry(facts, current, winner),
  };
}

export function newEntry(facts: GrantFacts, { mentions, foreignRemnants }: GrantCase, mention: Mention): Entry {
  return {
    grant: mention.grant,
    state: { is: 'intended' },
    since: facts.now,
    origin: originOf(mention.resource.request),
    touchedAt: facts.now,
    ...termsOf(mentions),
    foreignRemnants: foreignRemnants.length > 0 ? foreignRemnants : undefined,
    address: ownAddress(facts, mention),
  };
}

function termsOf(mentions: readonly Mention[]): {
  owners: string[];
  expiresAt: number | undefined;
  reason: string | undefined;
} {
  const declaring = mentions.filter(declares).map(({ resource }) => resource);
  return { owners: declarersOf(mentions), expiresAt: expiryOf(mentions), reason: reasonOf(declaring, undefined) };
}

function declarersOf(mentions: readonly Mention[]): string[] {
  return unique(mentions.filter((each) => declares(each) && !each.isUndecided).map(({ resource }) => resource.key));
}

/** A grant lasts as long as its longest declaration. */
function expiryOf(mentions: readonly Mention[]): number | undefined {
  const last = mentions.filter(declares).reduce((latest, { expiresAt = Infinity }) => Math.max(latest, expiresAt), 0);
  return last > 0 && last < Infinity ? last : undefined;
}

function ownAddress({ driver }: GrantFacts, { claim }: Mention): Entry['address'] {
  return driver.writes === 'each' ? claim.target.address : undefined;
}
