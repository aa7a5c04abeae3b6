import type { Declarations, Version } from './declared.js';
import type { Overrides } from './overrides.js';
import type { Undeclared } from './undeclared.js';
import { ELSEWHERE, type Facts, grantOf, isLink, isObject, nodeOf, objectsIn, type Wish } from './wishes.js';

/** How Holdfast reports a stored manifest. */
export interface Status {
  name: string;
  state: string;
  message: string;
  mode: string;
  deleting: boolean;
}

export interface Situation {
  live: Facts;
  declarations: Declarations;
  overrides: Overrides;
  undeclared: Undeclared;
  statuses: readonly Status[];
  now: number;
  /** How many policies an AWS principal can hold. */
  quota: number;
  /** The keys of the objects that have ever been deleted. */
  deleted: ReadonlySet<string>;
}

/** `owed`: it must be in place if it can. `kept`: it may be there or not. `ended`: it gives no right to stay. */
type Standing = 'owed' | 'kept' | 'ended';
type Declared = Wish & { standing: Standing; version: Version };

/** What the newest declarations call for, given what exists. */
export class EndState {
  readonly #manifests: Map<string, Version>;
  readonly #wishes: Declared[];

  constructor(private readonly situation: Situation) {
    const { declarations, statuses } = situation;
    this.#manifests = declarations.newest();
    const current = [...this.#manifests.values()].flatMap((version) =>
      declarations.wishesNow(version).map((wish) => ({ ...wish, version, standing: this.#standing(wish, version) })),
    );
    // A manifest that does not enforce still holds whatever it has withdrawn.
    const halted = declarations
      .arrived()
      .filter((versions) =>
        statuses.some(
          ({ name, mode }) => mode !== 'enforce' && versions.some((one) => one.name === name && one.mode === mode),
        ),
      );
    const held = halted.flatMap((versions) =>
      versions.flatMap((version) =>
        [...version.wishes, ...inLastAccount(version, versions)].map(
          (wish): Declared => ({ ...wish, version, standing: 'kept' }),
        ),
      ),
    );
    this.#wishes = [...current, ...held];
  }

  #standing({ key, refs }: Wish, { mode, expiresAt }: Version): Standing {
    const { overrides, now } = this.situation;
    if (mode !== 'enforce') return 'kept';
    if (expiresAt <= now) return 'ended';
    if (overrides.isBlocked(key)) return refs.length === 0 ? 'ended' : 'kept';
    return overrides.isForbidden(key) ? 'kept' : 'owed';
  }

  /** An object stays while anything uses it, and an association until its declared successor can replace it. */
  mayStay(key: string): boolean {
    if (this.#wishes.some((wish) => wish.key === grantOf(key) && wish.standing !== 'ended')) return true;
    if (isLink(key)) return this.#wishes.some((wish) => this.#maySucceed(wish, key) && !this.#canLand(wish));
    if (key.startsWith('rule ')) return this.#isStillAttached(key.split(' ')[1]);
    const name = key.slice('object '.length);
    const kept = [...this.situation.live.keys()].filter((other) => /^(attachment|inline|rule|link) /.test(other));
    const users = [...this.#wishes.map((wish) => wish.key), ...kept];
    return isObject(key) && users.some((one) => objectsIn(one).includes(name));
  }

  /** Whether anything declares a policy for this association's folder. */
  hasSuccessor(link: string): boolean {
    return this.#wishes.some((wish) => this.#maySucceed(wish, link));
  }

  /** What is declared and not in place, and what is blocked and still in place. */
  cloudProblems(): string[] {
    const { live, overrides } = this.situation;
    const isBlockedYetLive = ({ key, standing, version }: Declared) =>
      standing === 'ended' && version.expiresAt === Infinity && !overrides.isForbidden(key) && live.has(key);
    return [
      ...this.#wishes.filter((wish) => this.#isOwed(wish)).map(({ key }) => `P4 or P5: ${key} is not as declared`),
      ...this.#wishes.filter(isBlockedYetLive).map(({ key }) => `P2: ${key} has outlived its block`),
    ];
  }

  statusProblems(): string[] {
    const { statuses } = this.situation;
    const present = statuses.filter(({ deleting }) => !deleting).map(({ name }) => name);
    const declared = [...this.#manifests.keys()];
    return [
      ...declared.filter((name) => !present.includes(name)).map((name) => `P4: ${name} is not stored`),
      ...present.filter((name) => !declared.includes(name)).map((name) => `P2: ${name} has outlived its delete`),
      ...statuses
        .filter((status) => !this.#isTruthful(status))
        .map(({ name, state, message }) => `P7: ${name} is ${state}: ${message}`),
    ];
  }

  #isTruthful({ name, state }: Status): boolean {
    const version = this.#manifests.get(name);
    if (state === 'waiting') return false;
    if (!version) return state !== 'ready';
    const own = this.#wishes.filter((wish) => wish.version === version);
    const met = own.filter((wish) => this.#isMet(wish));
    const isMet = own[0]?.account === undefined ? met.length === own.length : met.length > 0;
    if (state === 'ready') return isMet && own.every(({ standing }) => standing !== 'ended');
    const isOwed = (key: string) =>
      this.#wishes.some((wish) => wish.key === key && this.#canLand(wish) && !wish.byAlias);
    if (this.situation.undeclared.owedBy(version, this.situation.live, isOwed).length > 0) return true;
    // Its withdrawal may wait for a manifest that withdrew the same grant and does not enforce.
    if (state === 'idle' && this.situation.statuses.some(({ mode }) => mode !== 'enforce')) return true;
    return !isMet || !own.every((wish) => this.#isClear(wish) && !wish.byAlias);
  }

  #isMet({ key, content }: Wish): boolean {
    const { live } = this.situation;
    return live.has(key) && (content === undefined || live.get(key) === content);
  }

  /** Nothing excuses it: its references resolve, the cloud knows all that it names, and no other manifest contests it. */
  #isClear(wish: Declared): boolean {
    return this.#canLand(wish) && this.#contenders(wish).every((other) => this.#agree(wish, other));
  }

  /** Of manifests that contest one place, any may win. A foreign association keeps its folder. */
  #isOwed(wish: Declared): boolean {
    const contenders = this.#contenders(wish);
    if (!this.#canLand(wish) || contenders.some((other) => this.#isMet(other))) return false;
    if (contenders.some((other) => !this.#agree(wish, other) && !this.#canLand(other))) return false;
    return !isLink(wish.key) || ![...this.situation.live.keys()].some((key) => key.startsWith(nodeOf(wish.key)));
  }

  /** It is for this association's folder, or came in one batch with its withdrawal and names a folder that is not known. */
  #maySucceed({ key, folderRef, version }: Declared, link: string): boolean {
    const { declarations } = this.situation;
    if (!isLink(key)) return false;
    if (key.startsWith(nodeOf(link))) return true;
    return folderRef !== undefined && !declarations.resolves(folderRef) && declarations.shareBatch(version.name, link);
  }

  /** A policy keeps its rules while an association of it that is no longer declared remains in place. */
  #isStillAttached(policy: string | undefined): boolean {
    const links = [...this.situation.live.keys()].filter((key) => isLink(key) && key.endsWith(` ${policy}`));
    // A manifest whose reference never resolved is only a stuck successor, whatever policy its author meant.
    const declared = this.#wishes.filter((wish) => wish.version.anchored || this.#resolves(wish));
    return links.some((link) => !declared.some(({ key }) => key === link) && this.mayStay(link));
  }

  /** An association whose reference dangles keeps the id that it had, which is another policy's if that was made again. */
  #agree(one: Wish, other: Wish): boolean {
    const wasRemade = objectsIn(other.key).some((name) => this.situation.deleted.has(`object ${name}`));
    const keepsOldId = isLink(other.key) && wasRemade && !this.#resolves(other);
    return one.key === other.key && one.content === other.content && !keepsOldId;
  }

  #contenders({ key }: Wish): Declared[] {
    return this.#wishes.filter((other) => (isLink(key) ? other.key.startsWith(nodeOf(key)) : other.key === key));
  }

  #resolves({ refs }: Wish): boolean {
    return refs.every((ref) => this.situation.declarations.resolves(ref));
  }

  #canLand(wish: Declared): boolean {
    const { live, quota } = this.situation;
    const { key, standing } = wish;
    if (isObject(key)) return true;
    if (standing !== 'owed' || key.includes('ghost') || !this.#resolves(wish)) return false;
    if (!objectsIn(key).every((name) => live.has(`object ${name}`))) return false;
    const beside = [...live.keys()].filter((other) => other !== key && other.startsWith(nodeOf(key)));
    if (key.startsWith('attachment ') && beside.length >= quota) return false;
    // A policy is attached only once its rules are in it.
    const rules = isLink(key) ? this.#wishes.filter((one) => one.key.startsWith(`rule ${key.split(' ')[2]} `)) : [];
    return rules.every((rule) => !this.#resolves(rule) || this.#isClear(rule));
  }
}

/** A paused attachment that drops its ProviderConfig cannot ask for its new account, which may be the one that it had. */
function inLastAccount({ mode, wishes }: Version, versions: Version[]): Wish[] {
  const wasElsewhere = versions.some((one) => one.wishes.some(({ account }) => account === ELSEWHERE));
  const moved = mode === 'paused' && wasElsewhere ? wishes.filter(({ account }) => account === undefined) : [];
  return moved.map((wish) => ({ ...wish, key: wish.key.replace(/^attachment \S+/, `$&${ELSEWHERE}`) }));
}
