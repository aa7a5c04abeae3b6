import type { Call, GrantDriver, GrantWrite, GuardedRemoval, LiveGrants } from '../../engine/contracts/driver.js';
import type { Content } from '../../engine/contracts/findings.js';
import type { Grant } from '../../engine/contracts/grant.js';
import type { Json } from '../../json.js';
import type { GoogleCall, GoogleClient } from '../google/client.js';
import { GoogleError } from '../google/errors.js';
import { foldMember } from '../google/member.js';
import { assessBinding, contentOf } from './assess.js';
import { bindingKey, grantOf, grantsOf } from './grants.js';
import { type GroupRemoval, groupLockouts } from './group-lockout.js';
import { type Policy, policyAt, policySchema, readPolicy, writePolicy } from './policy-api.js';
import { explainRefusal } from './policy-refusals.js';
import { permissionsOf } from './role-permissions.js';
import { POLICY, policyName } from './targets.js';

const ORGANIZATION_ADMIN = 'roles/resourcemanager.organizationAdmin';

/** The principals that Holdfast acts as, folded. */
export type OwnPrincipals = (call: Call) => Promise<string[]>;

/** The removals that may take Holdfast's own access away. */
export async function lockouts(
  { client, ownPrincipals }: { client: GoogleClient; ownPrincipals: OwnPrincipals },
  removal: Omit<GroupRemoval, 'callers'>,
  call: Call & GoogleCall,
): Promise<GuardedRemoval[]> {
  const own = await ownPrincipals(call);
  // Another of a deployment's identities may hold what the one that makes the calls lacks.
  const callers = async (): Promise<string[]> => {
    const caller = call.actAs ? `serviceAccount:${call.actAs}` : await client.callerMember(call);
    return caller ? [foldMember(caller) ?? caller] : own;
  };
  const direct = removal.remove
    .filter(({ principal = '' }) => own.includes(principal))
    .map(
      ({ key, member }): GuardedRemoval => ({
        key,
        guard: 'self-lockout',
        reason: `${member} is Holdfast's own identity`,
      }),
    );
  return [...direct, ...(await groupLockouts(client, { ...removal, callers }, call))];
}

const liveOf = (policy: Policy): LiveGrants => ({ grants: grantsOf(policy.bindings), etag: policy.etag, raw: policy });

/** Edits in place, so that all else keeps its spelling and its order. */
function edited(policy: Policy, { add, remove }: GrantWrite): Policy {
  const removed = new Set(remove.map(({ key }) => key));
  const bindings = policy.bindings.map((binding) => ({
    ...binding,
    members: binding.members.filter((member) => !removed.has(grantOf(binding, member).key)),
  }));
  const present = new Set(grantsOf(bindings).map(({ key }) => key));
  const byKey = new Map(bindings.map((binding) => [bindingKey(binding), binding]));
  for (const { key, role, condition, member = '' } of add) {
    if (present.has(key)) continue;
    let binding = byKey.get(bindingKey({ role, condition }));
    if (!binding) {
      binding = { role, members: [], ...(condition && { condition: { ...condition } }) };
      bindings.push(binding);
      byKey.set(bindingKey(binding), binding);
    }
    binding.members.push(member);
  }
  return { ...policy, bindings: bindings.filter(({ members }) => members.length > 0) };
}

/** The removals that leave nobody sure to hold a role. A tombstone holds nothing, and a condition may be false. */
export function lastHolders(role: string, live: Grant[], remove: Grant[]): Grant[] {
  const holds = (grant: Grant): boolean => grant.role === role && !grant.remnantOf;
  const removed = new Set(remove.map(({ key }) => key));
  const remains = live.some((grant) => holds(grant) && !grant.condition && !removed.has(grant.key));
  return remains ? [] : remove.filter(holds);
}

export class PolicyDriver implements GrantDriver {
  readonly type = POLICY;
  readonly holds = 'grants';
  readonly writes = 'policy';
  readonly assess = assessBinding;

  constructor(
    readonly client: GoogleClient,
    readonly ownPrincipals: OwnPrincipals,
    readonly isNew: (member: string) => boolean = () => false,
  ) {}

  async read(address: Json, call: Call): Promise<LiveGrants> {
    return liveOf(await readPolicy(this.client, policyAt(address), call));
  }

  async write(address: Json, live: LiveGrants, write: GrantWrite, call: Call): Promise<LiveGrants> {
    const name = policyAt(address);
    try {
      return liveOf(await writePolicy(this.client, name, edited(policySchema.parse(live.raw), write), call));
    } catch (error) {
      if (!(error instanceof GoogleError)) throw error;
      throw explainRefusal(error, { ...write, name, live: live.grants, isNew: this.isNew });
    }
  }

  async content(_address: Json, role: string, call: Call): Promise<Content> {
    return contentOf(await permissionsOf(this.client, role, call));
  }

  async guard(address: Json, live: LiveGrants, remove: Grant[], call: Call): Promise<GuardedRemoval[]> {
    const name = policyAt(address);
    const administrators = name.row.kind === 'Organization' ? lastHolders(ORGANIZATION_ADMIN, live.grants, remove) : [];
    return [
      ...(await lockouts(this, { name, live: live.grants, remove }, call)),
      ...administrators.map(({ key }): GuardedRemoval => {
        return { key, guard: 'last-admin', reason: `${policyName(name)} would have no administrator left` };
      }),
    ];
  }
}
