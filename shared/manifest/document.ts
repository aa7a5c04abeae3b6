import { z } from 'zod';
import { isRecord, type JsonObject, valueAt } from '../json.js';
import { type Catalogue, classOf, type GroupKind, type KindSchema, type UnhandledKinds } from './catalogue.js';
import { asWord, type Diagnostic, fault, isFault, parseInto, quote, warning } from './diagnostics.js';
import { apiVersionOf, findUnhandled, intendedKind, isSkipped } from './kinds.js';
import { LIMITS, pastLimit } from './limits.js';
import {
  describeIdentity,
  groupOf,
  identityOf,
  type Manifest,
  type ResourceEvent,
  type SkippedAccess,
} from './manifest.js';
import { parseMetadata } from './metadata.js';
import { optInName } from './opt-in.js';

export interface DocumentOptions {
  type: ResourceEvent['type'];
  /** For manifests that name none. One that names another is refused. */
  namespace?: string | undefined;
}

/** What became of one document. */
export interface CheckedDocument {
  /** How messages name it, as far as that can be told. */
  subject?: string | undefined;
  diagnostics: Diagnostic[];
  kind?: KindSchema | undefined;
  /** Only if no diagnostic is a fault. */
  manifest?: Manifest | undefined;
  /** `optIn` is what `--kinds` must name to have it read. */
  skipped?: { kind: string; access: boolean; optIn?: string | undefined } | undefined;
  /** Set where the document, or a field of it, declares access that was skipped. */
  skippedAccess?: SkippedAccess | undefined;
}

const LOCAL_CONFIG = 'config.kubernetes.io/local-config';

const header = z.object({ apiVersion: z.string().min(1), kind: z.string().min(1) });
const anything = z.unknown().optional();
const outline = z.strictObject({ ...header.shape, metadata: anything, spec: anything, status: anything });

export function checkDocument(value: unknown, catalogue: Catalogue, options: DocumentOptions): CheckedDocument {
  if (!isRecord(value)) {
    return { diagnostics: [fault([], 'not a manifest; write a mapping with apiVersion, kind and metadata')] };
  }
  const diagnostics: Diagnostic[] = [];
  const metadata = isRecord(value.metadata) ? value.metadata : {};
  if (isLocalConfig(metadata)) return { diagnostics };
  const typeMeta = parseInto(diagnostics, header, value);
  if (!typeMeta) return { diagnostics };
  const { apiVersion } = typeMeta;
  const name = { group: groupOf(apiVersion), kind: typeMeta.kind };
  if (name.kind === 'List') return { diagnostics: [fault(['items'], 'a List needs a list of manifests here; add it')] };

  const kind = catalogue.find(name);
  const checked =
    kind && !isSkipped(catalogue, kind)
      ? checkKnown(value, catalogue, kind, options)
      : checkUnknown(catalogue, name, apiVersion, value.spec);
  checked.subject ??= `${asWord(name.kind)}${typeof metadata.name === 'string' ? ` ${asWord(metadata.name)}` : ''}`;
  if (checked.skipsAccess) checked.skippedAccess = skippedAccess(name, metadata, options);
  return checked;
}

type Checked = CheckedDocument & { skipsAccess?: boolean };

function skippedAccess(
  { kind }: GroupKind,
  { name, namespace }: Record<string, unknown>,
  options: DocumentOptions,
): SkippedAccess | undefined {
  if (typeof name !== 'string') return undefined;
  return { kind: asWord(kind), name, namespace: typeof namespace === 'string' ? namespace : options.namespace };
}

function checkKnown(
  value: Record<string, unknown>,
  catalogue: Catalogue,
  kind: KindSchema,
  options: DocumentOptions,
): Checked {
  const diagnostics: Diagnostic[] = [];
  const unread = catalogue.unread?.has(kind) ? kind.optInField : undefined;
  const manifest = parseManifest(diagnostics, withoutField(value, unread), kind, options);
  if (!manifest || diagnostics.some(isFault)) return { diagnostics, kind };
  const path = kind.optInField ? unread && [unread] : findUnhandled(catalogue, kind)?.access;
  const optIn = unread && optInName(catalogue, kind);
  const skipped = options.type === 'update' ? skippedAccessField(path, value.spec, optIn) : [];
  const subject = describeIdentity(identityOf(manifest));
  return { subject, diagnostics: [...diagnostics, ...skipped], kind, manifest, skipsAccess: skipped.length > 0 };
}

function withoutField(document: Record<string, unknown>, field: string | undefined): Record<string, unknown> {
  const { spec } = document;
  return field !== undefined && isRecord(spec) ? { ...document, spec: { ...spec, [field]: null } } : document;
}

function isLocalConfig({ annotations }: Record<string, unknown>): boolean {
  const local = isRecord(annotations) ? annotations[LOCAL_CONFIG] : undefined;
  return local !== undefined && String(local) !== 'false';
}

