import { unique, uniqueBy } from '../collections.js';
import { type Grant, targetKey } from '../engine/contracts/grant.js';
import { DELETING, type Outcome, UPDATING } from '../engine/contracts/outcome.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { readControl, strictest } from '../engine/records/control.js';
import { ledgers } from '../engine/records/ledger.js';
import { isDeleted, type Resource, setNames } from '../engine/records/resource.js';
import { kindOf } from '../engine/records/resource-writes.js';
import type { OnCorrupt } from '../engine/records/table.js';
import { earliest, rfc3339 } from '../engine/timing.js';
import type { JsonObject } from '../json.js';
import { classOf } from '../manifest/catalogue.js';
import type { Manifest, Metadata, Mode } from '../manifest/manifest.js';

/** A resource as `get` prints it: its manifest, with upstream's status and Holdfast's own under `status.holdfast`. */
export interface ResourceView extends Manifest {
  metadata: Metadata & { generation: number; creationTimestamp: string; deletionTimestamp?: string | undefined };
  status: JsonObject & { holdfast: Summary };
}

export type Summary = Pick<Outcome, 'state' | 'reason' | 'message'> & {
  class: 'grant' | 'object' | 'pointer';
  /** The strictest of its own, its Namespace's and the installation's; `observe` for an object that is only observed. */
  mode: Mode;
  /** The first of `sets`. */
  set?: string;
  sets?: string[];
  targets: string[];
  /** RFC 3339. */
  expiresAt?: string;
  notes: string[];
};

/** How the stored spec stands. It is in progress until its targets have answered. */
export function currentOutcome({ status, generation, life }: Resource): Outcome {
  if (status?.generation === generation) return status.outcome;
  return life.is === 'declared' ? UPDATING : DELETING;
}

const ONLY_OBSERVED =
  'Only observed (--objects=observe): Holdfast looks it up for references, and does not create, compare, change or delete it';

function isObservedObject({ request, claims }: Resource): boolean {
  return (
    request.observeObjects === true &&
    claims.some(({ isPrimary, grants, withdrawal }) => isPrimary && !grants && !withdrawal)
  );
}

export function notesOf(resource: Resource): string[] {
  const { resolved, claims } = resource;
  const observed = isObservedObject(resource) ? [ONLY_OBSERVED] : [];
  return unique([...observed, ...resolved.notes, ...claims.flatMap(({ status }) => status?.notes ?? [])]);
}

/** Without `withLive`, no ledger is read and statuses lack the grants of others on the target. */
export async function viewsOf(
  runtime: Runtime,
  list: readonly Resource[],
  withLive = true,
  onCorrupt?: OnCorrupt,
): Promise<ResourceView[]> {
  const { mode } = await readControl(runtime);
  const keys = withLive ? unique(list.flatMap((resource) => grantTarget(resource) ?? [])) : [];
  const rows = await ledgers.getMany(runtime.store, keys, onCorrupt);
  const live = new Map(keys.map((key, index) => [key, rows[index]?.value.live]));
  return list.map((resource) => viewOf(runtime, resource, mode, live.get(grantTarget(resource) ?? '') ?? []));
}

function grantTarget({ claims }: Resource): string | undefined {
  const claim = claims.find(({ isPrimary, grants }) => isPrimary && grants);
  return claim && targetKey(claim.target);
}

function viewOf(runtime: Runtime, resource: Resource, installation: Mode, live: Grant[]): ResourceView {
  const { manifest, claims, generation, status, outputs, stamp } = resource;
  const deleted = isDeleted(resource);
  const kind = kindOf(runtime, resource);
  const outcome = currentOutcome(resource);
  const upstream = kind.status({
    manifest,
    outcome,
    outputs,
    live,
    deleting: deleted,
    observedGeneration: status?.generation,
    lastTransitionTime: rfc3339(status?.generation === generation ? status.since : stamp.published),
    applied: appliedGrants(resource),
  });
  const expiresAt = earliest(...claims.map((claim) => (claim.withdrawal ? undefined : claim.expiresAt)));
  const holdfast: Summary = {
    ...outcome,
    class: classOf(kind, resource.manifest.spec),
    mode: strictest(resource.resolved.mode, installation, isObservedObject(resource) ? 'observe' : 'enforce'),
    set: resource.sets[0]?.name,
    sets: resource.sets.length > 0 ? setNames(resource) : undefined,
    targets: unique(claims.map(({ target }) => target.name)),
    expiresAt: expiresAt === undefined ? undefined : rfc3339(expiresAt),
    notes: notesOf(resource),
  };
  const deletionTimestamp = deleted ? rfc3339(stamp.time) : undefined;
  const metadata = {
    ...manifest.metadata,
    generation,
    creationTimestamp: rfc3339(resource.createdAt),
    deletionTimestamp,
  };
  return { ...manifest, metadata, status: { ...upstream, holdfast } };
}

/** What the ledgers hold for it, including what it has withdrawn and they have yet to revoke. */
function appliedGrants({ claims }: Resource): Grant[] {
  const held = claims.flatMap(({ grants = [], status, withdrawal }) => {
    const unapplied = new Set(status?.unapplied);
    return status || withdrawal ? grants.map(({ grant }) => grant).filter(({ key }) => !unapplied.has(key)) : [];
  });
  // A key is unique only on its target, and one manifest may put several users in a group.
  return uniqueBy(held, ({ key, principal }) => `${key} ${principal}`);
}
