import { compareText, once, unique } from '../collections.js';
import { type Condition, describeGrant, type Grant, type Target, targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { originOf } from '../engine/records/common.js';
import { type Block, blockOf, readControl } from '../engine/records/control.js';
import { type Ledger, ledgers, mayBeListed } from '../engine/records/ledger.js';
import { type Claim, nameOf, RESOURCE_TAGS, type Resource, reasonOf, resources } from '../engine/records/resource.js';
import type { OnCorrupt } from '../engine/records/table.js';
import { rfc3339 } from '../engine/timing.js';
import { UserError } from '../errors.js';
import type { Origin } from '../manifest/manifest.js';
import { detailsOf, type FindingDetails } from './findings.js';
import { targetNamesOf } from './subjects.js';
import { wasRead } from './unread.js';

/**
 * One grant on a watched target, as of that target's last check. Its origin is that of the change that first declared
 * it, with the reasons that its manifests give now.
 */
export interface Explanation extends Origin {
  target: Pick<Target, 'type' | 'name'>;
  role: string;
  member?: string | undefined;
  condition?: Condition | undefined;
  inPlace: boolean;
  /** Holdfast answers for it, and revokes it when its last declaration goes. */
  managed: boolean;
  /** Empty for an undeclared grant. */
  declaredBy: string[];
  /** Since when Holdfast has answered for it; RFC 3339. */
  since?: string | undefined;
  /** When the last of its declarations expires, if all do; RFC 3339. */
  expiresAt?: string | undefined;
  /** It was there before anything declared it. */
  preexisting: boolean;
  /** Who added an undeclared grant, if an audit entry said. */
  addedBy?: string | undefined;
  /** Set where it is a finding. */
  finding?: FindingDetails | undefined;
  /** The reason given for blocking its member. */
  blocked?: string | undefined;
  /** Why it is, or may be, otherwise than its manifests or a block want it. */
  obstacle?: string | undefined;
}

/** Explains the grants of a member, or those on a target. An AWS principal is both. */
export async function why(runtime: Runtime, subject: string, onCorrupt?: OnCorrupt): Promise<Explanation[]> {
  const principal = runtime.registry.principal(subject);
  const names = await targetNamesOf(runtime, subject);
  if (principal === undefined && names.length === 0) {
    throw new UserError(
      `"${subject}" is neither a member nor a target. Give a member such as user:ana@example.com, a target such as projects/acme-prod or folders/1001, or an ARN.`,
    );
  }
  return explain(
    runtime,
    (target, grant) =>
      names.includes(target.name.toLowerCase()) || (principal !== undefined && grant.principal === principal),
    onCorrupt,
  );
}

export function explainPrincipal(runtime: Runtime, principal: string, onCorrupt?: OnCorrupt): Promise<Explanation[]> {
  return explain(runtime, (_target, grant) => grant.principal === principal, onCorrupt);
}

export async function explain(
  runtime: Runtime,
  matches: (target: Target, grant: Grant) => boolean,
  onCorrupt?: OnCorrupt,
): Promise<Explanation[]> {
  const { blocks } = await readControl(runtime);
  const found = new Map<string, Explanation>();
  const row = (target: Target, { key, role, member, condition, principal }: Grant): Explanation =>
    once(found, `${targetKey(target)} ${key}`, () => ({
      target: { type: target.type, name: target.name },
      role,
      member,
      condition,
      inPlace: false,
      managed: false,
      declaredBy: [],
      preexisting: false,
      blocked: blockOf(blocks, principal)?.reason,
    }));

  const unread = new Set<string>();
  /** The grants that the cloud lists for a declared one, where it has respelled that. */
  const spellings = new Map<string, Grant[]>();
  const addLedger = (ledger: Ledger): void => {
    const { key, target, live, entries, addedBy, review } = ledger;
    if (!wasRead(ledger)) unread.add(key);
    const authors = new Map(addedBy);
    for (const grant of [...live, ...stillListedAliases(ledger, blocks)].filter((each) => matches(target, each))) {
      const stored = review?.findings.get(grant.key);
      const finding = stored && detailsOf(stored, runtime.clock.now());
      Object.assign(row(target, grant), { inPlace: true, addedBy: authors.get(grant.key), finding });
    }
    const isListed = (grant: Grant): boolean => live.some((each) => each.key === grant.key);
    const held = [...entries.values()].filter(({ state }) => state.is !== 'revoked');
    for (const entry of held) {
      const { grant, since, origin, preexisting = false, spelling } = entry;
      const listed = spelling?.written.filter(isListed) ?? [];
      if (spelling) spellings.set(`${key} ${grant.key}`, listed);
      const spelled = [grant, ...listed].filter((each) => matches(target, each));
      const answered = {
        ...origin,
        managed: true,
        since: rfc3339(since),
        preexisting,
        ...(spelling && { inPlace: mayBeListed(entry, live) }),
      };
      for (const each of spelled) Object.assign(row(target, each), answered);
    }
  };
  for await (const page of ledgers.pages(runtime.store, { limit: 50 }, onCorrupt))
    for (const { value } of page) addLedger(value);

  const declarations = new Map<Explanation, Declaration[]>();
  const addClaim = (resource: Resource, { target, grants = [], withdrawal, status, id, expiresAt }: Claim): void => {
    const outcome = status?.of === id ? status.outcome : undefined;
    const isRead = outcome && resource.resolved.mode !== 'paused' && !unread.has(targetKey(target));
    const declaration = { manifest: resource.manifest, origin: originOf(resource.request), expiresAt };
    const spelled = grants.flatMap(({ grant }) => [
      grant,
      ...(spellings.get(`${targetKey(target)} ${grant.key}`) ?? []),
    ]);
    for (const explanation of spelled.filter((grant) => matches(target, grant)).map((grant) => row(target, grant))) {
      if (!withdrawal) once(declarations, explanation, () => []).push(declaration);
      const isAsWanted = isRead && explanation.inPlace === !(withdrawal || explanation.blocked);
      if (!isAsWanted) explanation.obstacle = outcome?.message ?? 'Its target has not been checked yet';
    }
  };
  for await (const page of resources.pages(runtime.store, { tags: [RESOURCE_TAGS.present] }, onCorrupt))
    for (const { value } of page) for (const claim of value.claims) addClaim(value, claim);
  for (const [explanation, own] of declarations) Object.assign(explanation, declared(explanation, own));
  const order = ({ target, ...grant }: Explanation): string => `${target.name} ${target.type} ${describeGrant(grant)}`;
  return [...found.values()].sort((a, b) => compareText(order(a), order(b)));
}

/** The blocked aliases whose main address may still be there. */
function stillListedAliases({ entries, live }: Ledger, blocks: readonly Block[]): Grant[] {
  const blocked = [...entries.values()].filter(({ grant, spelling }) => spelling && blockOf(blocks, grant.principal));
  return blocked.filter((entry) => mayBeListed(entry, live)).map(({ grant }) => grant);
}

type Declaration = Pick<Resource, 'manifest'> & Pick<Claim, 'expiresAt'> & { origin: Origin };

/** Until Holdfast answers for a grant, its origin is the last change of its first manifest. */
function declared(explanation: Explanation, declarations: readonly Declaration[]): Partial<Explanation> {
  const origin = originOf(explanation.managed ? explanation : declarations[0]?.origin);
  const end = Math.max(...declarations.map(({ expiresAt }) => expiresAt ?? Infinity));
  return {
    ...origin,
    reason: reasonOf(declarations, origin.reason),
    declaredBy: unique(declarations.map(nameOf)),
    expiresAt: end === Infinity ? undefined : rfc3339(end),
  };
}
