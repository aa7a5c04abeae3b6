import { unique } from '../../../collections.js';
import { digest } from '../../../json.js';
import type { LiveGrants } from '../../contracts/driver.js';
import { mayHaveLanded } from '../../contracts/driver.js';
import { describeGrant, type Grant } from '../../contracts/grant.js';
import type { Review } from '../../records/findings.js';
import {
  type Cause,
  type Change,
  type Entry,
  type Ledger,
  oneFewer,
  oneMore,
  type Refusal,
  recordedCause,
  stillInDoubt,
} from '../../records/ledger.js';
import { fightMemoryMs, laterMs, soonMs } from '../../timing.js';
import type { TargetEvent, Transition, WriteEvent, WriteResult } from '../model.js';
import { afterBlockByName, partlyRemoved, refusedAliases, withoutAbandoned } from './alias-removal.js';
import { MAX_UNCONFIRMED_WRITES } from './decide-declared.js';
import type { EntryEvent, Learned, PlannedWrite } from './decision.js';
import { spellingsOf, withAppeared, withoutUnlanded } from './respelling.js';
import { removalRecord } from './review.js';
import { isOfTarget } from './split.js';

type Result<Type> = Extract<WriteResult<PlannedWrite, LiveGrants>, { type: Type }>;

/** How many earlier tries an entry keeps, so that a long outage cannot fill its ledger. */
const MAX_TRIES = 20;

/** A copy of what a transition changes. */
interface Next {
  entries: Map<string, Entry>;
  refusals: Map<string, Refusal>;
  review: Review | undefined;
  history: TargetEvent[];
}

/** How a ledger's grants follow an observation, and a write from its intent to its result. */
export function transition(ledger: Ledger, event: Learned | WriteEvent<PlannedWrite, LiveGrants>): Transition {
  const next: Next = {
    entries: new Map(ledger.entries),
    refusals: new Map(ledger.refusals),
    review: ledger.review,
    history: [],
  };
  const seen = event.type === 'learned' ? learned(next, ledger, event) : {};
  if (event.type === 'intended') intended(next, event.write, event.at);
  if (event.type === 'succeeded') succeeded(next, event);
  if (event.type === 'failed') failed(next, event);
  const { history, ...changed } = next;
  return { ledger: { ...ledger, ...changed, ...seen }, history };
}

function learned(next: Next, ledger: Ledger, event: Learned): Partial<Pick<Ledger, 'live' | 'addedBy'>> {
  const { live, reviewed, decisions } = event;
  // First, as `decide` saw it: a member that has just appeared counts even if it is adopted now.
  if (live) next.entries = withAppeared(next.entries, ledger.live, live);
  const { refusals } = next;
  for (const [key, { events = [] }] of decisions) {
    const abandoned = events.some(({ type }) => type === 'abandoned') && ledger.entries.get(key)?.spelling;
    if (abandoned) next.entries = withoutAbandoned(next.entries, abandoned, live ?? ledger.live);
    for (const each of events) set(next, key, entryAfter(next.entries.get(key), each, event, next.history));
  }
  for (const key of refusals.keys())
    if ((decisions.get(key)?.state.is ?? 'satisfied') === 'satisfied') refusals.delete(key);
  next.review = reviewed.review;
  next.history.push(...reviewed.history);
  if (!live) return {};
  const findings = [...(reviewed.review?.findings ?? [])];
  return {
    live,
    addedBy: findings.flatMap(([key, { addedBy }]): [string, string][] => (addedBy ? [[key, addedBy]] : [])),
  };
}

