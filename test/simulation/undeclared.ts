import type { Declarations, Version } from './declared.js';
import type { Status } from './end-state.js';
import { SPARED } from './manifests.js';
import { memberOf, type Overrides, shortName } from './overrides.js';
import { type Facts, grantOf, isLink, isObject, nodeOf } from './wishes.js';
import type { Command } from './workload.js';

/** A read may be this much older than the moment at which it is made. */
const STALE_MS = 30_000;
const BEFORE_THE_START = { first: -1, last: -Infinity };

/** What Holdfast says of undeclared access, in the checker's words. */
export interface Account {
  findings: { key: string; isNew: boolean }[];
  /** The targets that it lists as not covered because they are paused. */
  paused: string[];
  /** The history's arrivals and departures, oldest first. */
  records: { key: string; arrives: boolean }[];
}

const covers = (key: string) => (version: Version) => version.owns.some((start) => key.startsWith(start));
export const targetOf = (key: string) => key.split(' ', 2).join(' ');

/** Judges what becomes of grants that nothing declares: P9, and who may remove them. */
export class Undeclared {
  /** When each key first came, as a step, and last came, as a time. */
  readonly #came = new Map<string, { first: number; last: number }>();
  /** For each member, the step until which a grant could come and still be ordered removed. */
  readonly #orderedUntil = new Map<string | undefined, number>();
  readonly #blockedEverywhere = new Set<string | undefined>();
  /** The step at which a newer version was surely stored. */
  readonly #endedAt = new Map<Version, number>();

  constructor(
    private readonly declarations: Declarations,
    private readonly overrides: Overrides,
    private readonly clock: { now: number; steps: number },
    atStart: Facts,
  ) {
    for (const key of atStart.keys()) this.#came.set(key, BEFORE_THE_START);
  }

  noteAdded(key: string): void {
    this.#came.set(key, { first: this.#came.get(key)?.first ?? this.clock.steps, last: this.clock.now });
  }

