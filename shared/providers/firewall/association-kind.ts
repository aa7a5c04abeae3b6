import { z } from 'zod';
import { targetKey } from '../../engine/contracts/grant.js';
import type { Reference, Resolution, ResolveContext, StatusInput } from '../../engine/contracts/kind.js';
import { Unresolved } from '../../engine/contracts/outcome.js';
import type { JsonObject } from '../../json.js';
import { ANNOTATIONS, annotation, describeIdentity, identityOf, type Manifest } from '../../manifest/manifest.js';
import { configConnectorKind, intervalSeconds, resourceId } from '../config-connector/kind.js';
import { refSchema } from '../config-connector/references.js';
import { foreseeNode } from './folder-kind.js';
import {
  associationDetail,
  associationGrant,
  associationTarget,
  isNode,
  nodeKeys,
  rulesTarget,
  TYPES,
} from './names.js';
import { FOLDER, findNode, findPolicy, nodeRefText, policyRef, policyRefText, textOf } from './references.js';
import { type RuleSpec, ruleKind } from './rule-kind.js';

const node = textOf(isNode, 'write "folders/NUMBER" or "organizations/NUMBER": a bare number could be either');

const spec = z.strictObject({
  attachmentTargetRef: refSchema(node, FOLDER.kind),
  firewallPolicyRef: policyRef,
  resourceID: z.string().min(1).optional(),
});
export type AssociationSpec = z.infer<typeof spec>;

export const associationKind = configConnectorKind<AssociationSpec>({
  service: 'compute',
  kind: 'ComputeFirewallPolicyAssociation',
  class: 'grant',
  spec,
  immutable: (manifest) => ({
    'spec.attachmentTargetRef': nodeRefText(manifest, manifest.spec.attachmentTargetRef),
    'spec.firewallPolicyRef': policyRefText(manifest, manifest.spec.firewallPolicyRef),
    'spec.resourceID': resourceId(manifest),
  }),
  resolve,
  statusFields,
});

async function resolve(manifest: Manifest<AssociationSpec>, context: ResolveContext): Promise<Resolution> {
  const { attachmentTargetRef, firewallPolicyRef } = manifest.spec;
  const found = await findNode(manifest, attachmentTargetRef, context);
  const awaitedFolder = found.value instanceof Unresolved ? found.value : undefined;
  const place = (awaitedFolder && (await foreseeNode(manifest, attachmentTargetRef, context))) ?? found.value;
  const { value: id, uses } = await findPolicy(manifest, firewallPolicyRef, context);

  // Once a policy's rules have been in place, the memo names it, so that a later edit of a rule never holds up a repair.
  const awaitsRules = typeof id === 'string' && context.memo !== id && context.enforces;
  const notBefore = awaitedFolder ?? (awaitsRules ? await awaitedRule(id, context) : undefined);
  return {
    claims: [
      {
        type: TYPES.association,
        slot: nodeRefText(manifest, attachmentTargetRef),
        target: place instanceof Unresolved ? place : associationTarget(place),
        grants: [
          {
            slot: 'policy',
            grant: id instanceof Unresolved ? id : associationGrant(id, resourceId(manifest)),
            notBefore,
            // With the rules, so that a policy that is being replaced keeps them for as long as it is attached.
            uses: id instanceof Unresolved ? uses : [...uses, targetKey(rulesTarget(id))],
            replaceExisting: annotation(manifest, ANNOTATIONS.replaceExisting) === 'true',
          },
        ],
        uses: place instanceof Unresolved ? found.uses : nodeKeys(place),
        intervalSeconds: intervalSeconds(manifest),
      },
    ],
    memo: awaitsRules && !notBefore ? id : context.memo,
  };
}

/** Names a rule that is declared for the policy and is not in it yet, a stuck one only if none is on its way. */
async function awaitedRule(id: string, context: ResolveContext): Promise<Unresolved | undefined> {
  const missing: Reference[] = [];
  for (const rule of await context.list<RuleSpec>(ruleKind.group, ruleKind.kind)) {
    if (isSettled(rule, id)) continue;
    const policy = await findPolicy(rule.manifest, rule.manifest.spec.firewallPolicyRef, context);
    if (policy.value === id) missing.push(rule);
  }
  const rule = missing.find(({ state }) => state === 'waiting' || state === 'ready') ?? missing[0];
  if (!rule) return undefined;
  const name = describeIdentity(identityOf(rule.manifest));
  const state = rule.state === 'ready' ? 'waiting' : rule.state;
  const fix = state === 'waiting' ? '' : ': see its status, then correct, resume or delete it';
  return new Unresolved(state, 'DependencyNotReady', `the policy is attached once ${name} is in place${fix}`);
}

/** A rule can still be ready on the policy's previous incarnation, and one that has expired is no longer wanted. */
function isSettled({ state, targets, manifest }: Reference, id: string): boolean {
  if (state === 'idle') return annotation(manifest, ANNOTATIONS.expiresAt) !== undefined;
  return state === 'ready' && targets.includes(targetKey(rulesTarget(id)));
}

function statusFields({ applied, live }: StatusInput<AssociationSpec>): JsonObject {
  const attached = live.find(({ key }) => applied.some((grant) => grant.key === key));
  return { shortName: attached && associationDetail(attached).shortName };
}
