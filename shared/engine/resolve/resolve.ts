import { compareText } from '../../collections.js';
import { internalError } from '../../errors.js';
import { digest } from '../../json.js';
import {
  ANNOTATIONS,
  annotation,
  expiryOf,
  type Manifest,
  MODES,
  type Mode,
  namespaceIdentity,
} from '../../manifest/manifest.js';
import { VERSION } from '../../version.js';
import { targetKey } from '../contracts/grant.js';
import type { ClaimDraft, Kind, Resolution } from '../contracts/kind.js';
import { statedPolicy } from '../contracts/kind.js';
import { type Outcome, Unresolved } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import { removesUndeclared } from '../records/common.js';
import { strictest } from '../records/control.js';
import { type BacklogEvent, isDeleted, type Resolved, type Resource, type Withdrawal } from '../records/resource.js';
import { kindOf } from '../records/resource-writes.js';
import { CorruptDocument } from '../records/table.js';
import { earliest, HOUR, laterMs, SECOND, soonMs } from '../timing.js';
import { claimOf, type NewClaim, withdrawnBy } from './claims.js';
import { Context, type LookUps, noLookUps, type ResolveCache } from './context.js';

/** A resource whose claims have yet to get their ids. */
export type Draft = Omit<Resource, 'claims'> & { claims: NewClaim[] };

export interface Sources {
  cache: ResolveCache;
  lookUps: LookUps;
  /** The installation's. */
  mode: Mode;
}

type Spec = Extract<BacklogEvent, { type: 'spec' }>;

const NOT_WHILE_PAUSED = new Unresolved(
  'idle',
  'Paused',
  'Paused: the cloud is not asked what its references stand for',
);

/** Works out an open resource's claims: its backlog first, then the spec in force. Nothing is stored. */
export async function resolveResource(stored: Resource, sources: Sources): Promise<Draft> {
  const { runtime } = sources.cache;
  const context = new Context(sources.cache, sources.lookUps, stored);
  try {
    const mode = await modeOf(kindOf(runtime, stored), stored, context);
    // A mode withdraws nothing, so having read the Namespace for it does not count.
    context.incomplete.clear();
    const effective = strictest(mode, sources.mode);
    if (effective === 'paused') context.lookUps = noLookUps(NOT_WHILE_PAUSED);
    context.isDeferred = mode !== 'paused' && sources.mode !== 'enforce';
    let draft: Draft = { ...stored, needs: 'nothing', backlog: [], resolved: { ...stored.resolved, mode } };
    if (stored.needs === 'recheck') draft.resolved.retry = undefined;
    if (stored.resolved.generation !== stored.generation) draft = replaced(draft);
    for (const event of stored.backlog) {
      const isSpec = event.type === 'spec';
      draft = isSpec ? await withSpec(runtime, draft, event, context) : withDelete(draft, event.withdrawal, effective);
      draft = replaced(draft);
    }
    // Only now, so that no look-up creates anything for a spec of the backlog.
    context.enforces = effective === 'enforce';
    context.awaitsResuming = mode !== 'paused' && sources.mode === 'enforce';
    const { manifest, stamp, batch } = stored;
    if (!isDeleted(stored))
      draft = await withSpec(runtime, draft, { type: 'spec', manifest, time: stamp.time, batch }, context);
    const claims = await Promise.all(draft.claims.map((claim) => followBatch(claim, stored, context)));
    const watches = [...context.watches].sort(compareText);
    const release = stored.request.prunes && !context.hasLookedUp ? VERSION : undefined;
    return { ...draft, claims, resolved: { ...draft.resolved, watches, release, generation: stored.generation } };
  } catch (error) {
    if (error instanceof CorruptDocument) return stoppedBy(runtime, stored, error);
    throw error;
  }
}

/** A resource that needs a corrupt document keeps the claims that it had, and fails alone. */
export function stoppedBy({ clock }: Runtime, stored: Resource, { message }: CorruptDocument): Resource {
  const problems: Outcome[] = [{ state: 'stuck', reason: 'UpdateFailed', message }];
  const retry = { at: clock.now() + laterMs(Infinity), attempts: 0 };
  return { ...stored, needs: 'nothing', resolved: { ...stored.resolved, unresolved: [], problems, retry } };
}

