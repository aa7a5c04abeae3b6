import { expect, test } from 'vitest';
import { TARGET_ROWS } from '../../shared/providers/google-iam/table.js';
import { policyName } from '../../shared/providers/google-iam/targets.js';
import { call, directCloud, exampleOf } from './direct.js';
import { PROJECT, UNTIL_2030 } from './manifests.js';
import { start } from './world.js';

const ANA = 'user:Ana@example.com';
const AGENT = 'serviceAccount:service-123456789@compute-system.iam.gserviceaccount.com';
const DEFAULTS = { includeServiceAgents: false, includeTombstones: false };

test('an export of every kind of target applies with no write, conditions included', async () => {
  const { h, google, unready } = start();
  const cloud = await h.runtime.cloud('google-iam');
  const targets = [...new Set(TARGET_ROWS.map((row) => policyName(exampleOf(row))))];
  const manifests = [];
  for (const target of targets) {
    google.addResource(target);
    google.grant(target, 'roles/browser', ANA, { condition: target.includes('/datasets/') ? undefined : UNTIL_2030 });
    manifests.push(...(await cloud.export(target, DEFAULTS, call)).manifests);
  }
  await h.apply(manifests);
  expect([await unready(), h.writes()]).toEqual([[], []]);
  const applied = (await h.list()).flatMap(({ status }) => status.lastAppliedBindings);
  expect(applied.flatMap(({ members }) => members)).toEqual(targets.map(() => ANA));
});

test('service agents and tombstones are left out unless asked for, and never silently', async () => {
  const { cloud, google, number } = directCloud();
  for (const member of [ANA, AGENT, 'user:bo@example.com']) google.grant(PROJECT, 'roles/browser', member);
  google.deleteMember('user:bo@example.com');
  const membersIn = ({ manifests }) => manifests[0].spec.bindings[0].members.map(({ member }) => member);

  const plain = await cloud.export(`projects/${number}`, DEFAULTS, call);
  expect([membersIn(plain), plain.notes.length, plain.manifests[0].metadata.name]).toEqual([
    [ANA],
    2,
    'project-acme-prod',
  ]);
  const full = await cloud.export(PROJECT, { includeServiceAgents: true, includeTombstones: true }, call);
  expect([membersIn(full), full.notes]).toEqual([
    [AGENT, ANA],
    [expect.stringContaining('deleted:user:bo@example.com')],
  ]);
});

test("an ambiguous name is refused, and another family's is passed over", async () => {
  const { cloud } = directCloud();
  await expect(cloud.export(`${PROJECT}/instances/main`, DEFAULTS, call)).rejects.toThrow(
    /Write \/\/bigtableadmin.* or \/\/spanner/,
  );
  expect(await cloud.export('arn:aws:iam::111122223333:user/etl', DEFAULTS, call)).toBeUndefined();
});
