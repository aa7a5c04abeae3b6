import { digest, type Json } from '../../../json.js';
import { changesOf } from '../../contracts/changes.js';
import { type Difference, describeDifferences, type LiveObject } from '../../contracts/driver.js';
import type { Target } from '../../contracts/grant.js';
import { type Outcome, observing, PAUSED, UP_TO_DATE, UPDATING } from '../../contracts/outcome.js';
import { strictest } from '../../records/control.js';
import { DEFAULT_INTERVAL_MS, PROPAGATION_MS, soonMs } from '../../timing.js';
import { type Claimant, isAbandoned, isPaused, withdrawalsOf } from '../claimants.js';
import type { CloudWrite, Decision, Step, TargetError, TargetEvent } from '../model.js';
import { failedOutcome } from '../model.js';
import { heldByBatch, heldByDependent, heldByUnresolvedClaim, heldUntil } from '../removal-gate.js';
import { type Claims, causeOf, claimsOf, statusesOf, undecidedClaim, withheld } from './claims.js';
import { isOutdated, type ObjectFacts, type ObjectWrite } from './model.js';
import { isCreated, type ObjectEvent, transition } from './transition.js';

/** The most writes of a field for one apply: where the last one changed nothing, and in all. */
const MAX_UPDATES = { inVain: 2, inAll: 4 };
/** A name that stays taken for this many passes, by something that no read shows, will not free itself. */
const MAX_CONFLICT_PASSES = 5;

/** The object needs a step, or stands like this. */
type Next = { events?: ObjectEvent[] } & (
  | { step: Exclude<Step<ObjectWrite>, { do: 'finish' }> }
  | {
      outcome: Outcome;
      wakeAt?: number | undefined;
      error?: TargetError;
      lasting?: TargetEvent;
      isGone?: boolean;
      unpin?: boolean;
    }
);

/** Whether to create, adopt, update or delete one object, for all the manifests that claim it. */
export function decide(given: ObjectFacts): Decision<ObjectWrite, ObjectEvent> {
  const claims = claimsOf(given);
  const undecided = undecidedClaim(given);
  const learned = undecided ? [] : learn(given, claims);
  const facts = after(given, learned);
  const next: Next = undecided ? { outcome: undecided } : nextOf(facts, claims);
  const events = [...learned, ...(next.events ?? [])];
  if ('step' in next && (next.step.do !== 'write' || facts.hasTime)) return { events, step: next.step };

  const end = 'step' in next ? waiting(facts, UPDATING.message) : next;
  const { error, wakeAt, lasting } = end;
  const statuses = statusesOf(after(facts, next.events ?? []), claims, end);
  const byKey = new Map(lasting ? [[lasting.message ?? lasting.would ?? '', lasting]] : []);
  return { events, step: { do: 'finish', report: { statuses, error, wakeAt, lasting: byKey } } };
}

function after(facts: ObjectFacts, events: readonly ObjectEvent[]): ObjectFacts {
  return { ...facts, ledger: events.reduce((ledger, event) => transition(ledger, event).ledger, facts.ledger) };
}

function learn(facts: ObjectFacts, claims: Claims): ObjectEvent[] {
  const { observation, now } = facts;
  const { declaring, withdrawn, winner } = claims;
  const owners = declaring.length > 0 ? declaring.map(({ resource }) => resource.key) : undefined;
  const abandonedIn = withdrawalsOf(withdrawn).find(({ abandon }) => abandon)?.request.batch;
  const claimed = { type: 'claimed', owners, abandonedIn } as const;
  if (observation.is !== 'read' || !observation.live) return [claimed];
  // An object that is only observed stays with whoever manages it.
  const adopts = winner?.mode === 'enforce' && Object.values(winner.claim.may).includes(true);
  const adopter = adopts ? causeOf(facts, claims) : undefined;
  return [{ type: 'seen', live: observation.live, at: now, mayLag: isRecent(facts), adopter }, claimed];
}

function nextOf(facts: ObjectFacts, claims: Claims): Next {
  const { observation, ledger, claimants, control } = facts;
  const isDeclared = claims.declaring.length > 0;
  const live = 'live' in observation ? observation.live : undefined;
  if (live?.canonical && ledger.target.provisional) return found(facts, live.canonical);
  const released = !isDeclared && !ledger.operation && release(facts, claims);
  if (released) return released;
  if (isPaused(claimants, control)) return { outcome: PAUSED };
  if (ledger.operation) return waiting(facts, 'The cloud is still working on it', isDeclared ? 'Updating' : 'Deleting');
  const error = errorOf(facts);
  if (error) return { outcome: failedOutcome(error, !isDeclared), error };
  if (observation.is === 'none' || (observation.is === 'assumed' && !live && isDeclared))
    return { step: { do: 'observe' } };
  return isDeclared ? keep(facts, claims, live) : remove(facts, claims, live);
}

/** With no claim and no create of Holdfast's to account for, this is an object that was handed over earlier. */
function found(facts: ObjectFacts, to: Target): Next {
  return facts.claimants.length > 0 || isCreated(facts.ledger.object) ? { step: { do: 'hand over', to } } : gone(facts);
}

