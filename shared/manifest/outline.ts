import type { EventType, State } from 'js-yaml';
import { isRecord } from '../json.js';
import type { Path } from './diagnostics.js';
import { LIMITS, type Limit, pastLimit } from './limits.js';
import { KEY_NOT_TEXT, MISSING_CHARACTER, SyntaxFault } from './syntax.js';

const TOO_MANY_ENTRIES = pastLimit('entries', 'split it');

/** A value, or a field's name, and the line on which it starts. */
export interface Node {
  value: unknown;
  line: number;
}

/** What one message, or one manifest of a file, has taken so far. */
interface Usage {
  fromOffset: number;
  fromLine: number;
  tokens: number;
}

/**
 * Follows the parser through a text, and notes the line of each document, field and item. It checks the limits as it
 * goes, so that input past them costs no more than input at them.
 */
export class Outline {
  /** The finished nodes whose parents are still open. In the end, the documents. */
  readonly nodes: Node[] = [];
  readonly #open: { line: number; firstChild: number }[] = [];
  /** The items of each list, and the names in each mapping. */
  readonly #entries = new Map<unknown, (Node | undefined)[]>();
  #usage: Usage;
  /** The last text that ran over several lines. */
  #lastLongText = { line: 0, lastLine: 0 };

  constructor(
    private readonly firstLine: number,
    private readonly from: 'file' | 'message',
  ) {
    this.#usage = { fromOffset: 0, fromLine: firstLine, tokens: 0 };
  }

  follow(event: EventType, state: State): void {
    const line = this.firstLine + state.line;
    if (event === 'open') this.#begin(line);
    else this.#end(state, line);
  }

  /** The line of a field, or of the nearest one above it that exists. */
  lineOf(document: Node, path: Path): number {
    let { value, line } = document;
    for (const step of path) {
      const entries = this.#entries.get(value);
      const entry = Array.isArray(value)
        ? entries?.[Number(step)]
        : entries?.find((key) => String(key?.value) === step);
      if (!entry) break;
      line = entry.line;
      value = (value as Record<string, unknown>)[step];
    }
    return line;
  }

  /** The parser stops where it cannot go on. The fault is at the start of what it could not end, or read too far. */
  lineAtFault(reason: string, stopLine: number): number {
    if (/^unexpected end|\btag\b/.test(reason)) return this.#open.at(-1)?.line ?? stopLine;
    return this.#lastLongText.lastLine === stopLine ? this.#lastLongText.line : stopLine;
  }

  #begin(line: number): void {
    const parent = this.#open.at(-1);
    // The parent may be a mapping, which has two nodes for each entry.
    if (parent && this.nodes.length - parent.firstChild > 2 * LIMITS.entries.max) {
      throw new SyntaxFault(TOO_MANY_ENTRIES, parent.line);
    }
    this.#open.push({ line, firstChild: this.nodes.length });
  }

  #end(state: State, lastLine: number): void {
    const { result: value, kind, position } = state;
    const { nodes } = this;
    const { line, firstChild } = this.#open.pop() ?? { line: lastLine, firstChild: 0 };
    // The parser reports a value twice if it first tried it as a field's name.
    if (nodes.length === firstChild + 1 && nodes[firstChild]?.value === value) return;
    if (lastLine > line) this.#endLongNode(state, line, lastLine);
    const isCollection = kind === 'mapping' || kind === 'sequence';
    if (isCollection) this.#entries.set(value, entriesOf({ value, line }, nodes.splice(firstChild)));
    else if (nodes.length > firstChild) nodes.length = firstChild;
    nodes.push({ value, line });
    this.#count(isCollection ? 2 : 1, position, lastLine);
    // Each item of a List counts alone. A function has little memory, so a message counts as a whole.
    if (kind === 'mapping' && this.from === 'file' && 'apiVersion' in value && 'metadata' in value) {
      this.#usage = { fromOffset: position, fromLine: lastLine, tokens: 0 };
    }
  }

  #endLongNode({ kind, input, position }: State, line: number, lastLine: number): void {
    const lastCharacter = input.charAt(position - 1);
    if (lastCharacter.trim() === '') return;
    if (kind === 'scalar') this.#lastLongText = { line, lastLine };
    // The parser would take what follows a closing quote or bracket for the next field, and so hide a missing one.
    if (`"']}`.includes(lastCharacter) && /^[ \t]*[^\s#,:\]}]/.test(input.slice(position))) {
      throw new SyntaxFault(MISSING_CHARACTER, line);
    }
  }

  #count(tokens: number, offset: number, line: number): void {
    const usage = this.#usage;
    usage.tokens += tokens;
    if (offset - usage.fromOffset > LIMITS.documentBytes.max) throw this.#tooLarge('documentBytes');
    if (Math.max(usage.tokens, line - usage.fromLine) > LIMITS.documentTokens.max)
      throw this.#tooLarge('documentTokens');
  }

  #tooLarge(limit: Limit): SyntaxFault {
    const start = [...this.#open, ...this.nodes.slice(-1)].find(({ line }) => line >= this.#usage.fromLine);
    return new SyntaxFault(pastLimit(limit, 'split it'), start?.line);
  }
}

function entriesOf({ value, line }: Node, children: Node[]): (Node | undefined)[] {
  const entries = isRecord(value) ? keysAmong(children, value) : itemsAmong(children, value as unknown[]);
  if (entries.length > LIMITS.entries.max) throw new SyntaxFault(TOO_MANY_ENTRIES, line);
  return entries;
}

/** The parser reports no node for a dash with nothing after it. */
function itemsAmong(children: Node[], list: unknown[]): (Node | undefined)[] {
  let next = 0;
  return list.map((item) => (item === null && children[next]?.value !== null ? undefined : children[next++]));
}

/** Names and values take turns, except that `{a, b}` has no values. */
function keysAmong(children: Node[], mapping: Record<string, unknown>): Node[] {
  const keys: Node[] = [];
  for (let index = 0; index < children.length; index++) {
    const key = children[index] as Node;
    if (typeof key.value !== 'object') {
      keys.push(key);
      if (key.value === '<<' || Object.is(mapping[String(key.value)], children[index + 1]?.value)) index++;
      // Where a document ends, the parser reports an empty name that it does not use.
    } else if (key.value !== null || 'null' in mapping) throw new SyntaxFault(KEY_NOT_TEXT, key.line);
  }
  return keys;
}
