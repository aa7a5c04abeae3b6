import { chunk } from '../../collections.js';
import { digest } from '../../json.js';
import { identityOf } from '../../manifest/manifest.js';
import { targetKey } from '../contracts/grant.js';
import type { Kind, Reference } from '../contracts/kind.js';
import { awaitsBatch, combine } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Write } from '../contracts/store.js';
import { commitWithHistory, type HistoryEvent } from './history-writes.js';
import { isAnswered, isDeleted, isOpen, type Resolved, type Resource, refusedSpec, resources } from './resource.js';
import { bytesOf, intoCommits, type Row, retryOnConflict } from './table.js';

export const NOT_RESOLVED: Resolved = {
  watches: [],
  mode: 'enforce',
  notes: [],
  problems: [],
  unresolved: [],
  replaced: [],
  stuckOn: [],
};

export function kindOf({ registry }: Pick<Runtime, 'registry'>, resource: Pick<Resource, 'key' | 'manifest'>): Kind {
  const kind = registry.find(identityOf(resource.manifest));
  if (!kind) throw new Error(`The store holds ${resource.key}, whose kind this release does not know`);
  return kind;
}

/** How other resources see this one. */
export function referenceTo(resource: Resource): Reference | undefined {
  if (resource.life.is === 'gone') return undefined;
  const { manifest, generation, status } = resource;
  const outputs = resource.resolved.generation === generation ? resource.outputs : undefined;
  const reconciled = status?.generation === generation ? status.outcome.state : 'waiting';
  return {
    manifest,
    deleting: isDeleted(resource),
    outputs,
    state: outputs || !resource.family ? 'ready' : reconciled,
    targets: resource.claims.filter(({ withdrawal }) => !withdrawal).map(({ target }) => targetKey(target)),
  };
}

function withStatus(resource: Resource, now: number): Resource {
  const { life, resolved, claims, request, generation, status: before } = resource;
  if (!isAnswered(resource) || life.is === 'gone') return resource;
  const refused = refusedSpec(resource);
  const parts = [
    ...(refused ? [{ state: 'stuck', reason: 'UpdateFailed', message: refused.message } as const] : []),
    ...(resolved.replaced.length > 0 ? [awaitsBatch(request.batch)] : []),
    ...resolved.problems,
    ...claims.flatMap(({ status }) => status?.outcome ?? []),
  ];
  if (life.is === 'deleting' && parts.length === 0) return tombstone(resource, now);
  const outcome = combine(parts);
  const since = before?.outcome.reason === outcome.reason ? before.since : now;
  return { ...resource, status: { outcome, since, generation } };
}

function tombstone({ pinned, outputs, status, manifest, ...kept }: Resource, now: number): Resource {
  const { name, namespace } = manifest.metadata;
  return {
    ...kept,
    manifest: { apiVersion: manifest.apiVersion, kind: manifest.kind, metadata: { name, namespace }, spec: {} },
    life: { is: 'gone', at: now },
    batch: { is: 'complete' },
    sets: [],
    inherits: false,
    backlog: [],
    resolved: NOT_RESOLVED,
  };
}

/** Changes whenever those who depend on the resource would see it differently. */
export function visibleState(resource: Resource | undefined): string {
  const reference = resource && referenceTo(resource);
  return digest(reference && { ...reference, manifest: resource.generation, batch: resource.batch.is });
}

export interface ResourceWrite {
  resource: Resource;
  write: Write;
}

/** Every write of a resource goes through here, which sets its status, its duty to notify, and its due time. */
export function resourceWrite(runtime: Runtime, row: Row<Resource> | undefined, changed: Resource): ResourceWrite {
  const now = runtime.clock.now();
  const resource = { ...withStatus(changed, now) };
  const kind = kindOf(runtime, resource);
  const canBeWatched = kind.class !== 'grant' || kind.referable;
  if (canBeWatched && visibleState(row?.value) !== visibleState(resource)) resource.unnotified = true;
  const hasWork = isOpen(resource) || resource.unnotified;
  resource.due = hasWork ? now + runtime.settings.leaseMs : resource.resolved.retry?.at;
  return { resource, write: resources.put(resource, row?.version) };
}

type Rows = (Row<Resource> | undefined)[];
type Change = (resource: Resource | undefined, key: string) => Resource | undefined;

export interface Update {
  /** Undefined leaves the resource as it is. */
  change: Change;
  historyOf?: ((before: Resource | undefined, after: Resource) => HistoryEvent[]) | undefined;
  /** One for each key, where the caller has read them already. */
  rows?: Rows | undefined;
  /** What `change` is to see of the rows that were read. */
  view?: ((rows: Rows) => Promise<Rows>) | undefined;
}

const RESOURCES_PER_COMMIT = 500;

/**
 * Changes resources, reading them again where another writer got in between, and returns those that it wrote.
 * Up to 500 of ordinary size change in one commit.
 */
export async function updateResources(
  runtime: Runtime,
  keys: readonly string[],
  update: Change | Update,
): Promise<Resource[]> {
  const { change, historyOf, rows: known = [], view }: Update = 'change' in update ? update : { change: update };
  const written = new Map<string, Resource>();
  const pages = chunk(known, RESOURCES_PER_COMMIT);
  for (const some of chunk(keys, RESOURCES_PER_COMMIT)) {
    let read = pages.shift();
    await retryOnConflict(runtime, async () => {
      const stored = read ?? (await resources.getMany(runtime.store, some));
      read = undefined;
      const rows = view ? await view(stored) : stored;
      const changes = some.flatMap((key, index) => {
        const changed = change(rows[index]?.value, key);
        return changed ? [{ row: rows[index], changed }] : [];
      });
      await commitResources(runtime, changes, (resource) => written.set(resource.key, resource), historyOf);
    });
  }
  return [...written.values()];
}

/** Tells `onWritten` of each as it goes, since a later commit may fail. */
export async function commitResources(
  runtime: Runtime,
  changes: readonly { row: Row<Resource> | undefined; changed: Resource }[],
  onWritten: (resource: Resource) => unknown,
  historyOf?: Update['historyOf'],
): Promise<void> {
  const prepared = changes.map(({ row, changed }) => ({ before: row?.value, ...resourceWrite(runtime, row, changed) }));
  for (const commit of intoCommits(prepared, ({ write }) => bytesOf(write))) {
    const events = commit.flatMap(({ before, resource }) => historyOf?.(before, resource) ?? []);
    await commitWithHistory(
      runtime,
      commit.map(({ write }) => write),
      events,
    );
    for (const { resource } of commit) onWritten(resource);
  }
}

export function followsCloud({ registry }: Runtime, resource: Resource): boolean {
  return !isDeleted(resource) && !!registry.find(identityOf(resource.manifest))?.followsCloud;
}

export function reopened(resource: Resource | undefined, needs: 'resolve' | 'recheck'): Resource | undefined {
  if (!resource || resource.life.is === 'gone') return undefined;
  return { ...resource, needs: resource.needs === 'recheck' ? 'recheck' : needs };
}

/** Returns those that it opened. */
export function reopen(runtime: Runtime, some: readonly Resource[], needs: 'resolve' | 'recheck'): Promise<Resource[]> {
  const keys = some.map(({ key }) => key);
  return updateResources(runtime, keys, (stored) => reopened(stored, needs));
}
