import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { closeServer, LOOPBACK, listenOnLoopback } from '../../infra/local/loopback.js';
import { SANDBOX_AWS_VARIABLES } from '../../infra/local/sandbox/aws/identity.js';
import { sandboxFetch } from '../../infra/local/sandbox/fetch.js';
import { Sandbox } from '../../infra/local/sandbox/sandbox.js';
import { systemClock } from '../../shared/platform/clock.js';
import { createAwsIamCloud } from '../../shared/providers/aws-iam/cloud.js';
import { connectionOf } from '../../shared/providers/aws-iam/kinds/provider-config.js';
import { emptyFolder } from '../support/folders.js';
import { ACCOUNT, ADMIN, arn, assuming, ini, OTHER_ACCOUNT, pair, providerConfig, using } from './manifests.js';

// No socket is opened: the cloud's `fetch` hands every request to the sandbox.
const ORIGIN = 'http://127.0.0.1:1';
const MINUTE = 60_000;
const call = { signal: new AbortController().signal, requestId: 'r', shared: (_, read) => read() };

afterEach(() => vi.unstubAllEnvs());

function setUp(variables = {}, { deployed = false, answer = undefined } = {}) {
  const time = { now: 0 };
  const sandbox = new Sandbox({ now: () => time.now });
  const directory = emptyFolder();
  const requests = [];
  const cloud = createAwsIamCloud({
    variables: { ...SANDBOX_AWS_VARIABLES, AWS_ENDPOINT_URL: ORIGIN, HOLDFAST_GOOGLE_ENDPOINT: ORIGIN, ...variables },
    home: deployed ? { deployed, project: 'ops' } : { deployed, directory },
    identities: [],
    clock: { ...systemClock, now: () => time.now },
    async fetch(input, init) {
      const request = new Request(input, init);
      const body = Object.fromEntries(new URLSearchParams(await request.clone().text()));
      requests.push({ origin: new URL(request.url).origin, ...body });
      return answer?.(body) ?? sandboxFetch(sandbox)(request);
    },
  });
  const connection = (spec) => connectionOf(providerConfig('c', spec).spec);
  const accountOf = async (spec) => (await cloud.lookUp(connection(spec), call)).account;
  const address = (spec, account) => ({
    connection: connection(spec),
    partition: 'aws',
    account,
    kind: 'User',
    name: 'bot',
  });
  const list = (spec = {}, account = ACCOUNT) => cloud.drivers[0].read(address(spec, account), call);
  const actions = (pattern) => requests.filter(({ Action }) => pattern.test(Action));
  return { aws: sandbox.aws, cloud, time, directory, requests, accountOf, list, actions };
}

const fromVariable = { credentials: { source: 'Environment', env: { name: 'CREDS' } } };
const fromFile = (path) => ({ credentials: { source: 'Filesystem', fs: { path } } });
const fromSecret = {
  credentials: { source: 'Secret', secretRef: { namespace: 'ops', name: 'aws.main', key: 'creds' } },
};
const at = (url) => ({ endpoint: { url: { type: 'Static', static: url } } });
const denied = (message) => ({ failure: 'denied', message: expect.stringMatching(message) });

