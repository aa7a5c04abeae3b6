import {
  type Cloud,
  CloudError,
  type GrantDriver,
  type LiveGrants,
  type LiveObject,
  type ObjectDriver,
} from '../engine/contracts/driver.js';
import { digest } from '../json.js';

/** A cloud that is really read, once per target, and whose writes happen only in memory. */
export function shadowCloud(cloud: Cloud, onEnsure: () => void): Cloud {
  return {
    drivers: cloud.drivers.map((driver) => (driver.holds === 'grants' ? shadowGrants(driver) : shadowObjects(driver))),
    alias: cloud.alias?.bind(cloud),
    aliasSearch: cloud.aliasSearch,
    lookUp: cloud.lookUp?.bind(cloud),
    async ensure() {
      onEnsure();
      return undefined;
    },
    roles: cloud.roles,
    locate: cloud.locate?.bind(cloud),
    scan: cloud.scan && shadowScan(cloud.scan.bind(cloud)),
    apiOf: cloud.apiOf?.bind(cloud),
    checkCredentials: cloud.checkCredentials.bind(cloud),
    export: cloud.export.bind(cloud),
  };
}

type Scan = NonNullable<Cloud['scan']>;

/** A scan tries each listing many times, and no wait ends a plan. So an API that has hung is not asked again. */
function shadowScan(scan: Scan): Scan {
  const hung = new Set<string | undefined>();
  return async (scope, step, call, alias) => {
    if (hung.has(step.api)) throw new CloudError('unavailable', 'The cloud did not answer in time');
    call.signal.addEventListener('abort', () => hung.add(step.api));
    return scan(scope, step, call, alias);
  };
}

function shadowGrants(driver: GrantDriver): GrantDriver {
  const known = new Map<string, LiveGrants>();
  const readAt = new WeakMap<LiveGrants, string>();
  const remember = (place: string, live: LiveGrants): LiveGrants => {
    known.set(place, live);
    readAt.set(live, place);
    return live;
  };
  return {
    type: driver.type,
    holds: 'grants',
    writes: driver.writes,
    holdsOne: driver.holdsOne,
    assess: driver.assess?.bind(driver),
    content: driver.content?.bind(driver),
    differences: driver.differences?.bind(driver),
    guard: driver.guard?.bind(driver),
    poll: driver.poll?.bind(driver),
    read: async (address, call) =>
      known.get(digest(address)) ?? remember(digest(address), await driver.read(address, call)),
    async write(address, live, { add, remove }) {
      const gone = new Set([...add, ...remove].map(({ key }) => key));
      const grants = [...live.grants.filter(({ key }) => !gone.has(key)), ...add];
      return remember(readAt.get(live) ?? digest(address), { ...live, grants });
    },
  };
}

function shadowObjects(driver: ObjectDriver): ObjectDriver {
  const known = new Map<string, LiveObject | undefined>();
  const asDeclared = new WeakSet<LiveObject>();
  return {
    type: driver.type,
    holds: 'object',
    poll: driver.poll?.bind(driver),
    async read(address, call) {
      if (!known.has(digest(address))) known.set(digest(address), await driver.read(address, call));
      return known.get(digest(address));
    },
    differences: (spec, live) => (asDeclared.has(live) ? [] : driver.differences(spec, live)),
    assess: driver.assess?.bind(driver),
    describe: driver.describe?.bind(driver),
    async create(address, spec) {
      const outputs = driver.predict?.(address, spec);
      const made = outputs && { uid: 'planned', outputs, state: null };
      if (made) asDeclared.add(made);
      known.set(digest(address), made);
      return made;
    },
    async update(_address, _spec, live) {
      asDeclared.add(live);
      return undefined;
    },
    async delete(address) {
      known.set(digest(address), undefined);
      return undefined;
    },
  };
}
