import { describeGrant, type Grant, type Target, targetKey } from '../engine/contracts/grant.js';
import type { Subject } from '../engine/contracts/guardrails.js';
import { combine, type Outcome } from '../engine/contracts/outcome.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { blockOf, type Control, strictest } from '../engine/records/control.js';
import {
  type Claim,
  isDeleted,
  nameOf,
  type Resource,
  refusedSpec,
  type UnresolvedClaim,
} from '../engine/records/resource.js';
import { kindOf } from '../engine/records/resource-writes.js';
import { ANNOTATIONS, annotation, expiryOf } from '../manifest/manifest.js';
import { isUnread } from './deferred.js';
import { currentOutcome } from './views.js';

/** What will become of a resource that, in a plan, still waits for objects that do not exist yet. */
export interface Forecast {
  /** The resource, less whatever `apply` will withhold. */
  remaining: Resource;
  /** Why it will not become ready once they exist. */
  obstacle: Outcome | undefined;
}

/** One forecast for each waiting resource, by its key. */
export function forecast(runtime: Runtime, control: Control, members: readonly Resource[]): Map<string, Forecast> {
  const waiting = members.filter((member) => currentOutcome(member).state === 'waiting');
  const forecasts = new Map(waiting.map((member) => [member.key, ownForecast(runtime, control, member)]));
  const stuck = [...forecasts.values()].filter(({ obstacle }) => obstacle?.state === 'stuck');
  // The list grows as it is read, which follows chains of references.
  for (const { remaining: cause } of stuck) {
    for (const each of forecasts.values()) {
      if (each.obstacle || !waitsFor(runtime, each.remaining, cause, forecasts)) continue;
      const message = `It waits for ${nameOf(cause)}, which is stuck: correct or delete that`;
      each.obstacle = { state: 'stuck', reason: 'DependencyNotReady', message };
      each.remaining = keeping(each.remaining, each.remaining.claims, []);
      stuck.push(each);
    }
  }
  return forecasts;
}

/** `resource` refers to `other`, or needs it in place first, as an association needs the rules of a new firewall policy. */
function waitsFor(runtime: Runtime, resource: Resource, other: Resource, waiting: Map<string, Forecast>): boolean {
  const kind = kindOf(runtime, other);
  if (kind.class === 'object') return resource.resolved.watches.includes(other.key);
  const { class: own, referable } = kindOf(runtime, resource);
  const grantsNewObject =
    own === 'grant' && !referable && resource.resolved.unresolved.some(({ patterns }) => patterns.length > 0);
  const sharesObject = resource.resolved.watches.some(
    (key) => waiting.has(key) && other.resolved.watches.includes(key),
  );
  return kind.referable === true && grantsNewObject && sharesObject;
}

function ownForecast(runtime: Runtime, control: Control, resource: Resource): Forecast {
  const idle = idleOutcome(runtime, control, resource);
  if (idle) return { remaining: keeping(resource, [], []), obstacle: idle };

  const obstacles = knownObstacles(resource);
  const isAllowed = (grant: Grant, target?: Target): boolean => {
    const { manifest, stamp } = resource;
    const life = { from: stamp.published, until: expiryOf(manifest) };
    const refusal = refusalOf(runtime, control, { namespace: manifest.metadata.namespace, target, grant, life });
    if (refusal) obstacles.push(refusal);
    return !refusal;
  };
  const claims = resource.claims
    .filter(({ withdrawal }) => withdrawal?.batch.is !== 'incomplete')
    .map((claim) => ({
      ...claim,
      grants: claim.grants?.filter(
        ({ grant, notBefore }) => claim.withdrawal || (notBefore?.state !== 'stuck' && isAllowed(grant, claim.target)),
      ),
    }));
  const unresolved = resource.resolved.unresolved.map((claim) => ({
    ...claim,
    grants: claim.grants.filter((grant) => isAllowed(grant)),
    // A role or a target may be forbidden whoever the member turns out to be.
    patterns: claim.patterns.filter(
      ({ role, key = '' }) => !role || isAllowed({ key, role }, targetOf(resource, claim)),
    ),
  }));
  if (obstacles.length === 0) return { remaining: keeping(resource, claims, unresolved), obstacle: undefined };
  const isObject = kindOf(runtime, resource).class === 'object';
  return { remaining: keeping(resource, claims, isObject ? [] : unresolved), obstacle: combine(obstacles) };
}

function targetOf({ claims }: Resource, unresolved: UnresolvedClaim): Target | undefined {
  return claims.find(({ target }) => targetKey(target) === unresolved.target)?.target;
}

function keeping(resource: Resource, claims: Claim[], unresolved: UnresolvedClaim[]): Resource {
  return { ...resource, claims, resolved: { ...resource.resolved, unresolved } };
}

/** A resource's status shows its waiting parts first, which would hide these. */
function knownObstacles(resource: Resource): Outcome[] {
  const { resolved, claims } = resource;
  const refused = refusedSpec(resource);
  const parts = claims.flatMap(({ status, grants = [] }) => [
    status?.outcome,
    ...grants.map(({ notBefore }) => notBefore),
  ]);
  const stuck = [...resolved.problems, ...parts]
    .filter((outcome) => outcome !== undefined)
    .filter((outcome) => outcome.state === 'stuck' || isUnread(outcome));
  return refused ? [{ state: 'stuck', reason: 'UpdateFailed', message: refused.message }, ...stuck] : stuck;
}

function idleOutcome({ clock }: Runtime, control: Control, resource: Resource): Outcome | undefined {
  if (strictest(resource.resolved.mode, control.mode) !== 'enforce')
    return { state: 'idle', reason: 'Observing', message: 'Its mode is not enforce, so nothing is written for it' };
  const expiry = isDeleted(resource) ? undefined : annotation(resource.manifest, ANNOTATIONS.expiresAt);
  const hasExpired = expiry !== undefined && Date.parse(expiry) <= clock.now();
  return hasExpired ? { state: 'idle', reason: 'Expired', message: `Expired at ${expiry}` } : undefined;
}

function refusalOf(
  { settings }: Runtime,
  { blocks }: Control,
  subject: Subject & { grant: Grant },
): Outcome | undefined {
  const grant = describeGrant(subject.grant);
  const rule = settings.guardrails.forbids(subject);
  if (rule) return { state: 'stuck', reason: 'Guardrail', message: `${grant} is forbidden: ${rule}` };
  const block = blockOf(blocks, subject.grant.principal);
  if (!block) return undefined;
  const message = `${grant} is blocked (${block.reason}). To lift that, run: holdfast unblock ${block.member}`;
  return { state: 'stuck', reason: 'Blocked', message };
}
