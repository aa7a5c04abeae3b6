import { parseArgs } from 'node:util';
import { buildCli } from './cli.js';
import { buildFunctions } from './functions.js';
import { buildLibrary } from './library.js';

const PARTS = new Map([
  ['cli', buildCli],
  ['functions', buildFunctions],
  ['library', buildLibrary],
]);

const { values, positionals } = parseArgs({ allowPositionals: true, options: { out: { type: 'string' } } });
const builds = (positionals.length > 0 ? positionals : [...PARTS.keys()]).map((name) => {
  const build = PARTS.get(name);
  if (!build)
    throw new Error(`There is no part "${name}". Name some of ${[...PARTS.keys()].join(', ')}, or none for all.`);
  return build;
});
await Promise.all(builds.map((build) => build(values.out ?? 'dist')));
