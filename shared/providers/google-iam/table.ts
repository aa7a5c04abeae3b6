import { groupBy } from '../../collections.js';
import type { GroupKind } from '../../manifest/catalogue.js';
import { apiGroup } from '../config-connector/kind.js';

/** Where a policy read carries its version, and how both calls are spelled. See `policy-requests.ts`. */
export type Style = 'get' | 'post' | 'postQuery' | 'compute' | 'storage';

export interface PolicyApi {
  /** The first label of its host. */
  service: string;
  /** What precedes the resource name in a URL. */
  prefix: string;
  style: Style;
  /** Completed by `.getIamPolicy` and `.setIamPolicy`. */
  permission: string;
  /** Version 1 has no conditions. */
  version: 1 | 3;
  /** Another API has resources of the same names, so the target goes by its full resource name. */
  qualified: boolean;
}

/** One way in which resources of a Config Connector kind are named. */
export interface Row {
  kind: string;
  /** The first label of its API group. */
  group: string;
  /** A placeholder at the end is the resource's own id; the others come from its parent and its location. */
  template: string;
  /** The field of its spec that names its parent, and the parent's kind. */
  parent?: [field: string, kind: string] | undefined;
  /** Absent where the kind is only a parent or a source of members. */
  policy?: PolicyApi | undefined;
}

export interface TargetRow extends Row {
  policy: PolicyApi;
}

type Extras = Pick<Row, 'parent'> & Partial<Pick<PolicyApi, 'permission' | 'version' | 'qualified'>>;

/** `kind` is `group/Kind`, and `api` is the service followed by its URL prefix. */
function target(kind: string, api: string, style: Style, template: string, extras: Extras = {}): TargetRow {
  const { parent, ...overrides } = extras;
  const service = api.slice(0, api.indexOf('/'));
  const permission = `${service}.${template.split('/').findLast((segment) => !segment.startsWith('{'))}`;
  const prefix = api.slice(service.length);
  const policy = { service, prefix, style, permission, version: 3 as const, qualified: false, ...overrides };
  return { ...named(kind, template, parent), policy };
}

function named(groupAndKind: string, template: string, parent?: Row['parent']): Row {
  const [group = '', kind = ''] = groupAndKind.split('/');
  return { kind, group, template, parent };
}

const P = 'projects/{project}';
const PL = `${P}/locations/{location}`;
const POOL = `${P}/locations/global/workloadIdentityPools/{pool}`;
const PROJECT_REF: Row['parent'] = ['projectRef', 'Project'];
const inProject = { parent: PROJECT_REF };
const COMPUTE = 'compute/compute/v1';
const MANAGER = 'cloudresourcemanager/v3';

