import {
  Composer,
  CST,
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { isRecord } from '../json.js';
import type { Path } from './diagnostics.js';
import { LIMITS, pastLimit } from './limits.js';

export interface SourceDocument {
  value: unknown;
  /** The line of a field, or of the nearest one above it that exists. */
  lineOf(path: Path): number | undefined;
}

/** The text cannot be read on from here. The message quotes none of it, since it may hold a Secret. */
export class SyntaxFault extends Error {
  constructor(
    message: string,
    readonly line: number | undefined,
  ) {
    super(message);
  }
}

const CHECK_LAYOUT = 'check the indentation, and put quotes around a value that holds ": "';
const QUOTE_IT = 'put the value in quotes';

const SYNTAX_FIXES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'a tab is used for indentation; use spaces',
  BAD_INDENT: 'the indentation is wrong or a bracket is not closed; line up the items and close each [ and {',
  MISSING_CHAR: 'a closing quote, a comma, a colon, a dash or a space is missing; add it, or check the indentation',
  BAD_DQ_ESCAPE: 'a backslash starts no valid escape; double it, or use single quotes',
  BAD_SCALAR_START: `a value starts with a reserved character; ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: `"!" starts a tag that is not supported; ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `a mapping starts inside a value; ${CHECK_LAYOUT}`,
  MULTILINE_IMPLICIT_KEY: 'a field name runs over several lines; put ": " after it, and check the indentation',
};

