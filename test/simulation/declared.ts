import { type Manifest, PROJECT } from './manifests.js';
import { ELSEWHERE, isLink, nodeOf, ownedBy, type Wish, wishesOf } from './wishes.js';
import type { Event } from './workload.js';

// The checker's own reading of the events. It shares no code with the product.

/** What one event says of one manifest. */
export interface Version {
  name: string;
  time: number;
  /** Undefined for a delete. */
  text: string | undefined;
  wishes: Wish[];
  /** Where a ProviderConfig leads. */
  account?: string;
  abandons: boolean;
  replaces: boolean;
  /** How the keys start over which it has exclusive ownership. */
  owns: string[];
  /** Its event confirms that what is there may go. */
  confirms: boolean;
  mode: string;
  expiresAt: number;
  /** It is stored once all of these are. */
  carriers: Message[];
  batch: Message[];
  /** It was stored before anything newer had arrived. */
  wasInForce?: boolean;
  /** Its references are known to have resolved, so it keeps its grants even if they stop. */
  anchored?: boolean;
  /** Holdfast has reported it, or a newer version, as ready or gone. It is resolved, and owes no withdrawal. */
  settled?: boolean;
  /** The keys that it may have declared only after another batch had withdrawn them. Set once it is stored. */
  declaredLate?: Set<string>;
  /** The keys that this delete may leave in the cloud. Set once it arrives. */
  abandoned?: Set<string>;
}

/** Between a message's first delivery and its acknowledgement, it may or may not be stored. */
export interface Message {
  state: 'sent' | 'arrived' | 'stored';
}

type IsStored = (message: Message) => boolean;

const hasArrived = ({ carriers }: Version) => carriers.every(({ state }) => state !== 'sent');
const isAcknowledged: IsStored = ({ state }) => state === 'stored';
/** An association also declares that its folder is not left bare. */
const keysOf = ({ wishes }: Version) => wishes.flatMap(({ key }) => (isLink(key) ? [key, nodeOf(key)] : [key]));
const asksFor = (key: string) => (version: Version) => version.wishes.some((wish) => wish.key === key);

function versionOf(manifest: Manifest, { type, confirm = [] }: Pick<Event, 'type' | 'confirm'>) {
  const { name, annotations = {} } = manifest.metadata;
  const expiry = annotations['holdfast/expires-at'];
  const isConfig = manifest.kind === 'ProviderConfig' && type === 'update';
  return {
    name,
    text: type === 'delete' ? undefined : JSON.stringify(manifest),
    wishes: type === 'delete' ? [] : wishesOf(manifest),
    account: isConfig ? (manifest.spec.assumeRole ? ELSEWHERE : '') : undefined,
    abandons: annotations['holdfast/deletion-policy'] === 'abandon',
    replaces: annotations['holdfast/replace-existing'] === 'true',
    owns: type === 'delete' ? [] : ownedBy(manifest),
    confirms: confirm.includes('remove-undeclared'),
    mode: annotations['holdfast/mode'] ?? 'enforce',
    expiresAt: expiry ? Date.parse(expiry) : Infinity,
  };
}

/** Every version of every manifest, and how far each message has got. */
export class Declarations {
  /** By name, the newest first. */
  readonly #versions = new Map<string, Version[]>();
  readonly #messages: Message[] = [];

  constructor(private readonly clock: { now: number }) {}

  /** Takes one message, or the parts of a batch, and returns a handle for each. */
  send(events: readonly Event[]): Message[] {
    const time = this.clock.now;
    const batch = events.map((): Message => ({ state: 'sent' }));
    this.#messages.push(...batch);
    for (const [index, event] of events.entries()) {
      for (const manifest of event.resources.filter(({ spec }) => typeof spec !== 'string')) {
        this.#add({ ...versionOf(manifest, event), time, batch, carriers: batch.slice(index, index + 1) });
      }
    }
    const pruned = events.some(({ prune }) => prune)
      ? [...this.#versions].filter(([, all]) => all[0]?.time !== time)
      : [];
    for (const [name] of pruned) {
      const deletion = versionOf({ apiVersion: '', kind: '', metadata: { name }, spec: undefined }, { type: 'delete' });
      this.#add({ ...deletion, time, batch, carriers: batch });
    }
    return batch;
  }

  #add(version: Version): void {
    const earlier = this.#versions.get(version.name) ?? [];
    version.anchored = earlier[0]?.anchored && earlier[0].text === version.text;
    this.#versions.set(version.name, [version, ...earlier]);
  }

