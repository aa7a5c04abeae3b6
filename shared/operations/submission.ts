import { unique } from '../collections.js';
import type { Kind } from '../engine/contracts/kind.js';
import type { Message } from '../engine/contracts/queue.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import {
  type Arrival,
  admitDelete,
  admitSpec,
  belongsToSet,
  sameManifest,
  updatedManifest,
} from '../engine/intake/admit.js';
import { arrivalsOf, requestOf, stampOf } from '../engine/intake/intake.js';
import { sparedBy } from '../engine/intake/prune.js';
import { withRenewals } from '../engine/records/renewal.js';
import {
  describeSets,
  isDeleted,
  nameOf,
  RESOURCE_TAGS,
  type Resource,
  resources,
  setNames,
} from '../engine/records/resource.js';
import { type Row, skipCorrupt } from '../engine/records/table.js';
import { newId } from '../engine/timing.js';
import { encodeBatch } from '../manifest/event.js';
import {
  type EventOptions,
  type Identity,
  identityOf,
  type Manifest,
  type ResourceEvent,
  successorOf,
} from '../manifest/manifest.js';
import { findFutureTimes } from './future-times.js';
import type { Installation } from './installation.js';

/** What `apply`, `delete` and `plan` are asked to do. */
export interface Submission extends Omit<EventOptions, 'batch'> {
  type: 'update' | 'delete';
  manifests: Manifest[];
  /** Stored times that have yet to come are taken for wrong, and give way to this change. */
  resetFutureTimes?: boolean | undefined;
}

/** A submission as one batch, checked against what is stored. */
export interface Prepared {
  batch: string;
  messages: Message[];
  /** What intake would refuse. With any of these, nothing is sent. */
  problems: string[];
  /** What was stored under each key before. */
  before: Map<string, Resource | undefined>;
  /** The same, for those that were there, as rows to read again. */
  rows: Row<Resource>[];
  isNewSet: boolean;
  /** The resources that the prune will leave, because a skipped document has their name. */
  notPruned: Identity[];
  /** Stores what must be stored before the messages are sent. */
  beforeSending(): Promise<void>;
}

export async function prepare(
  installation: Pick<Installation, 'runtime' | 'embedded'>,
  submission: Submission,
): Promise<Prepared> {
  const { runtime } = installation;
  const { store, clock, registry } = runtime;
  const { type, manifests, resetFutureTimes, ...options } = submission;
  const batch = newId(runtime);
  const event: ResourceEvent = { ...options, type, resources: manifests, invalid: [], warnings: [] };
  const stamp = stampOf(runtime, event, { id: batch, publishTime: clock.now() + 1 });
  const { arrivals, problems } = arrivalsOf(runtime, event, { stamp, request: requestOf(event, batch) });
  const keys = [...arrivals.keys()];
  // Intake refuses a manifest whose stored document is corrupt, and takes the rest.
  const rows = await resources.getMany(store, keys, skipCorrupt);
  const before = new Map(keys.map((key, index) => [key, rows[index]?.value]));

  const stored = await withRenewals(
    store,
    rows.flatMap((row) => row?.value ?? []),
  );
  const future = await findFutureTimes(installation, { ...options, stored });
  if (future && !resetFutureTimes) problems.push(future.problem);
  for (const resource of stored) {
    const arrival = arrivals.get(resource.key);
    const problem = arrival && refusalOf(future?.corrected(resource) ?? resource, arrival, type);
    if (problem) problems.push(problem);
  }

  const direction = type === 'update' ? 1 : -1;
  const rank = (manifest: Manifest): number => direction * sendingOrder(registry.find(identityOf(manifest)));
  const ordered = [...manifests].sort((a, b) => rank(a) - rank(b));
  const spared = options.prune ? (await sparedBy(runtime, event)).map(({ manifest }) => manifest) : [];
  // Only those that matter are sent, which keeps the messages small and as an earlier release reads them.
  const skipped = unique(spared.flatMap(({ metadata }) => successorOf(metadata, options.skipped ?? []) ?? []));
  const tags = options.set === undefined ? undefined : [RESOURCE_TAGS.set(options.set)];
  return {
    batch,
    problems,
    before,
    rows: rows.filter((row) => row !== undefined),
    notPruned: spared.map(identityOf),
    isNewSet: tags !== undefined && (await store.query('resources', { tags, limit: 1 })).length === 0,
    messages: encodeBatch(type, ordered, {
      ...options,
      skipped: skipped.length > 0 ? skipped : undefined,
      batchId: batch,
    }),
    beforeSending: async () => future?.reset(),
  };
}

function refusalOf(stored: Resource, arrival: Arrival, type: Submission['type']): string | undefined {
  if (isDeleted(stored)) return undefined;
  if (type === 'delete' && stored.sets.length > 1 && !arrival.set && !arrival.takeOver)
    return `${nameOf(stored)} is shared by ${describeSets(setNames(stored))}. Give --set to drop it from one, or pass --take-over to delete it for all.`;
  if (type === 'delete') return admitDelete(stored, arrival).problem;
  const isSame = sameManifest(stored.manifest, updatedManifest(stored, arrival));
  if (isSame && stored.sets.every(({ name }) => name === arrival.set)) return undefined;
  const isOutsideEdit = !arrival.set && !arrival.takeOver && !isSame;
  return (
    admitSpec(stored, arrival).problem ?? (isOutsideEdit && stored.sets.length > 0 ? belongsToSet(stored) : undefined)
  );
}

/** What others read goes in earlier parts: a Namespace's mode before all that it governs, rules before their use. */
function sendingOrder(kind: Kind | undefined): number {
  if (kind?.class === 'pointer') return 0;
  return kind?.class === 'object' || kind?.referable ? 1 : 2;
}

/** The resources whose last event was this batch's, pruned and renewed ones included. `keep` may make each smaller. */
export async function membersOf(
  { store }: Runtime,
  { batch, rows }: Prepared,
  keep = (member: Resource): Resource => member,
): Promise<Resource[]> {
  const tags = [RESOURCE_TAGS.batch(batch)];
  const written = await resources.flatMap(store, { tags, limit: Infinity }, (member) => [keep(member)]);
  const keys = new Set(written.map(({ key }) => key));
  const others = rows.filter(({ value }) => !keys.has(value.key));
  const changed = await resources.changedSince(store, others);
  const current = others.flatMap((row) => (changed.has(row.id) ? changed.get(row.id) : row)?.value ?? []);
  return [...written, ...(await withRenewals(store, current)).filter(({ request }) => request.batch === batch)];
}
