import { unique } from '../collections.js';
import { UserError } from '../errors.js';
import type { Catalogue, KindSchema } from './catalogue.js';
import { nearest, quote } from './diagnostics.js';
import { isNamed, qualifiedName } from './kinds.js';

export const ALL_KINDS = 'all';

/** Those of these opt-in kinds of which the store holds a resource, or one that has its kind's opt-in field. */
export type StoredKinds = (kinds: KindSchema[]) => Promise<KindSchema[]>;

export function optInKinds<Kind extends KindSchema>({ kinds }: Catalogue<Kind>): Kind[] {
  return kinds.filter(({ optIn, optInField }) => optIn || optInField !== undefined);
}

function isChosenBy(kind: KindSchema, name: string): boolean {
  const wider = [ALL_KINDS, kind.group, kind.optInField && `${kind.kind}.spec.${kind.optInField}`];
  return wider.some((each) => each && each.toLowerCase() === name.toLowerCase()) || isNamed(kind, name);
}

function isReadWith({ readWith }: KindSchema, kind: KindSchema): boolean {
  return readWith !== undefined && kind.class !== 'pointer' && kind.group.endsWith(`.${readWith}`);
}

/** The opt-in kinds that a list of kinds and API groups switches on. Naming one that is always read does no harm. */
export function kindsChosen<Kind extends KindSchema>(catalogue: Catalogue<Kind>, names: readonly string[]): Kind[] {
  const optional = optInKinds(catalogue);
  const unknown = names.find((name) => !catalogue.kinds.some((kind) => isChosenBy(kind, name)));
  const named = optional.filter((kind) => names.some((name) => isChosenBy(kind, name)));
  if (unknown === undefined)
    return optional.filter((kind) => named.some((one) => one === kind || isReadWith(kind, one)));
  const meant = nearest(unknown, [ALL_KINDS, ...optional.flatMap(({ kind, group }) => [kind, group])]);
  const fix = meant ? `did you mean "${meant}"?` : `write "${ALL_KINDS}", or kinds and API groups that it has.`;
  throw new UserError(`--kinds or HOLDFAST_KINDS names ${quote(unknown)}, which Holdfast cannot read; ${fix}`);
}

/** The shortest name that switches on this kind and no other. */
export function optInName(catalogue: Catalogue, kind: KindSchema): string {
  const isShared = optInKinds(catalogue).some((other) => other !== kind && isNamed(other, kind.kind));
  return isShared ? qualifiedName(kind) : kind.kind;
}

/**
 * What stays unread in a file or a message. A kind that the store holds is always read, so that a forgotten flag prunes
 * nothing. The store is asked only about the kinds that the text mentions, and those that they are read with.
 */
export async function unreadIn(
  text: string,
  { unread = new Set() }: Catalogue,
  storedKinds: StoredKinds,
): Promise<ReadonlySet<KindSchema>> {
  const kinds = [...unread];
  const groups = unique(kinds.map(({ group }) => group)).filter((group) => text.includes(group));
  const mentioned = kinds.filter(
    ({ group, kind, optInField = '' }) => groups.includes(group) && text.includes(kind) && text.includes(optInField),
  );
  if (mentioned.length === 0) return unread;
  const opens = (kind: KindSchema, other: KindSchema): boolean => other === kind || isReadWith(other, kind);
  const asked = kinds.filter((kind) => mentioned.some((other) => opens(kind, other)));
  const stored = await storedKinds(asked);
  return new Set(kinds.filter((other) => !stored.some((kind) => opens(kind, other))));
}
