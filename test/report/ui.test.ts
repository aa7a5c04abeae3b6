import { expect, test } from 'vitest';
import { decidedIn, keyOf } from '../../ui/commands.js';
import { Estate } from '../../ui/estate.js';
import { kindOf, visible } from '../../ui/words.js';

// The parts of the page that need no browser.

/** One role on one target. Each grant is its member, if any, and its details. */
function estateOf(grants: [string | undefined, object][]) {
  return new Estate({
    hierarchy: [],
    covered: { scopes: [], targets: [{ type: 'google-policy', name: 'projects/acme-prod', grants: grants.length }] },
    roles: ['roles/viewer'],
    details: grants.map(([, details]) => ({ declared: false, resources: [], ...details })),
    grants: grants.map(([member], index) => [0, 0, index, member]),
  });
}

test.each([
  ['addresses', (address) => address, '\n'],
  ['alternatives of two words', (address) => `viewer ${address}`, ', '],
])('a search for many %s finds the grants of each, in order', (_, term, separator) => {
  const addresses = Array.from({ length: 100 }, (_, index) => `p${index}@example.com`);
  const estate = estateOf(addresses.map((address) => [`user:${address}`, {}]));
  const found = estate.search(estate.rows, addresses.slice(10).toReversed().map(term).join(separator));
  expect(found).toEqual(estate.rows.slice(10));
});

test('a decision does not pass to a rule whose content has changed since', () => {
  const withRule = (summary) => estateOf([[undefined, { summary }]]);
  const reviewed = 'allow tcp:22; srcIpRanges 10.0.0.0/8';
  const decisions = { [keyOf(withRule(reviewed).rows[0])]: { choice: 'keep', at: '2026-01-01T00:00:00Z' } };
  expect(decidedIn(withRule(reviewed), decisions)).toHaveLength(1);
  expect(decidedIn(withRule('allow tcp:22; srcIpRanges 0.0.0.0/0'), decisions)).toEqual([]);
});

test('invisible characters are spelled out as in a terminal, and line breaks stay', () => {
  expect(visible('a\u202eb\n\tc\u2028\u{e0041}')).toBe('a\\u202eb\n\tc\\u2028\\udb40\\udc41');
});

test.each([
  ['projects/acme-prod/topics/orders', 'Topic'],
  ['projects/acme-prod/policy', 'Binary Authorization policy'],
])('%s is called a %s', (name, kind) => expect(kindOf(name)).toBe(kind));
