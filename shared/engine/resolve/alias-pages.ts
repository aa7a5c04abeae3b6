import { callCloud } from '../cloud-call.js';
import { type Alias, type AliasSearch, CloudError } from '../contracts/driver.js';
import type { Runtime } from '../contracts/runtime.js';
import { storeAliases } from '../records/alias.js';
import { SECOND, timeUp } from '../timing.js';

/** Fewer names than this are looked up singly. */
const MIN_NAMES = 20;
/** A search that takes longer is left, and its names are looked up singly. */
const PATIENCE_MS = 2 * SECOND;

/** Looks names up by the page while many wait their turn. A search may be stale, so what it lacks proves nothing. */
export class AliasPages {
  readonly #waiting = new Set<string>();
  readonly #pages = new Map<string, Promise<Alias[]>>();
  readonly #stored = new Set<Alias>();
  /** A search failed, was slow or found nothing, so no other is made. */
  #hasGivenUp = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly search: AliasSearch,
  ) {}

  /** The name has begun to wait for its turn. */
  want(name: string): void {
    if (this.search.canFind(name)) this.#waiting.add(name);
  }

  /** Its turn has come. */
  async find(name: string): Promise<Alias | undefined> {
    if (this.#waiting.delete(name) && this.#waiting.size + 1 >= MIN_NAMES && !this.#hasGivenUp) {
      const names = [name, ...this.#waiting].slice(0, this.search.pageSize);
      const page = this.#read(names);
      for (const each of names) {
        this.#waiting.delete(each);
        this.#pages.set(each, page);
      }
    }
    return (await this.#pages.get(name))?.find(({ spellings }) => spellings.includes(name));
  }

  hasStored(alias: Alias): boolean {
    return this.#stored.has(alias);
  }

  async #read(names: string[]): Promise<Alias[]> {
    const { runtime, search } = this;
    const answer = await Promise.race([
      callCloud(runtime, (call) => search.find(names, call), { api: search.api }),
      timeUp(runtime.clock, PATIENCE_MS).then(() => []),
    ]);
    const isWanted = ({ spellings }: Alias): boolean => spellings.some((spelling) => names.includes(spelling));
    const found = answer instanceof CloudError ? [] : answer.filter(isWanted);
    this.#hasGivenUp ||= found.length === 0;
    await storeAliases(runtime.store, found);
    for (const alias of found) this.#stored.add(alias);
    return found;
  }
}