async function modeOf(kind: Kind, stored: Resource, context: Context): Promise<Mode> {
  const { manifest, resolved } = stored;
  const stated = (source: Manifest | undefined): Mode =>
    MODES.find((mode) => source && mode === annotation(source, ANNOTATIONS.mode)) ?? 'enforce';
  const { namespace: name } = manifest.metadata;
  const namespace = name === undefined ? undefined : await context.get(namespaceIdentity(name));
  // Deleting a Namespace along with its resources must not lift its mode from their deletion.
  const namespaceMode =
    isDeleted(stored) && name !== undefined && !namespace ? resolved.mode : stated(namespace?.manifest);
  return strictest(stated(manifest), namespaceMode, kind.paused?.(manifest) ? 'paused' : 'enforce');
}

/** Another event follows the spec whose claims are still unresolved. */
function replaced(draft: Draft): Draft {
  const { unresolved, replaced: earlier } = draft.resolved;
  return { ...draft, resolved: { ...draft.resolved, unresolved: [], replaced: [...earlier, ...unresolved] } };
}

/** An object that a resource makes on the side, such as a secret, goes with it whatever its policies say. */
function isByProduct({ isPrimary, grants }: NewClaim): boolean {
  return !isPrimary && !grants;
}

/** What an edit withdrew before the delete is still owed, and only what the last spec held is abandoned. */
function withDelete(draft: Draft, deletion: Withdrawal, mode: Mode): Draft {
  const claims = draft.claims.flatMap((claim): NewClaim[] => {
    const { withdrawal: earlier, expiresAt = Infinity } = claim;
    // Outside enforce mode, inherited grants never entered the ledger, so nothing is owed for them.
    if (earlier?.by === 'inheritance' && mode !== 'enforce') return [];
    if (earlier && !(earlier.by === 'delete' && isDeleted(draft))) return [claim];
    const batch = earlier?.batch.is === 'complete' ? earlier.batch : deletion.batch;
    return [
      {
        ...claim,
        withdrawal: {
          ...deletion,
          batch,
          abandon: deletion.abandon && !isByProduct(claim) && expiresAt > deletion.time,
        },
      },
    ];
  });
  const resolved = { ...draft.resolved, memo: undefined, retry: undefined, problems: [], stuckOn: [], notes: [] };
  return { ...draft, claims, resolved: { ...resolved, stuck: undefined }, pinned: undefined, outputs: undefined };
}

async function withSpec(runtime: Runtime, draft: Draft, spec: Spec, context: Context): Promise<Draft> {
  const kind = kindOf(runtime, draft);
  const now = runtime.clock.now();
  context.memo = draft.resolved.memo;
  const resolution = await resolveKind(kind, spec.manifest, context);
  if (typeof resolution === 'string') {
    runtime.log('ERROR', resolution, { event: 'error', resource: draft.key });
    const problems: Outcome[] = [{ state: 'stuck', reason: 'UpdateFailed', message: resolution }];
    return { ...draft, resolved: { ...draft.resolved, problems, retry: retryOf(draft.resolved, problems, now) } };
  }
  const previous = draft.claims.filter(({ withdrawal }) => !withdrawal);
  const terms = {
    previous,
    now,
    pinned: draft.pinned,
    expiresAt: expiryOf(spec.manifest),
    isDeferred: context.isDeferred,
    observeObjects: draft.request.observeObjects === true,
    batch: draft.request.batch,
    confirms: removesUndeclared(draft) && now < draft.stamp.published + HOUR,
  };
  const results = resolution.claims.map((each, index) => claimOf(each, index === 0, terms));
  const claims = results.flatMap(({ claim }) => claim ?? []);
  const problems = results.flatMap((result) => result.problems);

  const [first] = resolution.claims;
  const reflects = digestOf(context.incomplete);
  // A resource that it read, and that an incomplete batch has changed since it last resolved. That batch is the cause.
  const [other] = reflects === draft.resolved.reflects ? [] : context.incomplete.values();
  const withdrawalOf = (claim: NewClaim, isEdited: boolean): Withdrawal => {
    const { grants, may, target } = claim;
    const successor =
      resolution.claims.find(({ type }) => type === target.type) ?? (claim.isPrimary ? first : undefined);
    const keepsObject = !grants && statedPolicy(kind, spec.manifest) === 'abandon';
    const abandon = !isByProduct(claim) && (keepsObject || !may.revokeOnEdit || successor?.may?.revokeOnEdit === false);
    return { by: 'edit', abandon, ...causeOf(draft, spec, isEdited ? undefined : { now, other }) };
  };
  // Until every member resolves, any of what upstream applied may be what one of them stands for.
  const inherits = draft.inherits && problems.length === 0 && spec.manifest === draft.manifest;
  const withdrawn = [
    ...draft.claims.filter(({ withdrawal }) => withdrawal),
    ...withdrawnBy(previous, claims, withdrawalOf),
    ...(inherits ? inheritedClaims(first, claims, withdrawalOf) : []),
  ];
  const primaryTarget = (among: NewClaim[]): string =>
    among.flatMap(({ isPrimary, target }) => (isPrimary ? targetKey(target) : [])).join();
  return {
    ...draft,
    claims: [...claims, ...withdrawn],
    inherits: draft.inherits && !inherits,
    outputs: primaryTarget(previous) === primaryTarget(claims) ? draft.outputs : undefined,
    resolved: {
      ...draft.resolved,
      problems,
      unresolved: results.flatMap(({ unresolved }) => unresolved ?? []),
      stuck: problems.length > 0 ? results.flatMap(({ stuck }) => stuck ?? []) : undefined,
      stuckOn: resolution.claims.flatMap(({ type, target }) =>
        target instanceof Unresolved && target.state === 'stuck' ? type : [],
      ),
      reflects: results.some(({ isOutdated }) => isOutdated) ? draft.resolved.reflects : reflects,
      memo: resolution.memo,
      notes: resolution.notes ?? [],
      retry: retryOf(draft.resolved, problems, now, resolution.refreshSeconds),
    },
  };
}

