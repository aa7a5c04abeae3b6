import { Declarations, type Message, type Version } from './declared.js';
import { EndState, type Status } from './end-state.js';
import { ALIAS } from './manifests.js';
import { Overrides } from './overrides.js';
import { type Account, Undeclared } from './undeclared.js';
import { type Facts, grantOf, isLink, isObject, nodeOf, objectsIn, shortMember } from './wishes.js';

/** Every read shows what has been in place for this long. */
const VISIBLE_AFTER_MS = 30_000;

/** What one write did. `begun` is the step at which the invocation that sent it began. */
interface Write {
  added: string[];
  removed: string[];
  begun: number;
  before: Facts;
}

/** Judges the clouds by the promises, knowing only the events, the statuses and what the clouds hold. */
export class Checker {
  readonly declarations: Declarations;
  readonly overrides: Overrides;
  readonly undeclared: Undeclared;
  /** What Holdfast has put in place or adopted, and nobody has removed since. */
  readonly #applied = new Set<string>();
  /** The step since which each key has been declared without a break. */
  #declaredSince = new Map<string, number>();
  readonly #liveSince = new Map<string, { step: number; time: number }>();
  /** The step at which each object last went. */
  readonly #deletedAt = new Map<string, number>();
  /** What has been in place since before anything declared it. */
  readonly #preexisting: Set<string>;
  /** When the rival last added each key, and whether the alias's main address held that role then or got it from the rival. */
  readonly #intruders = new Map<string, { time: number; isBesideMain: boolean }>();

  /** `quota` is how many policies an AWS principal can hold. */
  constructor(
    private live: Facts,
    private readonly quota: number,
    private readonly clock: { now: number; steps: number },
  ) {
    this.declarations = new Declarations(clock);
    this.overrides = new Overrides(this.declarations, clock);
    this.undeclared = new Undeclared(this.declarations, this.overrides, clock, live);
    this.#preexisting = new Set(live.keys());
  }

  advance(message: Message, state: 'arrived' | 'stored'): void {
    this.declarations.advance(message, state);
    this.undeclared.refresh();
    this.refresh();
  }

  /** To be called whenever what is declared may have changed, as it does at an expiry. */
  refresh(): void {
    const keys = [...this.declarations.surelyDeclared()];
    this.#declaredSince = new Map(keys.map((key) => [key, this.#declaredSince.get(key) ?? this.clock.steps]));
  }

  /** Everything has settled with no fault, so what is declared and in place is Holdfast's to answer for. */
  anchor(): void {
    for (const version of this.declarations.newest().values()) {
      version.anchored = version.wishes.every(({ refs }) => refs.every((ref) => this.declarations.resolves(ref)));
      const adopts = version.anchored && version.mode === 'enforce' && version.expiresAt === Infinity;
      for (const { key, byAlias } of adopts ? this.declarations.wishesNow(version) : []) {
        // An association waits for its policy's rules, so only its status tells whether it was adopted.
        if (this.live.has(key) && !isObject(key) && !isLink(key) && !byAlias) this.#applied.add(key);
      }
    }
  }

  /** Holds Holdfast to its word: what it reports as ready is resolved, and the grants of that are its to revoke. */
  hear(statuses: readonly Status[]): void {
    const done = this.declarations.atRest().filter(([newest]) => {
      const status = statuses.find(({ name }) => name === newest?.name);
      return newest?.text ? status?.state === 'ready' && !status.deleting : !status;
    });
    const fresh = done.flat().filter(({ settled }) => !settled);
    for (const version of fresh) version.settled = true;
    if (fresh.length > 0) this.refresh();
    if (!this.overrides.hasAlwaysEnforced) return;
    for (const [newest] of done) if (newest?.mode === 'enforce') this.#adopt(newest);
  }

  #adopt({ wishes }: Version): void {
    const isVisible = (key: string) => (this.#liveSince.get(key)?.time ?? 0) < this.clock.now - VISIBLE_AFTER_MS;
    for (const { key, byAlias, account } of wishes) {
      if (isObject(key) || byAlias || account !== undefined || !this.live.has(key) || !isVisible(key)) continue;
      this.#applied.add(key);
      // This owner outlasts those that have abandoned the grant, so its own policy decides.
      for (const { settled, abandoned } of this.declarations.owners(key).flat()) if (settled) abandoned?.delete(key);
    }
  }

