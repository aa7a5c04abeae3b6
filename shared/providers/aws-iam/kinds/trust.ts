import { groupBy, unique } from '../../../collections.js';
import type { Reference, ResolveContext } from '../../../engine/contracts/kind.js';
import { digest } from '../../../json.js';
import { externalName, type ManagedSpec } from '../../crossplane/managed.js';
import { atCreation } from '../../crossplane/parameters.js';
import { type Entity, formatArn, objectKey } from '../arn.js';
import { principalsIn } from '../document.js';
import type { TrustCycle } from '../target.js';
import { listRoles } from './dialects.js';

type Role = Reference<ManagedSpec<{ assumeRolePolicyDocument?: string; assumeRolePolicy?: string }>>;

export interface Trust {
  /** The keys of the trusted users and roles that are to be made before this role. */
  waitsFor: string[];
  /** Roles that trust each other cannot each come first, so the driver is told of them instead. */
  cycle?: TrustCycle;
  /** For the memo: it stands for the trusted principals, once they are found to lead to no cycle. */
  acyclic?: string;
}

/**
 * Orders a role after the principals that its trust policy names. Whichever role closes a cycle sees it, so one that has
 * found none need not list the roles again, and is not resolved again whenever any of them changes.
 */
export async function resolveTrust(
  role: Entity,
  document: string,
  knownAcyclic: string | undefined,
  context: ResolveContext,
): Promise<Trust> {
  const trusted = principalsIn(document);
  const keys = unique(trusted.map(objectKey));
  if (!trusted.some(({ kind }) => kind === 'Role')) return { waitsFor: keys };
  const acyclic = digest([objectKey(role), keys]);
  if (acyclic === knownAcyclic) return { waitsFor: keys, acyclic };

  const declarations = indexRoles(await listRoles<Role['manifest']['spec']>(context));
  const onCycle = trusted.filter((principal) => leadsTo(role, principal, declarations));
  if (onCycle.length === 0) return { waitsFor: keys, acyclic };
  const awaited = onCycle.filter((principal) => declarations(principal).some((one) => willBe(one, principal)));
  return {
    waitsFor: trusted.filter((principal) => !onCycle.includes(principal)).map(objectKey),
    cycle: { awaited: awaited.map(formatArn) },
  };
}

type Declarations = (principal: Entity) => Role[];

/** A manifest that has not been resolved yet has no account, so its name alone must do. */
function indexRoles(roles: Role[]): Declarations {
  const byName = groupBy(roles, ({ manifest }) => externalName(manifest).text.toLowerCase());
  return (principal) => {
    const named = principal.kind === 'Role' ? byName.get(principal.name.toLowerCase()) : undefined;
    const mayBe = ({ targets, state }: Role): boolean => state === 'waiting' || targets.includes(objectKey(principal));
    return named?.filter(mayBe) ?? [];
  };
}

/** Whether `start` is the role, or trusts it through any number of declared roles. */
function leadsTo(role: Entity, start: Entity, declarations: Declarations): boolean {
  const reached = new Map([[objectKey(start), start]]);
  for (const principal of reached.values()) {
    const documents = declarations(principal)
      .map(({ manifest }) => atCreation(manifest.spec))
      .map((fields) => fields.assumeRolePolicyDocument ?? fields.assumeRolePolicy);
    for (const next of documents.flatMap((document) => principalsIn(document ?? '')))
      reached.set(objectKey(next), next);
  }
  return reached.has(objectKey(role));
}

/** Whether the role exists under that very ARN, path included, or is on its way. */
function willBe({ outputs, state }: Role, principal: Entity): boolean {
  return outputs ? outputs.arn === formatArn(principal) : state === 'waiting';
}
