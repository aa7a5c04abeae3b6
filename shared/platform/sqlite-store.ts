import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type Database from 'libsql';
import { chunk } from '../collections.js';
import {
  type Collection,
  type Query,
  StoreConflict,
  type StoredDocument,
  type Write,
} from '../engine/contracts/store.js';
import type { Snapshot, SnapshotStore } from './snapshot.js';
import { explainSqliteError, openSqliteFile } from './sqlite-file.js';
import { checkId, checkQuery, checkWrites, idOf } from './store-rules.js';

type Parameter = string | number | null;
type Row = [
  id: string,
  version: string,
  format: number,
  at: number | null,
  expires: number | null,
  tags: string,
  body: string,
];

const SELECT = 'SELECT id, version, format, at, expires, tags, body FROM documents WHERE collection = ?';
const IN_LIST = 'IN (SELECT value FROM json_each(?))';
const INSERT = 'INSERT INTO documents (collection, id, version, format, at, expires, tags, body) VALUES';
const OR_UPDATE = `ON CONFLICT DO UPDATE SET version = excluded.version, format = excluded.format,
  at = excluded.at, expires = excluded.expires, tags = excluded.tags, body = excluded.body`;
/** A statement costs a third as much as the row that it writes. */
const ROWS_PER_INSERT = 20;

/** Of a list of [collection, id, version], the first whose document has another version. Null stands for none. */
const FIRST_CHANGED = `SELECT (value ->> 0) || '/' || (value ->> 1) FROM json_each(?) WHERE value ->> 2 IS NOT
  (SELECT version FROM documents WHERE collection = value ->> 0 AND documents.id = value ->> 1) LIMIT 1`;

interface Commit {
  writes: readonly Write[];
  version: string;
  conflict?: StoreConflict | undefined;
}

function taggedWith(collection: Collection, tags: string[], { time, after, limit }: Query): [string, ...Parameter[]] {
  const clause = 'AND id IN (SELECT id FROM tags WHERE collection = ? AND tag';
  if (tags.length > 1 || time) return [`${clause} ${IN_LIST})`, collection, JSON.stringify(tags)];
  // Without these bounds, each page would list all that carry the tag.
  return [`${clause} = ? AND id > ? ORDER BY id LIMIT ?)`, collection, ...tags, after?.id ?? '', limit ?? -1];
}

/** The embedded store. Any number of processes may share its file. */
export class SqliteStore implements SnapshotStore {
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();
  #group: { commits: Commit[]; done: Promise<void> } | undefined;

  static async open(path: string, { readOnly = false } = {}): Promise<SqliteStore> {
    const { database, isNew, isWritable } = await openSqliteFile(path, readOnly);
    return new SqliteStore(database, path, isNew, isWritable);
  }

  private constructor(
    database: Database.Database,
    readonly path: string,
    readonly isNew: boolean,
    private readonly isWritable: boolean,
  ) {
    this.#database = database;
  }

  async get(collection: Collection, ids: readonly string[]): Promise<(StoredDocument | undefined)[]> {
    ids.forEach(checkId);
    const found = this.#select(`${SELECT} AND id ${IN_LIST}`, [collection, JSON.stringify(ids)]);
    const byId = new Map(found.map((document) => [document.id, document]));
    return ids.map((id) => byId.get(id));
  }

  async query(collection: Collection, query: Query): Promise<StoredDocument[]> {
    checkQuery(collection, query);
    const { tags, time, after, limit } = query;
    let sql = SELECT;
    const parameters: Parameter[] = [collection];
    const add = (clause: string, ...values: Parameter[]): void => {
      sql += ` ${clause}`;
      parameters.push(...values);
    };
    if (tags) add(...taggedWith(collection, tags, query));
    if (time) {
      add('AND at BETWEEN ? AND ?', time.from ?? -Number.MAX_VALUE, time.to ?? Number.MAX_VALUE);
      if (after) add(`AND (at, id) ${time.order === 'asc' ? '>' : '<'} (?, ?)`, after.at ?? 0, after.id);
      add(time.order === 'asc' ? 'ORDER BY at, id' : 'ORDER BY at DESC, id DESC');
    } else {
      add('AND id > ? ORDER BY id', after?.id ?? '');
    }
    add('LIMIT ?', limit ?? -1);
    return this.#select(sql, parameters);
  }

