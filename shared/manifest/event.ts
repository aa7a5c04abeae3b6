import { z } from 'zod';
import { UserError } from '../errors.js';
import { isRecord, tryJson } from '../json.js';
import type { Catalogue } from './catalogue.js';
import { Collection, describePlace, describeProblem, itemsOf } from './collection.js';
import { type Diagnostic, describeDiagnostic, isFault, parseInto, shorten } from './diagnostics.js';
import { checkDocument } from './document.js';
import { LIMITS, pastLimit } from './limits.js';
import { type EventOptions, GUARDS, MAX_REF_LENGTH, type Manifest, type ResourceEvent } from './manifest.js';
import { reasonText, timestamp } from './metadata.js';
import { SyntaxFault } from './syntax.js';
import { parseDocuments, type SourceDocument, spend } from './yaml.js';

const MAX_SENTENCE_LENGTH = 1000;
const SPLIT = 'send it as the parts of a batch';

const eventType = z.enum(['create', 'update', 'delete']);
const part = z.int().min(1, 'count from 1').max(LIMITS.batchParts.max, pastLimit('batchParts', 'send several batches'));

export const setName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,127}$/, 'use 1 to 128 letters, digits, "-", "_" and ".", the first a letter or digit');

const refText = z.string().max(MAX_REF_LENGTH, `use at most ${MAX_REF_LENGTH} characters`);

export const envelopeSchema = z
  .strictObject({
    type: eventType,
    resource: z.unknown().optional(),
    resources: z.array(z.unknown()).optional(),
    time: timestamp.transform(Date.parse).optional(),
    batch: z
      .strictObject({
        id: z.string().regex(/^[\w.:-]{1,128}$/, 'use 1 to 128 letters, digits, "-", "_", "." and ":"'),
        part,
        of: part,
      })
      .refine((batch) => batch.part <= batch.of, '"part" is greater than "of"; count the parts from 1')
      .optional(),
    set: setName.optional(),
    prune: z.boolean().optional(),
    takeOver: z.boolean().optional(),
    confirm: z.array(z.enum(GUARDS)).optional(),
    objects: z.enum(['manage', 'observe']).optional(),
    skipped: z
      .array(z.strictObject({ kind: z.string(), namespace: z.string().optional(), name: z.string() }))
      .optional(),
    actor: z.string().max(256, 'use at most 256 characters').optional(),
    reason: reasonText.optional(),
    ref: refText.optional(),
  })
  .refine(
    ({ resource, resources }) => (resource === undefined) !== (resources === undefined),
    'give either "resource" or "resources"',
  )
  .refine(({ prune, set }) => !prune || set !== undefined, '"prune" needs the "set" to prune; add it')
  .refine(
    ({ prune, type, resources }) => !prune || type !== 'delete' || resources?.length === 0,
    'a delete cannot prune; remove "prune" or, to empty the set, give "resources": []',
  );

const attributesSchema = z.object({ type: eventType.optional(), ref: refText.optional() });

/** Throws UserError for a message that is bad as a whole. */
export function decodeEvent(
  message: { data: string; attributes: Record<string, string> },
  catalogue: Catalogue,
): ResourceEvent {
  if (Buffer.byteLength(message.data) > LIMITS.messageBytes.max) throw refusal(pastLimit('messageBytes', SPLIT));
  const { documents, type: statedType, ...options } = unwrap(parseMessage(message.data), message.attributes);
  const type = statedType === 'delete' ? 'delete' : 'update';
  const items: SourceDocument[] = [];
  for (const item of itemsOfAll(documents)) {
    if (items.push(item) > LIMITS.messageManifests.max) throw refusal(pastLimit('messageManifests', SPLIT));
  }

  const collection = new Collection();
  const invalid: string[] = [];
  for (const [index, item] of items.entries()) {
    const place = item.lineOf([]) === undefined ? `resource ${index + 1}` : undefined;
    const [first, ...more] = collection
      .add(checkDocument(item.value, catalogue, { type }), item, place)
      .filter(isFault);
    if (first) invalid.push(sentence([describeProblem(first), ...more.map(describeDiagnostic)].join(' | ')));
  }
  const warnings = collection.problems.filter((problem) => !isFault(problem)).map(describeProblem);
  const resources = collection.declared.map(({ manifest }) => manifest);
  const skipped = [...(options.skipped ?? []), ...collection.skippedAccess];
  return {
    ...options,
    skipped: skipped.length > 0 ? skipped : undefined,
    type,
    resources,
    invalid,
    warnings: warnings.map(sentence),
  };
}

