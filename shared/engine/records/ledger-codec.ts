import { z } from 'zod';
import { once } from '../../collections.js';
import { FAILURES } from '../contracts/driver.js';
import * as field from './common.js';
import { decodeReview, encodeReview, storedReview } from './findings.js';
import { CAUSES } from './history.js';
import type { Change, Entry, LastRead, Ledger, ObjectEntry, Refusal } from './ledger.js';
import type { Codec } from './table.js';

// Format 2 is format 1 with an entry's `spelling`, without which the first release would leak that grant. The grants of
// one write may share a long `spelling`, `appeared` or `tries`, so the ledger holds each once and entries give its index.

const { flag, json, optionalNumber, optionalText, strings } = field;
const motive = z.object({
  cause: z.enum(CAUSES),
  ...field.origin.shape,
  resources: strings,
  replaces: optionalText,
  differences: field.differences,
});
const unclear = z.object({ count: z.number(), at: z.number(), etag: optionalText }).optional();

const entry = z.object({
  grant: field.grant,
  since: z.number(),
  origin: field.origin.optional(),
  preexisting: flag,
  owners: strings,
  reason: optionalText,
  expiresAt: optionalNumber,
  state: z.enum(['intended', 'written', 'seen', 'revoked']),
  touchedAt: z.number(),
  pending: motive.extend({ adds: z.boolean() }).optional(),
  unclear,
  unshown: optionalNumber,
  writtenFor: optionalText,
  kept: optionalText,
  spelling: optionalNumber,
  appeared: optionalNumber,
  vanished: optionalNumber,
  /** An index or, as it was first stored, one digest of them all. */
  tries: z.union([z.number(), z.string()]).optional(),
  foreignRemnants: strings.optional(),
  abandonedIn: optionalText,
  repairs: z
    .object({ count: z.number(), at: z.number(), claims: z.string(), rival: optionalText, reported: flag })
    .optional(),
  address: json.optional(),
});

const spelling = z.object({ among: strings, written: z.array(field.grant), isShared: flag });
type Shared = { spellings: z.infer<typeof spelling>[]; appearances: string[][] };

function decodeEntry(stored: z.infer<typeof entry>, { spellings, appearances }: Shared): Entry {
  const {
    state,
    unshown = 0,
    writtenFor,
    kept,
    unclear: inDoubt,
    pending: intent,
    spelling = -1,
    appeared = -1,
    vanished = -1,
    tries = -1,
    ...rest
  } = stored;
  const decoded: Entry['state'] =
    state === 'written'
      ? { is: 'unconfirmed', writes: unshown + 1, claims: writtenFor, kept }
      : { is: state === 'seen' ? 'confirmed' : state };
  const shared = {
    spelling: spellings[spelling],
    appeared: appearances[appeared],
    vanished: appearances[vanished],
    tries: typeof tries === 'string' ? [tries] : appearances[tries],
  };
  return { state: decoded, ...rest, inDoubt, intent, ...shared };
}

function encodeEntries(entries: Ledger['entries']): Shared & { entries: z.input<typeof entry>[] } {
  const shared: Shared = { spellings: [], appearances: [] };
  const indexes = new Map<string, number>();
  const indexOf = <Value>(list: Value[], value: Value | undefined): number | undefined =>
    value && once(indexes, JSON.stringify(value), () => list.push(value) - 1);
  const encoded = [...entries.values()].map(
    ({ state, inDoubt, intent, spelling, appeared, vanished, tries, ...same }) => {
      const links = {
        spelling: indexOf(shared.spellings, spelling),
        appeared: indexOf(shared.appearances, appeared),
        vanished: indexOf(shared.appearances, appeared && vanished),
        tries: indexOf(shared.appearances, tries),
      };
      return { unclear: inDoubt, pending: intent, ...same, ...links, ...encodeEntryState(state) };
    },
  );
  return { ...shared, entries: encoded };
}

function encodeEntryState(
  state: Entry['state'],
): Pick<z.input<typeof entry>, 'state' | 'unshown' | 'writtenFor' | 'kept'> {
  if (state.is !== 'unconfirmed') return { state: state.is === 'confirmed' ? 'seen' : state.is };
  return { state: 'written', unshown: state.writes - 1 || undefined, writtenFor: state.claims, kept: state.kept };
}

const refusal = z
  .object({
    key: z.string(),
    adds: z.boolean(),
    message: z.string(),
    awaited: flag,
    lacks: z.enum(['room', 'permission']).optional(),
    claims: z.string(),
    attempts: z.number(),
    retryAt: z.number(),
  })
  .transform(({ awaited, lacks, ...same }): Refusal => ({ ...same, lacks: awaited ? 'dependency' : lacks }));

function encodeRefusal({ lacks, ...same }: Refusal): z.input<typeof refusal> {
  return lacks === 'dependency' ? { ...same, awaited: true } : { ...same, lacks };
}

