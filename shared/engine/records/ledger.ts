import { type Json, type JsonObject, sameJson } from '../../json.js';
import type { Origin } from '../../manifest/manifest.js';
import type { Failure } from '../contracts/driver.js';
import type { Grant, Target } from '../contracts/grant.js';
import { IN_DOUBT_MS } from '../timing.js';
import type { Revision } from './common.js';
import { isAlarming, type Review } from './findings.js';
import type { HistoryRecord } from './history.js';
import { ledgerCodec } from './ledger-codec.js';
import { Table, tag } from './table.js';

/** Why a write is made, as the history will give it. */
export interface Cause extends Origin, Pick<HistoryRecord, 'cause' | 'resources' | 'differences'> {
  /** The content that was under the same key, in words. */
  replaces?: string | undefined;
}

export function recordedCause({ cause, resources, actor, reason, ref }: Cause): Omit<Cause, 'replaces'> {
  return { cause, resources, actor, reason, ref };
}

/** Writes with no known result, which may yet land. */
export interface InDoubt {
  count: number;
  at: number;
  etag?: string | undefined;
}

/** Stands for the claims that mention a grant, and changes with any new event for one of them. */
type ClaimsDigest = string;

export type EntryState =
  /** Recorded ahead of its first write. */
  | { is: 'intended' }
  /**
   * The cloud has accepted it this many times for these claims, and no read has shown it yet. Once writes have
   * stopped, `kept` is the digest of what the cloud holds instead, so that a change to that still counts as drift.
   */
  | { is: 'unconfirmed'; writes: number; claims?: ClaimsDigest | undefined; kept?: string | undefined }
  | { is: 'confirmed' }
  /** Gone, and kept in case a write in doubt brings it back, or because a block needs its spelling. */
  | { is: 'revoked' };

/** A grant that Holdfast answers for. */
export interface Entry {
  grant: Grant;
  state: EntryState;
  since: number;
  /** Of the change that first declared it. */
  origin?: Origin | undefined;
  /** It was there before anything declared it. */
  preexisting?: boolean | undefined;
  /** The resources that last declared it. */
  owners: string[];
  /** What their manifests gave as the reason, kept for reports on the past. */
  reason?: string | undefined;
  /** When the longest of their declarations ends. */
  expiresAt?: number | undefined;
  /** When it was last written or adopted. Until a safe margin later, a read that lacks it proves nothing. */
  touchedAt: number;
  /** The write that is under way, kept so that whoever finds its result can put it in the history. */
  intent?: (Cause & { adds: boolean }) | undefined;
  inDoubt?: InDoubt | undefined;
  /**
   * The cloud lists it as one of the keys in `among`. Of those, `written` came through Holdfast's writes.
   * It `isShared` if other aliases were in such a write, so that `written` may be theirs alone.
   */
  spelling?: { among: string[]; written: Grant[]; isShared?: boolean | undefined } | undefined;
  /** The keys that appeared beside it while its addition was in doubt. One may be its spelling. */
  appeared?: string[] | undefined;
  /** The members that a read lacked meanwhile, each as a digest of its key and of the tries until then. */
  vanished?: string[] | undefined;
  /** The writes that may have added it meanwhile, each by a digest. The grants of one write land together or not at all. */
  tries?: string[] | undefined;
  /** What deleted members had left of this grant before it was declared. */
  foreignRemnants?: string[] | undefined;
  /** The batch in which an owner abandoned it while others still declared it. */
  abandonedIn?: string | undefined;
  repairs?: { count: number; at: number; claims: ClaimsDigest; rival?: string; reported?: boolean } | undefined;
  /** How to reach the target as its owner did, where that differs from the ledger's own address. */
  address?: Json | undefined;
}

/** A change that the cloud would not take. It is tried again on its own back-off, apart from all others. */
export interface Refusal {
  key: string;
  adds: boolean;
  message: string;
  /** `dependency` is a declared object that the cloud does not know yet. */
  lacks?: 'dependency' | 'room' | 'permission' | undefined;
  /** The claims that it was refused for. Any new event for one of them earns a new try. */
  claims: ClaimsDigest;
  attempts: number;
  retryAt: number;
}

/** What must be written together: a grant, a revocation or a swap. With none of those, it only moves the etag. */
export interface Change {
  key: string;
  add?: Grant | undefined;
  /** Live grants. */
  remove: Grant[];
  /** The ledger's grants that its success revokes. */
  revokes: { grant: Grant; why: Cause }[];
  why: Cause;
  address: Json;
  claims: ClaimsDigest;
  uses: string[];
  /** A block names the alias itself, rather than its spelling. */
  isBlockedByName?: true | undefined;
  /** Part of what it withdraws has to stay for now, so its entry stays too. */
  isContested?: true | undefined;
  /** The entry to record ahead of the write, where the ledger has none. */
  entry?: Entry | undefined;
}

/** An object that Holdfast answers for. */
export interface ObjectEntry {
  /** `absent`: only a create in doubt may bring it. `unconfirmed`: created, and no read has shown it yet. */
  state: 'absent' | 'unconfirmed' | 'created' | 'adopted';
  uid?: string | undefined;
  createdAt?: number | undefined;
  touchedAt: number;
  outputs?: JsonObject | undefined;
  inDoubt?: InDoubt | undefined;
  intent?: (Cause & { step: 'create' | 'update' | 'delete'; detail?: string | undefined }) | undefined;
  /** How often each field has been written for one spec in one batch (`request` is their digest), and the live state that the last write started from. */
  updates?: { request: string; from: string; fields: Record<string, number> } | undefined;
  /** The spec that it last matched, so that a difference from it is drift rather than an edit. */
  matched?: string | undefined;
  /** The driver's `afterCreate` has succeeded. */
  finished?: { note?: string | undefined } | undefined;
  owners?: string[] | undefined;
  abandonedIn?: string | undefined;
}

