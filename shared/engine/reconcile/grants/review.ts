import { unique } from '../../../collections.js';
import { sameJson } from '../../../json.js';
import { type Grant, grantFingerprint } from '../../contracts/grant.js';
import type { Guardrails } from '../../contracts/runtime.js';
import { blockOf, type Control } from '../../records/control.js';
import { type Finding, isListed, type RecentRemoval, type Review, severityOf } from '../../records/findings.js';
import { spelledKeys } from '../../records/ledger.js';
import { actorBefore, lastActor } from '../../records/schedule.js';
import { earliest, fightMemoryMs } from '../../timing.js';
import type { TargetError, TargetEvent } from '../model.js';
import { type Decisions, type GrantCase, type GrantFacts, liveGrants, SATISFIED } from './decision.js';
import { declares, owedWithoutEntry } from './mentions.js';
import { covers, type Owner, ruleAgainst, spentConfirmations } from './ownership.js';

export interface Reviewed {
  review: Review | undefined;
  history: TargetEvent[];
  wakeAt?: number | undefined;
}

const OPEN = { is: 'open' } as const;
const NEVER_READ: Review = { findings: new Map(), owners: [], confirmations: [], removals: [] };

/** The findings as they stand after the pass's observation, and the arrivals and departures that it shows. */
export function reviewOf(facts: GrantFacts, cases: GrantCase[], decisions: Decisions, owners: Owner[]): Reviewed {
  const { ledger, observation, now, marginMs } = facts;
  const stored = ledger.review ?? NEVER_READ;
  const wasEnforcing = ({ resource }: Owner): boolean => stored.owners.some((each) => each.resource === resource.key);
  const enforcing = owners.filter((owner) => owner.mode === 'enforce' && (!owner.undecided || wasEnforcing(owner)));
  const stillEnforces = (key: string): boolean => enforcing.some(({ resource }) => resource.key === key);
  const before = { ...stored, owners: stored.owners.filter(({ resource }) => stillEnforces(resource)) };
  const live = liveGrants(facts);
  if (!live) {
    const findings = new Map([...before.findings].map(([key, each]) => [key, withRequests(facts, each)]));
    const history = [...findings].flatMap(([key, finding]) => arrival(finding, before.findings.get(key)));
    return { review: ledger.review && { ...before, findings }, history };
  }

  const answered = answeredKeys(facts.control, live, cases, decisions);
  const present = new Set(live.map(({ key }) => key));
  const removals = before.removals.filter(
    ({ key, at, count }) => now < at + fightMemoryMs(count) && !(answered.has(key) && present.has(key)),
  );
  const trailing = removals.filter((removal) => present.has(removal.key) && mayTrail(facts, removal));
  const removed = new Set(before.removals.map(({ key }) => key));
  const wasThere = new Set(ledger.live.map(({ key }) => key).filter((key) => !removed.has(key)));
  const confirming = owners.filter(({ confirmation }) => confirmation && !before.confirmations.includes(confirmation));
  const findings = live
    .filter(({ key }) => !answered.has(key) && !trailing.some((removal) => removal.key === key))
    .map((grant) => findingOf(facts, before, grant, wasThere.has(grant.key)))
    .map((finding) => judged(facts, withOwnership(facts, withRequests(facts, finding), owners, confirming)));

  const review: Review = {
    findings: new Map(findings.map((finding) => [finding.grant.key, finding])),
    removals,
    // A target that is missing may come into being with grants that nobody has looked at.
    owners: 'live' in observation ? enforcing.map(({ resource, roles }) => ({ resource: resource.key, roles })) : [],
    confirmations: spentConfirmations(facts),
  };
  const history = [
    ...findings.flatMap((finding) => arrival(finding, before.findings.get(finding.grant.key))),
    ...[...before.findings].flatMap(([key, finding]) => (present.has(key) ? [] : departure(facts, finding))),
  ];
  const ends = findings.map(({ state }) => (state.is === 'accepted' ? state.until : undefined));
  return { review, history, wakeAt: earliest(...unique(ends), ...trailing.map(({ at }) => at + marginMs)) };
}

