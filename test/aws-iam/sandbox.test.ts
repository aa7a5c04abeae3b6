import { expect, it, onTestFinished } from 'vitest';
import { Sandbox } from '../../infra/local/sandbox/sandbox.js';
import { serveSandbox } from '../../infra/local/sandbox/server.js';
import { ADMIN, AUDIT, arn, documentFor, OTHER_ACCOUNT, READ_ONLY } from './manifests.js';
import { observer } from './observer.js';

async function served() {
  const time = { now: 0 };
  const sandbox = new Sandbox({ now: () => time.now });
  const { origin, close } = await serveSandbox(sandbox);
  onTestFinished(close);
  sandbox.aws.create('user/Bot');
  return { aws: sandbox.aws, sandbox, time, origin, iam: observer(origin) };
}
const refusal = (name: string, httpStatusCode: number) => ({ name, $metadata: { httpStatusCode } });

it('ignores the case of names and ARNs, keeps their spelling, and minds the path', async () => {
  const { iam } = await served();
  await iam.attachUserPolicy({ UserName: 'BOT', PolicyArn: ADMIN.toLowerCase() });
  expect((await iam.listAttachedUserPolicies({ UserName: 'bot' })).AttachedPolicies).toMatchObject([
    { PolicyArn: ADMIN },
  ]);
  await expect(iam.createUser({ UserName: 'bot', Path: '/a/' })).rejects.toMatchObject(
    refusal('EntityAlreadyExistsException', 409),
  );
  await expect(iam.getPolicy({ PolicyArn: arn('policy/Billing', 'aws') })).rejects.toMatchObject(
    refusal('NoSuchEntityException', 404),
  );
});

it('enforces quotas and delete conflicts', async () => {
  const { iam, aws } = await served();
  aws.conditions.quotas.User = 1;
  const PolicyArn = aws.create('policy/own');
  aws.attach('user/bot', PolicyArn);
  await expect(iam.attachUserPolicy({ UserName: 'bot', PolicyArn: ADMIN })).rejects.toMatchObject(
    refusal('LimitExceededException', 409),
  );
  await expect(iam.deleteUser({ UserName: 'bot' })).rejects.toMatchObject(refusal('DeleteConflictException', 409));
  await expect(iam.deletePolicy({ PolicyArn })).rejects.toMatchObject(refusal('DeleteConflictException', 409));
});

it('encodes the documents that it returns', async () => {
  const { iam } = await served();
  const { Policy } = await iam.createPolicy({ PolicyName: 'p', PolicyDocument: documentFor('a:<%20>') });
  const { PolicyVersion } = await iam.getPolicyVersion({ PolicyArn: Policy.Arn, VersionId: 'v1' });
  expect(PolicyVersion.Document).toBe(encodeURIComponent(documentFor('a:<%20>')));
});

it('cuts pages short and lets reads lag', async () => {
  const { iam, aws, time } = await served();
  Object.assign(aws.conditions, { pageSize: 1, readLagMs: 1000 });
  for (const policy of [READ_ONLY, AUDIT]) aws.attach('user/bot', policy);
  expect((await iam.listAttachedUserPolicies({ UserName: 'bot' })).AttachedPolicies).toEqual([]);
  time.now += 1000;
  expect(await iam.listAttachedUserPolicies({ UserName: 'bot', MaxItems: 100 })).toMatchObject({
    AttachedPolicies: [{ PolicyArn: READ_ONLY }],
    IsTruncated: true,
  });
});

it('keeps accounts apart', async () => {
  const { origin } = await served();
  expect((await observer(origin, OTHER_ACCOUNT).listUsers({})).Users).toEqual([]);
});

it('lets another process change it by hand, and records who did', async () => {
  const { origin, sandbox } = await served();
  const events = [];
  sandbox.onAudit((event) => events.push(event.detail));
  const post = (route, body) => fetch(`${origin}/sandbox/aws/${route}`, { method: 'POST', body: JSON.stringify(body) });
  await post('attach', { principal: 'user/bot', policyArn: ADMIN, actor: 'ana' });
  expect((await (await fetch(`${origin}/sandbox/aws/state`)).json()).principals).toEqual({
    [arn('user/Bot')]: [ADMIN],
  });
  expect((await post('detach', { principal: 'user/nobody', policyArn: ADMIN })).status).toBe(400);
  expect(events).toMatchObject([
    { eventName: 'AttachUserPolicy', userIdentity: { arn: arn('user/ana') }, requestParameters: { policyArn: ADMIN } },
    { eventName: 'DetachUserPolicy', errorCode: 'NoSuchEntity', requestParameters: null },
  ]);
});