function entryAfter(
  entry: Entry | undefined,
  event: EntryEvent,
  { at, hasEtag }: Learned,
  history: TargetEvent[],
): Entry | undefined {
  if (event.type === 'adopted') {
    history.push({ action: 'adopted', grant: event.entry.grant, preexisting: true, ...event.why });
    return event.entry;
  }
  if (!entry) return undefined;
  const { grant, intent, repairs, inDoubt } = entry;
  switch (event.type) {
    case 'declared': {
      const abandonedIn = event.abandonedIn ?? entry.abandonedIn;
      const { owners, expiresAt, reason, records } = event;
      history.push(...records);
      const left = hasEtag ? inDoubt : stillInDoubt(inDoubt, at);
      return withFields(entry, { owners, expiresAt, reason, abandonedIn, inDoubt: left });
    }
    case 'confirmed': {
      if (intent?.adds) history.push(additionRecord(event.grant, intent));
      return withFields(entry, {
        grant: event.grant,
        address: event.address,
        touchedAt: intent ? at : entry.touchedAt,
        state: { is: 'confirmed' },
        intent: undefined,
        appeared: undefined,
        tries: undefined,
      });
    }
    case 'not kept':
      return entry.state.is === 'unconfirmed' ? { ...entry, state: { ...entry.state, kept: event.kept } } : entry;
    case 'fought':
      if (!repairs?.reported) history.push(event.record);
      return { ...entry, repairs: repairs && { ...repairs, rival: event.record.actor, reported: true } };
    case 'abandoned':
      history.push({ action: 'abandoned', grant, ...event.why });
      return undefined;
    case 'absent':
      return absent(entry, event.isKept, history);
  }
}

/** As a spread, which on Node 20 takes ten times as long where it adds a field. */
function withFields(entry: Entry, fields: Partial<Entry>): Entry {
  return Object.assign({}, entry, fields);
}

function absent(entry: Entry, isKept: boolean, history: TargetEvent[]): Entry | undefined {
  if (entry.intent?.adds === false) history.push(revocationRecord(entry, entry.intent));
  return isKept ? { ...entry, state: { is: 'revoked' }, intent: undefined } : undefined;
}

/** Until it is known how a write ended, it counts as one that may land at any time. */
function intended(next: Next, write: PlannedWrite, at: number): void {
  const { etag } = write.live;
  for (const { key, entry } of write.changes) if (entry && !next.entries.has(key)) next.entries.set(key, entry);
  setIntents(next, write, true);
  const thisTry = digest([write.id, etag]);
  const inDoubtWith = ({ appeared, tries = [] }: Entry): Partial<Entry> => ({
    appeared: appeared ?? [],
    // A repeat is listed again, since `failed` takes the last one back if it is certain not to have landed.
    tries: [...unique(appeared ? tries : []).slice(-MAX_TRIES), thisTry],
  });
  touch(next, write, (entry, why, adds) =>
    withFields(entry, {
      touchedAt: at,
      intent: { ...why, adds },
      // A late removal without an etag is mere drift, which the next check repairs.
      inDoubt: adds || etag ? oneMore(entry.inDoubt, at, etag) : entry.inDoubt,
      ...(adds && etag ? inDoubtWith(entry) : {}),
    }),
  );
}

function failed(next: Next, event: Result<'failed'>): void {
  const { write, error } = event;
  if (mayHaveLanded(error)) return;
  setIntents(next, write, false);
  const [only, other] = write.changes;
  const refused = refusedAliases(write.changes, error, next.entries);
  const isOfAlias = write.restate.some(({ key }) => refused.includes(key));
  const isRefused = only && !other && !isOfTarget(event) && !isOfAlias;
  touch(next, write, (entry, _why, adds) => {
    const inDoubt = adds || write.live.etag ? oneFewer(entry.inDoubt) : entry.inDoubt;
    const tries = adds ? entry.tries?.slice(0, -1) : entry.tries;
    return afterFailure({ ...entry, inDoubt, tries }, !!isRefused);
  });
  if (isRefused) refuse(next, only, event);
}

