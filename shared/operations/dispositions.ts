import { chunk } from '../collections.js';
import type { Grant, Target } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { enqueueTargets } from '../engine/enqueue.js';
import { blockOf, readControl } from '../engine/records/control.js';
import type { Disposition, Finding } from '../engine/records/findings.js';
import { commitWithHistory, type HistoryRecord } from '../engine/records/history-writes.js';
import { type Ledger, ledgers } from '../engine/records/ledger.js';
import { awake, requested, type Schedule, schedules } from '../engine/records/schedule.js';
import { type OnCorrupt, skipCorrupt } from '../engine/records/table.js';
import { MINUTE, newId, SECOND } from '../engine/timing.js';
import { UserError } from '../errors.js';
import type { Guard, Origin } from '../manifest/manifest.js';
import { concerning, gapOfLedger, notCovered, SCOPE, unseenFor } from './coverage.js';
import { type FindingView, listFindings } from './findings.js';
import { asDeployed, type Installation } from './installation.js';
import { type Changes, changesSince } from './results.js';
import { isNamed, principalOf, requireTargetNames, targetNamesOf, watchOwnTargets } from './subjects.js';
import { Checks, stillUnchecked } from './sync.js';
import type { UnreadTarget } from './unread.js';
import { type Progress, type WaitOptions, waitUntil } from './wait.js';
import { type Explanation, explain } from './why.js';

// `accept` and `revoke`. Each reads the targets, and then leaves its request on their schedules for a pass to carry out.

/** How long a request to revoke stands. After that it lapses, so that no grant goes long after the command said that it stayed. */
const REVOCATION_MS = 10 * MINUTE;
const STALL_MS = 15 * SECOND;

export interface Selection {
  member: string;
  on?: string | undefined;
  role?: string | undefined;
}

interface Terms extends WaitOptions, Origin {
  reason: string;
}

type Matches = (target: Target, grant: Grant) => boolean;

/** A grant that has no member, such as a firewall rule, is named by its target. */
async function matcherOf(
  runtime: Runtime,
  { member, on, role }: Selection,
): Promise<{ names?: string[]; matches: Matches }> {
  const holders = await targetNamesOf(runtime, member);
  const principal = holders.length > 0 ? runtime.registry.principal(member) : principalOf(runtime, member);
  const names = on === undefined ? undefined : await requireTargetNames(runtime, on);
  const matches: Matches = (target, grant) =>
    (!names || isNamed(target, names)) &&
    (role === undefined || [grant.role, grant.key].some((each) => each.toLowerCase() === role.toLowerCase())) &&
    (grant.principal === undefined ? isNamed(target, holders) : grant.principal === principal);
  return names ? { names, matches } : { matches };
}

async function ledgersWhere({ store }: Runtime, isWanted: (ledger: Ledger) => boolean): Promise<Ledger[]> {
  const found: Ledger[] = [];
  for await (const page of ledgers.pages(store, { limit: 200 }))
    found.push(...page.map(({ value }) => value).filter(isWanted));
  return found;
}

function findingsIn({ target, review }: Ledger, matches: Matches): Finding[] {
  return [...(review?.findings.values() ?? [])].filter(({ grant }) => matches(target, grant));
}

