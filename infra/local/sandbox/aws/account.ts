import type { Conditions } from './conditions.js';
import { AwsRefusal, type Query, type Reply } from './query.js';

export const PRINCIPAL_KINDS = ['User', 'Role', 'Group'] as const;
export type PrincipalKind = (typeof PRINCIPAL_KINDS)[number];

export interface Entity {
  name: string;
  path: string;
  id: string;
  created: string;
  description?: string | undefined;
  tags: [key: string, value: string][];
}

export interface Principal extends Entity {
  /** The ARNs of its managed policies, as those policies spell them. */
  attached: string[];
  /** By name in lower case. It is not confirmed that AWS ignores case here, so Holdfast does not rely on it either way. */
  inline: Map<string, { name: string; document: string }>;
  boundary?: string | undefined;
  /** With unique ids in place of the ARNs of users and roles. */
  trust?: string | undefined;
  maxSessionDuration?: number | undefined;
  /** A group's users, by id. */
  members: string[];
  /** A user's. */
  keys: { id: string; status: string; created: string }[];
  hasPassword?: boolean | undefined;
}

export interface Policy extends Entity {
  arn: string;
  versions: { number: number; document: string }[];
  defaultVersion: number;
  lastVersion: number;
}

export interface OidcProvider extends Pick<Entity, 'created' | 'tags'> {
  issuer: string;
  clientIds: string[];
  thumbprints: string[];
}

/** Keyed by name in lower case: names are unique whatever their case and path (IAM User Guide, "IAM name requirements"). */
export type Account = Record<PrincipalKind, Map<string, Principal>> & {
  partition: string;
  id: string;
  Policy: Map<string, Policy>;
  /** By ARN. */
  providers: Map<string, OidcProvider>;
  /** The last credential report. */
  report?: { text: string; at: number } | undefined;
};

export function emptyAccount(partition: string, id: string): Account {
  return { partition, id, User: new Map(), Role: new Map(), Group: new Map(), Policy: new Map(), providers: new Map() };
}

/** All that an IAM action works with. */
export interface Request {
  account: Account;
  /** Every account that the sandbox holds in this partition. */
  accounts: Account[];
  parameters: Query;
  conditions: Conditions;
  now: number;
  /** AWS itself is the caller, as when a service sets up its own role. */
  isAws: boolean;
  /** False for one that is so new that IAM's other calls do not know it yet. */
  isKnown(entity: Entity): boolean;
  /** The common fields of a new user, role, group or policy. */
  stamp(prefix: string): Pick<Entity, 'id' | 'created'>;
}

export type Actions = Record<string, (request: Request) => Reply | undefined>;

const AWS_MANAGED = [
  'AdministratorAccess',
  'AmazonEC2ContainerRegistryReadOnly',
  'AmazonEC2FullAccess',
  'AmazonEC2ReadOnlyAccess',
  'AmazonEKSClusterPolicy',
  'AmazonEKSWorkerNodePolicy',
  'AmazonEKS_CNI_Policy',
  'AmazonS3FullAccess',
  'AmazonS3ReadOnlyAccess',
  'CloudWatchReadOnlyAccess',
  'IAMFullAccess',
  'IAMReadOnlyAccess',
  'PowerUserAccess',
  'ReadOnlyAccess',
  'SecurityAudit',
  'aws-service-role/AWSSupportServiceRolePolicy',
  'job-function/Billing',
  'job-function/ViewOnlyAccess',
  'service-role/AWSLambdaBasicExecutionRole',
  'AWSCompromisedKeyQuarantineV2',
  'AWSCompromisedKeyQuarantineV3',
  'AWSCompromisedKeyQuarantine',
  'AWSDenyAll',
];

/** The sandbox evaluates no policy, so any document will do. */
export const ANY_DOCUMENT = JSON.stringify({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Action: 's3:ListAllMyBuckets', Resource: '*' }],
});

const QUARANTINE = { Effect: 'Deny', Action: ['iam:AttachUserPolicy', 'iam:CreateAccessKey', 'ec2:RunInstances'] };

/** The gist of those that Holdfast judges as more than harmless (AWS Managed Policy Reference). */
const STATEMENTS: Record<string, object> = {
  AdministratorAccess: { Action: '*' },
  AmazonS3FullAccess: { Action: 's3:*' },
  IAMFullAccess: { Action: 'iam:*' },
  PowerUserAccess: { NotAction: ['iam:*', 'organizations:*', 'account:*'] },
  AWSCompromisedKeyQuarantine: QUARANTINE,
  AWSCompromisedKeyQuarantineV2: QUARANTINE,
  AWSCompromisedKeyQuarantineV3: QUARANTINE,
  AWSDenyAll: { Effect: 'Deny', Action: '*' },
};

function documentOf(name: string): string {
  if (!STATEMENTS[name]) return ANY_DOCUMENT;
  return JSON.stringify({
    Version: '2012-10-17',
    Statement: [{ Effect: 'Allow', ...STATEMENTS[name], Resource: '*' }],
  });
}

