import { unique } from '../collections.js';
import { targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { originOf } from '../engine/records/common.js';
import { blockOf, type Control, controls, DEFAULT_CONTROL, readControl } from '../engine/records/control.js';
import { commitWithHistory, type HistoryEvent } from '../engine/records/history-writes.js';
import { retryOnConflict } from '../engine/records/table.js';
import { describeIdentity, type Guard, type Mode, type Origin } from '../manifest/manifest.js';
import { concerning, unseenFor } from './coverage.js';
import { asDeployed, type Installation } from './installation.js';
import { recheckMember } from './recheck-member.js';
import { type Changes, hasFailed } from './results.js';
import { principalOf } from './subjects.js';
import { requestChecks, type SyncReport, sync } from './sync.js';
import type { WaitOptions } from './wait.js';
import { type Explanation, explainPrincipal } from './why.js';

type Operator = WaitOptions & Origin;

/** The installation's mode as it is in force. */
export async function currentMode(installation: Installation): Promise<Mode> {
  return (await readControl(await asDeployed(installation))).mode;
}

/** The result of the check that follows a change of the mode or of a block. */
export type Recheck = Changes & Pick<SyncReport, 'timedOut' | 'notRead' | 'problems'>;

const NOT_CHECKED: Recheck = { changes: [], moreChanges: false, timedOut: false, notRead: [], problems: [] };

function recheckOf({ changes, moreChanges, timedOut, notRead, problems }: SyncReport): Recheck {
  return { changes, moreChanges, timedOut, notRead, problems };
}

export interface ModeReport extends Recheck {
  previous: Mode;
  /** Stricter than was asked for where the installation is observe-only. */
  mode: Mode;
}

/** Every pass obeys the new mode from its next write on. An embedded store is brought in line before this returns. */
export async function setMode(installation: Installation, mode: Mode, options: Operator): Promise<ModeReport> {
  const { runtime, embedded } = installation;
  const before = await changeControl(runtime, options, (control) =>
    control.mode === mode
      ? undefined
      : [
          { ...control, mode },
          { action: 'mode', message: `From ${control.mode} to ${mode}` },
        ],
  );
  if (!embedded) await requestChecks(runtime);
  const checked = embedded ? recheckOf(await sync(installation, options)) : NOT_CHECKED;
  return { previous: before.mode, mode: await currentMode(installation), ...checked };
}

export interface BlockReport extends Recheck, Pick<SyncReport, 'unchecked' | 'notCovered'> {
  /** None of its declared grants is known to remain. With `everywhere`: nothing is left, and all that is watched was read. */
  succeeded: boolean;
  /** Declared grants that a mode, a guard or a failure has left in place, or that could not be checked. */
  remaining: Explanation[];
  /** Grants that no manifest declares. Only a block `everywhere` removes them. */
  undeclared: Explanation[];
  /** The manifests that still declare a grant to it. */
  declaredBy: string[];
  /** Where it may hold access that Holdfast never reads. */
  unseen: string[];
}

/** Revokes a member's declared grants everywhere, and keeps them revoked whatever the manifests say. */
export async function block(
  installation: Installation,
  member: string,
  options: Operator & { reason: string; confirm?: Guard[] | undefined; everywhere?: boolean | undefined },
): Promise<BlockReport> {
  const { runtime } = installation;
  const { reason, actor, ref, confirm } = options;
  const principal = principalOf(runtime, member);
  await changeControl(runtime, options, (control) => {
    const others = control.blocks.filter((each) => each.principal !== principal);
    // Blocking again, as for a guard's confirmation, must not narrow the block.
    const everywhere = options.everywhere || blockOf(control.blocks, principal)?.everywhere;
    const blocks = [
      ...others,
      { principal, member, reason, actor, ref, confirm, everywhere, since: runtime.clock.now() },
    ];
    return [
      { ...control, blocks },
      { action: 'blocked', grant: everyGrant(member, principal), message: reason },
    ];
  });
  const checked = await recheckMember(installation, principal, { ...options, needsAll: options.everywhere });
  const problems = new Set(checked.problems);
  const left = await explainPrincipal(runtime, principal, ({ message }) => problems.add(message));
  const unread = new Set(checked.notRead.map(({ type, target }) => targetKey({ type, name: target })));
  const remaining = left.filter(
    ({ target, managed, inPlace, declaredBy, obstacle }) =>
      managed || (declaredBy.length > 0 && (inPlace || obstacle || unread.has(targetKey(target)))),
  );
  const undeclared = left.filter((each) => each.inPlace && !remaining.includes(each));
  const notCovered = await concerning(runtime, member, checked.notCovered);
  const open = options.everywhere ? [...undeclared, ...notCovered, ...checked.notRead] : [];
  const isInForce = (await currentMode(installation)) === 'enforce';
  return {
    ...recheckOf(checked),
    problems: [...problems],
    unchecked: checked.unchecked,
    remaining,
    undeclared,
    notCovered,
    declaredBy: unique(left.flatMap(({ declaredBy }) => declaredBy)),
    unseen: await unseenFor(runtime, member),
    succeeded: isInForce && remaining.length + problems.size + open.length === 0,
  };
}

export interface UnblockReport extends Recheck {
  wasBlocked: boolean;
  /** Declared grants that a failure has kept from coming back. */
  missing: Explanation[];
}

export async function unblock(installation: Installation, member: string, options: Operator): Promise<UnblockReport> {
  const { runtime } = installation;
  const principal = principalOf(runtime, member);
  const isBlocked = ({ blocks }: Control): boolean => !!blockOf(blocks, principal);
  const before = await changeControl(runtime, options, (control) => {
    const blocks = control.blocks.filter((each) => each.principal !== principal);
    return isBlocked(control)
      ? [
          { ...control, blocks },
          { action: 'unblocked', grant: everyGrant(member, principal) },
        ]
      : undefined;
  });
  if (!isBlocked(before)) return { wasBlocked: false, missing: [], ...NOT_CHECKED };
  const checked = await recheckMember(installation, principal, options);
  const failing = new Set(checked.resources.filter(hasFailed).map(describeIdentity));
  const missing = (await explainPrincipal(runtime, principal)).filter(
    ({ inPlace, declaredBy }) => !inPlace && declaredBy.some((name) => failing.has(name)),
  );
  return { wasBlocked: true, missing, ...recheckOf(checked) };
}

function everyGrant(member: string, principal: string): HistoryEvent['grant'] {
  return { key: '', role: '*', member, principal };
}

/** Returns the control as it was before. */
function changeControl(
  runtime: Runtime,
  origin: Origin,
  change: (control: Control) => [Control, Pick<HistoryEvent, 'action' | 'grant' | 'message'>] | undefined,
): Promise<Control> {
  return retryOnConflict(runtime, async () => {
    const row = await controls.get(runtime.store, DEFAULT_CONTROL.key);
    const before = row?.value ?? DEFAULT_CONTROL;
    const [after, event] = change(before) ?? [];
    if (after && event) {
      await commitWithHistory(
        runtime,
        [controls.put(after, row?.version)],
        [{ ...event, cause: 'operator', ...originOf(origin), resources: [] }],
      );
    }
    return before;
  });
}
