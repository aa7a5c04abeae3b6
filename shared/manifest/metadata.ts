import { z } from 'zod';
import type { KindSchema } from './catalogue.js';
import { type Diagnostic, fault, nearest, parseInto, warning } from './diagnostics.js';
import { ANNOTATIONS, type Metadata, MODES } from './manifest.js';

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';

const resourceName = z
  .string()
  .max(253, { error: 'use at most 253 characters', abort: true })
  .regex(
    new RegExp(`^${LABEL}(?:\\.${LABEL})*$`),
    'not a valid name; use lower-case letters, digits, "-" and ".", and start and end with a letter or digit',
  );

const namespaceName = z
  .string()
  .max(63, { error: 'use at most 63 characters', abort: true })
  .regex(
    new RegExp(`^${LABEL}$`),
    'not a valid namespace; use lower-case letters, digits and "-", and start and end with a letter or digit',
  );

export const timestamp = z.iso.datetime({
  offset: true,
  error: 'write an RFC 3339 time with its zone, such as "2030-01-31T17:00:00Z"',
});

export const reasonText = z.string().max(500, 'use at most 500 characters');

const SERVER_FIELDS = [
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'managedFields',
  'resourceVersion',
  'selfLink',
  'uid',
];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const texts = z.record(z.string(), z.string());

export const metadataSchema = z.strictObject({
  ...Object.fromEntries(SERVER_FIELDS.map((field) => [field, z.unknown().optional()])),
  name: resourceName,
  namespace: namespaceName.nullish(),
  labels: texts.nullish(),
  annotations: texts.nullish(),
  ownerReferences: z.array(z.object({ uid: z.string(), controller: z.boolean().optional() })).nullish(),
});

const flag = z.enum(['true', 'false'], 'write "true" or "false", in quotes');

/** `on` lists the classes of kind that may carry it. Tools that annotate a whole folder reach pointers too. */
export const OWN_ANNOTATIONS: Record<string, { value: z.ZodType; on: KindSchema['class'][] }> = {
  [ANNOTATIONS.mode]: { value: z.enum(MODES), on: ['grant', 'object', 'pointer'] },
  [ANNOTATIONS.deletionPolicy]: { value: z.enum(['delete', 'abandon']), on: ['grant', 'object', 'pointer'] },
  [ANNOTATIONS.adopt]: { value: flag, on: ['grant'] },
  [ANNOTATIONS.awsAccount]: {
    value: z.string().regex(/^\d{12}$/, 'write twelve digits, in quotes'),
    on: ['grant', 'object'],
  },
  [ANNOTATIONS.deleteAdopted]: { value: flag, on: ['object'] },
  [ANNOTATIONS.exclusive]: { value: z.enum(['roles', 'target']), on: ['grant', 'object'] },
  [ANNOTATIONS.expiresAt]: { value: timestamp, on: ['grant'] },
  [ANNOTATIONS.reason]: { value: reasonText, on: ['grant', 'object', 'pointer'] },
  [ANNOTATIONS.replaceExisting]: { value: flag, on: ['grant'] },
};
const OWN_NAMES = Object.keys(OWN_ANNOTATIONS);

const isNamespace = ({ group, kind }: KindSchema): boolean => group === '' && kind === 'Namespace';

