import { z } from 'zod';
import { unique } from '../../collections.js';
import type { Runtime } from '../contracts/runtime.js';
import { type Store, StoreConflict } from '../contracts/store.js';
import * as field from './common.js';
import { compareStamps } from './common.js';
import { isDeleted, isReady, type Resource, refusedSpec, setNames } from './resource.js';
import { commitResources, reopened, type Update, updateResources } from './resource-writes.js';
import { failOnCorrupt, formatOne, type OnCorrupt, type Row, Table, tag } from './table.js';

/** One message's stamp for all the resources that it left unchanged, which spares a write to each. */
const renewal = z.object({
  key: z.string(),
  set: z.string(),
  stamp: field.stamp,
  request: field.request,
  /** By the resource's key: the generation that the message repeated. */
  generations: z.record(z.string(), z.number()),
  /** The keys of the targets that those claim. */
  targets: field.strings,
});
export type Renewal = z.infer<typeof renewal>;

export const renewals = new Table('renewals', formatOne(renewal), ({ set }) => ({ tags: [tag('set', set)] }));

/** A prune would take the members of a corrupt one for missing, so that fails the read. */
export function renewalsOf(store: Store, sets: readonly string[], onCorrupt = failOnCorrupt): Promise<Row<Renewal>[]> {
  return renewals.tagged(
    store,
    sets.map((set) => tag('set', set)),
    onCorrupt,
  );
}

/** A renewal of it may be stored at any moment, with no change to its own document. */
export function isRenewable(resource: Resource): boolean {
  return resource.resolved.release !== undefined && resource.sets.length === 1 && isReady(resource);
}

/** Only a pruning event renews, and only what another one stored. */
function mayHaveRenewals(resource: Resource): boolean {
  return !!resource.request.prunes && !isDeleted(resource);
}

/** Gives any of these resources as it stands once its renewals are counted. They must have been read before this call. */
async function readRenewals(
  store: Store,
  some: readonly Resource[],
  onCorrupt?: OnCorrupt,
): Promise<(stored: Resource) => Resource> {
  const rows = await renewalsOf(store, unique(some.filter(mayHaveRenewals).flatMap(setNames)), onCorrupt);
  return (stored) =>
    mayHaveRenewals(stored) ? rows.reduce((each, { value }) => renewed(each, value), stored) : stored;
}

/** The resources as they stand once their renewals are counted. */
export async function withRenewals(store: Store, some: readonly Resource[]): Promise<Resource[]> {
  return some.map(await readRenewals(store, some));
}

/** As taking in the same manifest again would leave it, but with nothing to resolve. */
function renewed(stored: Resource, { set, stamp, request, generations }: Renewal): Resource {
  if (generations[stored.key] !== stored.generation) return stored;
  const own = stored.sets.find(({ name }) => name === set);
  if (!own || compareStamps(stamp, own.stamp) <= 0) return stored;
  const sets = stored.sets.map((each) => (each === own ? { ...own, stamp, batch: request.batch } : each));
  if (compareStamps(stamp, stored.stamp) <= 0) return { ...stored, sets };
  const refused = refusedSpec(stored);
  const newer = refused && compareStamps(refused.stamp, stamp) > 0 ? refused : undefined;
  return { ...stored, sets, stamp, request, life: { is: 'declared', refused: newer } };
}

/**
 * `updateResources` for a change that depends on a resource's newest event. A renewal changes no version, so the commit
 * would not notice one. A renewable resource is therefore opened first: after that, every renewal of it is on record.
 */
export async function updateWithRenewals(
  runtime: Runtime,
  keys: readonly string[],
  update: Update,
  onCorrupt?: OnCorrupt,
): Promise<Resource[]> {
  const opened: Resource[] = [];
  const view = async (rows: (Row<Resource> | undefined)[]): Promise<(Row<Resource> | undefined)[]> => {
    const count = await readRenewals(
      runtime.store,
      rows.flatMap((row) => row?.value ?? []),
      onCorrupt,
    );
    const current = rows.map((row) => row && { ...row, value: count(row.value) });
    const first = current.flatMap((row) => {
      const open =
        row && isRenewable(row.value) && update.change(row.value, row.value.key) && reopened(row.value, 'resolve');
      return open ? [{ row, changed: open }] : [];
    });
    if (first.length === 0) return current;
    await commitResources(runtime, first, (resource) => opened.push(resource));
    throw new StoreConflict('They have been opened, and are to be read again');
  };
  const written = await updateResources(runtime, keys, { ...update, view });
  return [...opened, ...written];
}
