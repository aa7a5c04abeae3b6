import { beforeEach, expect, it } from 'vitest';
import { sandboxFetch } from '../../infra/local/sandbox/fetch.js';
import { Sandbox } from '../../infra/local/sandbox/sandbox.js';
import { FOLDER, liveRule, ORG, seed } from './manifests.js';

const POLICIES = '/compute/v1/locations/global/firewallPolicies';
let sandbox: Sandbox, baseline: string;

beforeEach(() => {
  sandbox = new Sandbox();
  ({ baseline } = seed(sandbox));
});

async function send(method, path, body?) {
  const reply = await sandboxFetch(sandbox)(`http://127.0.0.1:1${path}`, { method, body: JSON.stringify(body) });
  return { status: reply.status, ...(await reply.json()) };
}
const byHand = (action, body) => send('POST', `/sandbox/firewall/${action}`, body);

it('answers 400 for a missing association or rule, and 404 for a missing policy', async () => {
  expect((await send('GET', `${POLICIES}/${baseline}/getAssociation?name=a`)).status).toBe(400);
  expect((await send('GET', `${POLICIES}/${baseline}/getRule?priority=1`)).status).toBe(400);
  expect((await send('GET', `${POLICIES}/7`)).status).toBe(404);
});

it('keeps a policy that is attached, and a folder that holds another', async () => {
  sandbox.firewall.attach(baseline, FOLDER);
  sandbox.firewall.addFolder({ parent: FOLDER, displayName: 'Inner' });
  expect((await send('DELETE', `${POLICIES}/${baseline}`)).error.errors[0].reason).toBe(
    'resourceInUseByAnotherResource',
  );
  expect((await send('DELETE', `/v3/${FOLDER}`)).error.status).toBe('FAILED_PRECONDITION');
});

it('refuses a patch with a stale fingerprint', async () => {
  const { fingerprint } = await send('GET', `${POLICIES}/${baseline}`);
  sandbox.firewall.setRule(baseline, liveRule(1));
  expect((await send('PATCH', `${POLICIES}/${baseline}`, { description: 'x', fingerprint })).status).toBe(412);
});

it('shares its folders with the IAM sandbox, both ways', async () => {
  sandbox.google.addResource('folders/5');
  sandbox.firewall.attach(baseline, 'folders/5');
  expect(await send('GET', '/v3/folders/5')).toMatchObject({ parent: ORG, state: 'ACTIVE' });
  expect(sandbox.google.hasResource(FOLDER)).toBe(true);
  sandbox.firewall.deleteFolder(FOLDER);
  expect(sandbox.google.hasResource(FOLDER)).toBe(false);
});

it('lets an outsider change things over HTTP, under a name', async () => {
  const actors = new Set();
  sandbox.onAudit((entry) => actors.add(entry.protoPayload.authenticationInfo.principalEmail));
  const actor = 'dana@example.com';
  const { created } = await byHand('add-folder', { parent: ORG, displayName: 'New', actor });
  await byHand('attach', { policy: 'strict', target: created, actor });
  await byHand('set-rule', { policy: 'strict', rule: liveRule(5), actor });
  expect((await send('GET', '/sandbox/firewall/state')).policies[1]).toMatchObject({
    associations: [{ attachmentTarget: created }],
    rules: [{ priority: 5 }],
  });
  await byHand('detach', { target: created, actor });
  expect(sandbox.firewall.attachedTo(created)).toBeUndefined();
  expect([...actors]).toEqual([actor]);
});

it('tells an outsider what is wrong with a request', async () => {
  expect((await byHand('detach', {})).error.message).toMatch(/target/);
  expect((await byHand('detach', { target: FOLDER })).error.message).toMatch(/no firewall policy/);
  expect((await byHand('explode', {})).error.message).toMatch(/add-folder/);
});
