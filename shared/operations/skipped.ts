import { groupBy, listSome } from '../collections.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { valueAt } from '../json.js';
import { describeIdentity, identityOf } from '../manifest/manifest.js';
import { optInName } from '../manifest/opt-in.js';
import { isKindStored } from '../platform/kinds.js';
import type { Submission } from './submission.js';

/** A deployment has its own list of opt-in kinds, and skips others with no more than a line in its log. */
export async function skippedByDeployment(
  { registry, store }: Runtime,
  { type, manifests }: Submission,
): Promise<string[]> {
  if (type === 'delete') return [];
  const problems: string[] = [];
  for (const [kind, own] of groupBy(manifests, (manifest) => registry.find(identityOf(manifest)))) {
    const asking = own.filter(({ spec }) => kind?.optIn || (kind?.optInField && valueAt(spec, [kind.optInField])));
    if (!kind || asking.length === 0 || (await isKindStored(store, kind))) continue;
    const what = `${kind.optInField ? `spec.${kind.optInField} of ` : ''}${listSome(asking.map(identityOf).map(describeIdentity))}`;
    problems.push(
      `The deployment did not take in ${what}. Add ${optInName(registry, kind)} to its Terraform variable "kinds" (HOLDFAST_KINDS), and apply again.`,
    );
  }
  return problems;
}
