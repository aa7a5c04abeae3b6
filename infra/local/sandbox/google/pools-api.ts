import { z } from 'zod';
import { isRecord, type JsonObject, valueAt } from '../../../../shared/json.js';
import { parseBody, Refusal } from '../refusal.js';
import { type Route, reading, writing } from '../route.js';
import type { WireRequest } from '../wire.js';
import { callerOf, emitAudit } from './audit.js';
import { denied, type Estate } from './estate.js';

// https://cloud.google.com/iam/docs/reference/rest/v1/projects.locations.workloadIdentityPools

const PURGE_MS = 30 * 86_400_000;

/** A pool or a provider, under its name with the project's number. */
export type Pool = { name: string; fields: JsonObject; deletedAt?: number | undefined };

const text = z.string().optional();
const shared = { name: text, displayName: text, description: text, disabled: z.boolean().optional() };
const poolBody = z.strictObject({ ...shared, mode: text });
const providerBody = z.strictObject({
  ...shared,
  attributeMapping: z.record(z.string(), z.string()).optional(),
  attributeCondition: text,
  aws: z.strictObject({ accountId: text }).optional(),
  oidc: z
    .strictObject({ issuerUri: text, allowedAudiences: z.array(z.string()).optional(), jwksJson: text })
    .optional(),
  saml: z.strictObject({ idpMetadataXml: text }).optional(),
  x509: z.strictObject({ trustStore: z.record(z.string(), z.json()) }).optional(),
});

const isProvider = (name: string): boolean => name.includes('/providers');
const nounOf = (name: string): string => `WorkloadIdentityPool${isProvider(name) ? 'Provider' : ''}`;
const invalid = (message: string): Refusal => new Refusal(400, 'INVALID_ARGUMENT', message);
const notFound = (): Refusal => new Refusal(404, 'NOT_FOUND', 'Requested entity was not found.');

/** It leaves out what is empty or false. */
function viewOf({ name, fields, deletedAt }: Pool): JsonObject {
  const given = Object.entries(fields).filter(([, value]) => value);
  return { ...Object.fromEntries(given), name, state: deletedAt === undefined ? 'ACTIVE' : 'DELETED' };
}

function stored(estate: Estate, name: string): Pool | undefined {
  const pool = estate.pools.get(name);
  return estate.world.now() < (pool?.deletedAt ?? Infinity) + PURGE_MS ? pool : undefined;
}

/** Deleting a pool deletes its providers. Whether undeleting it brings them back is not documented; here it does not. */
export function storePool(estate: Estate, pool: Pool, verb: string, actor: string): void {
  const { name, deletedAt } = pool;
  estate.pools.set(name, pool);
  for (const provider of estate.pools.values())
    if (provider.name.startsWith(`${name}/`)) provider.deletedAt ??= deletedAt;
  emitAudit(estate.world, {
    actor,
    log: name.split('/', 2).join('/'),
    service: 'iam.googleapis.com',
    method: `google.iam.v1.WorkloadIdentityPools.${verb}${nounOf(name)}`,
    resourceName: name,
    resource: { type: 'audited_resource', labels: {} },
  });
}

function checked(fields: JsonObject): JsonObject {
  if (fields.oidc && !valueAt(fields, ['attributeMapping', 'google.subject']))
    throw invalid('The attribute mapping must contain google.subject.');
  if (
    valueAt(fields, ['oidc', 'issuerUri']) === 'https://token.actions.githubusercontent.com' &&
    !fields.attributeCondition
  )
    throw invalid("The attribute condition must reference one of the provider's claims.");
  return fields;
}

function patched(fields: JsonObject, sent: JsonObject, mask: string | null): JsonObject {
  if (!mask) throw invalid('The update mask is required.');
  const next = structuredClone(fields);
  for (const [field = '', leaf] of mask.split(',').map((path) => path.split('.'))) {
    const before = isRecord(next[field]) ? next[field] : {};
    next[field] = leaf ? ({ ...before, [leaf]: valueAt(sent, [field, leaf]) } as JsonObject) : sent[field];
  }
  return next;
}

