import type { ClaimDraft, ResolveContext } from '../../../engine/contracts/kind.js';
import { Unresolved } from '../../../engine/contracts/outcome.js';
import type { Diagnostic } from '../../../manifest/diagnostics.js';
import { ANNOTATIONS, annotation, identityOf, type Manifest } from '../../../manifest/manifest.js';
import { externalName, type ManagedSpec } from '../../crossplane/managed.js';
import { allows, paused } from '../../crossplane/management.js';
import { accessTypes, foldedArn, foldPrincipal, isName, type PrincipalKind } from '../arn.js';
import type { ResolvedAccount } from './account.js';
import type { Named } from './entity-field.js';
import { principalClaim } from './principal-claim.js';

// What the manifest of a user, role or group claims of that principal's own access.

const isAnnotated = (manifest: Manifest): boolean => annotation(manifest, ANNOTATIONS.exclusive) === 'target';

export function exclusiveDiagnostics(manifest: Manifest<ManagedSpec>): Diagnostic[] {
  if (!isAnnotated(manifest) || allows(manifest, 'Update') || paused(manifest)) return [];
  const message = 'it removes nothing without Update among spec.managementPolicies. Add that, or remove the annotation';
  return [{ severity: 'warning', path: ['metadata', 'annotations', ANNOTATIONS.exclusive], message }];
}

/** The principal itself, for the claim on one `part` of it. */
export function ownPrincipal(kind: PrincipalKind, manifest: Manifest, part: string): Named {
  const name = externalName(manifest).text;
  const text = isName(kind, name) ? name : new Unresolved('idle', 'Absent', 'Its policies wait for a valid name');
  return { slot: `${part} of ${name}`, text };
}

/** `holdfast/exclusive: target` covers every part of the principal's access, whether or not `listed` claims it. */
export async function withExclusivity(
  kind: PrincipalKind,
  manifest: Manifest<ManagedSpec>,
  account: ResolvedAccount,
  listed: ClaimDraft[],
  context: ResolveContext,
): Promise<ClaimDraft[]> {
  if (!isAnnotated(manifest) || !allows(manifest, 'Update')) return listed;
  const others = accessTypes(kind)
    .filter((type) => !listed.some((claim) => claim.type === type))
    .map((type) => {
      const part = { type, kind, principal: ownPrincipal(kind, manifest, type), grantsFor: () => [] };
      return principalClaim(manifest, account, part).claim;
    });
  const all = [...listed, ...(await onceItExists(kind, manifest, account, others, context))];
  return all.map((claim) => ({ ...claim, exclusive: 'target' }));
}

/** Until the principal exists its claims are idle and not waiting, so that one which cannot be made shows as stuck. */
export async function onceItExists(
  kind: PrincipalKind,
  manifest: Manifest,
  { place }: ResolvedAccount,
  claims: ClaimDraft[],
  context: ResolveContext,
): Promise<ClaimDraft[]> {
  const { outputs } = (await context.get(identityOf(manifest))) ?? {};
  // While the account is not known, the claims wait for that already.
  if (place instanceof Unresolved) return claims;
  const arn = foldedArn({ ...place.account, kind, name: externalName(manifest).text });
  if (foldPrincipal(String(outputs?.arn)) === arn) return claims;
  const notBefore = new Unresolved(
    'idle',
    'DependencyNotReady',
    `Its policies follow once the ${kind.toLowerCase()} exists`,
  );
  // A claim with no grants keeps its last target. A new one could carry a confirmation over to another account's principal.
  return claims.map((claim) =>
    claim.grants?.length
      ? { ...claim, grants: claim.grants.map((draft) => ({ notBefore, ...draft })) }
      : { ...claim, target: notBefore },
  );
}
