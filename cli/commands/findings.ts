import { type Command, Option } from 'commander';
import type { FindingsFilter } from '../../shared/operations/findings.js';
import { type Context, EXIT } from '../context.js';
import { examples, output } from '../options.js';
import { findingLines, findingsSummary, notCoveredLines } from '../output/findings.js';
import { paragraph } from '../output/terminal.js';
import { readStore, reportCorrupt } from '../session.js';

type Flags = FindingsFilter & { output?: string; detailedExitcode?: boolean };

export function registerFindings(program: Command, context: Context): void {
  const command = program
    .command('findings')
    .description('list access that no manifest declares, as of the last check')
    .addOption(new Option('--severity <severity>', 'only those of this severity').choices(['high', 'low']))
    .option('--member <member>', 'only this Google member or AWS principal')
    .option('--target <target>', 'only this target')
    .option('--include-service-agents', "also Google's service agents, AWS's reserved roles and default firewall rules")
    .option('--detailed-exitcode', 'exit with 2 if any is new and not accepted, else with 1 if anything is not covered')
    .addOption(output())
    .action((flags) => list(context, flags));
  examples(command, 'holdfast findings --severity high', 'holdfast findings --member user:ana@example.com -o json');
}

async function list(context: Context, { output, detailedExitcode, ...filter }: Flags): Promise<void> {
  const { terminal } = context;
  const { isNew, listFindings } = await import('../../shared/operations/findings.js');
  await readStore(context, async ({ runtime }) => {
    const report = await listFindings(runtime, { ...filter, onCorrupt: reportCorrupt(context) });
    const { findings, notCovered } = report;
    const lines = [...findingLines(findings), ...notCoveredLines(notCovered)];
    if (output === 'json') terminal.json(report);
    else terminal.print([...paragraph(lines), findingsSummary(findings)]);
    if (!detailedExitcode) return;
    if (findings.some(isNew)) context.exitCode = EXIT.changesPending;
    else if (notCovered.length > 0) context.exitCode = EXIT.failed;
  });
}
