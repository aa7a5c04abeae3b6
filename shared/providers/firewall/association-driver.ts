import { z } from 'zod';
import {
  type Call,
  CloudError,
  type GrantDriver,
  type GrantWrite,
  type LiveGrants,
  type Operation,
} from '../../engine/contracts/driver.js';
import type { AssessContext, Assessment, Content } from '../../engine/contracts/findings.js';
import type { Grant } from '../../engine/contracts/grant.js';
import type { Json } from '../../json.js';
import { contentOfRules } from './assess.js';
import type { Association, ComputeApi } from './compute-api.js';
import { associationDetail, associationGrant, policyId, policyName, TYPES } from './names.js';

const addressSchema = z.object({ node: z.string() });

/** Just after a swap Google lists both policies, and does not say which one stays. Neither may be acted on. */
export async function settledAssociations(compute: ComputeApi, node: string, call: Call): Promise<Association[]> {
  const associations = await compute.associationsOn(node, call);
  if (associations.length <= 1) return associations;
  const policies = associations.map(({ firewallPolicyId }) => policyName(firewallPolicyId)).join(' and ');
  throw new CloudError('busy', `${node} lists ${policies} while one replaces the other. This passes within a minute`);
}

export class AssociationDriver implements GrantDriver {
  readonly type = TYPES.association;
  readonly holds = 'grants';
  readonly writes = 'each';
  readonly holdsOne = true;

  constructor(private readonly compute: ComputeApi) {}

  async read(address: Json, call: Call): Promise<LiveGrants> {
    const associations = await settledAssociations(this.compute, addressSchema.parse(address).node, call);
    return { grants: associations.map((one) => associationGrant(one.firewallPolicyId, one.name, one.shortName)) };
  }

  async write(address: Json, _live: LiveGrants, write: GrantWrite, call: Call): Promise<Operation | undefined> {
    const [added] = write.add;
    const [removed] = write.remove;
    const grant = added ?? removed;
    if (!grant) return undefined;
    const { node } = addressSchema.parse(address);
    // A removed grant is a live one, so this is the name that it really has.
    const { id, name } = associationDetail(grant);
    const params = { firewallPolicy: id, requestId: call.requestId };
    const permission = `compute.firewallPolicies.use on ${policyName(id)}, and compute.organizations.setFirewallPolicy`;
    return this.compute.start(
      { action: added ? 'attach' : 'remove', permission, resource: node },
      call,
      (api, options) => {
        if (!added) return api.removeAssociation({ ...params, name }, options);
        // Only a swap may replace: a plain addition must fail if somebody took the target since the read.
        const replaceExistingAssociation = removed && true;
        const requestBody = { name, attachmentTarget: node };
        return api.addAssociation({ ...params, replaceExistingAssociation, requestBody }, options);
      },
    );
  }

  assess({ role }: Grant, context: AssessContext): Promise<Assessment> {
    return context.content(role);
  }

  async content(_address: Json, name: string, call: Call): Promise<Content> {
    const { rules } = await this.compute.policy(policyId(name) ?? '', call);
    return contentOfRules(rules.map(({ rule }) => rule));
  }

  occupies(_address: Json, grant: Grant | undefined): string | undefined {
    return grant && policyName(associationDetail(grant).id);
  }

  poll(_address: Json, operation: Json, call: Call): Promise<boolean> {
    return this.compute.poll(operation, call);
  }
}
