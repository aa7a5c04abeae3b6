import type { Guard, Mode } from '../../../manifest/manifest.js';
import { describeGrant, grantFingerprint } from '../../contracts/grant.js';
import { type Outcome, observing, PAUSED, UPDATING } from '../../contracts/outcome.js';
import { originOf } from '../../records/common.js';
import { type Block, blockOf, type Control, strictest } from '../../records/control.js';
import type { Finding } from '../../records/findings.js';
import type { Cause, Entry } from '../../records/ledger.js';
import { isOpen } from '../../records/resource.js';
import { FIGHT_REPAIRS, fightDelayMs, MINUTE, rfc3339 } from '../../timing.js';
import type { Freshness } from '../assess.js';
import { namesOf } from '../claimants.js';
import type { Step, TargetEvent } from '../model.js';
import { heldByBatch } from '../removal-gate.js';
import {
  type Decisions,
  type GrantDecision,
  type GrantFacts,
  held,
  obstructed,
  SATISFIED,
  UNKNOWN,
} from './decision.js';
import { covers, type Owner, ruleAgainst } from './ownership.js';

/** A person's order to remove a finding: `revoke`, `block --everywhere`, or exclusive ownership. */
interface Order {
  why: Cause;
  mode: Mode;
  confirm: Guard[];
  /** Empty for an operator's order. */
  owners: Owner[];
}

/** Decides about a finding. It stays unless a person has asked otherwise. */
export function decideUndeclared(facts: GrantFacts, finding: Finding, all: Owner[], aliases: Entry[]): GrantDecision {
  const order = orderFor(facts, finding, all);
  if (!order) return SATISFIED;
  const { grant, assessment } = finding;
  if (order.mode === 'paused') return obstructed(PAUSED);
  const freshness = facts.assessed?.get(grantFingerprint(grant))?.freshness;
  const spared = assessment && sparing(facts, finding, order, aliases);
  // A role or a document may have changed since it was last read.
  if (!assessment || !('live' in facts.observation) || (assessment.contents && freshness !== 'afresh')) return UNKNOWN;
  if (spared) return { ...SATISFIED, spared };
  return decideRemoval(facts, finding, order);
}

function decideRemoval(facts: GrantFacts, finding: Finding, order: Order): GrantDecision {
  const { grant } = finding;
  const { why, mode, owners, confirm } = order;
  if (owners[0]?.undecided) return held(facts, owners[0].undecided);

  const { reason: message, ...cause } = why;
  const record = {
    action: 'observed',
    would: 'revoke',
    grant,
    undeclared: true,
    message,
    ...cause,
  } satisfies TargetEvent;
  if (owners.length > 0 && finding.state.is !== 'removable') return unconfirmed(finding, record);
  if (mode === 'observe')
    return obstructed(observing(`remove the undeclared ${describeGrant(grant)}`), undefined, record);
  const wait = ownersWait(owners);
  if (wait) return held(facts, wait);

  const { target } = facts.ledger;
  const change = {
    ...{ key: grant.key, remove: [grant], revokes: [{ grant, why }], why, uses: [] },
    address: owners[0]?.claim.target.address ?? target.address,
    claims: [why.cause, 'until' in finding.state && finding.state.until, ...owners.map(({ claim }) => claim.id)].join(),
  };
  const removal =
    why.cause === 'block' ? undefined : { target, grants: [grant], withdrawals: [], foundAt: finding.since };
  return slowFight(facts, finding, order) ?? { state: { is: 'changing', change, removal, confirm } };
}

function blockAgainst({ blocks }: Control, { grant, state, assessment }: Finding): Block | undefined {
  // A block never removes a denial, so that is the doing of whoever named it.
  if (assessment?.denial && state.is === 'revoking') return undefined;
  const block = blockOf(blocks, grant.principal);
  return block?.everywhere ? block : undefined;
}

function orderFor({ control, claimants }: GrantFacts, finding: Finding, all: Owner[]): Order | undefined {
  const { grant, state } = finding;
  const block = blockAgainst(control, finding);
  const operator = block ?? (state.is === 'revoking' ? state : undefined);
  if (operator) {
    const modes = claimants.flatMap(({ claim, mode }) => (claim.withdrawal ? [] : mode));
    const named = state.is === 'revoking' ? state : undefined;
    return {
      why: { cause: block ? 'block' : 'operator', ...originOf(operator), resources: [] },
      mode: modes.includes('enforce') ? 'enforce' : strictest(control.mode, ...modes),
      confirm: [...(block?.confirm ?? []), ...(named?.confirm ?? [])],
      owners: [],
    };
  }
  const covering = all.filter((owner) => covers(owner, grant));
  const decided = covering.filter(({ undecided }) => !undecided);
  const enforcing = decided.filter(({ mode }) => mode === 'enforce');
  const owners = [enforcing, decided].find((some) => some.length > 0) ?? covering;
  if (!owners[0]) return undefined;
  const { actor, ref } = owners[0].resource.request;
  return {
    why: { cause: 'apply', actor, ref, resources: namesOf(owners), reason: 'Undeclared, where ownership is exclusive' },
    mode: strictest(...owners.map(({ mode }) => mode)),
    confirm: owners.flatMap(({ resource }) => resource.request.confirm ?? []),
    owners,
  };
}

