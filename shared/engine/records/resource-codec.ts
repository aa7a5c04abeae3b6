import { z } from 'zod';
import { type Manifest, MODES, mayAdopt } from '../../manifest/manifest.js';
import * as field from './common.js';
import type { BacklogEvent, BatchState, Claim, Resource, UnresolvedClaim, Withdrawal } from './resource.js';
import type { Codec } from './table.js';

// The first release drops the fields of format 1 that it does not know, and loses no revocation by that. Format 2 adds
// exclusive ownership, a manifest that several sets share, and one that must not adopt.

// On Node 20, an object that starts with a spread and then adds fields gets a hidden class of its own, which costs several
// times the time. So what is built for each document starts with a field.

const { flag, optionalNumber, optionalText, strings } = field;
const manifest = z.custom<Manifest>((value) => typeof value === 'object' && value !== null && 'metadata' in value);
const batchFields = { gated: flag, storedAt: optionalNumber, through: optionalText };
type BatchFields = z.infer<z.ZodObject<typeof batchFields>>;

function decodeBatch({ gated, storedAt, through }: BatchFields): BatchState {
  return gated ? { is: 'incomplete', through } : { is: 'complete', since: storedAt };
}

function encodeBatch(batch: BatchState): BatchFields {
  return batch.is === 'complete' ? { storedAt: batch.since } : { gated: true, through: batch.through };
}

const leaving = z.object({
  request: field.request,
  time: z.number(),
  abandon: z.boolean(),
  final: flag,
  deleteAdopted: flag,
  inherited: flag,
  ...batchFields,
});

function decodeWithdrawal(stored: z.infer<typeof leaving>): Withdrawal {
  const { request, time, abandon, deleteAdopted, final, inherited } = stored;
  const by = inherited ? 'inheritance' : final ? 'delete' : 'edit';
  return { by, request, time, abandon, deleteAdopted, batch: decodeBatch(stored) };
}

function encodeWithdrawal({ by, batch, ...same }: Withdrawal): z.infer<typeof leaving> {
  return {
    ...same,
    ...encodeBatch(batch),
    final: by === 'delete' || undefined,
    inherited: by === 'inheritance' || undefined,
  };
}

const declaredGrant = z.object({
  slot: z.string(),
  grant: field.grant,
  notBefore: field.outcome.optional(),
  uses: strings.optional(),
  replaceExisting: flag,
});

const claim = z
  .object({
    id: z.string(),
    slot: z.string(),
    target: field.target,
    foundAs: optionalText,
    since: z.number(),
    own: z.boolean(),
    grants: z.array(declaredGrant).optional(),
    spec: field.json.optional(),
    uses: strings,
    waitsFor: strings.optional(),
    may: z.object({ create: z.boolean(), update: z.boolean(), revokeOnEdit: z.boolean() }),
    exclusive: z.object({ roles: strings.optional(), batch: z.string(), isConfirmed: z.boolean() }).optional(),
    intervalMs: z.number(),
    expiresAt: optionalNumber,
    leaving: leaving.transform(decodeWithdrawal).optional(),
    verdict: z.object({ of: z.string(), outcome: field.outcome, unapplied: strings, notes: strings }).optional(),
  })
  .transform(
    ({ leaving: withdrawal, verdict: status, own: isPrimary, ...same }): Claim => ({
      isPrimary,
      ...same,
      withdrawal,
      status,
    }),
  );

const flight = z.object({
  type: z.string(),
  target: optionalText,
  targetEndsWith: optionalText,
  grants: z.array(field.grant),
  partial: z.boolean(),
  patterns: z.array(field.grant.pick({ key: true, role: true, condition: true }).partial()).optional(),
  replaced: flag,
});

function decodeUnresolved({ partial, patterns, replaced: _, ...same }: z.infer<typeof flight>): UnresolvedClaim {
  return { ...same, patterns: patterns ?? (partial ? [{}] : []) };
}

function encodeUnresolved(claim: UnresolvedClaim): z.infer<typeof flight> {
  return { ...claim, partial: claim.patterns.length > 0 };
}

