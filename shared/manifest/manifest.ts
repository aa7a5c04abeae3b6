import type { JsonObject } from '../json.js';

export interface Identity {
  /** Empty for the core group. */
  group: string;
  kind: string;
  /** Absent for cluster-scoped kinds. */
  namespace?: string | undefined;
  name: string;
}

export interface Metadata {
  name: string;
  /** Always set on namespaced kinds, never on cluster-scoped ones. */
  namespace?: string | undefined;
  labels?: Record<string, string> | undefined;
  annotations?: Record<string, string> | undefined;
  ownerReferences?: { uid: string; controller?: boolean | undefined }[] | undefined;
}

/** A validated document of a known kind, without the server's metadata. */
export interface Manifest<Spec = unknown> {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: Spec;
  /** Only what the kind's `inheritedStatus` schema keeps of an exported status. */
  status?: JsonObject | undefined;
}

export const MODES = ['enforce', 'observe', 'paused'] as const;
export type Mode = (typeof MODES)[number];

/** Holdfast's own annotations. */
export const ANNOTATIONS = {
  mode: 'holdfast/mode',
  deletionPolicy: 'holdfast/deletion-policy',
  adopt: 'holdfast/adopt',
  awsAccount: 'holdfast/aws-account',
  deleteAdopted: 'holdfast/delete-adopted',
  exclusive: 'holdfast/exclusive',
  expiresAt: 'holdfast/expires-at',
  reason: 'holdfast/reason',
  replaceExisting: 'holdfast/replace-existing',
} as const;

export function annotation(manifest: Pick<Manifest, 'metadata'>, name: string): string | undefined {
  return manifest.metadata.annotations?.[name];
}

/** In milliseconds. */
export function expiryOf(manifest: Pick<Manifest, 'metadata'>): number | undefined {
  const expiry = annotation(manifest, ANNOTATIONS.expiresAt);
  return expiry === undefined ? undefined : Date.parse(expiry);
}

export function mayAdopt(manifest: Pick<Manifest, 'metadata'>): boolean {
  return annotation(manifest, ANNOTATIONS.adopt) !== 'false';
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function identityOf({ apiVersion, kind, metadata }: Omit<Manifest, 'spec'>): Identity {
  return { group: groupOf(apiVersion), kind, namespace: metadata.namespace, name: metadata.name };
}

export function resourceKey({ group, kind, namespace, name }: Identity): string {
  return `${group}/${kind}/${namespace ?? ''}/${name}`;
}

/** Each stands for the resources of a kind that carry one label. */
export function labelKeys(kindKey: string, labels: Record<string, string>): string[] {
  return Object.entries(labels).map(([name, value]) => `${kindKey}?${name}=${value}`);
}

/** How messages name a resource: `IAMPolicyMember team-a/viewer`. */
export function describeIdentity({ kind, namespace, name }: Omit<Identity, 'group'>): string {
  return `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`;
}

export function namespaceIdentity(name: string): Identity {
  return { group: '', kind: 'Namespace', name };
}

/** The removals that wait until a person confirms them. */
export const GUARDS = ['self-lockout', 'last-admin', 'mass-prune', 'remove-undeclared'] as const;
export type Guard = (typeof GUARDS)[number];

/** A document whose access Holdfast skips. It may be what a stored resource of the same name has turned into. */
export type SkippedAccess = Omit<Identity, 'group'>;

export const NOT_PRUNED =
  'Not pruned, because the files hold a skipped access document of the same name. holdfast delete revokes what it declares, and holdfast forget leaves that to another controller';

/** Dialects differ in whether they have namespaces, so only two that are both stated can tell names apart. */
export function successorOf(
  { name, namespace }: Metadata,
  skipped: readonly SkippedAccess[],
): SkippedAccess | undefined {
  return skipped.find((each) => each.name === name && (!each.namespace || !namespace || each.namespace === namespace));
}

export const MAX_REF_LENGTH = 256;

/** Who asked for a change, and why. All of it is the sender's own claim. */
export interface Origin {
  actor?: string | undefined;
  reason?: string | undefined;
  /** The commit or pull request that it came from. */
  ref?: string | undefined;
}

/** What an event may say besides its resources. */
export interface EventOptions extends Origin {
  /** In milliseconds. */
  time?: number | undefined;
  batch?: { id: string; part: number; of: number } | undefined;
  set?: string | undefined;
  prune?: boolean | undefined;
  takeOver?: boolean | undefined;
  confirm?: Guard[] | undefined;
  objects?: 'manage' | 'observe' | undefined;
  /** A prune spares the resources that these may have replaced. */
  skipped?: SkippedAccess[] | undefined;
}

/** A decoded message of the resources topic. */
export interface ResourceEvent extends EventOptions {
  type: 'update' | 'delete';
  /** In a delete, `spec` holds only what the kind's `deletionSpec` schema keeps, or is empty. */
  resources: Manifest[];
  /** One sentence, with cause and fix, for each resource that was left out as invalid. */
  invalid: string[];
  /** Skipped kinds and the like. */
  warnings: string[];
}
