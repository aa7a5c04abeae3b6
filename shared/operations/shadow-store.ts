import type { Store, StoredDocument } from '../engine/contracts/store.js';
import { ledgers } from '../engine/records/ledger.js';
import { skipCorrupt } from '../engine/records/table.js';
import { MemoryStore } from '../platform/memory-store.js';
import { readOnlyStore } from '../platform/read-only-store.js';

/** A copy of the store in memory. No ledger in it is leased, and one with a difference has yet to report it. */
export function shadowStore(real: Store): Store {
  return new MemoryStore({
    ...readOnlyStore(real),
    async get(collection, ids) {
      const documents = await real.get(collection, ids);
      return collection === 'ledgers' ? documents.map((document) => document && unsettled(document)) : documents;
    },
  });
}

function unsettled(document: StoredDocument): StoredDocument {
  const row = ledgers.decode(document, skipCorrupt);
  if (row?.value.state.is === 'checked' && row.value.recorded.length === 0 && !row.value.wakeAt) return document;
  const write = row && ledgers.put({ ...row.value, state: { is: 'unchecked' }, recorded: [] }, undefined);
  return write && 'put' in write ? { ...write.put, version: document.version } : document;
}
