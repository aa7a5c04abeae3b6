import { listSome, unique } from '../../collections.js';
import { UserError } from '../../errors.js';
import { identityOf, NOT_PRUNED, type ResourceEvent, resourceKey, successorOf } from '../../manifest/manifest.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Store } from '../contracts/store.js';
import type { Open } from '../enqueue.js';
import { type Batch, type BatchPart, batches, type Prune, prunes } from '../records/batch.js';
import { compareStamps, originOf } from '../records/common.js';
import { commitWithHistory, recordRejections } from '../records/history-writes.js';
import { type Renewal, renewalsOf, updateWithRenewals, withRenewals } from '../records/renewal.js';
import { isDeleted, nameOf, RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { kindOf, reopened, updateResources } from '../records/resource-writes.js';
import type { Schedule } from '../records/schedule.js';
import { notifyDependents } from '../resolve/dependents.js';
import { admitDelete } from './admit.js';
import { membershipIn, stampIn } from './membership.js';
import { dropOlderRenewals, requestChecks } from './renew.js';

const GUARDED_SET_SIZE = 10;
const PROBLEMS_KEPT_PER_PART = 20;

export function checkPart(
  batch: Batch,
  sent: { part: number; of: number; set: string | undefined; content: string },
): void {
  const earlier = batch.parts.find(({ part }) => part === sent.part);
  if (batch.of !== sent.of || batch.set !== sent.set || (earlier && earlier.digest !== sent.content)) {
    throw new UserError(
      `Part ${sent.part} of batch "${batch.key}" disagrees with what was sent under that id before. Give each batch a new id, and all its parts the same "of" and "set".`,
    );
  }
}

export async function recordPart(
  runtime: Runtime,
  opening: Pick<Batch, 'key' | 'of' | 'set' | 'request'>,
  part: BatchPart,
): Promise<Batch> {
  const now = runtime.clock.now();
  const blank: Batch = { ...opening, parts: [], updatedAt: now };
  const batch = await batches.update(runtime, opening.key, (stored = blank) => {
    if (stored.parts.some((each) => each.part === part.part)) return undefined;
    const parts = [...stored.parts, { ...part, problems: part.problems.slice(0, PROBLEMS_KEPT_PER_PART) }];
    return {
      ...stored,
      parts,
      updatedAt: now,
      due: parts.length === stored.of ? now + runtime.settings.leaseMs : undefined,
    };
  });
  return batch ?? blank;
}

export interface Finished {
  /** The resources that are to be resolved. */
  open: Open[];
  /** The targets of the resources that it renewed. */
  checks: Schedule[];
}

/** Prunes for a batch whose parts are all stored, and lets its withdrawals go. */
export async function finishBatch(runtime: Runtime, batch: Batch): Promise<Finished> {
  const renewed = batch.finished ? [] : await renewalsIn(runtime.store, batch);
  const { changed, refusal } = batch.finished
    ? { changed: [], refusal: undefined }
    : await pruneSet(runtime, batch, renewed);
  const released = await release(runtime, batch);
  const checks = await requestChecks(
    runtime,
    renewed.flatMap(({ targets }) => targets),
  );
  if (refusal) await recordRejections(runtime, [refusal], batch.request);
  const problems = [...batch.parts.flatMap((part) => part.problems), ...(refusal ? [refusal] : [])];
  await batches.update(runtime, batch.key, (stored) =>
    stored && !stored.finished ? { ...stored, due: undefined, finished: { problems } } : undefined,
  );
  return { open: [...(await notifyDependents(runtime, changed)), ...released], checks };
}

/** The renewals that its parts stored, unless a later prune has replaced them. */
export async function renewalsIn(store: Store, { key, set, parts }: Batch): Promise<Renewal[]> {
  const rows = set !== undefined && parts.some(({ prune }) => prune) ? await renewalsOf(store, [set]) : [];
  return rows.map(({ value }) => value).filter(({ request }) => request.batch === key);
}

/** Marks the batch as complete in each resource that waits for it, and has those resolved that it may affect. */
async function release(runtime: Runtime, batch: Batch): Promise<Open[]> {
  const waits = (each: Resource): boolean => each.batch.is === 'incomplete' && each.request.batch === batch.key;
  const change = (stored: Resource | undefined): Resource | undefined => {
    if (!stored || !waits(stored)) return undefined;
    const released: Resource = { ...stored, batch: { is: 'complete', since: runtime.clock.now() } };
    const withdraws = stored.resolved.replaced.length > 0 || stored.claims.some(({ withdrawal }) => withdrawal);
    return withdraws || isDeleted(stored) ? reopened(released, 'resolve') : released;
  };
  const open: Open[] = [];
  for await (const page of resources.pages(runtime.store, { tags: [RESOURCE_TAGS.batch(batch.key)] })) {
    const rows = page.filter(({ value }) => waits(value));
    const keys = rows.map(({ value }) => value.key);
    const written = await notifyDependents(runtime, await updateResources(runtime, keys, { change, rows }));
    open.push(...written.map(({ key, family }) => ({ key, family })));
  }
  return open;
}

/** The resource as the prune leaves it, if that is newer than the set's hold: deleted, or held by other sets alone. */
export function pruned(runtime: Runtime, stored: Resource | undefined, prune: Prune | undefined): Resource | undefined {
  if (!stored || !prune || !isPrunedBy(stored, prune)) return undefined;
  const { key: set, stamp, request } = prune;
  const { apiVersion, kind, metadata } = stored.manifest;
  const manifest = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace }, spec: {} };
  const arrival = { key: stored.key, kind: kindOf(runtime, stored), family: stored.family, now: runtime.clock.now() };
  return admitDelete(stored, { ...arrival, manifest, stamp, request, set }).resource;
}