/** The parts of one batch, each within the limits of a message, with the manifests in their given order. */
export function encodeBatch(
  type: 'create' | 'update' | 'delete',
  manifests: readonly Omit<Manifest, 'spec'>[],
  options: Omit<EventOptions, 'batch'> & { batchId: string },
): { data: string; attributes?: Record<string, string> }[] {
  const { batchId: id, time, ref, ...rest } = options;
  const fields = { type, time: time === undefined ? undefined : new Date(time).toISOString(), ...rest };
  const envelope = (resources: unknown[], part: number, of: number): object => ({
    ...fields,
    batch: { id, part, of },
    resources,
  });
  const largest = envelope([], LIMITS.batchParts.max, LIMITS.batchParts.max);
  parseOrRefuse(envelopeSchema, { ...largest, ref });
  const parts = split(manifests, LIMITS.messageBytes.max - jsonBytes(largest));
  if (parts.length > LIMITS.batchParts.max) throw refusal(pastLimit('batchParts', 'send several batches'));
  return parts.map((resources, index) => ({
    data: JSON.stringify(envelope(resources, index + 1, parts.length)),
    // A pipeline sends one unasked. A deployment of the first release passes over an attribute, and refuses a field.
    ...(ref && { attributes: { ref } }),
  }));
}

function split(manifests: readonly unknown[], roomBytes: number): unknown[][] {
  let current: unknown[] = [];
  let used = 0;
  const parts = [current];
  for (const manifest of manifests) {
    const bytes = jsonBytes(manifest) + ','.length;
    if (bytes > roomBytes) throw refusal(pastLimit('messageBytes', 'split its largest manifest'));
    if (used + bytes > roomBytes || current.length === LIMITS.messageManifests.max) {
      current = [];
      used = 0;
      parts.push(current);
    }
    current.push(manifest);
    used += bytes;
  }
  return parts;
}

const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const sentence = (text: string): string => shorten(text, MAX_SENTENCE_LENGTH);
const refusal = (cause: string): UserError => new UserError(sentence(`The message was refused: ${cause}`));
const unplaced = (value: unknown): SourceDocument => ({ value, lineOf: () => undefined });

function* itemsOfAll(documents: SourceDocument[]): Generator<SourceDocument> {
  for (const document of documents) yield* itemsOf(document);
}

function parseMessage(data: string): SourceDocument[] {
  try {
    // Nearly every message is JSON, which the YAML parser reads far more slowly.
    const json = tryJson(data);
    if (json === undefined) return [...parseDocuments(data, 'message')];
    spend(json, Number.POSITIVE_INFINITY);
    return [unplaced(json)];
  } catch (error) {
    if (!(error instanceof SyntaxFault)) throw error;
    throw refusal([describePlace(error), error.message].filter(Boolean).join(': '));
  }
}

function unwrap(
  documents: SourceDocument[],
  attributes: Record<string, string>,
): EventOptions & { type: z.infer<typeof eventType>; documents: SourceDocument[] } {
  const { type, ref } = parseOrRefuse(attributesSchema, attributes, 'attributes');
  if (!documents.some(({ value }) => typeof value === 'object' && value !== null)) {
    throw refusal('it holds no event and no manifest; send JSON such as {"type": "update", "resource": {…}}');
  }
  const value = documents.length === 1 ? documents[0]?.value : undefined;
  if (!isRecord(value) || 'apiVersion' in value || 'kind' in value) return { type: type ?? 'update', ref, documents };

  const { resource, resources, ...fields } = parseOrRefuse(envelopeSchema, { type, ref, ...value });
  if (type !== undefined && (type === 'delete') !== (fields.type === 'delete')) {
    throw refusal(`its "type" is "${fields.type}" but its attribute says "${type}"; remove one`);
  }
  return { ...fields, documents: [unplaced(resources ?? resource)] };
}

function parseOrRefuse<Output>(schema: z.ZodType<Output>, value: unknown, ...at: string[]): Output {
  const diagnostics: Diagnostic[] = [];
  const parsed = parseInto(diagnostics, schema, value, at);
  if (parsed === undefined) throw refusal(diagnostics.map(describeDiagnostic).join(' | '));
  return parsed;
}
