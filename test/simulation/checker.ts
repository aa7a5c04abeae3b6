import {
  Declarations,
  type Facts,
  grantOf,
  isLink,
  isObject,
  type Message,
  nodeOf,
  objectsIn,
  type Version,
} from './declared.js';
import { EndState } from './end-state.js';

/** How Holdfast reports a stored manifest. */
export interface Status {
  name: string;
  state: string;
  message: string;
  deleting: boolean;
}

const asksFor = (key: string) => (version: Version) => version.wishes.some((wish) => wish.key === key);

/** Judges the clouds by the promises, knowing only the events and what the clouds hold. Times are scheduler steps. */
export class Checker {
  readonly declarations = new Declarations();
  /** What Holdfast has put in place or adopted, and nobody has removed since. */
  readonly #applied = new Set<string>();
  /** Since when each key has been declared without a break. */
  #declaredSince = new Map<string, number>();
  readonly #liveSince = new Map<string, number>();

  /** `quota` is how many policies an AWS principal can hold. */
  constructor(
    private live: Facts,
    private readonly quota: number,
  ) {}

  advance(message: Message, state: 'arrived' | 'stored', now: number): void {
    this.declarations.advance(message, state);
    const keys = [...this.declarations.surelyDeclared()];
    this.#declaredSince = new Map(keys.map((key) => [key, this.#declaredSince.get(key) ?? now]));
  }

  /** Everything has settled with no fault, so what is declared and in place is Holdfast's to answer for. */
  anchor(): void {
    const manifests = this.declarations.newest();
    for (const version of manifests.values()) {
      version.anchored = version.wishes.every(({ refs }) => refs.every((name) => manifests.has(name)));
      for (const { key } of version.anchored ? this.declarations.wishesNow(version) : []) {
        if (this.live.has(key) && !isObject(key)) this.#applied.add(key);
      }
    }
  }

  /**
   * Takes the clouds' new state and returns the changes. For Holdfast's writes, it checks P1 and P3: `begun` is when
   * the invocation that sent the write began.
   */
  see(next: Facts, now: number, begun?: number): string[] {
    const before = this.live;
    this.live = next;
    const added = [...next.keys()].filter((key) => !before.has(key));
    const removed = [...before.keys()].filter((key) => !next.has(key));
    const altered = [...next.keys()].filter((key) => before.has(key) && before.get(key) !== next.get(key));
    if (begun !== undefined) {
      for (const key of [...added, ...altered]) this.#checkWritten(key, before.has(key));
      for (const key of removed) this.#checkRemoved(key, { added, removed, begun });
    }
    for (const key of added) {
      this.#liveSince.set(key, now);
      if (key === grantOf(key) ? begun !== undefined : this.#applied.has(grantOf(key))) this.#applied.add(key);
    }
    for (const key of removed) this.#applied.delete(key);
    return [...added.map((key) => `+${key}`), ...removed.map((key) => `-${key}`), ...altered.map((key) => `~${key}`)];
  }

  /** All versions of the manifests that have ever asked for it. */
  #owners(key: string): Version[][] {
    return this.declarations.arrived().filter((versions) => versions.some(asksFor(key)));
  }

  #checkWritten(key: string, wasThere: boolean): void {
    if (key !== grantOf(key)) return;
    if (this.#owners(key).length === 0) throw new Error(`P1: wrote ${key}, which nothing ever declared`);
    if (wasThere && key.startsWith('binding ')) throw new Error(`P1: respelled ${key}`);
  }

  #checkRemoved(key: string, { added, removed, begun }: { added: string[]; removed: string[]; begun: number }): void {
    const successor = isLink(key) ? added.find((other) => other.startsWith(nodeOf(key))) : undefined;
    // A swap takes no etag, so it displaces whatever was attached after the read that it rests on.
    if (successor && (this.#liveSince.get(key) ?? -1) >= begun) return;
    const stayed = (what: string) => (this.#declaredSince.get(what) ?? Infinity) < begun;
    if (stayed(key)) throw new Error(`P3: removed ${key}, which stayed declared`);
    if (isLink(key) && !successor && stayed(nodeOf(key)))
      throw new Error(`P3: removed ${key} before its successor came`);
    if (isObject(key) && !this.#applied.has(key)) throw new Error(`P1: deleted ${key}, which Holdfast did not create`);

    const wentWithObject = !isObject(key) && objectsIn(key).some((name) => removed.includes(`object ${name}`));
    const mayReplace = successor && this.#owners(successor).some((versions) => versions.some((one) => one.replaces));
    if (wentWithObject || mayReplace) return;
    const owners = this.#owners(grantOf(key));
    if (owners.length === 0) throw new Error(`P1: removed ${key}, which nothing ever declared`);
    const abandons = (versions: Version[]) => {
      const specs = versions.filter(({ text }) => text);
      return specs.every((one) => one.abandons && one.text === specs[0]?.text && one.wishes[0]?.account === undefined);
    };
    if (key === grantOf(key) && owners.every(abandons)) throw new Error(`P2: removed ${key}, which was abandoned`);
  }

  /** How the clouds and the statuses fall short of the newest declarations: P2, P4 and P5. */
  shortfalls(statuses: readonly Status[]): string[] {
    const manifests = this.declarations.newest();
    const wishes = [...manifests.values()].flatMap((version) => this.declarations.wishesNow(version));
    const verdict = new EndState(this.live, wishes, (name) => manifests.has(name), this.quota);
    const mayBeAbandoned = (key: string) => this.#owners(grantOf(key)).some((all) => all.some((one) => one.abandons));
    const leaks = [...this.#applied].filter((key) => !verdict.mayStay(key) && !mayBeAbandoned(key));
    const problems = [
      ...leaks.map((key) => `P2: ${key} has outlived its declarations`),
      ...wishes.filter((wish) => verdict.isOwed(wish)).map(({ key }) => `P4 or P5: ${key} is not as declared`),
    ];
    for (const name of manifests.keys()) {
      if (!statuses.some((status) => status.name === name && !status.deleting))
        problems.push(`P4: ${name} is not stored`);
    }
    for (const { name, state, message, deleting } of statuses) {
      const version = manifests.get(name);
      const own = version && this.declarations.wishesNow(version);
      const met = own?.filter((wish) => verdict.isMet(wish));
      const isMet = own && (own[0]?.account === undefined ? met?.length === own.length : met?.length !== 0);
      const isClear = own?.every((wish) => verdict.isClear(wish));
      if (!own && !deleting) problems.push(`P2: ${name} has outlived its delete`);
      else if (state === 'waiting' || (state === 'ready' ? !isMet : isMet && isClear)) {
        problems.push(`P7: ${name} is ${state}: ${message}`);
      }
    }
    return problems;
  }
}
