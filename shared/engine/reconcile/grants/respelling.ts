import { groupBy, unique } from '../../../collections.js';
import { digest } from '../../../json.js';
import type { CloudError } from '../../contracts/driver.js';
import type { Grant } from '../../contracts/grant.js';
import { type Block, blockOf } from '../../records/control.js';
import { type Change, type Entry, spelledKeys } from '../../records/ledger.js';
import { isAbandoned, withdrawalsOf } from '../claimants.js';
import type { Decisions, EntryEvent, GrantCase, GrantFacts, PlannedWrite } from './decision.js';
import { declares, type GrantMentions } from './mentions.js';

// The cloud may store a member under another address, as Google does with an alias. Only a write's answer shows that.

/** Equal for grants that differ only in their member. */
function bindingOf({ role, condition }: Grant): string {
  return condition ? `${role} ${digest(condition)}` : role;
}

/** It is in place for as long as everything that may be its spelling is. */
export function isRespelled(entry: Entry | undefined, live: ReadonlyMap<string, Grant>): boolean {
  return entry?.state.is === 'confirmed' && (entry.spelling?.among.every((key) => live.has(key)) ?? false);
}

/** The live grants that no entry answers for, under any spelling. */
function undeclaredIn(entries: ReadonlyMap<string, Entry>, live: readonly Grant[]): Grant[] {
  const spellings = new Set(
    [...entries.values()].flatMap(({ spelling }) => spelling?.written.map(({ key }) => key) ?? []),
  );
  return live.filter(({ key }) => !entries.has(key) && !spellings.has(key));
}

/** Every write that may have added `entry` held `other` too, so it cannot have landed before `other`. */
function wasOnlyTriedWith({ tries = [] }: Entry, other: Entry): boolean {
  return tries.every((each) => other.tries?.includes(each));
}

/**
 * A grant that is listed as it was declared has no other spelling. The members that appeared while it was absent came
 * before its write landed, so they are no spelling of anything else in that write either.
 */
function withoutCleared(entries: ReadonlyMap<string, Entry>, landed: ReadonlySet<string>): Map<string, Entry> {
  const witnesses = [...entries].flatMap(([key, entry]) => (entry.appeared?.length && landed.has(key) ? entry : []));
  return new Map(
    [...entries].map(([key, entry]) => {
      if (!entry.appeared?.length) return [key, entry];
      const isCleared = (member: string): boolean =>
        witnesses.some((other) => other.appeared?.includes(member) && wasOnlyTriedWith(entry, other));
      return [key, { ...entry, appeared: entry.appeared.filter((member) => !isCleared(member)) }];
    }),
  );
}

/**
 * If a write's answer lists a grant as it was sent, and that was absent until then, its earlier writes never landed.
 * Neither they nor this write explain a member that has appeared, so other entries drop all of those tries.
 */
export function withoutUnlanded(
  entries: ReadonlyMap<string, Entry>,
  { changes, live }: PlannedWrite,
  listed: ReadonlySet<string>,
): Map<string, Entry> {
  const before = keysThatLanded(live.grants, entries);
  const stayedAbsent = changes.filter(({ key, add }) => add && listed.has(key) && !before.has(key));
  const neverLanded = new Set(stayedAbsent.flatMap(({ key }) => entries.get(key)?.tries ?? []));
  return new Map(
    [...entries].map(([key, entry]) => {
      if (!entry.appeared?.length) return [key, entry];
      const tries = entry.tries?.filter((each) => !neverLanded.has(each));
      return [key, { ...entry, tries, appeared: tries?.length ? entry.appeared : [] }];
    }),
  );
}

/** Tells each addition in doubt which members have appeared beside it since the read `before`. */
export function withAppeared(
  entries: ReadonlyMap<string, Entry>,
  before: readonly Grant[],
  live: readonly Grant[],
): Map<string, Entry> {
  const known = new Set(before.map(({ key }) => key));
  const newByBinding = groupBy(
    undeclaredIn(entries, live).filter(({ key, remnantOf }) => !known.has(key) && !remnantOf),
    bindingOf,
  );
  const landed = keysThatLanded(live, entries);
  return new Map(
    [...withoutCleared(entries, landed)].map(([key, entry]) => {
      if (!entry.appeared || landed.has(key)) return [key, entry];
      const beside = newByBinding.get(bindingOf(entry.grant))?.map((grant) => grant.key) ?? [];
      return [key, { ...entry, appeared: unique([...entry.appeared, ...beside]) }];
    }),
  );
}