function after(estate: Estate, name: string, verb: string, request: WireRequest): Pool {
  const pool = stored(estate, name);
  const sent = (): JsonObject =>
    parseBody<JsonObject>(isProvider(name) ? providerBody : poolBody, request.body, 'INVALID_ARGUMENT');
  const parent = stored(estate, name.split('/', 6).join('/'));
  if (isProvider(name) && (!parent || parent.deletedAt !== undefined)) throw notFound();
  if (verb === 'Create') {
    // Also over a deleted one (hashicorp/terraform-provider-google#14191).
    if (pool) throw new Refusal(409, 'ALREADY_EXISTS', 'Requested entity already exists');
    return { name, fields: checked(sent()) };
  }
  if (!pool) throw notFound();
  if ((verb === 'Undelete') === (pool.deletedAt === undefined))
    throw new Refusal(400, 'FAILED_PRECONDITION', `${verb} is not possible in the state of ${name}.`);
  if (verb !== 'Update') return { ...pool, deletedAt: verb === 'Delete' ? estate.world.now() : undefined };
  return { name, fields: checked(patched(pool.fields, sent(), request.url.searchParams.get('updateMask'))) };
}

function listed(estate: Estate, collection: string): JsonObject[] {
  const isIn = ({ name }: Pool): boolean => name.slice(0, name.lastIndexOf('/')) === collection;
  return [...estate.pools.values()].filter((one) => isIn(one) && one.deletedAt === undefined).map(viewOf);
}

function read(estate: Estate, name: string): JsonObject {
  if (name.includes('/operations/'))
    return { name, done: Number(name.split('/').at(-1)) <= estate.world.now() || undefined };
  if (name.endsWith('/workloadIdentityPools')) {
    estate.require('iam.workloadIdentityPools.list');
    return { workloadIdentityPools: listed(estate, name) };
  }
  const lists = name.endsWith('/providers');
  estate.require(`iam.w${nounOf(name).slice(1)}s.${lists ? 'list' : 'get'}`);
  const pool = stored(estate, name.replace(/\/providers$/, ''));
  if (!pool) throw notFound();
  return lists ? { workloadIdentityPoolProviders: listed(estate, name) } : viewOf(pool);
}

const VERBS: Record<string, string> = {
  POST: 'Create',
  PATCH: 'Update',
  DELETE: 'Delete',
  'POST:undelete': 'Undelete',
};

/** A write takes effect at once, and its operation is named after the time at which it is done. */
export function poolRoute(estate: Estate, request: WireRequest, path: string): Route | undefined {
  const [, project = '', rest, custom = ''] =
    /^\/v1\/projects\/([^/]+)(\/locations\/global\/workloadIdentityPools[^:]*)(:\w+)?$/.exec(path) ?? [];
  if (!rest) return undefined;
  const number = estate.projects.get(estate.projectId(project) ?? '');
  const id = request.url.searchParams.get(`w${nounOf(rest).slice(1)}Id`);
  const name = `projects/${number}${rest}${id ? `/${id}` : ''}`;
  const inProject = (answer: Route['answer']) => (): JsonObject => {
    if (!number) throw denied();
    return answer();
  };
  if (request.method === 'GET')
    return reading(
      `get${nounOf(name)}`,
      name,
      inProject(() => read(estate, name)),
    );
  const verb = VERBS[request.method + custom];
  if (!verb) return undefined;
  const write = (): JsonObject => {
    estate.require(`iam.w${nounOf(name).slice(1)}s.${verb.toLowerCase()}`);
    storePool(estate, after(estate, name, verb, request), verb, callerOf(request));
    return { name: `${name}/operations/${estate.world.now() + estate.conditions.poolOperationMs}` };
  };
  return writing(`${verb.toLowerCase()}${nounOf(name)}`, name, inProject(write));
}
