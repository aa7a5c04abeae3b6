import { describe, expect, onTestFinished, test } from 'vitest';
import { publish, UserError } from '../../shared/index.js';
import { untilReady } from '../e2e/support.js';
import { startDeployment } from '../support/deployment.js';
import { hasEmulators } from '../support/emulators.js';

const identity = {
  apiVersion: 'iam.cnrm.cloud.google.com/v1beta1',
  kind: 'IAMPolicyMember',
  metadata: { name: 'kim' },
};
const member = (role: string) => ({
  ...identity,
  spec: { resourceRef: { kind: 'Project', external: 'acme-prod' }, role, member: 'user:kim@example.com' },
});

describe("the library's publisher", () => {
  test('refuses to guess the project', async () => {
    await expect(publish({ type: 'create', resources: [member('roles/viewer')] })).rejects.toThrow('HOLDFAST_PROJECT');
  });

  test('names an invalid resource before it reaches for Pub/Sub', async () => {
    const publishing = publish({ type: 'create', resources: [member('viewer')] }, { project: 'acme-holdfast' });
    await expect(publishing).rejects.toThrow(UserError);
    await expect(publishing).rejects.toThrow(/Nothing was published.*spec\.role/s);
  });

  test.skipIf(!hasEmulators)('creates, updates and deletes a grant in a deployment', async () => {
    const deployment = await startDeployment({ family: 'google-iam', sweepMs: 1000 });
    onTestFinished(deployment.stop);
    process.env.PUBSUB_EMULATOR_HOST = deployment.variables.PUBSUB_EMULATOR_HOST;
    const options = { project: deployment.variables.HOLDFAST_PROJECT };
    const roles = expect.poll(
      () =>
        deployment.sandbox.google
          .grants('projects/acme-prod')
          .flatMap((grant) => (grant.member.includes('kim') ? grant.role : [])),
      { timeout: 60_000 },
    );
    const created = await publish({ type: 'create', resources: [member('roles/viewer')], actor: 'portal' }, options);
    expect(created).toMatchObject({ messages: 1 });
    await roles.toEqual(['roles/viewer']);
    await publish({ type: 'update', resources: [member('roles/browser')] }, options);
    await roles.toEqual(['roles/browser']);
    await publish({ type: 'delete', resources: [identity] }, options);
    await roles.toEqual([]);
    await untilReady(deployment, 0);
    expect((await deployment.history())[0]).toMatchObject({ action: 'granted', actor: 'portal' });
  });
});
