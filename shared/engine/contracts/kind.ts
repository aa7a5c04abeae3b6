import type { Json, JsonObject } from '../../json.js';
import type { KindSchema, UnhandledKinds } from '../../manifest/catalogue.js';
import { ANNOTATIONS, annotation, type Identity, type Manifest } from '../../manifest/manifest.js';
import type { Alias } from './driver.js';
import type { Scope, ScopeContext } from './findings.js';
import type { Grant, GrantPattern, Target } from './grant.js';
import type { Outcome, State, Unresolved } from './outcome.js';

/** Another stored resource, as a reference sees it. */
export interface Reference<Spec = unknown> {
  manifest: Manifest<Spec>;
  /** Its delete has been stored and has not finished. */
  deleting: boolean;
  /** An object's outputs, for as long as it is known to exist. */
  outputs?: JsonObject | undefined;
  /** `waiting` until its current spec has been reconciled. An object with outputs is always `ready`. */
  state: State;
  /** The keys of the targets that it claims. */
  targets: string[];
}

/** What a kind may ask while resolving. Whatever it reads is watched: a change there resolves it again. */
export interface ResolveContext {
  get<Spec = unknown>(identity: Identity): Promise<Reference<Spec> | undefined>;
  /** As `get`, with upstream's message where the resource is absent, being deleted or not ready. */
  need<Spec = unknown>(identity: Identity): Promise<Reference<Spec> | Unresolved>;
  /** Every resource of a kind that is not being deleted, sorted by namespace and name. It may leave out any that lacks one of `labels`. */
  list<Spec = unknown>(
    group: string,
    kind: string,
    labels?: Record<string, string>,
  ): Promise<readonly Reference<Spec>[]>;
  /** Looks a name up once, ever, and stores the answer under each name that it reveals. */
  alias(name: string): Promise<Alias | Unresolved>;
  /** Asks the cloud, once for all the resources being resolved together. The answer is not stored. */
  lookUp(question: Json): Promise<Json | Unresolved>;
  /** A look-up that creates what it asks about. Undefined where nothing may be created: in a plan and in observe mode. */
  ensure(question: Json): Promise<Json | Unresolved | undefined>;
  /** Its grants are to be made, if only by a plan's pretended writes. */
  enforces: boolean;
  /** Its own object's outputs. Unlike a `get` of itself, reading these watches nothing. */
  readonly outputs: JsonObject | undefined;
  /** What the last resolution returned as `memo`. A delete clears it. */
  memo: Json | undefined;
}

export interface GrantDraft {
  /** Names the declaration within its manifest. While it does not resolve, the grant last resolved there is kept. */
  slot: string;
  grant: Grant | Unresolved;
  /** What the manifest alone says of a grant that does not resolve. The more it says, the fewer removals wait for it. */
  known?: GrantPattern | undefined;
  /** The grant is known, and stays if it is in place, but must not be made: not yet or, if this is `ready`, not again. */
  notBefore?: Outcome | undefined;
  /** The target keys of objects that it needs. See `ClaimDraft.uses`. */
  uses?: string[] | undefined;
  /** On a target that holds one grant, it may displace a foreign grant. */
  replaceExisting?: boolean | undefined;
}

