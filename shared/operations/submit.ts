import { groupBy, unique } from '../collections.js';
import { describeGrant, targetKey } from '../engine/contracts/grant.js';
import { TOPICS } from '../engine/contracts/queue.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { type Batch, batches } from '../engine/records/batch.js';
import { isDeleted, nameOf, RESOURCE_TAGS, type Resource, resources } from '../engine/records/resource.js';
import { enqueueOverdue } from '../engine/schedule/sweep.js';
import { describeIdentity, type Identity } from '../manifest/manifest.js';
import { corruptMembers } from './corrupt.js';
import { checkCredentials, type Installation } from './installation.js';
import { RenewedChecks } from './renewed-checks.js';
import { type Changes, changesSince, hasFailed, type ResourceResult } from './results.js';
import { skippedByDeployment } from './skipped.js';
import { membersOf, prepare, type Submission } from './submission.js';
import { resultsOf } from './submission-results.js';
import { resourceWatch, type WaitOptions, waitUntil } from './wait.js';

/** Something that a deleted manifest declared and that stays, because others declare it too. */
export interface StillHeld {
  target: string;
  /** Absent for an object. */
  grant?: string | undefined;
  by: string[];
}

export interface SubmitReport extends Changes {
  /** Everything was taken in, and every resource is ready or idle by a person's choice. */
  succeeded: boolean;
  /** False if the problems were found beforehand, so that nothing was stored. */
  sent: boolean;
  timedOut: boolean;
  isNewSet: boolean;
  problems: string[];
  resources: ResourceResult[];
  stillHeld: StillHeld[];
  /** Resources that the prune left, because the files hold a skipped access document of their name. */
  notPruned?: Identity[] | undefined;
}

const NOT_TAKEN_IN =
  'The batch was published, but has not been taken in yet. It still will be: check that the resourceEvents function is running, and see holdfast status';

/** `apply` and `delete`: sends one batch, and waits until each of its resources is ready or stuck. */
export async function submit(
  installation: Installation,
  submission: Submission,
  options: WaitOptions & {
    /** Called once the batch has passed its checks, just before it is sent. */
    onSend?: (facts: { isNewSet: boolean }) => void;
  },
): Promise<SubmitReport> {
  const { runtime, embedded } = installation;
  const prepared = await prepare(installation, submission);
  const { isNewSet, before } = prepared;
  const nothing = { isNewSet, timedOut: false, changes: [], moreChanges: false, resources: [], stillHeld: [] };
  if (prepared.problems.length > 0) return { ...nothing, succeeded: false, sent: false, problems: prepared.problems };
  if (embedded && submission.type === 'update') await checkCredentials(runtime, submission.manifests);
  options.onSend?.({ isNewSet });
  await prepared.beforeSending();
  await runtime.queue.publish(TOPICS.resources, prepared.messages);
  if (embedded) await enqueueOverdue(runtime);

  let batch: Batch | undefined;
  const watch = resourceWatch(runtime, () => membersOf(runtime, prepared, withoutContent));
  let checks: RenewedChecks | undefined;
  const finished = await waitUntil(installation, options, async () => {
    if (!batch?.finished) batch = (await batches.get(runtime.store, prepared.batch))?.value;
    if (!batch?.finished) return { done: 0, total: before.size, unit: 'resources' };
    checks ??= await RenewedChecks.of(runtime, batch);
    return (await checks.progress()) ?? watch.check();
  });
  if (!batch?.finished) return { ...nothing, succeeded: false, sent: true, timedOut: true, problems: [NOT_TAKEN_IN] };

  const members = finished
    ? watch.all()
    : (await membersOf(runtime, prepared, withoutContent)).map((each) => checks?.standing(each) ?? each);
  const results = await resultsOf(runtime, submission, prepared, members);
  const names = new Set(results.map(describeIdentity));
  const began = Math.min(...batch.parts.map(({ stamp }) => stamp.published));
  const unpruned = await corruptMembers(runtime.store, submission, members);
  const problems = unique([
    ...batch.finished.problems,
    ...unpruned.map(({ message }) => message),
    ...(embedded ? [] : await skippedByDeployment(runtime, submission)),
  ]);
  return {
    ...(await changesSince(
      installation,
      began,
      (record) => embedded || record.resources.some((name) => names.has(name)),
    )),
    isNewSet,
    problems,
    sent: true,
    timedOut: !finished,
    resources: results,
    notPruned: prepared.notPruned,
    succeeded: finished && problems.length === 0 && !results.some(hasFailed),
    stillHeld:
      submission.type === 'delete'
        ? await stillHeld(
            runtime,
            members.filter(isDeleted).map(({ key }) => before.get(key)),
          )
        : [],
  };
}

/** A report needs only how each resource stands. Its spec and grants would fill the memory in a large estate. */
function withoutContent(member: Resource): Resource {
  const claims = member.claims.map((claim) => ({ ...claim, grants: claim.grants && [] }));
  return { ...member, manifest: { ...member.manifest, spec: {} }, claims };
}

async function stillHeld({ store }: Runtime, deleted: readonly (Resource | undefined)[]): Promise<StillHeld[]> {
  const holdings = (resource: Resource | undefined): (StillHeld & { id: string })[] =>
    (resource?.claims ?? [])
      .filter(({ withdrawal }) => !withdrawal)
      .flatMap(({ target, grants }) =>
        (grants?.map(({ grant }) => grant) ?? [undefined]).map((grant) => ({
          id: `${targetKey(target)} ${grant?.key}`,
          target: target.name,
          grant: grant && describeGrant(grant),
          by: resource ? [nameOf(resource)] : [],
        })),
      );
  const withdrawn = new Set(deleted.flatMap(holdings).map(({ id }) => id));
  const targets = deleted.flatMap((resource) => resource?.claims.map(({ target }) => targetKey(target)) ?? []);
  const others = await resources.tagged(store, targets.map(RESOURCE_TAGS.claims));
  const kept = others
    .flatMap(({ value }) => (isDeleted(value) ? [] : holdings(value)))
    .filter(({ id }) => withdrawn.has(id));
  return [...groupBy(kept, ({ id }) => id).values()].flatMap((same) =>
    same.slice(0, 1).map(({ target, grant }) => ({ target, grant, by: unique(same.flatMap(({ by }) => by)) })),
  );
}