/** Has these targets passed over at once, each with the request that is given for it, and waits for that. */
async function passOver(
  installation: Installation,
  targets: readonly Ledger[],
  options: WaitOptions,
  request?: { disposition: Disposition; matches: Matches },
): Promise<boolean> {
  const { runtime } = installation;
  let waiting: Schedule[] = [];
  for (const ledger of targets) {
    const at = runtime.clock.now();
    const keys = request ? findingsIn(ledger, request.matches).map(({ grant }) => grant.key) : [];
    const asked = request ? [{ id: newId(runtime), at, keys, disposition: request.disposition }] : [];
    const after = await schedules.update(runtime, ledger.key, (stored) => {
      const requests = [...(stored?.requests ?? []), ...asked];
      return (
        stored && awake(runtime, { ...requested(stored, at), requests: requests.length > 0 ? requests : undefined })
      );
    });
    if (after) waiting.push({ ...after, asked: after.asked - 1 });
  }
  await enqueueTargets(runtime, waiting);
  const isUnderWay = ({ state, obstacle }: Finding): boolean => state.is === 'revoking' && !obstacle;
  const check = async (): Promise<Progress | undefined> => {
    waiting = await stillUnchecked(runtime, waiting);
    const rows = await ledgers.getMany(runtime.store, request ? targets.map(({ key }) => key) : [], skipCorrupt);
    const busy = rows.filter((row) => row && request && findingsIn(row.value, request.matches).some(isUnderWay));
    const left = Math.max(waiting.length, busy.length);
    return left === 0 ? undefined : { done: targets.length - left, total: targets.length, unit: 'targets' };
  };
  return waitUntil(installation, { ...options, stallMs: STALL_MS }, check);
}

export interface AcceptReport {
  /** The target was read, and every finding that matches is accepted. */
  succeeded: boolean;
  accepted: FindingView[];
  notCovered: UnreadTarget[];
}

/** Marks the matching findings that are there now as known. */
export async function accept(
  installation: Installation,
  selection: Selection & { on: string },
  terms: Terms & { until?: number | undefined },
): Promise<AcceptReport> {
  const { runtime } = installation;
  const { reason, actor, ref, until } = terms;
  const { names = [], matches } = await matcherOf(runtime, selection);
  const principal = runtime.registry.principal(selection.member);
  const block = blockOf((await readControl(runtime)).blocks, principal);
  if (block)
    throw new UserError(`${block.member} is blocked, which no acceptance outranks. Run holdfast unblock first.`);
  if ((until ?? Infinity) <= runtime.clock.now()) throw new UserError('--until has passed already; give a later time.');

  const onTarget = (): Promise<Ledger[]> => ledgersWhere(runtime, ({ target }) => isNamed(target, names));
  const isRead = await passOver(installation, await onTarget(), terms);
  const parts = await onTarget();
  const holding = parts.filter((ledger) => findingsIn(ledger, matches).length > 0);
  const [gap] = (holding.length > 0 ? holding : parts).flatMap((ledger) => gapOfLedger(ledger) ?? []);
  if (gap || !isRead) {
    throw new UserError(
      `${selection.on} was not read (${gap?.cause ?? 'the wait ended first'}), so nothing was accepted. Run the command again once it can be.`,
    );
  }
  if (holding.length === 0) {
    throw new UserError(
      `No such finding is on ${selection.on}, so nothing was accepted. To list them, run: holdfast findings --target ${selection.on}`,
    );
  }
  const disposition = { is: 'accepted', reason, actor, until } as const;
  const events = holding.flatMap((ledger) =>
    findingsIn(ledger, matches).map(({ grant }) => ({
      grant,
      target: ledger.target,
      actor,
      reason,
      ref,
      message: reason,
    })),
  );
  for (const some of chunk(events, 500)) {
    const common = { action: 'accepted', cause: 'operator', undeclared: true } as const;
    await commitWithHistory(
      runtime,
      [],
      some.map((event) => ({ ...event, ...common, resources: [] })),
    );
  }
  const isDone = await passOver(installation, holding, terms, { disposition, matches });
  const after = await listFindings(runtime, { target: selection.on, includeServiceAgents: true });
  const isMeant = ({ target, grant }: FindingView): boolean =>
    events.some(
      (each) =>
        each.target.type === target.type && each.grant.role === grant.role && each.grant.member === grant.member,
    );
  const meant = after.findings.filter(isMeant);
  return {
    succeeded: isDone && meant.every(({ accepted }) => accepted),
    accepted: meant.filter(({ accepted }) => accepted),
    notCovered: after.notCovered.filter(({ type }) => type !== SCOPE),
  };
}

