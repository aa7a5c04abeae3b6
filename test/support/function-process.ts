import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';

/** Runs a built function's folder under the `functions-framework` command that the folder itself resolves. */
export async function startFunction(folder: string, target: string, variables: Record<string, string | undefined>) {
  const framework = createRequire(resolve(folder, 'index.js')).resolve('@google-cloud/functions-framework');
  const child = fork(join(dirname(framework), 'main.js'), [`--target=${target}`, '--port=0'], {
    cwd: folder,
    env: { ...process.env, NODE_ENV: 'production', ...variables },
    execArgv: ['--require', resolve('test/support/loopback.cjs')],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  /** Its log. A line that is not JSON fails the run. */
  const logs: Record<string, unknown>[] = [];
  if (child.stdout) createInterface(child.stdout).on('line', (line) => logs.push(JSON.parse(line)));
  const closed = once(child, 'close');
  const reply = async () => {
    const [message] = await Promise.race([once(child, 'message'), closed]);
    if (child.exitCode !== null) throw new Error(`${target} ended with status ${child.exitCode}`);
    return message;
  };
  const { port } = await reply();
  return {
    url: `http://127.0.0.1:${port}/`,
    logs,
    exited: once(child, 'exit'),
    signal: (name: NodeJS.Signals) => child.kill(name),
    async usage() {
      child.send('usage');
      const { maxRSS, userCPUTime, systemCPUTime } = await reply();
      return { megabytes: maxRSS / 1024, cpuMs: (userCPUTime + systemCPUTime) / 1000 };
    },
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
