import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import {
  computePartialPolicyWithMergedBindings,
  computePartialPolicyWithRemainingBindings,
  convertIAMPartialBindingsToIAMPolicyBindings,
  toIAMPolicySkeleton,
} from '../../shared/providers/google-iam/partial-policy-functions.js';
import { hasSamples, sample } from '../support/samples.js';
import { onProject, partialPolicy } from './manifests.js';

const vectors = hasSamples
  ? JSON.parse(readFileSync(sample('public/config-connector/merge-vectors.json'), 'utf8'))
  : { cases: [] };

const resolver = {
  resolve: (member, memberFrom) =>
    member ?? vectors.memberFromResolutions.find((one) => isDeepStrictEqual(one.memberFrom, memberFrom)).member,
};
const sorted = (bindings) => bindings.map((binding) => ({ ...binding, members: binding.members.toSorted() }));

test.each(vectors.cases)("Config Connector's merge case $name", (given) => {
  const { operation, specBindings, lastAppliedBindings, livePolicy, expected } = given;
  const partial = {
    ...partialPolicy('p', {}),
    spec: { resourceRef: onProject, bindings: specBindings },
    status: { lastAppliedBindings },
  };
  const live = { ...toIAMPolicySkeleton(partial), spec: { resourceRef: onProject, ...livePolicy } };
  const before = structuredClone([partial, live]);
  const compute =
    operation === 'merge' ? computePartialPolicyWithMergedBindings : computePartialPolicyWithRemainingBindings;
  expect(compute(partial, live, resolver).status).toEqual({
    allBindings: sorted(expected.allBindings),
    lastAppliedBindings: sorted(expected.lastAppliedBindings),
  });
  expect([partial, live]).toEqual(before);
});

describe('a policy that moves a role from Ana to Bo', () => {
  const [ana, bo, cy] = ['ana', 'bo', 'cy'].map((name) => `user:${name}@example.com`);
  const viewers = (...members: string[]) => ({ role: 'roles/viewer', members });
  const conditional = { ...viewers(ana), condition: { title: 'daytime', expression: 'request.time.getHours() < 18' } };
  const partial = { ...partialPolicy('p', { 'roles/viewer': [bo] }), status: { lastAppliedBindings: [viewers(ana)] } };
  const skeleton = toIAMPolicySkeleton(partial);
  const live = { ...skeleton, spec: { ...skeleton.spec, bindings: [viewers(ana, cy), conditional] } };

  test.each([
    ['merged', computePartialPolicyWithMergedBindings, [bo, cy], [viewers(bo)]],
    ['deleted', computePartialPolicyWithRemainingBindings, [cy], []],
  ])('once %s, leaves what it never applied, and its arguments', (_, compute, members, lastAppliedBindings) => {
    const before = structuredClone([partial, live]);
    expect(compute(partial, live, resolver).status).toEqual({
      allBindings: [viewers(...members), conditional],
      lastAppliedBindings,
    });
    expect([partial, live]).toEqual(before);
  });
});

test('unlike the originals, they ignore the case of addresses and remove the tombstones of withdrawn grants', () => {
  const viewers = (...members: string[]) => [{ role: 'roles/viewer', members }];
  const partial = {
    ...partialPolicy('p', { 'roles/viewer': ['user:bo@example.com'] }),
    status: { lastAppliedBindings: viewers('user:ana@example.com') },
  };
  const skeleton = toIAMPolicySkeleton(partial);
  const bindings = viewers('deleted:user:ana@example.com?uid=1', 'user:Bo@example.com');
  const live = { ...skeleton, spec: { ...skeleton.spec, bindings } };
  const { status } = computePartialPolicyWithMergedBindings(partial, live, resolver);
  expect(status.allBindings).toEqual(viewers('user:Bo@example.com'));
});

test("the resolver is given the policy's namespace", () => {
  const partial = partialPolicy('p', { 'roles/viewer': [{ serviceAccountRef: { name: 'ci' } }] });
  const resolve = (_member, from, namespace) => `serviceAccount:${from.serviceAccountRef.name}@${namespace}`;
  expect(convertIAMPartialBindingsToIAMPolicyBindings(partial, { resolve })).toEqual([
    { role: 'roles/viewer', members: ['serviceAccount:ci@acme-prod'] },
  ]);
});

test('the skeleton has the metadata and the target, and no bindings', () => {
  const partial = partialPolicy('p', { 'roles/viewer': ['user:ana@example.com'] });
  expect(toIAMPolicySkeleton(partial)).toEqual({ ...partial, kind: 'IAMPolicy', spec: { resourceRef: onProject } });
});
