import type { Store } from '../engine/contracts/store.js';
import { ledgers } from '../engine/records/ledger.js';
import { wasRead } from './unread.js';

/** For a plan's progress. Call the result with each target whose pass has ended, and `report` hears how many were read. */
export function readCounter(store: Store, report: (targets: number) => void): (key: string) => void {
  const read = new Set<string>();
  const count = async (key: string): Promise<void> => {
    const row = await ledgers.get(store, key);
    // A pass that leaves nothing to manage deletes its ledger.
    if (!row || wasRead(row.value)) read.add(key);
    report(read.size);
  };
  // The pass has met the same fault in the store, and reports it.
  return (key) => void count(key).catch(() => {});
}
