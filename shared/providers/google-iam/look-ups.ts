import { cloudresourcemanager } from 'googleapis/build/src/apis/cloudresourcemanager/index.js';
import type { iam_v1 } from 'googleapis/build/src/apis/iam/index.js';
import { z } from 'zod';
import { type Alias, type AliasSearch, type Call, CloudError } from '../../engine/contracts/driver.js';
import type { Clock } from '../../engine/contracts/runtime.js';
import { PROPAGATION_MS } from '../../engine/timing.js';
import type { GoogleClient } from '../google/client.js';
import type { Purpose } from '../google/error-rules.js';
import { classify } from '../google/errors.js';
import { operationFault } from '../google/fault.js';
import type { MemberQuestion } from './members.js';
import { MEMBER_PERMISSIONS } from './permissions.js';
import { accountReply } from './service-account-driver.js';

const POLL_MS = 1000;
/** Only these go into a search's query, where other text could be taken for its syntax. */
const PLAIN_PROJECT_ID = /^projects\/[a-z][a-z\d-]*$/;
const PROJECTS_PER_SEARCH = 50;

const projectReply = z.object({ name: z.string(), projectId: z.string() });
const searchReply = z.object({ projects: z.array(projectReply).default([]) });
const sinkReply = z.object({ writerIdentity: z.string().optional() });
const instanceReply = z.object({ serviceAccountEmailAddress: z.string().optional() });
const holder = z.object({ serviceAccountId: z.string().optional() }).optional();
const connectionReply = z.object({ spark: holder, cloudSql: holder, cloudResource: holder });
const operationReply = z.object({
  name: z.string().default(''),
  done: z.boolean().optional(),
  error: operationFault.optional(),
  response: z.object({ email: z.string().optional() }).optional(),
});

const asMember = (email: string | undefined): string | undefined => email && `serviceAccount:${email}`;

export function projectAlias({ name, projectId }: z.infer<typeof projectReply>): Alias {
  return { canonical: `projects/${projectId}`, spellings: [`projects/${projectId}`, name] };
}

/**
 * Asks for the wanted ids alone, so an organization's size does not matter. It needs no right that a single look-up
 * does not. It may lack a new project, and an id keeps its number for ever, so what it does give is never stale.
 */
export function projectSearch(client: GoogleClient): AliasSearch {
  return {
    // Searches have a quota of their own: https://cloud.google.com/resource-manager/docs/limits
    api: 'cloudresourcemanager.googleapis.com/search',
    pageSize: PROJECTS_PER_SEARCH,
    canFind: (name) => PLAIN_PROJECT_ID.test(name),
    async find(names, call) {
      const query = names.map((name) => name.replace('projects/', 'id:')).join(' OR ');
      const purpose = { permission: 'resourcemanager.projects.get', resource: 'projects' };
      const { projects } = await client.request(purpose, call, searchReply, {
        method: 'GET',
        service: 'cloudresourcemanager',
        path: '/v3/projects:search',
        // With room for near matches, which Google may add.
        query: { query, pageSize: String(10 * names.length) },
      });
      return projects.map(projectAlias);
    },
  };
}

/** What only the cloud knows: the other names of a project or an account, and the identities that Google makes. */
export class LookUps {
  readonly #projects;
  /** When Google first gave each member. */
  readonly #foundAt = new Map<string, number>();

  constructor(
    readonly client: GoogleClient,
    readonly accounts: iam_v1.Resource$Projects$Serviceaccounts,
    readonly clock: Clock,
  ) {
    this.#projects = cloudresourcemanager({ version: 'v3', ...client.apiOptions }).projects;
  }

