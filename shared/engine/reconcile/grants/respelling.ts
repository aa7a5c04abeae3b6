import { groupBy, unique } from '../../../collections.js';
import { digest } from '../../../json.js';
import type { Grant } from '../../contracts/grant.js';
import type { Change, Entry } from '../../records/ledger.js';
import { type GrantCase, type PlannedWrite, removedBy } from './decision.js';

// The cloud may store a member under another address, as Google does with an alias. Only a write's answer shows that.
// This file learns that spelling; alias-removal.ts uses it.

/** Equal for grants that differ only in their member. */
function bindingOf({ role, condition }: Grant): string {
  return condition ? `${role} ${digest(condition)}` : role;
}

/** It is in place for as long as everything that may be its spelling is. */
export function isRespelled(entry: Entry | undefined, live: ReadonlyMap<string, Grant>): boolean {
  return entry?.state.is === 'confirmed' && (entry.spelling?.among.every((key) => live.has(key)) ?? false);
}

/** A repair in doubt may have brought back a spelling that used to be somebody else's. Another write settles that. */
export function isRepairInDoubt(entry: Entry | undefined): boolean {
  const { spelling, appeared = [] } = entry ?? {};
  return spelling?.written.length === 0 && appeared.some((key) => spelling.among.includes(key));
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
  const listed = new Set(live.map(({ key }) => key));
  const goneByBinding = groupBy(
    before.filter(({ key }) => !listed.has(key)),
    bindingOf,
  );
  const landed = keysThatLanded(live, entries);
  return new Map(
    [...withoutCleared(entries, landed)].map(([key, entry]) => {
      if (!entry.appeared || landed.has(key)) return [key, entry];
      const binding = bindingOf(entry.grant);
      return [key, afterRead(entry, newByBinding.get(binding) ?? [], goneByBinding.get(binding) ?? [])];
    }),
  );
}

/** A stale read may lack a member for a while. Unless the grant was tried in that time, no try explains its return. */
function afterRead(entry: Entry, come: readonly Grant[], gone: readonly Grant[]): Entry {
  if (come.length + gone.length === 0) return entry;
  const { appeared = [], vanished = [], tries = [] } = entry;
  const markOf = ({ key }: Grant): string => digest([key, unique(tries)]);
  const fresh = come.filter((grant) => !vanished.includes(markOf(grant))).map(({ key }) => key);
  return { ...entry, appeared: unique([...appeared, ...fresh]), vanished: unique([...vanished, ...gone.map(markOf)]) };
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
