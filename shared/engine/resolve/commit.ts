import { unique } from '../../collections.js';
import { digest } from '../../json.js';
import { type Target, targetKey } from '../contracts/grant.js';
import type { Runtime } from '../contracts/runtime.js';
import { StoreConflict } from '../contracts/store.js';
import type { Claim, Resource } from '../records/resource.js';
import { type ResourceWrite, resourceWrite } from '../records/resource-writes.js';
import { reviseSchedules } from '../records/schedule.js';
import { bytesOf, CorruptDocument, intoCommits, type Row } from '../records/table.js';
import { newId } from '../timing.js';
import type { NewClaim } from './claims.js';
import { wakeDeletions } from './dependents.js';
import { backdateReplacements } from './pending.js';
import { type Draft, stoppedBy } from './resolve.js';

export interface ResolvedRow {
  row: Row<Resource>;
  draft: Draft;
}

/** A resource as it now stands, which is still open after a conflict, with the targets whose claims changed. */
export interface Committed {
  resource: Resource;
  targets: Target[];
}

type Prepared = Committed & ResourceWrite & { row: Row<Resource> };

/** Stores resolved claims. Claims and their targets' schedules change in one commit. */
export async function commitClaims(
  runtime: Runtime,
  family: string,
  all: readonly ResolvedRow[],
): Promise<Committed[]> {
  const drafts = all.map(({ draft }) => draft);
  await backdateReplacements(
    runtime,
    family,
    drafts.filter(({ batch, resolved }) => batch.is === 'complete' && resolved.replaced.length > 0),
  );
  const prepared = all.map(({ row, draft }) => {
    const { resource, targets } = toStore(runtime, row.value, draft);
    return { row, targets, ...resourceWrite(runtime, row, resource) };
  });
  const committed: Committed[][] = [];
  for (const some of intoCommits(prepared, ({ write }) => bytesOf(write)))
    committed.push(await commit(runtime, family, some));
  // A stuck successor that is mended or deleted no longer holds its predecessor.
  const unstuck = all.flatMap(({ row, draft }) =>
    row.value.resolved.stuckOn.filter((type) => !draft.resolved.stuckOn.includes(type)),
  );
  const woken = await wakeDeletions(runtime, unstuck);
  return [...committed.flat(), ...woken.map((resource) => ({ resource, targets: [] }))];
}

async function commit(runtime: Runtime, family: string, some: Prepared[]): Promise<Committed[]> {
  const targets = new Map(some.flatMap((each) => each.targets.map((target) => [targetKey(target), target] as const)));
  try {
    const revisions = await reviseSchedules(runtime, family, [...targets.values()]);
    await runtime.store.commit([...some.map(({ write }) => write), ...revisions]);
    return some;
  } catch (error) {
    if (error instanceof CorruptDocument)
      return commit(
        runtime,
        family,
        some.map((each) => stoppedIfItNeeds(runtime, each, error)),
      );
    if (!(error instanceof StoreConflict)) throw error;
    await runtime.clock.sleep(runtime.random() * 20);
    return some.map(({ row }) => ({ resource: row.value, targets: [] }));
  }
}

function stoppedIfItNeeds(runtime: Runtime, prepared: Prepared, corrupt: CorruptDocument): Prepared {
  const { row, targets } = prepared;
  if (!targets.some((target) => corrupt.isFor(targetKey(target)) || corrupt.isFor(target.api))) return prepared;
  return { row, targets: [], ...resourceWrite(runtime, row, stoppedBy(runtime, row.value, corrupt)) };
}

/** A claim keeps its id, and its target stays undisturbed, unless it changed or an event asked for a new pass. */
function toStore(runtime: Runtime, stored: Resource, draft: Draft): Committed {
  // Only stored watches are notified of a change, so a new one is stored first. The resource stays open, and
  // the worker resolves it again.
  const watches = unique([...stored.resolved.watches, ...draft.resolved.watches]);
  if (watches.length > stored.resolved.watches.length)
    return { resource: { ...stored, resolved: { ...stored.resolved, watches } }, targets: [] };

  const content = (claim: NewClaim): string => digest({ ...claim, id: undefined, status: undefined });
  const recheck = stored.needs === 'recheck' || stored.resolved.mode !== draft.resolved.mode;
  const unchanged = new Map(recheck ? [] : stored.claims.map((claim) => [content(claim), claim]));
  const claims = unique(
    draft.claims.map((claim): Claim => (!recheck && unchanged.get(content(claim))) || { ...claim, id: newId(runtime) }),
  );
  const changed = [...claims, ...stored.claims].filter(
    (claim) => !claims.includes(claim) || !stored.claims.includes(claim),
  );
  const resolved = draft.batch.is === 'complete' ? { ...draft.resolved, replaced: [] } : draft.resolved;
  return { resource: { ...draft, claims, resolved }, targets: changed.map(({ target }) => target) };
}
