import type { Grant } from '../engine/contracts/grant.js';
import type { Kind } from '../engine/contracts/kind.js';
import type { Outcome } from '../engine/contracts/outcome.js';
import { type HistoryRecord, recordedGrant } from '../engine/records/history-writes.js';
import { isDeleted, nameOf, type Resource } from '../engine/records/resource.js';

/** What the history would record. `observed` is a difference that observe mode leaves as it is. */
export interface PlannedChange extends Omit<HistoryRecord, 'id' | 'time' | 'target' | 'actor'> {
  /** It follows once an object that the plan creates is there. Without a grant, what it grants is not known yet. */
  deferred?: boolean | undefined;
  /** Why it would be a `high` finding if nobody had declared it. */
  risk?: string | undefined;
}

/** In a plan, where no write can fail, these reasons mean that the cloud could not be read. */
export function isUnread({ state, reason }: Pick<Outcome, 'state' | 'reason'>): boolean {
  return reason === 'UpdateFailed' || reason === 'DeleteFailed' || (reason === 'Guardrail' && state === 'waiting');
}

/** The changes that a plan could not run for a resource, because they need an object that does not exist yet. */
export function deferredChanges(
  resource: Resource,
  kindClass: Kind['class'],
): { type: string; name: string | undefined; change: PlannedChange }[] {
  const change = (action: PlannedChange['action'], grant?: Grant): PlannedChange => ({
    ...{ action, cause: isDeleted(resource) ? 'delete' : 'apply', resources: [nameOf(resource)], deferred: true },
    grant: grant && recordedGrant(grant),
  });
  const onKnownTargets = resource.claims.flatMap(({ target: { type, name }, grants, withdrawal, status, spec }) => {
    const isBlocked = status?.outcome.state === 'waiting' && !isUnread(status.outcome);
    const lacksPlace = isBlocked && status.outcome.reason === 'DependencyNotReady' && !resource.outputs;
    if (!grants && !withdrawal)
      return lacksPlace || (spec === undefined && resource.resolved.unresolved.length > 0)
        ? [{ type, name, change: change('created') }]
        : [];
    if (!isBlocked) return [];
    if (!grants) return [{ type, name, change: change('deleted') }];
    const open = grants.map(({ grant }) => grant).filter(({ key }) => status.unapplied.includes(key) === !withdrawal);
    return open.map((grant) => ({ type, name, change: change(withdrawal ? 'revoked' : 'granted', grant) }));
  });
  const unresolved = resource.resolved.unresolved.flatMap(({ type, target, grants, patterns }) => {
    const claim = resource.claims.find((each) => !each.withdrawal && each.target.type === type);
    const isObject = claim ? !claim.grants : kindClass === 'object';
    if (isObject) return claim ? [] : [{ type, name: undefined, change: change('created') }];
    const name = target === undefined ? undefined : claim?.target.name;
    const unknown = patterns.length > 0 ? [{ type, name, change: change('granted') }] : [];
    return [...(claim ? [] : grants.map((grant) => ({ type, name, change: change('granted', grant) }))), ...unknown];
  });
  return [...onKnownTargets, ...unresolved];
}
