import pLimit from 'p-limit';
import { once, unique } from '../../collections.js';
import { digest, type Json } from '../../json.js';
import {
  type Call,
  CloudError,
  type GuardedRemoval,
  isTransient,
  mayHaveLanded,
  type Operation,
} from '../contracts/driver.js';
import { type Grant, grantFingerprint } from '../contracts/grant.js';
import { ledgers, type StoredOperation } from '../records/ledger.js';
import { isDeleted, RESOURCE_TAGS, resources } from '../records/resource.js';
import { skipCorrupt } from '../records/table.js';
import { PROPAGATION_MS } from '../timing.js';
import { type Assessed, Assessor, type Freshness } from './assess.js';
import type { Claimant } from './claimants.js';
import { awaitedContainer } from './container.js';
import type { CloudWrite, Model, Observation, TargetError } from './model.js';
import type { Pass } from './pass.js';

// The steps of the loop that reach the cloud.

const POLL_MS = 100;
const QUICK_POLLING_MS = 1500;
const MAX_FAILED_POLLS = 3;
const CONCURRENT_ASSESSMENTS = 4;

type Reader<Live> = Pick<Model<Live, CloudWrite, unknown, unknown>, 'read' | 'narrow' | 'guard'>;
export type Result<Answer> = { answer: Answer | undefined } | CloudError | 'running';

async function read<Live>(
  pass: Pass,
  model: Reader<Live>,
  address: Json,
  { uses = [], shared }: { uses?: string[]; shared?: Call['shared'] | undefined },
): Promise<Observation<Live>> {
  const at = pass.runtime.clock.now();
  const live = await pass.call((call) => model.read(address, call), { shared });
  if (live instanceof CloudError) return { is: 'failed', at, ...(await targetError(pass, live, uses)) };
  return { is: 'read', live: model.narrow ? await model.narrow(live, pass.runtime.store) : live, at };
}

/** Reads as the last pass did, and shares that read within a read group. */
export function observeAgain<Live>(pass: Pass, model: Reader<Live>): Promise<Observation<Live>> {
  const { sharedReads: reads, lease } = pass;
  const shared =
    reads && (<Answer>(key: string, run: () => Promise<Answer>) => once(reads, key, run) as Promise<Answer>);
  return read(pass, model, lease.ledger.target.address, { shared });
}

/**
 * Reads by the claimants' connection settings, oldest first, or with no claimant by the recorded ones. One claimant's
 * bad credentials do not keep the others from their target.
 */
export async function observe<Live>(
  pass: Pass,
  model: Reader<Live>,
  claimants: readonly Claimant[],
): Promise<Observation<Live>> {
  const claims = claimants.map(({ claim }) => claim).sort((a, b) => Number(!!a.withdrawal) - Number(!!b.withdrawal));
  const targets = new Map<string, Claimant['claim']['target']>();
  for (const { target } of claims) once(targets, digest(target.address), () => target);
  const uses = claims.flatMap((claim) => claim.uses);
  let denied: Observation<Live> | undefined;
  for (const target of targets.values()) {
    const observation = await read(pass, model, target.address, { uses });
    if (observation.is !== 'failed' || observation.error.failure !== 'denied') {
      pass.lease.update({ target });
      return observation;
    }
    denied ??= observation;
  }
  return denied ?? read(pass, model, pass.lease.ledger.target.address, {});
}

export async function askGuards<Live>(
  pass: Pass,
  model: Reader<Live>,
  observation: Observation<Live>,
  remove: Grant[],
): Promise<GuardedRemoval[] | TargetError> {
  if (!('live' in observation)) return [];
  const { address } = pass.lease.ledger.target;
  const ask = async (call: Call): Promise<GuardedRemoval[]> =>
    (await model.guard?.(address, observation.live, remove, call)) ?? [];
  const guarded = await pass.call(ask, { local: true });
  return guarded instanceof CloudError ? targetError(pass, guarded, []) : guarded;
}

/** Has the driver judge findings, which may take reading the roles and documents that they name. */
export async function assess(
  { runtime, driver, lease, call }: Pass,
  grants: readonly { grant: Grant; freshness: Freshness }[],
): Promise<[string, Assessed][]> {
  const assessor = new Assessor(runtime, (run) => call(run));
  return pLimit(CONCURRENT_ASSESSMENTS).map(grants, async ({ grant, freshness }) => {
    const assessment =
      driver.holds === 'grants' ? await assessor.assess(driver, lease.ledger.target, grant, freshness) : {};
    return [grantFingerprint(grant), { assessment, freshness }];
  });
}

