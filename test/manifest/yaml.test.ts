import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { parseDocuments } from '../../shared/manifest/yaml.js';

const valuesOf = (text: string) => [...parseDocuments(text)].map(({ value }) => value);

function faultOf(text: string) {
  try {
    return valuesOf(text);
  } catch ({ line, message }) {
    return `${line}: ${message}`;
  }
}

describe('values', () => {
  it.each([
    ['a closing bracket below its field', 'a:\n  b: [\n    c,\n  ]\n'],
    ['what only YAML 1.1 converts', 'a: [yes, on, 2012-10-17, 0b101, 1_000, 1:30, +0x1]'],
    ['numbers', 'a: [012, 0o17, 0x1f, -3, 1.5, 1e3, true, null, ~]'],
    ['directives', '%YAML 1.2\n# why\n---\na: 1\n...\n%TAG !e! tag:yaml.org,2002:\n---\nb: !e!str 2\n---\nc: 3'],
    ['dashes that start no document', 'a: |\n  ---\n  b\nc: "\u2028--- d"\n---e: 1\n--- {f: 2}\n---\r\ng: 3'],
    ['a field named as the prototype', '__proto__: {a: 1}'],
    ['names without values', 'a: {b, c: {d: 1}, e}\n...\n'],
  ])('reads %s as another parser does', (_, text) => {
    expect(valuesOf(text)).toEqual(parseAllDocuments(text).map((document) => document.toJS()));
  });

  it('reads back whatever another library writes, as YAML or JSON', () => {
    const documents = fc.array(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })), { maxLength: 3 });
    const property = fc.property(documents, fc.constantFrom(stringify, JSON.stringify), (made, write) => {
      const plain = JSON.parse(JSON.stringify(made));
      expect(valuesOf(plain.map((document) => write(document)).join('\n---\n'))).toEqual(plain);
    });
    fc.assert(property, { seed: 17, numRuns: 200 });
  });
});

it('finds the line of a field past empty items, aliases and values that look like names', () => {
  const text = 'z: 0\n---\n# why\na: b\nb: &b\n  -\n  - c: 1\n    d: {e,\n      f: 2}\ng: *b\n';
  const [, document] = parseDocuments(text);
  const paths = [[], ['b'], ['b', 1], ['b', 1, 'd', 'f'], ['g', 1, 'd'], ['b', 1, 'absent']];
  expect(paths.map(document.lineOf)).toEqual([4, 5, 7, 9, 8, 7]);
});

it.each([
  ['  b: "c\n  d: e', /^3: .*a closing quote/],
  ['  b: "c\n  d: "e"', /^3: .*a closing quote/],
  ['  b: "c\n  d: "e: f"', /^3: .*a closing quote/],
  ['  b: [c\n  d: e', /^4: .*a bracket is not closed/],
  ['  b: c\n d: e', /^4: .*the indentation is wrong/],
  ['  b: c\n  \td: e', /^\d: .*a tab is used/],
  ['  b: c: d', /^3: .*a mapping starts inside a value/],
  ['  b:c\n  d: e', /^3: .*a field name runs over several lines/],
  ['  b: @c', /^3: .*a reserved character/],
  ['  b: !c d\n  e: f', /^3: .*"!" starts a tag/],
  ['  b: !!binary aGk=', /^3: .*"!" starts a tag/],
  ['  b: "\\d"', /^3: .*a backslash/],
  ['  b: *c', /^3: .*an alias with no anchor/],
  ['  b: {{ .Values.c }}', /^3: a field name is not text/],
  ['  [b]: c', /^3: a field name is not text/],
  ['  <<: b', /^3: .*merges only mappings/],
  ['  b: &b [*b, 1]', /nesting depth/],
])('names the line and the cause for %j', (text, message) => {
  expect(faultOf(`---\na:\n${text}\n`)).toMatch(message);
});