  /** Other processes go on writing. This connection cannot, until it ends. */
  async snapshot<Result>(read: (snapshot: Snapshot) => Promise<Result>): Promise<Result> {
    this.#explained(() => this.#database.exec('BEGIN'));
    try {
      return await read(this);
    } finally {
      this.#explained(() => this.#database.exec('ROLLBACK'));
    }
  }

  /** The commits of one turn of the event loop share a transaction, since most of its cost is the wait for the disk. */
  async commit(writes: readonly Write[]): Promise<string[]> {
    checkWrites(writes);
    if (writes.length === 0) return [];
    const commit: Commit = { writes, version: randomUUID() };
    this.#group ??= { commits: [], done: setImmediate().then(() => this.#commitGroup()) };
    const { commits, done } = this.#group;
    commits.push(commit);
    await done;
    if (commit.conflict) throw commit.conflict;
    return writes.map((write) => ('put' in write ? commit.version : ''));
  }

  async purge(now: number): Promise<void> {
    this.#explained(() => this.#statement('DELETE FROM documents WHERE expires < ?').run([now]));
  }

  /** Folds the write-ahead log in where no other process is at work, so that a copy of the one file is whole. */
  async close(): Promise<void> {
    await Promise.allSettled([this.#group?.done]);
    if (!this.#database.open) return;
    if (this.isWritable)
      this.#explained(() => this.#database.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)'));
    this.#statements.clear();
    this.#database.close();
  }

  #commitGroup(): void {
    const commits = this.#group?.commits ?? [];
    this.#group = undefined;
    this.#explained(() => {
      this.#database.exec('BEGIN IMMEDIATE');
      try {
        for (const commit of commits) {
          commit.conflict = this.#conflictIn(commit.writes);
          if (!commit.conflict) this.#apply(commit);
        }
        this.#database.exec('COMMIT');
      } finally {
        if (this.#database.inTransaction) this.#database.exec('ROLLBACK');
      }
    });
  }

  #conflictIn(writes: readonly Write[]): StoreConflict | undefined {
    const expected = writes.flatMap((write) =>
      write.expect === 'any' ? [] : [[write.collection, idOf(write), write.expect]],
    );
    const row = this.#statement(FIRST_CHANGED).get([JSON.stringify(expected)]) as [string] | undefined;
    return row && new StoreConflict(`${row[0]} has changed since it was read`);
  }

  #apply({ writes, version }: Commit): void {
    const rows: Parameter[][] = [];
    for (const write of writes) {
      if ('put' in write) {
        const { id, format, at = null, expires = null, tags, body } = write.put;
        rows.push([write.collection, id, version, format, at, expires, JSON.stringify(tags), body]);
      } else {
        this.#statement('DELETE FROM documents WHERE collection = ? AND id = ?').run([write.collection, write.delete]);
      }
    }
    for (const some of chunk(rows, ROWS_PER_INSERT))
      this.#statement(`${INSERT} ${some.map(() => '(?, ?, ?, ?, ?, ?, ?, ?)').join()} ${OR_UPDATE}`).run(some.flat());
  }

  #select(sql: string, parameters: Parameter[]): StoredDocument[] {
    const rows = this.#explained(() => this.#statement(sql).all(parameters) as Row[]);
    return rows.map(([id, version, format, at, expires, tags, body]) => ({
      id,
      version,
      format,
      tags: JSON.parse(tags),
      body,
      ...(at === null ? {} : { at }),
      ...(expires === null ? {} : { expires }),
    }));
  }

  #statement(sql: string): Database.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      if (sql.startsWith('SELECT')) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #explained<Result>(work: () => Result): Result {
    // The binding would end the whole process over a closed connection.
    if (!this.#database.open) throw new Error(`The store ${this.path} has been closed`);
    try {
      return work();
    } catch (error) {
      throw error instanceof StoreConflict ? error : explainSqliteError(error, this.path);
    }
  }
}
