import type { Runtime } from '../engine/contracts/runtime.js';
import type { Store } from '../engine/contracts/store.js';
import { aliases } from '../engine/records/alias.js';
import { batches, prunes } from '../engine/records/batch.js';
import { controls, DEFAULT_CONTROL, LAST_SWEEP, readControl, sweeps } from '../engine/records/control.js';
import { contents } from '../engine/records/findings.js';
import { history } from '../engine/records/history.js';
import { commitWithHistory } from '../engine/records/history-writes.js';
import { ledgers } from '../engine/records/ledger.js';
import { ledgerDiffs } from '../engine/records/ledger-diff.js';
import { renewals } from '../engine/records/renewal.js';
import { RESOURCE_TAGS, type Resource, resources } from '../engine/records/resource.js';
import { apis, schedules } from '../engine/records/schedule.js';
import { scanPages, scopes } from '../engine/records/scope.js';
import { type CorruptDocument, tag } from '../engine/records/table.js';
import { UserError } from '../errors.js';
import type { Origin } from '../manifest/manifest.js';

/** Ledgers are large. */
const SMALL_PAGES = { limit: 50 };

/** Every corrupt document outside the history and its diffs, which are too long to read whole. */
export async function findCorrupt(store: Store): Promise<CorruptDocument[]> {
  const found: CorruptDocument[] = [];
  const collect = (document: CorruptDocument): number => found.push(document);
  await controls.getMany(store, [DEFAULT_CONTROL.key], collect);
  await sweeps.getMany(store, [LAST_SWEEP], collect);
  for (const table of [resources, schedules, aliases, apis, batches, prunes, renewals, scopes, scanPages, contents])
    found.push(...(await table.corrupt(store)));
  return [...found, ...(await ledgers.corrupt(store, SMALL_PAGES))];
}

/** The corrupt documents that keep a check from covering everything that is declared. */
export async function corruptDeclarations(store: Store): Promise<CorruptDocument[]> {
  return [...(await resources.corrupt(store, { tags: [RESOURCE_TAGS.present] })), ...(await schedules.corrupt(store))];
}

/** The members of a set that its prune cannot judge. */
export async function corruptMembers(
  store: Store,
  { set, prune }: { set?: string | undefined; prune?: boolean | undefined },
  sound: readonly Resource[],
): Promise<CorruptDocument[]> {
  const except = sound.map(({ key }) => key);
  return prune && set !== undefined ? resources.corrupt(store, { tags: [RESOURCE_TAGS.set(set)], except }) : [];
}

/** Deletes one corrupt document, named as COLLECTION/ID. It refuses a sound one. */
export async function dropCorrupt(runtime: Runtime, path: string, origin: Origin): Promise<void> {
  const { store } = runtime;
  const long = [history, ledgerDiffs].find(({ collection }) => path.startsWith(`${collection}/`));
  const candidates = await (long ? long.corrupt(store) : findCorrupt(store));
  const document = candidates.find((each) => each.path === path);
  if (!document) throw new UserError(`The store has no corrupt document ${path}. holdfast status lists them.`);
  const { collection, id, version } = document;
  if (collection === 'resources' && (await readControl(runtime)).mode === 'enforce') {
    throw new UserError(
      `Without ${path}, what it declared would be revoked. First run holdfast mode observe; then drop it, apply its manifest again, and run holdfast mode enforce.`,
    );
  }
  // Without a renewal its members seem older than their set's last prune, which the next late event would apply to them.
  const lastPrunes = collection === 'renewals' ? await prunes.query(store, {}) : [];
  const own = lastPrunes.filter(({ value }) => document.tags.includes(tag('set', value.key)));
  await commitWithHistory(
    runtime,
    [{ collection, delete: id, expect: version }, ...own.map((row) => prunes.delete(row.value.key, row.version))],
    [{ action: 'forgotten', cause: 'operator', resources: [], ...origin, message: `Dropped the corrupt ${path}` }],
  );
}
