import { targetKey } from '../engine/contracts/grant.js';
import type { Outcome } from '../engine/contracts/outcome.js';
import { type Claim, isDeleted, type Resource } from '../engine/records/resource.js';
import { resourceKey } from '../manifest/manifest.js';
import type { ResourceResult } from './results.js';

/** The part of a plan that waits for a declared project, which something else has yet to create. */
export interface Awaiting {
  /** By key, with `waiting` in place of `stuck`, as if the project were being created. */
  resources: Map<string, Resource>;
  /** The keys of the targets that could not be read for that reason. */
  targets: Set<string>;
}

const lacksDependency = (outcome: Outcome | undefined): boolean =>
  outcome?.state === 'stuck' && outcome.reason === 'DependencyNotReady';

/** A claim is stuck on a dependency either for its project, or because one of its grants did not resolve. This is the first. */
const awaitsContainer = ({ status, grants = [] }: Claim): boolean =>
  lacksDependency(status?.outcome) && !grants.some(({ notBefore }) => lacksDependency(notBefore));

export function awaitingContainers(members: readonly Resource[]): Awaiting {
  const declared = members.filter((each) => !isDeleted(each));
  const found = new Set(declared.filter(({ claims }) => claims.some(awaitsContainer)));
  const targets = [...found].flatMap(({ claims }) =>
    claims.filter(awaitsContainer).map(({ target }) => targetKey(target)),
  );
  // The set grows as it is read, which follows chains of references.
  for (const { key } of found) {
    for (const each of declared)
      if (each.resolved.watches.includes(key) && lacksDependency(each.status?.outcome)) found.add(each);
  }
  return { resources: new Map([...found].map((each) => [each.key, asWaiting(each)])), targets: new Set(targets) };
}

/** It waits for such a project and for nothing else, so it does not fail the plan. */
export function isAwaiting({ resources }: Awaiting, result: ResourceResult): boolean {
  return result.state === 'waiting' && resources.has(resourceKey(result));
}

function asWaiting(resource: Resource): Resource {
  const { status, resolved, claims } = resource;
  const waiting = (outcome: Outcome): Outcome =>
    lacksDependency(outcome) ? { ...outcome, state: 'waiting' } : outcome;
  const problems = resolved.problems.map(waiting);
  const isAllWaiting = problems.every(({ state }) => state === 'waiting');
  const unresolved = [...resolved.unresolved, ...((isAllWaiting && resolved.stuck) || [])];
  return {
    ...resource,
    status: status && { ...status, outcome: waiting(status.outcome) },
    resolved: { ...resolved, problems, unresolved },
    claims: claims.map((claim) => ({
      ...claim,
      status: claim.status && { ...claim.status, outcome: waiting(claim.status.outcome) },
      grants: claim.grants?.map((each) => ({ ...each, notBefore: each.notBefore && waiting(each.notBefore) })),
    })),
  };
}
