import pLimit, { type LimitFunction } from 'p-limit';
import { compareText, once, rarest, unique } from '../../collections.js';
import { digest, type Json, type JsonObject } from '../../json.js';
import { describeIdentity, type Identity, labelKeys, resourceKey } from '../../manifest/manifest.js';
import { callCloud } from '../cloud-call.js';
import { type Alias, type Call, type Cloud, CloudError, isTransient } from '../contracts/driver.js';
import type { Reference, ResolveContext } from '../contracts/kind.js';
import { Unresolved } from '../contracts/outcome.js';
import type { Runtime } from '../contracts/runtime.js';
import { storeAliases, storedAlias } from '../records/alias.js';
import { isAnswered, labelKeysOf, RESOURCE_TAGS, type Resource, resources } from '../records/resource.js';
import { referenceTo } from '../records/resource-writes.js';
import { failOnCorrupt } from '../records/table.js';
import { AliasPages } from './alias-pages.js';

/** For each API, so that one that hangs holds up no other. */
const CONCURRENT_LOOK_UPS = 16;

/** Where the questions that only the cloud can answer go. */
export interface LookUps {
  alias(name: string): Promise<Alias | Unresolved>;
  lookUp(question: Json): Promise<Json | Unresolved>;
  ensure(question: Json): Promise<Json | Unresolved | undefined>;
}

export function noLookUps(answer: Unresolved): LookUps {
  return { alias: async () => answer, lookUp: async () => answer, ensure: async () => answer };
}

export const NOT_ASKED = new Unresolved(
  'waiting',
  'Updating',
  'The cloud has yet to be asked what its references stand for',
);

/** Asks each question once, and none once time is up. An alias is stored under every name that it reveals. */
export function cloudLookUps(runtime: Runtime, family: string, hasTime: () => boolean): LookUps {
  const limits = new Map<string | undefined, LimitFunction>();
  const aliasAnswers = new Map<string, Promise<Alias | Unresolved>>();
  const answers = new Map<string, Promise<Json | Unresolved>>();
  const ensured = new Map<string, Promise<Json | Unresolved | undefined>>();
  let pages: AliasPages | undefined;
  async function ask<Answer>(
    question: Json,
    run: (cloud: Cloud, call: Call) => Promise<Answer> | undefined,
    first?: () => Promise<Answer | undefined> | undefined,
  ): Promise<Answer | Unresolved> {
    const cloud = await runtime.cloud(family);
    const api = cloud.apiOf?.(question);
    const send = (call: Call): Promise<Answer> =>
      run(cloud, call) ?? Promise.reject(new Error(`The ${family} family serves no such look-up`));
    const limit = once(limits, api, () => pLimit(CONCURRENT_LOOK_UPS));
    const answer = await limit(async () => {
      if (!hasTime()) return NOT_ASKED;
      return (await first?.()) ?? callCloud(runtime, send, { api });
    });
    if (!(answer instanceof CloudError)) return answer;
    const state = isTransient(answer) || answer.failure === 'notYet' ? 'waiting' : 'stuck';
    return new Unresolved(state, answer.failure === 'missing' ? 'DependencyNotFound' : 'UpdateFailed', answer.message);
  }
  const findAlias = async (name: string): Promise<Alias | Unresolved> => {
    const { aliasSearch } = await runtime.cloud(family);
    pages ??= aliasSearch && new AliasPages(runtime, aliasSearch);
    pages?.want(name);
    const found = await ask(
      name,
      (cloud, call) => cloud.alias?.(name, call),
      () => pages?.find(name),
    );
    if (found instanceof Unresolved || pages?.hasStored(found)) return found;
    await storeAliases(runtime.store, [{ ...found, spellings: unique([...found.spellings, name]) }]);
    return found;
  };
  return {
    alias: (name) => once(aliasAnswers, name, () => findAlias(name)),
    lookUp: (question) =>
      once(answers, digest(question), () => ask(question, (cloud, call) => cloud.lookUp?.(question, call))),
    ensure: (question) =>
      once(ensured, digest(question), () => ask(question, (cloud, call) => cloud.ensure?.(question, call))),
  };
}