/** Every kind that has an IAM policy. Routes are those of Google's API discovery documents. */
// biome-ignore format: one row a line
export const TARGET_ROWS: readonly TargetRow[] = [
  target('resourcemanager/Project', MANAGER, 'post', P, { permission: 'resourcemanager.projects' }),
  target('resourcemanager/Folder', MANAGER, 'post', 'folders/{folder}', { permission: 'resourcemanager.folders' }),
  target('resourcemanager/Organization', MANAGER, 'post', 'organizations/{organization}', { permission: 'resourcemanager.organizations' }),
  target('accesscontextmanager/AccessContextManagerAccessPolicy', 'accesscontextmanager/v1', 'post', 'accessPolicies/{number}', { permission: 'accesscontextmanager.policies' }),
  target('apigee/ApigeeEnvironment', 'apigee/v1', 'get', 'organizations/{org}/environments/{name}', { parent: ['apigeeOrganizationRef', 'ApigeeOrganization'] }),
  target('artifactregistry/ArtifactRegistryRepository', 'artifactregistry/v1', 'get', `${PL}/repositories/{name}`),
  target('bigquery/BigQueryTable', 'bigquery/bigquery/v2', 'post', `${P}/datasets/{dataset}/tables/{name}`, { parent: ['datasetRef', 'BigQueryDataset'], version: 1 }),
  target('bigtable/BigtableInstance', 'bigtableadmin/v2', 'post', `${P}/instances/{instance}`, { permission: 'bigtable.instances', qualified: true }),
  target('bigtable/BigtableTable', 'bigtableadmin/v2', 'post', `${P}/instances/{instance}/tables/{name}`, { parent: ['instanceRef', 'BigtableInstance'], permission: 'bigtable.tables' }),
  target('billing/BillingAccount', 'cloudbilling/v1', 'get', 'billingAccounts/{billingAccount}', { permission: 'billing.accounts' }),
  target('binaryauthorization/BinaryAuthorizationPolicy', 'binaryauthorization/v1', 'get', `${P}/policy`, inProject),
  target('cloudfunctions/CloudFunctionsFunction', 'cloudfunctions/v1', 'get', `${P}/locations/{region}/functions/{name}`, inProject),
  target('cloudfunctions2/CloudFunctions2Function', 'cloudfunctions/v2', 'get', `${PL}/functions/{name}`, inProject),
  target('compute/ComputeBackendBucket', COMPUTE, 'compute', `${P}/global/backendBuckets/{name}`),
  target('compute/ComputeDisk', COMPUTE, 'compute', `${P}/zones/{zone}/disks/{name}`, inProject),
  target('compute/ComputeDisk', COMPUTE, 'compute', `${P}/regions/{region}/disks/{name}`, inProject),
  target('compute/ComputeImage', COMPUTE, 'compute', `${P}/global/images/{name}`),
  target('compute/ComputeInstance', COMPUTE, 'compute', `${P}/zones/{zone}/instances/{name}`),
  target('compute/ComputeSnapshot', COMPUTE, 'compute', `${P}/global/snapshots/{name}`),
  target('compute/ComputeSubnetwork', COMPUTE, 'compute', `${P}/regions/{region}/subnetworks/{name}`),
  target('dataproc/DataprocCluster', 'dataproc/v1', 'post', `${P}/regions/{location}/clusters/{name}`, inProject),
  target('dns/DNSManagedZone', 'dns/dns/v1', 'post', `${P}/managedZones/{name}`),
  target('gkehub/GKEHubScope', 'gkehub/v1', 'get', `${PL}/scopes/{name}`, inProject),
  target('iam/IAMServiceAccount', 'iam/v1', 'postQuery', 'projects/{projectOrDash}/serviceAccounts/{account}'),
  target('iam/IAMWorkforcePool', 'iam/v1', 'post', 'locations/{location}/workforcePools/{name}'),
  target('kms/KMSCryptoKey', 'cloudkms/v1', 'get', `${PL}/keyRings/{keyRing}/cryptoKeys/{name}`, { parent: ['keyRingRef', 'KMSKeyRing'] }),
  target('kms/KMSKeyRing', 'cloudkms/v1', 'get', `${PL}/keyRings/{keyRing}`),
  target('networksecurity/NetworkSecurityAuthorizationPolicy', 'networksecurity/v1', 'get', `${PL}/authorizationPolicies/{name}`, inProject),
  target('networksecurity/NetworkSecurityClientTLSPolicy', 'networksecurity/v1', 'get', `${PL}/clientTlsPolicies/{name}`, inProject),
  target('networksecurity/NetworkSecurityServerTLSPolicy', 'networksecurity/v1', 'get', `${PL}/serverTlsPolicies/{name}`, inProject),
  target('privateca/PrivateCACAPool', 'privateca/v1', 'get', `${PL}/caPools/{name}`, inProject),
  target('pubsub/PubSubSubscription', 'pubsub/v1', 'get', `${P}/subscriptions/{pubsubId}`),
  target('pubsub/PubSubTopic', 'pubsub/v1', 'get', `${P}/topics/{pubsubId}`),
  target('run/RunJob', 'run/v2', 'get', `${PL}/jobs/{name}`, inProject),
  target('run/RunService', 'run/v2', 'get', `${PL}/services/{name}`, inProject),
  target('secretmanager/SecretManagerSecret', 'secretmanager/v1', 'get', `${P}/secrets/{name}`),
  target('servicedirectory/ServiceDirectoryNamespace', 'servicedirectory/v1', 'post', `${PL}/namespaces/{namespace}`, inProject),
  target('servicedirectory/ServiceDirectoryService', 'servicedirectory/v1', 'post', `${PL}/namespaces/{namespace}/services/{name}`, { parent: ['namespaceRef', 'ServiceDirectoryNamespace'] }),
  target('sourcerepo/SourceRepoRepository', 'sourcerepo/v1', 'get', `${P}/repos/{repository}`, { permission: 'source.repos' }),
  target('spanner/SpannerDatabase', 'spanner/v1', 'post', `${P}/instances/{instance}/databases/{name}`, { parent: ['instanceRef', 'SpannerInstance'] }),
  target('spanner/SpannerInstance', 'spanner/v1', 'post', `${P}/instances/{instance}`, { qualified: true }),
  target('storage/StorageBucket', 'storage/storage/v1', 'storage', 'buckets/{bucket}'),
];

export const ROWS: readonly Row[] = [
  ...TARGET_ROWS,
  named('apigee/ApigeeOrganization', 'organizations/{org}'),
  named('bigquery/BigQueryDataset', `${P}/datasets/{dataset}`, PROJECT_REF),
  named('bigqueryconnection/BigQueryConnectionConnection', `${PL}/connections/{name}`, PROJECT_REF),
  named('iam/IAMCustomRole', `${P}/roles/{roleId}`),
  named('iam/IAMCustomRole', 'organizations/{organization}/roles/{roleId}'),
  named('iam/IAMWorkloadIdentityPool', POOL),
  named('iam/IAMWorkloadIdentityPoolProvider', `${POOL}/providers/{provider}`),
  named('logging/LoggingLogSink', `${P}/sinks/{name}`, PROJECT_REF),
  named('logging/LoggingLogSink', 'folders/{folder}/sinks/{name}', ['folderRef', 'Folder']),
  named('logging/LoggingLogSink', 'organizations/{organization}/sinks/{name}', ['organizationRef', 'Organization']),
  named('serviceusage/ServiceIdentity', `${P}/services/{name}`, PROJECT_REF),
  named('sql/SQLInstance', `${P}/instances/{name}`),
];

/** The one kind that a `resourceRef` can name, and that keeps its grants elsewhere than in an IAM policy. */
export const DATASET_KIND = 'BigQueryDataset';

/** These have no manifest, so only `external` names them. */
export const EXTERNAL_ONLY = ['Organization', 'BillingAccount'];

const ROWS_BY_KIND = groupBy(ROWS, ({ kind }) => kind);

export function rowsOf(kind: string): Row[] {
  return ROWS_BY_KIND.get(kind) ?? [];
}

export function groupKindOf(kind: string): GroupKind {
  return { group: apiGroup(rowsOf(kind)[0]?.group ?? ''), kind };
}

/** The services on Google's list of those that accept conditional bindings. */
export const CONDITION_SERVICES = [
  'bigquery',
  'bigtableadmin',
  'binaryauthorization',
  'cloudkms',
  'cloudresourcemanager',
  'compute',
  'dataproc',
  'dns',
  'iam',
  'privateca',
  'run',
  'secretmanager',
  'spanner',
  'storage',
];
