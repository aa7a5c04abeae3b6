import { z } from 'zod';
import { groupBy } from '../../../collections.js';
import type { ClaimDraft, ResolveContext } from '../../../engine/contracts/kind.js';
import type { Unresolved } from '../../../engine/contracts/outcome.js';
import type { Diagnostic } from '../../../manifest/diagnostics.js';
import type { Manifest } from '../../../manifest/manifest.js';
import type { Dialect } from '../../crossplane/dialect.js';
import type { Fault, ManagedSpec } from '../../crossplane/managed.js';
import { allows } from '../../crossplane/management.js';
import { atCreation, type Section, sectionWith } from '../../crossplane/parameters.js';
import { followList, listFields, listPinSchema } from '../../crossplane/reference.js';
import { ATTACHMENTS, INLINE_POLICIES } from '../arn.js';
import { type InlinePolicy, nameKey } from '../grants.js';
import { document } from '../object-specs.js';
import type { ResolvedAccount } from './account.js';
import { attachmentDraft } from './attachment.js';
import { entityList, faultsOf, type Named, named } from './entity-field.js';
import { inlineDraft, inlineNameFault } from './inline-policy.js';
import { onceItExists, ownPrincipal } from './ownership.js';
import { holderSchema, principalClaim } from './principal-claim.js';
import { asStartingSets, startingSchema } from './starting-set.js';

// The lists of Upbound's Role, `managedPolicyArns` and `inlinePolicy`. Each is an exclusive claim on that part of the role's access.

const ARNS = { name: 'managedPolicyArns', stem: 'managedPolicyArns' };
const inlineList = z.array(z.strictObject({ name: z.string().optional(), policy: document.optional() }));

export function roleListFields(dialect: Dialect): z.ZodRawShape {
  return { ...listFields(dialect, ARNS), inlinePolicy: inlineList };
}

export const listsMemo = z.object({
  pin: listPinSchema.optional(),
  holders: z.array(holderSchema).optional(),
  starting: startingSchema.optional(),
});
type Memo = z.infer<typeof listsMemo>;

interface InlineList {
  section: Section;
  path: string[];
  policies: InlinePolicy[];
  /** Entries with a name or a policy, but not both. */
  halves: number;
}

/** As upstream, `[]` is the same as no list, and `[{}]` is the empty one. */
function inlineListOf({ spec }: Manifest<ManagedSpec>): InlineList | undefined {
  const entries = inlineList.parse(atCreation(spec).inlinePolicy ?? []);
  if (entries.length === 0) return undefined;
  const section = sectionWith(spec, ['inlinePolicy']);
  return {
    section,
    path: ['spec', section, 'inlinePolicy'],
    policies: entries.flatMap(({ name, policy }) => (name && policy ? { name, document: policy } : [])),
    halves: entries.filter(({ name, policy }) => !name !== !policy).length,
  };
}

export function listFaults(manifest: Manifest<ManagedSpec>): (Fault | undefined)[] {
  const [arns, inline] = [entityList(manifest, ARNS, 'Policy'), inlineListOf(manifest)];
  const names = inline?.policies.map(({ name }) => inlineNameFault({ text: name, path: inline.path }));
  return [...(arns ? faultsOf(arns) : []), ...(names ?? [])];
}

/** A faulty entry is an error: the list is exclusive, so skipping the entry would remove its policy. */
export function listDiagnostics(manifest: Manifest<ManagedSpec>): Diagnostic[] {
  const { path = [], policies = [], halves = 0 } = inlineListOf(manifest) ?? {};
  const repeated = [...groupBy(policies, ({ name }) => nameKey(name))].filter(([, same]) => same.length > 1);
  return [
    ...(halves > 0 ? ['give each entry both a name and a policy; only [{}] stands for none'] : []),
    ...repeated.map(([name]) => `the name ${JSON.stringify(name)} is given twice. Keep one`),
  ].map((message) => ({ severity: 'error', path, message }));
}

/** A list that is kept as declared is exclusive with no annotation. */
export function listSettings(manifest: Manifest<ManagedSpec>): Record<string, string> {
  const lists = { [ARNS.name]: entityList(manifest, ARNS, 'Policy'), inlinePolicy: inlineListOf(manifest) };
  const whole = Object.entries(lists).flatMap(([name, list]) => (list?.section === 'forProvider' ? name : []));
  return whole.length > 0 && allows(manifest, 'Update') ? { 'exclusive lists': whole.join(', ') } : {};
}

export interface Lists {
  claims: ClaimDraft[];
  memo: Memo;
  /** The role must not be made while it cannot be told whether it is new. */
  undecided?: Unresolved | undefined;
  refreshSeconds?: number | undefined;
}

export async function resolveLists(
  manifest: Manifest<ManagedSpec>,
  account: ResolvedAccount,
  memo: Memo,
  context: ResolveContext,
): Promise<Lists | undefined> {
  const [arns, inline] = [entityList(manifest, ARNS, 'Policy'), inlineListOf(manifest)];
  if (!arns && !inline) return undefined;
  const { place } = account;
  const followed = arns && (await followList(arns, manifest, memo.pin, context));
  const onRole = (list: string): { kind: 'Role'; principal: Named; earlier: Memo['holders'] } => ({
    kind: 'Role',
    principal: ownPrincipal('Role', manifest, list),
    earlier: memo.holders,
  });
  const parts = [
    arns && {
      section: arns.section,
      ...principalClaim(manifest, account, {
        type: ATTACHMENTS,
        ...onRole(ARNS.name),
        grantsFor: (role) =>
          (followed?.items ?? []).map((item) => attachmentDraft(arns, named(arns, item, manifest, place), role, place)),
      }),
    },
    inline && {
      section: inline.section,
      ...principalClaim(manifest, account, {
        type: INLINE_POLICIES,
        ...onRole('inlinePolicy'),
        grantsFor: (role) => inline.policies.map((policy) => inlineDraft(policy, inline.path, role)),
      }),
    },
  ].filter((part) => part !== undefined);

  // Upstream changes a list in an update, so without that action it counts only at creation too.
  const mayUpdate = allows(manifest, 'Update');
  const may = { create: mayUpdate || allows(manifest, 'Create'), update: mayUpdate, revokeOnEdit: mayUpdate };
  const claimsOf = (isWhole: boolean): ClaimDraft[] =>
    parts
      .filter(({ section }) => isWhole === (mayUpdate && section === 'forProvider'))
      .map(({ claim }) => ({ ...claim, may, exclusive: isWhole ? 'target' : undefined }));
  const onceMade = (claims: ClaimDraft[]): Promise<ClaimDraft[]> =>
    onceItExists('Role', manifest, account, claims, context);
  const starting = await onceMade(claimsOf(false).filter(({ grants }) => grants?.length));
  const sets = await asStartingSets(starting, { earlier: memo.starting, isNew: false }, context);
  return {
    ...sets,
    claims: [...(await onceMade(claimsOf(true))), ...sets.claims],
    memo: { pin: followed?.pin, holders: parts.flatMap(({ holder }) => holder ?? []), starting: sets.starting },
  };
}