/**
 * An addition beside which members have appeared is written again with only those that it was always tried with.
 * Another grant in that write could be its spelling, and the answer would then not clear those members. The one with
 * the most tries goes first, since its answer can clear the most.
 */
export function inDoubtFirst(changes: Change[], cases: readonly GrantCase[]): Change[] {
  const inDoubt = new Map(cases.flatMap(({ key, entry }) => (entry?.appeared ? [[key, entry]] : [])));
  const entryOf = ({ key, add }: Change): Entry | undefined => add && inDoubt.get(key);
  const [first] = changes
    .flatMap((change) => entryOf(change) ?? [])
    .filter(({ appeared }) => appeared?.length)
    .sort((a, b) => (b.tries?.length ?? 0) - (a.tries?.length ?? 0));
  if (!first) return changes;
  return changes.filter((change) => {
    const entry = entryOf(change);
    return entry && wasOnlyTriedWith(first, entry);
  });
}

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

function removedBy(changes: readonly Change[]): Set<string> {
  return new Set(changes.flatMap(({ remove }) => remove.map(({ key }) => key)));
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

/** The live grants, and those of which a new remnant shows that they were there until their member was deleted. */
function keysThatLanded(live: readonly Grant[], entries: ReadonlyMap<string, Entry>): Set<string> {
  return new Set(
    live.map(({ key, remnantOf }) =>
      remnantOf && !entries.get(remnantOf)?.foreignRemnants?.includes(key) ? remnantOf : key,
    ),
  );
}

function sharing(among: readonly string[], aliases: readonly Grant[], entry: Entry | undefined): true | undefined {
  return (among.length > 1 && (aliases.length > 1 || entry?.spelling?.isShared)) || undefined;
}

/** The spelling of each grant that was written and that the answer does not list. Without one, the cloud dropped it. */
export function spellingsOf(
  { changes, restate, live }: PlannedWrite,
  answer: readonly Grant[],
  entries: ReadonlyMap<string, Entry>,
): Map<string, Entry['spelling']> {
  const keysOf = (grants: readonly Grant[]): Set<string> => new Set(grants.map(({ key }) => key));
  const sent = [...changes.flatMap(({ add }) => add ?? []), ...restate];
  const [listed, removed] = [keysOf(answer), removedBy(changes)];
  const expected = keysOf([...live.grants.filter(({ key }) => !removed.has(key)), ...sent]);
  const spellings = new Map<string, Entry['spelling']>();
  for (const [binding, unlisted] of groupBy(
    sent.filter(({ key }) => !listed.has(key)),
    bindingOf,
  )) {
    const beside = answer.filter((grant) => bindingOf(grant) === binding && !grant.remnantOf);
    const added = beside.filter(({ key }) => !expected.has(key));
    for (const { key } of unlisted) {
      const entry = entries.get(key);
      // An earlier write whose answer was lost explains as many new members as it had unlisted ones, and no more.
      const earlier = new Set(entry?.appeared);
      const late = beside.filter((grant) => earlier.has(grant.key) && expected.has(grant.key));
      const fresh = added.length + late.length <= unlisted.length ? [...added, ...late] : added;
      const writtenKeys = keysOf([...fresh, ...(entry?.spelling?.written ?? [])]);
      const written = beside.filter((grant) => writtenKeys.has(grant.key));
      // Only this write's own answer is proof. A member that came late may be somebody else's.
      const among = (added.length === unlisted.length ? added : beside).map((grant) => grant.key);
      spellings.set(key, among.length > 0 ? { among, written, isShared: sharing(among, unlisted, entry) } : undefined);
    }
  }
  return spellings;
}
