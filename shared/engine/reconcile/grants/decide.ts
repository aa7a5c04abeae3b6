import { groupBy, unique } from '../../../collections.js';
import { digest } from '../../../json.js';
import type { LiveGrants } from '../../contracts/driver.js';
import type { Grant } from '../../contracts/grant.js';
import type { Entry } from '../../records/ledger.js';
import { earliest } from '../../timing.js';
import { isPaused } from '../claimants.js';
import type { Decision, Step, TargetError } from '../model.js';
import { contestedKeys, possibleAliases, restatedWith } from './alias-removal.js';
import { decideDeclared } from './decide-declared.js';
import { assessStep, decideUndeclared } from './decide-undeclared.js';
import { decideWithdrawn } from './decide-withdrawn.js';
import {
  changesIn,
  type Decisions,
  type GrantCase,
  type GrantFacts,
  type Learned,
  liveGrants,
  type PlannedWrite,
  SATISFIED,
} from './decision.js';
import { holdBack } from './holds.js';
import { declares, mentionsByGrant, owedWithoutEntry } from './mentions.js';
import { mergeGrants } from './merge.js';
import { ownersOf } from './ownership.js';
import { reportOf } from './report.js';
import { inDoubtFirst, isRepairInDoubt, isRespelled, withAppeared } from './respelling.js';
import { reviewOf, withObstacles } from './review.js';
import { isOfTarget, nextChanges } from './split.js';
import { transition } from './transition.js';

const MAX_CONFLICTS = 6;

/** What to do next about a target's grants. */
export function decide(given: GrantFacts): Decision<PlannedWrite, Learned> {
  const { observation, ledger, now: at, driver, schedule, claimants } = given;
  const cases = casesOf(given);
  const wanted: Decisions = new Map(
    cases.map((each) => {
      const isDeclared = !each.block && each.mentions.some(declares);
      return [each.key, isDeclared ? decideDeclared(given, each) : decideWithdrawn(given, each)];
    }),
  );
  const owners = ownersOf(given);
  const reviewed = reviewOf(given, cases, wanted, owners);
  const facts = { ...given, ledger: { ...ledger, review: reviewed.review } };
  const aliases = possibleAliases(cases, wanted);
  const undeclared = new Set<string>();
  for (const [key, finding] of reviewed.review?.findings ?? []) {
    const { state, events = [] } = wanted.get(key) ?? SATISFIED;
    // Until a read succeeds, a finding that has since been declared is still listed, and must not settle that claim.
    if (state.is !== 'satisfied') continue;
    // What an abandonment leaves has its event to deliver first.
    wanted.set(key, { events, ...decideUndeclared(facts, finding, owners, aliases) });
    undeclared.add(key);
  }
  const { decisions, question } = holdBack(facts, cases, wanted);
  const error = errorOf(facts);
  const event: Learned = {
    ...{ type: 'learned', at, hasEtag: driver.writes === 'policy', live: liveGrants(facts), decisions: wanted },
    reviewed: withObstacles(reviewed, decisions, error),
  };

  const mayCall = !error && !ledger.operation && !isPaused(claimants, facts.control);
  // A withdrawal that never wrote, or that abandons, finishes even where the target cannot be read.
  const needsRead =
    schedule.watch ||
    claimants.some(({ claim }) => !claim.withdrawal) ||
    [...decisions.values()].some(({ state, wakeAt }) => state.is !== 'satisfied' || wakeAt);
  if (mayCall && observation.is === 'none' && needsRead) return { events: [event], step: { do: 'observe' } };
  if ('live' in observation) {
    const next = mayCall && facts.hasTime && (question ?? nextWrite(facts, observation.live, cases, decisions));
    // Findings come last, so that they delay nothing that is declared.
    const step = next || assessStep(facts, decisions);
    if (step) return { events: [event], step };
  }
  const after = { ...facts, ledger: transition(ledger, event).ledger };
  const report = reportOf(after, { cases, decisions, undeclared, owners, error });
  return {
    events: [event],
    step: { do: 'finish', report: { ...report, wakeAt: earliest(report.wakeAt, reviewed.wakeAt) } },
  };
}

