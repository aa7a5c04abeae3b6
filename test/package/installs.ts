import { expect } from 'vitest';
import { runProgram } from '../support/built-cli.js';

export const mayInstall = Boolean(process.env.HOLDFAST_TEST_INSTALLS);
if (!mayInstall)
  console.warn('Skipping the tests that install from the npm registry. Set HOLDFAST_TEST_INSTALLS=1 to run them.');

export const INSTALL_TIMEOUT_MS = 300_000;

/** The outer run's own npm settings, such as its prefix, must not reach an install elsewhere. */
export const NPM_VARIABLES = {
  npm_config_local_prefix: undefined,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

export async function succeed(cwd: string, program: string, args: string[], env: Record<string, string> = {}) {
  const { status, stdout, stderr } = await runProgram(program, args, { cwd, env: { ...NPM_VARIABLES, ...env } });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}
