import type { Command } from 'commander';
import { UserError } from '../../shared/errors.js';
import { type Context, EXIT } from '../context.js';
import { detailedExitCode, examples, output, timeout } from '../options.js';
import { cloudSummary, doneLines } from '../output/changes.js';
import { type PlanFlags, planProgress, reportPlan } from '../output/plan.js';
import { troubleLines } from '../output/resources.js';
import { count } from '../output/text.js';
import { readStore, UNFINISHED, type WaitFlags, waiting, withSession } from '../session.js';

type Flags = PlanFlags & WaitFlags & { dryRun?: boolean };

export function registerSync(program: Command, context: Context): void {
  const command = program
    .command('sync')
    .description('check every target now, and repair drift')
    .option('--dry-run', 'only report the drift')
    .addOption(detailedExitCode())
    .addOption(timeout())
    .addOption(output('markdown'))
    .action((flags: Flags) => (flags.dryRun ? rehearse(context, flags) : repair(context, flags)));
  examples(command, 'holdfast sync', 'holdfast sync --dry-run --detailed-exitcode');
}

async function rehearse(context: Context, flags: Flags): Promise<void> {
  const { planSync } = await import('../../shared/operations/plan.js');
  await readStore(context, async (session) => {
    reportPlan(context, await planSync(session, planProgress(context)), flags);
  });
}

async function repair(context: Context, flags: Flags): Promise<void> {
  if (flags.detailedExitcode || flags.output === 'markdown') {
    throw new UserError('--detailed-exitcode and -o markdown describe pending changes; add --dry-run.');
  }
  const { terminal } = context;
  const { sync } = await import('../../shared/operations/sync.js');
  await withSession(context, 'write', async (session) => {
    const report = await sync(session, waiting(context, flags));
    const { targets, unchecked } = report;
    const checked = `Checked ${unchecked > 0 ? `${targets - unchecked} of ` : ''}${count(targets, 'target')}.`;
    if (flags.output === 'json') terminal.json(report);
    else
      terminal.print([...doneLines(report), ...troubleLines(report.resources), `${checked} ${cloudSummary(report)}`]);
    if (report.timedOut) terminal.warn(UNFINISHED);
    if (!report.succeeded) context.exitCode = EXIT.failed;
  });
}
