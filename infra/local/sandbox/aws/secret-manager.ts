import { z } from 'zod';
import { googleError, googleFailure } from '../google/errors.js';
import { jsonResponse, type RoutedCall, type Service, type WireRequest, type WireResponse } from '../wire.js';

const PATH = /^\/v1\/(projects\/[^/]+\/secrets)(?:\/([\w-]+)(:addVersion|\/versions\/latest:access)?)?$/;

const OPERATIONS: Record<string, string> = {
  POST: 'createSecret',
  'GET one': 'getSecret',
  'PATCH one': 'updateSecret',
  'DELETE one': 'deleteSecret',
  'POST one:addVersion': 'addSecretVersion',
  'GET one/versions/latest:access': 'accessSecretVersion',
};

/** The rules for keys and values are those of the `Secret` resource in Secret Manager's REST reference. */
const secretBody = z.object({
  labels: z.record(z.string().regex(/^[a-z][a-z0-9_-]{0,62}$/), z.string().regex(/^[a-z0-9_-]{0,63}$/)).default({}),
  annotations: z.record(z.string().regex(/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i), z.string()).default({}),
});
const versionBody = z.object({ payload: z.object({ data: z.base64() }) });

export type Secret = z.infer<typeof secretBody> & { versions: string[] };

/** As much of Google's Secret Manager as connection secrets and `secretRef` use. */
export class SecretManagerSandbox implements Service {
  /** By resource name. Each version is plain text, the latest last. */
  readonly secrets = new Map<string, Secret>();

  route({ method, url, body }: WireRequest): RoutedCall | undefined {
    const [, parent, id, suffix = ''] = PATH.exec(url.pathname) ?? [];
    const operation = OPERATIONS[id ? `${method} one${suffix}` : method];
    if (!parent || !operation) return undefined;
    const subject = `${parent}/${id ?? url.searchParams.get('secretId')}`;
    const run = (): WireResponse => {
      try {
        return this.#run(operation, subject, body ? JSON.parse(body) : {});
      } catch {
        return googleError('INVALID_ARGUMENT', 'The request holds an invalid label, annotation or payload.');
      }
    };
    return { cloud: 'google', operation, subject, write: method !== 'GET', run, fail: googleFailure };
  }

  #run(operation: string, name: string, body: unknown): WireResponse {
    const secret = this.secrets.get(name);
    if (operation === 'createSecret') {
      if (secret) return googleError('ALREADY_EXISTS', `Secret [${name}] already exists.`);
      this.secrets.set(name, { ...secretBody.parse(body), versions: [] });
      return jsonResponse(200, { name });
    }
    const latest = secret?.versions.at(-1);
    if (operation === 'accessSecretVersion' && latest !== undefined) {
      return jsonResponse(200, { payload: { data: Buffer.from(latest).toString('base64') } });
    }
    if (!secret || operation === 'accessSecretVersion') {
      return googleError('NOT_FOUND', `Secret [${name}] not found or has no versions.`);
    }
    if (operation === 'updateSecret') Object.assign(secret, secretBody.parse(body));
    if (operation === 'deleteSecret') this.secrets.delete(name);
    if (operation === 'addSecretVersion') {
      secret.versions.push(Buffer.from(versionBody.parse(body).payload.data, 'base64').toString());
    }
    return jsonResponse(200, { name, labels: secret.labels, annotations: secret.annotations });
  }
}
