import { z } from 'zod';
import {
  type Call,
  CloudError,
  type GrantDriver,
  type GrantWrite,
  type LiveGrants,
  type Operation,
} from '../../engine/contracts/driver.js';
import type { Assessment } from '../../engine/contracts/findings.js';
import type { Grant } from '../../engine/contracts/grant.js';
import type { Json } from '../../json.js';
import { contentOfRule } from './assess.js';
import type { ComputeApi } from './compute-api.js';
import { policyName, TYPES } from './names.js';
import { INSPECT, patchBody, ruleDetail, ruleGrant } from './rule.js';
import { ruleDifferences } from './rule-differences.js';

const addressSchema = z.object({ id: z.string() });

export class RuleDriver implements GrantDriver {
  readonly type = TYPES.rules;
  readonly holds = 'grants';
  readonly writes = 'each';
  readonly differences = ruleDifferences;

  constructor(private readonly compute: ComputeApi) {}

  async read(address: Json, call: Call): Promise<LiveGrants> {
    const { name, rules } = await this.compute.policy(addressSchema.parse(address).id, call);
    return { grants: rules.map((detail) => ruleGrant({ ...detail, policy: name })) };
  }

  async write(address: Json, live: LiveGrants, write: GrantWrite, call: Call): Promise<Operation | undefined> {
    const [added] = write.add;
    const grant = added ?? write.remove[0];
    if (!grant) return undefined;
    const { id } = addressSchema.parse(address);
    const { rule } = ruleDetail(grant);
    const { priority } = rule;
    const params = { firewallPolicy: id, requestId: call.requestId };
    const present = live.grants.find(({ key }) => key === grant.key);
    const requestBody = present ? patchBody(rule, ruleDetail(present)) : rule;
    if (added && rule.action === INSPECT && !requestBody.securityProfileGroup) {
      const cause = `Google needs a security profile group for ${INSPECT}, and ${grant.key} of ${policyName(id)} has none`;
      throw new CloudError('refused', `${cause}. Set spec.securityProfileGroup`);
    }
    return this.compute.start(
      { action: added ? 'change' : 'remove', permission: 'compute.firewallPolicies.update', resource: policyName(id) },
      call,
      (policies, options) => {
        if (!added) return policies.removeRule({ ...params, priority }, options);
        if (!present) return policies.addRule({ ...params, requestBody }, options);
        return policies.patchRule({ ...params, priority, requestBody }, options);
      },
    );
  }

  async assess(grant: Grant): Promise<Assessment> {
    return contentOfRule(ruleDetail(grant).rule);
  }

  occupies(address: Json): string {
    return policyName(addressSchema.parse(address).id);
  }

  poll(_address: Json, operation: Json, call: Call): Promise<boolean> {
    return this.compute.poll(operation, call);
  }
}
