import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { goOffline } from './go-offline.js';

/** Takes a script offline, and has any ending run its `exit` listeners. Returns a folder that goes with it. */
export function beginScript(name: string) {
  // Whatever starts a child has a listener that ends it.
  process.setMaxListeners(0);
  process.once('exit', goOffline());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));
  // Inside the checkout, where built code finds node_modules.
  mkdirSync('.cache', { recursive: true });
  const folder = mkdtempSync(resolve(`.cache/${name}-`));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Resolves to false if time runs out first. */
export async function until(isDone: () => boolean | Promise<boolean>, timeoutMs: number, pollMs = 50) {
  for (const deadline = Date.now() + timeoutMs; !(await isDone()); await setTimeout(pollMs)) {
    if (Date.now() > deadline) return false;
  }
  return true;
}

export const range = (length: number) => Array.from({ length }, (_, index) => index);
