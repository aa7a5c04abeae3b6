import { targetKey } from '../../contracts/grant.js';
import { enqueueTargets } from '../../enqueue.js';
import { unwatchWrites, watchTargets } from '../../records/watch-writes.js';
import { PROPAGATION_MS } from '../../timing.js';
import type { Claimant } from '../claimants.js';
import type { Observation } from '../model.js';
import type { Pass } from '../pass.js';
import { intervalOf } from '../status.js';

/** What belongs to an object is watched from when that exists, for as long as it is declared. */
export async function watchParts(
  pass: Pass,
  claimants: readonly Claimant[],
  observation: Observation<unknown>,
): Promise<void> {
  const { runtime, driver, lease } = pass;
  const { key, target, object } = lease.ledger;
  const declaring = claimants.filter(({ claim }) => !claim.withdrawal);
  const specs = declaring.map(({ claim }) => claim.spec ?? {});
  // A target that has neither a ledger nor a claim has no address yet.
  const isKnown = !target.provisional && (claimants.length > 0 || !lease.isNew);
  const all = driver.holds === 'object' && isKnown ? (driver.parts?.(target, specs) ?? []) : [];
  const parts = all.filter(({ isDeclared }) => declaring.length > 0 && !isDeclared);
  const ended = all.filter((part) => !parts.includes(part)).map((part) => targetKey(part.target));
  await endWatches(pass, ended);
  if (parts.length === 0) return;
  if (!('live' in observation && observation.live) && object?.state !== 'unconfirmed') return;
  const by = { name: key, intervalMs: intervalOf(declaring, false) };
  const isJustMade = runtime.clock.now() < (object?.createdAt ?? -Infinity) + PROPAGATION_MS;
  const watches = parts.map((part) => ({ ...part, by, newAfter: isJustMade && !part.hasDefaults ? 0 : undefined }));
  await watchTargets(runtime, watches);
}

/** In a commit of the lease, so that a worker that has stalled cannot end a watch that a later pass has begun. */
async function endWatches({ runtime, lease }: Pass, keys: readonly string[]): Promise<void> {
  let changes = await unwatchWrites(runtime, lease.ledger.key, keys);
  if (changes.writes.length === 0) return;
  await lease.renew(async (again) => {
    if (again) changes = await unwatchWrites(runtime, lease.ledger.key, keys);
    return changes.writes;
  });
  await enqueueTargets(runtime, changes.ended);
}
