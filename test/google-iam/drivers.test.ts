import { describe, expect, test } from 'vitest';
import { SANDBOX_GOOGLE_IDENTITY } from '../../infra/local/sandbox/google/index.js';
import { addressOf, call, directCloud, grant } from './direct.js';
import { emailOf, held, memberOf, PROJECT, UNTIL_2030 } from './manifests.js';

const ANA = 'user:ana@example.com';
const BO = 'user:bo@example.com';
const failureOf = (work) =>
  work.then(
    () => ({}),
    (error) => error,
  );

describe('the policy driver', () => {
  test('a write carries back the etag, unknown fields and foreign spellings, at version 3 and with no mask', async () => {
    const foreign = [
      { role: 'roles/owner', members: ['user:Old.Admin@example.com', 'future:thing'], bindingId: 'b1' },
      { role: 'roles/browser', members: [BO], condition: { ...UNTIL_2030, location: 'main.cel:3' } },
    ];
    const policy = {
      version: 1,
      etag: 'BwE=',
      bindings: foreign,
      auditConfigs: [{ service: 'allServices' }],
      novel: 1,
    };
    const { change, requests } = directCloud(async () => Response.json(policy));
    await change(PROJECT, { add: [grant('roles/browser', ANA)] });
    const bindings = [...foreign, { role: 'roles/browser', members: [ANA] }];
    expect(requests[1].body).toEqual({ policy: { ...policy, version: 3, bindings } });
  });

  test('a removal takes every spelling of an address, and no other spelling of a federated principal', async () => {
    const pool = 'principalSet://iam.googleapis.com/locations/global/workforcePools/staff/group/';
    const members = ['user:Ana@example.com', ANA, `${pool}Ops`, `${pool}ops`];
    const { change, requests } = directCloud(async () =>
      Response.json({ etag: 'e', bindings: [{ role: 'roles/x', members }] }),
    );
    await change(PROJECT, { remove: [grant('roles/x', ANA), grant('roles/x', `${pool}ops`)] });
    expect(requests[1].body.policy.bindings).toEqual([{ role: 'roles/x', members: [`${pool}Ops`] }]);
  });

  test.each([
    ['no etag', { bindings: [] }],
    ['hidden conditions', { etag: 'e', bindings: [{ role: 'roles/x_withcond_2b17', members: [ANA] }] }],
  ])('a policy with %s is never written back', async (_, policy) => {
    const { change, requests } = directCloud(async () => Response.json(policy));
    await expect(change(PROJECT, { add: [grant('roles/x', BO)] })).rejects.toThrow();
    expect(requests).toHaveLength(1);
  });

  test.each([PROJECT, 'buckets/reports'])(
    'a stale etag on %s is a conflict, and is not sent twice',
    async (resource) => {
      const { policies, google, sandbox, requests } = directCloud();
      google.addResource(resource);
      const live = await policies.read(addressOf(resource), call);
      google.grant(resource, 'roles/x', BO);
      const write = policies.write(addressOf(resource), live, { add: [grant('roles/x', ANA)], remove: [] }, call);
      await expect(write).rejects.toMatchObject({ failure: 'conflict' });
      expect(held(sandbox, resource)).toEqual([`roles/x ${BO}`]);
      expect(requests).toHaveLength(2);
    },
  );

  test.each([
    [grant('roles/x', ANA, UNTIL_2030), /Turn on uniform bucket-level access/],
    [grant('roles/x', 'allUsers'), /lift public access prevention/],
    [grant('roles/x', 'user:eve@example.org'), /allowedPolicyMemberDomains/],
  ])("a bucket's lasting 412 is a refusal with its own fix (%#)", async (wanted, fix) => {
    const { change, google } = directCloud();
    google.addResource('buckets/reports', { uniformAccess: false, publicAccessPrevention: true });
    google.conditions.allowedDomains = ['example.com'];
    const error = await failureOf(change('buckets/reports', { add: [wanted] }));
    expect([error.failure, error.message]).toEqual(['refused', expect.stringMatching(fix)]);
  });

  test('a refused write changes nothing, and suspects only the grant that Google names', async () => {
    const { change, google, sandbox } = directCloud();
    google.addServiceAccount('acme-prod', 'old-builder');
    const [good, ghost] = [grant('roles/x', memberOf('old-builder')), grant('roles/x', memberOf('builder'))];
    expect(await failureOf(change(PROJECT, { add: [good, ghost] }))).toMatchObject({
      failure: 'notYet',
      suspects: [ghost.key],
    });
    google.conditions.unknownRoles = ['roles/x.typo'];
    const typo = grant('roles/x.typo', ANA);
    expect(await failureOf(change(PROJECT, { add: [good, typo] }))).toMatchObject({
      failure: 'refused',
      suspects: [typo.key],
    });
    expect(held(sandbox)).toEqual([]);
  });

  test('a full policy is a matter of quota', async () => {
    const add = Array.from({ length: 1501 }, (_, index) => grant('roles/x', `user:u${index}@example.com`));
    await expect(directCloud().change(PROJECT, { add })).rejects.toMatchObject({ failure: 'quota' });
  });

  test("an absent project's 403 names the permission, and only a 404 means missing", async () => {
    const { policies } = directCloud();
    const error = await failureOf(policies.read(addressOf('projects/gone'), call));
    expect([error.failure, error.message]).toEqual([
      'denied',
      expect.stringContaining('resourcemanager.projects.getIamPolicy'),
    ]);
    await expect(policies.read(addressOf('buckets/gone'), call)).rejects.toMatchObject({ failure: 'missing' });
  });

  const html = (status) => new Response('<html>Error</html>', { status, headers: { 'content-type': 'text/html' } });
  const apiError = (code, rest) => Response.json({ error: { code, message: 'No', ...rest } }, { status: code });
  test.each([
    ['an HTML 502', 'unavailable', () => html(502)],
    ["a proxy's 404", 'unavailable', () => html(404)],
    ['a page in place of a policy', 'unavailable', () => html(200)],
    ['a broken connection', 'unavailable', () => Promise.reject(new Error('socket hang up'))],
    ['a 503', 'unavailable', () => apiError(503, { status: 'UNAVAILABLE' })],
    ['a 429', 'throttled', () => apiError(429, { status: 'RESOURCE_EXHAUSTED' })],
    ['a 403 for the rate', 'throttled', () => apiError(403, { errors: [{ reason: 'rateLimitExceeded' }] })],
    ['a 401', 'denied', () => apiError(401, { status: 'UNAUTHENTICATED' })],
  ])('%s is %s, after one request', async (_, failure, answer) => {
    const { policies, requests } = directCloud(async () => answer());
    await expect(policies.read(addressOf('buckets/reports'), call)).rejects.toMatchObject({ failure });
    expect(requests).toHaveLength(1);
  });

  const ADMIN = 'roles/resourcemanager.organizationAdmin';
  test.each([
    ['the only one', [], ['last-admin']],
    ['one of two', [grant(ADMIN, BO)], []],
    ['one beside a tombstone', [grant(ADMIN, `deleted:${BO}?uid=1`)], ['last-admin']],
    ['one beside a conditional one', [grant(ADMIN, BO, UNTIL_2030)], ['last-admin']],
  ])("removing an organization's administrator, %s", async (_, others, guards) => {
    const remove = [grant(ADMIN, ANA), grant('roles/browser', ANA)];
    const live = { grants: [...remove, ...others] };
    const guarded = await directCloud().policies.guard(addressOf('organizations/1000'), live, remove, call);
    expect(guarded.map(({ guard }) => guard)).toEqual(guards);
  });

  test("revoking Holdfast's own access is guarded in any spelling", async () => {
    const remove = [grant('roles/x', SANDBOX_GOOGLE_IDENTITY.replace('holdfast', 'HoldFast')), grant('roles/x', ANA)];
    const guarded = await directCloud().policies.guard(addressOf(PROJECT), { grants: remove }, remove, call);
    expect(guarded).toMatchObject([{ key: remove[0].key, guard: 'self-lockout' }]);
  });
});

test('Holdfast neither deletes nor disables the account that it runs as', async () => {
  const { accounts, google } = directCloud();
  google.addProject('sandbox');
  const { email } = google.addServiceAccount('sandbox', 'holdfast');
  const address = { project: 'sandbox', email };
  const live = await accounts.read(address, call);
  await expect(accounts.delete(address, live, call)).rejects.toMatchObject({ failure: 'refused' });
  await expect(accounts.update(address, { disabled: true }, live, call)).rejects.toMatchObject({ failure: 'refused' });
  expect(google.serviceAccount(email).disabled).toBeUndefined();
});

test('an account that is made again has another uid', async () => {
  const { accounts } = directCloud();
  const address = { project: 'acme-prod', email: emailOf('builder') };
  const first = await accounts.create(address, {}, call);
  await accounts.delete(address, first, call);
  expect(await accounts.read(address, call)).toBeUndefined();
  expect((await accounts.create(address, {}, call)).uid).not.toBe(first.uid);
});
