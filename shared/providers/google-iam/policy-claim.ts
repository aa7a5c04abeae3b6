import type { Condition } from '../../engine/contracts/grant.js';
import type { ClaimDraft, GrantDraft, Resolution, ResolveContext } from '../../engine/contracts/kind.js';
import { Unresolved } from '../../engine/contracts/outcome.js';
import { digest } from '../../json.js';
import { type Diagnostic, fault, isFault, warning } from '../../manifest/diagnostics.js';
import type { Manifest } from '../../manifest/manifest.js';
import { ownContainer } from '../config-connector/containers.js';
import { intervalSeconds } from '../config-connector/kind.js';
import { claimOn, grantDraft, grantOn } from './claims.js';
import { grantOf } from './grants.js';
import { Members, sourceOf } from './members.js';
import { parseExternal, pathOf } from './names.js';
import { References } from './references.js';
import { ANY_PROJECT, conditionFault, type MemberEntry, type ResourceRef } from './schemas.js';
import { CONDITION_SERVICES, rowsOf } from './table.js';
import { typeOf } from './targets.js';

/** One member of one binding, with the path of that binding in its manifest. */
export interface Declaration extends MemberEntry {
  role: string;
  condition?: Condition | undefined;
  path: (string | number)[];
}

export type GrantManifest = Manifest<{ resourceRef: ResourceRef }>;

/** Equal for the ways to write one reference that differ only in form. */
export function describeReference({ spec, metadata }: GrantManifest): string {
  const { kind, name, namespace, external } = spec.resourceRef;
  if (name) return `${kind} ${namespace || metadata.namespace}/${name}`;
  if (!external) return kind;
  const parsed = parseExternal(kind, external);
  return `${kind} ${parsed ? pathOf(parsed) : external}`;
}

export function checkDeclarations(manifest: GrantManifest, declarations: Declaration[]): Diagnostic[] {
  const { kind } = manifest.spec.resourceRef;
  if (!declarations.some(({ condition }) => condition)) return checkProject(manifest);
  const conditions = declarations.flatMap((declaration) => checkCondition(kind, declaration) ?? []);
  // One diagnostic for each binding, since its members share its condition. An error outranks a warning.
  const faultsLast = conditions.toSorted((a, b) => Number(isFault(a)) - Number(isFault(b)));
  const byBinding = new Map(faultsLast.map((diagnostic) => [diagnostic.path.join(), diagnostic]));
  return [...byBinding.values(), ...checkProject(manifest)];
}

export function checkCondition(kind: string, declaration: Declaration): Diagnostic | undefined {
  const policy = rowsOf(kind)[0]?.policy;
  if (!declaration.condition) return undefined;
  const path = [...declaration.path, 'condition'];
  if (policy?.version === 1) return fault(path, `a ${kind} takes no conditions; drop the condition`);
  const refusal = conditionFault(declaration);
  if (refusal) return fault(path, refusal);
  if (!policy || CONDITION_SERVICES.includes(policy.service)) return undefined;
  return warning(
    path,
    `Google does not list ${kind} among the resources that accept conditions, and may refuse this grant; ` +
      'if it does, drop the condition',
  );
}

/** Warns of what looks as if it chose the target's project, and does not. */
function checkProject(manifest: GrantManifest): Diagnostic[] {
  const { kind, name, namespace, external = '' } = manifest.spec.resourceRef;
  if (!namespace && !manifest.metadata.annotations) return [];
  const inNamespacesProject = !name && parseExternal(kind, external || ANY_PROJECT, ANY_PROJECT)?.parts.project;
  if (!inNamespacesProject || parseExternal(kind, external)) return [];
  const ignored = [
    ownContainer(manifest, 'project-id') && "a grant's own project-id annotation is ignored, as in Config Connector",
    namespace && namespace !== manifest.metadata.namespace && 'resourceRef.namespace is ignored beside external',
  ];
  const fix = 'To choose another project, name it in external';
  return ignored.flatMap((what) =>
    what ? warning(['spec', 'resourceRef'], `the project comes from the namespace: ${what}. ${fix}`) : [],
  );
}

async function draftOf(kind: string, declaration: Declaration, members: Members): Promise<GrantDraft> {
  const { member = '', memberFrom } = declaration;
  const source = memberFrom ? digest(sourceOf(memberFrom, members.manifest)) : member;
  const slot = grantOf(declaration, source).key;
  const resolved = memberFrom ? await members.resolve(memberFrom) : { member };
  if (resolved instanceof Unresolved)
    return { slot, grant: resolved, known: { role: declaration.role, condition: declaration.condition } };
  return { notBefore: resolved.notBefore, ...grantDraft(grantOn(kind, declaration, resolved.member)), slot };
}

/** The one claim of an IAMPartialPolicy or an IAMPolicyMember. */
export async function resolvePolicyClaim(
  manifest: GrantManifest,
  declarations: Declaration[],
  context: ResolveContext,
  { inherited = [], exclusive }: Pick<ClaimDraft, 'inherited' | 'exclusive'>,
): Promise<Resolution> {
  const { resourceRef } = manifest.spec;
  const { kind } = resourceRef;
  const references = new References(context);
  const members = new Members(manifest, context);
  const target = await claimOn(typeOf(kind), await references.follow(kind, resourceRef, manifest), references);
  const drafts = new Map<string, GrantDraft>();
  for (const declaration of declarations) {
    const draft = await draftOf(kind, declaration, members);
    drafts.set(draft.slot, draft);
  }
  const claim = {
    slot: describeReference(manifest),
    ...target,
    grants: [...drafts.values()],
    inherited: inherited.map((grant) => grantOn(kind, grant, grant.member ?? '')),
    exclusive,
    uses: [...new Set([...references.uses, ...members.references.uses])],
    intervalSeconds: intervalSeconds(manifest),
  };
  return {
    claims: [claim],
    memo: Object.keys(members.agents).length > 0 ? members.agents : undefined,
    notes: [...references.notes, ...members.references.notes],
    refreshSeconds: references.refreshSeconds ?? members.refreshSeconds,
  };
}