/** What is left of an entry once it is certain that its last write did not land. */
function afterFailure(entry: Entry, isRefused: boolean): Entry | undefined {
  const { inDoubt, state, intent, tries } = entry;
  const appeared = isRefused || (!inDoubt && entry.appeared?.length === 0) ? undefined : entry.appeared;
  if (state.is === 'intended' && !inDoubt && !appeared) return undefined;
  // The intent is kept only if an earlier write may have landed, so that the history records that once.
  const mayStillLand = inDoubt && (state.is === 'intended' || intent?.adds === false);
  return { ...entry, appeared, tries: appeared && tries, intent: mayStillLand ? intent : undefined };
}

const LACKS: Partial<Record<string, Refusal['lacks']>> = { quota: 'room', denied: 'permission' };

function refuse(
  { refusals, history }: Next,
  { key, add, revokes, claims, why }: Change,
  { error, temporary, at }: Result<'failed'>,
): void {
  const grant = add ?? revokes[0]?.grant;
  const before = refusals.get(key);
  const waited = before?.lacks === 'dependency';
  const attempts = before?.claims === claims && waited === temporary ? before.attempts : 0;
  const message = `${add ? 'Granting' : 'Revoking'} ${grant ? describeGrant(grant) : key}: ${error.message}`;
  if (!temporary && (before?.message !== message || waited))
    history.push({ action: 'refused', grant, ...recordedCause(why), message });
  const lacks = temporary ? 'dependency' : LACKS[error.failure];
  const retryAt = at + (temporary ? soonMs(attempts) : laterMs(attempts));
  refusals.set(key, { key, adds: !!add, message, claims, lacks, retryAt, attempts: attempts + 1 });
}

function succeeded(next: Next, { write, answer, at }: Result<'succeeded'>): void {
  const listed = new Set(answer?.grants.map(({ key }) => key));
  next.entries = withoutUnlanded(next.entries, write, listed);
  const { entries, refusals, history } = next;
  const spellings = answer ? spellingsOf(write, answer.grants, entries) : new Map<string, undefined>();
  // The etag has moved, so no earlier write can land any more.
  if (write.live.etag) for (const [key, entry] of entries) entries.set(key, { ...entry, inDoubt: undefined });
  for (const change of write.changes) {
    const entry = entries.get(change.key);
    if (change.add && entry) entries.set(change.key, added(entry, change, change.add, at, history));
    revoked(next, change, listed, at);
    refusals.delete(change.key);
  }
  const removed = write.changes.flatMap(({ remove }) => remove);
  next.review &&= afterRemoval(next.review, removed, { at, etag: write.live.etag });
  for (const [key, spelling] of spellings) set(next, key, respelled(entries.get(key), spelling));
  if (write.changes.every(({ remove }) => remove.length === 0)) return;
  for (const [key, refusal] of refusals) if (refusal.lacks === 'room') refusals.set(key, { ...refusal, retryAt: at });
}

function added(
  entry: Entry,
  { key, why, claims, remove }: Change,
  grant: Grant,
  at: number,
  history: TargetEvent[],
): Entry {
  const { state, repairs } = entry;
  const replaced = remove.find(({ remnantOf }) => remnantOf === key);
  const message = replaced && `The member was deleted and made again, so ${replaced.member} was replaced`;
  if (state.is !== 'unconfirmed') history.push(additionRecord(grant, why, message));
  const writes = state.is === 'unconfirmed' && (state.claims ?? claims) === claims ? state.writes + 1 : 1;
  const count = repairs && at - repairs.at < fightMemoryMs(repairs.count) ? repairs.count + 1 : 1;
  const finished = { touchedAt: at, intent: undefined, appeared: undefined, tries: undefined, spelling: undefined };
  return withFields(entry, {
    grant,
    ...finished,
    state: { is: 'unconfirmed', writes, claims },
    inDoubt: oneFewer(entry.inDoubt),
    repairs: why.cause === 'drift' ? { count, at, claims, rival: why.actor ?? repairs?.rival } : repairs,
  });
}