/** Drops what a cluster added. `namespace` is the one that the caller asked for, if any. */
export function parseMetadata(
  diagnostics: Diagnostic[],
  value: unknown,
  kind: KindSchema,
  namespace: string | undefined,
): Metadata | undefined {
  const parsed = parseInto(diagnostics, metadataSchema, value, ['metadata']);
  if (!parsed) return undefined;
  const metadata: Metadata = { name: parsed.name };
  if (kind.namespaced) metadata.namespace = parsed.namespace ?? namespace ?? 'default';
  if (parsed.labels && Object.keys(parsed.labels).length > 0) metadata.labels = parsed.labels;
  const annotations = Object.entries(parsed.annotations ?? {}).filter(([name]) => name !== LAST_APPLIED);
  if (annotations.length > 0) metadata.annotations = Object.fromEntries(annotations);
  if (parsed.ownerReferences?.length) metadata.ownerReferences = parsed.ownerReferences;

  if (isNamespace(kind)) parseInto(diagnostics, namespaceName, parsed.name, ['metadata', 'name']);
  if (kind.namespaced && namespace !== undefined && metadata.namespace !== namespace) {
    const message = `it is "${metadata.namespace}" but -n says "${namespace}"; make them agree, or leave out -n`;
    diagnostics.push(fault(['metadata', 'namespace'], message));
  }
  checkAnnotations(diagnostics, kind, metadata);
  return metadata;
}

function checkAnnotations(
  diagnostics: Diagnostic[],
  kind: KindSchema,
  { labels = {}, annotations = {} }: Metadata,
): void {
  const upstream = Object.keys(kind.annotations?.shape ?? {});
  const absent = upstream.filter((name) => !(name in annotations));
  for (const label of Object.keys(labels).filter((name) => [...OWN_NAMES, ...absent].includes(name))) {
    diagnostics.push(fault(['metadata', 'labels', label], 'this is an annotation; move it to metadata.annotations'));
  }
  for (const [name, text] of Object.entries(annotations)) {
    // Passing over a misspelt deletion policy or external name would delete, or grant to, the wrong thing.
    const meant = upstream.includes(name) ? undefined : nearest(name, absent);
    if (meant)
      diagnostics.push(fault(['metadata', 'annotations', name], `unknown annotation; did you mean "${meant}"?`));
    else checkOwnAnnotation(diagnostics, kind, name, text);
  }
  if (kind.annotations) parseInto(diagnostics, kind.annotations, annotations, ['metadata', 'annotations']);
}

/** Passing over it would leave access in place that its author takes for removed. */
function checkExclusive(kind: KindSchema, path: readonly string[], text: string): Diagnostic[] {
  if (kind.exclusive?.some((each) => each === text)) return [];
  const fix = kind.exclusive ? `write "${kind.exclusive.join('" or "')}"` : 'remove it';
  return [fault([...path], `${kind.kind} does not take "${text}"; ${fix}`)];
}

function checkUnknown(path: string[], name: string): Diagnostic[] {
  const isOwn = /^holdfast\//i.test(name);
  const meant = nearest(name.replace(/^holdfast[^/]*\//i, 'holdfast/'), OWN_NAMES, 3);
  if (!meant) return isOwn ? [fault(path, `unknown annotation; use ${OWN_NAMES.join(', ')}`)] : [];
  // A reason changes no access, and one under another prefix may be another tool's.
  const report = meant === ANNOTATIONS.reason && !isOwn ? warning : fault;
  return [report(path, `unknown annotation; did you mean "${meant}"?`)];
}

function checkOwnAnnotation(diagnostics: Diagnostic[], kind: KindSchema, name: string, text: string): void {
  const path = ['metadata', 'annotations', name];
  const rule = OWN_NAMES.includes(name) ? OWN_ANNOTATIONS[name] : undefined;
  if (!rule) {
    diagnostics.push(...checkUnknown(path, name));
  } else if (!rule.on.includes(kind.class)) {
    diagnostics.push(
      fault(path, `it applies only to ${rule.on.join(' and ')} kinds, and ${kind.kind} is not one; remove it`),
    );
  } else {
    const value = parseInto(diagnostics, rule.value, text, path);
    if (name === ANNOTATIONS.exclusive && value) diagnostics.push(...checkExclusive(kind, path, text));
    if (kind.class === 'pointer' && name !== ANNOTATIONS.reason && !(isNamespace(kind) && name === ANNOTATIONS.mode)) {
      diagnostics.push(
        warning(path, `it has no effect on a ${kind.kind}; put it on the grants and objects themselves`),
      );
    }
  }
}
