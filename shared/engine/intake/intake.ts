import { uniqueBy } from '../../collections.js';
import { UserError } from '../../errors.js';
import { digest } from '../../json.js';
import { describeIdentity, identityOf, type ResourceEvent, resourceKey } from '../../manifest/manifest.js';
import type { Delivery } from '../contracts/queue.js';
import type { Runtime } from '../contracts/runtime.js';
import { enqueueResources } from '../enqueue.js';
import { type BatchPart, batches, type Prune, prunes } from '../records/batch.js';
import { originOf, type Request, type Stamp } from '../records/common.js';
import { recordRejections } from '../records/history-writes.js';
import { updateWithRenewals } from '../records/renewal.js';
import { type Resource, resources } from '../records/resource.js';
import { CorruptDocument, skipCorrupt } from '../records/table.js';
import { notifyDependents } from '../resolve/dependents.js';
import { DAY, MAX_AHEAD_MS, rfc3339, TOMBSTONE_MS } from '../timing.js';
import { type Arrival, admitDelete, admitSpec } from './admit.js';
import { checkPart, type Finished, finishBatch, recordPart } from './batches.js';
import { pruned, sparedBy } from './prune.js';
import { type Incoming, renew } from './renew.js';
import { configured } from './settings.js';

/** Past this, one message's resources may not fit in one commit. */
const ATOMIC_BYTES = 2 * 1_048_576;

/** Stores one event, and enqueues what it changed. Throws UserError, with nothing stored, if it is bad as a whole. */
export async function takeIn(runtime: Runtime, event: ResourceEvent, delivery: Delivery): Promise<void> {
  const stamp = stampOf(runtime, event, delivery);
  const content = digest(delivery.data);
  const request = requestOf(
    event,
    event.batch?.id ?? `message-${digest([delivery.id, delivery.publishTime, content])}`,
  );
  const place = { part: 1, of: 1, ...event.batch };
  const known = event.batch && (await batches.get(runtime.store, request.batch))?.value;
  if (known) checkPart(known, { ...place, set: event.set, content });

  const { arrivals, problems } = arrivalsOf(runtime, event, { stamp, request });
  const rows = await resources.getMany(runtime.store, [...arrivals.keys()], skipCorrupt);
  const others = await renew(
    runtime,
    [...arrivals.values()].map((arrival, index) => ({ arrival, row: rows[index] })),
  );
  const inParts = place.of > 1 || isTooLargeForOneCommit(others);
  const admitted = await storeReadable(runtime, event, others, inParts && !known?.finished);
  problems.push(...admitted.problems);
  await recordRejections(runtime, problems, event);

  let finished: Finished = { open: [], checks: [] };
  if (event.batch || event.prune || inParts) {
    const part = {
      part: place.part,
      digest: content,
      stamp,
      resources: arrivals.size,
      problems,
      renews: others.length < arrivals.size || undefined,
      ...(await pruneOf(runtime, event)),
    };
    const batch = await recordPart(runtime, { key: request.batch, of: place.of, set: event.set, request }, part);
    if (batch.parts.length === batch.of) {
      const mayWait = inParts || admitted.stored.some((each) => each.batch.is === 'incomplete');
      finished = await finishBatch(runtime, batch, { mayWait });
    }
  }
  const open = [...(await notifyDependents(runtime, admitted.stored)), ...finished.open];
  await enqueueResources(
    runtime,
    uniqueBy(open, ({ key }) => key),
    finished.checks,
  );
  runtime.log('INFO', `Took in ${arrivals.size} resources`, {
    event: 'intake',
    type: event.type,
    batch: request.batch,
    set: event.set,
    rejected: problems.length,
    warnings: event.warnings,
  });
}

async function pruneOf(
  runtime: Runtime,
  event: ResourceEvent,
): Promise<Pick<BatchPart, 'prune' | 'empties' | 'spared'>> {
  const { type, prune = false, batch } = event;
  // Any part of a batch may be the one that asks for the prune.
  const spared = prune || (batch?.of ?? 1) > 1 ? await sparedBy(runtime, event) : [];
  return {
    prune,
    empties: (prune && type === 'delete') || undefined,
    spared: spared.length > 0 ? spared.map(({ key }) => key) : undefined,
  };
}

export function requestOf(event: ResourceEvent, batch: string): Request {
  return {
    batch,
    ...originOf(event),
    confirm: event.confirm,
    observeObjects: event.objects === 'observe' || undefined,
    prunes: event.prune || undefined,
  };
}