  /** `name` is that of a project or of a service account. */
  async alias(name: string, call: Call): Promise<Alias> {
    if (name.includes('/serviceAccounts/')) {
      const purpose = { permission: 'iam.serviceAccounts.get', resource: name };
      const account = await this.client.send(purpose, call, accountReply, (o) => this.accounts.get({ name }, o));
      const ids = [account.email.toLowerCase(), account.uniqueId];
      const spellings = [account.projectId, '-'].flatMap((at) =>
        ids.map((id) => `projects/${at}/serviceAccounts/${id}`),
      );
      return { canonical: `projects/${account.projectId}/serviceAccounts/${ids[0]}`, spellings };
    }
    const purpose = { permission: 'resourcemanager.projects.get', resource: name };
    return projectAlias(await this.client.send(purpose, call, projectReply, (o) => this.#projects.get({ name }, o)));
  }

  async member(question: MemberQuestion, call: Call): Promise<string> {
    const member = await this.#find(question, call);
    if (member) {
      if (!this.#foundAt.has(member)) this.#foundAt.set(member, this.clock.now());
      return member;
    }
    const what = `${question.path} has no ${question.type ?? 'service'} identity`;
    throw new CloudError('refused', `${what}. Check that it has finished being created, and is of a type that has one`);
  }

  /** Whether Google gave this member so lately that IAM may not know it yet. */
  isNew(member: string): boolean {
    return this.clock.now() < (this.#foundAt.get(member) ?? -Infinity) + PROPAGATION_MS;
  }

  /** These clients are large and seldom needed, so each is loaded on first use. */
  async #find({ kind, path, type = 'cloudResource' }: MemberQuestion, call: Call): Promise<string | undefined> {
    const purpose = { permission: MEMBER_PERMISSIONS[kind], resource: path };
    switch (kind) {
      case 'LoggingLogSink': {
        const { logging } = await import('googleapis/build/src/apis/logging/index.js');
        const { sinks } = logging({ version: 'v2', ...this.client.apiOptions });
        const sink = await this.client.send(purpose, call, sinkReply, (o) => sinks.get({ sinkName: path }, o));
        // It has its prefix already, and can be a group.
        return sink.writerIdentity;
      }
      case 'SQLInstance': {
        const { sqladmin } = await import('googleapis/build/src/apis/sqladmin/index.js');
        const { instances } = sqladmin({ version: 'v1', ...this.client.apiOptions });
        const [, project, , instance] = path.split('/');
        const reply = await this.client.send(purpose, call, instanceReply, (o) =>
          instances.get({ project, instance }, o),
        );
        return asMember(reply.serviceAccountEmailAddress);
      }
      case 'BigQueryConnectionConnection': {
        const { bigqueryconnection } = await import('googleapis/build/src/apis/bigqueryconnection/index.js');
        const { connections } = bigqueryconnection({ version: 'v1', ...this.client.apiOptions }).projects.locations;
        const reply = await this.client.send(purpose, call, connectionReply, (o) => connections.get({ name: path }, o));
        return asMember(reply[type === 'cloudSQL' ? 'cloudSql' : type]?.serviceAccountId);
      }
      case 'ServiceIdentity':
        return asMember(await this.#generateAgent(purpose, call));
    }
  }

  /** Safe to repeat, so an operation that outlasts the call is simply asked for again. */
  async #generateAgent(purpose: Purpose, call: Call): Promise<string | undefined> {
    const { serviceusage } = await import('googleapis/build/src/apis/serviceusage/index.js');
    const usage = serviceusage({ version: 'v1beta1', ...this.client.apiOptions });
    let operation = await this.client.send(purpose, call, operationReply, (options) =>
      usage.services.generateServiceIdentity({ parent: purpose.resource }, options),
    );
    const { name } = operation;
    while (!operation.done) {
      await this.clock.sleep(POLL_MS, call.signal);
      if (call.signal.aborted)
        throw new CloudError('busy', `Google is still creating the agent of ${purpose.resource}`);
      operation = await this.client.send(purpose, call, operationReply, (o) => usage.operations.get({ name }, o));
    }
    if (operation.error) throw classify(operation.error, purpose);
    return operation.response?.email;
  }
}
