import { once, unique } from '../../collections.js';
import { targetKey } from '../../engine/contracts/grant.js';
import { statedPolicy } from '../../engine/contracts/kind.js';
import type { Runtime } from '../../engine/contracts/runtime.js';
import { originOf } from '../../engine/records/common.js';
import type { LiveGrant } from '../../engine/records/ledger-diff.js';
import {
  type Claim,
  nameOf,
  RESOURCE_TAGS,
  type Resource,
  reasonOf,
  resources,
} from '../../engine/records/resource.js';
import type { OnCorrupt } from '../../engine/records/table.js';
import { describeIdentity, expiryOf, identityOf, type Origin } from '../../manifest/manifest.js';

/** What a report needs of a stored resource. */
export interface Declaration extends Pick<Resource, 'manifest' | 'createdAt'> {
  name: string;
  origin: Origin;
  expiresAt: number;
  /** How many grants it declares, where deleting it would revoke those and do nothing else. */
  onlyGrants: number | undefined;
}

export interface Declared {
  declared: boolean;
  resources: string[];
  origin?: Origin;
  expiresAt?: number | undefined;
}

/** Which manifests declare which grants. */
export class Declarations {
  readonly byKey = new Map<string, Declaration>();
  /** Those that may need a person. */
  readonly unready: Resource[] = [];
  readonly #byGrant = new Map<string, Map<string, Declaration[]>>();

  static async read(runtime: Runtime, onCorrupt: OnCorrupt): Promise<Declarations> {
    const all = new Declarations();
    for await (const page of resources.pages(runtime.store, { tags: [RESOURCE_TAGS.present] }, onCorrupt))
      for (const { value } of page) all.#add(value, runtime);
    return all;
  }

  #add(resource: Resource, { registry }: Runtime): void {
    const { key, manifest, createdAt, request, status, generation } = resource;
    const claims = resource.claims.filter(({ withdrawal }) => !withdrawal);
    const kind = registry.find(identityOf(manifest));
    const isOnlyGrants =
      kind &&
      statedPolicy(kind, manifest) !== 'abandon' &&
      claims.every(({ grants, exclusive }) => grants && !exclusive);
    const declaration: Declaration = {
      manifest: { ...manifest, spec: undefined },
      createdAt,
      name: nameOf(resource),
      origin: originOf(request),
      expiresAt: expiryOf(manifest) ?? Infinity,
      onlyGrants: isOnlyGrants && status?.outcome.state === 'ready' ? countGrants(claims) : undefined,
    };
    this.byKey.set(key, declaration);
    if (status?.generation !== generation || status.outcome.state !== 'ready') this.unready.push(resource);
    // Most grants have one manifest, and share this list.
    const alone = [declaration];
    for (const { target, grants = [] } of claims) {
      const onTarget = once(this.#byGrant, targetKey(target), () => new Map<string, Declaration[]>());
      for (const { grant } of grants) onTarget.set(grant.key, onTarget.get(grant.key)?.concat(alone) ?? alone);
    }
  }

  now(target: string, live: LiveGrant, now: number): Declared {
    const { entry } = live;
    const own = this.#claiming(target, live);
    const resources = own[0] ? namesOf(own) : (entry?.owners.map(nameOfKey) ?? []);
    const end = own[0] && Math.max(...own.map(({ expiresAt }) => expiresAt));
    return { declared: (end ?? -Infinity) > now, resources, origin: originFor(live, own), expiresAt: end };
  }

  /** How a grant was declared at a past moment. Its entry says so; one that was only observed has none, so today's manifests do. */
  at(target: string, live: LiveGrant, at: number): Declared {
    if (!live.entry) {
      const own = this.#claiming(target, live).filter(({ createdAt }) => createdAt <= at);
      return { declared: true, resources: namesOf(own), origin: originFor(live, own) };
    }
    const { owners, expiresAt, reason: stated, origin: { actor, reason, ref } = {} } = live.entry;
    const origin = { actor, ref, reason: unique([stated, reason].filter(Boolean)).join('; ') || undefined };
    return { declared: (expiresAt ?? Infinity) > at, resources: owners.map(nameOfKey), origin, expiresAt };
  }

  #claiming(target: string, { grant, entry }: LiveGrant): Declaration[] {
    return this.#byGrant.get(target)?.get(entry?.key ?? grant.key) ?? [];
  }
}

function countGrants(claims: readonly Claim[]): number {
  return new Set(claims.flatMap(({ target, grants = [] }) => grants.map(({ grant }) => `${target.name} ${grant.key}`)))
    .size;
}

function namesOf(own: readonly Declaration[]): string[] {
  return unique(own.map(({ name }) => name));
}

/** Until Holdfast answers for a grant, its origin is the last change of its first manifest. */
function originFor({ entry }: LiveGrant, own: readonly Declaration[]): Origin {
  const { actor, reason, ref } = (entry ? entry.origin : own[0]?.origin) ?? {};
  return { actor, reason: reasonOf(own, reason), ref };
}

function nameOfKey(key: string): string {
  const [, kind = '', namespace, ...name] = key.split('/');
  return describeIdentity({ kind, namespace: namespace || undefined, name: name.join('/') });
}
