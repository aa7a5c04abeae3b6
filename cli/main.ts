#!/usr/bin/env node
import nodeModule from 'node:module';
import { fileURLToPath } from 'node:url';
import { EXIT } from './context.js';
import { Terminal } from './output/terminal.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

let outputLost = false;
for (const stream of [process.stdout, process.stderr]) {
  // The work goes on: a reader that has seen enough, such as `head`, must not cut an apply short.
  stream.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    if (code === 'EPIPE' || outputLost) return;
    outputLost = true;
    process.exitCode = EXIT.failed;
    process.stderr.write(`error: could not write the output: ${message}\n`);
  });
}

/** A second signal finds no listener, and so ends the process at once. */
function onInterrupt(stop: () => void): () => void {
  const release = (): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (): void => {
    release();
    stop();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  return release;
}

// From version 22, Node can keep the compiled code of what is loaded after this. Its own choice of folder is the shared
// temporary one, where another user could plant code. If this one cannot be written, nothing is kept.
const { enableCompileCache } = nodeModule as { enableCompileCache?(folder: string): unknown };
enableCompileCache?.(fileURLToPath(new URL('compile-cache', import.meta.url)));

const { run } = await import('./program.js');
const status = await run(process.argv.slice(2), {
  variables: process.env,
  stdin: { [Symbol.asyncIterator]: () => process.stdin[Symbol.asyncIterator]() },
  terminal: new Terminal(process.stdout, process.stderr),
  exitCode: EXIT.ok,
  onInterrupt,
});
process.exitCode ||= status;
