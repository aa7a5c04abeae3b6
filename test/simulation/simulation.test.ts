import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runSeeds } from './bundle.js';
import { FAULTS } from './faults.js';
import { FEATURES } from './features.js';
import { SABOTAGES } from './sabotages.js';

/** Each of these once found a fault. found.test.ts has the same faults step by step. */
const ONCE_FAILED = [
  681, 1504, 1886, 2576, 3045, 3230, 3923, 4988, 5645, 5810, 7485, 9188, 9426, 10800, 12619, 15988, 16964, 20324, 21627,
  22061, 22729, 22969, 32676, 34182, 34823, 34933, 61254, 65349, 71600, 75275, 101001, 101538, 107950, 120766, 121930,
  128492, 129811, 147864, 153554, 155191, 162373, 167514, 180255, 180661, 186929, 188389, 192853, 204463, 212112,
  217338, 224420, 248140, 274764, 297472, 315445, 335669, 347917,
];

const failures = (reports) =>
  reports.filter(({ failure }) => failure).map(({ seed, failure }) => `${seed}: ${failure}`);

test('the promises hold for 200 seeds, which meet every kind of fault and every feature', {
  timeout: 300_000,
}, async () => {
  const reports = await runSeeds(['1-200']);
  expect(failures(reports)).toEqual([]);
  expect(reports).toHaveLength(200);
  expect(new Set(reports.flatMap(({ faults }) => faults))).toEqual(new Set(FAULTS));
  expect(new Set(reports.flatMap(({ features }) => features))).toEqual(new Set(FEATURES));
});

test('every seed that ever failed passes', async () => {
  expect(failures(await runSeeds(ONCE_FAILED.map(String)))).toEqual([]);
});

test('a seed gives the same trace in any process, whatever ran before it', async () => {
  const seeds = ['1', '2', '3', '4', '5', '6', '7', '8'];
  const forwards = await runSeeds(seeds);
  expect((await runSeeds(seeds.toReversed())).toReversed()).toEqual(forwards);
  expect(new Set(forwards.map(({ digest }) => digest)).size).toBe(seeds.length);
});

test.each(Object.entries(SABOTAGES))('the checker notices when Holdfast runs without %s', async (_name, sabotage) => {
  const reports = await runSeeds([String(sabotage.seed), '1-500', '--bail'], sabotage);
  expect(reports.at(-1)?.failure).toMatch(/^P\d/);
});

test('a sabotage that no longer fits the source is an error', async () => {
  const outdated = { file: 'shared/engine/timing.ts', find: 'no such line', replace: '', seed: 1 };
  await expect(runSeeds(['1'], outdated)).rejects.toThrow('no longer holds "no such line"');
});

test.each([
  'checker',
  'end-state',
  'declared',
  'wishes',
  'overrides',
  'undeclared',
  'workload',
  'manifests',
  'opt-in-manifests',
  'features',
])('%s.ts imports nothing of the product', (name) => {
  expect(readFileSync(new URL(`${name}.ts`, import.meta.url), 'utf8')).not.toMatch(/from '\.\.\//);
});