export interface RevokeReport extends Changes {
  /** Nothing that matches is left, and all that is watched was read. */
  succeeded: boolean;
  timedOut: boolean;
  /** Each with its manifests or its obstacle. */
  left: Explanation[];
  notCovered: UnreadTarget[];
  /** Where the member may hold access that Holdfast never reads. */
  unseen: string[];
}

/** Removes undeclared grants, once. What the store knows of goes first, and then every target is read for more. */
export async function revoke(
  installation: Installation,
  selection: Selection,
  terms: Terms & { confirm?: Guard[] | undefined },
): Promise<RevokeReport> {
  const { runtime } = installation;
  const { reason, actor, ref, confirm } = terms;
  const { names, matches } = await matcherOf(runtime, selection);
  const { mode } = await readControl(await asDeployed(installation));
  if (mode !== 'enforce')
    throw new UserError(`The mode is ${mode}, so nothing was revoked. Run holdfast mode enforce first.`);
  const began = runtime.clock.now();
  const tried = new Set<string>();
  const removeKnown = async (): Promise<boolean> => {
    const untried = (ledger: Ledger): string[] =>
      findingsIn(ledger, matches)
        .map(({ grant }) => `${ledger.key} ${grant.key}`)
        .filter((id) => !tried.has(id));
    const holding = await ledgersWhere(runtime, (ledger) => untried(ledger).length > 0);
    for (const id of holding.flatMap(untried)) tried.add(id);
    const until = runtime.clock.now() + REVOCATION_MS;
    const disposition = {
      is: 'revoking',
      reason,
      actor,
      ref,
      confirm,
      until,
      namesRole: selection.role !== undefined,
    } as const;
    return passOver(installation, holding, terms, { disposition, matches });
  };
  const onTarget = (): Promise<Ledger[]> => ledgersWhere(runtime, ({ target }) => isNamed(target, names ?? []));

  const steps = [await removeKnown()];
  const known = await onTarget();
  // A scan may find a part of the target that was empty until now.
  const isEnough = known.length > 0 && runtime.registry.principal(selection.on ?? '') === undefined;
  steps.push(isEnough ? await passOver(installation, known, terms) : await checkAll(installation, selection, terms));
  steps.push(await removeKnown());
  if (names && (await onTarget()).length === 0)
    throw new UserError(
      `${selection.on} holds no grant that Holdfast has seen. If it is not watched, run holdfast watch for its scope.`,
    );

  const gaps: UnreadTarget[] = [];
  const onCorrupt: OnCorrupt = ({ path, message }) => gaps.push({ type: 'document', target: path, cause: message });
  const left = (await explain(runtime, matches, onCorrupt)).filter(({ inPlace }) => inPlace);
  const matters = ({ type, target }: UnreadTarget): boolean =>
    !names || (type !== SCOPE && isNamed({ name: target }, names));
  gaps.push(...(await concerning(runtime, selection.member, (await notCovered(runtime)).filter(matters))));
  // If the member is also blocked, the history gives the block as the cause of a removal that this command set off.
  const principal = runtime.registry.principal(selection.member);
  const isOwn = ({ action, cause, grant }: HistoryRecord): boolean =>
    action === 'revoked' &&
    (cause === 'operator' || (cause === 'block' && runtime.registry.principal(grant?.member ?? '') === principal));
  return {
    ...(await changesSince(installation, began, isOwn)),
    left,
    notCovered: gaps,
    unseen: await unseenFor(runtime, selection.member),
    timedOut: steps.includes(false),
    succeeded: !steps.includes(false) && left.length + gaps.length === 0,
  };
}

async function checkAll(installation: Installation, { member }: Selection, options: WaitOptions): Promise<boolean> {
  const { runtime } = installation;
  const checks = await Checks.request(installation, await watchOwnTargets(runtime, runtime.registry.principal(member)));
  return waitUntil(installation, options, () => checks.progress());
}
