import { z } from 'zod';
import {
  type Call,
  CloudError,
  type Difference,
  type LiveObject,
  type ObjectDriver,
  type Operation,
} from '../../../engine/contracts/driver.js';
import type { Part } from '../../../engine/contracts/findings.js';
import type { Target } from '../../../engine/contracts/grant.js';
import { isRecord, type Json, type JsonObject, sameJson, valueAt } from '../../../json.js';
import { statedFields } from '../../differences.js';
import type { GoogleClient, RawRequest } from '../../google/client.js';
import type { Purpose } from '../../google/error-rules.js';
import { classify } from '../../google/errors.js';
import { operationFault } from '../../google/fault.js';
import { refuseUnlessEmpty } from '../../google/in-the-way.js';
import { unknownOutcome } from '../../google/operations.js';
import { allPages } from '../../google/pages.js';
import { unlessMissing } from '../../missing.js';
import { atCreation } from '../initial.js';
import { pathOf } from '../names.js';
import { FAMILY, nameAt, POOL, type POOL_PROVIDER, POOL_SIGN_INS } from '../targets.js';

/** An update's mask names these one by one, so that what a manifest leaves out survives. */
const LABELS = ['displayName', 'description'];
export const ACCESS_FIELDS = [
  'disabled',
  'attributeMapping',
  'attributeCondition',
  'aws.accountId',
  'oidc.allowedAudiences',
  'oidc.issuerUri',
  'oidc.jwksJson',
  'saml.idpMetadataXml',
  'x509.trustStore',
];

const reply = z.looseObject({ name: z.string(), state: z.string().default('ACTIVE') });
export type PoolReply = z.infer<typeof reply>;

const listing = z.object({
  workloadIdentityPools: z.array(reply).default([]),
  workloadIdentityPoolProviders: z.array(reply).default([]),
  nextPageToken: z.string().optional(),
});

const operationReply = z.object({
  name: z.string().regex(/^projects(\/[\w:-][\w.:-]*)+$/),
  done: z.boolean().optional(),
  error: operationFault.optional(),
});
const storedOperation = z.object({ name: z.string(), verb: z.string() });

/** Google leaves out what is empty or false, and a list here is a set. */
function meaningOf(value: unknown): unknown {
  const plain = Array.isArray(value) ? value.toSorted() : value;
  const isEmpty = !plain || ((Array.isArray(plain) || isRecord(plain)) && Object.keys(plain).length === 0);
  return isEmpty ? undefined : plain;
}

function differing(spec: Json, { state }: LiveObject): Difference[] {
  return [...LABELS, ...ACCESS_FIELDS].flatMap((field) => {
    const [declared, live] = [spec, state].map((fields) => valueAt(fields, field.split('.')) as Json | undefined);
    return declared === undefined || sameJson(meaningOf(declared), meaningOf(live)) ? [] : { field, declared, live };
  });
}

/**
 * A workload identity pool, or a provider in one. Google keeps a deleted one for 30 days, and still answers for it.
 * Here it is absent, and creating it undeletes it.
 */
export class PoolDriver implements ObjectDriver {
  readonly holds = 'object';
  /** As the API and its permissions call it. */
  readonly #noun: string;

  constructor(
    readonly client: GoogleClient,
    readonly type: typeof POOL | typeof POOL_PROVIDER,
  ) {
    this.#noun = type === POOL ? 'workloadIdentityPool' : 'workloadIdentityPoolProvider';
  }

  async read(address: Json, call: Call): Promise<LiveObject | undefined> {
    const found = await this.#get(address, call);
    if (!found || found.state === 'DELETED') return undefined;
    // The name has the project's number, as members do.
    const { name, state, ...fields } = found;
    return { uid: name, outputs: { name, state }, state: fields as JsonObject };
  }

