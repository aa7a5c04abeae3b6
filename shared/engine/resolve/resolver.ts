import { chunk } from '../../collections.js';
import type { Runtime } from '../contracts/runtime.js';
import { readControl } from '../records/control.js';
import { isOpen, RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { type Row, skipCorrupt } from '../records/table.js';
import { SECOND, timeUp } from '../timing.js';
import { type Committed, commitClaims, type ResolvedRow } from './commit.js';
import { cloudLookUps, type LookUps, ResolveCache } from './context.js';
import { resolveResource } from './resolve.js';

const PAGE_SIZE = 500;
/** Work that has got nowhere for this long is no longer waited for. */
export const STALL_MS = SECOND;

/** Resolves to whether the promise was fulfilled within a quarter of STALL_MS. */
export function waitBriefly({ clock }: Runtime, promise: Promise<unknown>): Promise<boolean> {
  return Promise.race([promise.then(() => true), timeUp(clock, STALL_MS / 4).then(() => false)]);
}

interface Host {
  /** Runs a task beside the others, and sees it out. */
  spawn(task: () => Promise<void>): void;
  onCommit(committed: Committed[]): Promise<void>;
}

/** Resolves one invocation's resources. Each is stored soon after it is done, so a hung look-up delays only its own. */
export class Resolver {
  /** When it last made progress. */
  progressAt: number;
  /** What it had no time for. */
  readonly unfinished: Pick<Resource, 'key' | 'family'>[] = [];
  readonly #lookUps: LookUps;

  constructor(
    private readonly terms: { runtime: Runtime; family: string; hasTime(): boolean },
    private readonly host: Host,
  ) {
    this.#lookUps = cloudLookUps(terms.runtime, terms.family, terms.hasTime);
    this.progressAt = terms.runtime.clock.now();
  }

  /**
   * Resolves all that is open in the family. Where that is more than a page, `first` goes ahead of the rest.
   * A burst shares a single flight: if another invocation has yet to read, that one gets the keys and does the work.
   */
  async resolveOpen(first: string[]): Promise<void> {
    const { runtime, family, hasTime } = this.terms;
    const { waiting, oneAtATime } = runtime.local;
    if (waiting.has(family)) return void waiting.get(family)?.push(...first);
    waiting.set(family, first);
    const pages = resources.pages(runtime.store, { tags: [RESOURCE_TAGS.open(family)], limit: PAGE_SIZE });
    for (let isFirstPage = true; ; isFirstPage = false) {
      const { done, value: rows } = await oneAtATime(() => {
        if (isFirstPage) waiting.delete(family);
        return pages.next();
      });
      if (done) return;
      if (isFirstPage && rows.length === PAGE_SIZE) await this.resolveKeys(first);
      await this.#resolveUntilDoneOrStalled(rows);
      if (!hasTime() && rows.length === PAGE_SIZE) return void this.unfinished.push(...rows.map(({ value }) => value));
    }
  }

  async resolveKeys(keys: readonly string[]): Promise<void> {
    const { runtime, family, hasTime } = this.terms;
    for (const some of chunk(keys, PAGE_SIZE)) {
      this.progressAt = runtime.clock.now();
      if (!hasTime()) this.unfinished.push(...some.map((key) => ({ key, family })));
      else
        await this.#resolveUntilDoneOrStalled(
          (await resources.getMany(runtime.store, some, skipCorrupt)).flatMap((row) => row ?? []),
        );
    }
  }

  async #resolveUntilDoneOrStalled(rows: readonly Row<Resource>[]): Promise<void> {
    const { runtime } = this.terms;
    const { resolving } = runtime.local;
    const own = rows.filter((row) => isOpen(row.value) && !resolving.has(idOf(row)));
    if (own.length === 0) return;
    for (const row of own) resolving.add(idOf(row));
    this.progressAt = runtime.clock.now();
    const task = this.#resolve(own);
    this.host.spawn(() => task);
    for (;;) {
      const isDone = await waitBriefly(runtime, Promise.allSettled([task]));
      if (isDone || runtime.clock.now() >= this.progressAt + STALL_MS) return;
    }
  }

  async #resolve(rows: readonly Row<Resource>[]): Promise<void> {
    const { runtime, family } = this.terms;
    const inProgress = new Set(rows.map(idOf));
    const release = (ids: Iterable<string>): void => {
      for (const id of ids) if (inProgress.delete(id)) runtime.local.resolving.delete(id);
    };
    try {
      const { mode } = await readControl(runtime);
      const sources = { cache: new ResolveCache(runtime), lookUps: this.#lookUps, mode };
      const done: ResolvedRow[] = [];
      const all = Promise.all(
        rows.map(async (row) => {
          const draft = await resolveResource(row.value, sources);
          done.push({ row, draft });
          this.progressAt = runtime.clock.now();
        }),
      );
      for (let isLast = false; !isLast; ) {
        isLast = await waitBriefly(runtime, all);
        const some = done.splice(0);
        if (some.length === 0) continue;
        const committed = await runtime.local.oneAtATime(() => commitClaims(runtime, family, some));
        release(some.map(({ row }) => idOf(row)));
        await this.host.onCommit(committed);
      }
    } finally {
      release(inProgress);
    }
  }
}

function idOf({ value, version }: Row<Resource>): string {
  return `${value.key} ${version}`;
}