/** Makes the write whose intent has been recorded. An operation that it starts is stored before it is polled. */
export async function send<W extends CloudWrite, Answer>(
  pass: Pass,
  model: Pick<Model<unknown, W, Answer, unknown>, 'write'>,
  write: W,
  { requestId, isAwaited }: { requestId: string; isAwaited(): boolean },
): Promise<Result<Answer>> {
  const { lease } = pass;
  const answer = await pass.call((call) => model.write(write, call), { requestId });
  lease.endWrite(answer instanceof CloudError && mayHaveLanded(answer));
  if (answer instanceof CloudError) return answer;
  if (!isOperation(answer)) return { answer };
  const operation = { handle: answer.operation, address: write.address, changes: write.changes, failedPolls: 0 };
  lease.update({ operation });
  await lease.renew();
  return awaitOperation(pass, operation, isAwaited);
}

function isOperation(answer: unknown): answer is Operation {
  return typeof answer === 'object' && answer !== null && 'operation' in answer;
}

/** Polls the stored operation briefly. One that outlasts this is left for a later pass. */
export async function awaitOperation(
  pass: Pass,
  operation: StoredOperation,
  isAwaited = (): boolean => false,
): Promise<Result<never>> {
  const { lease, runtime } = pass;
  const result = await poll(pass, operation, isAwaited);
  const failure = result instanceof CloudError ? result.failure : undefined;
  if (result === 'running' || failure === 'throttled') return 'running';
  if (failure === 'unavailable' && operation.failedPolls + 1 < MAX_FAILED_POLLS) {
    lease.update({ operation: { ...operation, failedPolls: operation.failedPolls + 1 } });
    return 'running';
  }
  lease.update({ operation: undefined, lastWriteAt: runtime.clock.now() });
  if (result === 'done') return { answer: undefined };
  // Being unable to see an operation says nothing of how it ended.
  return failure === 'denied' || failure === 'missing' ? new CloudError('unavailable', result.message) : result;
}

/** The pauses double, unless another write waits for this one's end. */
async function poll(
  pass: Pass,
  { address, handle }: StoredOperation,
  isAwaited: () => boolean,
): Promise<'done' | 'running' | CloudError> {
  const { driver, runtime } = pass;
  for (let waitedMs = 0; ; ) {
    const isDone = await pass.call(async (call) => (await driver.poll?.(address, handle, call)) ?? true);
    if (isDone) return isDone instanceof CloudError ? isDone : 'done';
    if (waitedMs >= QUICK_POLLING_MS || !pass.hasTime()) return 'running';
    const pauseMs = Math.min(POLL_MS + (isAwaited() ? 0 : waitedMs), QUICK_POLLING_MS - waitedMs);
    await runtime.clock.sleep(pauseMs, runtime.stopping);
    waitedMs += pauseMs;
  }
}

export async function targetError(pass: Pass, error: CloudError, uses: readonly string[]): Promise<TargetError> {
  const temporary = await isTemporary(pass, error, uses);
  return { error, temporary, awaits: temporary ? undefined : await awaitedContainer(pass, error) };
}

/** "Not found" is temporary if a declared object in `uses` is still being created, or was created only minutes ago. */
async function isTemporary({ runtime }: Pass, error: CloudError, uses: readonly string[]): Promise<boolean> {
  const mayBeNew = error.mayBeNew || error.failure === 'missing' || error.failure === 'notYet';
  if (!mayBeNew) return isTransient(error);
  const keys = unique(uses);
  const claiming = await resources.tagged(runtime.store, keys.map(RESOURCE_TAGS.claims));
  const declared = claiming.map(({ value }) => value).filter((each) => !isDeleted(each));
  if (declared.some(({ outputs, status }) => !outputs && (!status || status.outcome.state === 'waiting'))) return true;
  const rows = declared.length === 0 ? [] : await ledgers.getMany(runtime.store, keys, skipCorrupt);
  const madeAt = Math.max(...rows.map((row) => row?.value.object?.createdAt ?? -Infinity));
  return runtime.clock.now() - madeAt < PROPAGATION_MS;
}
