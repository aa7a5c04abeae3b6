// Version 5 refuses a closing bracket that lines up with its field's name, which Kubernetes takes and people write.
import { CORE_SCHEMA, type LoadOptions, loadAll, Type, YAMLException } from 'js-yaml';
import { isRecord } from '../json.js';
import type { Path } from './diagnostics.js';
import { LIMITS, pastLimit } from './limits.js';
import { Outline } from './outline.js';
import { describeSyntaxError, SyntaxFault, TOO_DEEP, TOO_MANY_ALIASES } from './syntax.js';

export interface SourceDocument {
  value: unknown;
  /** The line of a field, or of the nearest one above it that exists. */
  lineOf(path: Path): number | undefined;
}

const scalarType = (name: string, pattern: RegExp, construct: (text: string) => unknown): Type =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', resolve: (text) => pattern.test(text), construct });

/** YAML 1.2, with merge keys. The library's own integers include `0b101`, which is text in that version. */
const SCHEMA = CORE_SCHEMA.extend({
  implicit: [scalarType('int', /^([-+]?\d+|0o[0-7]+|0x[\da-fA-F]+)$/, Number), scalarType('merge', /^<<$/, String)],
});

/** A merge copies each field, which costs far more than sharing an aliased value. */
const MERGED_FIELD_BYTES = 64;

/** Yields the documents of YAML or JSON text one at a time, without the empty ones. Throws SyntaxFault. */
export function* parseDocuments(source: string, from: 'file' | 'message' = 'file'): Generator<SourceDocument> {
  const text = source.replace(/\r(?!\n)/g, '\n');
  checkDocumentCount(text);
  let bytes = text.length + LIMITS.aliasBytes.max;
  let firstLine = 1;
  for (const section of from === 'file' ? sectionsOf(text) : [text]) {
    const outline = new Outline(firstLine, from);
    parse(section, firstLine, outline, Math.floor(bytes / MERGED_FIELD_BYTES));
    for (const document of outline.nodes) {
      const { value, line } = document;
      bytes = spend(value, bytes, line);
      if (value !== null) yield { value, lineOf: (path) => outline.lineOf(document, path) };
    }
    for (let at = section.indexOf('\n'); at >= 0; at = section.indexOf('\n', at + 1)) firstLine++;
  }
}

/** Counts the markers between documents, so that too many are refused before any is parsed. */
function checkDocumentCount(text: string): void {
  const marker = /^(?:\.\.\.\r?\n---|---|\.\.\.)\s/gm;
  for (let count = 1; marker.test(text); count++) {
    if (count > LIMITS.documents.max) throw new SyntaxFault(pastLimit('documents', 'split it'), undefined);
  }
}

/**
 * The library holds all the documents that it is given, so it gets one at a time. YAML allows a line of `---` nowhere
 * but at a document's start. Directives such as `%YAML` stay with the document that follows them.
 */
function* sectionsOf(text: string): Generator<string> {
  let start = 0;
  let previous = 0;
  for (const { index } of text.matchAll(/\n---[ \t\r\n]/g)) {
    const end = index + 1;
    if (!/^%/m.test(text.slice(previous, end))) {
      yield text.slice(start, end);
      start = end;
    }
    previous = end;
  }
  yield text.slice(start);
}

function parse(text: string, firstLine: number, outline: Outline, maxTotalMergeKeys: number): void {
  const options: LoadOptions & { maxTotalMergeKeys: number } = {
    schema: SCHEMA,
    maxTotalMergeKeys,
    listener: (event, state) => outline.follow(event, state),
  };
  try {
    loadAll(text, null, options);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { reason, mark } = error;
    const line = outline.lineAtFault(reason, firstLine + mark.line);
    const source = { line: text.split('\n')[line - firstLine] ?? '', at: text.charAt(mark.position) };
    throw new SyntaxFault(describeSyntaxError({ reason, ...source }), line);
  }
}

/** The least that a value takes up when written, with its separator. */
const VALUE_BYTES = 2;

/** Refuses a value that is nested too deeply or, with its aliases expanded, too large. Returns the bytes left. */
export function spend(value: unknown, bytes: number, line?: number, depth = 0): number {
  if (depth > LIMITS.depth.max) throw new SyntaxFault(TOO_DEEP, line);
  let left = bytes - VALUE_BYTES - (typeof value === 'string' ? value.length : 0);
  if (left < 0) throw new SyntaxFault(TOO_MANY_ALIASES, line);
  if (Array.isArray(value)) for (const item of value) left = spend(item, left, line, depth + 1);
  else if (isRecord(value)) for (const key in value) left = spend(value[key], left - key.length, line, depth + 1);
  return left;
}