/** What one manifest wants of one target: grants on it, or the object itself. */
export interface ClaimDraft {
  /** The driver's type, known even when the target is not. */
  type: string;
  /** The reference to the target, as text. While it does not resolve, the target last resolved there is kept. */
  slot: string;
  target: Target | Unresolved;
  /** How the name of a target that does not resolve will end, as far as the manifest alone says. */
  targetEndsWith?: string | undefined;
  grants?: GrantDraft[] | undefined;
  /** An object's desired fields. While they do not resolve, the last ones are kept. */
  spec?: Json | Unresolved | undefined;
  /** Grants that an exported status says were applied. They seed the ledger on first sight. */
  inherited?: Grant[] | undefined;
  /**
   * Target keys of objects, and resource keys of pointers, that must outlive this claim. Where such an object is
   * declared, a cloud that does not know it yet is waited for. It need not be declared. The key of a target that holds
   * grants keeps withdrawals there waiting while this claim is itself being withdrawn.
   */
  uses?: string[] | undefined;
  /** Target keys of objects that are waited for like those in `uses`, but that may be deleted first. */
  waitsFor?: string[] | undefined;
  /**
   * Only declared grants may be there: on the whole target, or among the holders of some roles. A kind that finds its
   * targets as it goes can say of a new claim whether what is there `mayGo`, in place of its batch's confirmation.
   */
  exclusive?: 'target' | { roles: string[]; mayGo?: boolean | undefined } | undefined;
  /** Each defaults to true. `revokeOnEdit: false` abandons what an edit withdraws. */
  may?: { create?: boolean; update?: boolean; revokeOnEdit?: boolean } | undefined;
  /** Zero means no periodic check. */
  intervalSeconds?: number | undefined;
}

export interface Resolution {
  /** The first claim is the resource's own, and supplies its outputs. Any other object is a by-product, such as a secret. */
  claims: ClaimDraft[];
  /** Choices to remember, such as the manifest that a selector picked. */
  memo?: Json | undefined;
  /** Worth telling, though nothing is wrong. */
  notes?: string[] | undefined;
  /** Resolve again after this long, because a look-up's answer can change. */
  refreshSeconds?: number | undefined;
}

/** All that a kind needs to render its upstream status. */
export interface StatusInput<Spec = unknown> {
  manifest: Manifest<Spec>;
  outcome: Outcome;
  deleting: boolean;
  /** RFC 3339. */
  lastTransitionTime: string;
  /** Absent until a first spec has been reconciled. */
  observedGeneration: number | undefined;
  outputs: JsonObject | undefined;
  /** The grants that Holdfast holds in place for this resource. */
  applied: Grant[];
  /** Every grant on its target, as last seen. */
  live: Grant[];
}

/** Everything about one kind that needs no SDK. */
export interface Kind<Spec = unknown> extends KindSchema<Spec> {
  /** Other resources may read this grant kind. Objects and pointers always can be read. */
  referable?: boolean;
  /** Its claims follow the live state, so a sync or an audit entry has it resolved again. */
  followsCloud?: boolean | undefined;
  /**
   * The normalised value of each field that may not change, by its path. `outputs` are the stored object's, and
   * stand in for a server-made id that the manifest leaves out.
   */
  immutable?(manifest: Manifest<Spec>, outputs?: JsonObject): Record<string, unknown>;
  /** What to store for an update: `manifest`, with what `stored` knew of a server-made id. */
  carryOver?(stored: Manifest<Spec>, manifest: Manifest<Spec>): Manifest<Spec>;
  /** Upstream's deletion policy, if the manifest states one. It is also given deletes, with their reduced spec. */
  deletionPolicy?(manifest: Manifest<unknown>): 'delete' | 'abandon' | undefined;
  /** Whether upstream's own way of pausing is on. */
  paused?(manifest: Manifest<Spec>): boolean;
  /** Upstream's own settings that decide what is later changed or removed, in words, by name. */
  settings?(manifest: Manifest<Spec>): Record<string, string>;
  /** Absent on pointers, but for those with an `optInField`. It does not throw for anything that a user can cause. */
  resolve?(manifest: Manifest<Spec>, context: ResolveContext): Promise<Resolution>;
  status(input: StatusInput<Spec>): JsonObject;
}

/** Holdfast's own annotation outranks upstream's policy. */
export function statedPolicy(kind: Kind, manifest: Manifest): string | undefined {
  return annotation(manifest, ANNOTATIONS.deletionPolicy) ?? kind.deletionPolicy?.(manifest);
}

