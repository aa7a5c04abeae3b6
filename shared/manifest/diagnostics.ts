import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { isRecord } from '../json.js';

/** From the document's root, such as `['spec', 'role']`. */
export type Path = (string | number)[];

export interface Diagnostic {
  severity: 'error' | 'warning';
  path: Path;
  /** The cause and the fix. */
  message: string;
}

const MAX_QUOTED_LENGTH = 80;

export const fault = (path: Path, message: string): Diagnostic => ({ severity: 'error', path, message });
export const warning = (path: Path, message: string): Diagnostic => ({ severity: 'warning', path, message });
export const isFault = ({ severity }: Pick<Diagnostic, 'severity'>): boolean => severity === 'error';

export function shorten(text: string, length = MAX_QUOTED_LENGTH): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

export function quote(text: string): string {
  return JSON.stringify(shorten(text));
}

/** For a name in a message. One that could break the line, or pass for another message, is quoted. */
export function asWord(text: string): string {
  return /^\P{C}+$/u.test(text) ? shorten(text) : quote(text);
}

/** Such as `spec.bindings[0].role` or `metadata.annotations["holdfast/mode"]`. */
export function describePath(path: Path): string {
  return z.core.toDotPath(path.map((step) => (typeof step === 'string' ? shorten(step) : step)));
}

export function describeDiagnostic({ path, message }: Diagnostic): string {
  return path.length > 0 ? `${describePath(path)}: ${message}` : message;
}

export function isNear(left: string, right: string, edits = 2): boolean {
  return Math.abs(left.length - right.length) <= edits && distance(left.toLowerCase(), right.toLowerCase()) <= edits;
}

/** The candidate that `word` is most likely a misspelling of. */
export function nearest(word: string, candidates: readonly string[], edits = 2): string | undefined {
  const near = candidates.filter((candidate) => isNear(word, candidate, edits));
  return near.length > 0 ? closest(word, near) : undefined;
}

const EXPLAINED = { error: explain };
const compiledSchemas = new WeakMap<z.ZodType, z.ZodType>();

/** Several times faster on valid input. Compiling takes time too, so it waits for a schema's first use. */
function compiled<Output>(schema: z.ZodType<Output>): z.ZodType<Output> {
  if (!compiledSchemas.has(schema)) compiledSchemas.set(schema, z.compile(schema));
  return compiledSchemas.get(schema) as z.ZodType<Output>;
}

/** Parses `value`, which lies at `at` in its document, and adds each issue to `diagnostics` with its fix. */
export function parseInto<Output>(
  diagnostics: Diagnostic[],
  schema: z.ZodType<Output>,
  value: unknown,
  at: Path = [],
): Output | undefined {
  const result = compiled(schema).safeParse(value, EXPLAINED);
  for (const issue of result.error?.issues ?? []) {
    const path = issue.path as Path;
    if (issue.code !== 'unrecognized_keys') diagnostics.push(fault([...at, ...path], issue.message));
    else {
      const known = fieldsAt(schema, path);
      for (const key of issue.keys) diagnostics.push(fault([...at, ...path, key], unknownField(key, known)));
    }
  }
  return result.data;
}

function unknownField(key: string, known: string[]): string {
  const meant = nearest(key, known);
  if (meant) return `unknown field; did you mean "${meant}"?`;
  return `unknown field; remove it or check its indentation${known.length > 0 ? ` (known here: ${known.join(', ')})` : ''}`;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
  null: 'nothing',
};

/** Words the issues for which a schema has no message of its own. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_value') return `write ${issue.values.map((one) => JSON.stringify(one)).join(' or ')}`;
  if (issue.code !== 'invalid_type') return undefined;
  const { input, expected } = issue;
  if (input === undefined) return 'this field is required; add it';
  const found = input === null ? 'null' : Array.isArray(input) ? 'array' : typeof input;
  const mismatch = `expected ${TYPE_NAMES[expected] ?? expected} but found ${TYPE_NAMES[found]}`;
  if (expected === 'string' && (found === 'number' || found === 'boolean')) return `${mismatch}; put it in quotes`;
  if (expected === 'array') return `${mismatch}; start each item with "- "`;
  if (TYPE_NAMES[expected] === 'a mapping') return `${mismatch}; write it as indented "field: value" lines`;
  return `${mismatch}; ${expected !== 'string' && found === 'string' ? 'write it without quotes' : 'correct the value'}`;
}

type JsonSchema = z.core.JSONSchema.JSONSchema;

const jsonSchemas = new WeakMap<z.ZodType, JsonSchema>();

/** What a validator takes, as JSON Schema. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const converted =
    jsonSchemas.get(schema) ?? z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any', target: 'draft-7' });
  jsonSchemas.set(schema, converted);
  return converted;
}

function fieldsAt(schema: z.ZodType, path: Path): string[] {
  const branches = (node: unknown): JsonSchema[] => {
    if (!isRecord(node)) return [];
    const { anyOf, oneOf } = node as JsonSchema;
    return (anyOf ?? oneOf)?.flatMap(branches) ?? [node];
  };
  let nodes = branches(jsonSchemaOf(schema));
  for (const step of path) {
    nodes = nodes.flatMap((node) => branches(typeof step === 'number' ? node.items : node.properties?.[step]));
  }
  return [...new Set(nodes.flatMap((node) => Object.keys(node.properties ?? {})))];
}
