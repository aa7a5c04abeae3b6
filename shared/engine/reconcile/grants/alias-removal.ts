import { listSome } from '../../../collections.js';
import type { CloudError } from '../../contracts/driver.js';
import { describeGrant, type Grant } from '../../contracts/grant.js';
import { type Block, blockOf } from '../../records/control.js';
import { type Change, type Entry, spelledKeys } from '../../records/ledger.js';
import { isAbandoned, withdrawalsOf } from '../claimants.js';
import { type Decisions, type EntryEvent, type GrantCase, type GrantFacts, removedBy } from './decision.js';
import { declares, type GrantMentions } from './mentions.js';

// A member that is removed may be what the cloud stores for an alias, and often that is not known for sure.

/**
 * Aliases of one write share their possible spellings, so a block of one spelling stops them all. A stopped alias
 * cannot be restated, since that may grant the blocked member. Its other spellings are contested: they must stay for
 * as long as it is declared, or is being abandoned.
 */
export function contestedKeys(
  grants: readonly GrantMentions[],
  entries: ReadonlyMap<string, Entry>,
  live: ReadonlyMap<string, Grant>,
  blocks: readonly Block[],
): Set<string> {
  const isBlocked = ({ principal }: Grant): boolean => !!blockOf(blocks, principal);
  const spellings = grants.flatMap(({ key, block, mentions }) => {
    const entry = entries.get(key);
    if (!entry?.spelling || isBlocked(entry.grant)) return [];
    // Once the block is lifted it is still stopped until it is written again, which a mode may put off.
    const isStopped = block || (entry.spelling.isShared && entry.state.is === 'revoked');
    const stays = isStopped && (mentions.some(declares) || isAbandoned(withdrawalsOf(mentions), entry.abandonedIn));
    const { among, written, isShared } = entry.spelling;
    return stays ? [...written, ...(isShared ? among.flatMap((each) => live.get(each) ?? []) : [])] : [];
  });
  return new Set(spellings.filter((grant) => !isBlocked(grant)).map(({ key }) => key));
}

/** What may be the spelling of an abandoned alias is no longer for the other aliases of its write to remove. */
export function withoutAbandoned(
  entries: ReadonlyMap<string, Entry>,
  { among, written }: NonNullable<Entry['spelling']>,
  live: readonly Grant[],
): Map<string, Entry> {
  // Aliases that are known to share a spelling are like manifests that share a grant, which goes with the last.
  const left = among.length > 1 ? written.filter(({ key }) => live.some((grant) => grant.key === key)) : [];
  const keys = new Set(left.map(({ key }) => key));
  return new Map([...entries].map(([key, entry]) => [key, withoutWritten(entry, keys)]));
}

/**
 * Narrows a blocked alias's spelling by the answer to its removal. A removed member that is listed again came back with
 * a restated alias, and would come back every time. One that stayed away was the blocked alias's alone.
 */
export function afterBlockByName(entry: Entry, remove: readonly Grant[], listed: ReadonlySet<string>): Entry {
  const gone = remove.filter(({ key }) => !listed.has(key));
  if (gone.length === 0) return withoutWritten(entry, new Set(remove.map(({ key }) => key)));
  return { ...entry, spelling: { among: gone.map(({ key }) => key), written: gone } };
}

function withoutWritten(entry: Entry, keys: ReadonlySet<string>): Entry {
  const { spelling } = entry;
  const written = spelling?.written.filter(({ key }) => !keys.has(key)) ?? [];
  return spelling ? { ...entry, spelling: { ...spelling, written } } : entry;
}

/** The entries that may be listed under another spelling, without those that these decisions end. */
export function possibleAliases(cases: readonly GrantCase[], decisions: Decisions): Entry[] {
  const ends = (event: EntryEvent): boolean => event.type === 'abandoned' || (event.type === 'absent' && !event.isKept);
  return cases.flatMap(({ key, entry }) =>
    entry && (entry.spelling || entry.appeared?.length) && !decisions.get(key)?.events?.some(ends) ? entry : [],
  );
}

/** The grants that stay, and whose spelling these changes may remove. Writing them too leaves no gap. */
export function restatedWith(
  changes: readonly Change[],
  { ledger, failures }: GrantFacts,
  cases: GrantCase[],
): Grant[] {
  const removed = removedBy(changes);
  const changed = new Set(changes.map(({ key }) => key));
  const refused = failures.flatMap(({ error }) => refusedAliases(changes, error, ledger.entries));
  return cases.flatMap(({ key, block, isLive }) => {
    const entry = ledger.entries.get(key);
    const isAtRisk = entry?.spelling?.among.some((each) => removed.has(each));
    return entry && isAtRisk && isLive && !block && !changed.has(key) && !refused.includes(key) ? entry.grant : [];
  });
}

/**
 * The aliases that the cloud has refused by name, and that these changes can do without. Such an alias holds up only
 * the withdrawal of what is known to be its spelling, not of every member that might be.
 */
export function refusedAliases(
  changes: readonly Change[],
  { suspects }: CloudError,
  entries: ReadonlyMap<string, Entry>,
): string[] {
  const removed = removedBy(changes.filter(({ why }) => why.cause !== 'block'));
  return suspects.filter((key) => {
    const entry = entries.get(key);
    return entry?.spelling && !spelledKeys(entry).some((each) => removed.has(each));
  });
}

/** An alias that was written with others may not be the one whose spelling went. */
export function partlyRemoved(
  entry: Entry | undefined,
  remove: Grant[],
  listed: ReadonlySet<string>,
): string | undefined {
  const stays = entry?.spelling?.written.filter(
    ({ key }) => listed.has(key) && !remove.some((each) => each.key === key),
  );
  if (!stays?.length) return undefined;
  return `${listSome(remove.map(describeGrant))} was removed. ${listSome(stays.map(describeGrant))} stays, and may be this alias's main address`;
}