describe('each source of credentials', () => {
  it('a variable, with names in any case', async () => {
    expect(await setUp({ CREDS: ini(OTHER_ACCOUNT).toUpperCase() }).accountOf(fromVariable)).toBe(OTHER_ACCOUNT);
  });

  it('a file', async () => {
    const { accountOf, directory } = setUp();
    writeFileSync(join(directory, 'aws.ini'), ini(OTHER_ACCOUNT).replaceAll('\n', '\r\n'));
    expect(await accountOf(fromFile(join(directory, 'aws.ini')))).toBe(OTHER_ACCOUNT);
  });

  it('a secret beside the embedded store', async () => {
    const { accountOf, directory } = setUp();
    await expect(accountOf(fromSecret)).rejects.toMatchObject(denied(/holdfast-ops_aws_main.json does not exist/));
    mkdirSync(join(directory, 'secrets'));
    const content = JSON.stringify({ data: { creds: ini(OTHER_ACCOUNT) } });
    writeFileSync(join(directory, 'secrets/holdfast-ops_aws_main.json'), content);
    expect(await accountOf(fromSecret)).toBe(OTHER_ACCOUNT);
  });

  it("a secret in the deployment's Secret Manager", async () => {
    const { accountOf, aws } = setUp({ HOLDFAST_AWS_ALLOWED_SECRETS: 'x/y, ops/*' }, { deployed: true });
    const versions = [JSON.stringify({ creds: ini(OTHER_ACCOUNT) })];
    aws.secretManager.secrets.set('projects/ops/secrets/holdfast-ops_aws_main', {
      labels: {},
      annotations: {},
      versions,
    });
    expect(await accountOf(fromSecret)).toBe(OTHER_ACCOUNT);
  });

  it("a profile of the SDK's default chain", async () => {
    const file = join(emptyFolder(), 'credentials');
    writeFileSync(file, ini(OTHER_ACCOUNT).replace('default', 'other'));
    vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', file);
    expect(await setUp({ AWS_PROFILE: 'other', AWS_ACCESS_KEY_ID: undefined }).accountOf({})).toBe(OTHER_ACCOUNT);
  });

  it("None, which never borrows Holdfast's own", async () => {
    const { accountOf } = setUp({ AWS_ACCESS_KEY_ID: OTHER_ACCOUNT });
    expect(await accountOf({ credentials: { source: 'None' } })).toBe(ACCOUNT);
  });

  it('an assumed role, with its external id and tags', async () => {
    const { accountOf, requests } = setUp();
    const role = { ...assuming(OTHER_ACCOUNT).assumeRole, tags: [{ key: 'k', value: 'v' }], transitiveTagKeys: ['k'] };
    expect(await accountOf({ assumeRole: role, externalID: 'x' })).toBe(OTHER_ACCOUNT);
    expect(requests).toMatchObject([
      { ExternalId: 'x', 'Tags.member.1.Value': 'v', 'TransitiveTagKeys.member.1': 'k' },
    ]);
  });

  it('a web identity from a token file', async () => {
    const file = join(emptyFolder(), 'token');
    writeFileSync(file, 'a.b.c\n');
    const { accountOf, requests } = setUp({ AWS_WEB_IDENTITY_TOKEN_FILE: file });
    const assumeRoleWithWebIdentity = { roleARN: arn('role/web', OTHER_ACCOUNT), roleSessionName: 'ci' };
    expect(await accountOf({ assumeRoleWithWebIdentity })).toBe(OTHER_ACCOUNT);
    expect(requests).toMatchObject([{ WebIdentityToken: 'a.b.c', RoleSessionName: 'ci' }]);
  });

  it("the function's Google identity, which a ProviderConfig's role is assumed on top of", async () => {
    const metadata = createServer(({ url }, response) =>
      response.writeHead(200, { 'metadata-flavor': 'Google' }).end(url),
    );
    vi.stubEnv('GCE_METADATA_HOST', `${LOOPBACK}:${await listenOnLoopback(metadata)}`);
    vi.stubEnv('METADATA_SERVER_DETECTION', 'assume-present');
    onTestFinished(() => closeServer(metadata));
    const { accountOf, requests } = setUp({ HOLDFAST_AWS_ROLE_ARN: arn('role/own'), HOLDFAST_AWS_AUDIENCE: 'acme' });
    expect(await accountOf({ ...assuming(OTHER_ACCOUNT), ...at('http://127.0.0.1:2') })).toBe(OTHER_ACCOUNT);
    expect(requests).toMatchObject([
      {
        origin: ORIGIN,
        RoleArn: arn('role/own'),
        WebIdentityToken: expect.stringMatching(/identity\?.*audience=acme/),
      },
      { origin: 'http://127.0.0.1:2', Action: 'AssumeRole' },
    ]);
  });

  it('quotes nothing of a text that holds no credentials', async () => {
    const error = await setUp({ CREDS: 'hunter2' })
      .accountOf(fromVariable)
      .catch((thrown) => thrown);
    expect(error).toMatchObject(denied(/CREDS holds no AWS credentials.*aws_access_key_id/));
    expect(error.message).not.toContain('hunter2');
  });

  it('is asked for up front only where the default chain is needed', async () => {
    const { cloud } = setUp({ AWS_ACCESS_KEY_ID: undefined });
    await expect(cloud.checkCredentials([pair('a', 'bot', ADMIN)], call)).rejects.toMatchObject(denied(/AWS_PROFILE/));
    await cloud.checkCredentials([pair('a', 'bot', ADMIN, using('c')), providerConfig('c', fromVariable)], call);
  });
});