const change = z
  .object({
    key: z.string(),
    add: field.grant.optional(),
    remove: z.array(field.grant),
    revokes: z.array(z.object({ grant: field.grant, motive }).transform(({ grant, motive: why }) => ({ grant, why }))),
    motive,
    address: json,
    claims: z.string(),
    uses: strings,
    batches: strings,
  })
  .transform(({ motive: why, batches: _, ...same }): Change => ({ ...same, why }));

function encodeChange({ why, revokes, entry: _, ...same }: Change): z.input<typeof change> {
  return { ...same, motive: why, revokes: revokes.map(({ grant, why: own }) => ({ grant, motive: own })), batches: [] };
}

const object = z
  .object({
    uid: optionalText,
    created: z.boolean(),
    createdAt: optionalNumber,
    touchedAt: z.number(),
    seen: z.boolean(),
    outputs: field.jsonObject.optional(),
    unclear,
    pending: motive.extend({ step: z.enum(['create', 'update', 'delete']), detail: optionalText }).optional(),
    updates: z.object({ request: z.string(), from: z.string(), fields: z.record(z.string(), z.number()) }).optional(),
    matched: optionalText,
    finished: z.object({ note: optionalText }).optional(),
    owners: strings.optional(),
    abandonedIn: optionalText,
  })
  .transform(({ created, seen, unclear: inDoubt, pending: intent, ...same }): ObjectEntry => {
    if (created) return { ...same, inDoubt, intent, state: seen ? 'created' : 'unconfirmed' };
    return { ...same, inDoubt, intent, state: seen || (same.uid && !inDoubt) ? 'adopted' : 'absent' };
  });

function encodeObject({ state, inDoubt, intent, ...same }: ObjectEntry): z.input<typeof object> {
  const created = state === 'created' || state === 'unconfirmed';
  return { ...same, unclear: inDoubt, pending: intent, created, seen: state === 'created' || state === 'adopted' };
}

const stored = z.object({
  key: z.string(),
  target: field.target,
  lease: z.object({ token: z.string(), until: z.number() }).optional(),
  settled: z.object({ revision: z.string(), rules: z.string(), live: optionalText }).optional(),
  wakeAt: optionalNumber,
  attempts: z.number(),
  failure: optionalText,
  lastWriteAt: optionalNumber,
  request: z.object({ id: z.string(), of: z.string() }).optional(),
  operation: z.object({ handle: json, address: json, changes: z.array(change), failedPolls: z.number() }).optional(),
  entries: z.array(entry),
  spellings: z.array(spelling).default([]),
  /** The lists that the entries' `appeared`, `vanished` and `tries` point to. */
  appearances: z.array(strings).default([]),
  refusals: z.array(refusal),
  live: z.array(field.grant),
  addedBy: z.array(z.tuple([z.string(), z.string()])),
  review: storedReview.optional(),
  shown: field.revision.optional(),
  readAt: optionalNumber,
  observed: strings,
  object: object.optional(),
});

/** `live` holds a digest, or the name of a failure. */
function decodeRead(live: string | undefined): LastRead {
  if (live === undefined) return { is: 'skipped' };
  const failure = FAILURES.find((name) => name === live);
  return failure ? { is: 'failed', failure } : { is: 'read', digest: live };
}

function encodeState(state: Ledger['state']): Pick<z.input<typeof stored>, 'lease' | 'settled'> {
  if (state.is !== 'checked') return state.is === 'leased' ? { lease: { token: state.token, until: state.until } } : {};
  const { revision, rules, lastRead } = state;
  const live = lastRead.is === 'read' ? lastRead.digest : lastRead.is === 'failed' ? lastRead.failure : undefined;
  return { settled: { revision, rules, live } };
}

const ledger = stored.transform(
  ({ lease, settled, entries, spellings, appearances, refusals, observed, review, ...same }): Ledger => {
    const unleased: Ledger['state'] = settled
      ? { is: 'checked', revision: settled.revision, rules: settled.rules, lastRead: decodeRead(settled.live) }
      : { is: 'unchecked' };
    return {
      ...same,
      state: lease ? { is: 'leased', ...lease } : unleased,
      entries: new Map(entries.map((each) => [each.grant.key, decodeEntry(each, { spellings, appearances })])),
      refusals: new Map(refusals.map((each) => [each.key, each])),
      review: review && decodeReview(review, same.live),
      recorded: observed,
    };
  },
);

export const ledgerCodec: Codec<Ledger> = {
  formats: [ledger, ledger],
  encode: ({ state, entries, refusals, recorded, operation, review, object: held, ...same }) => ({
    format: [...entries.values()].some(({ spelling }) => spelling) ? 2 : 1,
    json: {
      ...same,
      ...encodeState(state),
      operation: operation && { ...operation, changes: operation.changes.map(encodeChange) },
      ...encodeEntries(entries),
      refusals: [...refusals.values()].map(encodeRefusal),
      review: review && encodeReview(review),
      observed: recorded,
      object: held && encodeObject(held),
    } satisfies z.input<typeof stored>,
  }),
};
