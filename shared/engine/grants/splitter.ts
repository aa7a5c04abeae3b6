import type { Change, Refusal } from '../records/ledger.js';

/** Finds which changes of an all-or-nothing write the cloud objects to, so that the rest can land. */
export class Splitter {
  /** Changes in different groups are never written together. Most are in group 0, which goes first. */
  readonly #groups = new Map<string, number>();
  #lastGroup = 0;

  /** `refusedBefore` are tried alone, so that they cost the others nothing. */
  constructor(refusedBefore: Iterable<Refusal>) {
    for (const { key, adds } of refusedBefore) this.#setApart([label(key, adds)]);
  }

  next(changes: readonly Change[]): Change[] {
    const groupOf = ({ key, add }: Change): number => this.#groups.get(label(key, !!add)) ?? 0;
    const first = changes.reduce((lowest, change) => Math.min(lowest, groupOf(change)), Infinity);
    return changes.filter((change) => groupOf(change) === first);
  }

  /** Sets apart those that the cloud's answer names, else the additions from the removals, else one half. */
  split(refused: readonly Change[], suspects: readonly string[]): void {
    const additions = refused.filter(({ add }) => add);
    const named = additions.filter(({ key }) => suspects.includes(key));
    const isPart = (some: readonly Change[]): boolean => some.length > 0 && some.length < refused.length;
    const apart = [named, additions].find(isPart) ?? refused.slice(refused.length / 2);
    this.#setApart(apart.map(({ key, add }) => label(key, !!add)));
  }

  #setApart(keys: readonly string[]): void {
    this.#lastGroup++;
    for (const key of keys) this.#groups.set(key, this.#lastGroup);
  }
}

function label(key: string, adds: boolean): string {
  return `${adds ? '+' : '-'}${key}`;
}
