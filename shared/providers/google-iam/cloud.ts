import { iam } from 'googleapis/build/src/apis/iam/index.js';
import type { Call, Cloud } from '../../engine/contracts/driver.js';
import type { Json } from '../../json.js';
import type { CloudEnvironment } from '../environment.js';
import { type GoogleCall, GoogleClient } from '../google/client.js';
import { locate } from '../google/hierarchy.js';
import { foldMember } from '../google/member.js';
import { acting, callFor } from './acting.js';
import { AuditConfigDriver } from './audit-configs/driver.js';
import { DatasetDriver } from './datasets/driver.js';
import { DeletedProjects } from './deleted-projects.js';
import { exportTarget } from './export/export.js';
import { lookUpApi } from './look-up-api.js';
import { LookUps, projectSearch } from './look-ups.js';
import { memberQuestion } from './members.js';
import { deletionQuestion } from './objects.js';
import { PolicyDriver } from './policy-driver.js';
import { PoolDriver } from './pools/driver.js';
import { SignInDriver } from './pools/sign-ins.js';
import { roleLookUp } from './role-permissions.js';
import { RoleDriver } from './roles/driver.js';
import { Hierarchy } from './scan/hierarchy.js';
import { Inventory } from './scan/inventory.js';
import { scanner } from './scan/scan.js';
import { ServiceAccountDriver } from './service-account-driver.js';
import { nameAt, POOL, POOL_PROVIDER } from './targets.js';

export function createGoogleIamCloud(environment: CloudEnvironment): Cloud {
  const client = new GoogleClient(environment);
  const accounts = iam({ version: 'v1', ...client.apiOptions }).projects.serviceAccounts;
  const ownPrincipals = async (call: GoogleCall): Promise<string[]> =>
    [...environment.identities, await client.ownMember(call), call.actAs && `serviceAccount:${call.actAs}`].flatMap(
      (member) => foldMember(member ?? '') ?? [],
    );
  const lookUps = new LookUps(client, accounts, environment.clock);
  const deleted = new DeletedProjects(client);
  const isNew = (member: string): boolean => lookUps.isNew(member);
  const drivers = {
    policies: new PolicyDriver(client, ownPrincipals, isNew),
    accounts: new ServiceAccountDriver(client, accounts, ownPrincipals),
    auditConfigs: new AuditConfigDriver(client),
    datasets: new DatasetDriver(client, ownPrincipals, isNew),
    roles: new RoleDriver(client),
    pools: new PoolDriver(client, POOL),
    providers: new PoolDriver(client, POOL_PROVIDER),
  };
  const lookUp = (question: Json, call: Call): Promise<Json> => {
    const address = deletionQuestion.safeParse(question).data?.isDeleted;
    if (!address) return lookUps.member(memberQuestion.parse(question), call);
    const { roleId, provider } = nameAt(address).parts;
    const driver = (roleId && drivers.roles) || (provider && drivers.providers) || drivers.pools;
    return driver.isDeleted(address, callFor(address, call));
  };
  return {
    drivers: [...Object.values(drivers), new SignInDriver(drivers.pools)].map((each) => deleted.watching(acting(each))),
    alias: (spelling, call) => lookUps.alias(spelling, call),
    aliasSearch: projectSearch(client),
    lookUp,
    ensure: lookUp,
    roles: roleLookUp(client),
    locate: (name, call) => locate(client, name, call),
    scan: scanner(new Hierarchy(client), new Inventory(client, lookUps)),
    apiOf: lookUpApi,
    checkCredentials: (_manifests, call) => client.checkCredentials(call),
    export: (text, options, call) => exportTarget(text, options, { ...drivers, lookUps, call }),
  };
}
