import type { CloudError } from '../../contracts/driver.js';
import { isTransient, mayHaveLanded } from '../../contracts/driver.js';
import type { Change } from '../../records/ledger.js';
import type { GrantFacts, PlannedWrite } from './decision.js';

/** Whether a write failed because of the target, rather than of one grant in it. */
export function isOfTarget({ write, error }: { write: PlannedWrite; error: CloudError }): boolean {
  const isDenied = error.failure === 'denied' && write.live.etag !== undefined;
  const onlyMovesEtag = write.changes.every(({ add, revokes }) => !add && revokes.length === 0);
  return isTransient(error) || mayHaveLanded(error) || error.failure === 'missing' || isDenied || onlyMovesEtag;
}

/**
 * The changes for the next all-or-nothing write. Each refused write is split, until what the cloud objects to is alone
 * and the rest has landed. What it refused before is tried alone and last, so that it costs the others nothing.
 */
export function nextChanges(changes: readonly Change[], { failures, ledger }: GrantFacts): Change[] {
  const label = (key: string, adds: boolean): string => `${adds ? '+' : '-'}${key}`;
  const apart = [
    ...failures
      .filter(({ error, write }) => error.failure !== 'conflict' && write.changes.length > 1)
      .map(({ error, write }) => partOf(write.changes, error.suspects).map(({ key, add }) => label(key, !!add))),
    ...[...ledger.refusals.values()].map(({ key, adds }) => [label(key, adds)]),
  ];
  const groups = new Map(apart.flatMap((labels, index) => labels.map((each) => [each, index + 1])));
  const groupOf = ({ key, add }: Change): number => groups.get(label(key, !!add)) ?? 0;
  const first = changes.reduce((lowest, change) => Math.min(lowest, groupOf(change)), Infinity);
  return changes.filter((change) => groupOf(change) === first);
}

/** Those that the cloud's answer names, else the additions, else one half. */
function partOf(refused: readonly Change[], suspects: readonly string[]): Change[] {
  const additions = refused.filter(({ add }) => add);
  const named = additions.filter(({ key }) => suspects.includes(key));
  return (
    [named, additions].find(({ length }) => length > 0 && length < refused.length) ?? refused.slice(refused.length / 2)
  );
}
