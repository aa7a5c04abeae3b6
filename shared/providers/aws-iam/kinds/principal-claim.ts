import { z } from 'zod';
import type { ClaimDraft, GrantDraft } from '../../../engine/contracts/kind.js';
import { Unresolved } from '../../../engine/contracts/outcome.js';
import type { Manifest } from '../../../manifest/manifest.js';
import { type ManagedSpec, pollSeconds } from '../../crossplane/managed.js';
import { grantMay } from '../../crossplane/management.js';
import { type Entity, formatArn, objectKey, type PrincipalKind, parseArn } from '../arn.js';
import { targetAt } from '../target.js';
import type { Place, ResolvedAccount } from './account.js';
import type { Named } from './entity-field.js';

/** The principal last resolved, which a block must still match while the reference leads nowhere. */
export const holderSchema = z.object({ slot: z.string(), arn: z.string() });
type Holder = z.infer<typeof holderSchema>;

interface Part {
  /** Which part of the principal's access: its attachments, its inline policies or its groups. */
  type: string;
  kind: PrincipalKind;
  principal: Named;
  earlier?: (Holder | undefined)[];
  grantsFor(holder: Entity | undefined): GrantDraft[];
}

export function principalClaim(
  manifest: Manifest<ManagedSpec>,
  { place, uses }: ResolvedAccount,
  { type, kind, principal: { slot, text }, earlier = [], grantsFor }: Part,
): { claim: ClaimDraft; holder: Holder | undefined } {
  const located = locate(kind, text, place);
  const last = earlier.find((each) => each?.slot === slot);
  const holder = located instanceof Unresolved ? last && parseArn(last.arn) : located.entity;
  // The target last resolved may be in an account that the manifest no longer means.
  const wait = place instanceof Unresolved && { notBefore: place };
  return {
    claim: {
      type,
      // The slot leaves the ProviderConfig out, so the last target is kept until a new config resolves.
      slot,
      target: located instanceof Unresolved ? located : targetAt(type, located.connection, located.entity),
      targetEndsWith: typeof text === 'string' ? `:${kind}/${text}` : undefined,
      grants: grantsFor(holder).map((draft) => ({ ...draft, ...wait })),
      uses: [uses, ...(holder ? [objectKey(holder)] : [])],
      may: grantMay(manifest),
      intervalSeconds: pollSeconds(manifest),
    },
    holder: holder && { slot, arn: formatArn({ ...holder, path: '/' }) },
  };
}

function locate(
  kind: PrincipalKind,
  name: string | Unresolved,
  place: Place | Unresolved,
): (Place & { entity: Entity }) | Unresolved {
  if (name instanceof Unresolved) return name;
  return place instanceof Unresolved ? place : { ...place, entity: { ...place.account, kind, name } };
}
