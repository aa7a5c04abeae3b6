import { z } from 'zod';
import type { ClaimDraft, ResolveContext } from '../../../engine/contracts/kind.js';
import { Unresolved } from '../../../engine/contracts/outcome.js';
import type { Json } from '../../../json.js';
import { groupOf, type Manifest } from '../../../manifest/manifest.js';
import type { ManagedSpec } from '../../crossplane/managed.js';
import { type Entity, MEMBERSHIPS, objectKey } from '../arn.js';
import { nameKey } from '../grants.js';
import { memberNames } from '../questions.js';
import type { Address } from '../target.js';
import type { ResolvedAccount } from './account.js';
import type { Named } from './entity-field.js';
import { principalClaim } from './principal-claim.js';

/** The last look at a group. */
export const membersMemo = z.object({
  slot: z.string(),
  group: z.string(),
  /** Its members, and the users that were listed then. */
  names: z.array(z.string()),
  isEnforced: z.boolean(),
});
type Look = z.infer<typeof membersMemo>;

interface Listing {
  group: Named;
  users: Named[];
  earlier: Look | undefined;
}

/**
 * Upbound's GroupMembership lists all of a group's members. A membership is held by its user, so this looks the members
 * up, and claims of each one that is not listed that only a declaration may put it in the group.
 */
export async function claimOtherMembers(
  manifest: Manifest<ManagedSpec>,
  account: ResolvedAccount,
  { group: { slot, text }, users, earlier }: Listing,
  context: ResolveContext,
): Promise<{ claims: ClaimDraft[]; look: Look | undefined; note?: string | undefined }> {
  const { place } = account;
  if (place instanceof Unresolved || text instanceof Unresolved)
    return { claims: [], look: earlier && { ...earlier, isEnforced: false } };
  const group: Entity = { ...place.account, kind: 'Group', name: text };
  const answer = await lookUpMembers(manifest, { connection: place.connection, ...group }, context);
  const isSameGroup = earlier?.group === objectKey(group);
  const known = isSameGroup ? earlier.names : [];
  const members = answer instanceof Unresolved ? known : (memberNames.parse(answer) ?? []);
  const listed = users.flatMap((user) => (user.text instanceof Unresolved ? [] : user.text));

  const mayGo = (name: string): boolean | undefined => {
    // A reference or a ProviderConfig now leads to a group that no confirmation meant.
    if (!isSameGroup) return earlier?.slot === slot ? false : undefined;
    return (earlier.isEnforced && !includes(known, name)) || undefined;
  };
  const others = members.filter((name) => !includes(listed, name));
  const claims = others.map((name) => {
    const principal = { slot: `member ${nameKey(name)}`, text: name };
    const { claim } = principalClaim(manifest, account, {
      type: MEMBERSHIPS,
      kind: 'User',
      principal,
      grantsFor: () => [],
    });
    const exclusive = { roles: [nameKey(text)], mayGo: mayGo(name) };
    return { ...claim, exclusive, uses: [account.uses, objectKey(group)] };
  });
  if (!(answer instanceof Unresolved))
    return {
      claims,
      look: {
        slot,
        group: objectKey(group),
        names: [...listed, ...others],
        isEnforced: context.enforces && answer !== null,
      },
    };
  const look = earlier && {
    ...earlier,
    names: [...earlier.names, ...listed.filter((name) => !includes(earlier.names, name))],
    isEnforced: earlier.isEnforced && context.enforces,
  };
  return { claims, look, note: `The other members of group ${text} were not read: ${answer.message}` };
}

/** Answers are cached by question, so once a declared group has been made, its id is added in order to ask afresh. */
async function lookUpMembers(
  manifest: Manifest,
  membersOf: Address,
  context: ResolveContext,
): Promise<Json | Unresolved> {
  const answer = await context.lookUp({ membersOf });
  const declared = answer === null ? await context.list(groupOf(manifest.apiVersion), 'Group') : [];
  const groupId = declared.find(({ targets }) => targets.includes(objectKey(membersOf)))?.outputs?.groupId;
  return groupId ? context.lookUp({ membersOf, groupId }) : answer;
}

function includes(names: readonly string[], name: string): boolean {
  return names.some((each) => nameKey(each) === nameKey(name));
}
