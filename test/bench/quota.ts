import { startCloud } from './cloud.js';
import { type Bench, embeddedCli } from './embedded.js';
import { asMember, grantsOn } from './grants.js';
import { whole } from './report.js';

// One grant on each of 1,000 projects, under a quota of 600 reads a minute.

const FULL = { projects: 1000, reads: 600, intervalMs: 60_000 };
const SMALL = { projects: 100, reads: 60, intervalMs: 10_000 };
const MAX_REFUSED = 0.1;
const MAX_SLOWDOWN = 1.25;

/** A project that is new to the store costs a read, and its share of a search for 50 numbers. */
const NEW_PROJECT = 1 + 1 / 50;

export const QUOTA_ROWS = {
  'quota-apply': { args: ['apply', '-f', 'estate.yaml'], readsEach: NEW_PROJECT, before: 'empty', after: 'granted' },
  'quota-sync': { args: ['sync'], readsEach: 1, before: 'granted', after: 'granted' },
  'quota-plan': { args: ['plan', '-f', 'estate.yaml'], readsEach: NEW_PROJECT, before: 'empty', after: 'empty' },
};

async function measure(bench: Bench, row: string) {
  const { projects, reads, intervalMs } = bench.small ? SMALL : FULL;
  const { args, readsEach, before, after } = QUOTA_ROWS[row];
  const grants = grantsOn(projects, 1);
  const cloud = await startCloud(grants);
  const cli = embeddedCli(bench, cloud, []);
  cli.write('estate.yaml', grants.map(asMember));
  if (before === 'granted') await cli.run('apply', '-f', 'estate.yaml');

  const { quota } = cloud.sandbox;
  quota.set({ reads, intervalMs });
  const figures = await cloud.measure(after === 'granted' ? grants : [], () => cli.run(...args));
  await cloud.close();

  const work = `${args[0]} of ${whole(projects)} projects under a quota`;
  // Reads beyond the necessary ones excuse nothing, and nor do look-ups that were left out.
  const needed = Math.min(projects * readsEach, figures.calls - figures.cloudWrites - quota.refused);
  const forcedMs = (Math.ceil(needed / reads) - 1) * intervalMs;
  const [refused, slowdown] = [quota.refused / figures.calls, figures.wallMs / forcedMs];
  const { report } = bench;
  report.figures(work, figures);
  report.goal(work, 'calls refused: at most 10%', `${(100 * refused).toFixed(1)}%`, refused <= MAX_REFUSED);
  report.goal(
    work,
    `at most ${MAX_SLOWDOWN} times the ${whole(forcedMs / 1000)} s that the quota forces`,
    `${slowdown.toFixed(2)} times`,
    slowdown <= MAX_SLOWDOWN,
  );
}

export async function benchQuota(bench: Bench, rows: string[]) {
  for (const row of rows) await measure(bench, row);
}
