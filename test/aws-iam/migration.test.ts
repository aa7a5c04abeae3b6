import { describe, expect, it } from 'vitest';
import { awsHarness } from './estate.js';
import {
  ADMIN,
  AUDIT,
  arn,
  assuming,
  attachment,
  managed,
  OTHER_ACCOUNT,
  providerConfig,
  READ_ONLY,
  using,
} from './manifests.js';

const call = { signal: new AbortController().signal, requestId: 'r', shared: (_, read) => read() };
const exported = async (h, target) =>
  (await h.runtime.cloud('aws-iam')).export(target, { includeServiceAgents: false, includeTombstones: false }, call);

describe('an export', () => {
  it.each(['user/teams/Ana+CI@example.com', 'role/_', 'group/Ops'])('of %s applies with no write', async (entity) => {
    const h = awsHarness([entity, 'policy/a_b', 'policy/x/a-b']);
    const policies = [arn('policy/a_b'), arn('policy/x/a-b'), ADMIN];
    for (const policy of policies) h.aws.attach(entity, policy);
    await h.apply((await exported(h, arn(entity))).manifests);
    const attached = (await h.list()).map(({ status }) => status.atProvider.attachedPolicyArn);
    expect(attached.sort()).toEqual(policies);
    expect(h.takeWrites()).toEqual([]);
  });

  it("passes over other families' targets, and refuses another account's", async () => {
    const h = awsHarness(['user/bot']);
    expect(await exported(h, 'projects/acme-prod')).toBeUndefined();
    await expect(exported(h, arn('user/bot', OTHER_ACCOUNT))).rejects.toMatchObject({ failure: 'denied' });
  });
});

it("a cluster's own copy of an attachment applies with no write, bookkeeping and all", async () => {
  const h = awsHarness(['user/bot']);
  h.aws.attach('user/bot', READ_ONLY);
  const annotations = {
    'crossplane.io/external-name': 'a',
    'crossplane.io/external-create-pending': '2026-01-02T03:04:05Z',
    'kubectl.kubernetes.io/last-applied-configuration': '{}',
  };
  const metadata = {
    annotations,
    finalizers: ['finalizer.managedresource.crossplane.io'],
    resourceVersion: '7',
    uid: '1',
  };
  const forProvider = { userName: 'bot', userNameRef: { name: 'gone' }, userNameSelector: {}, policyArn: READ_ONLY };
  const copy = attachment('a', forProvider, {
    metadata,
    deletionPolicy: 'Delete',
    managementPolicies: ['*'],
    ...using('default'),
  });
  await h.apply({ ...copy, status: { atProvider: { attachedPolicyArn: READ_ONLY }, conditions: [] } });
  expect(await h.unready()).toEqual([]);
  expect(h.takeWrites()).toEqual([]);
});

describe("a detach that could end Holdfast's own access waits for a confirmation", () => {
  it.each([
    ['User', 'HoldFast', {}],
    ['Group', 'tools', {}],
    ['Role', 'deployer', assuming('111122223333')],
  ])('from its %s', async (kind, name, config) => {
    const h = awsHarness(['user/holdfast', 'group/tools', 'role/ci/deployer'], { settings: { identities: [] } });
    h.aws.byHand('AddUserToGroup', { GroupName: 'tools', UserName: 'holdfast' });
    const entity = `${kind.toLowerCase()}/${name}`;
    const manifest = managed(`${kind}PolicyAttachment`, 'a', { [`${kind.toLowerCase()}Name`]: name, policyArn: AUDIT });
    await h.apply([manifest, providerConfig('default', config)]);
    await h.delete(manifest);
    expect(h.aws.attached(entity)).toEqual([AUDIT]);
    expect((await h.outcome('a', manifest.kind)).message).toMatch(/Holdfast acts as/);
    await h.delete(manifest, { confirm: ['self-lockout'] });
    expect(h.aws.attached(entity)).toEqual([]);
  });
});