const backlogEvent = z.union([
  z.object({ manifest, time: z.number(), ...batchFields }).transform((spec): BacklogEvent => {
    return { type: 'spec', manifest: spec.manifest, time: spec.time, batch: decodeBatch(spec) };
  }),
  leaving.transform((stored): BacklogEvent => ({ type: 'delete', withdrawal: decodeWithdrawal(stored) })),
]);

const format1 = z.object({
  key: z.string(),
  family: optionalText,
  manifest,
  generation: z.number(),
  createdAt: z.number(),
  stamp: field.stamp,
  request: field.request,
  ...batchFields,
  firstStored: z.object({ at: z.number(), batch: z.string(), since: strings.optional() }).optional(),
  set: z.object({ name: z.string(), joinedIn: z.string() }).optional(),
  sets: z.array(z.object({ name: z.string(), joinedIn: z.string(), stamp: field.stamp, batch: z.string() })).optional(),
  deleted: z.boolean(),
  deletedAt: optionalNumber,
  // What `deletedAt` is made of. Without this it counts against every set.
  ends: z
    .object({
      deletedAt: optionalNumber,
      departures: z.array(z.object({ name: z.string(), time: z.number(), batch: z.string() })),
    })
    .optional(),
  goneAt: optionalNumber,
  refused: z
    .object({ manifest, stamp: field.stamp, request: field.request, set: optionalText, message: z.string() })
    .optional(),
  skipped: manifest.optional(),
  ending: leaving.extend({ unresolved: manifest.optional() }).optional(),
  backlog: z.array(backlogEvent).optional(),
  open: z.enum(['resolve', 'recheck']).optional(),
  announce: optionalNumber,
  due: optionalNumber,
  retry: z.object({ at: z.number(), attempts: z.number() }).optional(),
  resolvedGeneration: optionalNumber,
  inherits: flag,
  watches: strings,
  mode: z.enum(MODES),
  memo: field.json.optional(),
  notes: strings,
  problems: z.array(field.outcome),
  flights: z.array(flight),
  stuck: z.array(flight).optional(),
  stuckOn: strings.default([]),
  reflects: optionalText,
  release: optionalText,
  claims: z.array(claim),
  pinned: field.target.optional(),
  outputs: field.jsonObject.optional(),
  status: z.object({ outcome: field.outcome, since: z.number(), generation: z.number() }).optional(),
});

function decode(stored: z.output<typeof format1>): Resource {
  const { key, family, generation, createdAt, stamp, request, due, claims, pinned, outputs } = stored;
  const { goneAt, deleted, refused, watches, mode, memo, notes, problems, retry, flights, stuckOn } = stored;
  const living = deleted ? ({ is: 'deleting' } as const) : ({ is: 'declared', refused } as const);
  const unresolved = flights.filter((each) => !each.replaced).map(decodeUnresolved);
  const replaced = flights.filter((each) => each.replaced).map(decodeUnresolved);
  const resolved = { generation: stored.resolvedGeneration, watches, mode, memo, notes, problems, retry, stuckOn };
  const same = { family, generation, createdAt, stamp, request, due, claims, pinned, outputs };
  return {
    key,
    ...same,
    ...(stored.ends ?? { deletedAt: stored.deletedAt, departures: [] }),
    sets: stored.sets ?? (stored.set ? [{ ...stored.set, stamp, batch: request.batch }] : []),
    manifest: stored.manifest,
    status: stored.status,
    life: goneAt === undefined ? living : { is: 'gone', at: goneAt },
    batch: decodeBatch(stored),
    firstStored: stored.firstStored ?? { at: createdAt, batch: request.batch },
    inherits: stored.inherits ?? false,
    needs: stored.open ?? 'nothing',
    backlog: stored.backlog ?? firstReleaseBacklog(stored),
    unnotified: !!stored.announce,
    resolved: {
      unresolved,
      ...resolved,
      replaced,
      stuck: stored.stuck?.map(decodeUnresolved),
      reflects: stored.reflects,
      release: stored.release,
    },
  };
}

