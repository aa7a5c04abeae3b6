import { sameJson } from '../../json.js';
import { ANNOTATIONS, annotation, type Manifest, namespaceIdentity, resourceKey } from '../../manifest/manifest.js';
import type { Kind } from '../contracts/kind.js';
import { statedPolicy } from '../contracts/kind.js';
import { compareStamps, type Request, removesUndeclared, type Stamp } from '../records/common.js';
import {
  type BacklogEvent,
  type BatchState,
  describeSets,
  isDeleted,
  isOpen,
  nameOf,
  type Resource,
  refusedSpec,
  setNames,
  type Withdrawal,
} from '../records/resource.js';
import { NOT_RESOLVED } from '../records/resource-writes.js';
import { ended, endFor, joined, membershipIn, otherSets, withoutEnded } from './membership.js';

const BATCHES_REMEMBERED = 50;

/** Specs that are replaced faster than they are resolved must not make a document grow without end. */
const BACKLOG_SPECS = 4;

/** One resource of one event. */
export interface Arrival {
  key: string;
  kind: Kind;
  family: string | undefined;
  manifest: Manifest;
  stamp: Stamp;
  request: Request;
  set?: string | undefined;
  takeOver?: boolean | undefined;
  /** Other parts of its batch may not be stored yet. */
  inParts?: boolean | undefined;
  now: number;
}

/** With neither field, a stored event outranks this one. */
export interface Admission {
  resource?: Resource | undefined;
  problem?: string | undefined;
}

/** Takes in a create or an update. Whatever order events come in, the newest ends up in force. */
export function admitSpec(stored: Resource | undefined, arrival: Arrival): Admission {
  const { manifest, stamp, request, set } = arrival;
  if (stored && stamp.time <= endFor(stored, set)) return {};
  if (!stored || isDeleted(stored)) return { resource: created(stored, arrival) };
  if (compareStamps(stamp, stored.stamp) <= 0) return admitOlder(stored, arrival);
  if (isHeldByOthers(stored, arrival) && !isIdentical(stored, arrival)) return { problem: differs(stored, arrival) };

  const refused = refusedSpec(stored);
  const newerRefused = refused && compareStamps(refused.stamp, stamp) > 0 ? refused : undefined;
  const message = immutableChange(stored, arrival);
  if (!message) return { resource: { ...updated(stored, arrival), life: { is: 'declared', refused: newerRefused } } };
  const problem = `${nameOf(stored)}: ${message}`;
  const life = { is: 'declared', refused: { manifest, stamp, request, set, message } } as const;
  return newerRefused ? { problem } : { problem, resource: { ...stored, life } };
}

/** A spec that is older than the one in force may still be its own set's newest. */
function admitOlder(stored: Resource, given: Arrival): Admission {
  const arrival = { ...given, takeOver: false };
  const own = membershipIn(stored, arrival.set);
  if (!isHeldByOthers(stored, arrival) || (own && compareStamps(arrival.stamp, own.stamp) <= 0)) return {};
  if (isIdentical(stored, arrival))
    return { resource: { ...stored, ...joined(stored.sets, stored, arrival), needs: 'recheck' } };
  // Passing over it in silence would let its batch prune what the set still declares.
  return own ? { problem: differs(stored, arrival) } : {};
}

/** Takes in a delete, which ends every spec that is not newer than it. A set's delete ends only that set's. */
export function admitDelete(given: Resource | undefined, arrival: Arrival): Admission {
  const { stamp, request, set } = arrival;
  const life = { is: 'deleting' } as const;
  // It has overtaken its create, which this tombstone will stop.
  if (!given) {
    const ends = ended({ departures: [] }, arrival);
    return { resource: { ...created(undefined, arrival), ...ends, life, needs: 'nothing' } };
  }
  const stored = { ...given, ...ended(given, arrival) };
  // Where it deletes nothing, its time is still stored, unless that is on record already.
  const noted = (resource: Resource): Admission =>
    endFor(given, set) >= stamp.time && sameJson(given, resource) ? {} : { resource };
  if (isDeleted(stored) && compareStamps(stamp, stored.stamp) <= 0) return noted(stored);
  if (stored.life.is === 'gone') return { resource: { ...stored, stamp, request } };
  // A newer spec stays, and so does one that other sets hold.
  if (stored.stamp.time > stamp.time) return noted(withoutEnded(stored, arrival));
  if (isHeldByOthers(stored, arrival)) {
    const wasHeld = [...given.sets, ...given.departures].some(({ name }) => name === set);
    return wasHeld ? noted(withoutEnded(stored, arrival)) : { problem: belongsToSet(stored) };
  }

  const last = { ...deleting(stored, arrival), life };
  // A newer spec that was refused for an immutable field now applies, since nothing is left to conflict with it.
  const refused = refusedSpec(stored);
  const revival = refused &&
    refused.stamp.time > stamp.time && { ...arrival, ...refused, set: refused.set, takeOver: false };
  return { resource: revival ? created(last, revival) : last };
}

