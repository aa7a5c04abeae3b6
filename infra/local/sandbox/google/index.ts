import type { Condition } from '../../../../shared/engine/contracts/grant.js';
import { foldMember } from '../../../../shared/providers/google/member.js';
import { parseTarget, projectOfAccount } from '../../../../shared/providers/google-iam/names.js';
import { policyName } from '../../../../shared/providers/google-iam/targets.js';
import { Refusal } from '../refusal.js';
import { respond } from '../route.js';
import type { RoutedCall, Service, WireRequest, WireResponse, World } from '../wire.js';
import { accountRoute, logAccountCall } from './accounts-api.js';
import { addOther, editAccess, hasOther, removeOther } from './by-hand.js';
import type { Conditions } from './conditions.js';
import { type AccessEntry, datasetRoute, storeAccess } from './datasets-api.js';
import { commonError, googleFailure, legacyError, quotaProjectError } from './errors.js';
import { type Account, type BucketSettings, Estate, type Holder, type Policy } from './estate.js';
import { assetsOf, inventoryRoute } from './inventory-api.js';
import { bucketRoute, lookUpRoute, SOURCES } from './look-ups-api.js';
import { outsiderRoute } from './outsiders.js';
import { policyRoute } from './policy-api.js';
import { logProjectMove, storeAndLog } from './policy-audit.js';
import { bindingsFrom, type Triple, tripleId, triplesOf } from './policy-rules.js';
import { type Pool, poolRoute, storePool } from './pools-api.js';
import { predefinedRoleRoute, type Role, roleRoute, storeRole } from './roles-api.js';
import { withShutDown } from './shut-down.js';

export { type AuditedCall, callerOf, emitAudit, SANDBOX_GOOGLE_IDENTITY } from './audit.js';

/** Who a change by hand is logged as, unless it names an actor. */
const OUTSIDER = 'user:outsider@example.com';

interface By {
  actor?: string | undefined;
}
type GrantOptions = By & { condition?: Condition | undefined };

const REASONS: Record<number, string> = { 400: 'invalid', 403: 'forbidden', 404: 'notFound' };

/** IAM policies, datasets, service accounts, roles, pools and look-ups. Its by-hand methods pass over the API's checks, and are audited. */
export class GoogleSandbox implements Service {
  readonly #estate: Estate;
  readonly conditions: Conditions;

  constructor(readonly world: World) {
    this.#estate = new Estate(world);
    this.conditions = this.#estate.conditions;
  }

  /** Returns the project's number. */
  addProject(id: string, number?: string): string {
    const known = this.#estate.projects.get(id) ?? number ?? this.#estate.nextId(12);
    this.#estate.projects.set(id, known);
    for (const name of parseTarget(`projects/${id}`)) this.#estate.addHolder(name);
    return known;
  }