/** The first release keeps one delete with the spec that it ended, and one spec that half a batch replaced. */
function firstReleaseBacklog({ skipped, ending, deleted, gated, stamp }: z.output<typeof format1>): BacklogEvent[] {
  const spec = (held: Manifest | undefined, batch: BatchState): BacklogEvent[] =>
    held ? [{ type: 'spec', manifest: held, time: stamp.time, batch }] : [];
  const replaced = spec(skipped, { is: 'complete' });
  if (!ending) return replaced;
  const withdrawal = decodeWithdrawal({ ...ending, gated: ending.gated ?? (ending.storedAt ? undefined : gated) });
  const ended: BacklogEvent[] = [...spec(ending.unresolved, withdrawal.batch), { type: 'delete', withdrawal }];
  return deleted ? [...replaced, ...ended] : [...ended, ...replaced];
}

function encodeBacklog(backlog: BacklogEvent[]): Pick<z.input<typeof format1>, 'backlog' | 'ending' | 'skipped'> {
  const specs = backlog.filter((event) => event.type === 'spec');
  const deletion = backlog.find((event) => event.type === 'delete');
  const ended = deletion && specs.findLast((spec) => backlog.indexOf(spec) < backlog.indexOf(deletion));
  const whole = backlog.map((event) =>
    event.type === 'delete'
      ? encodeWithdrawal(event.withdrawal)
      : { manifest: event.manifest, time: event.time, ...encodeBatch(event.batch) },
  );
  return {
    backlog: specs.length > 0 ? whole : undefined,
    ending: deletion && { ...encodeWithdrawal(deletion.withdrawal), unresolved: ended?.manifest },
    skipped: specs.findLast((spec) => spec !== ended && spec.batch.is === 'complete')?.manifest,
  };
}

/** The time of the newest delete ever seen, by any set. */
export function lastEnd({ deletedAt, departures }: Pick<Resource, 'deletedAt' | 'departures'>): number | undefined {
  return departures.reduce((newest, { time }) => Math.max(newest ?? time, time), deletedAt);
}

function encodeSets({ sets, deletedAt, departures }: Resource): Partial<z.input<typeof format1>> {
  return {
    set: sets[0] && { name: sets[0].name, joinedIn: sets[0].joinedIn },
    sets: sets.length > 1 ? sets : undefined,
    deletedAt: lastEnd({ deletedAt, departures }),
    ends: departures.length > 0 ? { deletedAt, departures } : undefined,
  };
}

function encode(resource: Resource): unknown {
  const { key, life, batch, needs, backlog, unnotified, resolved, claims, departures: _, ...same } = resource;
  const { generation, unresolved, replaced, stuck, ...lastResolved } = resolved;
  const flights = [...unresolved, ...replaced.map((each) => ({ ...each, replaced: true }))];
  return {
    key,
    ...same,
    ...lastResolved,
    ...encodeSets(resource),
    ...encodeBatch(batch),
    ...encodeBacklog(backlog),
    deleted: life.is !== 'declared',
    refused: life.is === 'declared' ? life.refused : undefined,
    goneAt: life.is === 'gone' ? life.at : undefined,
    inherits: same.inherits || undefined,
    open: needs === 'nothing' ? undefined : needs,
    announce: unnotified ? 1 : undefined,
    resolvedGeneration: generation,
    flights: flights.map(encodeUnresolved),
    stuck: stuck?.map(encodeUnresolved),
    claims: claims.map(({ id, withdrawal, status, isPrimary, ...rest }) => {
      return { id, ...rest, own: isPrimary, leaving: withdrawal && encodeWithdrawal(withdrawal), verdict: status };
    }),
  } satisfies z.input<typeof format1>;
}

function needsFormat2(resource: Resource): boolean {
  const { claims, backlog, life } = resource;
  const withdrawals = [...claims, ...backlog].flatMap((each) => ('withdrawal' in each && each.withdrawal) || []);
  const refused = (life.is === 'declared' && life.refused) || [];
  return (
    resource.sets.length > 1 ||
    !mayAdopt(resource.manifest) ||
    claims.some(({ exclusive }) => exclusive) ||
    [resource, withdrawals, refused].flat().some(field.removesUndeclared)
  );
}

const decoded = format1.transform(decode);

export const resourceCodec: Codec<Resource> = {
  formats: [decoded, decoded],
  encode: (resource) => ({ format: needsFormat2(resource) ? 2 : 1, json: encode(resource) }),
};