/** Notes on each finding why it stays, where its removal was asked for. */
export function withObstacles(
  { review, history }: Reviewed,
  decisions: Decisions,
  error: TargetError | undefined,
): Reviewed {
  const findings = [...(review?.findings ?? [])].map(([key, finding]): [string, Finding] => {
    const { state = SATISFIED.state, spared } = decisions.get(key) ?? {};
    const failure = state.is === 'satisfied' || error?.temporary ? undefined : error?.error.message;
    return [key, { ...finding, obstacle: spared ?? (state.is === 'obstructed' ? state.outcome.message : failure) }];
  });
  return { review: review && { ...review, findings: new Map(findings) }, history };
}

/** The keys of the grants that a claim declares or an entry answers for, under any spelling. */
function answeredKeys(
  { blocks }: Control,
  live: readonly Grant[],
  cases: GrantCase[],
  decisions: Decisions,
): Set<string> {
  const isBlocked = (key: string): boolean =>
    live.some((grant) => grant.key === key && blockOf(blocks, grant.principal)?.everywhere);
  return new Set(
    cases.flatMap((each) => {
      const { key, entry, mentions, remnants } = each;
      const isAbandoned = decisions.get(key)?.events?.some(({ type }) => type === 'abandoned');
      const isDeclared = mentions.some(
        (mention) =>
          declares(mention) || (mention.effect === 'withdraw' && mention.claim.withdrawal?.batch.is === 'incomplete'),
      );
      if (isAbandoned || !(entry || isDeclared || owedWithoutEntry(each))) return [];
      // An entry removes only what it wrote, and only if it enforces. A block reaches any other spelling as a finding.
      const removes = (other: string): boolean =>
        mentions.some(({ mode }) => mode === 'enforce') &&
        !!entry?.spelling?.written.some((grant) => grant.key === other);
      const spelled = (entry ? spelledKeys(entry) : []).filter((other) => removes(other) || !isBlocked(other));
      return [key, ...remnants.map((grant) => grant.key), ...spelled];
    }),
  );
}

/** Whether a read that shows the grant may simply be older than its removal. */
function mayTrail({ observation, marginMs, schedule }: GrantFacts, { key, at, etag }: RecentRemoval): boolean {
  if (!('live' in observation) || observation.at >= at + marginMs || etag !== observation.live.etag) return false;
  return !schedule.hints.some(({ grants, time }) => grants?.includes(key) && time >= at);
}

/** Other content under the same key is a new finding, but not one that an earlier read showed absent. */
function findingOf({ ledger, schedule, now }: GrantFacts, before: Review, grant: Grant, wasThere: boolean): Finding {
  const known = before.findings.get(grant.key);
  if (known && sameJson(known.grant.detail, grant.detail)) return { ...known, grant };
  const found = { grant, since: now, risks: [], state: OPEN };
  if (wasThere && !known && ledger.review) return { ...found, origin: 'released' };
  const addedBy = wasThere && !known ? undefined : lastActor(schedule.hints, grant.key);
  if (!ledger.review)
    return { ...found, origin: 'first read', addedBy: new Map(ledger.addedBy).get(grant.key) ?? addedBy };
  const isLater = !wasThere && !known && before.owners.some((owner) => covers(owner, grant));
  return { ...found, origin: 'arrived', addedBy, state: isLater ? { is: 'removable' } : OPEN };
}

/** Takes in what the schedule brings: `accept`, `revoke`, a late audit entry, and the end of a scope's first scan. */
function withRequests({ schedule, now, control, ledger }: GrantFacts, finding: Finding): Finding {
  const { grant, since } = finding;
  const request = schedule.requests?.findLast(({ keys, at }) => keys.includes(grant.key) && since <= at);
  const isSpent = request && ledger.review?.removals.some(({ key, at }) => key === grant.key && at >= request.at);
  const state = request && !isSpent ? request.disposition : finding.state;
  const isOutranked = state.is === 'accepted' && blockOf(control.blocks, grant.principal);
  const isNew = finding.origin === 'first read' && since >= (schedule.watch?.newAfter ?? Infinity);
  return {
    ...finding,
    origin: isNew ? 'arrived' : finding.origin,
    addedBy: finding.addedBy ?? actorBefore(schedule.hints, grant.key, since),
    state: isOutranked || ('until' in state && (state.until ?? Infinity) <= now) ? OPEN : state,
  };
}