/** Why the order does not reach this finding, if it does not. */
function sparing(
  facts: GrantFacts,
  { grant, state, assessment = {} }: Finding,
  order: Order,
  aliases: Entry[],
): string | undefined {
  const { owners, why } = order;
  const { readOnly, denial, builtIn } = assessment;
  if (readOnly) return readOnly;
  if (owners.length > 0 && builtIn) return 'the cloud made it for itself';
  if (owners.length > 0 && state.is === 'accepted') return `it is accepted (${state.reason})`;
  if (denial && !(state.is === 'revoking' && state.namesRole))
    return `${denial}, and removing a denial grants access. Only holdfast revoke with --role removes it`;
  const twin = aliases.find(({ spelling, appeared = [] }) =>
    [...(spelling?.among ?? []), ...appeared].includes(grant.key),
  );
  // A block outranks a declaration under any spelling.
  if (twin && why.cause !== 'block')
    return `it may be the cloud's spelling of ${describeGrant(twin.grant)}, which is declared. If that is an alias, declare its main address instead`;
  const rules = state.is === 'removable' ? [] : owners.map((owner) => ruleAgainst(facts, owner, grant));
  const isBeyondOwners = rules.length > 0 && !rules.includes(undefined);
  return isBeyondOwners
    ? 'the guardrails would not let it be granted back. An operator can run holdfast revoke'
    : undefined;
}

function unconfirmed({ grant }: Finding, record: TargetEvent): GrantDecision {
  const message = `The undeclared ${describeGrant(grant)} stays until its removal is confirmed: declare it, accept it, or apply again with --allow-remove-undeclared`;
  const lasting = { ...record, message: 'Undeclared; it goes only with --allow-remove-undeclared' };
  return obstructed({ state: 'stuck', reason: 'Held', message }, undefined, lasting);
}

/** The rest of an owner's batch may declare the grant, and an edit that is not resolved yet may end the ownership. */
function ownersWait(owners: Owner[]): Outcome | undefined {
  const resources = owners.map(({ resource }) => resource);
  return heldByBatch(resources) ?? (resources.some(isOpen) ? UPDATING : undefined);
}

/** Spaces out the removals of a grant that something keeps adding. The access must not last, so at most by a minute. */
function slowFight({ now, ledger }: GrantFacts, finding: Finding, { why }: Order): GrantDecision | undefined {
  const { grant, addedBy: actor, state } = finding;
  const { at = now, count = 0 } = ledger.review?.removals.find(({ key }) => key === grant.key) ?? {};
  const resumeAt = at + Math.min(fightDelayMs(count), MINUTE);
  if (count < FIGHT_REPAIRS || resumeAt <= now || state.is === 'revoking') return undefined;
  const message = `${actor ?? 'Something else'} keeps granting ${describeGrant(grant)} (removed ${count} times in a row), so the next removal waits until ${rfc3339(resumeAt)}. Stop the other tool, or declare the grant`;
  const record = { action: 'fight', cause: 'drift', grant, resources: why.resources, actor, message } as const;
  return obstructed({ state: 'stuck', reason: 'Fighting', message }, resumeAt, record);
}

/** Asks for the assessments that are missing or out of date. */
export function assessStep(facts: GrantFacts, decisions: Decisions): Step<never> | undefined {
  const grants = [...(facts.ledger.review?.findings.values() ?? [])].flatMap((finding) => {
    const { grant } = finding;
    const freshness = freshnessFor(facts, finding, decisions.get(grant.key)?.state.is === 'unknown');
    return freshness ? { grant, freshness } : [];
  });
  return grants.length > 0 ? { do: 'assess', grants } : undefined;
}

/** An apply reads no role or document for the sake of what was there before it. */
function freshnessFor(
  { assessed, isEdited, hasTime }: GrantFacts,
  finding: Finding,
  isToGo: boolean,
): Freshness | undefined {
  const { grant, origin, assessment, wasHarmless } = finding;
  const done = assessed?.get(grantFingerprint(grant))?.freshness;
  if (isToGo && hasTime) return done === 'afresh' ? undefined : 'afresh';
  // An audit entry about a role or a document also counts as an edit.
  if (done || (assessment && isEdited && !assessment.contents)) return undefined;
  return hasTime && (!isEdited || origin === 'arrived' || wasHarmless) ? 'daily' : 'remembered';
}
