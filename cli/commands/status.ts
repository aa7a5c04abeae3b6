import type { Command } from 'commander';
import type { Status } from '../../shared/operations/status.js';
import { type Context, EXIT } from '../context.js';
import { examples, output } from '../options.js';
import { HISTORY_HEADER, historyRow } from '../output/changes.js';
import { findingLines } from '../output/findings.js';
import { troubleLines } from '../output/resources.js';
import { firstOf, type Line, section } from '../output/terminal.js';
import { table } from '../output/text.js';
import { readStore } from '../session.js';

/** Of each list, so that it all fits one screen. */
const SHOWN = 10;

export function registerStatus(program: Command, context: Context): void {
  const command = program
    .command('status')
    .description("show the installation's health; exits with 1 when it needs a person")
    .addOption(output())
    .action((flags) => show(context, flags));
  examples(command, 'holdfast status', 'holdfast status -o json');
}

async function show(context: Context, flags: { output?: string }): Promise<void> {
  const { status } = await import('../../shared/operations/status.js');
  await readStore(context, async (session) => {
    const report = await status(session);
    if (flags.output === 'json') context.terminal.json(report);
    else
      context.terminal.print([
        `${session.embedded ? 'Store:  ' : 'Project:'}     ${session.description}`,
        ...screen(report),
      ]);
    if (report.attention.length > 0) context.exitCode = EXIT.failed;
  });
}

function screen(report: Status): Line[] {
  const { mode, resources, targets, overdue, lastSweep, blocks, troubled, attention } = report;
  const counts = Object.entries(resources).map(([state, amount]) => `${amount} ${state}`);
  return [
    `Mode:        ${mode}`,
    `Resources:   ${counts.join(', ')}`,
    `Targets:     ${targets}, of which ${overdue.length} overdue`,
    `Last sweep:  ${lastSweep ?? 'never'}`,
    ...section(
      'Blocked',
      blocks.map(({ member, since, reason }) => `${member} since ${since}: ${reason}`),
    ),
    ...section('New high findings', firstOf(report.findings, SHOWN, findingLines)),
    ...section(
      'Not ready',
      firstOf(troubled, SHOWN, (some) => troubleLines(some).slice(0, -1)),
    ),
    ...section(
      'Corrupt',
      firstOf(report.corrupt, SHOWN, (some) => some.map(({ message }) => message)),
    ),
    ...section(
      'Last read failed',
      firstOf(report.notRead, SHOWN, (some) => some.map(({ target, cause }) => `${target}: ${cause}`)),
    ),
    ...section(
      'Not covered',
      firstOf(report.notCovered, SHOWN, (some) => some.map(({ target, cause }) => `${target}: ${cause}`)),
    ),
    ...section(
      'Overdue',
      firstOf(overdue, SHOWN, (some) => some.map(({ target, since }) => `${target} since ${since}`)),
    ),
    ...section('Repairs in the last day', table(HISTORY_HEADER, report.recentRepairs.map(historyRow))),
    ...section(
      'Rejected in the last hour',
      report.recentRejections.map(({ time, message }) => `${time} ${message}`),
    ),
    ...(attention.length > 0 ? section('Needs a person', attention) : ['', 'Nothing needs a person.']),
  ];
}
