import { chunk, groupBy } from '../../collections.js';
import type { Runtime } from '../../engine/contracts/runtime.js';
import { COLLECTIONS, type Collection, type Store, type Write } from '../../engine/contracts/store.js';
import { controls, DEFAULT_CONTROL, LAST_SWEEP } from '../../engine/records/control.js';
import { ledgers } from '../../engine/records/ledger.js';
import { ledgerCodec } from '../../engine/records/ledger-codec.js';
import { bytesOf, intoCommits, retryOnConflict, skipCorrupt } from '../../engine/records/table.js';
import { UserError } from '../../errors.js';
import { idOf } from '../../platform/store-rules.js';
import type { Entry, StateFile } from './file.js';
import { type ImportRecord, imports, LAST_IMPORT } from './import-record.js';

export interface ImportReport {
  exportedAt: string;
  /** How many documents each collection got. */
  documents: Partial<Record<Collection, number>>;
}

const READ_TOGETHER = 200;

const controlId = (key: string): string => idOf(controls.delete(key, ''));
const isControl = ({ collection, document }: Entry, key: string): boolean =>
  collection === 'control' && document.id === controlId(key);
/** In the history and its diffs, `at` is when it happened. Elsewhere it is a due time, by which the sweep finds work. */
const isDue = ({ collection, document }: Entry): boolean =>
  collection !== 'history' && collection !== 'diffs' && document.at !== undefined;

/**
 * Fills an empty store. That takes many commits, and a deployment's functions must not act on half of them. So the
 * store is paused and nothing in it is due until all is there. An import that was cut short goes on when run again.
 */
export async function importState(runtime: Runtime, file: StateFile): Promise<ImportReport> {
  const { store } = runtime;
  const entries = file.entries.filter((each) => !isControl(each, LAST_IMPORT)).map(withoutOwners);
  const record = (stage: ImportRecord['stage'], expect: string | null = 'any'): Write =>
    imports.put({ key: LAST_IMPORT, sha256: file.sha256, stage, at: runtime.clock.now() }, expect);

  const earlier = (await imports.get(store, LAST_IMPORT))?.value;
  const stage = earlier?.sha256 === file.sha256 && earlier.stage !== 'done' ? earlier.stage : undefined;
  if (!stage) {
    await refuseUnlessEmpty(store);
    await store.commit([record('copying', null), controls.put({ ...DEFAULT_CONTROL, mode: 'paused' }, null)]);
  }
  if (stage !== 'scheduling') {
    const control = entries.find((each) => isControl(each, DEFAULT_CONTROL.key));
    await copy(
      store,
      entries.filter((each) => each !== control),
    );
    await store.commit([record('scheduling'), control ? put(control, 'any') : controls.put(DEFAULT_CONTROL, 'any')]);
  }
  await restoreDueTimes(runtime, entries.filter(isDue));
  await store.commit([record('done')]);
  const counts = [...groupBy(entries, ({ collection }) => collection)].map(([name, own]) => [name, own.length]);
  return { exportedAt: file.exportedAt, documents: Object.fromEntries(counts) };
}

/** Ends the exclusive ownership in force, so that it takes a new confirmation to remove a grant that was made after the export. */
function withoutOwners(entry: Entry): Entry {
  // One of a later release is carried as it is.
  if (entry.collection !== 'ledgers' || entry.document.format > ledgerCodec.formats.length) return entry;
  const ledger = ledgers.decode({ ...entry.document, version: '' }, skipCorrupt)?.value;
  if (!ledger?.review?.owners.length) return entry;
  const write = ledgers.put({ ...ledger, state: { is: 'unchecked' }, review: { ...ledger.review, owners: [] } }, null);
  return 'put' in write ? { ...entry, document: write.put } : entry;
}

function put({ collection, document }: Entry, expect: string): Write {
  return { collection, put: document, expect };
}

/** A new deployment has swept, and is still empty. */
async function refuseUnlessEmpty(store: Store): Promise<void> {
  for (const collection of COLLECTIONS) {
    const found = await store.query(collection, { limit: 2 });
    if (found.every(({ id }) => collection === 'control' && id === controlId(LAST_SWEEP))) continue;
    throw new UserError(
      `Nothing was imported: this store is not empty (it has documents in "${collection}"). Point HOLDFAST_STATE or HOLDFAST_PROJECT at a new one.`,
    );
  }
}

/** Schedules go last: an audit entry starts a pass only on a target that has one. */
async function copy(store: Store, entries: readonly Entry[]): Promise<void> {
  const writes = entries
    .toSorted((a, b) => Number(a.collection === 'heads') - Number(b.collection === 'heads'))
    .map((each) => put(isDue(each) ? { ...each, document: { ...each.document, at: undefined } } : each, 'any'));
  for (const commit of intoCommits(writes, bytesOf)) await store.commit(commit);
}

/** A document that a worker has written meanwhile has a due time of its own. */
async function restoreDueTimes(runtime: Runtime, entries: readonly Entry[]): Promise<void> {
  const { store } = runtime;
  for (const [collection, own] of groupBy(entries, (each) => each.collection)) {
    for (const some of chunk(own, READ_TOGETHER)) {
      await retryOnConflict(runtime, async () => {
        const stored = await store.get(
          collection,
          some.map(({ document }) => document.id),
        );
        const writes = some.flatMap((each, index) => {
          const found = stored[index];
          return found?.body === each.document.body && found.at === undefined ? [put(each, found.version)] : [];
        });
        for (const commit of intoCommits(writes, bytesOf)) await store.commit(commit);
      });
    }
  }
}
