import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { commonJsChunks } from './commonjs-chunks.js';
import { BUNDLE, FRAMEWORK } from './options.js';
import { embeddedPage } from './page.js';

/** What the bundled CommonJS packages expect to find. */
const COMMONJS_GLOBALS = `import { createRequire as __createRequire } from 'node:module';
const require = __createRequire(import.meta.url);`;

/** Each `import()` becomes a chunk, so a command loads only the store, the engine and the SDKs that it uses. */
export async function buildCli(out: string): Promise<void> {
  for (const folder of ['chunks', 'compile-cache']) await rm(join(out, folder), { recursive: true, force: true });
  await build({
    ...BUNDLE,
    entryPoints: { cli: 'cli/main.ts', demo: 'infra/local/demo.ts', action: 'infra/action/main.ts' },
    outdir: out,
    format: 'esm',
    splitting: true,
    plugins: [...BUNDLE.plugins, commonJsChunks, embeddedPage],
    chunkNames: 'chunks/[name]-[hash]',
    external: [FRAMEWORK, 'libsql'],
    banner: { js: COMMONJS_GLOBALS },
    define: { __dirname: 'import.meta.dirname' },
  });
}
