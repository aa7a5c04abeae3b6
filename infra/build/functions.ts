import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { zipSync } from 'fflate';
import lock from '../../package-lock.json' with { type: 'json' };
import { ENTRY_POINTS } from '../../shared/platform/functions.js';
import { BUNDLE, FRAMEWORK } from './options.js';

/** A folder for each function, and beside it the archive that Terraform uploads. */
export async function buildFunctions(out: string): Promise<void> {
  const outdir = join(out, 'functions');
  await rm(outdir, { recursive: true, force: true });
  await build({
    ...BUNDLE,
    entryPoints: ENTRY_POINTS.map((name) => ({ in: `functions/${name}.ts`, out: `${name}/index` })),
    outdir,
    format: 'cjs',
    external: [FRAMEWORK],
    sourcemap: true,
    sourcesContent: false,
  });
  for (const name of ENTRY_POINTS) {
    await writeFile(join(outdir, name, 'package.json'), `${JSON.stringify(packageOf(name), null, 2)}\n`);
    await writeFile(join(outdir, `${name}.zip`), await archive(join(outdir, name)));
  }
}

/** With a fixed date, unchanged code gives the same bytes, and Terraform deploys nothing. */
async function archive(folder: string): Promise<Uint8Array> {
  const names = (await readdir(folder)).sort();
  const files = await Promise.all(names.map(async (file) => [file, await readFile(join(folder, file))]));
  return zipSync(Object.fromEntries(files), { level: 1, mtime: new Date(2000, 0, 1) });
}

function packageOf(entryPoint: string): object {
  return {
    name: `holdfast-${entryPoint.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`,
    version: lock.version,
    private: true,
    type: 'commonjs',
    main: 'index.js',
    engines: { node: '24.x' },
    // Present and empty, it stops Cloud Build from running any script.
    scripts: { 'gcp-build': '' },
    dependencies: { [FRAMEWORK]: lock.packages[`node_modules/${FRAMEWORK}`].version },
  };
}
