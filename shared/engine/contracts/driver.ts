import type { Json, JsonObject } from '../../json.js';
import type { KindSchema } from '../../manifest/catalogue.js';
import type { Guard, Manifest } from '../../manifest/manifest.js';
import type {
  AssessContext,
  Assessment,
  Content,
  NamedContent,
  Part,
  ScanPage,
  ScanStep,
  ScopeContext,
} from './findings.js';
import type { Grant, Target } from './grant.js';
import type { StoredAlias } from './kind.js';

/**
 * How a cloud call failed. Every failure but `unavailable` and `internal` promises that a write had no effect, so a
 * driver never lets its SDK retry a write.
 */
export const FAILURES = [
  /** The target itself does not exist. A 403 is never this. */
  'missing',
  /** No permission, no credentials, or credentials for another account. */
  'denied',
  /** A stale etag, or a create that found its name taken: read again. */
  'conflict',
  /** The cloud will not take this content. */
  'refused',
  /** Something that the write names does not exist, perhaps only not yet. */
  'notYet',
  /** The target is full; a removal may make room. */
  'quota',
  /** The target is occupied with another operation. */
  'busy',
  'throttled',
  /** A timeout, a 5xx or a broken connection. A write may have landed, or may yet. */
  'unavailable',
  /** An exception that no driver classified: a fault in Holdfast, which time will not mend. */
  'internal',
] as const;
export type Failure = (typeof FAILURES)[number];

/** Its message reaches users as it is: it gives the cause and the fix, and holds no secret. */
export class CloudError extends Error {
  override name = 'CloudError';
  /** The cloud gives this same answer for what it does not know yet. */
  mayBeNew = false;
  /** What the target lies in, where the cloud denies that too, as it would if that did not exist. */
  mayBeGoneWith: string | undefined;
  /** How long the cloud asked its callers to wait, if it said. */
  retryAfterMs: number | undefined;

  /** `suspects` are the keys of the grants that the cloud's answer names, so that a write can go on without them. */
  constructor(
    readonly failure: Failure,
    message: string,
    readonly suspects: readonly string[] = [],
  ) {
    super(message);
  }
}

export interface Call {
  /** Ends the call well inside the lease. */
  signal: AbortSignal;
  /** A UUID, stored before a write and kept when that write is repeated while it is in doubt. */
  requestId: string;
  /** Runs `read` once for the routine checks of a read group. At any other time it simply runs it. */
  shared<Result>(key: string, read: () => Promise<Result>): Promise<Result>;
}

/** A long-running operation. The engine stores it and polls it, in this invocation or a later one. */
export interface Operation {
  operation: Json;
}

export interface LiveGrants {
  grants: Grant[];
  /** Required of drivers that write whole policies. */
  etag?: string | undefined;
  /** What the driver must send back unchanged. Never stored. */
  raw?: unknown;
  /** Each grant is an object, and has its target's key. Those that manifests answer for are left to their own ledgers. */
  areObjects?: boolean;
}

/** `add` may name a key that is live already: its content is to be replaced. `remove` holds live grants. */
export interface GrantWrite {
  add: Grant[];
  remove: Grant[];
}

/** A field whose live value is not the declared one. Users see both values, so a secret's are left out. */
export interface Difference {
  field: string;
  declared?: Json | undefined;
  live?: Json | undefined;
  /** For a list or a document: what only the live one means, and what only the declared one does. */
  items?: { removed: string[]; added: string[] } | undefined;
}

export function describeDifferences(differences: readonly Difference[]): string {
  const show = (value: Json | undefined): string => JSON.stringify(value)?.slice(0, 300) ?? 'unset';
  const describe = ({ field, declared, live }: Difference): string =>
    declared === undefined && live === undefined
      ? `another ${field}`
      : `${field} as ${show(live)}, not ${show(declared)}`;
  return differences.map(describe).join(', and ');
}

interface Driver {
  type: string;
  /** Resolves to true once the operation has succeeded, and throws a CloudError if it failed. */
  poll?(address: Json, operation: Json, call: Call): Promise<boolean>;
  /** Names what takes one operation at a time, if a write here, of that grant if any, occupies such a thing. */
  occupies?(address: Json, grant: Grant | undefined): string | undefined;
}

export interface GrantDriver extends Driver {
  holds: 'grants';
  /**
   * `policy`: one all-or-nothing write, conditional on the etag, carries any number of changes or none, and answers
   * with the stored policy. `each`: a write carries one addition, one removal, or on a target that holds one grant a swap;
   * removing what is absent succeeds.
   */
  writes: 'policy' | 'each';
  /** The target holds one grant at a time. */
  holdsOne?: boolean;
  read(address: Json, call: Call): Promise<LiveGrants>;
  write(address: Json, live: LiveGrants, write: GrantWrite, call: Call): Promise<LiveGrants | Operation | undefined>;
  /** For grants whose content can differ under one key. Also decides whether two declarations agree. */
  differences?(wanted: Grant, live: Grant): Difference[];
  /** The removals that need a person's confirmation, with the reason. Called only before removing. */
  guard?(address: Json, live: LiveGrants, remove: RemovedGrant[], call: Call): Promise<GuardedRemoval[]>;
  /** Judges a grant that nobody declared. It makes no call of its own. Without it, every finding is `low`. */
  assess?(grant: Grant, context: AssessContext): Promise<Assessment>;
  /** Reads the role or the document of a name that `assess` asked about. */
  content?(address: Json, name: string, call: Call): Promise<NamedContent>;
}

