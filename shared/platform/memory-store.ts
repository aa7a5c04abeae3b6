import { compareText, once } from '../collections.js';
import {
  type Collection,
  type Query,
  type Store,
  StoreConflict,
  type StoredDocument,
  type Write,
} from '../engine/contracts/store.js';
import { checkQuery, checkWrites, idOf } from './store-rules.js';

interface Shelf {
  /** Undefined stands for a document that is known to be absent. */
  documents: Map<string, StoredDocument | undefined>;
  byTag: Map<string, Set<string>>;
}

/**
 * A store in memory. Given a base, it copies each document from there when first asked for and never writes back,
 * which is how a plan runs the real engine and changes nothing.
 */
export class MemoryStore implements Store {
  readonly #shelves = new Map<Collection, Shelf>();
  readonly #copiedTags = new Set<string>();
  #versions = 0;

  constructor(private readonly base?: Store) {}

  async get(collection: Collection, ids: readonly string[]): Promise<(StoredDocument | undefined)[]> {
    const { documents } = this.#shelf(collection);
    const unknown = ids.filter((id) => !documents.has(id));
    if (this.base && unknown.length > 0) {
      const found = await this.base.get(collection, unknown);
      for (const [index, id] of unknown.entries()) if (!documents.has(id)) this.#set(collection, id, found[index]);
    }
    return ids.map((id) => documents.get(id));
  }

  async query(collection: Collection, { tags, time, after, limit }: Query): Promise<StoredDocument[]> {
    checkQuery(collection, { tags, time });
    await this.#copy(collection, tags);
    const { documents, byTag } = this.#shelf(collection);
    const tagged = tags?.map((tag) => byTag.get(tag) ?? []) ?? [documents.keys()];
    const direction = time?.order === 'desc' ? -1 : 1;
    const compare = (left: NonNullable<Query['after']>, right: NonNullable<Query['after']>): number =>
      direction * ((time ? (left.at ?? 0) - (right.at ?? 0) : 0) || compareText(left.id, right.id));
    const inTime = ({ at }: StoredDocument): boolean =>
      !time || (at !== undefined && at >= (time.from ?? -Infinity) && at <= (time.to ?? Infinity));
    const found = new Set<StoredDocument>();
    for (const ids of tagged) {
      for (const id of ids) {
        const document = documents.get(id);
        if (document && inTime(document) && (!after || compare(document, after) > 0)) found.add(document);
      }
    }
    return [...found].sort(compare).slice(0, limit);
  }

  async commit(writes: readonly Write[]): Promise<string[]> {
    checkWrites(writes);
    const checked = writes.filter(({ expect }) => expect !== 'any');
    if (this.base) for (const write of checked) await this.get(write.collection, [idOf(write)]);
    for (const write of checked) {
      if ((this.#shelf(write.collection).documents.get(idOf(write))?.version ?? null) !== write.expect) {
        throw new StoreConflict(`${write.collection}/${idOf(write)} has changed`);
      }
    }
    return writes.map((write) => {
      const stored = 'put' in write ? { ...write.put, version: `memory-${++this.#versions}` } : undefined;
      this.#set(write.collection, idOf(write), stored);
      return stored?.version ?? '';
    });
  }

  async purge(now: number): Promise<void> {
    for (const [collection, { documents }] of this.#shelves) {
      for (const [id, document] of documents) {
        if (document?.expires !== undefined && document.expires <= now) this.#set(collection, id, undefined);
      }
    }
  }

  async close(): Promise<void> {}

  async #copy(collection: Collection, tags: string[] | undefined): Promise<void> {
    const mark = (tag = ''): string => `${collection}/${tag}`;
    if (!this.base || this.#copiedTags.has(mark())) return;
    const fresh = tags?.filter((tag) => !this.#copiedTags.has(mark(tag)));
    if (fresh?.length === 0) return;
    const { documents } = this.#shelf(collection);
    for (const document of await this.base.query(collection, { tags: fresh })) {
      if (!documents.has(document.id)) this.#set(collection, document.id, document);
    }
    for (const tag of fresh ?? ['']) this.#copiedTags.add(mark(tag));
  }

  #set(collection: Collection, id: string, document: StoredDocument | undefined): void {
    const { documents, byTag } = this.#shelf(collection);
    for (const tag of documents.get(id)?.tags ?? []) byTag.get(tag)?.delete(id);
    for (const tag of document?.tags ?? []) once(byTag, tag, () => new Set()).add(id);
    if (document || this.base) documents.set(id, document);
    else documents.delete(id);
  }

  #shelf(collection: Collection): Shelf {
    return once(this.#shelves, collection, () => ({ documents: new Map(), byTag: new Map() }));
  }
}
