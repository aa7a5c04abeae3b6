import { UserError } from '../errors.js';
import { isRecord } from '../json.js';
import type { Catalogue, GroupKind, KindSchema, UnhandledKinds } from './catalogue.js';
import { isNear, nearest, quote } from './diagnostics.js';

export function apiVersionOf({ group, versions }: KindSchema, version = versions[0]): string {
  return group === '' ? `${version}` : `${group}/${version}`;
}

const fits = (text: string, pattern: string | RegExp): boolean =>
  typeof pattern === 'string' ? text === pattern : pattern.test(text);

export function findUnhandled(catalogue: Catalogue, { group, kind }: GroupKind): UnhandledKinds | undefined {
  return catalogue.unhandledKinds.find((unhandled) => fits(group, unhandled.group) && fits(kind, unhandled.kind));
}

/** Whether it is an opt-in kind that nobody asked for. */
export function isSkipped({ unread }: Catalogue, kind: KindSchema): boolean {
  return kind.optIn === true && unread?.has(kind) === true;
}

const domainOf = (group: string): string => group.slice(group.indexOf('.') + 1);

/**
 * The kind that an unknown one is probably a misspelling of. A skipped grant would be pruned as if it had been
 * removed, so grant kinds are matched more widely: in any group, and by the shape of the spec. Opt-in kinds are
 * matched less widely, so that switching one on makes no error of another product's `User` or `ServiceAccount`.
 */
export function intendedKind(
  catalogue: Catalogue,
  { group, kind: name }: GroupKind,
  spec: unknown,
): KindSchema | undefined {
  const nearGroup = (kind: KindSchema): boolean => isNear(group, kind.group);
  const read = catalogue.kinds.filter((kind) => !isSkipped(catalogue, kind));
  const grants = read.filter((kind) => kind.class === 'grant');
  const byName = (kinds: readonly KindSchema[], edits: number): KindSchema | undefined => {
    const names = kinds.map(({ kind }) => kind);
    const meant = nearest(name, names, edits);
    return kinds.find(({ kind }) => kind === meant);
  };
  // Only a long domain is one product's own: `gcp.crossplane.io` has a ProviderConfig that is not AWS's.
  const misplaced = (kind: KindSchema): boolean =>
    !group.includes('.') || (domainOf(group) === domainOf(kind.group) && domainOf(group).split('.').length > 2);
  const hasFields = isRecord(spec) && Object.keys(spec).length > 0;
  return (
    byName(read.filter(nearGroup), 2) ??
    byName(
      read.filter((kind) => misplaced(kind) && (!kind.optIn || kind.class === 'grant')),
      0,
    ) ??
    byName(
      grants.filter(({ optIn }) => !optIn),
      3,
    ) ??
    grants.find((kind) => hasFields && !kind.optIn && nearGroup(kind) && kind.spec.safeParse(spec).success)
  );
}

const spellings = (kind: KindSchema): string[] => [kind.kind.toLowerCase(), ...kind.names];

/** Whether a person's text is its name, plural or short name, in any case, with or without its group. */
export function isNamed(kind: KindSchema, text: string): boolean {
  const suffixes = ['', `.${kind.group}`, ...kind.versions.map((version) => `.${version}.${kind.group}`)];
  return spellings(kind).some((name) => suffixes.some((suffix) => name + suffix === text.toLowerCase()));
}

/** The spelling that no other kind shares. */
export function qualifiedName({ kind, names, group }: KindSchema): string {
  return `${names[0] ?? kind}.${group}`;
}

/** The kinds that a person's text may mean, those that are always read first. Dialects share names such as `role`. */
export function kindsNamed<Kind extends KindSchema>(catalogue: Catalogue<Kind>, text: string): [Kind, ...Kind[]] {
  const [first, ...others] = catalogue.kinds
    .filter((kind) => isNamed(kind, text))
    .sort((a, b) => Number(a.optIn === true) - Number(b.optIn === true));
  if (first) return [first, ...others];
  const meant = nearest(text.toLowerCase(), catalogue.kinds.flatMap(spellings), Math.min(3, text.length / 2));
  const managed = catalogue.kinds.filter((kind) => kind.class !== 'pointer' && !kind.optIn).map(({ kind }) => kind);
  throw new UserError(
    `Unknown kind ${quote(text)}; ${meant ? `did you mean "${meant}"?` : `use one such as ${managed.join(', ')}.`}`,
  );
}
