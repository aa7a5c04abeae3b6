import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { TestProject } from 'vitest/node';
import { startEmulators } from '../../infra/local/emulators.js';
import { closeServer, LOOPBACK, listenOnLoopback } from '../../infra/local/loopback.js';

declare module 'vitest' {
  interface ProvidedContext {
    fixtures: string;
  }
}

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Serves the costly things that test files share. Each is made when a file first asks for it, once per run. */
export default async function setup(project: TestProject) {
  const cleanUps: (() => unknown)[] = [];
  const build = async (part: string) => {
    // Inside the checkout, where the built code finds node_modules.
    mkdirSync(`${root}.cache`, { recursive: true });
    const folder = mkdtempSync(`${root}.cache/test-${part}-`);
    cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
    await promisify(execFile)(process.execPath, ['infra/build/run.mjs', 'infra/build/main.ts', '--out', folder, part], {
      cwd: root,
    });
    return folder;
  };
  const makers = {
    '/cli': () => build('cli'),
    '/functions': () => build('functions'),
    '/emulators': async () => {
      const emulators = await startEmulators();
      cleanUps.push(emulators.stop);
      return emulators.hosts;
    },
  };
  const made = new Map<string, Promise<unknown>>();
  const server = createServer(async (request, response) => {
    const name = request.url as keyof typeof makers;
    try {
      if (!made.has(name)) made.set(name, makers[name]());
      response.end(JSON.stringify(await made.get(name)));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  project.provide('fixtures', `http://${LOOPBACK}:${await listenOnLoopback(server)}`);
  return async () => {
    await Promise.allSettled(made.values());
    await Promise.all([closeServer(server), ...cleanUps.map((cleanUp) => cleanUp())]);
  };
}
