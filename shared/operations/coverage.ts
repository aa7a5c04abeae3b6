import { targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { LEDGER_TAGS, type Ledger, lastReadOf, ledgers } from '../engine/records/ledger.js';
import { isOnlyWatched, SCHEDULE_TAGS, schedules } from '../engine/records/schedule.js';
import { scopes, type WatchedScope } from '../engine/records/scope.js';
import { skipCorrupt } from '../engine/records/table.js';
import { byTarget, causeOf, type UnreadTarget, unreadTarget } from './unread.js';

/** In a list of what is not covered, the type of a watched scope. */
export const SCOPE = 'scope';

/** What is watched and has not been seen, so that an answer about undeclared access may lack something. */
export async function notCovered({ store }: Runtime): Promise<UnreadTarget[]> {
  const unread = await ledgers.all(store, { tags: [LEDGER_TAGS.unread] });
  const asked = (await schedules.all(store, { tags: [SCHEDULE_TAGS.asked] })).filter(isOnlyWatched);
  const known = new Set(unread.map(({ key }) => key));
  const corrupt: UnreadTarget[] = [];
  const watched = await scopes.all(store, {}, ({ path, message }) =>
    corrupt.push({ type: SCOPE, target: path, cause: message }),
  );
  return [
    ...corrupt,
    ...watched.flatMap(gapsOfScope),
    ...[
      ...unread.flatMap((ledger) => gapOfLedger(ledger) ?? []),
      ...asked.flatMap(({ key }) => (known.has(key) ? [] : unreadTarget(key, 'it is waiting to be read'))),
    ].sort(byTarget),
  ];
}

export function gapOfLedger(ledger: Ledger): UnreadTarget | undefined {
  const { key, failure, state, review, live } = ledger;
  const cause = causeOf(ledger);
  if (cause) return unreadTarget(key, failure ?? cause);
  if (state.is === 'checked' && lastReadOf(ledger).is === 'skipped') return unreadTarget(key, 'it is paused');
  return !review && live.length > 0 ? unreadTarget(key, 'it has not been checked since the upgrade') : undefined;
}

export function gapsOfScope({ key, lastScan, state }: WatchedScope): UnreadTarget[] {
  const causes = lastScan?.gaps.map(({ listing, cause }) => `${listing}: ${cause}`) ?? ['its first scan has not ended'];
  return state.is === 'unwatching' ? [] : causes.map((cause) => ({ type: SCOPE, target: key, cause }));
}

/** Leaves out the gaps of families in which the member can hold nothing, such as Google's for an AWS user. */
export async function concerning(
  { registry, store }: Runtime,
  member: string,
  gaps: readonly UnreadTarget[],
): Promise<UnreadTarget[]> {
  const own = registry.families.filter((family) => family.principal?.(member)).map(({ name }) => name);
  const keys = gaps.map(({ type, target }) => (type === SCOPE ? target : targetKey({ type, name: target })));
  const ofScopes = await scopes.getMany(store, keys, skipCorrupt);
  const ofTargets = await schedules.getMany(store, keys, skipCorrupt);
  return gaps.filter((_, index) => {
    const family = (ofScopes[index] ?? ofTargets[index])?.value.family;
    return own.length === 0 || family === undefined || own.includes(family);
  });
}

/** Where a member may hold access that no read shows. */
export async function unseenFor({ registry, store }: Runtime, member: string): Promise<string[]> {
  const families = registry.families.filter((family) => family.principal?.(member));
  const watched = (await scopes.all(store, {}, skipCorrupt)).filter((scope) =>
    families.some(({ name }) => name === scope.family),
  );
  return [outsideScopes(watched), ...families.flatMap(({ unseen = [] }) => unseen)];
}

/** In words, what lies beyond these scopes and the manifests. */
export function outsideScopes(watched: readonly WatchedScope[]): string {
  return watched.length > 0
    ? `Whatever no manifest names, outside ${watched.map(({ key }) => key).join(', ')}`
    : 'Whatever no manifest names, since no scope is watched. To add one, run holdfast watch';
}
