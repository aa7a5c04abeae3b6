import { type Call, CloudError, type GrantDriver, type LiveGrants } from '../../../engine/contracts/driver.js';
import type { Assessment } from '../../../engine/contracts/findings.js';
import { type Grant, targetKey } from '../../../engine/contracts/grant.js';
import { digest, type Json, valueAt } from '../../../json.js';
import { pathOf } from '../names.js';
import { nameAt, POOL_PROVIDER, POOL_SIGN_INS } from '../targets.js';
import { ACCESS_FIELDS, type PoolDriver, type PoolReply } from './driver.js';

const READ_ONLY =
  'Holdfast changes only a provider that a manifest declares. Declare it, or delete it with gcloud iam workload-identity-pools providers delete';

/** A provider can map a token to any identity of its pool, so its member is all of them. */
function grantOf(provider: PoolReply): Grant {
  const [pool, id] = provider.name.split('/providers/');
  const member = `principalSet://iam.googleapis.com/${pool}/*`;
  const account = valueAt(provider, ['aws', 'accountId']);
  const source = valueAt(provider, ['oidc', 'issuerUri']) ?? (account ? `AWS account ${account}` : 'SAML or X.509');
  return {
    key: targetKey({ type: POOL_PROVIDER, name: provider.name }),
    role: `providers/${id}`,
    member,
    principal: member,
    summary: `sign-in from ${source}`,
    detail: digest(ACCESS_FIELDS.map((field) => valueAt(provider, field.split('.')) ?? null)),
  };
}

/** The ways to sign in to a declared pool. It is only read, to find the providers that nobody declared. */
export class SignInDriver implements GrantDriver {
  readonly type = POOL_SIGN_INS;
  readonly holds = 'grants';
  readonly writes = 'each';

  constructor(readonly pools: PoolDriver) {}

  async read(address: Json, call: Call): Promise<LiveGrants> {
    const providers = await this.pools.providersIn(pathOf(nameAt(address)), call);
    return { grants: providers.filter(({ disabled }) => !disabled).map(grantOf), areObjects: true };
  }

  write(): Promise<never> {
    return Promise.reject(new CloudError('refused', READ_ONLY));
  }

  async assess(): Promise<Assessment> {
    return { risk: "whoever it admits can act as the pool's identities", readOnly: READ_ONLY };
  }
}
