import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { builtCli, runBuiltCli } from '../support/built-cli.js';
import { asYaml, member, members, setUp } from './driver.js';

async function start(args: string[], variables: object, manifests: object) {
  const child = spawn(process.execPath, [await builtCli(), ...args], { env: { ...process.env, ...variables } });
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.end(asYaml(manifests));
  const ended = Promise.all([once(child, 'exit'), text(child.stderr)]).then(([[status], stderr]) => ({
    status,
    stderr,
  }));
  return { child, ended };
}

it('loses nothing when two processes apply to one target through one new file', async () => {
  const { variables, granted, json } = await setUp();
  const all = members(40);
  const runs = await Promise.all(
    [all.slice(0, 20), all.slice(20)].map((half) =>
      runBuiltCli(['apply', '-f', '-'], { env: variables, stdin: asYaml(half) }),
    ),
  );
  expect(runs).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect([granted().length, (await json('get')).items.length]).toEqual([40, 40]);
});

it('finishes its work when the reader of its output has gone', async () => {
  const { variables, granted } = await setUp();
  const { child, ended } = await start(['apply', '-f', '-'], variables, member('ana'));
  child.stdout.destroy();
  expect(await ended).toEqual({ status: 0, stderr: expect.not.stringContaining('EPIPE') });
  expect(granted()).toHaveLength(1);
});

it('ends cleanly on Ctrl-C, and leaves the work for the next command', async () => {
  const { variables, sandbox, ok, granted } = await setUp();
  const { child, ended } = await start(['apply', '-f', '-'], variables, member('ana'));
  sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    if (!child.killed) child.kill('SIGINT');
    return call.fail('throttled');
  };
  expect(await ended).toEqual({ status: 130, stderr: expect.stringContaining('holdfast sync finishes it') });
  sandbox.intercept = (_, proceed) => proceed();
  await ok('sync');
  expect(granted()).toHaveLength(1);
});

it('names missing credentials with the fix, and stores nothing', async () => {
  const { variables, json, folder } = await setUp();
  const env = { ...variables, HOLDFAST_GOOGLE_ENDPOINT: undefined, HOME: folder, APPDATA: folder };
  const { status, stderr } = await runBuiltCli(['apply', '-f', '-'], { env, stdin: asYaml(member('ana')) });
  expect([status, stderr]).toEqual([1, expect.stringContaining('gcloud auth application-default login')]);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect((await json('get')).items).toEqual([]);
});
