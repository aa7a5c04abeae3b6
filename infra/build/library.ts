import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const TYPE_CHECKER = ['node_modules/typescript/bin/tsc', '--project', 'infra/build/tsconfig.types.json'];

/** Its packages stay outside, so that a program which also uses them loads one copy. */
export async function buildLibrary(out: string): Promise<void> {
  const outdir = join(out, 'library');
  await rm(outdir, { recursive: true, force: true });
  await build({
    entryPoints: ['shared/index.ts'],
    outdir,
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    target: 'node20',
    format: 'esm',
  });
  const [status] = await once(
    spawn(process.execPath, [...TYPE_CHECKER, '--outDir', outdir], { stdio: 'inherit' }),
    'exit',
  );
  if (status !== 0) throw new Error("The library's type declarations could not be written");
}
