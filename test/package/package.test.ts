import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { emptyFolder } from '../support/folders.js';
import { isListening, startUntilReady } from '../support/ready.js';
import { INSTALL_TIMEOUT_MS, mayInstall, NPM_VARIABLES, succeed } from './installs.js';

const CONSUMER = `
  import { computePartialPolicyWithMergedBindings, type HoldfastEvent, publish } from 'holdfast';
  const event: HoldfastEvent = { type: 'delete', resources: [] };
  // @ts-expect-error: there is no such type of event
  const wrong: HoldfastEvent = { type: 'upsert', resources: [] };
  export const used = [computePartialPolicyWithMergedBindings, publish(event), wrong];`;

async function installAndApply(source: string) {
  const cwd = emptyFolder();
  writeFileSync(join(cwd, 'package.json'), '{"type": "module"}');
  await succeed(cwd, 'npm', ['install', source]);

  const holdfast = join(cwd, 'node_modules/.bin/holdfast');
  const { variables, stop } = await startUntilReady(holdfast, ['dev'], { cwd });
  await succeed(cwd, holdfast, ['apply', '-f', 'node_modules/holdfast/examples'], variables);
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{}' };
  const policy = await fetch(`${variables.HOLDFAST_GOOGLE_ENDPOINT}/v3/projects/acme-prod:getIamPolicy`, request);
  expect(await policy.text()).toContain('group:audit@example.com');
  await stop();

  const listExports = "console.log(Object.keys(await import('holdfast')).join())";
  expect(await succeed(cwd, process.execPath, ['--input-type=module', '-e', listExports])).toContain('publish');
  writeFileSync(join(cwd, 'consumer.ts'), CONSUMER);
  await succeed(cwd, resolve('node_modules/.bin/tsc'), ['--noEmit', '--strict', '--module', 'nodenext', 'consumer.ts']);
}

test('the package cannot be published by accident', () => {
  expect(JSON.parse(readFileSync('package.json', 'utf8')).private).toBe(true);
});

describe.skipIf(!mayInstall)('a fresh clone', { timeout: INSTALL_TIMEOUT_MS }, () => {
  let clone: string;
  // Of the files as they are now, committed or not.
  beforeAll(async () => {
    clone = mkdtempSync(join(tmpdir(), 'holdfast-clone-'));
    const files = await succeed('.', 'git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
    for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(clone, file));
    const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Copy']]) await succeed(clone, 'git', args);
  });
  afterAll(() => rmSync(clone, { recursive: true, force: true }));

  test('runs with npm start alone, and then packs into a package that works elsewhere', async () => {
    const { variables, stop } = await startUntilReady('npm', ['start'], { cwd: clone, env: NPM_VARIABLES });
    await stop();
    await expect.poll(() => isListening(variables.HOLDFAST_GOOGLE_ENDPOINT), { timeout: 30_000 }).toBe(false);
    const archive = (await succeed(clone, 'npm', ['pack', '--silent'])).trim();
    await installAndApply(join(clone, archive));
  });

  test('installs from its git URL', () => installAndApply(`git+${pathToFileURL(clone)}`));
});
