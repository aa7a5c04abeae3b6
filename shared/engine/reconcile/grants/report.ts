import { groupBy, listSome } from '../../../collections.js';
import { describeGrant } from '../../contracts/grant.js';
import { combine, DELETING, type Outcome, PAUSED, UP_TO_DATE, UPDATING } from '../../contracts/outcome.js';
import { isListed } from '../../records/findings.js';
import { declarationOf, nameOf } from '../../records/resource.js';
import { earliest, FIGHT_REPAIRS, fightMemoryMs, soonMs } from '../../timing.js';
import { type ClaimStatus, isPaused, namesOf } from '../claimants.js';
import type { Report, TargetError, TargetEvent } from '../model.js';
import { failedOutcome } from '../model.js';
import { type Decisions, type GrantCase, type GrantFacts, type GrantState, liveGrants, SATISFIED } from './decision.js';
import { declares, type Mention } from './mentions.js';
import { covers, type Owner } from './ownership.js';

interface Decided {
  cases: GrantCase[];
  decisions: Decisions;
  /** The keys whose decision is about a finding. No claim owes anything for those, even one that has withdrawn them. */
  undeclared: ReadonlySet<string>;
  owners: Owner[];
  error: TargetError | undefined;
}

/** Each claim's status, from the pass's last decisions and the ledger as they leave it. */
export function reportOf(facts: GrantFacts, { cases, decisions, undeclared, owners, error }: Decided): Report {
  const { claimants, ledger } = facts;
  const live = liveGrants(facts);
  const parts = cases.flatMap((each) => each.mentions.map((mention) => ({ mention, each })));
  const byClaim = groupBy(parts, ({ mention }) => mention.claim);
  const foreign = (live ?? []).filter(({ remnantOf }) => remnantOf !== undefined && !ledger.entries.has(remnantOf));
  const note = `The target holds entries of deleted members that Holdfast did not grant, and leaves them: ${listSome(foreign.map(describeGrant))}`;
  const foreignNotes = foreign.length > 0 ? [note] : [];
  const isInPlace = (key: string): boolean =>
    ['confirmed', 'unconfirmed'].includes(ledger.entries.get(key)?.state.is ?? '');
  const stateOf = (key: string): GrantState | undefined =>
    (undeclared.has(key) ? SATISFIED : decisions.get(key))?.state;

  const statuses = claimants.map(({ claim, mode }): [string, ClaimStatus] => {
    const own = byClaim.get(claim) ?? [];
    const outcomes = own.map(({ mention, each }) => outcomeOf(mention, each, stateOf(each.key), error));
    const ofEmpty = mode === 'paused' ? PAUSED : error && !claim.withdrawal && failedOutcome(error, false);
    const owned = ownedBy(
      facts,
      owners.find((owner) => owner.claim === claim),
      decisions,
      error,
    );
    const outcome = own.length === 0 && ofEmpty ? ofEmpty : combine([...outcomes, ...owned.outcomes]);
    const notes = claim.withdrawal
      ? []
      : [
          ...own.flatMap(({ mention, each }) => notesOn(facts, mention, each)).slice(0, 5),
          ...owned.notes,
          ...foreignNotes,
        ];
    const done = claim.withdrawal && (own.length === 0 || outcome.state === 'ready');
    return [
      claim.id,
      { outcome, notes, done, unapplied: own.map(({ each }) => each.key).filter((key) => !isInPlace(key)) },
    ];
  });
  const wakeAt = isPaused(claimants, facts.control) ? undefined : wakeOf(facts, decisions, error);
  const ofFindings = [...(ledger.review?.findings.keys() ?? [])].flatMap((key) => {
    const state = decisions.get(key)?.state;
    return state?.is === 'obstructed' ? [{ key, ...state }] : [];
  });
  const lasting = lastingOf(cases, decisions);
  for (const { key, lasting: event } of ofFindings) if (event) lasting.set(`${event.action} undeclared ${key}`, event);
  const isWaiting = ofFindings.some(({ outcome }) => outcome.state === 'waiting');
  return { statuses: new Map(statuses), error, wakeAt, isWaiting, lasting: live && lasting };
}

/** How the findings stand that a claim's exclusive ownership covers. */
function ownedBy(
  { ledger }: GrantFacts,
  owner: Owner | undefined,
  decisions: Decisions,
  error: TargetError | undefined,
): { outcomes: Outcome[]; notes: string[] } {
  const findings = [...(ledger.review?.findings.values() ?? [])].filter(({ grant }) => owner && covers(owner, grant));
  const outcomes = findings.flatMap(({ grant }) => {
    const { state } = decisions.get(grant.key) ?? SATISFIED;
    if (state.is === 'satisfied') return [];
    if (owner?.mode === 'paused') return PAUSED;
    return state.is === 'obstructed' ? state.outcome : error ? failedOutcome(error, false) : UPDATING;
  });
  const notes = findings.flatMap((finding) => {
    const spared = isListed(finding) && decisions.get(finding.grant.key)?.spared;
    return spared ? `The undeclared ${describeGrant(finding.grant)} stays: ${spared}` : [];
  });
  return { outcomes, notes: notes.slice(0, 5) };
}

