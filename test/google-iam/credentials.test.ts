import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { GoogleClient } from '../../shared/providers/google/client.js';
import { emptyFolder } from '../support/folders.js';
import { call } from './direct.js';

/** A client with Application Default Credentials whose tokens come from a loopback server. API calls stay in memory. */
async function withTokenServer(status) {
  const server = createServer((_request, response) => {
    const body = status === 200 ? { access_token: 'token-1', expires_in: 3600 } : { error: 'invalid_target' };
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const folder = emptyFolder();
  const credentials = {
    type: 'external_account',
    audience: '//iam.googleapis.com/projects/42/locations/global/workloadIdentityPools/ci/providers/ci',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `http://127.0.0.1:${server.address().port}/token`,
    credential_source: { file: join(folder, 'subject') },
  };
  writeFileSync(credentials.credential_source.file, 'subject-token');
  writeFileSync(join(folder, 'adc.json'), JSON.stringify(credentials));
  vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', join(folder, 'adc.json'));
  vi.stubEnv('NO_PROXY', '127.0.0.1');
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  const sent = [];
  const fetch = async (url, { headers }) => {
    sent.push([String(url), headers.get('authorization')]);
    return Response.json({});
  };
  const client = new GoogleClient({ variables: {}, fetch });
  const request = { method: 'GET', service: 'pubsub', path: '/v1/projects/p/topics/t' } as const;
  return { sent, get: () => client.request({ permission: 'p', resource: 'r' }, call, z.unknown(), request) };
}

test("with no endpoint set, a call goes to the API's own host with a token", async () => {
  const { get, sent } = await withTokenServer(200);
  await get();
  expect(sent).toEqual([['https://pubsub.googleapis.com/v1/projects/p/topics/t', 'Bearer token-1']]);
});

test("a token server's 404 does not pass for an absent target", async () => {
  const { get, sent } = await withTokenServer(404);
  await expect(get()).rejects.toMatchObject({ failure: 'denied', message: expect.stringContaining('no access token') });
  expect(sent).toEqual([]);
});

test('missing credentials give the cause and the fix', async () => {
  await expect(new GoogleClient({ variables: {} }).checkCredentials(call)).rejects.toMatchObject({
    failure: 'denied',
    message: expect.stringMatching(/No Google credentials.*gcloud auth/),
  });
});

test('an endpoint with a path is refused', () => {
  const variables = { HOLDFAST_GOOGLE_ENDPOINT: 'http://127.0.0.1:1/v1' };
  expect(() => new GoogleClient({ variables })).toThrow(/HOLDFAST_GOOGLE_ENDPOINT is not an origin/);
});
