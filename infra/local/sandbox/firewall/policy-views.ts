import type { JsonObject } from '../../../../shared/json.js';
import { unlessEmpty } from './conditions.js';
import type { Operation } from './operations.js';
import { type Attached, FIRST_DEFAULT_RULE, fingerprintOf, type Policy, policyPath, type Rule } from './policies.js';

const LINK = 'https://www.googleapis.com/compute/v1/';
const TUPLES_PER_RULE = 2;

const DEFAULT_RULES: Rule[] = ['::/0', '::/0', '0.0.0.0/0', '0.0.0.0/0'].map((range, index) => ({
  priority: FIRST_DEFAULT_RULE + index,
  action: 'goto_next',
  direction: index % 2 ? 'INGRESS' : 'EGRESS',
  match: { [index % 2 ? 'srcIpRanges' : 'destIpRanges']: [range], layer4Configs: [{ ipProtocol: 'all' }] },
}));

export function ruleView(rule: Rule): JsonObject {
  return { kind: 'compute#firewallPolicyRule', ...rule, ruleTupleCount: TUPLES_PER_RULE };
}

export function associationView({ policy: { id, shortName }, association }: Attached): JsonObject {
  return { ...association, firewallPolicyId: id, shortName, displayName: shortName };
}

export function policyView(policy: Policy): JsonObject {
  const { id, parent, shortName, description, creationTimestamp, associations } = policy;
  const rules = [...policy.rules, ...DEFAULT_RULES];
  return {
    kind: 'compute#firewallPolicy',
    id,
    name: id,
    parent,
    shortName,
    displayName: shortName,
    description,
    creationTimestamp,
    fingerprint: fingerprintOf(policy),
    rules: rules.map(ruleView),
    ruleTupleCount: rules.length * TUPLES_PER_RULE,
    associations: unlessEmpty(associations.map((association) => associationView({ policy, association }))),
    selfLink: `${LINK}${policyPath(id)}`,
    selfLinkWithId: `${LINK}${policyPath(id)}/${id}`,
  };
}

/** A failed operation is `DONE` too, and its code is in upper snake case. */
export function operationView({ name, end }: Pick<Operation, 'name' | 'end'>): JsonObject {
  const error = end?.error;
  return {
    kind: 'compute#operation',
    name,
    status: end ? 'DONE' : 'RUNNING',
    selfLink: `${LINK}locations/global/operations/${name}`,
    targetId: end?.result?.id,
    httpErrorStatusCode: error?.httpStatus,
    error: error && { errors: [{ code: error.reason.replace(/[A-Z]/g, '_$&').toUpperCase(), message: error.message }] },
  };
}
