import { FetchHttpHandler } from '@smithy/fetch-http-handler';
import { z } from 'zod';
import type { CloudEnvironment } from '../environment.js';
import type { Connection } from './connection.js';
import type { Keys } from './credentials.js';
import { type Purpose, toCloudError, unavailable } from './errors.js';

// The lockfile holds the SDK at a version that supports Node 20, so its notice about later ones is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** The SDK's own transport, which follows no redirect. Node's `fetch` would cost a function about 27 MB more. */
const NODE_HTTP = {
  // An idle connection is dropped before AWS drops it, since no call is retried.
  httpAgent: { timeout: 4000 },
  httpsAgent: { timeout: 4000 },
};

export interface ClientConfig {
  region: string;
  endpoint: string | undefined;
  credentials: Omit<Keys, 'expiration'> | undefined;
  maxAttempts: number;
  requestHandler: FetchHttpHandler | typeof NODE_HTTP;
}

export function clientConfig(
  service: 'iam' | 'sts',
  { variables, fetch }: CloudEnvironment,
  endpoint: Connection['endpoint'],
  keys: Keys | undefined,
): ClientConfig {
  const configured = variables[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] || variables.AWS_ENDPOINT_URL || undefined;
  const ignored = variables.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true';
  return {
    region: endpoint?.region ?? (variables.AWS_REGION || variables.AWS_DEFAULT_REGION || 'us-east-1'),
    endpoint: endpoint?.[service] ?? (ignored ? undefined : configured),
    // Without their expiry, which the session watches on Holdfast's own clock.
    credentials: keys && {
      accessKeyId: keys.accessKeyId,
      secretAccessKey: keys.secretAccessKey,
      sessionToken: keys.sessionToken,
    },
    maxAttempts: 1,
    // A redirect would take a signed request to a host that nobody allowed.
    requestHandler: fetch
      ? new FetchHttpHandler({ customFetch: fetch, requestInit: () => ({ redirect: 'error' }) })
      : NODE_HTTP,
  };
}

/** Awaits one SDK call and parses its reply. All that it throws is a CloudError. */
export async function parseReply<Reply>(
  purpose: Purpose,
  schema: z.ZodType<Reply>,
  request: Promise<unknown>,
): Promise<Reply> {
  const reply = schema.safeParse(
    await request.catch((error: unknown) => {
      throw toCloudError(error, purpose);
    }),
  );
  if (!reply.success) throw unavailable(purpose, `an unexpected reply: ${z.prettifyError(reply.error)}`);
  return reply.data;
}