/** What an audit entry suggests. It never says what to write. */
export interface AuditHint {
  /** The keys of targets that may have changed. Those that are not managed are passed over. */
  targets: string[];
  /** Also every target with a claim that uses one of these keys, for entries that name only the thing used. */
  usersOf?: string[] | undefined;
  /** Resources of a kind that `followsCloud` are resolved again if they use one of these keys. */
  resolves?: string[] | undefined;
  /** The entry's own id, the same on a redelivery. */
  id: string;
  /** In milliseconds. */
  time: number;
  /** Who did it, as people would name them. */
  actor?: string | undefined;
  /** The caller as `Family.principal` folds it, to recognise Holdfast's own writes. */
  principal?: string | undefined;
  /** The keys of the grants that the entry says were added or removed. They only pick the actor for the history. */
  grants?: string[] | undefined;
  /** The entry is from the start of a long-running operation, so its second read is left until that should be over. */
  begun?: boolean | undefined;
  /** What its targets lie in: a scope's name, or the key of a target in that scope. If that is watched, so are they. */
  within?: string | undefined;
  /** Something came into the hierarchy or moved in it, so the family's scopes are scanned again. */
  rescans?: boolean | undefined;
  /** The roles or documents that may have changed, as `AssessContext.content` names them. */
  contents?: string[] | undefined;
}

export type StoredAlias = (name: string) => Promise<Alias | undefined>;

/** What a family's targets lie in and are deleted with, such as projects. Holdfast does not create these. */
export interface Containers {
  /** Its name, which `Cloud.alias` takes. */
  of(target: Target): string | undefined;
  /** The kind of pointer that declares one, and the name that such a pointer gives. */
  kind: Pick<Identity, 'group' | 'kind'>;
  declaredBy(pointer: Manifest): string;
}

/** What a person asks of `holdfast grant`, as typed. */
export interface TemporaryGrant {
  member: string;
  role: string;
  on?: string | undefined;
  /** RFC 3339. */
  until: string;
  providerConfig?: string | undefined;
}

/** The manifest of a temporary grant, short of its name and its expiry. */
export interface TemporaryManifest extends Omit<Manifest, 'metadata'> {
  annotations?: Record<string, string> | undefined;
  /** The cloud itself ends it. */
  hasCondition: boolean;
  /** What to apply instead, if this one is refused with such a message. */
  otherwise?: { when: RegExp; use: TemporaryManifest } | undefined;
}

export type StoredManifests = (kind: Pick<Identity, 'group' | 'kind'>) => Promise<Manifest[]>;

/** The half of a family that needs no SDK, which the ingress functions load too. */
export interface Family {
  name: string;
  kinds: Kind[];
  /** Kinds of its upstream, and of other controllers of the same access, that Holdfast skips. */
  unhandledKinds?: UnhandledKinds[];
  /** Folds a member so that all its spellings are equal, or gives undefined if it is none of this family's. */
  principal?(member: string): string | undefined;
  /** The canonical names that a target typed by a person may stand for; none if it is not this family's. */
  targetNames(text: string, alias: StoredAlias): Promise<string[]>;
  containers?: Containers;
  /** For one of its principals. It throws UserError for a role or a target that does not fit. */
  temporary?(request: TemporaryGrant, stored: StoredManifests): Promise<TemporaryManifest | undefined>;
  /** The scope that a person typed; undefined if it is not this family's. */
  scope?(text: string, context: ScopeContext): Promise<Scope | undefined>;
  /** The target of a key that an audit entry gave, in the scope of that address, and the listing that would show it. */
  targetIn?(
    scope: Json,
    key: string,
  ): { target: Target; listing: string; declaredWith?: string | undefined } | undefined;
  /** For a folded member that is itself a target, as an AWS user is: where its own access is held. */
  ownTargets?(principal: string): Pick<AuditHint, 'within' | 'targets'> | undefined;
  /** Access that a watch of this family does not show, such as through a directory's groups. */
  unseen?: string[];
  /** Undefined where the entry is not about this family. */
  audit(entry: unknown, alias: StoredAlias): Promise<AuditHint | { ignored: string } | undefined>;
}