function isOlder(resource: Resource, { key, stamp }: Prune): boolean {
  const held = stampIn(resource, key);
  return held !== undefined && compareStamps(held, stamp) < 0;
}

function isPrunedBy(resource: Resource, prune: Prune): boolean {
  return isOlder(resource, prune) && !prune.spared?.includes(resource.key);
}

/** A manifest that turns into a skipped one is no removal: the members of the set that the event may mean by those. */
export async function sparedBy(
  { store }: Runtime,
  { type, set, skipped, resources: own }: ResourceEvent,
): Promise<Resource[]> {
  if (type === 'delete' || set === undefined || !skipped?.length) return [];
  const declared = new Set(own.map(identityOf).map(resourceKey));
  const members = await resources.all(store, { tags: [RESOURCE_TAGS.set(set)] });
  return members.filter(
    (each) => !isDeleted(each) && !declared.has(each.key) && successorOf(each.manifest.metadata, skipped),
  );
}

async function pruneSet(
  runtime: Runtime,
  batch: Batch,
  renewed: readonly Renewal[],
): Promise<{ changed: Resource[]; refusal?: string }> {
  const { set, parts, request } = batch;
  const [stamp] = parts.map((part) => part.stamp).sort(compareStamps);
  if (set === undefined || !stamp || !parts.some((part) => part.prune)) return { changed: [] };
  const refuse = (why: string) => ({ changed: [], refusal: `Nothing was pruned from the set "${set}": ${why}` });
  if (parts.some(({ problems }) => problems.length > 0)) {
    return refuse('the batch holds a resource that was refused. Correct it and apply again.');
  }
  if (parts.every((part) => part.resources === 0 && !part.empties))
    return refuse(`the batch is empty. To empty the set, run: holdfast delete --set ${set}`);

  const spared = parts.flatMap((part) => part.spared ?? []);
  const renews = renewed.length > 0;
  const prune: Prune = { key: set, stamp, request, spared: spared.length > 0 ? spared : undefined, renews };
  const members = {
    tags: [RESOURCE_TAGS.set(set)],
    except: unique(renewed.flatMap(({ generations }) => Object.keys(generations))),
  };
  const listMissing = async (onMember?: (member: Resource) => unknown): Promise<Resource[]> => {
    const older = await resources.flatMap(runtime.store, members, (member) => {
      onMember?.(member);
      return isOlder(member, prune) ? [member] : [];
    });
    return (await withRenewals(runtime.store, older)).filter((member) => isOlder(member, prune));
  };
  const begun = (await prunes.get(runtime.store, set))?.value.request.batch === batch.key;
  if (!begun && !request.confirm?.includes('mass-prune')) {
    const counts = (member: Resource): boolean =>
      !isDeleted(member) && membershipIn(member, set)?.joinedIn !== batch.key;
    let held = members.except.length;
    const missing = await listMissing((member) => (held += Number(counts(member))));
    const going = missing
      .filter((each) => counts(each) && isPrunedBy(each, prune) && each.sets.length === 1)
      .map(nameOf);
    if (held >= GUARDED_SET_SIZE && going.length > held / 2) {
      return refuse(
        `that would delete ${going.length} of its ${held} resources (${listSome(going)}). If that is meant, ${parts[0]?.empties ? 'delete' : 'apply'} again with --allow-mass-prune.`,
      );
    }
  }
  // Recorded before the set is listed, so that a late arrival is either listed here or sees the record.
  await prunes.update(runtime, set, (stored) =>
    stored && compareStamps(stored.stamp, stamp) >= 0 ? undefined : prune,
  );
  const missing = await listMissing();
  const kept = missing.filter((member) => !isPrunedBy(member, prune)).map(nameOf);
  if (kept.length > 0) {
    await commitWithHistory(
      runtime,
      [],
      [{ action: 'refused', cause: 'delete', resources: kept, ...originOf(request), message: NOT_PRUNED }],
    );
  }
  const keys = missing.map(({ key }) => key);
  const changed = await updateWithRenewals(runtime, keys, { change: (stored) => pruned(runtime, stored, prune) });
  await dropOlderRenewals(runtime, prune);
  return { changed };
}