export function stampOf(
  { clock }: Runtime,
  event: ResourceEvent,
  { id, publishTime }: Pick<Delivery, 'id' | 'publishTime'>,
): Stamp {
  const time = event.time ?? publishTime;
  if (time > clock.now() + MAX_AHEAD_MS) {
    throw new UserError(
      `The event's time, ${rfc3339(time)}, is over five minutes ahead. Correct the sender's clock, or leave the time out.`,
    );
  }
  if (time < clock.now() - TOMBSTONE_MS) {
    throw new UserError(
      `The event's time, ${rfc3339(time)}, is over ${TOMBSTONE_MS / DAY} days ago, so it might undo a delete that is no longer on record. Send the current manifests with a current time.`,
    );
  }
  return { time, published: publishTime, id };
}

export function arrivalsOf(
  { registry, settings, clock }: Runtime,
  event: ResourceEvent,
  origin: Pick<Arrival, 'stamp' | 'request'>,
): { arrivals: Map<string, Arrival>; problems: string[] } {
  const arrivals = new Map<string, Arrival>();
  const problems = [...event.invalid];
  for (const manifest of event.resources) {
    const identity = identityOf(manifest);
    const kind = registry.find(identity);
    const family = kind && registry.familyOf(kind, manifest.spec);
    if (!kind || (family && !settings.families.includes(family))) {
      problems.push(
        `${describeIdentity(identity)}: the ${family} family is switched off in this installation. Switch it on, or leave this manifest out.`,
      );
      continue;
    }
    const { set, takeOver } = event;
    const key = resourceKey(identity);
    arrivals.set(key, { key, ...origin, kind, family, manifest, set, takeOver, now: clock.now() });
  }
  return { arrivals, problems };
}

function isTooLargeForOneCommit(all: readonly Incoming[]): boolean {
  return all.length > 1 && all.reduce((sum, { row }) => sum + (row?.bytes ?? 0), 0) > ATOMIC_BYTES;
}

/** A manifest whose stored document is corrupt is refused alone. */
async function storeReadable(
  runtime: Runtime,
  event: ResourceEvent,
  all: readonly Incoming[],
  inParts: boolean,
): Promise<{ stored: Resource[]; problems: string[] }> {
  try {
    return await storeArrivals(runtime, event, all, inParts);
  } catch (error) {
    if (!(error instanceof CorruptDocument) || error.collection !== 'resources') throw error;
    const others = all.filter(({ arrival }) => !error.isFor(arrival.key));
    if (others.length === all.length) throw error;
    const { stored, problems } = await storeReadable(runtime, event, others, inParts);
    return { stored, problems: [error.message, ...problems] };
  }
}

/** `stored` includes those whose stored event outranks this one, since a redelivery must finish what the first delivery began. */
async function storeArrivals(
  runtime: Runtime,
  event: ResourceEvent,
  all: readonly Incoming[],
  inParts: boolean,
): Promise<{ stored: Resource[]; problems: string[] }> {
  const admit = event.type === 'delete' ? admitDelete : admitSpec;
  const readPrune = async (): Promise<Prune | undefined> =>
    event.set === undefined ? undefined : (await prunes.get(runtime.store, event.set))?.value;
  const problems = new Map<string, string>();
  const found = new Map<string, Resource>();
  const arrivals = new Map(all.map(({ arrival }) => [arrival.key, arrival]));
  const keys = [...arrivals.keys()];
  const before = await readPrune();
  const written = await updateWithRenewals(runtime, keys, {
    rows: all.map(({ row }) => row),
    historyOf: (was, is) => configured(runtime, was, is),
    change(stored, key) {
      const arrival = arrivals.get(key);
      const { resource, problem } = arrival ? admit(stored, { ...arrival, inParts, now: runtime.clock.now() }) : {};
      if (problem) problems.set(key, problem);
      if (stored) found.set(key, stored);
      return pruned(runtime, resource ?? stored, before) ?? resource;
    },
  });
  // A prune that began meanwhile may have listed its set before these were stored.
  const after = await readPrune();
  if (digest(after) !== digest(before))
    written.push(...(await updateWithRenewals(runtime, keys, { change: (stored) => pruned(runtime, stored, after) })));
  return { stored: [...found.values(), ...written], problems: [...problems.values()] };
}
