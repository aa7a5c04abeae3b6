import { UserError } from '../../errors.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Store } from '../contracts/store.js';
import type { Open } from '../enqueue.js';
import { type Batch, type BatchPart, batches } from '../records/batch.js';
import { recordRejections } from '../records/history-writes.js';
import { type Renewal, renewalsOf } from '../records/renewal.js';
import { isDeleted, RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { reopened, updateResources } from '../records/resource-writes.js';
import type { Schedule } from '../records/schedule.js';
import { notifyDependents } from '../resolve/dependents.js';
import { pruneSet } from './prune.js';
import { checkRenewed } from './renew.js';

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

/** Prunes for a batch whose parts are all stored, and lets its withdrawals go, if any `mayWait` for it. */
export async function finishBatch(runtime: Runtime, batch: Batch, { mayWait } = { mayWait: true }): Promise<Finished> {
  const renewed = batch.finished ? [] : await renewalsIn(runtime.store, batch);
  const { changed, refusal } = batch.finished
    ? { changed: [], refusal: undefined }
    : await pruneSet(runtime, batch, renewed);
  const released = mayWait ? await release(runtime, batch) : [];
  const checks = await checkRenewed(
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