/** Applies the merge rule to all live grants, and sorts what it gives by the grant that answers for it. */
function casesOf(facts: GrantFacts): GrantCase[] {
  const live = liveGrants(facts) ?? [];
  const entries = withAppeared(facts.ledger.entries, facts.ledger.live, live);
  const liveByKey = new Map(live.map((grant) => [grant.key, grant]));
  const grants = mentionsByGrant(facts, liveByKey);
  const contested = contestedKeys(grants, entries, liveByKey, facts.control.blocks);
  // A spelling with an entry of its own goes only with that entry.
  const writtenFor = (entry: Entry | undefined): Grant[] =>
    entry?.spelling?.written.filter(({ key }) => !entries.has(key)) ?? [];
  const applied = new Map(
    grants.map((each) => {
      const entry = entries.get(each.key);
      return [each.key, [entry?.grant ?? owedWithoutEntry(each)?.grant ?? [], writtenFor(entry)].flat()];
    }),
  );
  const declared = grants.flatMap(({ mentions, block }) => (block ? [] : (mentions.find(declares)?.grant ?? [])));
  const lastApplied = [...applied.values()].flat().filter(({ key }) => !contested.has(key));
  const { add, remove } = mergeGrants({ live, lastApplied, declared });
  const additions = new Set(add.map(({ key }) => key));
  const removals = groupBy(remove, ({ key, remnantOf }) => remnantOf ?? key);
  const remnants = groupBy(live, ({ remnantOf }) => remnantOf);

  return grants.map((mentioned) => {
    const { key } = mentioned;
    const entry = entries.get(key);
    const own = applied.get(key) ?? [];
    const left = remnants.get(key) ?? [];
    const foreignRemnants = entry ? (entry.foreignRemnants ?? []) : left.map((remnant) => remnant.key);
    const isOwn = (grant: { key: string }): boolean => !foreignRemnants.includes(grant.key);
    return {
      entry,
      ...mentioned,
      foreignRemnants,
      present: liveByKey.get(key),
      isLive: liveByKey.has(key) || isRespelled(entry, liveByKey),
      isMissing: additions.has(key) && (!isRespelled(entry, liveByKey) || isRepairInDoubt(entry)),
      remove: own.flatMap((grant) => removals.get(grant.key) ?? []).filter(isOwn),
      contested: own.filter((grant) => contested.has(grant.key) && liveByKey.has(grant.key)),
      remnants: left.filter(isOwn),
    };
  });
}

/** What keeps the pass from the target as a whole, rather than from one grant. */
function errorOf({ observation, guards, failures }: GrantFacts): TargetError | undefined {
  if (observation.is === 'failed') return observation;
  if (guards && 'error' in guards.guarded) return guards.guarded;
  const conflicts = failures.filter(({ error }) => error.failure === 'conflict');
  return conflicts[MAX_CONFLICTS] ?? failures.find((each) => !conflicts.includes(each) && isOfTarget(each));
}

/** Additions go first. With nothing left to write, what was written with no answer is read back. */
function nextWrite(
  facts: GrantFacts,
  live: LiveGrants,
  cases: GrantCase[],
  decisions: Decisions,
): Step<PlannedWrite> | undefined {
  const { driver, ledger, observation } = facts;
  const all = unique(changesIn(decisions).map(({ change }) => change)).sort((a, b) => Number(!a.add) - Number(!b.add));
  const changes = driver.writes === 'policy' ? inDoubtFirst(nextChanges(all, facts), cases) : all.slice(0, 1);
  if (!changes[0]) {
    const isUnconfirmed = [...ledger.entries.values()].some(({ state }) => state.is === 'unconfirmed');
    return observation.is === 'assumed' && isUnconfirmed ? { do: 'observe' } : undefined;
  }
  const id = digest({ add: changes.flatMap(({ add }) => add ?? []), remove: changes.flatMap(({ remove }) => remove) });
  const address = driver.writes === 'each' ? changes[0].address : ledger.target.address;
  const restate = restatedWith(changes, facts, cases);
  return { do: 'write', write: { id, address, changes, live, restate, uses: changes.flatMap(({ uses }) => uses) } };
}
