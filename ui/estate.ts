import { chunk, compareText, groupBy, once, unique } from '../shared/collections.js';
import { type CoveredTarget, STANDINGS, type Standing, standingOf, Tree } from '../shared/operations/report/model.js';
import type { GrantDetails, PageData } from '../shared/operations/report/page-data.js';

/** A value that many grants share, with the lower-case text by which a search finds it. */
interface Searchable {
  text: string;
  /** Which of the latest search's words it holds, a bit for each. */
  found: number;
}

export interface Row {
  index: number;
  target: CoveredTarget & Searchable;
  role: { name: string } & Searchable;
  details: GrantDetails & Searchable & { standing: Standing };
  /** Empty where the grant has none, as a firewall rule does. */
  member: string;
  principal: string;
}

/** One for each bit of `Searchable.found`. */
const MAX_WORDS = 30;

/** A report's data, with the indexes that the views share. Each is built when it is first needed. */
export class Estate {
  readonly rows: Row[];
  readonly tree: Tree;
  readonly #shared: Searchable[];
  readonly #members: string[];
  readonly #cache = new Map<string, unknown>();

  constructor(readonly data: PageData) {
    this.tree = new Tree(data.hierarchy);
    const targets = data.covered.targets.map((each) => ({
      ...each,
      ...searchable(each.name, this.tree.get(each.name)?.title),
    }));
    const roles = data.roles.map((name) => ({ name, ...searchable(name) }));
    const details = data.details.map((each) => {
      const { resources, actor, reason, ref, condition, summary, finding } = each;
      const standing = standingOf(each);
      const words = [
        STANDINGS[standing],
        ...resources,
        actor,
        reason,
        ref,
        condition?.title,
        condition?.expression,
        summary,
      ];
      return { standing, ...each, ...searchable(...words, finding?.why, finding?.addedBy, finding?.accepted?.reason) };
    });
    this.#shared = [...targets, ...roles, ...details];
    this.rows = data.grants.map(([target, role, own, member = '', principal = member], index) => ({
      index,
      target: targets[target] as Row['target'],
      role: roles[role] as Row['role'],
      details: details[own] as Row['details'],
      member,
      principal,
    }));
    this.#members = this.rows.map(({ member }) => member.toLowerCase());
  }

  #once<Value>(key: string, compute: () => Value): Value {
    return once(this.#cache, key, compute) as Value;
  }

  get byMember(): Map<string, Row[]> {
    return this.#once('members', () =>
      groupBy(
        this.rows.filter(({ member }) => member),
        ({ principal }) => principal,
      ),
    );
  }

  get byTarget(): Map<string, Row[]> {
    return this.#once('targets', () => groupBy(this.rows, ({ target }) => target.name));
  }

  get byStanding(): Map<Standing, Row[]> {
    return this.#once('standings', () => groupBy(this.rows, ({ details }) => details.standing));
  }

  /** Every row, those that most need a look first. */
  get byUrgency(): Row[] {
    return this.#once('urgency', () =>
      (Object.keys(STANDINGS) as Standing[]).flatMap((standing) =>
        (this.byStanding.get(standing) ?? []).toSorted((a, b) => Number(isHigh(b)) - Number(isHigh(a))),
      ),
    );
  }

  /** The principals that an address stands for, with or without its prefix. */
  principalsOf(address: string): string[] {
    if (this.byMember.has(address)) return [address];
    const wanted = address.toLowerCase();
    const matching = this.rows.filter(({ index, principal }) =>
      [this.#members[index], principal].some((each) => each === wanted || each?.endsWith(`:${wanted}`)),
    );
    return unique(matching.map(({ principal }) => principal)).sort(compareText);
  }

  /** The rows that hold every word of one of the query's alternatives, in any field. */
  search<Item extends Row>(rows: readonly Item[], query: string): readonly Item[] {
    const alternatives = alternativesOf(query);
    if (alternatives.length === 0) return rows;
    const longest = Math.max(...alternatives.map(({ length }) => length));
    const groups = chunk(alternatives, Math.max(1, Math.floor(MAX_WORDS / longest)));
    if (groups.length === 1) return this.#matching(rows, alternatives);
    const found = new Set(groups.flatMap((some) => this.#matching(rows, some)));
    return rows.filter((row) => found.has(row));
  }

  /** For alternatives with at most MAX_WORDS words in all. Each shared value is searched once, and not once a row. */
  #matching<Item extends Row>(rows: readonly Item[], alternatives: readonly string[][]): Item[] {
    const words = unique(alternatives.flat()).slice(0, MAX_WORDS);
    const bitsOf = (has: (word: string) => boolean): number => {
      let bits = 0;
      for (let bit = 0; bit < words.length; bit++) if (has(words[bit] as string)) bits |= 1 << bit;
      return bits;
    };
    const needed = alternatives.map((own) => bitsOf((word) => own.includes(word))).filter(Boolean);
    for (const each of this.#shared) each.found = bitsOf((word) => each.text.includes(word));
    return rows.filter(({ index, target, role, details }) => {
      const found = target.found | role.found | details.found;
      for (const bits of needed) if (holdsWords(this.#members[index] as string, words, bits & ~found)) return true;
      return false;
    });
  }
}

/** Whether the text holds each of the words whose bit is set. */
function holdsWords(text: string, words: readonly string[], bits: number): boolean {
  for (let bit = 0; bits >> bit; bit++) if ((bits >> bit) & 1 && !text.includes(words[bit] as string)) return false;
  return true;
}

function searchable(...parts: (string | undefined)[]): Searchable {
  return { text: parts.join('\n').toLowerCase(), found: 0 };
}

export function isHigh({ details }: Row): boolean {
  return details.finding?.severity === 'high';
}

/** The addresses, where a query is a list of them. */
export function addressesIn(query: string): string[] {
  const words = query.split(/[\s,;]+/).filter(Boolean);
  return words.length > 1 && words.every((word) => /@|^arn:/.test(word)) ? words : [];
}

/** Commas separate alternatives, and so does any space in a list of addresses. */
function alternativesOf(query: string): string[][] {
  const lower = query.toLowerCase();
  const addresses = addressesIn(lower);
  const parts = addresses.length > 0 ? addresses : lower.split(',');
  return parts.map((part) => part.split(/\s+/).filter(Boolean)).filter((words) => words.length > 0);
}

/** The same search, for things other than grants. */
export function matcherOf(query: string): (text: string) => boolean {
  const alternatives = alternativesOf(query);
  if (alternatives.length === 0) return () => true;
  return (text) => {
    const lower = text.toLowerCase();
    return alternatives.some((words) => words.every((word) => lower.includes(word)));
  };
}
