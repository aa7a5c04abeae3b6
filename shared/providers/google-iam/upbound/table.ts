import { DATASET_KIND, type Row, rowsOf } from '../table.js';

/** A field of `forProvider` that gives one part of a resource name. */
export interface NameField {
  name: string;
  /** The placeholder that it fills in the target's row. */
  part: string;
  /** The `group/Kind` that its `…Ref` and `…Selector` lead to, if it has them. */
  referent?: string | undefined;
  /** Another name that some versions give the field. */
  alias?: string;
}

/** How a kind names a resource. A later field outranks an earlier one, and the last may hold the whole name. */
export interface Naming {
  /** The first label of its API group. */
  service: string;
  kind: string;
  row: Row;
  fields: NameField[];
}

const field = (name: string, part = name, referent?: string): NameField => ({ name, part, referent });

/** `kind` is `group/Kind`, and `target` a kind of `../table.ts`. It takes that kind's row whose template has every field's part. */
function naming(groupAndKind: string, target: string, ...fields: NameField[]): Naming {
  const [service = '', kind = ''] = groupAndKind.split('/');
  const row = rowsOf(target).find(({ template }) => fields.every(({ part }) => template.includes(`{${part}}`)));
  if (!row) throw new Error(`The fields of ${groupAndKind} fit no row of ${target}`);
  return { service, kind, row, fields };
}

const PROJECT = field('project');
const PROJECT_OR_REF = field('project', 'project', 'cloudplatform/Project');
const ORGANIZATION = field('orgId', 'organization');
const [LOCATION, REGION, ZONE] = [field('location'), field('region'), field('zone')];
const DATASET = field('datasetId', 'dataset', 'bigquery/Dataset');
const SPANNER_INSTANCE = field('instance', 'instance', 'spanner/Instance');

/** Every `…IAMMember` kind, without that ending. */
// biome-ignore format: one row a line
export const MEMBER_KINDS: readonly Naming[] = [
  naming('cloudplatform/Project', 'Project', PROJECT_OR_REF),
  naming('cloudplatform/Folder', 'Folder', field('folder', 'folder', 'cloudplatform/Folder')),
  naming('cloudplatform/Organization', 'Organization', ORGANIZATION),
  naming('cloudplatform/ServiceAccount', 'IAMServiceAccount', field('serviceAccountId', 'account', 'cloudplatform/ServiceAccount')),
  naming('accesscontextmanager/AccessPolicy', 'AccessContextManagerAccessPolicy', field('name', 'number')),
  naming('apigee/Environment', 'ApigeeEnvironment', field('orgId', 'org'), field('envId', 'name')),
  naming('artifact/RegistryRepository', 'ArtifactRegistryRepository', PROJECT, LOCATION, field('repository', 'name')),
  naming('bigquery/Dataset', DATASET_KIND, PROJECT, DATASET),
  naming('bigquery/Table', 'BigQueryTable', PROJECT, DATASET, field('tableId', 'name', 'bigquery/Table')),
  naming('bigtable/Instance', 'BigtableInstance', PROJECT, field('instance')),
  naming('bigtable/Table', 'BigtableTable', PROJECT, { ...field('instanceName', 'instance'), alias: 'instance' }, field('table', 'name')),
  naming('cloudfunctions/Function', 'CloudFunctionsFunction', PROJECT, REGION, field('cloudFunction', 'name', 'cloudfunctions/Function')),
  naming('cloudrun/Service', 'RunService', PROJECT_OR_REF, LOCATION, field('service', 'name', 'cloudrun/Service')),
  naming('compute/Disk', 'ComputeDisk', PROJECT, ZONE, field('name', 'name', 'compute/Disk')),
  naming('compute/RegionDisk', 'ComputeDisk', PROJECT, REGION, field('name', 'name', 'compute/RegionDisk')),
  naming('compute/Image', 'ComputeImage', PROJECT, field('image', 'name', 'compute/Image')),
  naming('compute/Instance', 'ComputeInstance', PROJECT, ZONE, field('instanceName', 'name', 'compute/Instance')),
  naming('compute/Snapshot', 'ComputeSnapshot', PROJECT, field('name')),
  naming('compute/Subnetwork', 'ComputeSubnetwork', PROJECT, REGION, field('subnetwork', 'name', 'compute/Subnetwork')),
  naming('dns/ManagedZone', 'DNSManagedZone', PROJECT, field('managedZone', 'name')),
  naming('kms/CryptoKey', 'KMSCryptoKey', field('cryptoKeyId', 'name', 'kms/CryptoKey')),
  naming('kms/KeyRing', 'KMSKeyRing', field('keyRingId', 'keyRing', 'kms/KeyRing')),
  naming('privateca/CAPool', 'PrivateCACAPool', PROJECT, LOCATION, field('caPool', 'name', 'privateca/CAPool')),
  naming('pubsub/Subscription', 'PubSubSubscription', PROJECT, field('subscription', 'pubsubId', 'pubsub/Subscription')),
  naming('pubsub/Topic', 'PubSubTopic', PROJECT, field('topic', 'pubsubId', 'pubsub/Topic')),
  naming('secretmanager/Secret', 'SecretManagerSecret', PROJECT, field('secretId', 'name', 'secretmanager/Secret')),
  naming('sourcerepo/Repository', 'SourceRepoRepository', PROJECT, field('repository', 'repository', 'sourcerepo/Repository')),
  naming('spanner/Database', 'SpannerDatabase', PROJECT, SPANNER_INSTANCE, field('database', 'name', 'spanner/Database')),
  naming('spanner/Instance', 'SpannerInstance', PROJECT, SPANNER_INSTANCE),
  naming('storage/Bucket', 'StorageBucket', field('bucket', 'bucket', 'storage/Bucket')),
];

