import { accessSync, constants, existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import Database from 'libsql';
import { BackendFailure, messageOf, UserError } from '../errors.js';

/** "Hold" in ASCII. It tells a Holdfast store from any other SQLite file. */
const APPLICATION_ID = 0x486f6c64;
export const SCHEMA_VERSION = 1;
const BUSY_TIMEOUT_MS = 15_000;
const WAL_RETRY_MS = 10;

/** With the defaults, a large apply reads its indexes again for each commit, and copies the log after every few. */
const TUNING = 'PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8000; PRAGMA temp_store = MEMORY';

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS documents (
    collection TEXT NOT NULL, id TEXT NOT NULL, version TEXT NOT NULL, format INTEGER NOT NULL,
    at REAL, expires REAL, tags TEXT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (collection, id));
  CREATE INDEX IF NOT EXISTS documents_by_time ON documents (collection, at, id) WHERE at IS NOT NULL;
  CREATE INDEX IF NOT EXISTS documents_by_expiry ON documents (expires) WHERE expires IS NOT NULL;
  CREATE TABLE IF NOT EXISTS tags (
    collection TEXT NOT NULL, tag TEXT NOT NULL, id TEXT NOT NULL,
    PRIMARY KEY (collection, tag, id)) WITHOUT ROWID;
  CREATE TRIGGER IF NOT EXISTS tag AFTER INSERT ON documents BEGIN
    INSERT INTO tags SELECT DISTINCT new.collection, value, new.id FROM json_each(new.tags);
  END;
  CREATE TRIGGER IF NOT EXISTS untag AFTER DELETE ON documents BEGIN
    DELETE FROM tags
      WHERE collection = old.collection AND id = old.id AND tag IN (SELECT value FROM json_each(old.tags));
  END;
  CREATE TRIGGER IF NOT EXISTS retag AFTER UPDATE ON documents WHEN old.tags <> new.tags BEGIN
    DELETE FROM tags WHERE collection = old.collection AND id = old.id
      AND tag IN (SELECT value FROM json_each(old.tags) EXCEPT SELECT value FROM json_each(new.tags));
    INSERT INTO tags SELECT new.collection, value, new.id
      FROM (SELECT value FROM json_each(new.tags) EXCEPT SELECT value FROM json_each(old.tags));
  END;
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${SCHEMA_VERSION};`;

export interface SqliteFile {
  database: Database.Database;
  /** No store was there before. */
  isNew: boolean;
  isWritable: boolean;
}

/** For reading, a store that does not exist is an empty one in memory, so that no file appears. */
export async function openSqliteFile(path: string, readOnly: boolean): Promise<SqliteFile> {
  try {
    if (!readOnly) mkdirSync(dirname(path), { recursive: true });
    const inMemory = readOnly && !existsSync(path);
    const isWritable = !readOnly || [path, dirname(path)].every(mayWrite);
    let database = new Database(inMemory ? ':memory:' : isWritable ? path : readOnlyAddress(path));
    // FULL, because intent that a power cut loses would leak the grant that was made after it.
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = FULL`);
    const isNew = isEmpty(database, path);
    database.exec(TUNING);
    if (isNew) {
      if (readOnly) database = new Database(':memory:');
      else await switchToWal(database);
      database.exec(`BEGIN IMMEDIATE; ${SCHEMA} COMMIT`);
    }
    return { database, isNew, isWritable };
  } catch (error) {
    throw explainSqliteError(error, path);
  }
}

function mayWrite(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * Even a reader makes a write-ahead log beside the file, unless it is told that the file cannot change
 * (https://sqlite.org/wal.html#read_only_databases). A log that is there may hold commits, and so is read.
 */
function readOnlyAddress(path: string): string {
  return `${pathToFileURL(path)}?${existsSync(`${path}-wal`) ? 'mode=ro' : 'immutable=1'}`;
}

function isEmpty(database: Database.Database, path: string): boolean {
  const [application, version, tables] = database
    .prepare('SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version')
    .raw()
    .all()[0] as [number, number, number];
  if (application === 0 && tables === 0) return true;
  if (application !== APPLICATION_ID) throw notAStore(path);
  if (version > SCHEMA_VERSION) {
    throw new UserError(
      `${path} was written by a newer Holdfast (store format ${version}; this one reads ${SCHEMA_VERSION}). Upgrade Holdfast.`,
    );
  }
  return false;
}

/** This switch ignores the busy timeout, so of two processes that create one store, one has to ask again. */
async function switchToWal(database: Database.Database): Promise<void> {
  for (let waitedMs = 0; ; waitedMs += WAL_RETRY_MS) {
    try {
      database.exec('PRAGMA journal_mode = WAL');
      return;
    } catch (error) {
      if (!codeOf(error).startsWith('SQLITE_BUSY') || waitedMs >= BUSY_TIMEOUT_MS) throw error;
      await setTimeout(WAL_RETRY_MS);
    }
  }
}

function notAStore(path: string): UserError {
  return new BackendFailure(
    `${path} is not a Holdfast store, and was left as it is. Set HOLDFAST_STATE to the store's file, or to a new path.`,
  );
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

export function explainSqliteError(error: unknown, path: string): UserError {
  if (error instanceof UserError) return error;
  const code = codeOf(error);
  if (code === 'SQLITE_NOTADB') return notAStore(path);
  let fix = 'Check that HOLDFAST_STATE names a file that you may write, on a disk with room.';
  if (code.startsWith('SQLITE_BUSY')) fix = 'Another process keeps it locked: let that one finish, and try again.';
  if (code.startsWith('SQLITE_CORRUPT')) fix = 'Restore the file from a backup.';
  return new BackendFailure(`Cannot use the store ${path}: ${messageOf(error)}. ${fix}`, { cause: error });
}