function digestOf(changed: ReadonlyMap<string, Resource>): string | undefined {
  const versions = [...changed.values()].map(({ key, generation }) => `${key} ${generation}`);
  return versions.length > 0 ? digest(versions.sort(compareText)) : undefined;
}

/** A withdrawal belongs to the event that caused it: the spec's own, unless it comes of something that the spec reads. */
function causeOf(
  { request }: Draft,
  { time, batch }: Spec,
  indirect: { now: number; other: Resource | undefined } | undefined,
): Pick<Withdrawal, 'request' | 'time' | 'batch'> {
  if (!indirect || batch.is === 'incomplete') return { request, time, batch };
  const { now, other } = indirect;
  if (!other) return { request, time, batch: { is: 'complete', since: now } };
  return { request: other.request, time: now, batch: { is: 'incomplete', through: other.key } };
}

/** Copies the batch's state from the resource that caused a withdrawal, unless a later complete event supersedes it. */
async function followBatch(claim: NewClaim, stored: Resource, context: Context): Promise<NewClaim> {
  const { withdrawal } = claim;
  if (withdrawal?.batch.is !== 'incomplete') return claim;
  const { through } = withdrawal.batch;
  const isSuperseded = stored.batch.is === 'complete' && (stored.batch.since ?? 0) > withdrawal.time;
  const { request, batch } = (through && !isSuperseded && (await context.resource(through))) || stored;
  const followed = batch.is === 'complete' ? batch : { ...batch, through };
  return { ...claim, withdrawal: { ...withdrawal, request, batch: followed } };
}

/** A kind that throws fails alone, with this message. A store that throws fails everything, so the resource stays open. */
async function resolveKind(kind: Kind, manifest: Manifest, context: Context): Promise<Resolution | string> {
  try {
    return (await kind.resolve?.(manifest, context)) ?? { claims: [] };
  } catch (error) {
    if (context.storeFailed) throw error;
    return internalError(error);
  }
}

/** What upstream applied leaves like any withdrawal: the ledger inherits it, and revokes what nobody declares. */
function inheritedClaims(
  first: ClaimDraft | undefined,
  claims: NewClaim[],
  withdrawalOf: (claim: NewClaim, isEdited: boolean) => Withdrawal,
): NewClaim[] {
  const primary = claims.find((claim) => claim.isPrimary);
  const declared = new Set(primary?.grants?.map(({ grant }) => grant.key));
  const grants = (first?.inherited ?? []).filter(({ key }) => !declared.has(key)).map((grant) => ({ slot: '', grant }));
  return primary && grants.length > 0
    ? [{ ...primary, grants, withdrawal: { ...withdrawalOf(primary, true), by: 'inheritance' } }]
    : [];
}

export function retryOf(
  { retry }: Resolved,
  problems: Outcome[],
  now: number,
  refreshSeconds?: number,
): Resolved['retry'] {
  const attempts = problems.length === 0 ? 0 : (retry?.attempts ?? 0);
  const delays = problems.map(({ state }) => (state === 'waiting' ? soonMs(attempts) : laterMs(attempts)));
  const delay = earliest(...new Set(delays), refreshSeconds ? refreshSeconds * SECOND : undefined);
  return delay === undefined ? undefined : { at: now + delay, attempts: attempts + 1 };
}
