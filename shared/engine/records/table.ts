import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import { chunk, unique } from '../../collections.js';
import { BackendFailure, messageOf } from '../../errors.js';
import { digest } from '../../json.js';
import type { Runtime } from '../contracts/runtime.js';
import {
  type Collection,
  type Document,
  MAX_QUERY_TAGS,
  type Query,
  type Store,
  StoreConflict,
  type StoredDocument,
  type Write,
} from '../contracts/store.js';

/** Maps a collection's stored documents to today's type, and back. */
export interface Codec<Value> {
  /** One for each format from 1 on, which validates a document and upgrades it. */
  formats: z.ZodType<Value>[];
  /** In the oldest format that holds it, so that an earlier release can still read it. */
  encode(value: Value): { format: number; json: unknown };
}

/** For documents that are stored as they are. */
export function formatOne<Value>(schema: z.ZodType<Value>): Codec<Value> {
  return { formats: [schema], encode: (json) => ({ format: 1, json }) };
}

/** For those that are stored as they are, and sometimes hold what an earlier release would drop or refuse. */
export function formatTwoIf<Value>(schema: z.ZodType<Value>, isNewer: (value: Value) => boolean): Codec<Value> {
  return { formats: [schema, schema], encode: (json) => ({ format: isNewer(json) ? 2 : 1, json }) };
}

/** A full policy's ledger is past Firestore's 1 MiB as plain JSON, and very repetitive. */
const COMPRESS_ABOVE_BYTES = 64 * 1024;
const COMPRESSED = 'deflate:';
const PAGE_SIZE = 500;
/** Compiling a schema costs more than it saves on fewer documents than this. */
const COMPILE_AFTER = 1000;
const CONFLICT_ATTEMPTS = 25;

/** Which document was read, and in which version. */
export type Read = Pick<StoredDocument, 'id' | 'version'>;

export interface Row<Value> extends Read {
  value: Value;
  bytes: number;
}

/**
 * `limit` is the size of a page, and Infinity makes it one snapshot.
 * The keys in `except`, and what carries `exceptTag`, are left out undecoded.
 */
type Listing = Query & { except?: readonly string[]; exceptTag?: string };

type Index = Pick<Document, 'at' | 'expires'> & { tags?: string[] };

/** A stored document that cannot be decoded. Its index can still be trusted, since that is stored apart. */
export class CorruptDocument extends BackendFailure {
  override name = 'CorruptDocument';
  /** COLLECTION/ID, as people name it. */
  readonly path: string;
  readonly id: string;
  readonly version: string;
  readonly tags: readonly string[];

  constructor(
    readonly collection: Collection,
    { id, version, tags }: StoredDocument,
    fault: string,
  ) {
    const path = `${collection}/${id}`;
    super(
      `The store's ${path} is corrupt (${fault}), and was left as it is. Restore it from a backup, or drop it with: holdfast forget --document ${path}`,
    );
    this.path = path;
    this.id = id;
    this.version = version;
    this.tags = tags;
  }

  isFor(key: string): boolean {
    return this.id === documentId(key);
  }
}

/** Hears of each corrupt document that a read leaves out. */
export type OnCorrupt = (document: CorruptDocument) => unknown;

/** For a caller that must not act on a partial answer. */
export const failOnCorrupt: OnCorrupt = (document) => {
  throw document;
};

export const skipCorrupt: OnCorrupt = () => undefined;

/**
 * Typed access to one collection. A listing carries on past a corrupt document, and a read by key throws; `onCorrupt`
 * changes either. So whoever acts on a document's absence from a listing must pass it. Nothing overwrites a corrupt
 * document, since a write needs the version from a read.
 */
export class Table<Value extends { key: string }> {
  /** A schema for each format. Compiled, they give the same results faster. */
  #formats: z.ZodType<Value>[];
  #decoded = 0;

  constructor(
    readonly collection: Collection,
    private readonly codec: Codec<Value>,
    private readonly index: (value: Value) => Index = () => ({}),
  ) {
    this.#formats = codec.formats;
  }

