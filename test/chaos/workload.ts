import { ANY_DOCUMENT } from '../../infra/local/sandbox/aws/account.js';
import { association, rule } from '../firewall/manifests.js';
import { emailOf, memberOf, partialPolicy, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { range } from '../support/script.js';
import type { Dice } from './dice.js';
import { arn, FIREWALLS, FOLDERS, fact, PROJECTS, USERS } from './estate.js';

/** A manifest, and what it means for the cloud. */
export interface Declaration {
  manifest: { kind: string; metadata: { name: string } };
  facts: string[];
}

/** A place for one manifest at a time. A draw under another name replaces the last one. */
interface Slot {
  draw(dice: Dice): Declaration;
  /** Never deleted, because others refer to it or because it holds a steady grant. */
  lasting?: boolean;
}

// Few enough that manifests often share a grant.
const ROLES = ['roles/viewer', 'roles/browser', 'roles/logging.viewer'];
const MEMBERS = range(6).map((n) => `user:person-${n}@example.com`);
const ACCOUNTS = ['builder', 'deployer'];
const OWN_POLICIES = ['reads', 'lists'];
const AWS_POLICIES = ['ReadOnlyAccess', 'SecurityAudit', 'PowerUserAccess', 'AmazonS3ReadOnlyAccess'];
const TRUST = JSON.stringify({
  Statement: [{ Effect: 'Allow', Principal: { Service: 'ec2.amazonaws.com' }, Action: 'sts:AssumeRole' }],
});
const STEADY = { role: 'roles/monitoring.viewer', member: 'group:steady@example.com' };

/** Declared by every version of a manifest that is edited all the time, so never to be absent once granted. */
export const STEADY_FACTS = PROJECTS.map((project) => fact.binding(project, STEADY.role, STEADY.member));

function member(dice: Dice) {
  const name = dice.pick(ACCOUNTS);
  const literal = dice.pick(MEMBERS);
  return dice.chance(0.2)
    ? { written: { serviceAccountRef: { name } }, meant: memberOf(name) }
    : { written: literal, meant: literal };
}

function projectSlots(project: string, index: number): Slot[] {
  const resourceRef = { kind: 'Project', external: project };
  const single = (n: number) => (dice: Dice) => {
    const [role, { written, meant }] = [dice.pick(ROLES), member(dice)];
    const manifest = policyMember(`member-${index}-${n}-${dice.below(2)}`, role, written, { resourceRef });
    return { manifest, facts: [fact.binding(project, role, meant)] };
  };
  const partial = (dice: Dice) => {
    const [role, members] = [dice.pick(ROLES), range(3).map(() => member(dice))];
    const bindings = { [STEADY.role]: [STEADY.member], [role]: members.map(({ written }) => written) };
    const facts = [STEADY_FACTS[index], ...members.map(({ meant }) => fact.binding(project, role, meant))];
    return { manifest: partialPolicy(`partial-${index}`, bindings, resourceRef), facts };
  };
  return [...range(8).map((n) => ({ draw: single(n) })), { draw: partial, lasting: true }];
}

const accountSlot = (name: string): Slot => ({
  lasting: ACCOUNTS.includes(name),
  draw(dice) {
    const displayName = `Version ${dice.below(5)}`;
    return { manifest: serviceAccount(name, { displayName }), facts: [fact.account(emailOf(name), displayName)] };
  },
});

const aws = (kind: string, name: string, forProvider: object) => ({
  apiVersion: 'iam.aws.crossplane.io/v1beta1',
  kind,
  metadata: { name },
  spec: { forProvider },
});

const attachmentSlot = (n: number): Slot => ({
  draw(dice) {
    const [userName, name] = [dice.pick(USERS), dice.pick([...AWS_POLICIES, ...OWN_POLICIES])];
    const isOwn = OWN_POLICIES.includes(name);
    const policyArn = arn(`policy/${name}`, isOwn ? undefined : 'aws');
    const manifest = aws('UserPolicyAttachment', `attachment-${n}`, {
      userName,
      ...(isOwn ? { policyArnRef: { name } } : { policyArn }),
    });
    return { manifest, facts: [fact.attachment(arn(`user/${userName}`), policyArn)] };
  },
});

const associationSlot = (folder: string, index: number): Slot => ({
  draw(dice) {
    const id = dice.pick(FIREWALLS);
    return { manifest: association(`folder-${index}-${id}`, id, folder), facts: [fact.association(folder, id)] };
  },
});

const ruleSlot = (id: string, priority: number): Slot => ({
  draw(dice) {
    const action = dice.pick(['allow', 'deny', 'goto_next']);
    return {
      manifest: rule(`rule-${id}-${priority}`, id, priority, { action }),
      facts: [fact.rule(id, priority, action)],
    };
  },
});

const awsObject = (manifest: Declaration['manifest']) => () => ({
  manifest,
  facts: [fact.principal(arn(`${manifest.kind.toLowerCase()}/${manifest.metadata.name}`))],
});

const SLOTS: Slot[] = [
  ...PROJECTS.flatMap(projectSlots),
  ...[...ACCOUNTS, 'passing-0', 'passing-1'].map(accountSlot),
  ...range(24).map(attachmentSlot),
  ...OWN_POLICIES.map((name) => ({
    draw: awsObject(aws('Policy', name, { name, document: ANY_DOCUMENT })),
    lasting: true,
  })),
  ...range(2).map((n) => ({ draw: awsObject(aws('Role', `passing-${n}`, { assumeRolePolicyDocument: TRUST })) })),
  ...FOLDERS.map(associationSlot),
  ...FIREWALLS.flatMap((id) => range(4).map((n) => ruleSlot(id, 100 + n))),
];

export interface Event {
  type: 'update' | 'delete';
  resource: Declaration['manifest'];
}

/** At least `count` events, and what stands declared after the last. */
export function drawWorkload(dice: Dice, count: number) {
  const events: Event[] = [];
  const declared = new Map<Slot, Declaration>();
  const change = (slot: Slot) => {
    const before = declared.get(slot)?.manifest;
    const after = before && !slot.lasting && dice.chance(0.3) ? undefined : slot.draw(dice);
    if (after) {
      declared.set(slot, after);
      events.push({ type: 'update', resource: after.manifest });
    } else {
      declared.delete(slot);
    }
    if (before && before.metadata.name !== after?.manifest.metadata.name)
      events.push({ type: 'delete', resource: before });
  };
  while (events.length < count) change(dice.pick(SLOTS));
  for (const slot of SLOTS) if (slot.lasting && !declared.has(slot)) change(slot);
  return { events, declared: [...declared.values()] };
}
