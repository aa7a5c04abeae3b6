import { describe, expect, test } from 'vitest';
import { SANDBOX_GOOGLE_IDENTITY } from '../../infra/local/sandbox/google/index.js';
import { guardrailsOf } from '../../shared/guardrails/rules.js';
import { guardrailsSchema } from '../../shared/guardrails/schema.js';
import { held, memberOf, PROJECT, partialPolicy, policyMember, serviceAccount } from '../google-iam/manifests.js';
import { ANA, BO, CY, MINUTE, project, VIEWER } from './estate.js';

const ana = policyMember('ana', VIEWER, ANA);
const withNotes = (annotations, name = 'ana') => policyMember(name, VIEWER, ANA, { annotations });

describe('a guardrail', () => {
  const impose = (h, rules) => {
    h.runtime.settings.guardrails = guardrailsOf(guardrailsSchema.parse(rules));
  };

  test('stops the forbidden grant alone, after its reference has resolved', async () => {
    const h = project();
    impose(h, { deny: { members: ['serviceAccount:JOB-*'] } });
    await h.apply([
      serviceAccount('job-runner'),
      partialPolicy('team', { [VIEWER]: [ANA, { serviceAccountRef: { name: 'job-runner' } }] }),
    ]);
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
    expect(await h.summary('team')).toMatchObject({
      reason: 'Guardrail',
      message: expect.stringContaining(memberOf('job-runner')),
    });
  });

  test('that is new reports an existing grant, revokes nothing, and lets its deletion through', async () => {
    const h = project();
    await h.apply(ana, { set: 's' });
    impose(h, { deny: { roles: [VIEWER] } });
    await h.advance(11 * MINUTE);
    expect((await h.summary('ana')).message).toContain('in place already');
    const renamed = withNotes({}, 'renamed');
    await h.apply(renamed, { set: 's', prune: true });
    expect(h.ours()).toEqual([`${VIEWER} ${ANA}`]);
    await h.delete(renamed);
    expect(h.ours()).toEqual([]);
  });

  test('that is new lets no second manifest keep a temporary grant past its expiry', async () => {
    const h = project();
    await h.apply(withNotes({ 'holdfast/expires-at': new Date(h.clock.now() + 5 * MINUTE).toISOString() }));
    impose(h, { deny: { roles: [VIEWER] } });
    await h.apply(withNotes({}, 'standing'));
    expect((await h.summary('standing')).message).toContain('in place already, and goes at');
    await h.advance(6 * MINUTE);
    expect(h.ours()).toEqual([]);
  });

  test('on targets holds under an alias, and a namespace that is shut out can neither pin nor abandon a grant', async () => {
    const h = project();
    impose(h, { namespaces: { 'acme-prod': [PROJECT], intruder: ['projects/intruder-*'] } });
    const intruding = (name, annotations = {}) => ({
      ...policyMember(name, VIEWER, ANA, { resourceRef: { kind: 'Project', external: h.number } }),
      metadata: { name, namespace: 'intruder', annotations },
    });
    const abandoning = intruding('abandoning', { 'holdfast/deletion-policy': 'abandon' });
    await h.apply([ana, intruding('pinning'), abandoning]);
    expect((await h.summary('pinning')).reason).toBe('Guardrail');
    await h.delete([ana, abandoning]);
    expect(h.ours()).toEqual([]);
  });
});

test('a namespace that a guardrail shuts out cannot revoke through an exported status, nor delete an object', async () => {
  const h = project();
  h.runtime.settings.guardrails = guardrailsOf(guardrailsSchema.parse({ namespaces: { 'acme-prod': ['*'] } }));
  h.sandbox.google.grant(PROJECT, VIEWER, BO);
  h.sandbox.google.addServiceAccount('acme-prod', 'job-runner');
  const annotations = { 'cnrm.cloud.google.com/project-id': 'acme-prod' };
  const account = {
    ...serviceAccount('job-runner'),
    metadata: {
      name: 'job-runner',
      namespace: 'intruder',
      annotations: { ...annotations, 'holdfast/delete-adopted': 'true' },
    },
  };
  const exported = {
    ...partialPolicy('team', {}),
    metadata: { name: 'team', namespace: 'intruder' },
    status: { lastAppliedBindings: [{ role: VIEWER, members: [BO] }] },
  };
  await h.apply([serviceAccount('job-runner'), account, exported]);
  await h.delete(serviceAccount('job-runner'));
  await h.delete([account, exported]);
  expect([h.writes(), await h.list()]).toEqual([[], []]);
});

describe('a guard', () => {
  test("holds the revocation of Holdfast's own access until it is confirmed, and lets others through", async () => {
    const h = project();
    const own = partialPolicy('own', { 'roles/resourcemanager.projectIamAdmin': [SANDBOX_GOOGLE_IDENTITY, ANA] });
    await h.apply(own);
    await h.delete(own);
    expect(h.ours()).toEqual([`roles/resourcemanager.projectIamAdmin ${SANDBOX_GOOGLE_IDENTITY}`]);
    expect(await h.summary('own')).toMatchObject({
      state: 'stuck',
      message: expect.stringContaining('--allow-self-lockout'),
    });
    await h.delete(own, { confirm: ['self-lockout'] });
    expect(h.ours()).toEqual([]);
  });

  test("holds the removal of an organization's last administrator, but not a handover", async () => {
    const h = project();
    const ADMIN = 'roles/resourcemanager.organizationAdmin';
    const admins = (...members) =>
      partialPolicy('admins', { [ADMIN]: members }, { kind: 'Organization', external: '1000' });
    const holders = () => held(h.sandbox, 'organizations/1000');
    h.sandbox.google.addResource('organizations/1000');
    h.sandbox.google.conditions.unknownMembers.push(CY);
    await h.apply(admins(ANA));
    await h.apply(admins(BO));
    expect(holders()).toEqual([`${ADMIN} ${BO}`]);
    await h.apply(admins(CY));
    expect(holders()).toEqual([`${ADMIN} ${BO}`]);
    expect((await h.summary('admins')).message).toContain('--allow-last-admin');
    await h.apply(admins(), { confirm: ['last-admin'] });
    expect(holders()).toEqual([]);
  });
});
