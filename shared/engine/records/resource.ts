import { groupBy, listSome, unique } from '../../collections.js';
import type { Json, JsonObject } from '../../json.js';
import {
  ANNOTATIONS,
  annotation,
  describeIdentity,
  groupOf,
  identityOf,
  labelKeys,
  type Manifest,
  type Mode,
  type Origin,
} from '../../manifest/manifest.js';
import { type Grant, type GrantPattern, type Target, targetKey } from '../contracts/grant.js';
import type { Outcome } from '../contracts/outcome.js';
import { TOMBSTONE_MS } from '../timing.js';
import { originOf, type Request, type Stamp } from './common.js';
import { lastEnd, resourceCodec } from './resource-codec.js';
import { Table, tag } from './table.js';

/** Whether an event has been stored together with its whole batch. */
export type BatchState =
  /** Documents of the first release do not say since when. */
  | { is: 'complete'; since?: number | undefined }
  /** `through` is the resource whose change is in that batch, where that is another one. */
  | { is: 'incomplete'; through?: string | undefined };

/** The end of a claim. */
export interface Withdrawal {
  /** `inheritance`: another controller applied it, and its manifest no longer declares it. */
  by: 'edit' | 'delete' | 'inheritance';
  request: Request;
  time: number;
  batch: BatchState;
  abandon: boolean;
  deleteAdopted?: boolean | undefined;
}

export interface DeclaredGrant {
  slot: string;
  grant: Grant;
  notBefore?: Outcome | undefined;
  uses?: string[] | undefined;
  replaceExisting?: boolean | undefined;
}

/** A claim's exclusive ownership: of some roles or, with none, of the whole target. */
export interface Exclusivity {
  roles?: string[] | undefined;
  /** The batch under which it was resolved, and whether that confirmed removals on this very target. */
  batch: string;
  isConfirmed: boolean;
}

/** What a resource wants of one target or, once withdrawn, what the ledger there still owes for it. */
export interface Claim {
  /** New whenever the target must consider the claim afresh. */
  id: string;
  slot: string;
  target: Target;
  /** The key under which its manifest names the object, where `target` is the id that was found for that. */
  foundAs?: string | undefined;
  since: number;
  /** The first of its resource's claims. Others are by-products, such as a secret. */
  isPrimary: boolean;
  grants?: DeclaredGrant[] | undefined;
  spec?: Json | undefined;
  uses: string[];
  waitsFor?: string[] | undefined;
  may: { create: boolean; update: boolean; revokeOnEdit: boolean };
  exclusive?: Exclusivity | undefined;
  intervalMs: number;
  expiresAt?: number | undefined;
  withdrawal?: Withdrawal | undefined;
  /** What the last pass made of it. It is current when `of` is the claim's id. */
  status?: { of: string; outcome: Outcome; unapplied: string[]; notes: string[] } | undefined;
}

/** What is known of a claim that waits for a reference or a look-up. */
export interface UnresolvedClaim {
  type: string;
  /** The target's key, if that is known. */
  target?: string | undefined;
  targetEndsWith?: string | undefined;
  grants: Grant[];
  /** One for each grant, or object, that is not wholly known. */
  patterns: GrantPattern[];
}

/** What resolving a resource last gave, besides its claims. */
export interface Resolved {
  generation?: number | undefined;
  /** The keys of the resources, kinds and labels that it read. */
  watches: string[];
  mode: Mode;
  memo?: Json | undefined;
  notes: string[];
  problems: Outcome[];
  unresolved: UnresolvedClaim[];
  /** Unresolved claims that an incomplete batch has withdrawn. They count until it is complete. */
  replaced: UnresolvedClaim[];
  /** What is known of the claims that wait for a person. They hold only the removal of undeclared grants. */
  stuck?: UnresolvedClaim[] | undefined;
  /** The types of its claims whose target is unknown and stuck. */
  stuckOn: string[];
  /** A digest of the changes of incomplete batches that its claims reflect already. They cause no later withdrawal. */
  reflects?: string | undefined;
  /** The release that resolved it, if a pruning event brought it and it needed no look-up. That release may renew it. */
  release?: string | undefined;
  retry?: { at: number; attempts: number } | undefined;
}

/** An event that the claims do not reflect yet, other than the spec in force. */
export type BacklogEvent =
  { type: 'spec'; manifest: Manifest; time: number; batch: BatchState } | { type: 'delete'; withdrawal: Withdrawal };

