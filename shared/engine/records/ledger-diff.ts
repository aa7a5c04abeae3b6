import { z } from 'zod';
import { sameJson } from '../../json.js';
import { FAILURES } from '../contracts/driver.js';
import type { Runtime } from '../contracts/runtime.js';
import type { Write } from '../contracts/store.js';
import * as field from './common.js';
import { storedFinding } from './findings.js';
import { type Ledger, ledgers, spelledKeys, unreadOf } from './ledger.js';
import { formatOne, Table } from './table.js';

// History records tell people what happened, and leave much out: a first read, a service agent, a mode's effects.
// So each commit that changes what a ledger shows also stores how to undo that, and a past moment can be rebuilt exactly.

const liveGrant = z.object({
  grant: field.grant,
  /** Where the ledger answers for it. `key` is that of the declared spelling. */
  entry: z
    .object({
      key: z.string(),
      since: z.number(),
      preexisting: field.flag,
      owners: field.strings,
      reason: field.optionalText,
      expiresAt: field.optionalNumber,
      origin: field.origin.optional(),
    })
    .optional(),
  finding: storedFinding.omit({ key: true }).optional(),
});
export type LiveGrant = z.infer<typeof liveGrant>;

const unread = z.enum([...FAILURES, 'skipped']).optional();
export type Unread = z.infer<typeof unread>;

const diff = z.object({
  key: z.string(),
  target: z.object({ type: z.string(), name: z.string() }),
  /** The ledger's `shown` before the commit, and after it. They chain a target's diffs, so a missing one is noticed. */
  from: field.revision,
  to: field.revision,
  /** The ledger was deleted, and `before` is all that it held. */
  isLast: field.flag,
  /** What the commit changed or removed, as it was. */
  before: z.array(liveGrant),
  added: field.strings,
  unread,
  expires: z.number(),
});
export type LedgerDiff = z.infer<typeof diff>;

export const ledgerDiffs = new Table('diffs', formatOne(diff), ({ to, expires }) => ({ at: to.at, expires }));

/** Each live grant by its key, with how it stands. It leaves out what changes while the access does not. */
export function liveGrantsOf({ live, entries, review }: Ledger): Map<string, LiveGrant> {
  const respelled = new Map([...entries.values()].flatMap((entry) => spelledKeys(entry).map((key) => [key, entry])));
  return new Map(
    live.map(({ detail: _, ...grant }): [string, LiveGrant] => {
      const held = entries.get(grant.key) ?? respelled.get(grant.key) ?? entries.get(grant.remnantOf ?? '');
      const found = review?.findings.get(grant.key);
      if (!found) {
        const entry = held && {
          key: held.grant.key,
          since: held.since,
          preexisting: held.preexisting,
          owners: held.owners,
          reason: held.reason,
          expiresAt: held.expiresAt,
          origin: held.origin,
        };
        return [grant.key, { grant, entry }];
      }
      const { since, origin, addedBy, risks, state, assessment } = found;
      const { builtIn, denial, readOnly } = assessment ?? {};
      const finding = { since, origin, addedBy, risks, state, assessment: { builtIn, denial, readOnly } };
      return [grant.key, { grant, finding }];
    }),
  );
}

/** The write that replaces a stored ledger or, with no `after`, deletes it; its diff, if any; and its new `shown`. */
export function ledgerWrites(
  runtime: Runtime,
  { value: before, version }: { value: Ledger; version?: string | undefined },
  after: Ledger | undefined,
): { write: Write; diffs: Write[]; shown: Ledger['shown'] } {
  const from = before.shown;
  const change = from && changeOf(before, after);
  const to = { at: Math.max(runtime.clock.now(), from?.at ?? 0), count: (from?.count ?? 0) + 1 };
  const shown = change || (!from && after?.review) ? to : from;
  // Deleting a ledger that was never stored checks that nobody else has stored one since.
  const write = after ? ledgers.put({ ...after, shown }, version) : ledgers.delete(before.key, version);
  if (!change) return { write, diffs: [], shown };
  const { type, name } = before.target;
  const key = `${before.key} ${to.at} ${to.count}`;
  const expires = to.at + runtime.settings.historyMs;
  const value = { key, target: { type, name }, from, to, ...change, unread: unreadOf(before), expires };
  return { write, diffs: [ledgerDiffs.put(value, 'any')], shown };
}

function changeOf(old: Ledger, next: Ledger | undefined): Pick<LedgerDiff, 'before' | 'added' | 'isLast'> | undefined {
  if (!next) return { before: [...liveGrantsOf(old).values()], added: [], isLast: true };
  const isReadAlike = next.state.is !== 'checked' || unreadOf(old) === unreadOf(next);
  if (isReadAlike && old.live === next.live && old.entries === next.entries && old.review === next.review)
    return undefined;
  const [was, is] = [liveGrantsOf(old), liveGrantsOf(next)];
  const before = [...was].flatMap(([key, each]) => (sameJson(each, is.get(key)) ? [] : each));
  const added = [...is.keys()].filter((key) => !was.has(key));
  return isReadAlike && before.length + added.length === 0 ? undefined : { before, added };
}
