// Runs a TypeScript script of this project, which Node 20 cannot do by itself: node infra/build/run.mjs SCRIPT [ARGS…]
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const [script] = process.argv.splice(2, 1);
const outfile = resolve(`.cache/script-${process.pid}.mjs`);
await build({ entryPoints: [script], outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
process.once('exit', () => rmSync(outfile, { force: true }));
await import(pathToFileURL(outfile).href);
