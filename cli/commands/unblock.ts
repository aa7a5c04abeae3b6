import type { Command } from 'commander';
import { type Context, EXIT } from '../context.js';
import { examples, output, shortTimeout } from '../options.js';
import { originOf, withOriginFlags } from '../origin.js';
import { cloudSummary, doneLines } from '../output/changes.js';
import { explanationLines } from '../output/explanations.js';
import { section } from '../output/terminal.js';
import { unreadLines } from '../output/unread.js';
import { fail, type OperatorFlags, UNFINISHED, waiting, withSession } from '../session.js';

export function registerUnblock(program: Command, context: Context): void {
  const command = program
    .command('unblock')
    .description("lift a block, and restore the member's declared grants")
    .argument('<member>');
  withOriginFlags(command)
    .addOption(shortTimeout())
    .addOption(output())
    .action((member, flags) => unblockMember(context, member, flags));
  examples(command, 'holdfast unblock user:ana@example.com');
}

async function unblockMember(context: Context, member: string, flags: OperatorFlags): Promise<void> {
  const { terminal } = context;
  const { unblock } = await import('../../shared/operations/controls.js');
  await withSession(context, 'write', async (session) => {
    const report = await unblock(session, member, { ...waiting(context, flags), ...originOf(context, flags) });
    if (flags.output === 'json') terminal.json(report);
    else if (report.wasBlocked)
      terminal.print([
        ...doneLines(report),
        ...unreadLines(report.notRead),
        `${member} is unblocked. ${cloudSummary(report)}`,
        ...section('NOT restored', explanationLines(report.missing)),
      ]);
    else terminal.print([`${member} was not blocked. holdfast status lists those who are.`]);
    fail(context, report.problems);
    if (report.timedOut) terminal.warn(UNFINISHED);
    if (report.timedOut || report.missing.length > 0) context.exitCode = EXIT.failed;
  });
}