/** Lets go of an object that is not Holdfast's to delete. That needs no read. */
function release(facts: ObjectFacts, claims: Claims): Next | undefined {
  const { object } = facts.ledger;
  const withdrawals = withdrawalsOf(claims.withdrawn);
  if (facts.unreadable.length > 0 || (object && heldByBatch(withdrawals))) return undefined;
  const isOwn = isCreated(object) || object?.inDoubt || withdrawals.some(({ deleteAdopted }) => deleteAdopted);
  if (object && isOwn && !isAbandoned(withdrawals, object.abandonedIn)) return undefined;
  const message = isOwn ? undefined : 'It was adopted, so it is left in the cloud';
  return { outcome: UP_TO_DATE, isGone: true, events: [{ type: 'released', why: causeOf(facts, claims), message }] };
}

function errorOf(facts: ObjectFacts): TargetError | undefined {
  const { observation, failures, ledger, now } = facts;
  const failure = failures.find((each, index) => index > 0 || !isOutdated(each));
  const { error, temporary, awaits } = (observation.is === 'failed' ? observation : failure) ?? {};
  if (!error) return undefined;
  if (error.failure === 'conflict') return { error, temporary: ledger.attempts <= MAX_CONFLICT_PASSES };
  const isNew = now < (ledger.object?.createdAt ?? -Infinity) + PROPAGATION_MS;
  const isUnknown = error.failure === 'missing' ? isNew || isRecent(facts) : error.mayBeNew && isNew;
  return { error, temporary: temporary || isUnknown, awaits };
}

function keep(facts: ObjectFacts, claims: Claims, live: LiveObject | undefined): Next {
  const { winner } = claims;
  const spec = winner?.claim.spec;
  if (!winner || spec === undefined) return { outcome: UP_TO_DATE };
  if (!live) return create(facts, claims, winner, spec);
  const differences = winner.claim.may.update ? facts.driver.differences(spec, live) : [];
  if (differences.length > 0) return update(facts, claims, { winner, spec, live, differences });
  const { object } = facts.ledger;
  const events: ObjectEvent[] = [{ type: 'matched', spec: digest(spec) }];
  const outcome = (winner.claim.may.update && withheld(facts, winner, undefined)) || UP_TO_DATE;
  const isUnfinished = facts.driver.afterCreate && isCreated(object) && !object?.finished && winner.mode === 'enforce';
  return isUnfinished ? { events, ...write(facts, claims, { step: 'afterCreate' }) } : { events, outcome };
}

function create(facts: ObjectFacts, claims: Claims, winner: Claimant, spec: Json): Next {
  const { object, target } = facts.ledger;
  if (object?.state === 'unconfirmed' && isRecent(facts)) {
    // A create's own answer is believed, and a read that lacks the object is only behind.
    if (object.matched === digest(spec)) return { outcome: UP_TO_DATE, wakeAt: object.touchedAt + facts.marginMs };
    return waiting(facts, 'It is created, and reads do not show it yet');
  }
  const events: ObjectEvent[] = [{ type: 'not seen' }];
  if (!target.provisional && claims.declaring.some(({ resource }) => resource.pinned)) {
    if (isRecent(facts) || isPropagating(facts))
      return { events, ...waiting(facts, 'Reads do not show it; it is made again if that lasts') };
    return { events, unpin: true, ...waiting(facts, 'It has gone from the cloud, and is about to be made again') };
  }
  const obstacle = winner.claim.may.create && withheld(facts, winner, { step: 'create' });
  if (obstacle) return { events, ...refused(facts, claims, obstacle) };
  const content = facts.driver.describe?.(spec);
  if (winner.mode !== 'enforce') return { events, ...observed(facts, claims, 'create', content) };
  if (winner.claim.may.create) return { events, ...write(facts, claims, { step: 'create', spec }, content) };
  const message = `${target.name} does not exist, and Holdfast may not create it (--objects=observe, or the manifest's management policies). Create it by other means, or let Holdfast manage it`;
  return { events, outcome: { state: 'stuck', reason: 'Absent', message } };
}

/** What the cloud does not keep is written only a few times, and then not until the next event for its manifest. */
function update(
  facts: ObjectFacts,
  claims: Claims,
  { winner, spec, live, differences }: { winner: Claimant; spec: Json; live: LiveObject; differences: Difference[] },
): Next {
  const { object } = facts.ledger;
  const fields = differences.map(({ field }) => field);
  const detail = fields.join(', ');
  const obstacle = withheld(facts, winner, { step: 'update', state: live.state });
  if (obstacle) return refused(facts, claims, obstacle);
  if (winner.mode !== 'enforce' || !object) return observed(facts, claims, 'update', differences);
  const [request, from] = [digest([spec, winner.resource.request.batch]), digest(live.state)];
  const earlier = object.updates?.request === request ? object.updates : undefined;
  const isUnchanged = earlier?.from === from && !object.intent;
  if (isUnchanged && isRecent(facts)) return waiting(facts, `${detail} is written, and reads do not show it yet`);
  const countOf = (field: string): number => earlier?.fields[field] ?? 0;
  if (object.intent || fields.some((field) => countOf(field) < MAX_UPDATES[isUnchanged ? 'inVain' : 'inAll'])) {
    const counts = fields.map((field) => [field, countOf(field) + Number(!object.intent)]);
    const updates = { request, from, fields: { ...earlier?.fields, ...Object.fromEntries(counts) } };
    return write(facts, claims, { step: 'update', spec, live, detail, updates }, differences);
  }
  const message = `The cloud accepts the update but keeps ${describeDifferences(differences)}. It is not written again until the manifest is applied again: declare the value that the cloud keeps, or stop whatever undoes it`;
  const stuck = refused(facts, claims, { state: 'stuck', reason: 'UpdateFailed', message });
  if (isRecent(facts)) return { ...stuck, wakeAt: object.touchedAt + facts.marginMs };
  return { ...stuck, events: [{ type: 'not kept', fields }] };
}

