import { expect, it } from 'vitest';
import { member, setUp } from './driver.js';

const abandon = (key: string) => ({ [`cnrm.cloud.google.com/${key}`]: 'abandon' });
const user = (annotations: object) => ({
  apiVersion: 'iam.aws.crossplane.io/v1beta1',
  kind: 'User',
  metadata: { name: 'etl', annotations },
  spec: { forProvider: {} },
});
const namespace = (annotations: object) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'a', annotations },
});

it.each([
  [
    'a misspelt deletion policy',
    member('a', {}, { annotations: abandon('deletion-polcy') }),
    /mean ".*deletion-policy"/,
  ],
  ['a deletion policy among labels', member('a', {}, { labels: abandon('deletion-policy') }), /move it/],
  ['a misspelt external name', user({ 'crossplane.io/external_name': 'ETL' }), /mean ".*external-name"/],
  ['a misspelt project', namespace({ 'cnrm.cloud.google.com/projectid': 'acme-prod' }), /mean ".*project-id"/],
  ['a variable without its question mark', member('a', { member: 'user:${WHO}@example.com' }), /nothing filled in/],
  ['a template that was not rendered', member('a', { member: 'user:{{who}}@example.com' }), /nothing filled in/],
])('refuses %s, which would quietly change the wrong thing', async (_name, manifest, message) => {
  const { holdfast } = await setUp();
  expect(await holdfast('validate -f -', manifest)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(message),
  });
});

it('gives the cause once where a reference stops resolving', async () => {
  const { ok, holdfast } = await setUp();
  const account = (name: string) => ({ ...member(name), kind: 'IAMServiceAccount', spec: { resourceID: 'robot-one' } });
  const grant = member('a', { member: undefined, memberFrom: { serviceAccountRef: { name: 'old' } } });
  await ok('apply -f - --set s', [account('old'), grant]);
  const { stdout } = await holdfast('apply -f - --set s --prune', [account('new'), grant]);
  expect(stdout.match(/is not found/g)).toHaveLength(1);
});

it("lets upstream's other annotations pass", async () => {
  const { holdfast } = await setUp();
  const manifests = [
    member('a', {}, { annotations: abandon('state-into-spec') }),
    user({ 'crossplane.io/external-create-pending': 'x' }),
  ];
  expect(await holdfast('validate -f -', manifests)).toMatchObject({ status: 0, stderr: '' });
});
