import { compareText, once, rarest, unique } from '../collections.js';
import { describeGrant } from '../engine/contracts/grant.js';
import type { ClaimDraft, Reference, ResolveContext } from '../engine/contracts/kind.js';
import { Unresolved } from '../engine/contracts/outcome.js';
import type { Registry } from '../engine/contracts/registry.js';
import type { Guardrails } from '../engine/contracts/runtime.js';
import {
  describeIdentity,
  expiryOf,
  type Identity,
  identityOf,
  labelKeys,
  type Manifest,
  resourceKey,
} from '../manifest/manifest.js';

export interface Inspection {
  manifest: Manifest;
  severity: 'error' | 'warning';
  message: string;
}

const UNKNOWN = new Unresolved('idle', 'DependencyNotReady', 'It takes the cloud to know');

/** What can be told with no network and no state: references that these manifests do not meet, and guardrails. */
export async function inspect(
  manifests: readonly Manifest[],
  registry: Registry,
  guardrails: Guardrails,
  now: number,
): Promise<Inspection[]> {
  const context = offlineContext(manifests, registry);
  const found: Inspection[] = [];
  for (const manifest of manifests) {
    const { claims = [], notes = [] } = (await registry.find(identityOf(manifest))?.resolve?.(manifest, context)) ?? {};
    const parts = claims.flatMap(({ target, spec, grants = [] }) => [
      target,
      spec,
      ...grants.map(({ grant }) => grant),
    ]);
    const unmet = parts.flatMap((part) => (part instanceof Unresolved && part.state === 'stuck' ? [part.message] : []));
    const forbidden = claims.flatMap((claim) => violations(claim, manifest, guardrails, now));
    for (const message of unique([...unmet, ...notes])) found.push({ manifest, severity: 'warning', message });
    for (const message of unique(forbidden)) found.push({ manifest, severity: 'error', message });
  }
  return found;
}

function violations(claim: ClaimDraft, manifest: Manifest, guardrails: Guardrails, now: number): string[] {
  const { namespace } = manifest.metadata;
  const spec = claim.spec instanceof Unresolved || claim.may?.update === false ? undefined : claim.spec;
  const life = { from: now, until: expiryOf(manifest) };
  const target = claim.target instanceof Unresolved ? undefined : claim.target;
  const onTarget = target && guardrails.forbids({ namespace, target, spec });
  if (onTarget) return [`${target.name} is forbidden: ${onTarget}`];
  return (claim.grants ?? []).flatMap(({ grant }) => {
    if (grant instanceof Unresolved) return [];
    const rule = guardrails.forbids({ namespace, target, grant, life });
    return rule ? [`${describeGrant(grant)} is forbidden: ${rule}`] : [];
  });
}

/** Resolves references among these manifests, and knows nothing that takes the cloud. */
export function offlineContext(manifests: readonly Manifest[], registry: Registry): ResolveContext {
  const references = manifests.map((manifest): [string, Reference] => {
    const identity = identityOf(manifest);
    const state = registry.find(identity)?.class === 'pointer' ? 'ready' : 'idle';
    return [resourceKey(identity), { manifest, deleting: false, state, targets: [] }];
  });
  references.sort(([a], [b]) => compareText(a, b));
  const byKey = new Map(references);
  const listings = new Map<string, Reference[]>();
  for (const [key, reference] of references) {
    const kindKey = key.split('/', 2).join('/');
    for (const each of [kindKey, ...labelKeys(kindKey, reference.manifest.metadata.labels ?? {})])
      once(listings, each, () => []).push(reference);
  }
  // Its kind's schema checked the spec, and the caller names that kind.
  const find = <Spec>(identity: Identity): Reference<Spec> | undefined =>
    byKey.get(resourceKey(identity)) as Reference<Spec> | undefined;
  return {
    get: async (identity) => find(identity),
    async need<Spec>(identity: Identity) {
      const reference = find<Spec>(identity);
      if (reference) return reference.state === 'ready' ? reference : UNKNOWN;
      const message = `reference ${describeIdentity(identity)} is not in these files. Add it, unless it has been applied already`;
      return new Unresolved('stuck', 'DependencyNotFound', message);
    },
    async list<Spec>(group: string, kind: string, labels = {}) {
      const kindKey = `${group}/${kind}`;
      return (listings.get(rarest([kindKey, ...labelKeys(kindKey, labels)], listings)) ?? []) as Reference<Spec>[];
    },
    alias: async () => UNKNOWN,
    lookUp: async () => UNKNOWN,
    ensure: async () => undefined,
    enforces: false,
    outputs: undefined,
    memo: undefined,
  };
}
