import { unique } from '../collections.js';
import { targetKey } from '../engine/contracts/grant.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { renewalsIn } from '../engine/intake/batches.js';
import type { Batch } from '../engine/records/batch.js';
import type { Resource } from '../engine/records/resource.js';
import { schedules } from '../engine/records/schedule.js';
import { skipCorrupt } from '../engine/records/table.js';
import type { Progress } from './wait.js';

/** The checks that a finished batch has asked for. A resource that it renewed keeps an old status until those end. */
export class RenewedChecks {
  /** By target: the count that it must answer, once that has been read. */
  readonly #awaited: Map<string, number | undefined>;
  readonly #total: number;

  static async of(runtime: Runtime, batch: Batch): Promise<RenewedChecks> {
    const renewals = await renewalsIn(runtime.store, batch);
    return new RenewedChecks(runtime, unique(renewals.flatMap(({ targets }) => targets)));
  }

  private constructor(
    private readonly runtime: Runtime,
    targets: string[],
  ) {
    this.#awaited = new Map(targets.map((key) => [key, undefined]));
    this.#total = targets.length;
  }

  /** Undefined once every target has answered. */
  async progress(): Promise<Progress | undefined> {
    const keys = [...this.#awaited.keys()];
    const rows = await schedules.getMany(this.runtime.store, keys, skipCorrupt);
    for (const [index, key] of keys.entries()) {
      const { asked = 0, answered = Infinity } = rows[index]?.value ?? {};
      const awaited = this.#awaited.get(key) ?? asked;
      if (answered >= awaited) this.#awaited.delete(key);
      else this.#awaited.set(key, awaited);
    }
    const total = this.#total;
    return this.#awaited.size > 0 ? { done: total - this.#awaited.size, total, unit: 'targets' } : undefined;
  }

  /** It counts as open while one of its targets has not answered. */
  standing(resource: Resource): Resource {
    const waits = resource.claims.some(({ target }) => this.#awaited.has(targetKey(target)));
    return waits ? { ...resource, needs: 'recheck' } : resource;
  }
}
