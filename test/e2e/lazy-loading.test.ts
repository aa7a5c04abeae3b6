import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { SANDBOX_AWS_ACCOUNT } from '../../infra/local/sandbox/aws/identity.js';
import { user } from '../aws-iam/manifests.js';
import { hasEmulators } from '../support/emulators.js';
import { emptyFolder } from '../support/folders.js';
import { addFourSources, FOUR_SOURCES, fourIdentities, viewingAccounts } from './four-sources.js';
import { INSTALLATIONS, startDeployed, startEmbedded } from './installations.js';

// Code behind an `import()` can pass every test of the source, and still be broken by the bundler.
// The ID token and the proxy agent are loaded in credentials.test.ts, and `holdfast dev` in dev.test.ts.

const EXAMPLE = ['-f', 'examples/google-iam.yaml'];
const AUDITORS = 'group:audit@example.com';

function fileWith(text: string) {
  const path = join(emptyFolder(), 'file');
  writeFileSync(path, text);
  return path;
}

for (const { name, start, skip } of INSTALLATIONS) {
  test.skipIf(skip)(`the four look-ups of memberFrom give four grants through ${name}`, async () => {
    const { sandbox, holdfast } = await start({ family: 'google-iam' });
    addFourSources(sandbox);
    await holdfast(['apply', '-f', FOUR_SOURCES]);
    expect(viewingAccounts(sandbox)).toEqual(fourIdentities(sandbox));
  });
}

describe('the built command', () => {
  test('runs each command that has a chunk of its own', async () => {
    const { holdfast, variables } = await startEmbedded();
    const resource = ['iampartialpolicy', 'project-access', '-n', 'acme-prod'];
    const steps: [string[], string][] = [
      [['validate', ...EXAMPLE, '-o', 'json'], '"valid": true'],
      [['plan', ...EXAMPLE], AUDITORS],
      [['apply', ...EXAMPLE], AUDITORS],
      [['get', ...resource, '-o', 'yaml'], 'kind: IAMPartialPolicy'],
      [['describe', ...resource], AUDITORS],
      [['state', 'export'], '"sha256"'],
      [['complete', '--', 'sta'], 'status'],
      [['sync', '--dry-run'], 'No changes'],
      [['sync'], 'No changes'],
      [['status'], 'state.db'],
      [['why', AUDITORS], 'project-access'],
      [['report', '-o', 'csv'], 'project-access'],
      [['export', 'projects/acme-prod'], AUDITORS],
      [['block', AUDITORS, '--reason', 'test'], 'roles/viewer'],
      [['unblock', AUDITORS], 'roles/viewer'],
      [['history'], AUDITORS],
      [['delete', 'iampolicymember', 'reporter-reads-orders', '-n', 'acme-prod'], 'roles/pubsub.subscriber'],
      [['forget', ...resource], AUDITORS],
      [['grant', AUDITORS, 'roles/browser', '--on=projects/acme-prod', '--for=1h', '--reason=audit'], 'Granted until'],
      [['mode', 'observe'], 'observe'],
      [['mode'], 'observe'],
      [['schema'], 'IAMPartialPolicy'],
      [['schema', 'event'], '"resources"'],
      [['schema', 'guardrails'], '"memberDomains"'],
    ];
    for (const [args, text] of steps) expect(await holdfast(args), args.join(' ')).toContain(text);
    const exported = fileWith(await holdfast(['state', 'export']));
    variables.HOLDFAST_STATE = join(emptyFolder(), 'state.db');
    expect(await holdfast(['state', 'import', exported])).toContain('Imported');
  });

  test("reads kpt's comments", async () => {
    const { holdfast } = await startEmbedded();
    const marked = fileWith('apiVersion: v1\nkind: Namespace\nmetadata:\n  name: my-team # kpt-set: ${team}\n');
    expect(await holdfast(['validate', '-f', marked, '-o', 'json'])).toContain('never filled in (team)');
  });

  test('reads guardrails', async () => {
    const variables = { HOLDFAST_GUARDRAILS: fileWith('deny: {roles: [roles/viewer]}') };
    const { holdfast } = await startEmbedded({ variables });
    expect(await holdfast(['validate', ...EXAMPLE, '-o', 'json'], { exitStatus: 1 })).toContain('deny.roles');
  });

  // The AWS SDK loads each link of its default chain when it gets that far.
  const keys = JSON.stringify({ Version: 1, AccessKeyId: 'from-process', SecretAccessKey: 'any' });
  const role = `role_arn = arn:aws:iam::${SANDBOX_AWS_ACCOUNT}:role/deployer`;
  test.each([
    ['keys', () => 'aws_access_key_id = from-file\naws_secret_access_key = any'],
    ['a process', () => `credential_process = cat ${fileWith(keys)}`],
    ['a web identity', () => `${role}\nweb_identity_token_file = ${fileWith('token')}`],
    ['a role', () => `${role}\nsource_profile = base\n[base]\naws_access_key_id = base\naws_secret_access_key = any`],
  ])('signs in to AWS with a profile that names %s', async (_name, profile) => {
    const { variables, holdfast } = await startEmbedded();
    Object.assign(variables, {
      AWS_ACCESS_KEY_ID: undefined,
      AWS_SECRET_ACCESS_KEY: undefined,
      AWS_SHARED_CREDENTIALS_FILE: fileWith(`[default]\n${profile()}\n`),
    });
    const principal = `arn:aws:iam::${SANDBOX_AWS_ACCOUNT}:user/report-builder`;
    expect(await holdfast(['export', principal])).toContain('CloudWatchReadOnlyAccess');
  });
});

describe.skipIf(!hasEmulators)('the built functions', () => {
  test('read guardrails, and they and the built command reach Secret Manager', async () => {
    const guardrails = fileWith('deny: {roles: [roles/viewer]}');
    const { sandbox, holdfast } = await startDeployed({
      functionVariables: async () => ({ HOLDFAST_GUARDRAILS: guardrails }),
    });
    const manifests = [user('ana', {}, { writeConnectionSecretToRef: { namespace: 'team', name: 'ana' } })];
    await holdfast(['apply', '-f', '-'], { manifests });
    expect(sandbox.aws.secretManager.secrets.size).toBe(1);
    await holdfast(['plan', '-f', '-', '--detailed-exitcode'], { manifests });

    expect(await holdfast(['apply', ...EXAMPLE], { exitStatus: 1 })).toContain('deny.roles');
    expect(sandbox.google.grants('projects/acme-prod').map(({ member }) => member)).not.toContain(AUDITORS);
  });
});