function awsPolicies({ partition }: Account): Policy[] {
  return AWS_MANAGED.map((suffix, index) => {
    const cut = suffix.lastIndexOf('/') + 1;
    return {
      name: suffix.slice(cut),
      path: `/${suffix.slice(0, cut)}`,
      arn: `arn:${partition}:iam::aws:policy/${suffix}`,
      id: `ANPAAWS${String(index).padStart(14, '0')}`,
      created: '2015-02-06T18:40:00Z',
      tags: [],
      versions: [{ number: 1, document: documentOf(suffix) }],
      defaultVersion: 1,
      lastVersion: 1,
    };
  });
}

export function arnOf(account: Account, kind: PrincipalKind | 'Policy', { path, name }: Entity): string {
  return `arn:${account.partition}:iam::${account.id}:${kind.toLowerCase()}${path}${name}`;
}

export function nameOf({ parameters }: Request, kind: PrincipalKind | 'Policy', parameter = `${kind}Name`): string {
  return parameters.required(
    parameter,
    kind === 'User' || kind === 'Role' ? /^[\w+=,.@-]{1,64}$/ : /^[\w+=,.@-]{1,128}$/,
  );
}

export function pathOf({ parameters }: Request, parameter = 'Path'): string | undefined {
  return parameters.optional(parameter) === undefined ? undefined : parameters.required(parameter, /^\/([!-~]+\/)?$/);
}

export function requireFreeName({ account }: Request, kind: PrincipalKind | 'Policy', name: string): void {
  if (!account[kind].has(name.toLowerCase())) return;
  throw new AwsRefusal('EntityAlreadyExists', `${kind} with name ${name} already exists.`);
}

export function principalOf(request: Request, kind: PrincipalKind): Principal {
  const name = nameOf(request, kind);
  const principal = request.account[kind].get(name.toLowerCase());
  if (principal && request.isKnown(principal)) return principal;
  throw new AwsRefusal('NoSuchEntity', `The ${kind.toLowerCase()} with name ${name} cannot be found.`);
}

/** An ARN matches in any case, but only with the policy's own path. */
export function policyOf({ account, parameters, isKnown }: Request, parameter = 'PolicyArn'): Policy {
  const arn = parameters.required(parameter);
  const name = /^arn:[\w-]+:iam::(?:\d{12}|aws):policy\/(?:.*\/)?([^/]+)$/i.exec(arn)?.[1];
  if (!name) throw new AwsRefusal('InvalidInput', `ARN ${arn} is not valid.`);
  const candidates = [account.Policy.get(name.toLowerCase()), ...awsPolicies(account)];
  const policy = candidates.find((one) => one?.arn.toLowerCase() === arn.toLowerCase());
  if (policy && isKnown(policy)) return policy;
  throw new AwsRefusal('NoSuchEntity', `Policy ${arn} does not exist or is not attachable.`);
}

export function policiesIn(account: Account, scope = 'All'): Policy[] {
  return [...(scope === 'AWS' ? [] : account.Policy.values()), ...(scope === 'Local' ? [] : awsPolicies(account))];
}

export function paged<Item>(request: Request, items: Item[], render: (page: Item[]) => Reply): Reply {
  const { parameters, conditions } = request;
  const start = Number(parameters.optional('Marker') ?? 0);
  const end = start + Math.min(Number(parameters.optional('MaxItems') ?? 100), conditions.pageSize);
  const more = end < items.length;
  return { ...render(items.slice(start, end)), IsTruncated: more, Marker: more ? String(end) : undefined };
}

type Tagged = Pick<Entity, 'tags'>;
type TaggedKind = PrincipalKind | 'Policy' | 'OpenIDConnectProvider';

export function tagsView({ tags }: Tagged): Reply[] | undefined {
  return tags.length > 0 ? tags.map(([Key, Value]) => ({ Key, Value })) : undefined;
}

/** Tag keys ignore case on users and roles, and not on policies or providers (IAM User Guide, "Rules for tagging in IAM and AWS STS"). */
function foldKey(kind: TaggedKind, key: string): string {
  return kind === 'User' || kind === 'Role' ? key.toLowerCase() : key;
}

/** One call may not hold two spellings of a key, though a later call replaces the earlier spelling (aws-cdk 26253). */
export function tagsOf({ parameters }: Request, kind: TaggedKind): Entity['tags'] {
  const tags = parameters.tags();
  if (new Set(tags.map(([key]) => foldKey(kind, key))).size === tags.length) return tags;
  throw new AwsRefusal('InvalidInput', 'Duplicate tag keys found. Please note that Tag keys are case insensitive.');
}

export function tagActions(kind: Exclude<TaggedKind, 'Group'>, find: (request: Request) => Tagged): Actions {
  const fold = (key: string): string => foldKey(kind, key);
  const change = (entity: Tagged, remove: string[], add: Entity['tags']): undefined => {
    entity.tags = [...entity.tags.filter(([key]) => !remove.map(fold).includes(fold(key))), ...add];
  };
  return {
    [`Tag${kind}`]: (request) => change(find(request), request.parameters.list('Tags', '.Key'), tagsOf(request, kind)),
    [`Untag${kind}`]: (request) => change(find(request), request.parameters.list('TagKeys'), []),
    [`List${kind}Tags`]: (request) => paged(request, tagsView(find(request)) ?? [], (Tags) => ({ Tags })),
  };
}
