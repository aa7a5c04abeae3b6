import { describe, expect, it } from 'vitest';
import { checkDocument } from '../../shared/manifest/document.js';
import { describeFinding } from '../../shared/manifest/findings.js';
import { sameDocument } from '../../shared/providers/aws-iam/document.js';
import { awsIam } from '../../shared/providers/aws-iam/family.js';
import { registry } from '../../shared/providers/registry.js';
import { hasSamples } from '../support/samples.js';
import { ADMIN, annotated, arn, attachment, documentsIn, pair, policy, providerConfig, role } from './manifests.js';

const findings = (document, severity) =>
  checkDocument(document, registry, { type: 'update' })
    .findings.filter((finding) => finding.severity === severity)
    .map(describeFinding)
    .join('\n');
const secret = (writeConnectionSecretToRef) => pair('a', 'bot', ADMIN, { writeConnectionSecretToRef });
const endpoint = (url) => providerConfig('c', { endpoint: { url } });

describe('validation', () => {
  it.each([
    ['a misspelt field', attachment('a', { username: 'bot' }), /username/],
    ["another kind's principal", attachment('a', { roleName: 'bot' }), /roleName/],
    ['a document that is not JSON', policy('p', { document: 'Allow all' }), /document.*JSON object/],
    ['a path with no last slash', role('r', { path: '/teams' }), /path.*starts and ends/],
    ['a tag key given twice', role('r', { tags: [{ key: 'k' }, { key: 'k' }] }), /only once/],
    ['a secret name that is a path', secret({ namespace: 'n', name: '../state' }), /name.*lower-case/],
    ['a secret namespace that is a path', secret({ namespace: 'a/b', name: 's' }), /namespace/],
    ['a source with no settings', providerConfig('c', { credentials: { source: 'Secret' } }), /secretRef/],
    ['a misspelt assumeRole', providerConfig('c', { asumeRole: { roleARN: arn('role/r') } }), /asumeRole/],
    ['a user as the role to assume', providerConfig('c', { assumeRoleARN: arn('user/u') }), /role's ARN/],
    ['an endpoint with a password', endpoint({ type: 'Static', static: 'http://a:b@127.0.0.1' }), /no user, password/],
    ['a host with a path', endpoint({ type: 'Dynamic', dynamic: { protocol: 'https', host: 'a/b' } }), /host name/],
    ['a poll interval with no unit', pair('a', 'b', ADMIN, annotated({ 'crossplane.io/poll-interval': '5' })), /10m/],
  ])('refuses %s', (_, document, message) => {
    expect(findings(document, 'error')).toMatch(message);
  });

  it.each([
    ['a malformed ARN', pair('a', 'bot', 'ReadOnly'), /policyArn.*malformed/],
    ['an ARN as the name', pair('a', arn('user/bot'), ADMIN), /userName.*no path/],
    ['providerRef', pair('a', 'bot', ADMIN, { providerRef: { name: 'c' } }), /providerRef.*deprecated/],
    [
      'a web identity that would not be used',
      providerConfig('c', { assumeRoleARN: arn('role/a'), assumeRoleWithWebIdentity: { roleARN: arn('role/b') } }),
      /no effect/,
    ],
  ])('warns of %s', (_, document, message) => {
    expect(findings(document, 'error')).toBe('');
    expect(findings(document, 'warning')).toMatch(message);
  });

  it("takes exactly Crossplane's 15 sets of management policies, in any order", () => {
    const actions = ['LateInitialize', 'Delete', 'Update', 'Create', 'Observe', '*'];
    const sets = Array.from({ length: 64 }, (_, bits) => actions.filter((_, at) => bits & (1 << at)));
    const valid = sets.filter((set) => !findings(pair('a', 'bot', ADMIN, { managementPolicies: set }), 'error'));
    expect(valid.map((set) => set.reduce((text, action) => action[0] + text, '')).sort()).toEqual(
      ['', '*', 'O', 'OC', 'OCD', 'OCDL', 'OCL', 'OCU', 'OCUD', 'OCUDL', 'OCUL', 'OD', 'OL', 'OU', 'OUL'].sort(),
    );
  });

  it.skipIf(!hasSamples)("takes each of Crossplane's examples and ProviderConfigs with no warning", () => {
    const documents = ['public/crossplane', 'public/crossplane/providerconfig'].flatMap(documentsIn);
    const known = documents.filter(({ kind }) => kind !== 'Secret');
    expect(known.filter(({ kind }) => kind === 'ProviderConfig')).toHaveLength(9);
    for (const document of known) {
      expect(checkDocument(document, registry, { type: 'update' })).toMatchObject({ findings: [], manifest: {} });
    }
  });
});

describe('spellings', () => {
  it.each([arn('role/Deployer'), arn('role/teams/a/DEPLOYER'), 'arn:aws:sts::111122223333:assumed-role/Deployer/ana'])(
    '%s is one principal',
    (spelling) => expect(awsIam.principal(spelling)).toBe(arn('role/deployer')),
  );

  it.each(['user:ana@example.com', ADMIN, arn('constructor/x'), arn('root')])('%s is no AWS principal', (text) => {
    expect(awsIam.principal(text)).toBeUndefined();
  });

  const statement = { Effect: 'Allow', Action: ['a:A', 'b:B'], Principal: { AWS: '111122223333' } };
  const same = (other) =>
    sameDocument(JSON.stringify({ Statement: [statement] }), JSON.stringify({ Statement: other }));

  it('compares documents as IAM respells them', () => {
    expect(same({ Principal: { AWS: [arn('root')] }, Action: ['b:B', 'a:A'], Effect: 'Allow', Sid: '' })).toBe(true);
  });

  it.each([{ Effect: 'Deny' }, { Action: 'a:A' }, { Principal: '*' }, { Condition: { Bool: { k: true } } }])(
    'sees the difference %j',
    (change) => expect(same({ ...statement, ...change })).toBe(false),
  );
});