  /**
   * Takes the clouds' new state and returns the changes. For Holdfast's writes, it checks P1, P3 and the overrides:
   * `begun` is when the invocation that sent the write began.
   */
  see(next: Facts, begun?: number): string[] {
    const before = this.live;
    this.live = next;
    const added = [...next.keys()].filter((key) => !before.has(key));
    const removed = [...before.keys()].filter((key) => !next.has(key));
    const altered = [...next.keys()].filter((key) => before.has(key) && before.get(key) !== next.get(key));
    if (begun !== undefined) {
      for (const key of [...added, ...altered]) this.#checkWritten(key, before.has(key), begun);
      for (const key of removed) this.#checkRemoved(key, { added, removed, begun, before });
      this.#noteReplaced(begun);
    }
    for (const key of added) this.#noteAdded(key, begun !== undefined);
    for (const key of added) if (this.#isOnSuccessor(key, begun)) this.#applied.delete(key);
    for (const key of removed) {
      if (isObject(key)) this.#deletedAt.set(key, this.clock.steps);
      this.#applied.delete(key);
      this.#preexisting.delete(key);
    }
    return [...added.map((key) => `+${key}`), ...removed.map((key) => `-${key}`), ...altered.map((key) => `~${key}`)];
  }

  /** Every new policy has the same etag, so a late write can land on an account that was deleted and made again meanwhile. */
  #isOnSuccessor(key: string, begun = Infinity): boolean {
    const [type, target] = key.split(' ');
    return type === 'binding' && (this.#deletedAt.get(`object ${target}`) ?? -1) >= begun;
  }

  /** One write may remove a main address on a person's order and add its alias, which shows as no change. */
  #noteReplaced(begun: number): void {
    for (const key of this.#preexisting) {
      if (!key.endsWith(` ${shortMember(ALIAS.main)}`) || !this.#mentions(key).some(({ byAlias }) => byAlias)) continue;
      if (this.undeclared.isOrdered(key, this.live.get(key), begun)) this.#preexisting.delete(key);
    }
  }

  #noteAdded(key: string, byHoldfast: boolean): void {
    this.undeclared.noteAdded(key);
    this.#liveSince.set(key, { step: this.clock.steps, time: this.clock.now });
    if (key === grantOf(key) ? byHoldfast : this.#applied.has(grantOf(key))) this.#applied.add(key);
    if (byHoldfast) return;
    if (this.declarations.owners(key).length === 0) this.#preexisting.add(key);
    const main = nodeOf(key) + shortMember(ALIAS.main);
    if (key !== main) {
      const isBesideMain = this.live.has(main) || this.#intruders.get(key)?.isBesideMain === true;
      this.#intruders.set(key, { time: this.clock.now, isBesideMain });
      return;
    }
    for (const [other, intruder] of this.#intruders) if (nodeOf(other) === nodeOf(key)) intruder.isBesideMain = true;
  }

  /** The rival's members that a read from before an alias's first write may have lacked. */
  #besideAlias(): string[] {
    const cameLate = (key: string, time: number) => {
      const main = nodeOf(key) + shortMember(ALIAS.main);
      const isAlias = ({ wishes }: Version) => wishes.some((wish) => wish.key === main && wish.byAlias);
      const versions = this.declarations.owners(main).flat().filter(isAlias);
      return versions.some((version) => version.time < time + VISIBLE_AFTER_MS);
    };
    return [...this.#intruders].flatMap(([key, { time }]) => (cameLate(key, time) ? key : []));
  }

  /** Of those, the ones that may pass for the alias's spelling. */
  get #confusable(): Set<string> {
    return new Set(this.#besideAlias().filter((key) => this.#intruders.get(key)?.isBesideMain));
  }

  #mentions(key: string) {
    const wishes = this.declarations.owners(key).flatMap((versions) => versions.flatMap((one) => one.wishes));
    return wishes.filter((wish) => wish.key === key);
  }

  #checkWritten(key: string, wasThere: boolean, begun: number): void {
    if (key !== grantOf(key)) return;
    if (this.declarations.owners(key).length === 0) throw new Error(`P1: wrote ${key}, which nothing ever declared`);
    if (wasThere && key.startsWith('binding ')) throw new Error(`P1: respelled ${key}`);
    const override = this.overrides.modeAgainst(key, begun) ?? this.overrides.ruleAgainst(key, begun);
    if (override) throw new Error(`Override: wrote ${key} in spite of ${override}`);
  }