/** A kind that Holdfast does not read is skipped, unless it is a misspelling of one that it does. */
function checkUnknown(catalogue: Catalogue, name: GroupKind, apiVersion: string, spec: unknown): Checked {
  const unhandled = findUnhandled(catalogue, name);
  const unread = catalogue.find(name);
  const meant = unhandled || unread ? undefined : intendedKind(catalogue, name, spec);
  if (!meant) {
    const access = unhandled ? (unhandled.access ?? true) === true : unread?.class === 'grant';
    const optIn = unread && optInName(catalogue, unread);
    const diagnostics = skippedAccessField(unhandled?.access, spec, optIn);
    return {
      diagnostics,
      skipped: { kind: asWord(name.kind), access, optIn },
      skipsAccess: access || diagnostics.length > 0,
    };
  }
  const diagnostics: Diagnostic[] = [];
  if (meant.kind !== name.kind) diagnostics.push(fault(['kind'], `unknown kind; did you mean "${meant.kind}"?`));
  if (meant.group !== name.group) diagnostics.push(wrongApiVersion(apiVersion, meant));
  return { diagnostics };
}

function skippedAccessField(
  path: UnhandledKinds['access'] | '',
  spec: unknown,
  optIn: string | undefined,
): Diagnostic[] {
  if (!Array.isArray(path) || !valueAt(spec, path)) return [];
  return [warning(['spec', ...path], notEnforced('access', optIn))];
}

export function notEnforced(what: string, optIn: string | undefined): string {
  if (!optIn) return `skipped: Holdfast does not enforce this ${what}; keep its present controller`;
  return `skipped: Holdfast does not enforce this ${what} unless asked; keep its present controller, or take it over with --kinds ${optIn} (or HOLDFAST_KINDS)`;
}

function wrongApiVersion(apiVersion: string, kind: KindSchema): Diagnostic {
  return fault(['apiVersion'], `${quote(apiVersion)} has no ${kind.kind}; did you mean "${apiVersionOf(kind)}"?`);
}

function parseManifest(
  diagnostics: Diagnostic[],
  value: Record<string, unknown>,
  kind: KindSchema,
  { type, namespace }: DocumentOptions,
): Manifest | undefined {
  const apiVersion = String(value.apiVersion);
  parseInto(diagnostics, outline, value);
  if (type === 'update' && !kind.versions.some((version) => apiVersionOf(kind, version) === apiVersion)) {
    diagnostics.push(wrongApiVersion(apiVersion, kind));
  }
  // A delete need not carry the field, and may still say what becomes of the access.
  const declaresAccess = kind.optInField && (type === 'delete' || classOf(kind, value.spec) === 'grant');
  const asDeclared: KindSchema = declaresAccess
    ? { ...kind, class: 'grant', annotations: kind.optInAnnotations }
    : kind;
  const metadata = parseMetadata(diagnostics, value.metadata, asDeclared, namespace);
  const specSchema = type === 'update' ? kind.spec : kind.deletionSpec;
  const spec = specSchema ? parseInto(diagnostics, specSchema, withoutNulls(value.spec ?? {}), ['spec']) : {};
  const status = type === 'update' ? parseStatus(diagnostics, kind, value.status) : undefined;
  if (!metadata || diagnostics.some(isFault)) return undefined;

  const manifest: Manifest = { apiVersion, kind: kind.kind, metadata, spec };
  if (status) manifest.status = status;
  if (Buffer.byteLength(JSON.stringify(manifest)) > LIMITS.manifestBytes.max) {
    diagnostics.push(fault([], pastLimit('manifestBytes', 'split it into several manifests')));
  } else if (type === 'update') {
    diagnostics.push(...(kind.check?.(manifest) ?? []), ...checkDeletionTimestamp(value));
  }
  return manifest;
}

/** Undefined unless the kind keeps something of it. */
function parseStatus(
  diagnostics: Diagnostic[],
  { inheritedStatus }: KindSchema,
  value: unknown,
): JsonObject | undefined {
  if (!inheritedStatus || !value) return undefined;
  const status = parseInto(diagnostics, inheritedStatus, withoutNulls(value), ['status']);
  return status && Object.values(status).some((field) => field !== undefined) ? status : undefined;
}

function checkDeletionTimestamp(document: unknown): Diagnostic[] {
  const path = ['metadata', 'deletionTimestamp'];
  if (!valueAt(document, path)) return [];
  return [warning(path, 'its cluster was deleting it; remove the manifest unless it should be declared again')];
}

/** Kubernetes takes a field with no value as absent. */
function withoutNulls(value: unknown): unknown {
  if (!holdsNull(value)) return value;
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(fields.map(([name, field]) => [name, withoutNulls(field)]));
}

const holdsNull = (value: unknown): boolean =>
  value === null || (typeof value === 'object' && Object.values(value).some(holdsNull));