function remove(facts: ObjectFacts, claims: Claims, live: LiveObject | undefined): Next {
  const { ledger, control, gate, now } = facts;
  const withdrawals = withdrawalsOf(claims.withdrawn);
  const awaitsBatch = heldByBatch(withdrawals);
  if (awaitsBatch) return { outcome: awaitsBatch };
  if (!live) return absent(facts);
  const mode = strictest(control.mode, ...claims.withdrawn.map((each) => each.mode));
  if (mode !== 'enforce') return mode === 'paused' ? { outcome: PAUSED } : observed(facts, claims, 'delete');
  if (!gate) return { step: { do: 'read gate' } };
  const removal = { target: ledger.target, withdrawals };
  const own = claims.withdrawn.map(({ resource }) => resource.key);
  const outcome = heldByUnresolvedClaim(gate, removal, now) ?? heldByDependent(gate, removal, own);
  if (!outcome) return write(facts, claims, { step: 'delete', live });
  return { outcome, wakeAt: heldUntil(facts, outcome) };
}

function absent(facts: ObjectFacts): Next {
  const { ledger, observation, marginMs } = facts;
  const { object } = ledger;
  if (isPropagating(facts))
    return waiting(facts, 'It was created a moment ago, and is deleted once reads show it', 'Deleting');
  if (!object || observation.is === 'assumed' || !isRecent(facts)) return gone(facts);
  const message = 'It appears to be gone; that is confirmed once reads have had time to catch up';
  return { outcome: { state: 'waiting', reason: 'Deleting', message }, wakeAt: object.touchedAt + marginMs };
}

function gone({ now, ledger }: ObjectFacts): Next {
  const wakeAt = ledger.object?.inDoubt && now + DEFAULT_INTERVAL_MS;
  return { outcome: UP_TO_DATE, isGone: true, events: [{ type: 'gone', at: now }], wakeAt };
}

function isPropagating({ ledger: { object }, now }: ObjectFacts): boolean {
  return object?.state === 'unconfirmed' && now < (object.createdAt ?? -Infinity) + PROPAGATION_MS;
}

/** The read may be older than the last write. */
function isRecent({ observation, ledger, now, marginMs }: ObjectFacts): boolean {
  return (observation.is === 'none' ? now : observation.at) < (ledger.object?.touchedAt ?? -Infinity) + marginMs;
}

function waiting(
  { now, ledger }: ObjectFacts,
  message: string,
  reason: Outcome['reason'] = 'Updating',
): Extract<Next, { outcome: Outcome }> {
  return { outcome: { state: 'waiting', reason, message }, wakeAt: now + soonMs(ledger.attempts) };
}

function refused(facts: ObjectFacts, claims: Claims, outcome: Outcome): Extract<Next, { outcome: Outcome }> {
  const lasting = { action: 'refused', ...causeOf(facts, claims), message: outcome.message } as const;
  return outcome.state === 'stuck' ? { outcome, lasting } : { outcome };
}

function observed(
  facts: ObjectFacts,
  claims: Claims,
  would: 'create' | 'update' | 'delete',
  differences?: Difference[],
): Next {
  const fields = would === 'update' ? differences?.map(({ field }) => field).join(', ') : undefined;
  const lasting = {
    action: 'observed',
    would,
    ...causeOf(facts, claims),
    differences: changesOf(differences),
    message: fields,
  } as const;
  return { outcome: observing(`${would}${fields ? ` ${fields} of` : ''} ${facts.ledger.target.name}`), lasting };
}

type Action<W = ObjectWrite> = W extends CloudWrite ? Omit<W, keyof CloudWrite | 'why'> : never;

function write(facts: ObjectFacts, claims: Claims, action: Action, differences?: Difference[]): Next {
  const { spec, target } = claims.winner?.claim ?? { spec: undefined, target: facts.ledger.target };
  const id = digest([action.step, 'detail' in action ? action.detail : undefined, spec]);
  const why = { ...causeOf(facts, claims), differences: changesOf(differences) };
  const uses = facts.claimants.flatMap(({ claim }) => [...claim.uses, ...(claim.waitsFor ?? [])]);
  return {
    step: {
      do: 'write',
      write: { ...action, id, uses, address: target.address, changes: [], why },
    },
  };
}
