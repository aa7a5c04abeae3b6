import { digest, tryJson } from '../../json.js';

/** Deeper than any policy: statement, condition, operator, key, values. */
const MAX_DEPTH = 10;

export function isDocument(text: string): boolean {
  const value = tryJson(text);
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** AWS percent-encodes the documents that it returns. Stand-ins such as moto do not always. */
export function decodeDocument(text: string): string {
  return text.trimStart().startsWith('{') ? text : decodeURIComponent(text);
}

/** Whether two policy documents say the same, allowing for how IAM respells what it stores. */
export function sameDocument(left: string, right: string): boolean {
  return digest(normalise(tryJson(left), [])) === digest(normalise(tryJson(right), []));
}

function normalise(value: unknown, path: readonly string[]): unknown {
  const key = path.at(-1);
  if (path.length > MAX_DEPTH) return value;
  if (Array.isArray(value)) {
    // A list is a set, and a set of one is its item.
    const items = new Map(value.map((item) => normalise(item, [...path, key ?? ''])).map((one) => [digest(one), one]));
    return items.size === 1 ? [...items.values()][0] : [...items.keys()].sort();
  }
  if (typeof value === 'object' && value !== null) {
    const stated = Object.entries(value).filter(([name, item]) => name !== 'Sid' || item !== '');
    return Object.fromEntries(stated.map(([name, item]) => [name, normalise(item, [...path, name])]));
  }
  if (key === 'Principal' && value === '*') return { AWS: '*' };
  if (key === 'AWS') return String(value).replace(/^arn:[^:]+:iam::(\d{12}):root$/, '$1');
  return String(value);
}
