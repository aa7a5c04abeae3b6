import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { groupBy, unique } from '../collections.js';
import type { Problem } from './collection.js';
import { asWord, warning } from './diagnostics.js';
import { readTextFile } from './read.js';
import { STDIN_NAME, type Text } from './sources.js';
import { parseDocuments } from './yaml.js';

// kpt marks a field with a comment such as `# kpt-set: group:${admins}`, and `kpt fn render` writes the value.

const MARK = 'kpt-set:';
const SETTER = /\$\{([^}]+)\}/g;
/** What Google's blueprints ship with, and a setter that stands in for its own value. */
const PLACEHOLDER = /@example\.(com|org|net)$|\b123456789012\b|(^|[/@])my-|\$\{[\w-]+\}/;

const FIXES = {
  stale: 'these fields do not have the values that their setters give. Run kpt fn render',
  example: "these fields still have a blueprint's example values. Give the setters yours, and run kpt fn render",
};

const setters = z.record(z.string(), z.coerce.string());
const configMap = z.object({ data: setters });
const mutator = z.object({
  image: z.string().default(''),
  configPath: z.string().optional(),
  configMap: setters.optional(),
});
const kptfile = z.object({ pipeline: z.object({ mutators: z.array(mutator) }) });

/** At most one warning of each sort for a file. It names the setters, and no value. */
export async function unfilledSetters({ file, text }: Text): Promise<Problem[]> {
  if (!text.includes(MARK)) return [];
  const values = new Map(Object.entries(file === STDIN_NAME ? {} : settersOf(dirname(resolve(file)))));
  const unfilled = (await markedFields(text)).flatMap(({ value, pattern, line }) => {
    const names = [...pattern.matchAll(SETTER)].map(([, name = '']) => name);
    const wanted = pattern.replace(SETTER, (_, name: string) => values.get(name) ?? '');
    const isStale = names.every((name) => values.has(name)) && wanted !== value;
    return isStale || PLACEHOLDER.test(value) ? [{ fix: isStale ? FIXES.stale : FIXES.example, names, line }] : [];
  });
  return [...groupBy(unfilled, ({ fix }) => fix)].map(([fix, fields]) => {
    const names = unique(fields.flatMap((field) => field.names)).map(asWord);
    return {
      ...warning([], `kpt setters were never filled in (${names.join(', ')}): ${fix}`),
      file,
      line: fields[0]?.line,
    };
  });
}

interface MarkedField {
  value: string;
  pattern: string;
  line: number;
}

async function markedFields(text: string): Promise<MarkedField[]> {
  // The parser of manifests drops comments. This one keeps them, and is too slow for every file.
  const { LineCounter, parseAllDocuments, visit } = await import('yaml');
  const lineCounter = new LineCounter();
  const fields: MarkedField[] = [];
  for (const document of parseAllDocuments(text, { lineCounter, uniqueKeys: false })) {
    visit(document, {
      Scalar(_, { comment, source = '', range }) {
        const pattern = comment?.split('\n')[0]?.split(MARK)[1]?.trim();
        if (pattern) fields.push({ value: source, pattern, line: lineCounter.linePos(range?.[0] ?? 0).line });
      },
    });
  }
  return fields;
}

/** From the nearest Kptfile or, as blueprints name it, a setters.yaml beside the file. */
function settersOf(folder: string): Record<string, string> {
  const home = packageOf(folder);
  const mutators = home === undefined ? [] : (read(join(home, 'Kptfile'), kptfile)?.pipeline.mutators ?? []);
  const own = mutators.find(({ image }) => image.includes('apply-setters'));
  const path = home !== undefined && own?.configPath ? join(home, own.configPath) : join(folder, 'setters.yaml');
  return own?.configMap ?? read(path, configMap)?.data ?? {};
}

function packageOf(folder: string): string | undefined {
  if (existsSync(join(folder, 'Kptfile'))) return folder;
  return dirname(folder) === folder ? undefined : packageOf(dirname(folder));
}

/** These files are kpt's, so a fault in one stops nothing here. */
function read<Value>(path: string, schema: z.ZodType<Value>): Value | undefined {
  try {
    const [document] = parseDocuments(readTextFile(path));
    return schema.safeParse(document?.value).data;
  } catch {
    return undefined;
  }
}
