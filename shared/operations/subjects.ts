import { unique } from '../collections.js';
import type { ScopeContext } from '../engine/contracts/findings.js';
import type { Target } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import type { Store } from '../engine/contracts/store.js';
import { followScopes } from '../engine/intake/audit.js';
import { storedAlias } from '../engine/records/alias.js';
import { isDeleted, RESOURCE_TAGS, resources } from '../engine/records/resource.js';
import { UserError } from '../errors.js';

// The members and targets that a person types.

export function principalOf({ registry }: Runtime, member: string): string {
  const principal = registry.principal(member);
  if (principal !== undefined) return principal;
  throw new UserError(
    `"${member}" is not a member. Give a Google member with its prefix, such as user:ana@example.com, or the ARN of an AWS user, role or group.`,
  );
}

/** The keys of the targets that hold a member's own access. If they lie in a watched scope, this has them watched without waiting for a scan. */
export async function watchOwnTargets(runtime: Runtime, principal: string | undefined): Promise<string[]> {
  for (const family of runtime.registry.families) {
    const own = principal && family.ownTargets?.(principal);
    if (!own) continue;
    await followScopes(runtime, family, own);
    return own.targets;
  }
  return [];
}

/** The canonical names that a target typed by a person stands for, in any family. */
export async function targetNamesOf({ registry, store }: Runtime, text: string): Promise<string[]> {
  const names = await Promise.all(registry.families.map((family) => family.targetNames(text, storedAlias(store))));
  return unique(names.flat().map((name) => name.toLowerCase()));
}

export async function requireTargetNames(runtime: Runtime, text: string): Promise<string[]> {
  const names = await targetNamesOf(runtime, text);
  if (names.length > 0) return names;
  throw new UserError(`"${text}" is not a target. Give one such as projects/acme-prod or folders/1001, or an ARN.`);
}

export function isNamed({ name }: Pick<Target, 'name'>, names: readonly string[]): boolean {
  return names.includes(name.toLowerCase());
}

/** Lists the declared manifests of a kind, for a family that works out what a person means. */
export function storedManifests(store: Store): ScopeContext['list'] {
  return async (group, kind) => {
    const stored = await resources.all(store, { tags: [RESOURCE_TAGS.kind({ group, kind })] });
    return stored.filter((each) => !isDeleted(each)).map(({ manifest }) => manifest);
  };
}
