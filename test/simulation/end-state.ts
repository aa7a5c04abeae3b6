import { type Facts, grantOf, isLink, isObject, nodeOf, objectsIn, type Wish } from './declared.js';

/** What the newest declarations call for, given what exists. */
export class EndState {
  constructor(
    private readonly live: Facts,
    private readonly wishes: readonly Wish[],
    private readonly isDeclared: (manifest: string) => boolean,
    private readonly quota: number,
  ) {}

  isMet({ key, content }: Wish): boolean {
    return this.live.has(key) && (content === undefined || this.live.get(key) === content);
  }

  /** Nothing excuses it: its references resolve, the cloud knows all that it names, and no other manifest contests it. */
  isClear(wish: Wish): boolean {
    return this.#canLand(wish) && this.#contenders(wish).every((other) => this.#agree(wish, other));
  }

  /** Of manifests that contest one place, any may win. A foreign association keeps its folder. */
  isOwed(wish: Wish): boolean {
    const contenders = this.#contenders(wish);
    if (!this.#canLand(wish) || contenders.some((other) => this.isMet(other))) return false;
    if (contenders.some((other) => !this.#agree(wish, other) && !this.#canLand(other))) return false;
    return !isLink(wish.key) || ![...this.live.keys()].some((key) => key.startsWith(nodeOf(wish.key)));
  }

  /** An object stays while anything uses it, and an association until its declared successor can replace it. */
  mayStay(key: string): boolean {
    if (this.wishes.some((wish) => wish.key === grantOf(key))) return true;
    if (isLink(key)) return this.wishes.some((wish) => wish.key.startsWith(nodeOf(key)) && !this.#canLand(wish));
    if (key.startsWith('rule ')) return this.#isStillAttached(key.split(' ')[1]);
    const name = key.slice('object '.length);
    const kept = [...this.live.keys()].filter((other) => /^(attachment|rule|link) /.test(other));
    return (
      isObject(key) && [...this.wishes.map((wish) => wish.key), ...kept].some((one) => objectsIn(one).includes(name))
    );
  }

  /** A policy keeps its rules while an association of it that is no longer declared remains in place. */
  #isStillAttached(policy: string | undefined): boolean {
    const links = [...this.live.keys()].filter((key) => isLink(key) && key.endsWith(` ${policy}`));
    return links.some((link) => !this.wishes.some(({ key }) => key === link) && this.mayStay(link));
  }

  #contenders({ key }: Wish): Wish[] {
    return this.wishes.filter((other) => (isLink(key) ? other.key.startsWith(nodeOf(key)) : other.key === key));
  }

  #agree(one: Wish, other: Wish): boolean {
    return one.key === other.key && one.content === other.content;
  }

  #canLand({ key, refs }: Wish): boolean {
    if (isObject(key)) return true;
    if (key.includes('ghost') || !refs.every(this.isDeclared)) return false;
    if (!objectsIn(key).every((name) => this.live.has(`object ${name}`))) return false;
    const beside = [...this.live.keys()].filter((other) => other !== key && other.startsWith(nodeOf(key)));
    if (key.startsWith('attachment ') && beside.length >= this.quota) return false;
    // A policy is attached only once its rules are in it.
    const rules = isLink(key) ? this.wishes.filter((wish) => wish.key.startsWith(`rule ${key.split(' ')[2]} `)) : [];
    return rules.every((rule) => !rule.refs.every(this.isDeclared) || this.isClear(rule));
  }
}
