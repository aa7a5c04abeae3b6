import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { freePort, LOOPBACK } from '../../infra/local/loopback.js';

const HINT = 'moto_server is not on PATH. Install it with: pip install "moto[server]"';
const START_TIMEOUT_MS = 120_000;

/** Suites that need moto skip without it, unless HOLDFAST_TEST_REQUIRE_MOTO is set. */
export const hasMoto = spawnSync('sh', ['-c', 'command -v moto_server']).status === 0;
if (!hasMoto && process.env.HOLDFAST_TEST_REQUIRE_MOTO) throw new Error(HINT);
if (!hasMoto) console.warn(`Skipping the tests against moto: ${HINT}`);

/** Starts an independent stand-in for AWS on a free loopback port. */
export async function startMoto() {
  const port = await freePort();
  const origin = `http://${LOOPBACK}:${port}`;
  const child = spawn('moto_server', ['-H', LOOPBACK, '-p', String(port)], {
    env: { ...process.env, MOTO_IAM_LOAD_MANAGED_POLICIES: 'true' },
    stdio: 'ignore',
  });
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  const answers = () => fetch(`${origin}/moto-api/`).then(Boolean, () => false);
  for (const deadline = Date.now() + START_TIMEOUT_MS; !(await answers()); await setTimeout(100)) {
    if (child.exitCode === null && Date.now() < deadline) continue;
    await stop();
    throw new Error('moto_server did not start. Run it by hand to see why');
  }
  const variables = {
    AWS_ENDPOINT_URL: origin,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_REGION: 'us-east-1',
  };
  return { origin, variables, stop };
}