function revoked(next: Next, change: Change, listed: ReadonlySet<string>, at: number): void {
  const { revokes, remove } = change;
  for (const { grant, why } of revokes) {
    const entry = next.entries.get(grant.key);
    // A write that only moves the etag revokes nothing, but may prove that an earlier one did.
    const wentEarlier = entry?.intent?.adds === false && !change.isContested;
    const isNews = remove.length > 0 ? remove.some(({ key }) => !listed.has(key)) : wentEarlier;
    const finding = next.review?.findings.get(grant.key);
    const message = partlyRemoved(entry, remove, listed);
    if (isNews)
      next.history.push(finding ? removalRecord(finding, why) : revocationRecord(entry ?? { grant }, why, message));
    set(next, grant.key, entry && afterRevocation(entry, change, listed, at));
  }
}

function afterRevocation(entry: Entry, change: Change, listed: ReadonlySet<string>, at: number): Entry | undefined {
  if (!entry.inDoubt && !change.isContested && !(entry.spelling && change.why.cause === 'block')) return undefined;
  const kept = change.isBlockedByName ? afterBlockByName(entry, change.remove, listed) : entry;
  return { ...kept, state: { is: 'revoked' }, intent: undefined, touchedAt: at };
}

/** Notes on findings that their removal is under way, or no longer is. */
function setIntents(next: Next, { changes }: PlannedWrite, isUnderWay: boolean): void {
  const findings = new Map(next.review?.findings);
  for (const { grant, why } of changes.flatMap(({ revokes }) => revokes)) {
    const finding = findings.get(grant.key);
    if (finding) findings.set(grant.key, { ...finding, intent: isUnderWay ? why : undefined });
  }
  next.review &&= { ...next.review, findings };
}

function afterRemoval(review: Review, removed: Grant[], write: { at: number; etag: string | undefined }): Review {
  if (removed.length === 0) return review;
  const findings = new Map(review.findings);
  const removals = new Map(review.removals.map((each) => [each.key, each]));
  for (const { key } of removed)
    removals.set(key, { key, ...write, count: findings.delete(key) ? (removals.get(key)?.count ?? 0) + 1 : 0 });
  return { ...review, findings, removals: [...removals.values()] };
}

/** An answer that lacks a grant under any spelling proves that writing it again would not help. */
function respelled(entry: Entry | undefined, spelling: Entry['spelling']): Entry | undefined {
  if (!entry || spelling) return entry && { ...entry, spelling, state: { is: 'confirmed' } };
  const claims = entry.state.is === 'unconfirmed' ? entry.state.claims : undefined;
  return { ...entry, spelling, state: { is: 'unconfirmed', writes: MAX_UNCONFIRMED_WRITES, claims } };
}

/** Updates the entry of each grant that a write adds or removes. */
function touch(
  next: Next,
  { changes }: PlannedWrite,
  update: (entry: Entry, why: Cause, adds: boolean) => Entry | undefined,
): void {
  const parts = changes.flatMap(({ key, add, why, revokes, remove }) => [
    ...(add ? [{ key, why, adds: true }] : []),
    ...(remove.length > 0 ? revokes : []).map((each) => ({ key: each.grant.key, why: each.why, adds: false })),
  ]);
  for (const { key, why, adds } of parts) {
    const entry = next.entries.get(key);
    set(next, key, entry && update(entry, why, adds));
  }
}

function set({ entries }: Next, key: string, entry: Entry | undefined): void {
  if (entry) entries.set(key, entry);
  else entries.delete(key);
}

function additionRecord(grant: Grant, why: Cause, message?: string): TargetEvent {
  const { cause, replaces, differences } = why;
  const action = cause === 'drift' ? 'repaired' : replaces ? 'updated' : 'granted';
  return { action, grant, ...recordedCause(why), differences, message: message ?? (replaces && `It was: ${replaces}`) };
}

function revocationRecord(
  { grant, preexisting }: Pick<Entry, 'grant' | 'preexisting'>,
  why: Cause,
  message?: string,
): TargetEvent {
  return { action: 'revoked', grant, preexisting, ...recordedCause(why), ...(message && { message }) };
}
