import type { Command } from 'commander';
import type { BlockReport } from '../../shared/operations/controls.js';
import { type Context, EXIT } from '../context.js';
import { confirmed, examples, output, shortTimeout, withConfirmations } from '../options.js';
import { originOf, withOriginFlags } from '../origin.js';
import { cloudSummary, doneLines } from '../output/changes.js';
import { explanationLines } from '../output/explanations.js';
import { notCoveredLines } from '../output/findings.js';
import { removalLines } from '../output/removal.js';
import { type Line, section } from '../output/terminal.js';
import { unreadLines } from '../output/unread.js';
import { fail, type OperatorFlags, UNFINISHED, waiting, withSession } from '../session.js';

export function registerBlock(program: Command, context: Context): void {
  const command = program
    .command('block')
    .description("revoke a member's declared grants, until it is unblocked")
    .argument('<member>', "a Google member, or an AWS principal's ARN")
    .option('--everywhere', 'also remove its undeclared grants on every watched target, and again if they return');
  withConfirmations(command, ['self-lockout', 'last-admin']);
  withOriginFlags(command, 'why, for status and the history')
    .addOption(shortTimeout())
    .addOption(output())
    .action((member, flags) => blockMember(context, member, flags));
  examples(
    command,
    'holdfast block user:ana@example.com --reason "laptop stolen"',
    'holdfast block user:bo@example.com --everywhere --reason "has left"',
  );
}

type Flags = OperatorFlags & { reason: string; everywhere?: boolean };

async function blockMember(context: Context, member: string, flags: Flags): Promise<void> {
  const { terminal } = context;
  const { reason, everywhere } = flags;
  const { block, currentMode } = await import('../../shared/operations/controls.js');
  await withSession(context, 'write', async (session) => {
    const options = { ...originOf(context, flags), everywhere, reason, confirm: confirmed(flags) };
    const report = await block(session, member, { ...waiting(context, flags), ...options });
    if (flags.output === 'json') terminal.json(report);
    else terminal.print(everywhere ? everywhereLines(member, report) : declaredLines(member, report));
    if (report.timedOut) terminal.warn(UNFINISHED);
    fail(context, report.problems);
    if (report.succeeded) return;
    const mode = await currentMode(session);
    terminal.error(
      mode === 'enforce'
        ? `Some ${everywhere ? '' : 'declared '}grants may still be in place. Each is listed with what holds it.`
        : `The mode is ${mode}, so nothing was revoked. Run holdfast mode enforce.`,
    );
    context.exitCode = EXIT.failed;
  });
}

function declaredLines(member: string, report: BlockReport): Line[] {
  return [
    ...doneLines(report),
    ...unreadLines(report.notRead),
    `${member} is blocked. ${cloudSummary(report)}`,
    ...manifestLines(report),
    ...section('NOT revoked', explanationLines(report.remaining)),
    ...section(
      'Left in place, because no manifest declares them; to remove these too, add --everywhere',
      explanationLines(report.undeclared),
    ),
    ...notCoveredLines(report.notCovered),
  ];
}

function everywhereLines(member: string, report: BlockReport): Line[] {
  const { changes, remaining, undeclared, notRead, notCovered } = report;
  const removal = {
    ...report,
    changes: changes.filter(({ action, cause }) => action === 'revoked' && cause === 'block'),
    left: [...remaining, ...undeclared],
    notCovered: [...notRead, ...notCovered],
  };
  return [
    `${member} is blocked everywhere. ${cloudSummary(report)}`,
    ...manifestLines(report),
    ...removalLines(removal, 'done'),
  ];
}

function manifestLines({ declaredBy }: BlockReport): Line[] {
  return section('These manifests still declare it; remove it there, or unblocking grants it again', declaredBy);
}
