import type { Claimant } from '../pass/claimants.js';
import type { Pass } from '../pass/pass.js';
import { soonMs } from '../timing.js';
import { culprit, type Decision, type Seen } from './decision.js';

/** When to look again for what the last decision waits for: a back-off, an expiry, or something in flight. */
export function awaitedTimes(
  { ledger, now }: Pass,
  claimants: readonly Claimant[],
  decision: Decision,
): (number | undefined)[] {
  const obstacles = [...decision.obstacles];
  const gated = new Set(
    claimants
      .filter(({ claim }) => claim.leaving?.gated)
      .flatMap(({ claim }) => claim.grants ?? [])
      .map(({ grant }) => grant.key),
  );
  const polls = ([key, { state, reason }]: (typeof obstacles)[number]): boolean =>
    state === 'waiting' && (reason === 'Updating' || (reason === 'Held' && !gated.has(key)));
  return [
    ...new Set(decision.wakes),
    ...new Set(
      claimants.map(({ claim }) =>
        claim.expiresAt !== undefined && claim.expiresAt > now ? claim.expiresAt : undefined,
      ),
    ),
    ledger.operation || obstacles.some(polls) ? now + soonMs(ledger.attempts) : undefined,
  ];
}

/** Keeps what `get`, `why` and the history need of the live state. */
export function remember(pass: Pass, { grants }: Seen, { entries, reports, obstacles }: Decision): void {
  const { ledger } = pass;
  const known = new Set(ledger.live.map(({ key }) => key));
  const authors = new Map(ledger.addedBy);
  ledger.addedBy = grants.flatMap(({ key }): [string, string][] => {
    const author = known.has(key) ? authors.get(key) : culprit(pass.head.value.hints, key);
    return author && !entries.has(key) ? [[key, author]] : [];
  });
  ledger.live = [...grants];

  for (const [key, { reason, state, message }] of obstacles) {
    const isRefusal = state === 'stuck' && (reason === 'Held' || reason === 'ManagementConflict');
    const grant = entries.get(key)?.grant;
    if (isRefusal)
      reports.set(`${reason} ${key}`, { action: 'refused', cause: 'apply', grant, resources: [], message });
  }
  const told = new Set(pass.runtime.planning ? [] : ledger.observed);
  for (const [mark, happening] of reports) if (!told.has(mark)) pass.note(happening);
  ledger.observed = [...reports.keys()];
}
