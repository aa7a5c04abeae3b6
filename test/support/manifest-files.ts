import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

/** The manifests of a file or a folder, with their `${NAME?}` filled in. */
export function manifestsIn(path: string, values: Record<string, string> = {}) {
  const names = statSync(path).isFile() ? [''] : readdirSync(path, { recursive: true, encoding: 'utf8' });
  return names
    .map((name) => join(path, name))
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => readFileSync(file, 'utf8').replace(/\$\{(\w+)\?\}/g, (whole, name) => values[name] ?? whole))
    .flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()))
    .filter(Boolean);
}
