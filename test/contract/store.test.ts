import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import {
  type Collection,
  type Document,
  MAX_DOCUMENT_BYTES,
  MAX_QUERY_TAGS,
  type Query,
  type Store,
  StoreConflict,
  type Write,
} from '../../shared/engine/contracts/store.js';
import { FirestoreStore } from '../../shared/platform/firestore-store.js';
import { MemoryStore } from '../../shared/platform/memory-store.js';
import { SqliteStore } from '../../shared/platform/sqlite-store.js';
import { emulatedProject, hasEmulators } from '../support/emulators.js';
import { emptyFolder } from '../support/folders.js';

const stores = [
  { name: 'memory', open: async () => new MemoryStore() },
  { name: 'copy-on-read memory', open: async () => new MemoryStore(new MemoryStore()) },
  { name: 'SQLite', open: () => SqliteStore.open(join(emptyFolder(), 'state.db')) },
  {
    name: 'Firestore',
    skip: !hasEmulators,
    dropsByItself: true,
    async open() {
      const variables = await emulatedProject();
      return FirestoreStore.open({ project: variables.HOLDFAST_PROJECT, emulator: variables.FIRESTORE_EMULATOR_HOST });
    },
  },
];

const doc = (id: string, fields: Partial<Document> = {}): Document => ({
  id,
  format: 1,
  tags: [],
  body: '',
  ...fields,
});
const put = (document: Document, expected: string | null = null, collection: Collection = 'heads'): Write => ({
  collection,
  put: document,
  expect: expected,
});
const remove = (id: string, expected: string | null): Write => ({ collection: 'heads', delete: id, expect: expected });