  async get(store: Store, key: string): Promise<Row<Value> | undefined> {
    return (await this.getMany(store, [key]))[0];
  }

  async getMany(store: Store, keys: readonly string[], onCorrupt = failOnCorrupt): Promise<(Row<Value> | undefined)[]> {
    const rows: (Row<Value> | undefined)[] = [];
    for (const some of chunk(keys, PAGE_SIZE)) {
      const documents = await store.get(this.collection, some.map(documentId));
      rows.push(...documents.map((document) => document && this.decode(document, onCorrupt)));
    }
    return rows;
  }

  /** Of the documents that were read earlier, those written since, by id. One that is gone or corrupt has no row. */
  async changedSince(store: Store, read: readonly Read[]): Promise<Map<string, Row<Value> | undefined>> {
    const changed = new Map<string, Row<Value> | undefined>();
    for (const some of chunk(read, PAGE_SIZE)) {
      const documents = await store.get(
        this.collection,
        some.map(({ id }) => id),
      );
      for (const [index, { id, version }] of some.entries()) {
        const document = documents[index];
        if (document?.version !== version) changed.set(id, document && this.decode(document, skipCorrupt));
      }
    }
    return changed;
  }

  async query(store: Store, query: Query, onCorrupt = skipCorrupt): Promise<Row<Value>[]> {
    return (await store.query(this.collection, query)).flatMap((document) => this.decode(document, onCorrupt) ?? []);
  }

  /** The rows that carry any of the tags, however many tags there are. */
  async tagged(store: Store, tags: readonly string[], onCorrupt = skipCorrupt): Promise<Row<Value>[]> {
    const documents = new Map<string, StoredDocument>();
    for (const some of chunk(unique(tags), MAX_QUERY_TAGS)) {
      for (const document of await store.query(this.collection, { tags: some })) documents.set(document.id, document);
    }
    return [...documents.values()].flatMap((document) => this.decode(document, onCorrupt) ?? []);
  }

  async *pages(store: Store, query: Listing = {}, onCorrupt = skipCorrupt): AsyncGenerator<Row<Value>[]> {
    for await (const documents of this.#documents(store, query))
      yield documents.flatMap((document) => this.decode(document, onCorrupt) ?? []);
  }

  all(store: Store, query: Listing = {}, onCorrupt = skipCorrupt): Promise<Value[]> {
    return this.flatMap(store, query, (value) => [value], onCorrupt);
  }

  /** What `pick` makes of each that matches. It holds only one of them decoded at a time. */
  async flatMap<Item>(
    store: Store,
    query: Listing,
    pick: (value: Value) => Item[],
    onCorrupt = skipCorrupt,
  ): Promise<Item[]> {
    const items: Item[] = [];
    for await (const documents of this.#documents(store, query)) {
      for (const document of documents) {
        const row = this.decode(document, onCorrupt);
        if (row) items.push(...pick(row.value));
      }
    }
    return items;
  }

  /** Only the corrupt documents among those that match. */
  async corrupt(store: Store, query: Listing = {}): Promise<CorruptDocument[]> {
    const found: CorruptDocument[] = [];
    await this.flatMap(
      store,
      query,
      () => [],
      (document) => found.push(document),
    );
    return found;
  }

  async *#documents(
    store: Store,
    { except, exceptTag = '', limit = PAGE_SIZE, ...query }: Listing,
  ): AsyncGenerator<StoredDocument[]> {
    const skipped = new Set(except?.map(documentId));
    let after: Query['after'];
    for (;;) {
      const documents = await store.query(this.collection, {
        ...query,
        after,
        limit: limit < Infinity ? limit : undefined,
      });
      const last = documents.at(-1);
      if (last) yield documents.filter(({ id, tags }) => !skipped.has(id) && !tags.includes(exceptTag));
      if (!last || documents.length < limit) return;
      after = { id: last.id, at: last.at };
    }
  }