/** A newer spec that changes an immutable field. */
export interface RefusedSpec {
  manifest: Manifest;
  stamp: Stamp;
  request: Request;
  set?: string | undefined;
  message: string;
}

/** One set's hold on a resource. */
export interface Membership {
  name: string;
  joinedIn: string;
  /** These two are of the set's newest event for it. */
  stamp: Stamp;
  batch: string;
}

/** A set's newest delete or prune of a resource. */
export interface Departure {
  name: string;
  time: number;
  batch: string;
}

export interface Resource {
  key: string;
  /** Absent on pointers. */
  family?: string | undefined;
  /** The spec in force or, once deleted, the last one. */
  manifest: Manifest;
  generation: number;
  createdAt: number;
  /** One that is `gone` is a tombstone. */
  life: { is: 'declared'; refused?: RefusedSpec | undefined } | { is: 'deleting' } | { is: 'gone'; at: number };
  /** These three are of the event that brought the manifest or, once deleted, of the delete. */
  stamp: Stamp;
  request: Request;
  batch: BatchState;
  /** When, and in which batch, the oldest spec that may be unresolved was stored. Batches `since` have applied it again. */
  firstStored: { at: number; batch: string; since?: string[] | undefined };
  /** The sets that hold it, in the order in which they came. It is deleted when the last lets go. */
  sets: Membership[];
  /** No spec up to this time counts, whatever its set. It comes of a delete with no set, or of a take-over. */
  deletedAt?: number | undefined;
  departures: Departure[];
  /** An exported status may still seed the ledger. */
  inherits: boolean;
  /** It is open unless it needs nothing. On `recheck` its targets make a pass too, whether or not its claims change. */
  needs: 'nothing' | 'resolve' | 'recheck';
  backlog: BacklogEvent[];
  /** Its dependents have yet to be notified of a change. */
  unnotified: boolean;
  due?: number | undefined;
  resolved: Resolved;
  claims: Claim[];
  /** The canonical name of an object that its manifest names provisionally. */
  pinned?: Target | undefined;
  outputs?: JsonObject | undefined;
  status?: { outcome: Outcome; since: number; generation: number } | undefined;
}

/** The values are stored, and so keep their first names. */
export const RESOURCE_TAGS = {
  present: 'present',
  unnotified: 'announce',
  stuck: 'stuck',
  /** Not settled, or not ready. */
  unready: 'unready',
  hasProblems: 'unresolved',
  open: (family: string | undefined) => tag('open', family ?? ''),
  unresolved: (family: string) => tag('flight', family),
  kind: ({ group, kind }: { group: string; kind: string }) => tag('kind', `${group}/${kind}`),
  /** By `labelKeys`. A document that an earlier release wrote lacks these. */
  label: (key: string) => tag('label', key),
  set: (name: string) => tag('set', name),
  batch: (id: string) => tag('batch', id),
  /** A set let go of it in that batch, and it is still declared. */
  leftIn: (id: string) => tag('left', id),
  claims: (target: string) => tag('claims', target),
  watches: (key: string) => tag('watches', key),
  uses: (key: string) => tag('uses', key),
  /** Its deletion waits until nothing uses this key or, given a type of target, for a successor whose target is unknown. */
  awaits: (key: string) => tag('awaits', key),
};

export const resources = new Table<Resource>('resources', resourceCodec, (value) => ({
  tags: tagsOf(value),
  at: value.due,
  expires: value.life.is === 'gone' ? Math.max(value.life.at, lastEnd(value) ?? 0) + TOMBSTONE_MS : undefined,
}));

