import { z } from 'zod';
import { configConnectorKind } from '../config-connector/kind.js';
import { EXCLUSIVE, exclusiveOf } from './claims.js';
import { bindingsOf, grantsOf } from './grants.js';
import { checkDeclarations, type Declaration, describeReference, resolvePolicyClaim } from './policy-claim.js';
import { condition, memberEntry, resourceRef, role } from './schemas.js';

const spec = z.strictObject({
  resourceRef,
  bindings: z
    .array(z.strictObject({ role, condition: condition.optional(), members: z.array(memberEntry).optional() }))
    .optional(),
});
export type PartialPolicySpec = z.infer<typeof spec>;

const inheritedStatus = z.object({
  lastAppliedBindings: z
    .array(z.object({ role: z.string(), condition: condition.optional(), members: z.array(z.string()).default([]) }))
    .optional(),
});

export function declarationsOf({ bindings = [] }: PartialPolicySpec): Declaration[] {
  return bindings.flatMap(({ members = [], ...binding }, index) =>
    members.map((entry) => ({ path: ['spec', 'bindings', index], ...binding, ...entry })),
  );
}

export const partialPolicyKind = configConnectorKind<PartialPolicySpec>({
  service: 'iam',
  kind: 'IAMPartialPolicy',
  class: 'grant',
  spec,
  exclusive: EXCLUSIVE,
  inheritedStatus,
  check: (manifest) => checkDeclarations(manifest, declarationsOf(manifest.spec)),
  immutable: (manifest) => ({ 'spec.resourceRef': describeReference(manifest) }),
  resolve(manifest, context) {
    const { lastAppliedBindings = [] } = inheritedStatus.parse(manifest.status ?? {});
    return resolvePolicyClaim(manifest, declarationsOf(manifest.spec), context, {
      inherited: grantsOf(lastAppliedBindings),
      // A role that is listed with no members is for nobody.
      exclusive: exclusiveOf(manifest, manifest.spec.bindings?.map((binding) => binding.role) ?? []),
    });
  },
  statusFields: ({ applied, live }) => ({ lastAppliedBindings: bindingsOf(applied), allBindings: bindingsOf(live) }),
});
