import {
  IAMClient,
  ListAttachedGroupPoliciesCommand,
  ListAttachedRolePoliciesCommand,
  ListAttachedUserPoliciesCommand,
  ListGroupsCommand,
  ListPoliciesCommand,
  ListRolesCommand,
  ListUsersCommand,
} from '@aws-sdk/client-iam';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Deployment, startDeployment } from '../support/deployment.js';
import { hasEmulators } from '../support/emulators.js';
import { manifestsIn } from '../support/manifest-files.js';
import { hasMoto, startMoto } from '../support/moto.js';
import { hasSamples, sample } from '../support/samples.js';
import { errorsLogged, eventually, inNamespace, untilReady } from './support.js';

const PROJECT = 'iampartialpolicy-dep-project';
const SHORT_LEASE = { HOLDFAST_LEASE_SECONDS: '6' };

async function crossplaneSamplesComeAndGo(deployment: Deployment) {
  const { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: accessKeyId } = deployment.variables;
  const iam = new IAMClient({ endpoint, region: 'us-east-1', credentials: { accessKeyId, secretAccessKey: 'any' } });
  const entities = async () => [
    (await iam.send(new ListUsersCommand())).Users?.map(({ UserName }) => UserName),
    (await iam.send(new ListRolesCommand())).Roles?.map(({ RoleName }) => RoleName),
    (await iam.send(new ListGroupsCommand())).Groups?.map(({ GroupName }) => GroupName),
    (await iam.send(new ListPoliciesCommand({ Scope: 'Local' }))).Policies?.map(({ PolicyName }) => PolicyName),
  ];
  const names = ({ AttachedPolicies }) => AttachedPolicies.map(({ PolicyName }) => PolicyName).sort();
  const before = await entities();

  const providerConfig = {
    apiVersion: 'aws.crossplane.io/v1beta1',
    kind: 'ProviderConfig',
    metadata: { name: 'example' },
    spec: { credentials: { source: 'InjectedIdentity' } },
  };
  // Attachments first and what they need last, and then the deletes in the order that is worst for those.
  const manifests = [
    'userpolicyattachment',
    'rolepolicyattachment',
    'grouppolicyattachment',
    'policy',
    'user',
    'role',
    'group',
  ]
    .flatMap((name) => manifestsIn(sample(`public/crossplane/${name}.yaml`)))
    .filter(({ metadata }) => metadata.name !== 'somepolicywithpath')
    .concat(providerConfig);
  await deployment.events('create', manifests);
  await untilReady(deployment, manifests.length);
  expect(names(await iam.send(new ListAttachedUserPoliciesCommand({ UserName: 'someuser' })))).toEqual([
    'external-name',
  ]);
  expect(names(await iam.send(new ListAttachedGroupPoliciesCommand({ GroupName: 'somegroup' })))).toEqual([
    'external-name',
  ]);
  expect(names(await iam.send(new ListAttachedRolePoliciesCommand({ RoleName: 'somerole' })))).toEqual([
    'AmazonEKSClusterPolicy',
    'AmazonS3FullAccess',
    'external-name',
  ]);

  await deployment.events('delete', manifests.toReversed());
  await untilReady(deployment, 0);
  expect(await entities()).toEqual(before);
}

describe.skipIf(!hasEmulators || !hasSamples)("upstream's samples, as events on the emulators", () => {
  let deployment: Deployment;
  beforeAll(async () => {
    deployment = await startDeployment({ variables: SHORT_LEASE, sweepMs: 1000 });
  });
  afterEach(() => expect(errorsLogged(deployment)).toEqual([]));
  afterAll(() => deployment?.stop());

  test('IAMPartialPolicy: a create, an update and a delete each land, and a grant made by hand survives', async () => {
    const { google } = deployment.sandbox;
    const [project, topic] = [`projects/${PROJECT}`, `projects/${PROJECT}/topics/iampartialpolicy-dep-pubsubadmin`];
    const grants = (name: string) =>
      google
        .grants(name)
        .map(({ role, member }) => `${role} ${member}`)
        .sort();
    const account = (id: string) => `serviceAccount:${id}@${PROJECT}.iam.gserviceaccount.com`;
    const byHand = 'roles/editor user:by-hand@example.com';
    for (const name of [project, topic]) {
      google.addResource(name);
      google.grant(name, 'roles/editor', 'user:by-hand@example.com');
    }
    const values = { ORG_ID: '1000', PROJECT_ID: PROJECT };
    const manifests = manifestsIn(sample('public/config-connector/iampartialpolicy'), values).map(inNamespace(PROJECT));

    await deployment.events('create', manifests);
    await untilReady(deployment, 6);
    expect(grants(project)).toEqual([
      `roles/editor ${account(PROJECT)}`,
      byHand,
      `roles/storage.admin ${account(PROJECT)}`,
    ]);
    expect(grants(topic)).toEqual([`roles/editor ${account('partialpolicy-dep-pubsubadmin')}`, byHand]);

    const policy = structuredClone(
      manifests.find(({ metadata }) => metadata.name === 'iampartialpolicy-sample-project'),
    );
    policy.spec.bindings[1].role = 'roles/viewer';
    await deployment.events('update', [policy]);
    await eventually(() =>
      expect(grants(project)).toEqual([
        byHand,
        `roles/storage.admin ${account(PROJECT)}`,
        `roles/viewer ${account(PROJECT)}`,
      ]),
    );
    await untilReady(deployment, 6);

    await deployment.events('delete', manifests);
    await untilReady(deployment, 0);
    expect([grants(project), grants(topic)]).toEqual([[byHand], [byHand]]);
  });

  test('firewall: both associations come up in an empty organization, and go with their policies and folder', async () => {
    const { firewall } = deployment.sandbox;
    const folder = sample('public/config-connector/computefirewallpolicyassociation');
    const manifests = manifestsIn(folder, { ORG_ID: '1000', PROJECT_ID: 'acme' })
      .map(inNamespace('acme'))
      .sort((a, b) => b.kind.length - a.kind.length);

    await deployment.events('create', manifests);
    await untilReady(deployment, 5);
    const targets = [...firewall.folders().map(({ name }) => name), 'organizations/1000'];
    expect(targets.map((target) => firewall.attachedTo(target)?.shortName)).toEqual([
      'acme-firewallpolicyassociation-dep-folder',
      'acme-firewallpolicyassociation-dep-org',
    ]);

    await deployment.events('delete', manifests.toReversed());
    await untilReady(deployment, 0);
    expect([firewall.folders(), firewall.policies()]).toEqual([[], []]);
  });

  test('Crossplane: principals, policies and attachments come and go in the sandbox', () =>
    crossplaneSamplesComeAndGo(deployment));

  test.skipIf(!hasMoto)('Crossplane: the same against moto', async () => {
    const moto = await startMoto();
    onTestFinished(moto.stop);
    const variables = { ...SHORT_LEASE, ...moto.variables };
    const onMoto = await startDeployment({ family: 'aws-iam', variables, sweepMs: 1000 });
    onTestFinished(onMoto.stop);
    await crossplaneSamplesComeAndGo(onMoto);
    expect(errorsLogged(onMoto)).toEqual([]);
  });
});
