import { z } from 'zod';
import type { Reference, ResolveContext } from '../../engine/contracts/kind.js';
import { Unresolved } from '../../engine/contracts/outcome.js';
import { digest } from '../../json.js';
import type { GroupKind } from '../../manifest/catalogue.js';
import type { Manifest, Metadata } from '../../manifest/manifest.js';
import type { Dialect } from './dialect.js';
import { type Parameters, type Section, sectionWith } from './parameters.js';

export const referencePolicy = z.strictObject({
  resolution: z.enum(['Required', 'Optional']).optional(),
  resolve: z.enum(['IfNotPresent', 'Always']).optional(),
});

export const reference = z.strictObject({ name: z.string().min(1), policy: referencePolicy.optional() });

const selector = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchControllerRef: z.boolean().optional(),
  policy: referencePolicy.optional(),
});

const namespacedReference = reference.extend({ namespace: z.string().optional() });
const namespacedSelector = selector.extend({ namespace: z.string().optional() });
type Ref = z.infer<typeof namespacedReference>;
type Selector = z.infer<typeof namespacedSelector>;

function schemasOf(dialect: Dialect): { ref: z.ZodType<Ref>; selector: z.ZodType<Selector> } {
  return dialect === 'upbound-namespaced'
    ? { ref: namespacedReference, selector: namespacedSelector }
    : { ref: reference, selector };
}

/** The three ways to give one value, such as `userName`, `userNameRef` and `userNameSelector`. */
export function referenceFields(dialect: Dialect, name: string): z.ZodRawShape {
  const { ref, selector } = schemasOf(dialect);
  return { [name]: z.string().optional(), [`${name}Ref`]: ref.optional(), [`${name}Selector`]: selector.optional() };
}

/** A list's name, and what its references start with: `groups` goes with `groupRefs` and `groupSelector`. */
export interface ListNames {
  name: string;
  stem: string;
}

export function listFields(dialect: Dialect, { name, stem }: ListNames): z.ZodRawShape {
  const { ref, selector } = schemasOf(dialect);
  return {
    [name]: z.array(z.string()).optional(),
    [`${stem}Refs`]: z.array(ref).optional(),
    [`${stem}Selector`]: selector.optional(),
  };
}

/** One value, in whichever of the three ways a manifest gives it. */
export interface Field {
  name: string;
  section: Section;
  /** The kind that its references lead to. */
  referent: GroupKind;
  value: string | undefined;
  ref: Ref | undefined;
  selector: Selector | undefined;
}

export interface ListField extends ListNames, Pick<Field, 'section' | 'referent' | 'selector'> {
  values: string[] | undefined;
  refs: Ref[] | undefined;
}

export function fieldOf(spec: Parameters, name: string, referent: GroupKind): Field {
  const section = sectionWith(spec, [name, `${name}Ref`, `${name}Selector`]);
  const given = spec[section] ?? {};
  return {
    name,
    section,
    referent,
    value: z.string().optional().parse(given[name]),
    ref: namespacedReference.optional().parse(given[`${name}Ref`]),
    selector: namespacedSelector.optional().parse(given[`${name}Selector`]),
  };
}

/** Undefined where the manifest gives the list in no way. An empty list is given. */
export function listFieldOf(spec: Parameters, { name, stem }: ListNames, referent: GroupKind): ListField | undefined {
  const section = sectionWith(spec, [name, `${stem}Refs`, `${stem}Selector`]);
  const given = spec[section] ?? {};
  const values = z.array(z.string()).optional().parse(given[name]);
  const refs = z.array(namespacedReference).optional().parse(given[`${stem}Refs`]);
  const selector = namespacedSelector.optional().parse(given[`${stem}Selector`]);
  return (values ?? refs ?? selector) && { name, stem, section, referent, values, refs, selector };
}

/** The manifest that a selector chose. */
export const pinSchema = z.object({ slot: z.string(), name: z.string(), note: z.string().optional() });
export type Pin = z.infer<typeof pinSchema>;

/** The manifests that a list's selector chose. */
export const listPinSchema = z.object({ slot: z.string(), names: z.array(z.string()) });
export type ListPin = z.infer<typeof listPinSchema>;

export interface Followed {
  /** The reference as text. */
  slot: string;
  found: string | Reference | Unresolved;
  pin?: Pin | undefined;
}

const isAlways = (source: Ref | Selector | undefined): boolean => source?.policy?.resolve === 'Always';

/** As upstream: a value beats a reference, which beats a selector, unless `resolve: Always` says to start afresh. */
export function literalOf({ value = '', ref, selector }: Field): string | undefined {
  const source = selector ?? ref;
  return source && (value === '' || isAlways(source)) ? undefined : value;
}

/** The same for a list. The three ways are never merged. */
export function literalsOf({ values = [], refs = [], selector }: ListField): string[] | undefined {
  const sources = selector ? [selector] : refs;
  return sources.length > 0 && (values.length === 0 || sources.some(isAlways)) ? undefined : values;
}