export type RemovedGrant = Grant & { isUndeclared?: boolean | undefined };

export interface GuardedRemoval {
  key: string;
  guard: Guard;
  reason: string;
}

export interface LiveObject {
  /** Differs once the object has been deleted and made again, by anyone. */
  uid: string;
  /** What status shows and what other resources resolve. Leave out what changes by itself. */
  outputs: JsonObject;
  /** The fields that `differences` compares. A change here or in `outputs` ends a quiet check. Never stored. */
  state: Json;
  /** Required when a provisional target is read: the target under its lasting name. */
  canonical?: Target | undefined;
  /** Set where the cloud itself shows that Holdfast made it. */
  createdByHoldfast?: boolean | undefined;
}

export interface ObjectDriver extends Driver {
  holds: 'object';
  /** Resolves to undefined when the object is absent. */
  read(address: Json, call: Call): Promise<LiveObject | undefined>;
  /** Compares by meaning. A field that the spec leaves out never differs. */
  differences(spec: Json, live: LiveObject): Difference[];
  /** What a new object would hold, for plans and the history. */
  describe?(spec: Json): Difference[];
  /** Judges these fields of a spec as `GrantDriver.assess` would judge what they give. */
  assess?(address: Json, spec: Json): Content;
  /** Answering with the object saves the wait for reads to catch up. */
  create(address: Json, spec: Json, call: Call): Promise<LiveObject | Operation | undefined>;
  /** What is left to do for an object that Holdfast created. Repeated until it succeeds; may give a note for its status. */
  afterCreate?(address: Json, call: Call): Promise<string | undefined>;
  /** It may fix only some of the differences: the engine reads again and calls it for the rest. */
  update(address: Json, spec: Json, live: LiveObject, call: Call): Promise<Operation | undefined>;
  /** Throws `refused`, naming what is in the way, rather than removing anything foreign. */
  delete(address: Json, live: LiveObject, call: Call): Promise<Operation | undefined>;
  /** The outputs that a create would give, where they can be known beforehand. `plan` resolves references by them. */
  predict?(address: Json, spec: Json): JsonObject | undefined;
  /** The targets that belong to the object, which are watched for as long as it is declared. */
  parts?(target: Target, specs: readonly Json[]): Part[];
}

export interface Alias {
  canonical: string;
  /** Every spelling that the look-up revealed. */
  spellings: string[];
}

/** Looks up many names in one call. Its answer may lack any of them. */
export interface AliasSearch {
  /** The quota that it draws on. */
  api: string;
  pageSize: number;
  canFind(name: string): boolean;
  find(names: readonly string[], call: Call): Promise<Alias[]>;
}

/** Where something lies in the resource hierarchy. */
export interface Place {
  /** Its own spellings. */
  names: string[];
  parent?: string | undefined;
}

export interface ExportOptions {
  namespace?: string | undefined;
  includeServiceAgents: boolean;
  /** Entries of deleted members cannot be declared, so they come back as notes. */
  includeTombstones: boolean;
  /** Whose manifests to write. A family that lacks this one writes its first. */
  dialect?: string | undefined;
  /** Whether an apply would read this kind. What it would skip is exported only if it is asked for by name. */
  reads?(kind: KindSchema): boolean;
  /** Set where the target is a watched scope or lies in one, with the address that it is watched at. Its objects come too. */
  scope?: { address: Json; list: ScopeContext['list'] } | undefined;
}

/** The half of a family that talks to its cloud. Only that family's reconciler and the CLI load it. */
export interface Cloud {
  drivers: (GrantDriver | ObjectDriver)[];
  /** Serves `ResolveContext.alias`. */
  alias?(name: string, call: Call): Promise<Alias>;
  /** Tried before `alias` when many names are wanted. */
  aliasSearch?: AliasSearch | undefined;
  /** Serves `ResolveContext.lookUp`. */
  lookUp?(question: Json, call: Call): Promise<Json>;
  /** Serves `ResolveContext.ensure`. */
  ensure?(question: Json, call: Call): Promise<Json | undefined>;
  /** Lets a plan warn of a role that the cloud would refuse to grant. */
  roles?:
    | { api: string; canLookUp(role: string): boolean; exists(role: string, call: Call): Promise<boolean> }
    | undefined;
  /** Serves guardrails on a subtree. The answer is not stored, since things move. */
  locate?(name: string, call: Call): Promise<Place>;
  /** Lists one page of a watched scope. */
  scan?(address: Json, step: ScanStep, call: Call, alias: StoredAlias): Promise<ScanPage>;
  /** The API, as in `Target.api`, that answers an alias's name or a look-up's question. */
  apiOf?(question: Json): string | undefined;
  /** Throws `denied` when the credentials that these manifests need are missing. Makes no call to a managed API. */
  checkCredentials(manifests: readonly Manifest[], call: Call): Promise<void>;
  /** Manifests for the live grants, or undefined if the text names no target of this family. */
  export(
    target: string,
    options: ExportOptions,
    call: Call,
  ): Promise<{ manifests: Manifest[]; notes: string[] } | undefined>;
}

/** Whether time alone may mend it. */
export function isTransient({ failure }: CloudError): boolean {
  return failure === 'unavailable' || failure === 'throttled' || failure === 'busy' || failure === 'conflict';
}

/** Whether a write that failed this way may have had an effect. */
export function mayHaveLanded({ failure }: CloudError): boolean {
  return failure === 'unavailable' || failure === 'internal';
}