/** What text brings along from a web page or a chat. The parser's own error for these does not name the cause. */
const PASTE_FIXES: [RegExp, string][] = [
  [/^\s*```/, 'this is a Markdown code fence; remove the lines of backticks'],
  [/^\s*(\/\/|\/\*)/, 'neither has comments of this form; remove it, or start it with "#"'],
  [/^[ -]*\u00a0|:\u00a0/, 'a no-break space stands where a space must; retype the spaces of this line'],
];

const TOO_DEEP = pastLimit('depth', 'flatten the document');
const TOO_LARGE = pastLimit('documentBytes', 'split it');
const TOO_MANY_ALIASES = pastLimit('aliasBytes', 'use fewer aliases');
const OPTIONS = { schema: 'core', merge: false, resolveKnownTags: false, uniqueKeys: false } as const;

/** Yields the documents of YAML or JSON text one at a time, without the empty ones. Throws SyntaxFault. */
export function* parseDocuments(source: string, from: 'file' | 'message' = 'file'): Generator<SourceDocument> {
  // YAML counts a lone CR as a line break. The library does not, and would let a comment swallow the whole file.
  const text = source.replace(/\r(?!\n)/g, '\n');
  checkDocumentCount(text);
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const budget = { bytes: text.length + LIMITS.aliasBytes.max };
  for (const document of new Composer(OPTIONS).compose(boundedTokens(text, lines, from), true, text.length)) {
    const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (problem) {
      const line = lineAt(problem.pos[0]);
      const fix = syntaxFix(problem.code, text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]));
      throw new SyntaxFault(`not valid YAML or JSON: ${fix}`, line);
    }
    const lineOf = (path: Path): number => lineAt(offsetOf(document, path));
    const value = toValue(document, budget, lineAt);
    budget.bytes = spend(value, budget.bytes, lineOf([]));
    if (value !== null) yield { value, lineOf };
  }
}

function syntaxFix(code: ErrorCode, line: string): string {
  const pasted = PASTE_FIXES.find(([pattern]) => pattern.test(line))?.[1];
  return pasted ?? SYNTAX_FIXES[code] ?? `something unexpected is here; ${CHECK_LAYOUT}`;
}

/** Counts the markers between documents, so that too many are refused before any is parsed. */
function checkDocumentCount(text: string): void {
  const marker = /^(?:\.\.\.\r?\n---|---|\.\.\.)\s/gm;
  for (let count = 1; marker.test(text); count++) {
    if (count > LIMITS.documents.max) throw new SyntaxFault(pastLimit('documents', 'split it'), undefined);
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

/** Checks the limits between one lexeme and the next, so that input past them costs no more than input at them. */
function* boundedTokens(text: string, lines: LineCounter, from: 'file' | 'message'): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const refuse = (message: string, offset = parser.offset): SyntaxFault =>
    new SyntaxFault(message, lines.linePos(offset).line);
  lines.addNewLine(0);
  let manifest: CST.Token | undefined;
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme.length > LIMITS.documentBytes.max) throw refuse(TOO_LARGE);
    yield* parser.next(lexeme);
    const { stack } = parser;
    checkShape(stack, refuse);
    const current = manifestToken(stack);
    // A function has little memory, so a message counts as a whole.
    if (current !== manifest && from === 'file') tokens = 0;
    manifest = current;
    const start = manifest?.offset ?? parser.offset;
    if (parser.offset - start > LIMITS.documentBytes.max) throw refuse(TOO_LARGE, start);
    if (++tokens > LIMITS.documentTokens.max) throw refuse(pastLimit('documentTokens', 'split it'), start);
  }
  yield* parser.end();
}

function checkShape(stack: CST.Token[], refuse: (message: string, offset?: number) => SyntaxFault): void {
  // The stack also holds the document and the scalar being read.
  if (stack.length > LIMITS.depth.max + 2) throw refuse(TOO_DEEP);
  const top = stack.at(-1);
  // The last entry may be only trailing space.
  if (CST.isCollection(top) && top.items.length > LIMITS.entries.max + 1) {
    throw refuse(pastLimit('entries', 'split it'), top.offset);
  }
}

function isMapping(token: CST.Token | undefined): token is CST.BlockMap | CST.FlowCollection {
  return token?.type === 'block-map' || (token?.type === 'flow-collection' && token.start.source === '{');
}

/** apiVersion, kind, metadata and items. */
const LIST_FIELDS = 4;

/** The document being read or, inside a list of manifests, the item. */
function manifestToken([, root, second, third]: CST.Token[]): CST.Token | undefined {
  if (!isMapping(root)) return CST.isCollection(root) ? second : root;
  for (let index = 0; index < LIST_FIELDS; index++) {
    const key = root.items[index]?.key;
    if (CST.isScalar(key) && (key.source === 'items' || key.source === '"items"')) return third;
  }
  return root;
}

/** A merge copies each field, which costs far more than sharing an aliased value. */
const MERGED_FIELD_BYTES = 64;

/** The library's own conversion and its check for repeated keys take more than linear time, which no limit bounds. */
function toValue(document: Document, budget: { bytes: number }, lineAt: (offset: number) => number): unknown {
  const anchors = new Map<string, unknown>();
  const refuse = (node: unknown, message: string): SyntaxFault =>
    new SyntaxFault(message, lineAt((isNode(node) ? node : document).range?.[0] ?? 0));

  function convert(node: unknown): unknown {
    if (isAlias(node)) {
      if (anchors.has(node.source)) return anchors.get(node.source);
      throw refuse(node, `not valid YAML: "*" starts an alias with no anchor before it; define one, or ${QUOTE_IT}`);
    }
    if (!isNode(node)) return null;
    const value = isMap(node) ? convertMapping(node) : isSeq(node) ? node.items.map(convert) : (node as Scalar).value;
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  }

  function convertMapping({ items }: YAMLMap): unknown {
    const own = new Map<string, unknown>();
    const merged = new Map<string, unknown>();
    for (const { key, value } of items) {
      const name = fieldName(key);
      if (own.has(name)) throw refuse(key, 'a field appears twice; remove one, or put "---" between documents');
      if (name !== '<<') own.set(name, convert(value));
      else for (const source of [convert(value)].flat()) merge(merged, source, key);
    }
    return Object.fromEntries([...merged, ...own]);
  }

  function fieldName(key: unknown): string {
    const name = convert(key);
    if (typeof name === 'object') throw refuse(key, `a field name is not text; render templates first, or ${QUOTE_IT}`);
    return String(name);
  }

  function merge(into: Map<string, unknown>, source: unknown, at: unknown): void {
    if (!isRecord(source)) throw refuse(at, 'not valid YAML: "<<" merges only mappings; point it at one');
    for (const [name, value] of Object.entries(source)) {
      budget.bytes -= MERGED_FIELD_BYTES;
      if (budget.bytes < 0) throw refuse(at, TOO_MANY_ALIASES);
      if (!into.has(name)) into.set(name, value);
    }
  }

  return convert(document.contents);
}

function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    const found: unknown = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (!isNode(found)) break;
    offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : found;
  }
  return offset;
}
