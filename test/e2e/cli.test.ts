import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runBuiltCli } from '../support/built-cli.js';
import { type Deployment, startDeployment } from '../support/deployment.js';
import { hasEmulators } from '../support/emulators.js';
import { errorsLogged, eventually } from './support.js';

const EXAMPLE = ['-f', 'examples/google-iam.yaml'];
const PROJECT = 'projects/acme-prod';
const AUDITORS = { role: 'roles/viewer', member: 'group:audit@example.com' };

// One story, told in order.
describe.skipIf(!hasEmulators)('the command line against a deployment', () => {
  let deployment: Deployment;
  let foreign: unknown;
  const grants = () => deployment.sandbox.google.grants(PROJECT);
  beforeAll(async () => {
    deployment = await startDeployment({ family: 'google-iam', sweepMs: 2000 });
    foreign = grants();
  });
  afterAll(() => deployment?.stop());

  async function holdfast(args: string[], expectedStatus = 0) {
    const { status, stdout, stderr } = await runBuiltCli(args, { env: deployment.variables });
    expect(status, stdout + stderr).toBe(expectedStatus);
    return stdout;
  }

  test('plan shows the grants, and changes neither the cloud nor the store', async () => {
    expect(await holdfast(['plan', ...EXAMPLE, '--detailed-exitcode'], 2)).toContain(AUDITORS.member);
    expect(deployment.sandbox.calls.filter(({ write }) => write)).toEqual([]);
    expect(await deployment.resources()).toEqual([]);
  });

  test('apply returns once the functions have made the grants, and get shows them Ready', async () => {
    await holdfast(['apply', ...EXAMPLE]);
    expect(grants()).toContainEqual(AUDITORS);
    const { status } = JSON.parse(
      await holdfast(['get', 'iampartialpolicy', 'project-access', '-n', 'acme-prod', '-o', 'json']),
    );
    expect(status.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]);
  });

  test('sync repairs drift, history records it, and status is calm', async () => {
    deployment.sandbox.google.revoke(PROJECT, AUDITORS.role, AUDITORS.member);
    await holdfast(['sync']);
    expect(grants()).toContainEqual(AUDITORS);
    const records = JSON.parse(await holdfast(['history', '--member', AUDITORS.member, '-o', 'json']));
    expect(records.map(({ action }) => action)).toEqual(['repaired', 'granted']);
    await eventually(() => expect(deployment.logs('driftSweep')).not.toEqual([]));
    expect(await holdfast(['status'])).toContain(deployment.variables.HOLDFAST_PROJECT);
  });

  test('delete revokes what was declared, and nothing else', async () => {
    await holdfast(['delete', ...EXAMPLE]);
    expect(grants()).toEqual(foreign);
    expect(await deployment.resources()).toEqual([]);
    expect(errorsLogged(deployment)).toEqual([]);
  });
});
