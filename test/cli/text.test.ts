import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { Terminal } from '../../cli/output/terminal.js';
import { describeDuration, fenced, table } from '../../cli/output/text.js';
import { parseDuration } from '../../shared/duration.js';

const hostile = fc.string({
  unit: fc.constantFrom(...'a `|#:"\\\n\r\t\u001b\u007f\u0085\u009b\u202e\u2028\u{e0041}é'),
});

async function printed(print: (terminal: Terminal) => unknown) {
  let text = '';
  const stream = { write: (more: string) => (text += more) };
  await print(new Terminal(stream, stream));
  return text;
}

it('prints any text as one line of printable characters', async () => {
  const property = fc.asyncProperty(hostile, async (text) => {
    expect(await printed((terminal) => terminal.print([text]))).toMatch(/^[ -~é]*\n$/);
  });
  await fc.assert(property, { seed: 1 });
});

it('prints JSON and YAML that are inert and read back unchanged', async () => {
  const property = fc.asyncProperty(hostile, async (text) => {
    const value = { [text]: [text, 'yes', '0123'] };
    const json = await printed((terminal) => terminal.json(value));
    const yaml = await printed((terminal) => terminal.yaml([value]));
    expect(json + yaml).toMatch(/^[ -~é\n]*$/);
    expect([JSON.parse(json), parse(yaml), parse(yaml, { version: '1.1' })]).toEqual([value, value, value]);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

it('fences Markdown with more backticks than the text holds', () => {
  expect(fenced('diff', ['a ```` b'])).toEqual(['`````diff', 'a ```` b', '`````']);
});

it('aligns a table by its escaped cells and drops empty columns', () => {
  expect(table(['A', 'B', 'C'], [['\n', undefined, 'c']])).toEqual(['A        C', '\\u000a   c']);
});

it('reads and writes durations', () => {
  expect(['90s', '1h30m', '5', 'h'].map(parseDuration)).toEqual([90_000, 5_400_000, undefined, undefined]);
  expect([-5, 90_000, 5_400_000, 3 * 86_400_000].map(describeDuration)).toEqual(['0s', '90s', '90m', '3d']);
});