  refresh(): void {
    for (const versions of this.declarations.arrived()) {
      const stored = versions.findIndex(({ carriers }) => carriers.every(({ state }) => state === 'stored'));
      for (const older of stored < 0 ? [] : versions.slice(stored + 1))
        if (!this.#endedAt.has(older)) this.#endedAt.set(older, this.clock.steps);
    }
  }

  command(command: Command, state: 'started' | 'ended'): void {
    if (command.name === 'mode') return;
    const member = shortName(command.member);
    const isEverywhere = command.name === 'block' && command.everywhere;
    if (isEverywhere) this.#blockedEverywhere.add(member);
    if (command.name === 'unblock') this.#blockedEverywhere.delete(member);
    if (isEverywhere || command.name === 'revoke')
      this.#orderedUntil.set(member, isEverywhere || state === 'started' ? Infinity : this.clock.steps);
  }

  /** Whether a person has asked for this removal, by an invocation that began then. */
  isOrdered(key: string, content: string | undefined, begun: number): boolean {
    if (isObject(key) || isSpared(key, content)) return false;
    const came = this.#came.get(key) ?? BEFORE_THE_START;
    if (came.first <= (this.#orderedUntil.get(memberOf(key)) ?? -Infinity)) return true;
    const owners = this.declarations.arrived().flat().filter(covers(key));
    const enforcing = owners.filter(({ mode }) => mode === 'enforce');
    const isInForce = enforcing.some((version) => (this.#endedAt.get(version) ?? Infinity) >= begun);
    const isLaterArrival = enforcing.some(({ time }) => came.last > time - STALE_MS);
    return isInForce && (isLaterArrival || owners.some(({ confirms }) => confirms));
  }

  /** The grants that an exclusive manifest has yet to get rid of. */
  owedBy(version: Version, live: Facts, isDeclared: (key: string) => boolean): string[] {
    return [...live.keys()].filter((key) => covers(key)(version) && !isSpared(key, live.get(key)) && !isDeclared(key));
  }

  /** At rest. Only keys that no manifest ever named are judged, since any other may be Holdfast's own. */
  shortfalls(
    live: Facts,
    statuses: readonly Status[],
    { findings, paused, records }: Account,
    confusable: ReadonlySet<string>,
  ): string[] {
    const isForeign = (key: string) => !isObject(key) && this.declarations.owners(grantOf(key)).length === 0;
    const ready = [...this.declarations.newest().values()].filter(({ name }) =>
      statuses.some((status) => status.name === name && status.state === 'ready'),
    );
    const watched = new Set(
      ready.flatMap(({ wishes }) => wishes.filter(({ key }) => live.has(key))).flatMap(watchedFor),
    );
    for (const target of paused) if (this.#isPaused(target, statuses)) watched.delete(target);
    const listed = new Set(findings.map(({ key }) => key));
    const foreign = [...live.keys()].filter(isForeign);
    const lastRecord = new Map(records.map(({ key, arrives }) => [key, arrives]));
    const enforces = statuses.every(({ mode }) => mode === 'enforce');
    const isBlocked = (key: string) => this.#blockedEverywhere.has(memberOf(key)) && !isSpared(key, live.get(key));
    const aliases = this.declarations
      .arrived()
      .flatMap((all) => all.flatMap(({ wishes }) => wishes.filter(({ byAlias }) => byAlias)));
    const mayBeSpelling = (key: string) => aliases.some((alias) => nodeOf(alias.key) === nodeOf(key));
    const mayStay = (key: string) => !isForeign(key) || this.overrides.isForbidden(key) || mayBeSpelling(key);
    const say = (keys: string[], problem: string) => keys.map((key) => `P9: ${key} ${problem}`);
    return [
      ...say(
        foreign.filter((key) => watched.has(targetOf(key)) && !listed.has(key) && !isLink(key) && !confusable.has(key)),
        'is not listed',
      ),
      ...say(enforces ? [...listed].filter((key) => !live.has(key)) : [], 'is listed, and is not there'),
      ...say(
        findings.filter(({ key, isNew }) => isNew && isForeign(key) && !lastRecord.get(key)).map(({ key }) => key),
        'came, and the history does not say so',
      ),
      ...say(enforces ? foreign.filter((key) => listed.has(key) && isBlocked(key)) : [], 'has outlived its block'),
      ...say(
        ready.flatMap((version) => this.owedBy(version, live, mayStay)).filter(() => enforces),
        'stays, though its exclusive owner is ready',
      ),
    ];
  }

  /** A paused manifest has named the target, and none that is ready has a grant there. */
  #isPaused(target: string, statuses: readonly Status[]): boolean {
    const isHere = ({ wishes }: Version) => wishes.some(({ key }) => targetOf(key) === target);
    const is = (test: (status: Status) => boolean, { name }: Version) =>
      statuses.some((status) => status.name === name && test(status));
    const named = this.declarations.arrived().flat().filter(isHere);
    const current = [...this.declarations.newest().values()].filter(isHere);
    return (
      named.some((version) => is(({ mode }) => mode === 'paused', version)) &&
      !current.some((version) => is(({ state }) => state === 'ready', version))
    );
  }
}

/** The targets that are watched while this is declared and in place. */
function watchedFor({ key, account }: Version['wishes'][number]): string[] {
  if (account !== undefined) return [];
  if (!isObject(key)) return [targetOf(key)];
  const name = key.slice('object '.length);
  return ['binding', 'attachment', 'inline', 'rule'].map((part) => `${part} ${name}`);
}

/** A service agent, a policy that holds a Deny, or a deny rule. */
function isSpared(key: string, content: string | undefined): boolean {
  return (
    key.includes(SPARED.agentRole) || key.endsWith(SPARED.policy) || (key.startsWith('rule ') && content === 'deny')
  );
}
