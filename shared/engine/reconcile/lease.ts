import { sameJson } from '../../json.js';
import type { Runtime } from '../contracts/runtime.js';
import { StoreConflict, type Write } from '../contracts/store.js';
import { commitWithHistory } from '../records/history-writes.js';
import { type Ledger, ledgers } from '../records/ledger.js';
import { ledgerWrites } from '../records/ledger-diff.js';
import { type Resource, setFinder } from '../records/resource.js';
import { awake, type Schedule, schedules } from '../records/schedule.js';
import { type Row, retryOnConflict } from '../records/table.js';
import { callDeadlineMs, newId } from '../timing.js';
import type { TargetEvent, Transition } from './model.js';

/** Another worker has written the ledger. Whatever this pass still had to do is that worker's now. */
export class LeaseLost extends Error {
  override name = 'LeaseLost';
}

/** What is committed beside the ledger, given the schedule as it is now. After a conflict it is asked `again`. */
type Build = (schedule: Row<Schedule>, again: boolean) => Promise<{ ledger: 'put' | 'delete'; others: Write[] }>;

/** One worker's hold on one ledger. Each commit is on condition that nobody else has written the ledger. */
export class Lease {
  /** For the next commit. */
  history: TargetEvent[] = [];
  /** Those that the history may name. */
  resources: readonly Resource[] = [];
  wrote = false;
  #ledger: Ledger;
  /** As last committed. While leased it keeps the state from before, which says whether the target could be read. */
  #stored: Ledger;
  #version: string | undefined;
  #schedule: Row<Schedule>;
  #token: string | undefined;

  constructor(
    private readonly runtime: Runtime,
    schedule: Row<Schedule>,
    ledger: { value: Ledger; version?: string | undefined },
  ) {
    this.#schedule = schedule;
    this.#ledger = ledger.value;
    this.#stored = ledger.value;
    this.#version = ledger.version;
  }

  get ledger(): Ledger {
    return this.#ledger;
  }

  get isNew(): boolean {
    return this.#version === undefined;
  }

  /** As it was before the claims were read. */
  get schedule(): Schedule {
    return this.#schedule.value;
  }

  async readSchedule(): Promise<void> {
    this.#schedule = (await schedules.get(this.runtime.store, this.#ledger.key)) ?? this.#schedule;
  }

  apply({ ledger, history }: Transition): void {
    this.#ledger = ledger;
    this.history.push(...history);
  }

  /** Sets the ledger's other fields, such as its attempts. Entries and the object change only through `apply`. */
  update(
    fields: Partial<Omit<Ledger, 'key' | 'entries' | 'refusals' | 'live' | 'review' | 'addedBy' | 'object'>>,
  ): void {
    this.#ledger = { ...this.#ledger, ...fields };
  }

  /** Commits ahead of a write, and gives its request id. */
  async recordIntent(of: string): Promise<string> {
    const { runtime } = this;
    // An id is used again only once: it may stand for an operation that failed, which the cloud would repeat for ever.
    const earlier = this.#ledger.request?.of === of ? this.#ledger.request.id : undefined;
    const id = earlier ?? newId(runtime);
    this.update({ request: earlier ? undefined : { id, of }, lastWriteAt: runtime.clock.now() });
    const until = await this.renew();
    // The commit may have been slow, and a call must end inside the lease.
    if (runtime.clock.now() + callDeadlineMs(runtime.settings) > until) throw new LeaseLost();
    this.wrote = true;
    return id;
  }

  endWrite(isInDoubt: boolean): void {
    this.update({ lastWriteAt: this.runtime.clock.now(), request: isInDoubt ? this.#ledger.request : undefined });
  }

  /** Takes or renews the lease, and keeps the target due in case this worker dies. Returns when the lease ends. */
  async renew(others: (again: boolean) => Promise<Write[]> = async () => []): Promise<number> {
    const { runtime } = this;
    const isFirst = this.#token === undefined;
    const token = this.#token ?? newId(runtime);
    this.#token = token;
    let until = 0;
    await this.commit(async ({ value, version }, again) => {
      until = runtime.clock.now() + runtime.settings.leaseMs;
      this.update({ state: { is: 'leased', token, until } });
      // A new ledger has no version to check, so the schedule's is: another worker may have made and deleted one.
      const needsWake = isFirst && (!this.#version || !sameJson(awake(runtime, value), value));
      const wake = needsWake ? [schedules.put(awake(runtime, value), version)] : [];
      return { ledger: 'put', others: [...wake, ...(await others(again))] };
    });
    return until;
  }

  async commit(build: Build, target = this.#ledger.target): Promise<void> {
    const { runtime } = this;
    const { key } = this.#ledger;
    let attempts = 0;
    await retryOnConflict(runtime, async () => {
      const again = attempts++ > 0;
      const version = this.#version;
      const schedule = again || version ? await schedules.get(runtime.store, key) : this.#schedule;
      if (!schedule) throw new LeaseLost();
      const { ledger, others } = await build(schedule, again);
      const own = ledgerWrites(runtime, { value: this.#stored, version }, ledger === 'put' ? this.#ledger : undefined);
      const writes = [own.write, ...others, ...own.diffs];
      const setsOf = setFinder(this.history.length > 0 ? this.resources : []);
      const events = this.history.map((event) => ({ target, ...event, sets: setsOf(event.resources) }));
      const [stored] = await commitWithHistory(runtime, writes, events).catch((error: unknown) => this.#rethrow(error));
      this.#version = ledger === 'put' ? stored : undefined;
      const { state } = this.#ledger.state.is === 'leased' ? this.#stored : this.#ledger;
      this.#stored = { ...this.#ledger, shown: own.shown, state };
      this.history = [];
    });
  }

  /** A conflict on any other document is tried again. */
  async #rethrow(error: unknown): Promise<never> {
    if (!(error instanceof StoreConflict)) throw error;
    throw (await ledgers.get(this.runtime.store, this.#ledger.key))?.version === this.#version
      ? error
      : new LeaseLost();
  }
}