/** What an update stores. A pointer keeps the last status that it was given, a grant only one not yet taken over. */
export function updatedManifest(stored: Resource, { kind, manifest }: Arrival): Manifest {
  const carried = kind.carryOver?.(stored.manifest, manifest) ?? manifest;
  if (kind.class === 'pointer') return { ...carried, status: manifest.status ?? stored.manifest.status };
  return { ...carried, status: stored.inherits ? stored.manifest.status : undefined };
}

export function sameManifest(left: Manifest, right: Manifest): boolean {
  return sameJson([left.metadata, left.spec], [right.metadata, right.spec]);
}

/** A pointer that has declared access keeps its family, which must withdraw that access. */
function familyOf(stored: Resource | undefined, { family }: Arrival): string | undefined {
  return family ?? (stored?.life.is === 'gone' ? undefined : stored?.family);
}

function created(stored: Resource | undefined, arrival: Arrival): Resource {
  const { manifest, stamp, request, now } = arrival;
  const family = familyOf(stored, arrival);
  const { namespace } = manifest.metadata;
  const watches = namespace === undefined || !family ? [] : [resourceKey(namespaceIdentity(namespace))];
  const { backlog = [], claims = [], unnotified = false, pinned } = stored ?? {};
  const unfinished = { backlog, claims, unnotified, pinned };
  return {
    ...unfinished,
    key: arrival.key,
    family,
    manifest,
    generation: (stored?.generation ?? 0) + 1,
    createdAt: now,
    life: { is: 'declared' },
    stamp,
    request,
    batch: batchOf(undefined, arrival),
    firstStored: firstStored(stored, arrival),
    ...joined([], stored ?? { departures: [] }, arrival),
    inherits: !stored && manifest.status !== undefined,
    needs: 'recheck',
    resolved: { ...(stored?.resolved ?? NOT_RESOLVED), watches },
  };
}

function updated(stored: Resource, arrival: Arrival): Resource {
  const { stamp, request } = arrival;
  const manifest = updatedManifest(stored, arrival);
  const isSame = isIdentical(stored, arrival) && stored.request.observeObjects === request.observeObjects;
  const applied = {
    ...stored,
    manifest,
    stamp,
    request,
    ...joined(stored.sets, stored, arrival),
    needs: 'recheck',
  } as const;
  // A confirmation lets an unchanged resource remove what a later part of its batch may declare.
  const mayRemove = removesUndeclared(arrival) && (isOpen(stored) || stored.claims.some(({ exclusive }) => exclusive));
  if (isSame)
    return {
      ...applied,
      batch: batchOf(mayRemove ? undefined : stored, arrival),
      firstStored: stillUnresolved(stored) ?? stored.firstStored,
    };
  return {
    ...applied,
    family: familyOf(stored, arrival),
    generation: stored.generation + 1,
    batch: batchOf(undefined, arrival),
    firstStored: firstStored(stored, arrival),
    backlog: backlogOf(stored),
  };
}

function deleting(stored: Resource, arrival: Arrival): Resource {
  const { kind, manifest, stamp, request } = arrival;
  const isRepeat = isDeleted(stored);
  const last = stored.backlog.at(-1);
  const pending = isRepeat && last?.type === 'delete' ? last.withdrawal : undefined;
  const earlier =
    pending ?? stored.claims.find(({ withdrawal }) => isRepeat && withdrawal?.by === 'delete')?.withdrawal;
  const policy = statedPolicy(kind, manifest);
  const abandon = policy
    ? policy === 'abandon'
    : (earlier?.abandon ?? statedPolicy(kind, stored.manifest) === 'abandon');
  const deleteAdopted =
    annotation(manifest, ANNOTATIONS.deleteAdopted) ?? annotation(stored.manifest, ANNOTATIONS.deleteAdopted);
  const batch = batchOf(isRepeat ? stored : undefined, arrival);
  const withdrawal: Withdrawal = {
    by: 'delete',
    request,
    time: stamp.time,
    batch,
    abandon: abandon || (kind.class === 'object' && stored.request.observeObjects === true),
    deleteAdopted: deleteAdopted === 'true',
  };
  const backlog = [
    ...(pending ? stored.backlog.slice(0, -1) : backlogOf(stored)),
    { type: 'delete', withdrawal } as const,
  ];
  const generation = stored.generation + Number(!isRepeat);
  return { ...stored, stamp, request, batch, backlog, generation, needs: 'recheck' };
}

