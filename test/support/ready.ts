import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, vi } from 'vitest';
import { type RunOptions, runProgram } from './built-cli.js';

/** Starts a program that prints a `ready` line, and reads that line's variables as a second terminal would. */
export async function startUntilReady(program: string, args: string[], { env, cwd }: RunOptions = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (output[name] += text));
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGTERM');
    return (await exited)[0];
  };
  onTestFinished(stop);

  const line = () => /^ready: (export .*)\n/m.exec(output.stdout)?.[1];
  await vi.waitUntil(() => line() || child.exitCode !== null, { timeout: 280_000 });
  expect(line(), output.stdout + output.stderr).toBeDefined();
  const shell = await runProgram('env', ['-i', 'sh', '-c', `${line()}; unset PWD; exec env`]);
  const assignments = [...shell.stdout.matchAll(/^(\w+)=(.*)$/gm)];
  const variables: Record<string, string> = Object.fromEntries(assignments.map(([, name, value]) => [name, value]));
  const untilPrinted = (text: RegExp) => vi.waitFor(() => expect(output.stdout).toMatch(text), { timeout: 60_000 });
  return { variables, output, stop, untilPrinted };
}

export const isListening = (url: string) => fetch(url).then(Boolean, () => false);
