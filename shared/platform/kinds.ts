import type { Delivery } from '../engine/contracts/queue.js';
import { Registry } from '../engine/contracts/registry.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import type { Store } from '../engine/contracts/store.js';
import { RESOURCE_TAGS, resources } from '../engine/records/resource.js';
import { valueAt } from '../json.js';
import type { KindSchema } from '../manifest/catalogue.js';
import { kindsChosen, optInKinds, unreadIn } from '../manifest/opt-in.js';

/** A registry that skips some opt-in kinds in manifests. `find` still knows them, since the store may hold any kind. */
class NarrowedRegistry extends Registry {
  constructor(
    { families, kinds }: Registry,
    readonly unread: ReadonlySet<KindSchema>,
  ) {
    const owned = new Set(families.flatMap((family) => family.kinds));
    super(
      families,
      kinds.filter((kind) => !owned.has(kind)),
    );
  }
}

/** The registry that reads, of its opt-in kinds, only those that `names` switches on. */
export function narrowed(registry: Registry, names: readonly string[]): Registry {
  const chosen = kindsChosen(registry, names);
  return new NarrowedRegistry(registry, new Set(optInKinds(registry).filter((kind) => !chosen.includes(kind))));
}

export async function isKindStored(store: Store, kind: KindSchema): Promise<boolean> {
  const tags = [RESOURCE_TAGS.kind(kind)];
  const field = kind.optInField;
  if (field === undefined) return (await store.query('resources', { tags, limit: 1 })).length > 0;
  return (await resources.all(store, { tags })).some(({ manifest }) => valueAt(manifest.spec, [field]) !== undefined);
}

export async function storedAmong(store: Store, kinds: readonly KindSchema[]): Promise<KindSchema[]> {
  const answers = await Promise.all(kinds.map((kind) => isKindStored(store, kind)));
  return kinds.filter((_, index) => answers[index]);
}

/** The runtime for taking in one event: it also reads those of the event's opt-in kinds that the store holds. */
export async function readingStoredKinds(runtime: Runtime, { data }: Pick<Delivery, 'data'>): Promise<Runtime> {
  const { registry, store } = runtime;
  const unread = await unreadIn(data, registry, (kinds) => storedAmong(store, kinds));
  return { ...runtime, registry: new NarrowedRegistry(registry, unread) };
}