  /** Puts a project in a folder or an organization, or a bucket in a project. Folders are moved through their own API. */
  move(resource: string, parent: string, { actor = OUTSIDER }: By = {}): void {
    this.#estate.parents.set(resource, parent);
    if (resource.startsWith('projects/')) logProjectMove(this.#estate, resource, actor);
  }

  /** Asset Inventory goes on showing the policies of this moment (https://cloud.google.com/asset-inventory/docs/asset-types). */
  freezeInventory(): void {
    this.#estate.frozenAssets = assetsOf(this.#estate);
  }

  /** `accountId` may be a whole address. */
  addServiceAccount(project: string, accountId: string, { actor = OUTSIDER }: By = {}): Account {
    const account = this.#estate.addAccount(project, accountId, 0);
    logAccountCall(this.#estate, account, 'Create', actor);
    return account;
  }

  serviceAccount(email: string): Account | undefined {
    return this.#estate.accounts.get(email);
  }

  /**
   * Makes a resource exist: any target, with an empty policy (`folders/1001`, `buckets/b`), or a log sink, an SQL
   * instance or a BigQuery connection, with an identity. A name that several APIs use then exists in each.
   */
  addResource(name: string, { actor, ...settings }: By & BucketSettings = {}): void {
    if (addOther(this.#estate, name, actor ?? OUTSIDER)) return;
    const targets = parseTarget(name);
    const source = SOURCES.find(({ pattern }) => pattern.test(name));
    if (targets.length === 0 && !source) {
      throw new Refusal(
        400,
        'INVALID_ARGUMENT',
        `${name} is no resource name. Write one like projects/acme-prod/topics/orders`,
      );
    }
    if (this.hasResource(name)) return;
    if (source) {
      this.#estate.identities.set(name, `service-${this.#estate.nextId(12)}@${source.domain}.iam.gserviceaccount.com`);
    }
    for (const target of targets) {
      const { project = '', projectOrDash = '', account } = target.parts;
      if (target.row.kind === 'Project') this.addProject(project);
      else if (account) this.addServiceAccount(projectOfAccount(account) ?? projectOrDash, account, { actor });
      else this.#estate.addHolder(target, settings);
    }
  }

  /** A service account leaves tombstones. */
  removeResource(name: string, { actor = OUTSIDER }: By = {}): void {
    this.#estate.identities.delete(name);
    removeOther(this.#estate, name, actor);
    for (const target of parseTarget(name).map((one) => this.#estate.canonical(one))) {
      const account = this.serviceAccount(target.parts.account ?? '');
      if (account) {
        this.#estate.deleteAccount(account);
        logAccountCall(this.#estate, account, 'Delete', actor);
      }
      if (target.row.kind === 'Project') this.#estate.projects.delete(target.parts.project ?? '');
      this.#estate.holders.delete(policyName(target));
    }
  }

  /** Asks for its deletion or, with `false`, restores it. `removeResource` completes the deletion. */
  shutDownProject(id: string, isShutDown = true): void {
    this.#estate.shutDown[isShutDown ? 'add' : 'delete'](id);
  }

  hasResource(name: string): boolean {
    return (
      hasOther(this.#estate, name) ||
      this.#estate.identities.has(name) ||
      parseTarget(name).some((target) => this.#estate.holder(target))
    );
  }

  /** Whether something made through the API, named by its email or as `folders/1`, is not known everywhere yet. */
  isTooNew(emailOrName: string): boolean {
    return this.#estate.isTooNew(emailOrName);
  }

  /** Makes a folder, or anything else, too new for this long. */
  delay(name: string, milliseconds: number): void {
    this.#estate.knownFrom.set(name, this.world.now() + milliseconds);
  }

  /** The member that Google made for a sink, an instance, a connection or `projects/P/services/S`. */
  identityOf(name: string): string | undefined {
    const email = this.#estate.identities.get(name);
    return email && `serviceAccount:${email}`;
  }

  /** Deletes a user or a group: its entries become tombstones, and it can be granted nothing more. */
  deleteMember(member: string): void {
    this.#estate.bury(member, this.#estate.nextId(21));
    this.conditions.unknownMembers.push(member);
  }

  /** A write through the API that names `alias` stores `main`. Both are whole members: `group:team@example.com`. */
  addAlias(alias: string, main: string): void {
    this.#estate.aliases.set(foldMember(alias) ?? alias, main);
  }

  removeAlias(alias: string): void {
    this.#estate.aliases.delete(foldMember(alias) ?? alias);
  }

  /** The member keeps these capitals from now on, whoever grants it. */
  grant(resource: string, role: string, member: string, { actor, condition }: GrantOptions = {}): void {
    if (editAccess(this.#estate, resource, 'grant', { role, member, condition }, actor ?? OUTSIDER)) return;
    this.#estate.spellings.set(foldMember(member) ?? member, member);
    const triple = { role, member, ...(condition && { condition: { ...condition } }) };
    this.#edit(resource, actor, (triples) => [...triples, triple]);
  }

  revoke(resource: string, role: string, member: string, { actor, condition }: GrantOptions = {}): void {
    if (editAccess(this.#estate, resource, 'revoke', { role, member, condition }, actor ?? OUTSIDER)) return;
    const id = tripleId({ role, member, condition: condition && { ...condition } });
    this.#edit(resource, actor, (triples) => triples.filter((triple) => tripleId(triple) !== id));
  }

  /** The policy as it is, whatever stale reads show. */
  policy(resource: string): Policy {
    return this.#holder(resource).policy;
  }

  grants(resource: string): Triple[] {
    return triplesOf(this.policy(resource).bindings);
  }

  setAuditConfigs(resource: string, auditConfigs: Policy['auditConfigs'], { actor = OUTSIDER }: By = {}): void {
    const holder = this.#holder(resource);
    storeAndLog(this.#estate, holder, { ...holder.policy, auditConfigs }, actor);
  }

  /** A dataset's entries. */
  access(name: string): AccessEntry[] | undefined {
    return this.#estate.datasets.get(name)?.access;
  }

  /** It creates the dataset if need be, and keeps the entries as they are spelled. */
  setAccess(name: string, access: AccessEntry[], { actor = OUTSIDER }: By = {}): void {
    this.addResource(name);
    const dataset = this.#estate.datasets.get(name);
    if (dataset) storeAccess(this.#estate, dataset, access, actor);
  }

  /** Deleted ones too, here and in `pool`. */
  role(name: string): Role | undefined {
    return this.#estate.roles.get(name);
  }

  setRole(name: string, fields: Partial<Role>, { actor = OUTSIDER }: By = {}): void {
    storeRole(this.#estate, { ...this.role(name), ...fields, name }, this.role(name) ? 'Update' : 'Create', actor);
  }

  /** A pool or a provider, by its name with the project's number. */
  pool(name: string): Pool | undefined {
    return this.#estate.pools.get(name);
  }

  setPool(name: string, fields: Pool['fields'], { actor = OUTSIDER }: By = {}): void {
    const before = this.pool(name);
    storePool(this.#estate, { name, fields: { ...before?.fields, ...fields } }, before ? 'Update' : 'Create', actor);
  }

  state(): object {
    const { holders, projects, accounts, identities, roles, pools, datasets } = this.#estate;
    const audited = [...holders].filter(([, { policy }]) => policy.auditConfigs?.length);
    return {
      policies: Object.fromEntries([...holders].map(([name, { policy }]) => [name, triplesOf(policy.bindings)])),
      projects: Object.fromEntries(projects),
      serviceAccounts: [...accounts.values()],
      identities: Object.fromEntries(identities),
      auditConfigs: Object.fromEntries(audited.map(([name, { policy }]) => [name, policy.auditConfigs])),
      datasets: Object.fromEntries([...datasets].map(([name, { access }]) => [name, access])),
      roles: [...roles.values()],
      pools: [...pools.values()],
    };
  }

  route(request: WireRequest): RoutedCall | undefined {
    const path = decodeURI(request.url.pathname).replaceAll('%40', '@').replaceAll('%3A', ':');
    const route =
      outsiderRoute(this, request) ??
      inventoryRoute(this.#estate, request, path) ??
      policyRoute(this.#estate, request, path) ??
      roleRoute(this.#estate, request, path) ??
      predefinedRoleRoute(this.#estate, request.method, path) ??
      bucketRoute(this.#estate, request.method, path) ??
      poolRoute(this.#estate, request, path) ??
      datasetRoute(this.#estate, request, path) ??
      accountRoute(this.#estate, request, path) ??
      lookUpRoute(this.#estate, request.method, path);
    if (!route) return undefined;
    const { answer, ...call } = withShutDown(this.#estate, route, path);
    const refuse = (refusal: Refusal): WireResponse => {
      const { httpStatus, reason, message } = refusal;
      const isLegacy = /^\/(storage|compute)\//.test(path) || call.operation.endsWith('Dataset');
      return isLegacy
        ? legacyError(httpStatus, (/^[A-Z]/.test(reason) && REASONS[httpStatus]) || reason, message)
        : commonError(refusal);
    };
    const run = (): WireResponse =>
      this.conditions.needsQuotaProject && call.operation !== 'sandbox' ? quotaProjectError() : respond(answer, refuse);
    return { cloud: 'google', ...call, run, fail: googleFailure };
  }

  #holder(resource: string): Holder {
    const holder = parseTarget(resource)
      .map((name) => this.#estate.holder(name))
      .find(Boolean);
    if (!holder) throw new Refusal(404, 'NOT_FOUND', `${resource} is not in the sandbox. Create it first`);
    return holder;
  }

  #edit(resource: string, actor: string | undefined, change: (triples: Triple[]) => Triple[]): void {
    const holder = this.#holder(resource);
    const bindings = bindingsFrom(change(triplesOf(holder.policy.bindings)));
    storeAndLog(this.#estate, holder, { ...holder.policy, bindings }, actor ?? OUTSIDER);
  }
}