  async isDeleted(address: Json, call: Call): Promise<boolean> {
    return (await this.#get(address, call))?.state === 'DELETED';
  }

  /** No policy changes with these fields, so a plan and the history must say what does. */
  differences(spec: Json, live: LiveObject): Difference[] {
    return differing(spec, live).map(({ field, ...values }) => ({
      field: LABELS.includes(field) ? field : `${field} (changes who has access)`,
      ...values,
    }));
  }

  describe(spec: Json): Difference[] {
    return statedFields(atCreation(spec));
  }

  /** An undeleted one is as it was; the update that follows makes it as declared. */
  async create(address: Json, spec: Json, call: Call): Promise<Operation | undefined> {
    const earlier = await this.#get(address, call);
    const name = pathOf(nameAt(address));
    if (earlier?.state === 'DELETED')
      return this.#start('undelete', name, call, { method: 'POST', path: `${name}:undelete`, body: {} });
    if (earlier) throw new CloudError('conflict', `${name} exists already. Holdfast reads it again`);
    const cut = name.lastIndexOf('/');
    const query = { [`${this.#noun}Id`]: name.slice(cut + 1) };
    const parent = this.type === POOL ? name.split('/', 2).join('/') : name.split('/', 6).join('/');
    return this.#start('create', parent, call, {
      method: 'POST',
      path: name.slice(0, cut),
      query,
      body: atCreation(spec),
    });
  }

  update(address: Json, spec: Json, live: LiveObject, call: Call): Promise<Operation | undefined> {
    const name = pathOf(nameAt(address));
    const { initial: _, mode: __, ...body } = spec as JsonObject;
    const query = {
      updateMask: differing(spec, live)
        .map(({ field }) => field)
        .join(),
    };
    return this.#start('update', name, call, { method: 'PATCH', path: name, query, body });
  }

  /** Google would delete a pool's providers with it, whoever made them. */
  async delete(address: Json, _live: LiveObject, call: Call): Promise<Operation | undefined> {
    const name = pathOf(nameAt(address));
    const providers = this.type === POOL ? await this.providersIn(name, call) : [];
    refuseUnlessEmpty(
      name,
      providers.map((provider) => `the provider ${provider.name.split('/').at(-1)}`),
    );
    return this.#start('delete', name, call, { method: 'DELETE', path: name });
  }

  async poll(address: Json, operation: Json, call: Call): Promise<boolean> {
    const { name, verb } = storedOperation.parse(operation);
    const resource = pathOf(nameAt(address));
    const { done, error } = await this.#send(this.#to('get', resource), call, operationReply, {
      method: 'GET',
      path: name,
    }).catch(unknownOutcome);
    if (error) throw classify(error, this.#to(verb, resource));
    return done ?? false;
  }

  predict(address: Json): JsonObject {
    return { name: pathOf(nameAt(address)), state: 'ACTIVE' };
  }

  parts(target: Target): Part[] {
    return this.type === POOL ? [{ family: FAMILY, target: { ...target, type: POOL_SIGN_INS } }] : [];
  }

  poolsIn(project: string, call: Call): Promise<PoolReply[]> {
    return this.#list('workloadIdentityPools', project, 'locations/global/workloadIdentityPools', call);
  }

  providersIn(pool: string, call: Call): Promise<PoolReply[]> {
    return this.#list('workloadIdentityPoolProviders', pool, 'providers', call);
  }

  /** Those that are not deleted. */
  async #list(
    nouns: 'workloadIdentityPools' | 'workloadIdentityPoolProviders',
    parent: string,
    collection: string,
    call: Call,
  ): Promise<PoolReply[]> {
    const purpose = { permission: `iam.${nouns}.list`, resource: parent };
    const page = async (pageToken: string | undefined) => {
      const query = pageToken ? { pageToken } : undefined;
      const answer = await this.#send(purpose, call, listing, {
        method: 'GET',
        path: `${parent}/${collection}`,
        query,
      });
      return { items: answer[nouns], nextPageToken: answer.nextPageToken };
    };
    return (await allPages(parent, page, 'Holdfast tries again')).filter(({ state }) => state !== 'DELETED');
  }

  #get(address: Json, call: Call): Promise<PoolReply | undefined> {
    const path = pathOf(nameAt(address));
    return unlessMissing(this.#send(this.#to('get', path), call, reply, { method: 'GET', path }));
  }

  async #start(
    verb: string,
    resource: string,
    call: Call,
    request: Omit<RawRequest, 'service'>,
  ): Promise<Operation | undefined> {
    const purpose = this.#to(verb, resource);
    const { name, done, error } = await this.#send(purpose, call, operationReply, request);
    if (error) throw classify(error, purpose);
    return done ? undefined : { operation: { name, verb } };
  }

  #to(verb: string, resource: string): Purpose {
    return { permission: `iam.${this.#noun}s.${verb}`, resource };
  }

  #send<Reply>(
    purpose: Purpose,
    call: Call,
    schema: z.ZodType<Reply>,
    request: Omit<RawRequest, 'service'>,
  ): Promise<Reply> {
    return this.client.request(purpose, call, schema, { ...request, service: 'iam', path: `/v1/${request.path}` });
  }
}
