import { listSome, unique } from '../../collections.js';
import { identityOf, NOT_PRUNED, type ResourceEvent, resourceKey, successorOf } from '../../manifest/manifest.js';
import type { Runtime } from '../contracts/runtime.js';
import { type Batch, type Prune, prunes } from '../records/batch.js';
import { compareStamps, originOf } from '../records/common.js';
import { commitWithHistory } from '../records/history-writes.js';
import { type Renewal, updateWithRenewals, withRenewals } from '../records/renewal.js';
import { isDeleted, nameOf, RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { kindOf } from '../records/resource-writes.js';
import { admitDelete } from './admit.js';
import { membershipIn, stampIn } from './membership.js';
import { dropOlderRenewals } from './renew.js';

const GUARDED_SET_SIZE = 10;

/** The resource as the prune leaves it, if that is newer than the set's hold: deleted, or held by other sets alone. */
export function pruned(runtime: Runtime, stored: Resource | undefined, prune: Prune | undefined): Resource | undefined {
  if (!stored || !prune || !isPrunedBy(stored, prune)) return undefined;
  const { key: set, stamp, request } = prune;
  const { apiVersion, kind, metadata } = stored.manifest;
  const manifest = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace }, spec: {} };
  const arrival = { key: stored.key, kind: kindOf(runtime, stored), family: stored.family, now: runtime.clock.now() };
  return admitDelete(stored, { ...arrival, manifest, stamp, request, set }).resource;
}

function isOlder(resource: Resource, { key, stamp }: Prune): boolean {
  const held = stampIn(resource, key);
  return held !== undefined && compareStamps(held, stamp) < 0;
}

function isPrunedBy(resource: Resource, prune: Prune): boolean {
  return isOlder(resource, prune) && !prune.spared?.includes(resource.key);
}

/** A manifest that turns into a skipped one is no removal: the members of the set that the event may mean by those. */
export async function sparedBy(
  { store }: Runtime,
  { type, set, skipped, resources: own }: ResourceEvent,
): Promise<Resource[]> {
  if (type === 'delete' || set === undefined || !skipped?.length) return [];
  const declared = new Set(own.map(identityOf).map(resourceKey));
  const members = await resources.all(store, { tags: [RESOURCE_TAGS.set(set)] });
  return members.filter(
    (each) => !isDeleted(each) && !declared.has(each.key) && successorOf(each.manifest.metadata, skipped),
  );
}

/** Deletes what a complete batch left out of its set, or says why it does not. */
export async function pruneSet(
  runtime: Runtime,
  batch: Batch,
  renewals: readonly Renewal[],
): Promise<{ changed: Resource[]; refusal?: string }> {
  const { set, parts, request } = batch;
  const [stamp] = parts.map((part) => part.stamp).sort(compareStamps);
  if (set === undefined || !stamp || !parts.some((part) => part.prune)) return { changed: [] };
  const spared = parts.flatMap((part) => part.spared ?? []);
  const renewed = unique(renewals.flatMap(({ generations }) => Object.keys(generations)));
  const prune: Prune = { key: set, stamp, request, spared: spared[0] ? spared : undefined, renews: renewed.length > 0 };
  const refusal =
    unsound(batch) ??
    (await lacksRenewal(runtime, batch, prune, renewals)) ??
    (await tooLarge(runtime, batch, prune, renewed));
  if (refusal) return { changed: [], refusal: `Nothing was pruned from the set "${set}": ${refusal}` };

  // Recorded before the set is listed, so that a late arrival is either listed here or sees the record.
  await prunes.update(runtime, set, (stored) =>
    stored && compareStamps(stored.stamp, stamp) >= 0 ? undefined : prune,
  );
  const missing = await missingFrom(runtime, prune, renewed);
  const kept = missing.filter((member) => !isPrunedBy(member, prune)).map(nameOf);
  if (kept.length > 0) {
    await commitWithHistory(
      runtime,
      [],
      [{ action: 'refused', cause: 'delete', resources: kept, ...originOf(request), message: NOT_PRUNED }],
    );
  }
  const keys = missing.map(({ key }) => key);
  const changed = await updateWithRenewals(runtime, keys, { change: (stored) => pruned(runtime, stored, prune) });
  await dropOlderRenewals(runtime, prune);
  return { changed };
}

/** The members of the set that no event as new as the prune has declared. */
async function missingFrom({ store }: Runtime, prune: Prune, renewed: readonly string[]): Promise<Resource[]> {
  const tags = [RESOURCE_TAGS.set(prune.key)];
  const others = { tags, except: renewed, exceptTag: RESOURCE_TAGS.batch(prune.request.batch) };
  const older = await resources.flatMap(store, others, (member) => (isOlder(member, prune) ? [member] : []));
  return (await withRenewals(store, older)).filter((member) => isOlder(member, prune));
}

/** Why the batch cannot be taken for all that its set declares. */
function unsound({ set, parts }: Batch): string | undefined {
  if (parts.some(({ problems }) => problems.length > 0))
    return 'the batch holds a resource that was refused. Correct it and apply again.';
  if (parts.every((part) => part.resources === 0 && !part.empties))
    return `the batch is empty. To empty the set, run: holdfast delete --set ${set}`;
  return undefined;
}

/** The members of a renewal that was dropped as corrupt would seem to be missing. A later prune drops one harmlessly. */
async function lacksRenewal(
  { store }: Runtime,
  { parts }: Batch,
  prune: Prune,
  renewals: readonly Renewal[],
): Promise<string | undefined> {
  if (parts.every(({ renews, stamp }) => !renews || renewals.some((each) => each.stamp.id === stamp.id)))
    return undefined;
  const last = (await prunes.get(store, prune.key))?.value;
  if (last && compareStamps(last.stamp, prune.stamp) > 0) return undefined;
  return 'the record of what the batch left unchanged has been dropped. Apply again.';
}

/** Deleting more than half of a set needs a confirmation. A prune that has begun has passed this already. */
async function tooLarge(
  runtime: Runtime,
  batch: Batch,
  prune: Prune,
  renewed: readonly string[],
): Promise<string | undefined> {
  const { store } = runtime;
  const set = prune.key;
  if (batch.request.confirm?.includes('mass-prune')) return undefined;
  if ((await prunes.get(store, set))?.value.request.batch === batch.key) return undefined;
  const wasHeld = (member: Resource): boolean =>
    !isDeleted(member) && membershipIn(member, set)?.joinedIn !== batch.key;
  const going = (await missingFrom(runtime, prune, renewed))
    .filter((member) => wasHeld(member) && isPrunedBy(member, prune) && member.sets.length === 1)
    .map(nameOf);
  if (going.length <= renewed.length) return undefined;
  const held = await resources.flatMap(store, { tags: [RESOURCE_TAGS.set(set)] }, (member) =>
    wasHeld(member) ? [member.key] : [],
  );
  if (held.length < GUARDED_SET_SIZE || going.length <= held.length / 2) return undefined;
  return `that would delete ${going.length} of its ${held.length} resources (${listSome(going)}). If that is meant, ${batch.parts[0]?.empties ? 'delete' : 'apply'} again with --allow-mass-prune.`;
}
