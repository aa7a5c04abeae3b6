export const COLLECTIONS = [
  'resources',
  'heads',
  'ledgers',
  'aliases',
  'apis',
  'batches',
  'sets',
  'renewals',
  'control',
  'scopes',
  'scans',
  'contents',
  'diffs',
  'history',
] as const;
export type Collection = (typeof COLLECTIONS)[number];

/** Firestore's limits. Both stores refuse what is past them, so that a test on one speaks for the other. */
export const MAX_DOCUMENT_BYTES = 1_048_576;
export const MAX_COMMIT_BYTES = 10 * 1_048_576;
export const MAX_QUERY_TAGS = 30;

/** Only `tags` and `at` are indexed. */
export interface Document {
  /** At most 300 characters of `[A-Za-z0-9_.~-]`. */
  id: string;
  format: number;
  tags: string[];
  /** A due time or, in the history, when it happened; in milliseconds. A query by time skips documents without one. */
  at?: number | undefined;
  /** After this time the store may drop the document. */
  expires?: number | undefined;
  body: string;
}

export interface StoredDocument extends Document {
  /** Never repeats for an id, even after a delete. */
  version: string;
}

/** Results come in order of id or, when `time` is given, of `at` and then id. One query is one consistent snapshot. */
export interface Query {
  /** Documents that carry any of these tags; 1 to MAX_QUERY_TAGS of them. */
  tags?: string[] | undefined;
  /** Both bounds are inclusive. */
  time?: { from?: number | undefined; to?: number | undefined; order: 'asc' | 'desc' } | undefined;
  /** Continue after this document of an earlier page. */
  after?: { id: string; at?: number | undefined } | undefined;
  limit?: number | undefined;
}

/** `expect` is the version that was read; null means that the document must not exist, and 'any' that nothing is checked. */
export type Write =
  | { collection: Collection; put: Document; expect: string | null | 'any' }
  | { collection: Collection; delete: string; expect: string | null };

/** A precondition failed, and nothing was written. */
export class StoreConflict extends Error {
  override name = 'StoreConflict';
}

export interface Store {
  /** One result per id, in order. */
  get(collection: Collection, ids: readonly string[]): Promise<(StoredDocument | undefined)[]>;
  query(collection: Collection, query: Query): Promise<StoredDocument[]>;
  /**
   * Applies every write or none, and returns each one's new version ('' for a delete). A document appears at most once.
   * After any error but StoreConflict the commit may or may not have landed.
   */
  commit(writes: readonly Write[]): Promise<string[]>;
  /** Drops what has expired, where the store does not do so by itself. */
  purge(now: number): Promise<void>;
  close(): Promise<void>;
}

/** Every combination of tags and time that the engine queries, each of which needs a composite index in Firestore. */
export const COMPOSITE_QUERIES: readonly { collection: Collection; order: 'asc' | 'desc' }[] = [
  { collection: 'heads', order: 'asc' },
  { collection: 'history', order: 'desc' },
];

/** The collections whose documents carry `expires`. */
export const EXPIRING_COLLECTIONS: readonly Collection[] = ['resources', 'batches', 'diffs', 'history'];