/** A long-running operation of the cloud's, which a write started. */
export type StoredOperation = { handle: Json; address: Json; changes: Change[]; failedPolls: number };

/** How a pass left the live state. */
export type LastRead = { is: 'read'; digest: string } | { is: 'failed'; failure: Failure } | { is: 'skipped' };

export interface Ledger {
  key: string;
  target: Target;
  state:
    | { is: 'unchecked' }
    | { is: 'leased'; token: string; until: number }
    /** While the claims' revision, the rules and the live state stay the same, a check has nothing to do. */
    | { is: 'checked'; revision: string; rules: string; lastRead: LastRead };
  wakeAt?: number | undefined;
  /** Passes in a row that had to wait or failed, for the back-off. */
  attempts: number;
  /** The last lasting error of the target as a whole. */
  failure?: string | undefined;
  lastWriteAt?: number | undefined;
  /** The request id of a write in doubt, for use again when that same write is repeated. */
  request?: { id: string; of: string } | undefined;
  operation?: StoredOperation | undefined;
  entries: ReadonlyMap<string, Entry>;
  refusals: ReadonlyMap<string, Refusal>;
  /** Every grant on the target, as last observed. */
  live: Grant[];
  /** The last change to what it shows, from the target's first read on. See `ledger-diff.ts`. */
  shown?: Revision | undefined;
  /** The last read by a pass that stored anything, which a quiet routine check does not. */
  readAt?: number | undefined;
  /** Absent until the target's first read. */
  review?: Review | undefined;
  /** Who added undeclared grants, by key, as the first release keeps it. The first review takes that over. */
  addedBy: [string, string][];
  /** The keys of the lasting differences that are in the history already. */
  recorded: string[];
  object?: ObjectEntry | undefined;
}

export const LEDGER_TAGS = {
  /** One of its findings needs a person. */
  alarming: 'alarming',
  /** Its last pass did not see the live state. */
  unread: 'unread',
  /** One of its findings is judged by this role or document. */
  content: (name: string) => tag('content', name),
};

export const ledgers = new Table<Ledger>('ledgers', ledgerCodec, (ledger) => {
  const findings = [...(ledger.review?.findings.values() ?? [])];
  const tags = [
    findings.some((each) => isAlarming(each) && each.state.is !== 'accepted') && LEDGER_TAGS.alarming,
    !!unreadOf(ledger) && LEDGER_TAGS.unread,
    ...findings.flatMap(({ assessment }) => assessment?.contents ?? []).map(LEDGER_TAGS.content),
  ];
  return { tags: tags.filter((each) => each !== false) };
});

export function lastReadOf({ state }: Ledger): LastRead {
  return state.is === 'checked' ? state.lastRead : { is: 'skipped' };
}

/** Why the last pass did not see the live state. A leased ledger does not say. */
export function unreadOf({ state }: Ledger): Failure | 'skipped' | undefined {
  const read = state.is === 'checked' ? state.lastRead : undefined;
  if (read?.is === 'skipped') return read.is;
  return read?.is === 'failed' && read.failure !== 'missing' ? read.failure : undefined;
}

/** A new ledger has none, and nor has one that was stored by a pass with no claimant and no watch. */
export function hasAddress({ target }: Ledger): boolean {
  return !sameJson(target.address, {});
}

/** The keys under which the cloud is known to list an entry's grant, other than its own. */
export function spelledKeys({ spelling }: Entry): string[] {
  const { among = [], written = [] } = spelling ?? {};
  return [...written.map(({ key }) => key), ...(among.length === 1 ? among : [])];
}

/** Whether any live grant may be the spelling of this alias. */
export function mayBeListed({ spelling }: Entry, live: readonly Grant[]): boolean {
  const isLive = (key: string): boolean => live.some((grant) => grant.key === key);
  if (!spelling) return false;
  const { among, written, isShared } = spelling;
  const mayBeUnwritten = isShared || written.length === 0;
  return written.some(({ key }) => isLive(key)) || (mayBeUnwritten && among.some(isLive));
}

export function blankLedger(key: string, target: Target): Ledger {
  const nothing = { entries: new Map(), refusals: new Map(), live: [], addedBy: [], recorded: [] };
  return { key, target, state: { is: 'unchecked' }, attempts: 0, ...nothing };
}

export function oneMore(inDoubt: InDoubt | undefined, at: number, etag?: string): InDoubt {
  return { count: (inDoubt?.count ?? 0) + 1, at, etag };
}

/** One of the writes in doubt now has a result. */
export function oneFewer(inDoubt: InDoubt | undefined): InDoubt | undefined {
  return inDoubt && inDoubt.count > 1 ? { ...inDoubt, count: inDoubt.count - 1 } : undefined;
}

/** With no etag to rule them out, writes stay in doubt for a day. */
export function stillInDoubt(inDoubt: InDoubt | undefined, now: number): InDoubt | undefined {
  return inDoubt && now < inDoubt.at + IN_DOUBT_MS ? inDoubt : undefined;
}
