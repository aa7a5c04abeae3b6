import { z } from 'zod';
import {
  type Call,
  CloudError,
  type Difference,
  type LiveObject,
  type ObjectDriver,
  type Operation,
} from '../../engine/contracts/driver.js';
import type { Part } from '../../engine/contracts/findings.js';
import type { Target } from '../../engine/contracts/grant.js';
import type { Json } from '../../json.js';
import { differencesBetween } from '../differences.js';
import { refuseUnlessEmpty } from '../google/in-the-way.js';
import { unlessMissing } from '../missing.js';
import type { ComputeApi, Policy } from './compute-api.js';
import { FAMILY, policyName, policyTarget, TYPES } from './names.js';
import { ruleKey } from './rule.js';

const placeSchema = z.object({ parent: z.string(), shortName: z.string() });
const addressSchema = z.union([z.object({ id: z.string() }), placeSchema]);
const specSchema = placeSchema.extend({ description: z.string().optional() });
const stateSchema = specSchema.extend({ fingerprint: z.string().optional(), contents: z.array(z.string()) });

export class PolicyDriver implements ObjectDriver {
  readonly type = TYPES.policy;
  readonly holds = 'object';

  constructor(private readonly compute: ComputeApi) {}

  async read(address: Json, call: Call): Promise<LiveObject | undefined> {
    const at = addressSchema.parse(address);
    const policy = 'id' in at ? await unlessMissing(this.compute.policy(at.id, call)) : await this.#find(at, call);
    return policy && livePolicy(policy);
  }

  /** One that is listed and not yet served by its number would look deleted at the next read, so it is waited for. */
  async #find({ parent, shortName }: z.infer<typeof placeSchema>, call: Call): Promise<Policy | undefined> {
    const listed = (await this.compute.policiesOwnedBy(parent, call)).find((one) => one.shortName === shortName);
    const policy = listed && (await unlessMissing(this.compute.policy(listed.name, call)));
    if (policy || !listed) return policy;
    const cause = `Google lists ${policyName(listed.name)} in ${parent}, and does not serve it`;
    throw new CloudError('busy', `${cause}. This passes soon after a policy is created or deleted`);
  }

  differences(spec: Json, live: LiveObject): Difference[] {
    return differencesBetween(specSchema.parse(spec), specSchema.parse(live.state));
  }

  async create(address: Json, spec: Json, call: Call): Promise<Operation | undefined> {
    const at = addressSchema.parse(address);
    if ('id' in at) {
      const fix = 'Declare the policy anew, with the right spec.resourceID or with none';
      throw new CloudError('refused', `${policyName(at.id)} does not exist, and only Google picks its number. ${fix}`);
    }
    const requestBody = { shortName: at.shortName, description: specSchema.parse(spec).description };
    return this.compute.start(
      { action: 'createPolicy', permission: 'compute.firewallPolicies.create', resource: at.parent },
      call,
      (policies, options) => policies.insert({ parentId: at.parent, requestId: call.requestId, requestBody }, options),
    );
  }

  async update(_address: Json, spec: Json, live: LiveObject, call: Call): Promise<Operation | undefined> {
    const wanted = specSchema.parse(spec);
    const { parent, shortName, fingerprint } = stateSchema.parse(live.state);
    const resource = policyName(live.uid);
    if (wanted.parent !== parent || wanted.shortName !== shortName) {
      throw new CloudError(
        'refused',
        `${resource} is ${shortName} in ${parent}, not ${wanted.shortName} in ${wanted.parent}, and Holdfast ` +
          'changes neither. Move the policy back, or abandon this manifest and declare the policy as it is',
      );
    }
    const requestBody = { description: wanted.description, fingerprint };
    return this.compute.start(
      { action: 'change', permission: 'compute.firewallPolicies.update', resource },
      call,
      (policies, options) =>
        policies.patch({ firewallPolicy: live.uid, requestId: call.requestId, requestBody }, options),
    );
  }

  /** Google would take the rules with it. */
  async delete(_address: Json, live: LiveObject, call: Call): Promise<Operation | undefined> {
    const resource = policyName(live.uid);
    refuseUnlessEmpty(resource, stateSchema.parse(live.state).contents);
    return this.compute.start(
      { action: 'remove', permission: 'compute.firewallPolicies.delete', resource },
      call,
      (policies, options) => policies.delete({ firewallPolicy: live.uid, requestId: call.requestId }, options),
    );
  }

  parts(target: Target): Part[] {
    return [{ family: FAMILY, target: { ...target, type: TYPES.rules } }];
  }

  occupies(address: Json): string | undefined {
    const at = addressSchema.parse(address);
    return 'id' in at ? policyName(at.id) : undefined;
  }

  poll(_address: Json, operation: Json, call: Call): Promise<boolean> {
    return this.compute.poll(operation, call);
  }
}

function livePolicy({ name, parent, shortName, description, rules, associations, ...status }: Policy): LiveObject {
  const contents = [
    ...associations.map((association) => `the association ${association.name} on ${association.attachmentTarget}`),
    ...rules.map(({ rule }) => ruleKey(rule.priority)),
  ];
  return {
    uid: name,
    outputs: { ...status, id: name },
    state: { parent, shortName, description, fingerprint: status.fingerprint, contents },
    canonical: policyTarget(name),
  };
}
