import type { Family } from '../../engine/contracts/kind.js';
import type { UnhandledKinds } from '../../manifest/catalogue.js';
import { apiGroup } from '../config-connector/kind.js';
import { crossplaneGroups } from '../google/crossplane-groups.js';
import { foldMember } from '../google/member.js';
import { audit } from './audit.js';
import { auditConfigKind } from './audit-configs/kind.js';
import { datasetOnlyMember } from './datasets/entries.js';
import { datasetAccessKind, datasetKind } from './datasets/kinds.js';
import { partialPolicyKind } from './partial-policy.js';
import { pointerKinds } from './pointers.js';
import { policyKind } from './policy-kind.js';
import { policyMemberKind } from './policy-member.js';
import { poolKind, poolProviderKind } from './pools/kinds.js';
import { projects } from './projects.js';
import { customRoleKind } from './roles/kind.js';
import { scope, targetIn, UNSEEN } from './scan/scope.js';
import { serviceAccountKind } from './service-account.js';
import { FAMILY, targetNames } from './targets.js';
import { temporary } from './temporary.js';
import { upboundKinds } from './upbound/kinds.js';

/** The kinds that are skipped. The opt-in kinds are listed too, since they are skipped until they are asked for. */
const UNHANDLED: UnhandledKinds[] = [
  { group: apiGroup('iam'), kind: /^IAM(Policy|AuditConfig|CustomRole|DenyPolicy|AccessBoundaryPolicy)$/ },
  { group: apiGroup('iam'), kind: /^IAM(ServiceAccountKey|WorkforcePoolProvider|WorkloadIdentityPool(Provider)?)$/ },
  { group: apiGroup('bigquery'), kind: 'BigQueryDatasetAccess' },
  { group: apiGroup('cloudidentity'), kind: 'CloudIdentityMembership' },
  { group: apiGroup('privilegedaccessmanager'), kind: 'PrivilegedAccessManagerEntitlement' },
  { group: apiGroup('storage'), kind: /^Storage(Bucket|DefaultObject)AccessControl$/ },
  // Upbound's provider, and those before it. Each service has its own IAM kinds.
  { group: crossplaneGroups(), kind: /IAM(Member|Binding|Policy|AuditConfig|CustomRole)$/ },
  { group: crossplaneGroups('iam'), kind: /./ },
  { group: crossplaneGroups('cloudplatform'), kind: /^ServiceAccount(Key)?$/ },
  { group: crossplaneGroups('bigquery'), kind: 'DatasetAccess' },
  { group: crossplaneGroups('bigquery'), kind: 'Dataset', access: ['forProvider', 'access'] },
  { group: crossplaneGroups('cloudidentity'), kind: 'GroupMembership' },
  { group: crossplaneGroups('kms'), kind: 'CryptoKeyPolicy' },
  { group: crossplaneGroups('storage'), kind: /(AccessControl|ACL)$|^BucketPolicy(Member)?$/ },
  // Real kinds whose names are close to a pointer's.
  { group: crossplaneGroups('cloudrun'), kind: 'V2Service', access: false },
  { group: crossplaneGroups('cloudfunctions2'), kind: 'Function', access: false },
];

export const googleIam: Family = {
  name: FAMILY,
  kinds: [
    partialPolicyKind,
    policyMemberKind,
    serviceAccountKind,
    policyKind,
    auditConfigKind,
    customRoleKind,
    poolKind,
    poolProviderKind,
    datasetKind,
    datasetAccessKind,
    ...pointerKinds,
    ...upboundKinds,
  ],
  unhandledKinds: UNHANDLED,
  principal: (member) => foldMember(member) ?? datasetOnlyMember(member),
  targetNames,
  scope,
  targetIn,
  unseen: UNSEEN,
  containers: projects,
  temporary,
  audit,
};
