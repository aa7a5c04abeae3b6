import type { Sandbox } from '../../infra/local/sandbox/sandbox.js';
import type { Runtime } from '../../shared/engine/contracts/runtime.js';
import { listFindings } from '../../shared/operations/findings.js';
import { get } from '../../shared/operations/get.js';
import { readHistory } from '../../shared/operations/history.js';
import type { Installation } from '../../shared/operations/installation.js';
import type { UnreadTarget } from '../../shared/operations/unread.js';
import type { Status } from './end-state.js';
import { keyOfReported, type Reported } from './estate.js';
import { type Account, targetOf } from './undeclared.js';

// What Holdfast reports, in the checker's words.

const MOVES = ['appeared', 'disappeared', 'revoked'];

/** From `holdfast get`. */
export async function readStatuses(installation: Installation): Promise<Status[]> {
  const views = await get(installation, { withLive: false });
  return views.map(({ metadata, status: { holdfast } }) => ({
    ...holdfast,
    name: metadata.name,
    deleting: metadata.deletionTimestamp !== undefined,
  }));
}

/** From `holdfast findings` and `holdfast history`. */
export async function readAccount(runtime: Runtime, sandbox: Sandbox): Promise<Account> {
  const { findings, notCovered } = await listFindings(runtime, { includeServiceAgents: true });
  const { records } = await readHistory(runtime, { limit: Infinity });
  const keyed = <Item extends Reported>(items: Item[]) =>
    items.flatMap((item) => keyOfReported(sandbox, item).map((key) => ({ ...item, key })));
  const moves = records.filter(({ action, undeclared }) => undeclared && MOVES.includes(action)).toReversed();
  return {
    findings: keyed(findings).map(({ key, preexisting, builtIn }) => ({ key, isNew: !preexisting && !builtIn })),
    paused: notCovered.filter(({ cause }) => cause === 'it is paused').flatMap((gap) => targetOfGap(sandbox, gap)),
    records: keyed(moves).map(({ key, action }) => ({ key, arrives: action === 'appeared' })),
  };
}

/** How the keys of its grants start, which any one of them shows. */
function targetOfGap(sandbox: Sandbox, { type, target: name }: UnreadTarget): string[] {
  const grant = { role: 'any 0', member: 'user:any@example.com' };
  return keyOfReported(sandbox, { target: { type, name }, grant }).map(targetOf);
}
