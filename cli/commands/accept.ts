import type { Command } from 'commander';
import type { Context } from '../context.js';
import { examples, output, shortTimeout } from '../options.js';
import { originOf, withOriginFlags } from '../origin.js';
import { findingLines, notCoveredLines } from '../output/findings.js';
import { count } from '../output/text.js';
import { fail, type OperatorFlags, UNFINISHED, waiting, withSession } from '../session.js';
import { timeOption } from '../time.js';

type Flags = OperatorFlags & { on: string; role?: string; reason: string; until?: number };

export function registerAccept(program: Command, context: Context): void {
  const command = program
    .command('accept')
    .description("mark a member's findings on a target as known, until they go")
    .argument('<member>', "a Google member, an AWS principal's ARN, or the target of a grant that has no member")
    .requiredOption('--on <target>', 'the target that holds them')
    .option('--role <role>', 'only this role or policy')
    .addOption(timeOption('--until <time>', 'when the acceptance ends', { direction: 'future', date: 'end' }));
  withOriginFlags(command, 'why, for findings and the history')
    .addOption(shortTimeout())
    .addOption(output())
    .action((member, flags) => acceptFindings(context, member, flags));
  examples(command, 'holdfast accept user:ana@example.com --on projects/acme-prod --reason "on call" --until 7d');
}

async function acceptFindings(context: Context, member: string, flags: Flags): Promise<void> {
  const { terminal } = context;
  const { on, role, reason, until } = flags;
  const { accept } = await import('../../shared/operations/dispositions.js');
  await withSession(context, 'write', async (session) => {
    const terms = { ...waiting(context, flags), ...originOf(context, flags), until, reason };
    const report = await accept(session, { member, on, role }, terms);
    const { accepted, notCovered } = report;
    if (flags.output === 'json') terminal.json(report);
    else
      terminal.print([
        ...findingLines(accepted),
        ...notCoveredLines(notCovered),
        '',
        `Accepted ${count(accepted.length, 'finding')}.`,
      ]);
    if (!report.succeeded) fail(context, [UNFINISHED]);
  });
}
