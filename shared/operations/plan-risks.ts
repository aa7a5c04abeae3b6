import pLimit from 'p-limit';
import { groupBy, unique } from '../collections.js';
import { callCloud } from '../engine/cloud-call.js';
import type { CloudError, GrantDriver, ObjectDriver } from '../engine/contracts/driver.js';
import type { Content } from '../engine/contracts/findings.js';
import { type Grant, type Target, targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { Assessor } from '../engine/reconcile/assess.js';
import { recordedGrant } from '../engine/records/history-writes.js';
import { RESOURCE_TAGS, type Resource, resources } from '../engine/records/resource.js';
import { skipCorrupt } from '../engine/records/table.js';
import { fold } from '../guardrails/patterns.js';
import { digest, isRecord, type Json } from '../json.js';
import type { PlannedChange } from './deferred.js';

// Judges the access that a plan would give. The engine itself judges only undeclared access.

export interface PlacedChange {
  type: string;
  name: string | undefined;
  change: PlannedChange;
}

/** What a change would bring about, as its manifest declares it. A target that does not exist yet has no address. */
interface Declared {
  family: string;
  target: Target;
  grant?: Grant | undefined;
  spec?: Json | undefined;
}

const CONCURRENT_READS = 8;
const GIVING = new Set(['granted', 'repaired', 'adopted', 'created', 'updated', 'grant', 'create', 'update']);

const gives = ({ change: { action, would } }: PlacedChange): boolean => GIVING.has(would ?? action);

export class Risks {
  readonly #assessor: Assessor;
  readonly #declared = new Map<string, Declared>();
  /** The roles and policies that manifests declare, by each of their names. */
  readonly #objects = new Map<string, Declared>();

  private constructor(
    private readonly runtime: Runtime,
    all: readonly Resource[],
    changes: readonly PlacedChange[],
  ) {
    this.#assessor = new Assessor(runtime, (run, { api }) => callCloud(runtime, run, { api: api || undefined }));
    const changing = new Set(changes.map(({ name = '' }) => name));
    for (const declared of all.flatMap(declaredBy)) {
      const { target, grant, spec } = declared;
      if (changing.has(target.name)) this.#declared.set(idOf(target, grant && recordedGrant(grant)), declared);
      if (spec === undefined) continue;
      for (const name of [target.name, ...(target.aliases ?? [])]) this.#objects.set(fold(name), declared);
    }
  }

  /** A change may also come from a resource that only refers to one of the `members`. */
  static async of(runtime: Runtime, members: readonly Resource[], changes: readonly PlacedChange[]): Promise<Risks> {
    const own = new Risks(runtime, members, changes);
    const others = changes.filter((each) => gives(each) && !own.#declarationOf(each));
    const keys = unique(others.flatMap(({ type, name }) => (name ? targetKey({ type, name }) : [])));
    if (keys.length === 0) return own;
    const rows = await resources.tagged(runtime.store, keys.map(RESOURCE_TAGS.claims), skipCorrupt);
    return new Risks(runtime, [...members, ...rows.map(({ value }) => value)], changes);
  }

  /** Marks what would be a `high` finding if nobody had declared it. */
  marked(changes: readonly PlacedChange[]): Promise<PlacedChange[]> {
    return pLimit(CONCURRENT_READS).map(changes, async (placed) => {
      const declared = gives(placed) ? this.#declarationOf(placed) : undefined;
      const risk = declared && (await this.#riskOf(declared, placed.change));
      return risk ? { ...placed, change: { ...placed.change, severity: 'high', risk } } : placed;
    });
  }

  /** By role, the new grants whose role the cloud does not know, or could not be asked about. */
  async doubtfulRoles(
    changes: readonly PlacedChange[],
  ): Promise<{ role: string; error?: CloudError; changes: PlacedChange[] }[]> {
    const granting = changes.filter(({ change }) => change.action === 'granted' || change.would === 'grant');
    const answers = await pLimit(CONCURRENT_READS).map(
      groupBy(granting, ({ change }) => change.grant?.role ?? ''),
      async ([role, same]) => {
        const family = same[0] && this.#declarationOf(same[0])?.family;
        const isKnown = !family || this.#objects.has(fold(role)) || (await this.#isKnown(family, role));
        return isKnown === true ? [] : [{ role, changes: same, ...(isKnown && { error: isKnown }) }];
      },
    );
    return answers.flat();
  }

  async #isKnown(family: string, role: string): Promise<boolean | CloudError> {
    const { roles } = await this.runtime.cloud(family);
    if (!roles?.canLookUp(role)) return true;
    return callCloud(this.runtime, (call) => roles.exists(role, call), { api: roles.api });
  }

  #declarationOf({ type, name = '', change }: PlacedChange): Declared | undefined {
    return this.#declared.get(idOf({ type, name }, change.grant));
  }

  async #driverOf({ family, target }: Declared): Promise<GrantDriver | ObjectDriver | undefined> {
    return (await this.runtime.cloud(family)).drivers.find(({ type }) => type === target.type);
  }

  async #riskOf(declared: Declared, { action, would, differences }: PlannedChange): Promise<string | undefined> {
    const { target, grant, spec } = declared;
    const driver = await this.#driverOf(declared);
    if (driver?.holds === 'grants' && grant)
      return (await this.#assessor.assess(this.#withDeclaredContent(driver), target, grant, 'afresh')).risk;
    if (!isRecord(spec)) return undefined;
    // An update answers only for the fields that it writes.
    const written = Object.entries(spec).filter(([name]) => differences?.some(({ field }) => field === name));
    const isUpdate = action === 'updated' || would === 'update';
    return (await this.#contentOf(isUpdate ? { ...declared, spec: Object.fromEntries(written) } : declared))?.risk;
  }

  async #contentOf(object: Declared): Promise<Content | undefined> {
    const driver = await this.#driverOf(object);
    return driver?.holds === 'object' ? driver.assess?.(object.target.address, object.spec ?? null) : undefined;
  }

  /** A role or a policy is judged as it will be once the plan is applied. */
  #withDeclaredContent(driver: GrantDriver): GrantDriver {
    return {
      ...driver,
      content: async (address, name, ...rest) => {
        const object = this.#objects.get(fold(name));
        return (object && (await this.#contentOf(object))) ?? (await driver.content?.(address, name, ...rest)) ?? {};
      },
    };
  }
}

function idOf(target: Pick<Target, 'type' | 'name'>, grant: PlannedChange['grant']): string {
  return digest([targetKey(target), grant]);
}

function declaredBy({ family = '', claims, resolved }: Resource): Declared[] {
  const onKnownTargets = claims
    .filter(({ withdrawal }) => !withdrawal)
    .flatMap(({ target, grants, spec, may }): Declared[] => {
      if (grants) return grants.map(({ grant }) => ({ family, target, grant }));
      return may.create || may.update ? [{ family, target, spec }] : [];
    });
  const deferred = resolved.unresolved.flatMap(({ type, grants }) =>
    grants.map((grant) => ({ family, grant, target: { type, name: '', api: '', address: {} } })),
  );
  return [...onKnownTargets, ...deferred];
}
