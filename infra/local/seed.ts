import { splitTargetKey, targetKey } from '../../shared/engine/contracts/grant.js';
import type { ClaimDraft, ResolveContext } from '../../shared/engine/contracts/kind.js';
import { Unresolved } from '../../shared/engine/contracts/outcome.js';
import { type Json, valueAt } from '../../shared/json.js';
import { identityOf, type Manifest } from '../../shared/manifest/manifest.js';
import { offlineContext } from '../../shared/operations/inspect.js';
import { accountOf, objectKey, parseArn } from '../../shared/providers/aws-iam/arn.js';
import { typedPolicyId } from '../../shared/providers/firewall/names.js';
import { NUMBER, projectOfAccount } from '../../shared/providers/google-iam/names.js';
import { accountKey, parseTypedTarget } from '../../shared/providers/google-iam/targets.js';
import { registry } from '../../shared/providers/registry.js';
import { SANDBOX_AWS_ACCOUNT } from './sandbox/aws/identity.js';
import type { Sandbox } from './sandbox/sandbox.js';

const DEFAULT_ORGANIZATION = 'organizations/1000';
const CONTAINERS = /\b(?:projects\/[a-z\d][\w.:-]*|(?:folders|organizations)\/\d+)/g;

/**
 * Makes what the manifests point at exist in the sandbox: their targets, the containers of those, and what they use.
 * The objects that they declare are left for Holdfast to create.
 */
export async function seedFor(sandbox: Sandbox, manifests: readonly Manifest[]): Promise<void> {
  const lookedUp = new Set<string>();
  const context = seedingContext(sandbox, manifests, lookedUp);
  const declared = new Set<string>();
  const claims: ClaimDraft[] = [];
  for (const manifest of manifests) {
    const kind = registry.find(identityOf(manifest));
    const own = (await kind?.resolve?.(manifest, context))?.claims ?? [];
    const target = own[0]?.target;
    if (kind?.class === 'object' && target && !(target instanceof Unresolved)) declared.add(targetKey(target));
    claims.push(...own);
  }

  const names = new Set(claims.flatMap(namesIn));
  // The names of the declared objects. A pool has one with its project's id, and one with the number.
  const own = claims.flatMap(({ target }) =>
    target instanceof Unresolved || !declared.has(targetKey(target)) ? [] : [target.name, ...(target.aliases ?? [])],
  );
  const containers = new Set(
    [...lookedUp, ...names, ...claims.map(({ spec }) => JSON.stringify(spec ?? ''))].flatMap(
      (text) => text.match(CONTAINERS) ?? [],
    ),
  );
  const organization = [...containers].find((name) => name.startsWith('organizations/')) ?? DEFAULT_ORGANIZATION;
  for (const name of [organization, ...containers]) addContainer(sandbox, name, organization);
  for (const name of lookedUp) sandbox.google.addResource(name);
  for (const name of names) {
    addToAws(sandbox, name, declared);
    if (!own.includes(name)) addToGoogle(sandbox, name, declared);
    addFirewallPolicy(sandbox, name, organization);
  }
}

/** Answers look-ups as the sandbox will, and notes the resources that have an identity of their own. */
function seedingContext({ google }: Sandbox, manifests: readonly Manifest[], lookedUp: Set<string>): ResolveContext {
  const offline = offlineContext(manifests, registry);
  return {
    ...offline,
    async alias(name) {
      const [, project, ...below] = name.split('/');
      if (!project || below.length > 0) {
        lookedUp.add(name);
        return offline.alias(name);
      }
      const id = addProject({ google }, project);
      return { canonical: `projects/${id}`, spellings: [`projects/${id}`, name] };
    },
    async lookUp(question): Promise<Json | Unresolved> {
      const path = valueAt(question, ['path']);
      if (typeof path === 'string') {
        lookedUp.add(path);
        return offline.lookUp(question);
      }
      const role = valueAt(question, ['assumeRole', 'roleARN']) ?? valueAt(question, ['webIdentity', 'roleARN']);
      return accountOf(String(role)) ?? { partition: 'aws', account: SANDBOX_AWS_ACCOUNT };
    },
    async ensure(question) {
      const project = /^projects\/([^/]+)/.exec(String(valueAt(question, ['path'])))?.[1];
      if (project) addProject({ google }, project);
      return undefined;
    },
  };
}

/** A policy's own ARN comes before its key, which has lost its path. */
function namesIn({ target, grants = [], uses = [], waitsFor = [] }: ClaimDraft): string[] {
  const keys = [...uses, ...waitsFor, ...grants.flatMap((each) => each.uses ?? [])];
  return [
    ...(target instanceof Unresolved ? [] : [target.name, ...(target.aliases ?? [])]),
    ...grants.flatMap(({ grant }) => (grant instanceof Unresolved ? [] : [grant.role])),
    ...keys.map((key) => splitTargetKey(key).name),
  ];
}

/** Returns its id, which is made up for a project that is named by its number. */
function addProject({ google }: Pick<Sandbox, 'google'>, idOrNumber: string): string {
  const number = NUMBER.test(idOrNumber) ? idOrNumber : undefined;
  const id = number ? `project-${number}` : idOrNumber;
  if (!google.hasResource(`projects/${idOrNumber}`)) google.addProject(id, number);
  return id;
}

function addContainer({ google, firewall }: Sandbox, name: string, organization: string): void {
  const [type, id = ''] = name.split('/');
  if (google.hasResource(name)) return;
  if (type === 'projects') addProject({ google }, id);
  else if (type === 'folders') firewall.addFolder({ id, parent: organization, displayName: `folder-${id}` });
  else google.addResource(name);
}

function addToGoogle({ google }: Sandbox, text: string, declared: ReadonlySet<string>): void {
  const [name] = parseTypedTarget(text);
  const account = name?.parts.account;
  if (!account) {
    if (name) google.addResource(text);
    return;
  }
  // An address with no project in it is one of Google's own agents.
  const project = projectOfAccount(account);
  if (!project || declared.has(accountKey(account)) || google.serviceAccount(account)) return;
  addProject({ google }, project);
  google.addServiceAccount(project, account);
}

function addFirewallPolicy({ firewall }: Sandbox, name: string, parent: string): void {
  const id = typedPolicyId(name);
  if (id && !firewall.policies().some((policy) => policy.id === id))
    firewall.addPolicy({ id, parent, shortName: `policy-${id}` });
}

/** Adds to `present` what it creates. */
function addToAws({ aws }: Sandbox, arn: string, present: Set<string>): void {
  const entity = parseArn(arn);
  if (!entity || entity.account === 'aws' || present.has(objectKey(entity))) return;
  present.add(objectKey(entity));
  aws.create(arn);
}