describe('in a deployment, a ProviderConfig names only what the operator allows', () => {
  it.each([
    ['ENDPOINTS', at('http://127.0.0.1:2')],
    ['FILES', fromFile('aws.ini')],
    ['VARIABLES', fromVariable],
    ['SECRETS', fromSecret],
  ])('no %s by default', async (setting, spec) => {
    const { accountOf, requests } = setUp({ CREDS: ini(ACCOUNT) }, { deployed: true });
    await expect(accountOf(spec)).rejects.toMatchObject(denied(`HOLDFAST_AWS_ALLOWED_${setting}`));
    expect(requests).toEqual([]);
  });

  it('no file that only starts in an allowed folder', async () => {
    const folder = emptyFolder();
    mkdirSync(join(folder, 'open'));
    for (const file of ['open/aws.ini', 'aws.ini']) writeFileSync(join(folder, file), ini(OTHER_ACCOUNT));
    const { accountOf } = setUp({ HOLDFAST_AWS_ALLOWED_FILES: `${folder}/open/**` }, { deployed: true });
    expect(await accountOf(fromFile(`${folder}/open/aws.ini`))).toBe(OTHER_ACCOUNT);
    await expect(accountOf(fromFile(`${folder}/open/../aws.ini`))).rejects.toMatchObject(denied(/does not allow/));
  });

  it('an endpoint by its origin', async () => {
    const { accountOf, requests } = setUp(
      { HOLDFAST_AWS_ALLOWED_ENDPOINTS: 'http://127.0.0.1:2*' },
      { deployed: true },
    );
    await expect(accountOf(at('http://127.0.0.1:3/127.0.0.1:2'))).rejects.toMatchObject(denied(/does not allow/));
    await accountOf(at('http://127.0.0.1:2/'));
    expect(requests).toMatchObject([{ origin: 'http://127.0.0.1:2' }]);
  });
});

describe('a session', () => {
  it('is shared by concurrent callers, and renewed shortly before it expires', async () => {
    const { aws, list, time, actions } = setUp();
    aws.create('user/bot');
    await Promise.all(Array.from({ length: 20 }, () => list(assuming(ACCOUNT))));
    time.now += 54 * MINUTE;
    await list(assuming(ACCOUNT));
    expect(actions(/Assume|Caller/)).toHaveLength(1);
    time.now += 2 * MINUTE;
    await list(assuming(ACCOUNT));
    expect(actions(/Assume|Caller/)).toHaveLength(2);
  });

  it('picks up new keys once AWS rejects the old', async () => {
    const { aws, list, directory } = setUp();
    aws.create('user/bot');
    const file = join(directory, 'aws.ini');
    writeFileSync(file, ini('old'));
    await list(fromFile(file));
    aws.conditions.revokedKeys = ['old'];
    writeFileSync(file, ini('new'));
    await expect(list(fromFile(file))).rejects.toMatchObject(denied(/InvalidClientTokenId/));
    expect(await list(fromFile(file))).toEqual({ grants: [] });
  });

  it("believes no absence that another account's credentials would report", async () => {
    const { list, actions } = setUp();
    await expect(list({}, OTHER_ACCOUNT)).rejects.toMatchObject(denied(/credentials are for account 111122223333/));
    expect(actions(/List/)).toEqual([]);
  });
});

describe('an answer that is not a listing', () => {
  const error = (Code) => `<ErrorResponse><Error><Code>${Code}</Code><Message>m</Message></Error></ErrorResponse>`;
  const result = (body) => `<R><ListAttachedUserPoliciesResult>${body}</ListAttachedUserPoliciesResult></R>`;
  it.each([
    [404, error('NoSuchEntity'), 'missing'],
    [404, '<html>Not found</html>', 'unavailable'],
    [403, error('AccessDenied'), 'denied'],
    [400, error('Throttling'), 'throttled'],
    [409, error('LimitExceeded'), 'quota'],
    [409, error('ConcurrentModification'), 'busy'],
    [400, error('ValidationError'), 'refused'],
    [500, error('ServiceFailure'), 'unavailable'],
    [200, '', 'unavailable'],
    [200, result('<AttachedPolicies/><IsTruncated>true</IsTruncated>'), 'unavailable'],
  ])('%i %s is %s, and is not retried', async (status, body, failure) => {
    const answer = ({ Action }) => (Action.startsWith('List') ? new Response(body, { status }) : undefined);
    const { list, actions } = setUp({}, { answer });
    await expect(list()).rejects.toMatchObject({ failure });
    expect(actions(/List/)).toHaveLength(1);
  });
});
