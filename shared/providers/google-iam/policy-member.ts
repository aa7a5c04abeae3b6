import { z } from 'zod';
import { configConnectorKind } from '../config-connector/kind.js';
import { EXCLUSIVE, exclusiveOf } from './claims.js';
import { checkDeclarations, describeReference, resolvePolicyClaim } from './policy-claim.js';
import { condition, hasOneMember, memberFields, ONE_MEMBER, resourceRef, role } from './schemas.js';

const spec = z
  .strictObject({ resourceRef, role, condition: condition.optional(), ...memberFields })
  .refine(hasOneMember, ONE_MEMBER);

export const policyMemberKind = configConnectorKind<z.infer<typeof spec>>({
  service: 'iam',
  kind: 'IAMPolicyMember',
  class: 'grant',
  spec,
  exclusive: EXCLUSIVE,
  check: (manifest) => checkDeclarations(manifest, [{ path: ['spec'], ...manifest.spec }]),
  immutable: (manifest) => ({ 'spec.resourceRef': describeReference(manifest) }),
  resolve: (manifest, context) =>
    resolvePolicyClaim(manifest, [{ path: ['spec'], ...manifest.spec }], context, {
      exclusive: exclusiveOf(manifest, [manifest.spec.role]),
    }),
});
