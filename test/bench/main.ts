import { cpus, loadavg, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { buildCli } from '../../infra/build/cli.js';
import { buildFunctions } from '../../infra/build/functions.js';
import { EMULATOR_INSTALL_HINT, findEmulators } from '../../infra/local/emulators.js';
import { beginScript } from '../support/script.js';
import { benchAssociations } from './associations.js';
import { benchAwsAccount } from './aws-account.js';
import { benchBill } from './bill.js';
import { LATENCY_MS } from './cloud.js';
import { buildCommit } from './commit.js';
import { benchBurst, benchFullPolicy } from './deployed.js';
import type { Bench } from './embedded.js';
import { benchEstate } from './estate.js';
import { benchList } from './list.js';
import { benchLoad, LOAD_ROWS } from './load.js';
import { benchMillion } from './million.js';
import { benchPipeline } from './pipeline.js';
import { benchProject, PROJECT_STEPS } from './project.js';
import { benchProjectNumbers } from './project-numbers.js';
import { benchQuota, QUOTA_ROWS } from './quota.js';
import { benchReferences, benchSelectors } from './references.js';
import { Report } from './report.js';
import { hasTerraform } from './terraform.js';
import { benchWatchGoogle } from './watch-google.js';

// npm run bench -- [ROW…] [--against COMMIT] [--runs N] [--no-terraform] [--small] [--profiles FOLDER]

/** The rows of a group share their set-up. */
const GROUPS = [
  { rows: Object.keys(PROJECT_STEPS), run: benchProject },
  { rows: ['burst'], run: benchBurst, emulated: true },
  { rows: ['scale', 'edit', 'report'], run: benchEstate },
  { rows: ['unchanged', 'plan'], run: benchPipeline },
  { rows: ['references'], run: benchReferences },
  { rows: ['selectors'], run: benchSelectors },
  { rows: ['numbers'], run: benchProjectNumbers },
  { rows: ['associations'], run: benchAssociations },
  { rows: ['list'], run: benchList },
  { rows: Object.keys(LOAD_ROWS), run: benchLoad },
  { rows: Object.keys(QUOTA_ROWS), run: benchQuota },
  { rows: ['watch-google'], run: benchWatchGoogle },
  { rows: ['watch-aws'], run: benchAwsAccount },
  { rows: ['full-policy'], run: benchFullPolicy, emulated: true },
  { rows: ['bill'], run: benchBill, emulated: true },
  { rows: ['million'], run: benchMillion },
];
const ROWS = GROUPS.flatMap(({ rows }) => rows);
const DEFAULT_ROWS = ROWS.filter((row) => row !== 'million');
/** The rows that another commit takes too. They need only its command line, and only commands of the first release. */
const COMPARED = [
  ...Object.keys(PROJECT_STEPS),
  'scale',
  'edit',
  'unchanged',
  'plan',
  'references',
  'selectors',
  'numbers',
  'associations',
  'list',
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    against: { type: 'string' },
    runs: { type: 'string' },
    profiles: { type: 'string' },
    'no-terraform': { type: 'boolean' },
    small: { type: 'boolean', default: false },
  },
});
const flags = z
  .object({ rows: z.array(z.enum(ROWS)), runs: z.coerce.number().int().min(1).default(5) })
  .safeParse({ ...values, rows: positionals.length > 0 ? positionals : DEFAULT_ROWS });
if (!flags.success) {
  console.error(z.prettifyError(flags.error));
  process.exit(1);
}

function buildOrExit(commit: string) {
  try {
    return { ...buildCommit(commit), report: new Report() };
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}

/** A row that fails is reported, and costs the others nothing. */
async function attempt(run: (bench: Bench, rows: string[]) => Promise<void>, on: Bench, rows: string[], build: string) {
  console.error(`Measuring ${rows.join(', ')} on ${build}`);
  try {
    await run(on, rows);
  } catch (error) {
    console.error(error);
    bench.report.add(['Failed', 'On', 'Why'], rows.join(', '), build, error.message.split('\n')[0]);
    process.exitCode = 1;
  }
}

// Before the script goes offline, since it installs packages.
const against = values.against === undefined ? undefined : buildOrExit(values.against);
const folder = beginScript('bench');
const terraform = hasTerraform && !values['no-terraform'];
const bench = {
  folder,
  cli: join(folder, 'cli.js'),
  runs: flags.data.runs,
  profiles: values.profiles,
  terraform,
  small: values.small,
  report: new Report(against),
};
if (!hasTerraform) console.error('Terraform is left out. infra/terraform/check.sh installs it and its provider.');
const load = loadavg()[0].toFixed(1);
const needsFunctions = GROUPS.some(
  ({ rows, emulated }) => emulated && rows.some((row) => flags.data.rows.includes(row)),
);
await Promise.all([buildCli(folder), needsFunctions && buildFunctions(folder)]);
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}. ` +
    `${LATENCY_MS} ms a cloud call. Load average at the start: ${load}.`,
);
for (const { rows, run, emulated } of GROUPS) {
  const chosen = rows.filter((row) => flags.data.rows.includes(row));
  if (chosen.length === 0) continue;
  if (emulated && !findEmulators()) {
    console.error(`Skipping ${chosen}. ${EMULATOR_INSTALL_HINT}`);
    continue;
  }
  const compared = chosen.filter((row) => COMPARED.includes(row));
  if (against && compared.length > 0) {
    const { name, cli, report } = against;
    await attempt(run, { ...bench, cli, report, terraform: false, profiles: undefined }, compared, name);
  }
  await attempt(run, bench, chosen, 'this checkout');
}
// The emulators would keep the process alive.
process.stdout.write(`\n${bench.report}\n`, () => process.exit());
