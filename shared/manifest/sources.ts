import { createReadStream, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readTextFile, readTextStream } from './read.js';

export const STDIN_NAME = '<stdin>';
export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const STDIN = '-';
const MANIFEST_FILE = /\.(ya?ml|json)$/i;
/** What Holdfast, Git, macOS and Emacs leave among manifests. */
const TOOL_FILE = /^\.(holdfast$|git$|github$|[_#])/;

export type Text = { is: 'text'; file: string; text: string };
export type Source =
  | Text
  | { is: 'unreadable'; file: string; error: unknown }
  /** A folder that has a kustomization, with the files in and below it. */
  | { is: 'kustomized'; file: string; sources: Source[] };

/** What the given files and folders hold, each file once. */
export async function* sourcesAt(paths: readonly string[], stdin: AsyncIterable<Uint8Array>): AsyncGenerator<Source> {
  const seen = new Set<string>();

  async function* visit(path: string, named: boolean): AsyncGenerator<Source> {
    const file = path === STDIN ? STDIN_NAME : path;
    try {
      const entry = entryAt(path, named);
      if (!entry || seen.has(entry.identity)) return;
      seen.add(entry.identity);
      if (entry.isFolder) yield* visitFolder(path);
      else yield { is: 'text', file, text: await textAt(path, entry.isFile, stdin) };
    } catch (error) {
      yield { is: 'unreadable', file, error };
    }
  }

  async function* visitFolder(path: string): AsyncGenerator<Source> {
    const names = readdirSync(path).sort();
    const others = names.filter((name) => !KUSTOMIZATION_FILES.includes(name));
    if (others.length === names.length) {
      for (const name of names) yield* visit(join(path, name), false);
      return;
    }
    const sources: Source[] = [];
    for (const name of others) for await (const source of visit(join(path, name), false)) sources.push(source);
    // The outermost kustomization says what its whole folder means.
    yield {
      is: 'kustomized',
      file: path,
      sources: sources.flatMap((each) => (each.is === 'kustomized' ? each.sources : [each])),
    };
  }

  for (const path of paths) yield* visit(path, true);
}

interface Entry {
  identity: string;
  isFolder: boolean;
  isFile: boolean;
}

/** Undefined for what a folder holds besides manifests. `named` says that the user gave this very path. */
function entryAt(path: string, named: boolean): Entry | undefined {
  if (!named && TOOL_FILE.test(basename(path))) return undefined;
  const stats = path === STDIN ? undefined : statSync(path, { throwIfNoEntry: false });
  const isFolder = stats?.isDirectory() === true;
  if (!named && !isFolder && !MANIFEST_FILE.test(path)) return undefined;
  // A pipe has no real path, and only what a folder leads to can form a loop.
  return {
    identity: isFolder || !named ? realpathSync.native(path) : path,
    isFolder,
    isFile: stats?.isFile() === true,
  };
}

/** A stream costs far more than a small file's text, so it is kept for pipes, whose size is not known. */
function textAt(path: string, isFile: boolean, stdin: AsyncIterable<Uint8Array>): Promise<string> | string {
  return isFile ? readTextFile(path) : readTextStream(path === STDIN ? stdin : createReadStream(path));
}