  #checkRemoved(key: string, write: Write): void {
    const { added, removed, begun, before } = write;
    const successor = isLink(key) ? added.find((other) => other.startsWith(nodeOf(key))) : undefined;
    // A swap takes no etag, so it displaces whatever was attached after the read that it rests on.
    if (successor && (this.#liveSince.get(key)?.step ?? -1) >= begun) return;
    this.#checkNoGap(key, successor, begun);
    if (isObject(key) && !this.#applied.has(key)) throw new Error(`P1: deleted ${key}, which Holdfast did not create`);

    const wentWithObject = !isObject(key) && objectsIn(key).some((name) => removed.includes(`object ${name}`));
    const mayReplace =
      successor &&
      this.declarations
        .owners(successor)
        .flat()
        .some(({ replaces }) => replaces);
    if (wentWithObject || mayReplace || this.#confusable.has(key)) return;
    if (this.undeclared.isOrdered(key, before.get(key), begun) && !this.overrides.isHalted(begun)) return;
    this.#checkOwned(key);
    const mode = this.overrides.modeAgainst(key, begun);
    if (mode) throw new Error(`Override: removed ${key} in spite of ${mode}`);
  }

  #checkNoGap(key: string, successor: string | undefined, begun: number): void {
    const stayed = (what: string) => (this.#declaredSince.get(what) ?? Infinity) < begun;
    // A guardrail leaves a grant to the manifest that holds it, and lets no other take it over.
    const stillHolds = ([newest]: Version[]) => newest?.anchored && newest.expiresAt > this.clock.now;
    const isTakenOver = () => !this.declarations.owners(key).some(stillHolds);
    if (this.overrides.wasEverBlocked(key) || (this.overrides.isForbidden(key) && isTakenOver())) return;
    if (stayed(key)) throw new Error(`P3: removed ${key}, which stayed declared`);
    if (isLink(key) && !successor && stayed(nodeOf(key)) && this.#mustAwaitSuccessors(key)) {
      throw new Error(`P3: removed ${key} before its successor came`);
    }
  }

  /** A successor whose folder may not be known yet holds only a withdrawal of its own batch. */
  #mustAwaitSuccessors(link: string): boolean {
    const isKnown = ({ name, wishes: [wish], anchored }: Version) =>
      !wish?.key.startsWith(nodeOf(link)) || !wish.folderRef || anchored || this.declarations.shareBatch(name, link);
    return this.declarations.arrived().every(([newest]) => !newest || isKnown(newest));
  }

  /** Whether every read showed it by the time that it was first declared. */
  #wasVisibleFirst(key: string): boolean {
    const asking = this.declarations
      .owners(key)
      .flat()
      .filter(({ wishes }) => wishes.some((wish) => wish.key === key));
    const since = this.#liveSince.get(key)?.time ?? -Infinity;
    return this.#preexisting.has(key) && asking.every(({ time }) => since < time - VISIBLE_AFTER_MS);
  }

  #checkOwned(key: string): void {
    const owners = this.declarations.owners(grantOf(key));
    if (owners.length === 0) throw new Error(`P1: removed ${key}, which nothing ever declared`);
    if (this.#wasVisibleFirst(key) && this.#mentions(grantOf(key)).every(({ byAlias }) => byAlias)) {
      throw new Error(`P1: removed ${key}, which was there before its alias was declared`);
    }
    const abandons = (versions: Version[]) => {
      const specs = versions.filter(({ text }) => text);
      return specs.every(
        ({ abandons, text, wishes, expiresAt }) =>
          abandons && text === specs[0]?.text && wishes[0]?.account === undefined && expiresAt === Infinity,
      );
    };
    if (key === grantOf(key) && !this.overrides.wasEverBlocked(key) && owners.every(abandons)) {
      throw new Error(`P2: removed ${key}, which was abandoned`);
    }
  }

  /** How the clouds and the statuses fall short of the newest declarations: P2, P4, P5 and P7. */
  shortfalls(statuses: readonly Status[]): string[] {
    const end = this.#endState(statuses);
    const leaks = this.#leaks(end).map((key) => `P2: ${key} has outlived its declarations`);
    return [...leaks, ...end.cloudProblems(), ...end.statusProblems()];
  }

  /** How Holdfast's account of undeclared access falls short, once all is at rest: P9. */
  unseen(statuses: readonly Status[], account: Account): string[] {
    return this.undeclared.shortfalls(this.live, statuses, account, this.#confusable);
  }

  /** The grants that are still in place, and whose revocation has nothing to wait for: P8. */
  dueRevocations(statuses: readonly Status[]): string[] {
    const end = this.#endState(statuses);
    return this.#leaks(end).filter(
      (key) => /^(binding|attachment|inline) /.test(key) || (isLink(key) && !end.hasSuccessor(key)),
    );
  }

  #leaks(end: EndState): string[] {
    const mayBeAbandoned = (key: string) =>
      this.declarations.arrived().some((versions) => versions.some(({ abandoned }) => abandoned?.has(grantOf(key))));
    return [...this.#applied].filter(
      (key) => !end.mayStay(key) && !mayBeAbandoned(key) && !this.#mayPassForForeign(key),
    );
  }

  /** A main address that cannot be told from another member, if the answer to its alias's write is lost. */
  #mayPassForForeign(key: string): boolean {
    const isMain = key === nodeOf(key) + shortMember(ALIAS.main);
    return isMain && this.#besideAlias().some((other) => nodeOf(other) === nodeOf(key));
  }

  #endState(statuses: readonly Status[]): EndState {
    const { live, declarations, overrides, undeclared, quota } = this;
    const deleted = new Set(this.#deletedAt.keys());
    return new EndState({ live, declarations, overrides, undeclared, statuses, quota, deleted, now: this.clock.now });
  }
}
