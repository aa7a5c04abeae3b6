import { UNITS } from '../../shared/duration.js';

/** Controls, line separators, and invisible or direction-changing characters. */
const UNSAFE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** One line that does nothing to a terminal. The escapes also mean the same inside JSON's and YAML's double quotes. */
export function inert(text: string): string {
  return text.replace(UNSAFE, (character) => character.split('').map(escapeUnit).join(''));
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

/** In its largest unit that gives at least 2, such as `90s` or `3h`. */
export function describeDuration(milliseconds: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => milliseconds >= 2 * size) ?? ['s', UNITS.s];
  return `${Math.max(0, Math.floor(milliseconds / size))}${unit}`;
}

/** Aligned columns, without those that are empty in every row. */
export function table(header: readonly string[], rows: readonly (readonly (string | undefined)[])[]): string[] {
  if (rows.length === 0) return [];
  const used = [...header.keys()].filter((column) => rows.some((row) => row[column]));
  const lines = [header, ...rows].map((row) => used.map((column) => inert(row[column] ?? '')));
  const widths = used.map((_, index) => lines.reduce((width, cells) => Math.max(width, cells[index]?.length ?? 0), 0));
  return lines.map((cells) =>
    cells
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

/** A Markdown code block that nothing in its lines can end. */
export function fenced(language: string, lines: readonly string[]): string[] {
  const runs = lines.flatMap((line) => line.match(/`+/g) ?? []);
  const fence = '`'.repeat(runs.reduce((longest, run) => Math.max(longest, run.length), 2) + 1);
  return [`${fence}${language}`, ...lines, fence];
}