for (const { name, open, skip, dropsByItself } of stores) {
  describe.skipIf(skip)(`the ${name} store`, () => {
    let store: Store;
    beforeEach(async () => {
      store = await open();
    });
    afterEach(() => store.close());

    const one = async (id: string) => (await store.get('heads', [id]))[0];
    const write = async (change: Write) => (await store.commit([change]))[0] as string;
    const ids = async (query: Query, collection: Collection = 'heads') =>
      (await store.query(collection, query)).map(({ id }) => id);

    test('gives back what was put, with the version that the commit returned', async () => {
      const full = doc('a.B_c~d-1', {
        format: 3,
        tags: ['z', 'é/"x"', 'a'],
        at: 1_800_000_000_000.125,
        expires: 1_900_000_000_123,
        body: '{"text":"ü😀\\u0000\n"}',
      });
      const versions = await store.commit([put(full), put(doc('bare', { at: 0 }))]);
      expect(await store.get('heads', ['bare', 'absent', full.id, 'bare'])).toEqual([
        { ...doc('bare', { at: 0 }), version: versions[1] },
        undefined,
        { ...full, version: versions[0] },
        { ...doc('bare', { at: 0 }), version: versions[1] },
      ]);
    });

    test('takes an empty read and an empty commit', async () => {
      expect(await store.get('heads', [])).toEqual([]);
      expect(await store.commit([])).toEqual([]);
    });

    test('keeps collections apart', async () => {
      await write(put(doc('a', { tags: ['t'] })));
      expect(await store.get('ledgers', ['a'])).toEqual([undefined]);
      expect(await ids({ tags: ['t'] }, 'ledgers')).toEqual([]);
    });

    test('replaces the whole document, its tags and times included', async () => {
      const version = await write(put(doc('a', { tags: ['old', 'kept'], at: 5, expires: 9 })));
      const next = await write(put(doc('a', { tags: ['kept', 'new'] }), version));
      expect(await one('a')).toEqual({ ...doc('a', { tags: ['kept', 'new'] }), version: next });
      expect(await ids({ tags: ['old'] })).toEqual([]);
      expect(await ids({ tags: ['new'] })).toEqual(['a']);
      expect(await ids({ time: { order: 'asc' } })).toEqual([]);
    });

    test('refuses a create of what exists, and a put or delete of another version', async () => {
      const first = await write(put(doc('a')));
      await write(put(doc('a', { body: 'second' }), first));
      for (const stale of [put(doc('a')), put(doc('a'), first), remove('a', first)]) {
        await expect(write(stale)).rejects.toThrow(StoreConflict);
      }
      expect((await one('a'))?.body).toBe('second');
    });

    test('takes a delete that expects no document as a check that there is none', async () => {
      await store.commit([remove('a', null), put(doc('b'))]);
      await expect(store.commit([remove('b', null), put(doc('c'))])).rejects.toThrow(StoreConflict);
      expect(await ids({})).toEqual(['b']);
    });

    test('refuses a version of a document that has been deleted, even once it is back', async () => {
      const first = await write(put(doc('a', { tags: ['t'] })));
      expect(await write(remove('a', first))).toBe('');
      expect(await ids({ tags: ['t'] })).toEqual([]);
      await expect(write(put(doc('a'), first))).rejects.toThrow(StoreConflict);
      await expect(write(remove('a', first))).rejects.toThrow(StoreConflict);
      await write(put(doc('a')));
      expect(await ids({ tags: ['t'] })).toEqual([]);
      await expect(write(put(doc('a'), first))).rejects.toThrow(StoreConflict);
    });

    test('moves the version on a write that changes nothing', async () => {
      const first = await write(put(doc('a')));
      expect(await write(put(doc('a'), first))).not.toBe(first);
      await expect(write(put(doc('a'), first))).rejects.toThrow(StoreConflict);
    });

    test('checks nothing under "any"', async () => {
      await write(put(doc('a'), 'any'));
      await write(put(doc('a', { body: 'again' }), 'any'));
      expect((await one('a'))?.body).toBe('again');
    });

    test('writes all of a commit or none of it', async () => {
      const version = await write(put(doc('a')));
      await write(put(doc('taken')));
      const commit = store.commit([remove('a', version), put(doc('b'), null, 'ledgers'), put(doc('taken'))]);
      await expect(commit).rejects.toThrow(StoreConflict);
      expect(await ids({})).toEqual(['a', 'taken']);
      expect(await ids({}, 'ledgers')).toEqual([]);
    });

    test('lets exactly one of several rivals win', async () => {
      const version = await write(put(doc('a')));
      const results = await Promise.allSettled(
        ['0', '1', '2', '3', '4', '5', '6', '7'].map((body) => write(put(doc('a', { body }), version))),
      );
      const winner = results.findIndex(({ status }) => status === 'fulfilled');
      expect((await one('a'))?.body).toBe(String(winner));
      expect(results.filter((result) => 'reason' in result && result.reason instanceof StoreConflict)).toHaveLength(7);
    });

    test('lets a conflict fail none of the commits that are made beside it', async () => {
      await write(put(doc('taken')));
      const results = await Promise.allSettled(['a', 'taken', 'b'].map((id) => write(put(doc(id)))));
      expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
      expect(await ids({})).toEqual(['a', 'b', 'taken']);
    });

    test('finds documents by any of their tags, once each, in order of id', async () => {
      const tagged = { b: ['x', 'y', 'x'], a: ['y'], Z: ['x'], c: ['z'], d: [] };
      await store.commit(Object.entries(tagged).map(([id, tags]) => put(doc(id, { tags }))));
      expect(await ids({ tags: ['x', 'y', 'x'] })).toEqual(['Z', 'a', 'b']);
      expect(await ids({ tags: ['x', 'y'], after: { id: 'Z' }, limit: 1 })).toEqual(['a']);
      expect(await ids({ tags: ['x'], limit: 1 })).toEqual(['Z']);
      expect(await ids({ tags: ['x'], after: { id: 'Z' }, limit: 1 })).toEqual(['b']);
      expect(await ids({ after: { id: 'bb' } })).toEqual(['c', 'd']);
    });

    test('orders by time and then id, within inclusive bounds, and skips documents with no time', async () => {
      const times = { e: 1, c: 2, d: 2, b: 2.5, a: 3, none: undefined };
      await store.commit(Object.entries(times).map(([id, at]) => put(doc(id, { at }))));
      expect(await ids({ time: { order: 'asc' } })).toEqual(['e', 'c', 'd', 'b', 'a']);
      expect(await ids({ time: { from: 2, to: 2.5, order: 'asc' } })).toEqual(['c', 'd', 'b']);
      expect(await ids({ time: { to: 2, order: 'desc' } })).toEqual(['d', 'c', 'e']);
    });

    test.each([
      ['heads', 'asc'],
      ['history', 'desc'],
    ] as const)('pages through %s by tag and %s time without a gap or a repeat', async (collection, order) => {
      const all = Array.from({ length: 12 }, (_, n) => doc(`d${10 + n}`, { at: n >> 2, tags: [`t${n % 2}`] }));
      await store.commit(all.map((document) => put(document, null, collection)));
      const seen: Document[] = [];
      for (let page = 0; page < 7; page++) {
        seen.push(...(await store.query(collection, { tags: ['t1'], time: { order }, after: seen.at(-1), limit: 1 })));
      }
      const expected = ['d11', 'd13', 'd15', 'd17', 'd19', 'd21'];
      expect(seen.map(({ id }) => id)).toEqual(order === 'asc' ? expected : expected.reverse());
    });

    test('holds a large document, and a commit and a read of many', async () => {
      const many = Array.from({ length: 600 }, (_, n) => doc(`d${n}`, { tags: ['many'] }));
      await store.commit([put(doc('large', { body: 'x'.repeat(1_000_000) })), ...many.map((each) => put(each))]);
      expect((await one('large'))?.body).toHaveLength(1_000_000);
      expect(await ids({ tags: ['many'] })).toHaveLength(600);
      const wanted = many.map(({ id }) => id);
      expect((await store.get('heads', wanted)).map((each) => each?.id)).toEqual(wanted);
    });

    test("refuses what is past Firestore's limits, and writes none of it", async () => {
      const refused = [
        [put(doc('a', { body: 'é'.repeat(MAX_DOCUMENT_BYTES / 2 + 1) }))],
        Array.from({ length: 11 }, (_, n) => put(doc(`d${n}`, { body: 'x'.repeat(1_000_000) }))),
        [put(doc('a'), 'any'), put(doc('a'), 'any')],
        [put(doc('a/b'))],
      ];
      for (const writes of refused) {
        await expect(store.commit(writes)).rejects.toSatisfy((error) => !(error instanceof StoreConflict));
      }
      expect(await ids({})).toEqual([]);
      await expect(ids({ tags: [] })).rejects.toThrow();
      await expect(ids({ tags: Array.from({ length: MAX_QUERY_TAGS + 1 }, (_, n) => `t${n}`) })).rejects.toThrow();
    });

    test('refuses a query that no declared index serves', async () => {
      await expect(ids({ tags: ['t'], time: { order: 'asc' } }, 'ledgers')).rejects.toThrow(/index/i);
    });

    test.skipIf(dropsByItself)('purges what has expired, and nothing else', async () => {
      const expiries = { old: 10, young: 30, lasting: undefined };
      await store.commit(
        Object.entries(expiries).map(([id, expires]) => put(doc(id, { expires, tags: ['t'] }), null, 'history')),
      );
      await store.purge(20);
      expect(await ids({ tags: ['t'] }, 'history')).toEqual(['lasting', 'young']);
    });
  });
}