/** The stored resources of one kind, or those of them that carry one label, in order. */
interface Listing {
  all: Resource[];
  /** How they look to every reader alike. Absent while one is idle or of an incomplete batch, which each reader must note. */
  shared: readonly Reference[] | undefined;
}

function listingOf(found: Resource[]): Listing {
  const all = found.sort((a, b) => compareText(a.key, b.key));
  const references = all.flatMap((resource) => referenceTo(resource) ?? []).filter(({ deleting }) => !deleting);
  const differs =
    all.some(({ batch }) => batch.is === 'incomplete') || references.some(({ state }) => state === 'idle');
  return { all, shared: differs ? undefined : references };
}

/** Reads each stored document once for resources that are resolved together. It must be younger than their own read. */
export class ResolveCache {
  readonly #resources = new Map<string, Promise<Resource | undefined>>();
  readonly #lists = new Map<string, Promise<Listing>>();
  readonly #carriers = new Map<string, Promise<Map<string, string[]>>>();
  readonly #aliases = new Map<string, Promise<Alias | undefined>>();

  constructor(readonly runtime: Runtime) {}

  resource(key: string): Promise<Resource | undefined> {
    return once(this.#resources, key, async () => (await resources.get(this.runtime.store, key))?.value);
  }

  /** All of a kind or, given labels, those that carry the rarest. `watch` is the key of what was read. */
  async list(group: string, kind: string, labels: Record<string, string>): Promise<Listing & { watch: string }> {
    const kindKey = `${group}/${kind}`;
    const wanted = labelKeys(kindKey, labels);
    const ofKind = (): Promise<Listing> =>
      once(this.#lists, kindKey, async () => listingOf(await this.#tagged(RESOURCE_TAGS.kind({ group, kind }))));
    if (wanted.length === 0) return { watch: kindKey, ...(await ofKind()) };
    const carriers = await once(this.#carriers, kindKey, () => this.#carriersOf(kindKey, ofKind));
    const watch = rarest(wanted, carriers);
    return { watch, ...(await once(this.#lists, watch, () => this.#labelled(watch, carriers))) };
  }

  /**
   * Who carried each label at a recent listing of the kind. That finds the documents of an earlier release, which lack
   * label tags. It may be older than this cache, since any document that was written after it has the tags.
   */
  async #carriersOf(kindKey: string, ofKind: () => Promise<Listing>): Promise<Map<string, string[]>> {
    const { local, clock, settings } = this.runtime;
    const recent = local.labels.get(kindKey);
    if (recent && clock.now() < recent.until) return recent.keys;
    const keys = new Map<string, string[]>();
    const { all } = await ofKind();
    for (const resource of all)
      for (const label of labelKeysOf(resource)) once(keys, label, () => []).push(resource.key);
    local.labels.set(kindKey, { until: clock.now() + settings.leaseMs, keys });
    return keys;
  }

  async #labelled(label: string, carriers: Map<string, string[]>): Promise<Listing> {
    const tagged = await this.#tagged(RESOURCE_TAGS.label(label));
    for (const each of tagged) once(this.#resources, each.key, async () => each);
    const keys = unique([...tagged.map(({ key }) => key), ...(carriers.get(label) ?? [])]);
    carriers.set(label, keys);
    return listingOf((await Promise.all(keys.map((key) => this.resource(key)))).filter((each) => each !== undefined));
  }

  async #tagged(tag: string): Promise<Resource[]> {
    return (await resources.tagged(this.runtime.store, [tag], failOnCorrupt)).map(({ value }) => value);
  }

  alias(name: string): Promise<Alias | undefined> {
    return once(this.#aliases, name, () => storedAlias(this.runtime.store)(name));
  }
}

/** One resource's view of the store and the cloud, which notes everything that it reads. */
export class Context implements ResolveContext {
  readonly watches = new Set<string>();
  /** The resources that it read and that an incomplete batch has changed, by key. */
  readonly incomplete = new Map<string, Resource>();
  storeFailed = false;
  /** It asked what only the cloud knows. An alias does not count, since the store keeps it. */
  hasLookedUp = false;
  enforces = false;
  /** The installation enforces and the resource is not paused, so it waits for what has yet to resume. */
  awaitsResuming = false;
  /** Only the installation's mode keeps it from resolving. */
  isDeferred = false;
  memo: Json | undefined;

  constructor(
    private readonly cache: ResolveCache,
    public lookUps: LookUps,
    private readonly own: Resource,
  ) {}

  get outputs(): JsonObject | undefined {
    return this.own.outputs;
  }

  resource(key: string): Promise<Resource | undefined> {
    this.watches.add(key);
    return this.#fromStore(this.cache.resource(key));
  }

  async get<Spec>(identity: Identity): Promise<Reference<Spec> | undefined> {
    const resource = await this.resource(resourceKey(identity));
    const reference = resource && this.#reference<Spec>(resource);
    // Others see no outputs while an edit is being resolved, but the edit itself must know what exists.
    return reference && resource.key === this.own.key ? { ...reference, outputs: this.own.outputs } : reference;
  }

  async need<Spec>(identity: Identity): Promise<Reference<Spec> | Unresolved> {
    const reference = await this.get<Spec>(identity);
    const name = `reference ${describeIdentity(identity)}`;
    if (!reference || reference.deleting) {
      const state = reference ? 'is being deleted' : 'is not found';
      return new Unresolved('stuck', 'DependencyNotFound', `${name} ${state}. Apply its manifest, or correct the name`);
    }
    if (reference.state === 'ready') return reference;
    return new Unresolved(reference.state, 'DependencyNotReady', `${name} is not ready`);
  }

  async list<Spec>(
    group: string,
    kind: string,
    labels: Record<string, string> = {},
  ): Promise<readonly Reference<Spec>[]> {
    const { watch, all, shared } = await this.#fromStore(this.cache.list(group, kind, labels));
    this.watches.add(watch);
    if (shared) return shared as readonly Reference<Spec>[];
    return all.flatMap((resource) => this.#reference<Spec>(resource) ?? []).filter(({ deleting }) => !deleting);
  }

  alias(name: string): Promise<Alias | Unresolved> {
    return this.#fromStore(this.cache.alias(name).then((stored) => stored ?? this.lookUps.alias(name)));
  }

  lookUp(question: Json): Promise<Json | Unresolved> {
    this.hasLookedUp = true;
    return this.lookUps.lookUp(question);
  }

  async ensure(question: Json): Promise<Json | Unresolved | undefined> {
    this.hasLookedUp = true;
    return this.enforces ? this.lookUps.ensure(question) : undefined;
  }

  #fromStore<Answer>(answer: Promise<Answer>): Promise<Answer> {
    return answer.catch((error: unknown) => {
      this.storeFailed = true;
      throw error;
    });
  }

  #reference<Spec>(resource: Resource): Reference<Spec> | undefined {
    const isOther = resource.key !== this.own.key;
    if (resource.batch.is === 'incomplete' && isOther) this.incomplete.set(resource.key, resource);
    // Its kind's schema checked the spec on the way in, and the caller names that kind.
    const reference = referenceTo(resource) as Reference<Spec> | undefined;
    const isComing = reference?.state === 'idle' && isOther && this.awaitsResuming && mayBeResuming(resource);
    return isComing ? { ...reference, state: 'waiting' } : reference;
  }
}

/** Just after a pause is lifted, a resource's status still says that it is idle. */
function mayBeResuming(resource: Resource): boolean {
  const { status, resolved } = resource;
  const reason = status?.outcome.reason;
  if (reason === 'Observing') return false;
  const wasInstallationPaused = resolved.mode !== 'paused' && (reason === 'Paused' || resolved.unresolved.length > 0);
  return wasInstallationPaused || !isAnswered(resource);
}