  advance(message: Message, state: 'arrived' | 'stored'): void {
    if (message.state === 'stored') return;
    message.state = state;
    for (const versions of this.#versions.values()) {
      const newest = versions.find(hasArrived);
      if (newest?.carriers.every(isAcknowledged)) newest.wasInForce = true;
      for (const [index, version] of versions.entries()) {
        const older = versions.slice(index + 1);
        if (hasArrived(version)) version.abandoned ??= abandonedBy(version, older);
        if (version.carriers.every(isAcknowledged)) version.declaredLate ??= this.#declaredLate(version, older[0]);
      }
    }
  }

  /** A withdrawal does not wait for a declaration that is stored after it, unless that is of its batch. */
  #declaredLate(version: Version, previous: Version | undefined): Set<string> {
    const continues = (key: string) =>
      previous?.wasInForce && keysOf(previous).includes(key) && (previous.settled || !previous.declaredLate?.has(key));
    const withdrawn = this.#mayBeWithdrawing(version.batch);
    return new Set(keysOf(version).filter((key) => withdrawn.has(key) && !continues(key)));
  }

  /** The keys of which another batch, or an expiry, may have a withdrawal under way. */
  #mayBeWithdrawing(batch: Message[]): Set<string> {
    const all = this.arrived();
    const byEvents = all.flatMap((versions) =>
      versions.flatMap((version, index) => {
        if (version.settled || version.batch === batch) return [];
        const older = versions.slice(index + 1).flatMap(keysOf);
        return older.filter((key) => !keysOf(version).includes(key));
      }),
    );
    const byExpiry = all.flat().filter(({ expiresAt }) => expiresAt <= this.clock.now);
    const isConfigEdited = all.some((versions) => versions.filter(({ account }) => account !== undefined).length > 1);
    const byConfig = all.flat().filter(({ wishes }) => isConfigEdited && wishes[0]?.account !== undefined);
    return new Set([...byEvents, ...[...byExpiry, ...byConfig].flatMap(keysOf)]);
  }

  /** How many messages have yet to be acknowledged. */
  get underWay(): number {
    return this.#messages.filter((message) => !isAcknowledged(message)).length;
  }

  /** Every version of every manifest that has reached Holdfast, by manifest. */
  arrived(): Version[][] {
    return [...this.#versions.values()].map((all) => all.filter(hasArrived));
  }

  /** Of `arrived`, the manifests that have ever asked for it. */
  owners(key: string): Version[][] {
    return this.arrived().filter((versions) => versions.some(asksFor(key)));
  }

  /** Whether a manifest has ever been in one batch with a withdrawal of this key. */
  shareBatch(name: string, key: string): boolean {
    const withdrawals = this.owners(key).flatMap((versions) => versions.filter((one) => !asksFor(key)(one)));
    return (this.#versions.get(name) ?? []).some(
      ({ text, batch }) => text && withdrawals.some((one) => one.batch === batch),
    );
  }

  /** Of `arrived`, the manifests for which no message is under way and whose last batch is complete. */
  atRest(): Version[][] {
    return this.arrived().filter(
      (versions) =>
        versions[0]?.batch.every(isAcknowledged) && versions.every(({ carriers }) => carriers.every(isAcknowledged)),
    );
  }

  /** The manifests that the newest events leave, by name. */
  newest(): Map<string, Version> {
    return new Map([...this.#versions].flatMap(([name, [newest]]) => (newest?.text ? [[name, newest]] : [])));
  }

  /** What a manifest asks for by the newest events. With its ProviderConfig gone, that may be in either account. */
  wishesNow({ wishes }: Version): Wish[] {
    const accountOf = ([config = '']: string[]) => this.#versions.get(config)?.[0]?.account;
    return wishes.filter(({ refs, account }) => account === undefined || account === (accountOf(refs) ?? account));
  }

  /** Whether a reference surely leads to a manifest. A selector may have kept one that has since been deleted. */
  resolves(ref: string, isStored: IsStored = () => true): boolean {
    const isThere = (name: string) => this.#stored(name, isStored)[0]?.text !== undefined;
    if (!/[*+]$/.test(ref)) return isThere(ref);
    const matching = [...this.#versions].filter(([name]) => name.startsWith(ref.slice(0, -1)));
    const wasDeleted = matching.some(([, versions]) => versions.some(({ text }) => !text));
    return matching.some(([name]) => isThere(name)) && (ref.endsWith('+') || !wasDeleted);
  }

  /** The keys that are declared whichever of the messages under way are stored by now. */
  surelyDeclared(): Set<string> {
    const open = this.#messages.filter(({ state }) => state === 'arrived');
    let sure: Set<string> | undefined;
    for (let choice = 0; choice < 2 ** open.length && sure?.size !== 0; choice++) {
      const isStored: IsStored = (message) =>
        isAcknowledged(message) || open.some((one, bit) => one === message && choice & (1 << bit));
      const keys = new Set([...this.#versions.keys()].flatMap((name) => this.#declared(name, isStored)));
      sure = sure ? new Set([...sure].filter((key) => keys.has(key))) : keys;
    }
    return sure ?? new Set();
  }

  #stored(name: string, isStored: IsStored): Version[] {
    return (this.#versions.get(name) ?? []).filter(({ carriers }) => carriers.every(isStored));
  }

  #declared(name: string, isStored: IsStored): string[] {
    const versions = this.#stored(name, isStored);
    const [newest] = versions;
    if (!newest) return [];
    const leads = (ref: string) => newest.anchored || this.resolves(ref, isStored);
    const resolves = ({ refs, account }: Wish) =>
      account === undefined
        ? refs.every(leads)
        : refs.every((ref) => this.#stored(ref, isStored)[0]?.account === account);
    // A successor keeps its folder from being left bare even while its policy is missing.
    const folders = newest.wishes.filter(({ key, folderRef }) => isLink(key) && (!folderRef || leads(folderRef)));
    const keys = [...newest.wishes.filter(resolves).map(({ key }) => key), ...folders.map(({ key }) => nodeOf(key))];

    // What a part withdraws stays declared until its batch is complete.
    const complete = versions.find(({ batch }) => batch.every(isStored));
    if (!complete?.wasInForce) return this.#protectedBy(newest, keys);
    const held = complete.wishes
      .filter(({ refs, account }) => (complete.anchored && account === undefined) || !refs[0])
      // It is no longer written, so an alias among it may never be learned.
      .filter(({ byAlias }) => !byAlias || complete.settled);
    const earlier = { ...complete, mode: this.#mayHaveStayedPaused(complete) ? 'paused' : complete.mode };
    // The part has put its own mode and expiry in force.
    const heldKeys = this.#protectedBy(newest, this.#protectedBy(earlier, keysOf({ ...complete, wishes: held })));
    return [...this.#protectedBy(newest, keys), ...heldKeys];
  }

  /** Its Namespace may have been paused from when it came until it was withdrawn, so that nothing was looked up for it. */
  #mayHaveStayedPaused({ text, anchored }: Version): boolean {
    const wasPaused = this.#versions.get(PROJECT.id)?.some(({ mode }) => mode === 'paused') ?? false;
    return wasPaused && !anchored && (text?.includes(`"namespace":"${PROJECT.id}"`) ?? false);
  }

  /** Those of its keys that P3 covers. A paused manifest cannot ask the cloud what its names stand for. */
  #protectedBy(version: Version, keys: string[]): string[] {
    const { mode, expiresAt, text, wishes, settled, declaredLate } = version;
    const isSpelledOut = (key: string) =>
      key.startsWith('binding ') &&
      !text?.includes(PROJECT.number) &&
      wishes.some((wish) => wish.key === key && wish.refs.length === 0 && !wish.byAlias);
    if (expiresAt <= this.clock.now) return [];
    // Only the answer to a write shows what an alias stands for.
    const isUnlearned = (key: string) => {
      const own = wishes.filter((wish) => wish.key === key);
      // Another manifest's withdrawal may be carried out before this one is resolved.
      const mayBeUnwritten = ({ refs }: Wish) =>
        mode === 'observe' || (!settled && (refs.length > 0 || this.owners(key).length > 1));
      return own.length > 0 && own.every((wish) => wish.byAlias && mayBeUnwritten(wish));
    };
    return keys
      .filter((key) => (settled || !declaredLate?.has(key)) && (mode !== 'paused' || isSpelledOut(key)))
      .filter((key) => !isUnlearned(key));
  }
}

/** A delete that abandons leaves what its manifest held: that of any version since the last that was settled. */
function abandonedBy(version: Version, older: Version[]): Set<string> {
  const lastSettled = older.findIndex(({ settled }) => settled);
  const candidates = lastSettled < 0 ? older : older.slice(0, lastSettled + 1);
  const abandons = !version.text && [version, ...candidates].some((one) => one.abandons);
  return new Set(abandons ? candidates.flatMap(keysOf) : []);
}