  put(value: Value, expect: string | null | undefined): Write {
    const { tags = [], at, expires } = this.index(value);
    const { format, json: encoded } = this.codec.encode(value);
    const json = JSON.stringify(encoded);
    const body =
      json.length > COMPRESS_ABOVE_BYTES
        ? COMPRESSED + deflateRawSync(json, { level: constants.Z_BEST_SPEED }).toString('base64')
        : json;
    const put = { id: documentId(value.key), format, tags: unique(tags), at, expires, body };
    return { collection: this.collection, put, expect: expect ?? null };
  }

  delete(key: string, expect: string | undefined): Write {
    return { collection: this.collection, delete: documentId(key), expect: expect ?? null };
  }

  /** Reads, changes and writes one document, again if another writer got in between. Undefined leaves it as it is. */
  update(
    runtime: Runtime,
    key: string,
    change: (value: Value | undefined) => Value | undefined,
  ): Promise<Value | undefined> {
    return retryOnConflict(runtime, async () => {
      const row = await this.get(runtime.store, key);
      const changed = change(row?.value);
      if (changed) await runtime.store.commit([this.put(changed, row?.version)]);
      return changed ?? row?.value;
    });
  }

  decode(document: StoredDocument, onCorrupt: OnCorrupt): Row<Value> | undefined {
    const { id, format, body, version } = document;
    if (++this.#decoded === COMPILE_AFTER) this.#formats = this.#formats.map((schema) => z.compile(schema));
    const formats = this.#formats;
    if (format > formats.length) {
      throw new BackendFailure(
        `The store's ${this.collection}/${id} has format ${format}, and this release reads up to ${formats.length}. It was left as it is: upgrade Holdfast.`,
      );
    }
    try {
      const schema = formats[format - 1];
      if (!schema) throw new Error('it has no format');
      return { id, value: schema.parse(parseBody(body)), version, bytes: documentBytes(document) };
    } catch (error) {
      onCorrupt(new CorruptDocument(this.collection, document, faultOf(error)));
      return undefined;
    }
  }
}

function parseBody(body: string): unknown {
  if (!body.startsWith(COMPRESSED)) return JSON.parse(body);
  return JSON.parse(inflateRawSync(Buffer.from(body.slice(COMPRESSED.length), 'base64')).toString());
}

/** It quotes nothing of the body, as JSON.parse's own message would. */
function faultOf(error: unknown): string {
  if (error instanceof z.ZodError) return `${error.issues[0]?.path.join('.') || 'its body'} is missing or malformed`;
  return error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
}

/** Readable in a database console, unique by its digest, and safe whatever text the key holds. */
function documentId(key: string): string {
  return `${key.slice(-100).replace(/[^A-Za-z0-9-]/g, '.')}~${digest(key)}`;
}

export function tag(name: string, value: string): string {
  return `${name}:${value.length > 300 ? digest(value) : value}`;
}

export async function retryOnConflict<Result>(runtime: Runtime, attempt: () => Promise<Result>): Promise<Result> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof StoreConflict) || attempts === CONFLICT_ATTEMPTS) throw error;
      if (attempts > 1) await runtime.clock.sleep(runtime.random() * Math.min(5 * 2 ** attempts, 500));
    }
  }
}

const COMMIT_WRITES = 500;
const COMMIT_BYTES = 6 * 1_048_576;

export function bytesOf(write: Write): number {
  return 'put' in write ? documentBytes(write.put) : 0;
}

function documentBytes({ body, tags }: Document): number {
  return Buffer.byteLength(body) + tags.join().length;
}

/** Splits writes into commits that leave room for a ledger and its history beside them. */
export function intoCommits<Item>(items: readonly Item[], sizeOf: (item: Item) => number): Item[][] {
  const commits: Item[][] = [];
  let bytes = 0;
  for (const item of items) {
    const size = sizeOf(item);
    const last = commits.at(-1);
    if (last && last.length < COMMIT_WRITES && bytes + size <= COMMIT_BYTES) {
      last.push(item);
      bytes += size;
    } else {
      commits.push([item]);
      bytes = size;
    }
  }
  return commits;
}
