import { groupBy, unique } from '../../../collections.js';
import { digest } from '../../../json.js';
import type { Grant } from '../../contracts/grant.js';
import type { Block } from '../../records/control.js';
import type { Change, Entry } from '../../records/ledger.js';
import type { GrantCase, PlannedWrite } from './decision.js';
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

/**
 * A grant that is listed as it was declared has no other spelling. The members that appeared while it was absent came
 * before its write landed, so they are no spelling of anything else in that write either.
 */
function withoutCleared(entries: ReadonlyMap<string, Entry>, landed: ReadonlySet<string>): Map<string, Entry> {
  const witnesses = groupBy(
    [...entries].flatMap(([key, entry]) => (entry.appeared?.length && landed.has(key) ? entry : [])),
    ({ tries }) => tries,
  );
  return new Map(
    [...entries].map(([key, entry]) => {
      const cleared = entry.appeared && witnesses.get(entry.tries)?.flatMap(({ appeared = [] }) => appeared);
      return [key, cleared ? { ...entry, appeared: entry.appeared?.filter((each) => !cleared.includes(each)) } : entry];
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
 * An addition beside which members have appeared is written again with only those that it was first written with.
 * Another grant in that write could be its spelling, and the answer would then not clear those members.
 */
export function inDoubtFirst(changes: Change[], cases: readonly GrantCase[]): Change[] {
  const inDoubt = new Map(cases.flatMap(({ key, entry }) => (entry?.appeared ? [[key, entry]] : [])));
  const entryOf = ({ key, add }: Change): Entry | undefined => add && inDoubt.get(key);
  const tries = changes.map(entryOf).find((entry) => entry?.appeared?.length)?.tries;
  return tries ? changes.filter((change) => entryOf(change)?.tries === tries) : changes;
}

/**
 * Aliases of one write share their possible spellings, so a block of one of those stops them all. The others may be
 * the spellings of aliases that are declared and not blocked, and must stay.
 */
export function sparedByBlocks(
  grants: readonly GrantMentions[],
  entries: ReadonlyMap<string, Entry>,
  blocks: readonly Block[],
): Set<string> {
  const isBlocked = (grant: Grant): boolean => blocks.some(({ principal }) => principal === grant.principal);
  const spellings = grants.flatMap(({ key, block, mentions }) => {
    const declared = block && mentions.find(declares);
    return declared && !isBlocked(declared.grant) ? (entries.get(key)?.spelling?.written ?? []) : [];
  });
  return new Set(spellings.filter((grant) => !isBlocked(grant)).map(({ key }) => key));
}

/** The grants that stay, and whose spelling these changes may remove. Writing them too leaves no gap. */
export function restatedWith(
  changes: readonly Change[],
  entries: ReadonlyMap<string, Entry>,
  cases: GrantCase[],
): Grant[] {
  const removedBy = (some: readonly Change[]): Set<string> =>
    new Set(some.flatMap(({ remove }) => remove.map(({ key }) => key)));
  const [all, unblocked] = [removedBy(changes), removedBy(changes.filter(({ why }) => why.cause !== 'block'))];
  const changed = new Set(changes.map(({ key }) => key));
  return cases.flatMap(({ key, block, isLive, mentions }) => {
    const entry = entries.get(key);
    // Writing it may bring a blocked member back, which only a manifest that enforces would then remove.
    const removed = mentions.some(({ mode }) => mode === 'enforce') ? all : unblocked;
    const isAtRisk = entry?.spelling?.among.some((each) => removed.has(each));
    return entry && isAtRisk && isLive && !block && !changed.has(key) ? entry.grant : [];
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

/** The spelling of each grant that was written and that the answer does not list. Without one, the cloud dropped it. */
export function spellingsOf(
  { changes, restate, live }: PlannedWrite,
  answer: readonly Grant[],
  entries: ReadonlyMap<string, Entry>,
): Map<string, Entry['spelling']> {
  const keysOf = (grants: readonly Grant[]): Set<string> => new Set(grants.map(({ key }) => key));
  const sent = [...changes.flatMap(({ add }) => add ?? []), ...restate];
  const [listed, removed] = [keysOf(answer), keysOf(changes.flatMap(({ remove }) => remove))];
  const expected = keysOf([...live.grants.filter(({ key }) => !removed.has(key)), ...sent]);
  // If a grant that needs no respelling was still absent, its earlier writes never landed, so no member that
  // appeared can be their spelling.
  const before = keysThatLanded(live.grants, entries);
  const stayedAbsent = sent.filter(({ key }) => listed.has(key) && !before.has(key));
  const neverLanded = new Set(stayedAbsent.flatMap(({ key }) => entries.get(key)?.tries ?? []));
  const appearedBeside = (entry: Entry | undefined): Set<string> =>
    new Set(neverLanded.has(entry?.tries ?? '') ? [] : entry?.appeared);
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
      const earlier = appearedBeside(entry);
      const late = beside.filter((grant) => earlier.has(grant.key) && expected.has(grant.key));
      const fresh = added.length + late.length <= unlisted.length ? [...added, ...late] : added;
      const writtenKeys = keysOf([...fresh, ...(entry?.spelling?.written ?? [])]);
      const written = beside.filter((grant) => writtenKeys.has(grant.key));
      // Only this write's own answer is proof. A member that came late may be somebody else's.
      const among = (added.length === unlisted.length ? added : beside).map((grant) => grant.key);
      spellings.set(key, among.length > 0 ? { among, written } : undefined);
    }
  }
  return spellings;
}
