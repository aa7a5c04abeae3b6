import type { z } from 'zod';
import { digest, isRecord } from '../json.js';
import type { Catalogue, KindSchema } from './catalogue.js';
import { jsonSchemaOf } from './diagnostics.js';
import { envelopeSchema } from './event.js';
import { apiVersionOf } from './kinds.js';
import { metadataSchema, OWN_ANNOTATIONS } from './metadata.js';

const DRAFT = 'http://json-schema.org/draft-07/schema#';

function embedded(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  const { $schema: _, ...rest } = jsonSchemaOf(schema);
  return rest;
}

function annotationsOf(kind: KindSchema): object {
  const own = Object.entries(OWN_ANNOTATIONS).filter(([, { on }]) => on.includes(kind.class));
  const upstream = kind.annotations && embedded(kind.annotations).properties;
  return {
    properties: { ...Object.fromEntries(own.map(([name, { value }]) => [name, embedded(value)])), ...upstream },
  };
}

function ruleFor(kind: KindSchema): object {
  const versions = kind.versions.map((version) => apiVersionOf(kind, version));
  const annotations = kind.class === 'pointer' ? {} : { properties: { annotations: annotationsOf(kind) } };
  return {
    if: {
      required: ['apiVersion', 'kind'],
      properties: { apiVersion: { enum: versions }, kind: { const: kind.kind } },
    },
    // biome-ignore lint/suspicious/noThenProperty: JSON Schema's keyword
    then: {
      required: kind.spec.safeParse({}).success ? ['metadata'] : ['metadata', 'spec'],
      additionalProperties: false,
      properties: {
        apiVersion: {},
        kind: {},
        metadata: { allOf: [{ $ref: '#/definitions/metadata' }], ...annotations },
        spec: embedded(kind.spec),
        status: {},
      },
    },
  };
}

/** Shorter ones are as well written out as referred to. */
const MIN_SHARED_LENGTH = 150;

/** Kinds have most of their fields in common, so each long field schema moves to `definitions`, where it stands once. */
function sharingFields(value: unknown, definitions: Record<string, unknown>): unknown {
  if (Array.isArray(value)) return value.map((item) => sharingFields(item, definitions));
  if (!isRecord(value)) return value;
  const shared = ([name, field]: [string, unknown]): [string, unknown] => {
    const schema = sharingFields(field, definitions);
    if (JSON.stringify(schema).length < MIN_SHARED_LENGTH) return [name, schema];
    const id = `${name.replace(/\W/g, '-')}-${digest(schema).slice(0, 8)}`;
    definitions[id] = schema;
    return [name, { $ref: `#/definitions/${id}` }];
  };
  return Object.fromEntries(
    Object.entries(value).map(([keyword, inner]) => [
      keyword,
      keyword === 'properties' && isRecord(inner)
        ? Object.fromEntries(Object.entries(inner).map(shared))
        : sharingFields(inner, definitions),
    ]),
  );
}

/** One schema for any document. Other kinds pass, since Holdfast shares its files with them. */
export function manifestJsonSchema({ kinds }: Catalogue): object {
  const definitions = { metadata: embedded(metadataSchema) };
  const rules = sharingFields(kinds.map(ruleFor), definitions);
  return {
    $schema: DRAFT,
    title: 'Holdfast manifest',
    type: 'object',
    required: ['apiVersion', 'kind'],
    properties: {
      apiVersion: { type: 'string', examples: [...new Set(kinds.map((kind) => apiVersionOf(kind)))] },
      kind: { type: 'string', examples: kinds.map(({ kind }) => kind) },
    },
    definitions,
    allOf: rules,
  };
}

export function eventJsonSchema(): object {
  return { $schema: DRAFT, title: 'Holdfast event', ...embedded(envelopeSchema) };
}
