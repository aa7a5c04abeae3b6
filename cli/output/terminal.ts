import { styleText } from 'node:util';
import { inert } from './text.js';

export interface Stream {
  write(text: string): unknown;
  isTTY?: boolean | undefined;
  columns?: number | undefined;
  hasColors?(): boolean;
}

export type Style = 'bold' | 'dim' | 'green' | 'red' | 'yellow';
export type Line = string | { text: string; style: Style };

export const textOf = (line: Line): string => (typeof line === 'string' ? line : line.text);

/** A blank line, a title and the indented lines, or nothing if there are none. */
export function section(title: string, lines: readonly Line[]): Line[] {
  const indented = lines.map((line) => (typeof line === 'string' ? `  ${line}` : { ...line, text: `  ${line.text}` }));
  return lines.length > 0 ? ['', { text: `${title}:`, style: 'bold' }, ...indented] : [];
}

/** The lines and a blank one after them, or nothing if there are none. */
export function paragraph(lines: readonly Line[]): Line[] {
  return lines.length > 0 ? [...lines, ''] : [];
}

/** The lines for the first `shown` items, and then how many more there are. */
export function firstOf<Item>(
  items: readonly Item[],
  shown: number,
  render: (some: readonly Item[]) => Line[],
): Line[] {
  const more = items.length - shown;
  return [...render(items.slice(0, shown)), ...(more > 0 ? [`and ${more} more; -o json lists them all`] : [])];
}

const ERASE_LINE = '\r\u001b[K';
/** In a log, progress is a line now and then. */
const LOGGED_PROGRESS_MS = 5000;

/** All that a command prints passes through here, and so stays text. Results go to stdout, the rest to stderr. */
export class Terminal {
  #progressShown = false;
  #progressLoggedAt = Date.now();

  constructor(
    private readonly stdout: Stream,
    private readonly stderr: Stream,
  ) {}

  /** Undefined unless the results go to a terminal. */
  get columns(): number | undefined {
    return this.stdout.isTTY ? this.stdout.columns : undefined;
  }

  print(lines: readonly Line[]): void {
    this.#write(this.stdout, lines);
  }

  /** Part of a file in a format with its own escapes, such as CSV. */
  file(text: string): void {
    this.stdout.write(text);
  }

  json(value: unknown): void {
    this.print(JSON.stringify(value, null, 2).split('\n'));
  }

  async yaml(documents: readonly unknown[]): Promise<void> {
    const { yamlLines } = await import('./yaml.js');
    this.print(documents.flatMap((value, index) => [...(index > 0 ? ['---'] : []), ...yamlLines(value)]));
  }

  note(text: string): void {
    this.#write(this.stderr, [text]);
  }

  warn(text: string): void {
    this.#write(this.stderr, [{ text: `warning: ${text}`, style: 'yellow' }]);
  }

  /** Further lines are indented, so that none can pass for a message of its own. */
  error(...[first, ...more]: string[]): void {
    this.#write(this.stderr, [{ text: `error: ${first}`, style: 'red' }, ...more.map((line) => `  | ${line}`)]);
  }

  progress(text: string): void {
    if (this.stderr.isTTY) {
      this.stderr.write(ERASE_LINE + inert(text).slice(0, (this.stderr.columns || 80) - 1));
      this.#progressShown = true;
    } else if (Date.now() - this.#progressLoggedAt >= LOGGED_PROGRESS_MS) {
      this.#progressLoggedAt = Date.now();
      this.note(text);
    }
  }

  endProgress(): void {
    if (this.#progressShown) this.stderr.write(ERASE_LINE);
    this.#progressShown = false;
  }

  #write(stream: Stream, lines: readonly Line[]): void {
    this.endProgress();
    const coloured = stream.isTTY && stream.hasColors?.();
    const render = (line: Line): string => {
      const text = inert(textOf(line));
      return coloured && typeof line !== 'string' ? styleText(line.style, text, { validateStream: false }) : text;
    };
    if (lines.length > 0) stream.write(`${lines.map(render).join('\n')}\n`);
  }
}