/** A part of a batch that leaves a resource `unchanged` withdraws nothing, and so makes nothing wait. */
function batchOf(unchanged: Resource | undefined, { inParts, now }: Arrival): BatchState {
  return inParts ? (unchanged?.batch ?? { is: 'incomplete' }) : { is: 'complete', since: now };
}

function firstStored(stored: Resource | undefined, { now, request }: Arrival): Resource['firstStored'] {
  return (stored && stillUnresolved(stored)) ?? { at: now, batch: request.batch };
}

/** A resource that is applied again before it has resolved goes on holding the withdrawals of its earlier batches. */
function stillUnresolved(stored: Resource): Resource['firstStored'] | undefined {
  const { problems, unresolved, replaced } = stored.resolved;
  if (!isOpen(stored) && problems.length + unresolved.length + replaced.length === 0) return undefined;
  const { at, batch, since = [] } = stored.firstStored;
  return { at, batch, since: [...since, stored.request.batch].slice(-BATCHES_REMEMBERED) };
}

/** A spec that is replaced before it was resolved is still resolved first, so that what it declared is withdrawn. */
function backlogOf(stored: Resource): BacklogEvent[] {
  const { backlog, manifest, stamp, batch, family } = stored;
  if (!family || isDeleted(stored) || stored.resolved.generation === stored.generation) return backlog;
  const [oldest, ...others] = backlog.filter(({ type }) => type === 'spec');
  const kept = others.length + 1 < BACKLOG_SPECS ? backlog : backlog.filter((event) => event !== oldest);
  return [...kept, { type: 'spec', manifest, time: stamp.time, batch }];
}

export function isIdentical(stored: Resource, arrival: Arrival): boolean {
  const { kind, request } = arrival;
  const manifest = updatedManifest(stored, arrival);
  return (
    sameManifest(stored.manifest, manifest) &&
    (kind.class !== 'pointer' || sameJson(stored.manifest.status, manifest.status)) &&
    (kind.class !== 'object' || stored.request.observeObjects === request.observeObjects)
  );
}

function isHeldByOthers(stored: Resource, { set, takeOver }: Arrival): boolean {
  return !takeOver && !isDeleted(stored) && set !== undefined && otherSets(stored, set).length > 0;
}

export function belongsToSet(stored: Resource): string {
  const names = setNames(stored);
  return `${nameOf(stored)} belongs to ${describeSets(names)}. Apply it with --set ${names[0]}, or pass --take-over.`;
}

function differs(stored: Resource, arrival: Arrival): string {
  const others = describeSets(setNames({ sets: otherSets(stored, arrival.set) }));
  if (membershipIn(stored, arrival.set))
    return `${nameOf(stored)} is shared with ${others}, and this would change it there too. Pass --take-over, and then make the same change there to share it again.`;
  const { metadata, spec, status } = updatedManifest(stored, arrival);
  const { manifest } = stored;
  const pairs = {
    spec: [spec, manifest.spec],
    metadata: [metadata, manifest.metadata],
    status: [status, manifest.status],
  };
  const [part = '--objects'] = Object.entries(pairs).find(([, [given, held]]) => !sameJson(given, held)) ?? [];
  return `${belongsToSet(stored)} Sets share only an identical manifest, and this one differs in its ${part}.`;
}

function immutableChange(stored: Resource, arrival: Arrival): string | undefined {
  const { kind } = arrival;
  const before = kind.immutable?.(stored.manifest, stored.outputs) ?? {};
  const after = kind.immutable?.(updatedManifest(stored, arrival), stored.outputs) ?? {};
  const changed = Object.keys({ ...before, ...after }).filter((path) => !sameJson(before[path], after[path]));
  if (changed.length === 0) return undefined;
  return `${changed.join(' and ')} ${changed.length > 1 ? 'are' : 'is'} immutable, so the stored spec stays in force. Restore the value, or declare the change under a new name and delete this resource.`;
}