function outcomeOf(
  mention: Mention,
  { mentions, block }: GrantCase,
  state: GrantState | undefined,
  error: TargetError | undefined,
): Outcome {
  const { effect, outcome, grant, claim } = mention;
  const leaves = effect === 'withdraw';
  const unfinished = error ? failedOutcome(error, leaves) : leaves ? DELETING : UPDATING;
  const obstacles = state?.is === 'satisfied' ? [] : [state?.is === 'obstructed' ? state.outcome : unfinished];
  if (block && declares(mention)) {
    const message = `${describeGrant(grant)} is blocked (${block.reason}). To lift that, run: holdfast unblock ${block.member}`;
    return combine([{ state: 'stuck', reason: 'Blocked', message }, ...obstacles]);
  }
  if (!leaves) return outcome ?? obstacles[0] ?? UP_TO_DATE;
  if (!block && mentions.some(declares)) return outcome ?? UP_TO_DATE;
  // An expired grant that a mode leaves in place must not read as if it were gone.
  return combine([...obstacles, ...(outcome && !claim.withdrawal ? [outcome] : [])]);
}

function notesOn({ ledger, now }: GrantFacts, mention: Mention, { key, mentions }: GrantCase): string[] {
  const grant = describeGrant(mention.grant);
  const others = namesOf(mentions.filter(declares)).filter((name) => name !== nameOf(mention.resource));
  const { repairs, spelling } = ledger.entries.get(key) ?? {};
  const fights = repairs && repairs.count >= FIGHT_REPAIRS && now - repairs.at < fightMemoryMs(repairs.count);
  const among = new Set(spelling?.among);
  const members = spelling ? ledger.live.flatMap((live) => (among.has(live.key) && live.member) || []) : [];
  const stays = spelling?.written.length === 0 ? ', which was there before and stays when this goes' : '';
  return [
    others.length > 0 && `${grant} is also declared by ${listSome(others)}`,
    fights && `${repairs.rival ?? 'Something else'} keeps undoing ${grant}, so its repairs are slowed`,
    members.length > 0 &&
      `The cloud stores ${grant} as ${members.length > 1 ? 'one of ' : ''}${listSome(members)}${stays}`,
  ].filter((note) => typeof note === 'string');
}

/** When to decide again: a back-off, an expiry, or something that is under way or was cut short. */
function wakeOf(
  { claimants, ledger, now, observation, hasTime }: GrantFacts,
  decisions: Decisions,
  error: TargetError | undefined,
): number | undefined {
  const all = [...decisions.values()];
  const isCutShort =
    !hasTime &&
    (observation.is === 'assumed' ||
      all.some(
        ({ state }) =>
          state.is === 'changing' || (state.is === 'unknown' && 'live' in observation && ledger.review?.findings.size),
      ));
  const expiries = [...claimants.map(({ claim }) => claim), ...ledger.entries.values()]
    .map(({ expiresAt }) => expiresAt)
    .filter((at) => at !== undefined && at > now);
  const unfinished = ledger.operation ? now + soonMs(ledger.attempts) : isCutShort && !error ? now : undefined;
  return earliest(unfinished, ...new Set([...expiries, ...all.map(({ wakeAt }) => wakeAt)]));
}

function lastingOf(cases: GrantCase[], decisions: Decisions): Map<string, TargetEvent> {
  const lasting = new Map<string, TargetEvent>();
  for (const { key, mentions, entry } of cases) {
    for (const { grant, outcome, resource } of mentions.filter(isRefusedByGuardrails)) {
      const refusal = {
        grant,
        resources: [nameOf(resource)],
        ...declarationOf(resource),
        message: outcome?.message,
      };
      lasting.set(`guardrail ${resource.key} ${key}`, { action: 'refused', cause: 'apply', ...refusal });
    }
    const state = decisions.get(key)?.state;
    if (state?.is !== 'obstructed') continue;
    const { reason, message } = state.outcome;
    const isRefusal = state.outcome.state === 'stuck' && (reason === 'Held' || reason === 'ManagementConflict');
    const event = isRefusal
      ? ({ action: 'refused', cause: 'apply', grant: entry?.grant, resources: [], message } satisfies TargetEvent)
      : state.lasting;
    if (event) lasting.set(`${event.would ?? reason} ${key}`, event);
  }
  return lasting;
}

function isRefusedByGuardrails({ outcome }: Mention): boolean {
  return outcome?.reason === 'Guardrail' && outcome.state === 'stuck';
}