function tagsOf(value: Resource): string[] {
  const { family, resolved, life } = value;
  const tags = [RESOURCE_TAGS.batch(value.request.batch), value.unnotified && RESOURCE_TAGS.unnotified];
  if (life.is === 'gone') return tags.filter((each) => each !== false);
  return [
    ...tags,
    RESOURCE_TAGS.present,
    RESOURCE_TAGS.kind(identityOf(value.manifest)),
    ...labelKeysOf(value).map(RESOURCE_TAGS.label),
    isOpen(value) && RESOURCE_TAGS.open(family),
    family && resolved.unresolved.length + resolved.replaced.length > 0 && RESOURCE_TAGS.unresolved(family),
    resolved.problems.length > 0 && RESOURCE_TAGS.hasProblems,
    value.status?.outcome.state === 'stuck' && RESOURCE_TAGS.stuck,
    !isReady(value) && RESOURCE_TAGS.unready,
    ...value.sets.map(({ name }) => RESOURCE_TAGS.set(name)),
    ...(life.is === 'declared' ? sharingTags(value) : []),
    life.is === 'deleting' && !family && RESOURCE_TAGS.awaits(value.key),
    ...resolved.watches.map(RESOURCE_TAGS.watches),
    ...value.claims.flatMap((claim) => [
      RESOURCE_TAGS.claims(targetKey(claim.target)),
      ...[...usesOf(claim), ...(claim.waitsFor ?? [])].map(RESOURCE_TAGS.uses),
      claim.foundAs && RESOURCE_TAGS.uses(claim.foundAs),
      claim.withdrawal && RESOURCE_TAGS.awaits(targetKey(claim.target)),
      claim.withdrawal && claim.status?.outcome.reason === 'Held' && RESOURCE_TAGS.awaits(claim.target.type),
    ]),
  ].filter((each) => typeof each === 'string');
}

function sharingTags({ sets, departures }: Resource): string[] {
  return [
    ...(sets.length > 1 ? sets : []).map(({ batch }) => RESOURCE_TAGS.batch(batch)),
    ...departures.map(({ batch }) => RESOURCE_TAGS.leftIn(batch)),
  ];
}

export function usesOf({ uses, grants = [] }: Pick<Claim, 'uses' | 'grants'>): string[] {
  return [...uses, ...grants.flatMap((each) => each.uses ?? [])];
}

/** The keys under which others watch it: its own, its kind's, and those of its labels. */
export function watchKeys(resource: Resource): string[] {
  return [resource.key, kindKeyOf(resource), ...labelKeysOf(resource)];
}

function kindKeyOf({ manifest }: Resource): string {
  return `${groupOf(manifest.apiVersion)}/${manifest.kind}`;
}

export function labelKeysOf(resource: Resource): string[] {
  const { labels } = resource.manifest.metadata;
  return labels ? labelKeys(kindKeyOf(resource), labels) : [];
}

export function nameOf({ manifest }: Pick<Resource, 'manifest'>): string {
  return describeIdentity(identityOf(manifest));
}

export function setNames({ sets }: Pick<Resource, 'sets'>): string[] {
  return sets.map(({ name }) => name);
}

export function describeSets(names: readonly string[]): string {
  return `the set${names.length > 1 ? 's' : ''} ${listSome(names.map((name) => `"${name}"`))}`;
}

/** The sets of those among them that have one of these names, if there are any. */
export function setsOf(some: readonly Resource[], names: readonly string[]): string[] | undefined {
  return setFinder(some)(names);
}

/** `setsOf`, for many lists of names. */
export function setFinder(some: readonly Resource[]): (names: readonly string[]) => string[] | undefined {
  const byName = groupBy(
    some.filter(({ sets }) => sets.length > 0),
    nameOf,
  );
  return (names) => {
    const sets = names.flatMap((name) => byName.get(name) ?? []).flatMap(setNames);
    return sets.length > 0 ? unique(sets) : undefined;
  };
}

/** What their manifests give as the reason, and then what a change did. */
export function reasonOf(
  some: readonly Pick<Resource, 'manifest'>[],
  ofChange: string | undefined,
): string | undefined {
  const stated = some.map(({ manifest }) => annotation(manifest, ANNOTATIONS.reason));
  return unique([...stated, ofChange].filter(Boolean)).join('; ') || undefined;
}

/** Who declared it as it is, and why. */
export function declarationOf(resource: Resource): Origin {
  return { ...originOf(resource.request), reason: reasonOf([resource], resource.request.reason) };
}

export function isDeleted({ life }: Pick<Resource, 'life'>): boolean {
  return life.is !== 'declared';
}

export function refusedSpec({ life }: Resource): RefusedSpec | undefined {
  return life.is === 'declared' ? life.refused : undefined;
}

export function isOpen({ needs }: Resource): boolean {
  return needs !== 'nothing';
}

/** Every target has answered its current claims. */
export function isAnswered(value: Resource): boolean {
  return !isOpen(value) && value.claims.every(({ id, status }) => status?.of === id);
}

/** Nothing that is under way will change it. */
export function isSettled(value: Resource): boolean {
  return isAnswered(value) && !value.unnotified && value.status?.outcome.state !== 'waiting';
}

export function isReady(value: Resource): boolean {
  return isSettled(value) && value.status?.generation === value.generation && value.status.outcome.state === 'ready';
}
