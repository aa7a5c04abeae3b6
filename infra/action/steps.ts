import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { EXIT } from '../../cli/context.js';
import { fenced, inert } from '../../cli/output/text.js';
import { comment, firstStarted } from './github.js';
import { accountOf, argumentsOf, type Command, storeOf } from './inputs.js';
import { addSummary, commandOf, type Job, setOutput } from './job.js';

/** With the longest plan, this stays within the 65,536 characters of a comment. */
const EXCERPT_LENGTH = 2000;

interface Result {
  status: number;
  stdout: string;
  stderr: string;
}

/** Picks the command and the service account, ahead of the step that signs in. */
export function choose(job: Job): number {
  const command = commandOf(job);
  setOutput(job, 'command', command);
  setOutput(job, 'account', accountOf(command, job.inputs, job.variables));
  return EXIT.ok;
}

export function run(job: Job): Promise<number> {
  return { validate, plan, apply }[commandOf(job)](job);
}

async function validate(job: Job): Promise<number> {
  const result = await holdfast(job, 'validate');
  const note =
    "Nothing was planned, so this does not show what would change. A fork's pull request gets no credentials.";
  addSummary(job, [...report('validate', result), '', note].join('\n'));
  return result.status;
}

async function plan(job: Job): Promise<number> {
  const result = await holdfast(job, 'plan', '--output=markdown', '--detailed-exitcode');
  const hasChanges = result.status === EXIT.changesPending;
  const hasSucceeded = hasChanges || result.status === EXIT.ok;
  if (hasSucceeded) setOutput(job, 'changes', String(hasChanges));

  // A plan that printed nothing still replaces the comment, or the last one would pass for this commit's.
  const lines = result.stdout ? [result.stdout.trimEnd(), ...excerpt(result.stderr)] : report('plan', result);
  const markdown = [...lines, '', footer(job)].join('\n');
  addSummary(job, markdown);
  if (job.pullRequest && job.inputs.comment) await comment(job, job.pullRequest, markdown);
  return hasSucceeded ? EXIT.ok : result.status;
}

async function apply(job: Job): Promise<number> {
  const result = await holdfast(job, 'apply', `--time=${await firstStarted(job)}`);
  addSummary(job, report('apply', result).join('\n'));
  return result.status;
}

/** Runs the command line that was built beside this script, with no shell. All that it prints also goes to the log. */
async function holdfast({ inputs, variables }: Job, command: Command, ...options: string[]): Promise<Result> {
  const program = fileURLToPath(new URL('cli.js', import.meta.url));
  const store = command === 'validate' ? {} : storeOf(inputs, variables);
  const child = spawn(process.execPath, [program, ...argumentsOf(command, inputs), ...options], {
    // The inputs hold GitHub's token, and a manifest can quote any variable.
    env: { ...process.env, ...store, ACTION_INPUTS: undefined },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      printed[name] += text;
      process.stdout.write(text);
    });
  }
  await once(child, 'close');
  return { status: child.exitCode ?? EXIT.failed, ...printed };
}

function report(command: Command, { status, stdout, stderr }: Result): string[] {
  return [`### Holdfast ${command}${status === EXIT.ok ? '' : ' failed'}`, ...excerpt(stdout), ...excerpt(stderr)];
}

/** The end of some output, where the totals and the errors are, in a code block. */
function excerpt(output: string): string[] {
  const text = output.trimEnd().split('\n').map(inert).join('\n');
  if (!text) return [];
  const cut = text.length > EXCERPT_LENGTH ? ['', "The start of this is only in the job's log:"] : [];
  return [...cut, '', ...fenced('text', text.slice(-EXCERPT_LENGTH).split('\n'))];
}

function footer({ variables, pullRequest }: Job): string {
  const url = `${variables.GITHUB_SERVER_URL}/${variables.GITHUB_REPOSITORY}/actions/runs/${variables.GITHUB_RUN_ID}`;
  return `From [this run](${url})${pullRequest ? `, for commit ${pullRequest.head.sha}` : ''}.`;
}