/** A confirmation covers what the first read after it shows, for as long as some claim owns that. */
function withOwnership(facts: GrantFacts, finding: Finding, owners: Owner[], confirming: Owner[]): Finding {
  const { grant, state } = finding;
  if (state.is === 'removable')
    return owners.some((owner) => covers(owner, grant)) ? finding : { ...finding, state: OPEN };
  const isConfirmed = confirming.some((owner) => covers(owner, grant) && !ruleAgainst(facts, owner, grant));
  return state.is === 'open' && isConfirmed ? { ...finding, state: { is: 'removable' } } : finding;
}

function judged(facts: GrantFacts, finding: Finding): Finding {
  const assessment = facts.assessed?.get(grantFingerprint(finding.grant))?.assessment ?? finding.assessment;
  const risks = risksOf({ grant: finding.grant, assessment }, facts);
  if (!assessment?.contents || assessment.unread) return { ...finding, assessment, risks };
  const next = { ...finding, assessment, risks, wasHarmless: !assessment.risk || undefined };
  return finding.wasHarmless && assessment.risk ? escalated(next, facts.now) : next;
}

/** Its role or document has been edited, so the access is neither what was there at first nor what was accepted. */
function escalated(finding: Finding, since: number): Finding {
  const isAccepted = finding.state.is === 'accepted';
  if (finding.origin === 'arrived' && !isAccepted) return finding;
  return { ...finding, origin: 'arrived', since, addedBy: undefined, state: isAccepted ? OPEN : finding.state };
}

/** Why a finding is `high`. What a deleted member left behind gives no access. */
export function risksOf(
  { grant, assessment }: Pick<Finding, 'grant' | 'assessment'>,
  { control, guardrails }: { control: Control; guardrails: Guardrails },
): string[] {
  if (grant.remnantOf) return [];
  const block = blockOf(control.blocks, grant.principal);
  const rule = assessment?.builtIn ? undefined : guardrails.forbids({ namespace: undefined, target: undefined, grant });
  return [
    assessment ? assessment.risk : 'it has not been assessed yet',
    block && `its member is blocked (${block.reason})`,
    // What follows the semicolon is advice for a manifest's author.
    rule?.split('; ')[0],
  ].filter((risk) => risk !== undefined);
}

function isAnnounced(finding: Finding): boolean {
  return finding.origin === 'arrived' && !!finding.assessment && isListed(finding);
}

function arrival(finding: Finding, known: Finding | undefined): TargetEvent[] {
  const isSame = known?.since === finding.since && sameJson(known.grant.detail, finding.grant.detail);
  const wasAnnounced = isSame && isAnnounced(known);
  return isAnnounced(finding) && !wasAnnounced ? [recordOf('appeared', finding)] : [];
}

function recordOf(action: 'appeared' | 'disappeared', finding: Finding): TargetEvent {
  const { grant, addedBy, risks, origin } = finding;
  const preexisting = origin !== 'arrived' || undefined;
  const record = { action, cause: 'drift', grant, undeclared: true, resources: [], preexisting } satisfies TargetEvent;
  if (action === 'disappeared') return record;
  return { ...record, actor: addedBy, severity: severityOf(finding), message: risks.join('; ') || undefined };
}

function departure({ schedule }: GrantFacts, finding: Finding): TargetEvent[] {
  const { grant, intent, origin, assessment } = finding;
  const unannounced = origin === 'arrived' && !assessment ? [recordOf('appeared', finding)] : [];
  if (intent) return [...unannounced, removalRecord(finding, intent)];
  const actor = lastActor(schedule.hints, grant.key);
  return isListed(finding) ? [...unannounced, { ...recordOf('disappeared', finding), actor }] : [];
}

/** It holds the whole grant, so that a person can put it back. */
export function removalRecord(
  finding: Finding,
  { cause, actor, ref, resources, reason }: NonNullable<Finding['intent']>,
): TargetEvent {
  return {
    ...recordOf('disappeared', finding),
    action: 'revoked',
    cause,
    actor,
    reason,
    ref,
    resources,
    message: reason,
  };
}
