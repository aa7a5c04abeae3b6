import { z } from 'zod';
import { TOMBSTONE_MS } from '../timing.js';
import * as field from './common.js';
import { formatTwoIf, Table } from './table.js';

/** The keys of resources that a prune leaves, because a skipped document has their name. Format 1 would lose them. */
const spared = field.strings.optional();

const part = z.object({
  part: z.number(),
  digest: z.string(),
  stamp: field.stamp,
  resources: z.number(),
  prune: z.boolean(),
  problems: field.strings,
  spared,
  /** It asks for the whole set to go. The first release refuses that as an empty batch, and says so. */
  empties: field.flag,
  /** It stored a renewal, whose members the first release would prune. */
  renews: field.flag,
});

const batch = z.object({
  key: z.string(),
  of: z.number(),
  set: field.optionalText,
  request: field.request,
  parts: z.array(part),
  updatedAt: z.number(),
  /** Set while every part is stored and pruning or releasing has yet to finish. */
  due: field.optionalNumber,
  finished: z.object({ problems: field.strings }).optional(),
});
export type Batch = z.infer<typeof batch>;
export type BatchPart = z.infer<typeof part>;

export const batches = new Table(
  'batches',
  formatTwoIf(
    batch,
    (value) =>
      field.removesUndeclared(value) || value.parts.some((each) => each.spared || (each.renews && !value.finished)),
  ),
  ({ due, updatedAt }) => ({
    at: due,
    expires: updatedAt + TOMBSTONE_MS,
  }),
);

const storedPrune = z.object({
  key: z.string(),
  stamp: field.stamp,
  request: field.request,
  spared,
  renewedAt: field.stamp.optional(),
});

/** A set's newest prune, which also ends older resources that arrive after it. It `renews` if its batch did. */
export type Prune = Omit<z.infer<typeof storedPrune>, 'renewedAt'> & { renews: boolean };

const prune = storedPrune.transform(
  ({ renewedAt, ...same }): Prune => ({ ...same, stamp: renewedAt ?? same.stamp, renews: !!renewedAt }),
);

/** The first release knows no renewals, and would end their members too. So it is shown a prune that ends nothing. */
const BEFORE_ALL: field.Stamp = { time: 0, published: 0, id: '' };

export const prunes = new Table<Prune>('sets', {
  formats: [prune, prune],
  encode: ({ renews, ...value }) => ({
    format: field.removesUndeclared(value) || value.spared ? 2 : 1,
    json: renews ? { ...value, stamp: BEFORE_ALL, renewedAt: value.stamp } : value,
  }),
});
