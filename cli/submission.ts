import { listSome } from '../shared/collections.js';
import { UserError } from '../shared/errors.js';
import { describeProblem } from '../shared/manifest/collection.js';
import { fault, isFault } from '../shared/manifest/diagnostics.js';
import { setName } from '../shared/manifest/event.js';
import { describeIdentity, type Manifest, type SkippedAccess } from '../shared/manifest/manifest.js';
import type { Submission } from '../shared/operations/submission.js';
import { type SubmitReport, submit } from '../shared/operations/submit.js';
import { type Context, EXIT } from './context.js';
import { loadFiles, NO_MANIFESTS, storedKinds, tellProblems } from './manifests.js';
import { confirmed, type EventFlags, type FileFlags } from './options.js';
import { originOf } from './origin.js';
import { cloudSummary, doneLines } from './output/changes.js';
import { notPrunedLines, resourceSummary, storeLines, troubleLines } from './output/resources.js';
import { count } from './output/text.js';
import { UNFINISHED, type WaitFlags, waiting, withSession } from './session.js';

export type SubmitFlags = FileFlags & EventFlags & WaitFlags & { output?: string };

export function eventOptions(context: Context, flags: EventFlags): Omit<Submission, 'type' | 'manifests'> {
  const { set, prune, takeOver, objects, time, resetFutureTimes } = flags;
  if (prune && set === undefined) throw new UserError('--prune needs --set NAME, which says what may be pruned.');
  const issue = setName.optional().safeParse(set).error?.issues[0];
  if (issue) throw new UserError(`--set is ${JSON.stringify(set)}: ${issue.message}.`);
  return {
    set,
    prune,
    takeOver,
    objects,
    time,
    resetFutureTimes,
    confirm: confirmed(flags),
    ...originOf(context, flags),
  };
}

const LARGE_ESTATE = 1000;

/**
 * Where memory is plentiful, V8 lets the heap grow to four times what is live before it collects. This makes that
 * one and a half. A short command is spared it, since Node stops using its cache of compiled built-in modules once a
 * flag has changed.
 */
async function limitHeapGrowth(): Promise<void> {
  const { setFlagsFromString } = await import('node:v8');
  setFlagsFromString('--heap-growing-percent=50');
}

/** Prints the warnings. With any fault, none of the manifests may be used. */
export async function manifestsOf(
  context: Context,
  flags: FileFlags,
  type: Submission['type'],
): Promise<{ manifests: Manifest[]; skipped: SkippedAccess[]; faults: string[] }> {
  const { declared, problems, skippedAccess: skipped } = await loadFiles(context, flags, type, storedKinds(context));
  if (declared.length >= LARGE_ESTATE) await limitHeapGrowth();
  const faults = problems.filter(isFault);
  if (declared.length + faults.length === 0) faults.push(fault([], NO_MANIFESTS));
  tellProblems(
    context,
    problems.filter((problem) => !isFault(problem)),
  );
  return { manifests: declared.map(({ manifest }) => manifest), skipped, faults: faults.map(describeProblem) };
}

export async function submitFiles(context: Context, flags: SubmitFlags, type: Submission['type']): Promise<void> {
  const options = eventOptions(context, flags);
  const { manifests, skipped, faults } = await manifestsOf(context, flags, type);
  if (faults.length === 0) return send(context, flags, { ...options, type, manifests, skipped });
  const nothing = { timedOut: false, isNewSet: false, changes: [], moreChanges: false, resources: [], stillHeld: [] };
  report(context, flags, { ...nothing, succeeded: false, sent: false, problems: faults });
}

export function send(context: Context, flags: SubmitFlags, submission: Submission): Promise<void> {
  const onSend = ({ isNewSet }: { isNewSet: boolean }): void => {
    if (isNewSet && submission.type === 'update') context.terminal.note(`The set ${submission.set} is new.`);
  };
  return withSession(context, 'write', async (session) => {
    const result = await submit(session, submission, { ...waiting(context, flags), onSend });
    report(context, flags, result);
    if (result.sent) tellNotRevoked(context, submission, result);
  });
}

const OTHER_STORE =
  'If another machine or folder applied it, that access is still in place: point HOLDFAST_STATE or HOLDFAST_PROJECT at the store that it used';

/** A fresh clone has a new store, which revokes nothing. That must not pass for a removal. */
export function tellNotRevoked(
  { terminal }: Context,
  { type, set, prune }: Pick<Partial<Submission>, 'type' | 'set' | 'prune'>,
  { isNewSet, resources }: Pick<SubmitReport, 'isNewSet' | 'resources'>,
  verb = 'was',
): void {
  if (prune && isNewSet && type === 'delete')
    terminal.warn(`nothing ${verb} revoked, because the set "${set}" holds nothing in this store. ${OTHER_STORE}`);
  else if (prune && isNewSet)
    terminal.warn(`nothing ${verb} revoked by --prune, because the set "${set}" is new to this store. ${OTHER_STORE}`);
  const absent = resources.filter(({ change }) => change === 'absent').map(describeIdentity);
  if (absent.length > 0)
    terminal.warn(`nothing ${verb} revoked for ${listSome(absent)}, which this store does not hold. ${OTHER_STORE}`);
}

function report(context: Context, { output }: SubmitFlags, result: SubmitReport): void {
  const { terminal } = context;
  const { sent, problems, resources, stillHeld, timedOut } = result;
  if (output === 'json') terminal.json(result);
  else if (resources.length > 0) {
    const held = stillHeld.map(
      ({ target, grant, by }) =>
        `${grant ? `${grant} on ` : ''}${target} stays: it is also declared by ${listSome(by)}`,
    );
    terminal.print([
      ...storeLines(resources),
      ...notPrunedLines(result.notPruned),
      ...doneLines(result),
      ...held,
      ...(held.length > 0 ? [''] : []),
      ...troubleLines(resources),
      `${resourceSummary(resources)} ${cloudSummary(result)}`,
    ]);
  }
  for (const problem of problems) terminal.error(problem);
  if (!sent) terminal.note(`Nothing was changed, because of ${count(problems.length, 'error')}.`);
  if (timedOut) terminal.warn(UNFINISHED);
  if (!result.succeeded) context.exitCode = EXIT.failed;
}