export async function follow(
  field: Field,
  owner: Manifest,
  earlier: Pin | undefined,
  context: ResolveContext,
): Promise<Followed> {
  const literal = literalOf(field);
  if (literal !== undefined) return { slot: `${field.name}=${literal}`, found: literal };
  const { name: stem, ref, selector = {}, referent } = field;
  const search = { ...field, stem, selector, owner, context };
  if (ref && !isAlways(selector)) return followRef(ref, search);

  const slot = selectorSlot(search);
  if (!isAlways(selector) && earlier?.slot === slot)
    return { slot, pin: earlier, found: await followChosen(earlier.name, search) };
  const [name, ...others] = await select(search, earlier?.slot === slot ? [earlier.name] : []);
  if (name === undefined) return { slot, found: noMatch(search) };
  const note = `${stem}Selector matched ${others.length + 1} manifests and chose the first by name, ${referent.kind} ${name}`;
  const pin = { slot, name, note: others.length > 0 ? note : undefined };
  return { slot, pin, found: await followChosen(name, search) };
}

/** Each item of a list has its own slot, so one that does not resolve holds up no other. A selector takes every match. */
export async function followList(
  field: ListField,
  owner: Manifest,
  earlier: ListPin | undefined,
  context: ResolveContext,
): Promise<{ items: Followed[]; pin?: ListPin | undefined }> {
  const literals = literalsOf(field);
  if (literals) return { items: literals.map((found) => ({ slot: `${field.name}=${found}`, found })) };
  const { refs = [], selector = {} } = field;
  const search = { ...field, selector, owner, context };
  if (refs.length > 0 && !isAlways(selector))
    return { items: await Promise.all(refs.map((ref) => followRef(ref, search))) };

  const slot = selectorSlot(search);
  const chosen = earlier?.slot === slot ? earlier.names : [];
  const matched = chosen.length > 0 && !isAlways(selector) ? chosen : await select(search, chosen);
  if (matched.length === 0) {
    // Under the slots of the earlier choice, so that what it resolved to is kept.
    const slots = chosen.length > 0 ? chosen.map((name) => `${slot}/${name}`) : [slot];
    return { items: slots.map((each) => ({ slot: each, found: noMatch(search) })), pin: { slot, names: chosen } };
  }
  const items = matched.map(async (name) => ({ slot: `${slot}/${name}`, found: await followChosen(name, search) }));
  return { items: await Promise.all(items), pin: { slot, names: matched } };
}

interface Search extends Pick<Field, 'section' | 'referent'> {
  stem: string;
  selector: Selector;
  owner: Manifest;
  context: ResolveContext;
}

/** References stay in their dialect, so a referent has a namespace exactly if its owner has one. */
function namespaceOf({ namespace }: Ref | Selector, { owner }: Search): string | undefined {
  return namespace || owner.metadata.namespace;
}

async function followRef(ref: Ref, search: Search): Promise<Followed> {
  const found = await search.context.need({ ...search.referent, namespace: namespaceOf(ref, search), name: ref.name });
  const slot = `${search.stem}Ref=${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
  return { slot, found: excused(found, ref) };
}

function selectorSlot({ stem, selector: { matchLabels, matchControllerRef, namespace } }: Search): string {
  return `${stem}Selector=${digest([matchLabels, matchControllerRef, ...(namespace ? [namespace] : [])])}`;
}

/** The names of the manifests that match, in order. */
async function select(search: Search, chosenBefore: readonly string[]): Promise<string[]> {
  const { context, referent, selector, owner } = search;
  const candidates = await context.list(referent.group, referent.kind, selector.matchLabels);
  const namespace = namespaceOf(selector, search);
  // One that has lost its label is not listed. Reading it makes the withdrawal wait for the batch of that edit.
  await Promise.all(chosenBefore.map((name) => context.get({ ...referent, namespace, name })));
  const labels = Object.entries(selector.matchLabels ?? {});
  const controller = controllerOf(owner.metadata);
  const matches = (candidate: Metadata): boolean =>
    candidate.namespace === namespace &&
    labels.every(([key, value]) => candidate.labels?.[key] === value) &&
    (!selector.matchControllerRef || (controller !== undefined && controller === controllerOf(candidate)));
  return candidates.filter(({ manifest }) => matches(manifest.metadata)).map(({ manifest }) => manifest.metadata.name);
}

function controllerOf({ ownerReferences }: Metadata): string | undefined {
  return ownerReferences?.find(({ controller }) => controller)?.uid;
}

function noMatch({ referent, section, stem, selector }: Search): Reference | Unresolved {
  const message = `No ${referent.kind} matches spec.${section}.${stem}Selector. Apply one that does, or correct the selector`;
  return excused(new Unresolved('stuck', 'DependencyNotFound', message), selector);
}

async function followChosen(name: string, search: Search): Promise<Reference | Unresolved> {
  const { context, referent, selector, stem } = search;
  const found = await context.need({ ...referent, namespace: namespaceOf(selector, search), name });
  if (!(found instanceof Unresolved) || found.state !== 'stuck') return found;
  const fix = `${stem}Selector chose it earlier; to choose again, edit the selector or set its policy.resolve to Always`;
  return excused(new Unresolved('stuck', found.reason, `${found.message}. ${fix}`), selector);
}

/** An optional reference that leads nowhere is no error. Nothing is sent to the cloud in its place. */
function excused(found: Reference | Unresolved, { policy }: Pick<Selector, 'policy'>): Reference | Unresolved {
  if (!(found instanceof Unresolved) || found.state !== 'stuck' || policy?.resolution !== 'Optional') return found;
  return new Unresolved('idle', 'Absent', `An optional reference does not resolve: ${found.message}`);
}
