import { compareText, unique } from '../collections.js';
import { describeGrant } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { originOf } from '../engine/records/common.js';
import { withRenewals } from '../engine/records/renewal.js';
import { type Claim, nameOf, RESOURCE_TAGS, resources } from '../engine/records/resource.js';
import type { OnCorrupt } from '../engine/records/table.js';
import { rfc3339 } from '../engine/timing.js';
import { describeIdentity, identityOf, type Origin, resourceKey } from '../manifest/manifest.js';
import { type HistoryRecord, readHistory } from './history.js';
import type { ResourceView } from './views.js';

export interface DescribedClaim {
  target: { type: string; name: string };
  /** None where it declares the object itself. */
  grants: { grant: string; state: 'applied' | 'not applied' | 'not checked yet' | 'withdrawn' }[];
}

/** One resource, with what the store knows around it. */
export interface Description {
  resource: ResourceView;
  /** The newest event for it. */
  lastEvent: ({ time: string } & Origin) | undefined;
  claims: DescribedClaim[];
  /** The resources that refer to it, or are in it if it is a Namespace. */
  dependents: string[];
  /** Newest first. */
  history: HistoryRecord[];
}

const RECORDS_SHOWN = 10;

export async function describe(runtime: Runtime, resource: ResourceView, onCorrupt: OnCorrupt): Promise<Description> {
  const { store } = runtime;
  const identity = identityOf(resource);
  const key = resourceKey(identity);
  const row = await resources.get(store, key);
  const [stored] = await withRenewals(store, row ? [row.value] : []);
  const watchers = await resources.all(store, { tags: [RESOURCE_TAGS.watches(key)] });
  const claims = stored?.claims ?? [];
  const history: HistoryRecord[] = [];
  for (const target of unique(claims.map((claim) => claim.target.name))) {
    const filter = { target, resource: describeIdentity(identity), limit: RECORDS_SHOWN, onCorrupt };
    history.push(...(await readHistory(runtime, filter)).records);
  }
  return {
    resource,
    lastEvent: stored && { time: rfc3339(stored.stamp.time), ...originOf(stored.request) },
    claims: claims.map(describeClaim),
    dependents: watchers
      .filter((each) => each.key !== key)
      .map(nameOf)
      .sort(),
    history: history.sort((a, b) => compareText(b.time, a.time)).slice(0, RECORDS_SHOWN),
  };
}

function describeClaim({ id, target: { type, name }, grants = [], status, withdrawal }: Claim): DescribedClaim {
  const stateOf = (key: string): DescribedClaim['grants'][number]['state'] => {
    if (withdrawal) return 'withdrawn';
    if (status?.of !== id || status.outcome.reason === 'Paused') return 'not checked yet';
    return status.unapplied.includes(key) ? 'not applied' : 'applied';
  };
  return {
    target: { type, name },
    grants: grants.map(({ grant }) => ({ grant: describeGrant(grant), state: stateOf(grant.key) })),
  };
}
