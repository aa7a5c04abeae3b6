import { z } from 'zod';
import type { Target } from '../../engine/contracts/grant.js';
import type { ClaimDraft, Resolution } from '../../engine/contracts/kind.js';
import { Unresolved } from '../../engine/contracts/outcome.js';
import type { JsonObject } from '../../json.js';
import { type Diagnostic, fault, type Path } from '../../manifest/diagnostics.js';
import { identityOf, type Manifest } from '../../manifest/manifest.js';
import { resourceId } from '../config-connector/kind.js';
import { invalid, type References } from './references.js';
import { CUSTOM_ROLE, POOL, POOL_PROVIDER } from './targets.js';

/** What Google takes as the id of an object. */
export interface IdRule {
  pattern: RegExp;
  rule: string;
}

export function checkId(id: string, { pattern, rule }: IdRule, path: Path, field: string): Diagnostic[] {
  return pattern.test(id) ? [] : [fault(path, `${rule}; give one as ${field}`)];
}

export function checkResourceId(manifest: Manifest<{ resourceID?: string | undefined }>, rule: IdRule): Diagnostic[] {
  const path = manifest.spec.resourceID ? ['spec', 'resourceID'] : ['metadata', 'name'];
  return checkId(resourceId(manifest), rule, path, 'spec.resourceID');
}

/** Asks whether the object at an address is deleted, and still there to be undeleted. */
export const deletionQuestion = z.object({ isDeleted: z.json() });

/** What undeleting brings back, for the objects that Google deletes softly. */
const REVIVES: Record<string, string> = {
  [CUSTOM_ROLE]: "every binding of it that is still in a policy, other people's too",
  [POOL]: "every grant to its identities that is still in a policy, other people's too",
  [POOL_PROVIDER]: 'sign-in through it',
};

/** Finishes the claim of a manifest that declares one object, in any dialect. */
export async function resolveObject(
  manifest: Manifest,
  draft: ClaimDraft,
  references: References,
  memo?: JsonObject,
): Promise<Resolution> {
  const { context } = references;
  const existing = context.outputs?.name;
  const target = unlessMoved(manifest, draft.target, existing);
  const revives = REVIVES[draft.type];
  // Only in these cases does the object's coming or going change the answer, so only they watch it.
  if (revives || target !== draft.target) await context.get(identityOf(manifest));
  const asks = revives && !existing && !(target instanceof Unresolved) && draft.may?.create !== false;
  const answer = asks ? await context.lookUp({ isDeleted: target.address }) : undefined;
  const wasDeleted = answer === true || z.object({ wasDeleted: z.boolean() }).safeParse(context.memo).data?.wasDeleted;
  const undeletion = wasDeleted ? [`It was found deleted. Undeleting it brings back ${revives}`] : [];
  return {
    claims: [{ ...draft, target, uses: [...references.uses] }],
    memo: wasDeleted ? { ...memo, wasDeleted } : memo,
    notes: [...references.notes, ...undeletion],
  };
}

/** Following a changed project would delete the object, and with it an account's keys or a role's bindings. */
function unlessMoved(manifest: Manifest, target: Target | Unresolved, existing: unknown): Target | Unresolved {
  if (target instanceof Unresolved || !existing || [target.name, ...(target.aliases ?? [])].includes(String(existing)))
    return target;
  const fix = 'restore its project and its id, or delete the manifest and apply it again';
  return invalid(manifest, `is ${existing}, which cannot move to ${target.name}; ${fix}`);
}