export const AUDIT_CONFIG_KINDS: readonly Naming[] = [
  naming('cloudplatform/ProjectIAMAuditConfig', 'Project', PROJECT_OR_REF),
  naming('cloudplatform/OrganizationIAMAuditConfig', 'Organization', ORGANIZATION),
];

/** Where no field gives a resource's own id, here and below, its external name does. */
// biome-ignore format: one row a line
export const OBJECT_KINDS = {
  account: naming('cloudplatform/ServiceAccount', 'Project', PROJECT_OR_REF),
  projectRole: naming('cloudplatform/ProjectIAMCustomRole', 'IAMCustomRole', PROJECT),
  organizationRole: naming('cloudplatform/OrganizationIAMCustomRole', 'IAMCustomRole', ORGANIZATION, field('roleId')),
  pool: naming('iam/WorkloadIdentityPool', 'IAMWorkloadIdentityPool', PROJECT),
  provider: naming('iam/WorkloadIdentityPoolProvider', 'IAMWorkloadIdentityPoolProvider', PROJECT, field('workloadIdentityPoolId', 'pool', 'iam/WorkloadIdentityPool')),
};

/** The pointers to which a reference gives the whole name. To any other it gives only the external name, as upstream. */
export const WHOLE_NAME_POINTERS: readonly Naming[] = [
  naming('cloudplatform/Project', 'Project', field('projectId', 'project')),
  naming('cloudplatform/Folder', 'Folder'),
  naming('kms/CryptoKey', 'KMSCryptoKey', field('keyRing', 'keyRing', 'kms/KeyRing')),
  naming('kms/KeyRing', 'KMSKeyRing', PROJECT, LOCATION),
  naming('privateca/CAPool', 'PrivateCACAPool', PROJECT, LOCATION),
  naming('secretmanager/Secret', 'SecretManagerSecret', PROJECT),
  naming('spanner/Database', 'SpannerDatabase', PROJECT, SPANNER_INSTANCE),
  naming('spanner/Instance', 'SpannerInstance', PROJECT),
];

export const keyOf = ({ service, kind }: Pick<Naming, 'service' | 'kind'>): string => `${service}/${kind}`;
