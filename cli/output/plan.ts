import { groupBy } from '../../shared/collections.js';
import { describeIdentity } from '../../shared/manifest/manifest.js';
import type { Plan, PlanOptions } from '../../shared/operations/plan.js';
import { type Context, EXIT } from '../context.js';
import { diffLines, tally } from './changes.js';
import { findingLines, findingsSummary, notCoveredLines } from './findings.js';
import { notPrunedLines, troubleLines } from './resources.js';
import { reviewLines, reviewSummary } from './review.js';
import { type Line, paragraph, section, textOf } from './terminal.js';
import { count, fenced, inert } from './text.js';
import { unreadLines } from './unread.js';

export interface PlanFlags {
  output?: string;
  detailedExitcode?: boolean;
  timeout?: number;
}

/** GitHub refuses a comment of more than 65,536 characters. */
const MARKDOWN_BLOCK_LENGTH = 20_000;

const STORE_WORDS = {
  created: 'new',
  configured: 'edited',
  pruned: 'to prune',
  joined: 'to share with other sets',
  left: 'to leave to other sets',
  superseded: 'superseded by newer events',
};

export function planOptions({ terminal }: Context, { timeout }: PlanFlags): PlanOptions {
  terminal.progress('Reading the cloud');
  return {
    timeoutMs: timeout,
    onChecked: (targets) => terminal.progress(`Reading the cloud: ${count(targets, 'target')} checked`),
  };
}

export function reportPlan(context: Context, plan: Plan, { output, detailedExitcode }: PlanFlags): void {
  const { terminal } = context;
  for (const problem of plan.problems) terminal.error(problem);
  if (output === 'json') terminal.json(plan);
  else if (output === 'markdown') terminal.print(markdown(plan));
  else terminal.print([...diffLines(plan.targets, 'planned'), ...resourceLines(plan), ...summary(plan)]);
  if (plan.failed) context.exitCode = EXIT.failed;
  else if (detailedExitcode && plan.hasChanges) context.exitCode = EXIT.changesPending;
}

function resourceLines(plan: Plan): Line[] {
  const { resources, notRead, notPruned, findings = [], notCovered = [] } = plan;
  const pruned = resources
    .filter(({ change }) => change === 'pruned')
    .map((each) => `prune: ${describeIdentity(each)}`);
  const unclaimed = notCovered.filter(
    (gap) => !notRead.some(({ type, target }) => type === gap.type && target === gap.target),
  );
  const undeclared = [
    ...section('New findings', findingLines(findings.filter(({ preexisting, accepted }) => !preexisting && !accepted))),
    ...notCoveredLines(unclaimed),
  ].slice(1);
  return [
    ...reviewLines(plan),
    ...paragraph(pruned),
    ...notPrunedLines(notPruned),
    ...troubleLines(resources),
    ...unreadLines(notRead),
    ...paragraph(undeclared),
  ];
}

/** Holds no text from a manifest or a cloud. */
function summary(plan: Plan): string[] {
  const { targets, resources, failed, hasChanges, findings = [] } = plan;
  const counts = tally(
    targets.flatMap(({ changes }) => changes),
    'planned',
  );
  const byChange = groupBy(resources, ({ change }) => change as string);
  const stored = Object.entries(STORE_WORDS).flatMap(([change, word]) => {
    const amount = byChange.get(change)?.length;
    return amount ? [`${amount} ${word}`] : [];
  });
  const paused = resources.filter(({ reason }) => reason === 'Paused').length;
  const nothing = hasChanges ? 'Plan: settings change, and nothing in the cloud yet.' : 'No changes in the cloud.';
  return [
    ...(paused > 0 ? [`Not checked: ${count(paused, 'paused resource')}.`] : []),
    ...(findings.length > 0 ? [`${findingsSummary(findings)} To list them all, run holdfast findings.`] : []),
    ...(failed ? ['The plan has errors, so it may be incomplete.'] : []),
    ...(counts ? [`Plan: ${counts}.`] : failed ? [] : [nothing]),
    ...reviewSummary(plan),
    ...(stored.length > 0 ? [`Manifests: ${stored.join(', ')}.`] : []),
  ];
}

/** All foreign text is inside code blocks, where it can neither format, link nor mention. */
function markdown(plan: Plan): string[] {
  return [
    '### Holdfast plan',
    ...summary(plan).flatMap((line) => ['', line]),
    ...block(
      'text',
      plan.problems.map((problem) => `error: ${problem}`),
    ),
    ...block('diff', diffLines(plan.targets, 'planned')),
    ...block('text', resourceLines(plan)),
  ];
}

function block(language: string, lines: readonly Line[]): string[] {
  const texts = lines.map((line) => inert(textOf(line)));
  if (texts.at(-1) === '') texts.pop();
  if (texts.length === 0) return [];
  let length = 0;
  const shown = texts.filter((text) => {
    length += text.length + 1;
    return length <= MARKDOWN_BLOCK_LENGTH;
  });
  const omitted = texts.length - shown.length;
  const rest =
    omitted > 0 ? ['', `**${omitted} more lines are not shown.** Run \`holdfast plan\` to see them all.`] : [];
  return ['', ...fenced(language, shown), ...rest];
}
