import { once } from '../../collections.js';
import { type Row, rowsOf, TARGET_ROWS, type TargetRow } from './table.js';

export type Parts = Record<string, string | undefined>;

/** A resource name, as the values of its row's placeholders. Each has passed its pattern, so none can leave its place in a URL. */
export interface Name<Of extends Row = Row> {
  row: Of;
  parts: Parts;
}

export const NUMBER = /^[1-9]\d*$/;
/** Old projects have a domain before their id. */
const PROJECT = /^([1-9]\d*|([a-z\d-]+(\.[a-z\d-]+)+:)?[a-z][a-z\d-]*)$/;
const SEGMENT = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.~+ -]{0,1023}$/u;

const POOL_ID = /^[a-z\d-]{4,32}$/;

const PATTERNS: Record<string, RegExp> = {
  project: PROJECT,
  projectOrDash: new RegExp(`^-$|${PROJECT.source}`),
  folder: NUMBER,
  organization: NUMBER,
  number: NUMBER,
  account: /^([1-9]\d*|[a-z\d][\w.+-]*@[a-z\d][a-z\d.-]*)$/,
  bucket: /^[a-z\d][a-z\d._-]*$/,
  pubsubId: /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.~+% -]{0,1023}$/u,
  roleId: /^[\w.]{3,64}$/,
  pool: POOL_ID,
  provider: POOL_ID,
  zone: /^[a-z][a-z\d-]*\d-[a-z][a-z\d]*$/,
};

/** The one placeholder that may span several segments: a source repository can be called `team/app`. */
const REPOSITORY = 'repository';

export const LOCATIONS = ['location', 'region', 'zone'];

function fold(placeholder: string, value: string): string {
  if (placeholder === 'billingAccount') return value.toUpperCase();
  return placeholder === 'account' || LOCATIONS.includes(placeholder) ? value.toLowerCase() : value;
}

const placeholderIn = (segment: string): string | undefined =>
  segment.startsWith('{') ? segment.slice(1, -1) : undefined;

// Each is worked out once for a row, since every manifest's reference is matched several times.
const SEGMENTS = new Map<Row, string[]>();
const PLACEHOLDERS = new Map<Row, string[]>();

const segmentsOf = (row: Row): readonly string[] => once(SEGMENTS, row, () => row.template.split('/'));

export function placeholdersOf(row: Row): readonly string[] {
  return once(PLACEHOLDERS, row, () => segmentsOf(row).flatMap((segment) => placeholderIn(segment) ?? []));
}

/** The placeholder of the resource's own id. A singleton has none. */
export function idPlaceholderOf(row: Row): string | undefined {
  return placeholderIn(segmentsOf(row).at(-1) ?? '');
}

/** The only way to a Name. Undefined if a value is missing or does not fit its place. */
export function fill<Of extends Row>(row: Of, values: Parts): Name<Of> | undefined {
  const parts: Parts = {};
  for (const placeholder of placeholdersOf(row)) {
    const value = fold(placeholder, values[placeholder] ?? '');
    const segments = placeholder === REPOSITORY ? value.split('/') : [value];
    if (!segments.every((segment) => (PATTERNS[placeholder] ?? SEGMENT).test(segment))) return undefined;
    parts[placeholder] = value;
  }
  return { row, parts };
}

/** The relative resource name: `projects/acme-prod/topics/orders`. */
export function pathOf({ row, parts }: Name): string {
  return row.template.replace(/\{(\w+)\}/g, (_, placeholder: string) => parts[placeholder] ?? '');
}

export function matchPath<Of extends Row>(row: Of, path: string): Name<Of> | undefined {
  const segments = path.split('/');
  const template = segmentsOf(row);
  if (idPlaceholderOf(row) === REPOSITORY) segments.push(segments.splice(template.length - 1).join('/'));
  if (segments.length !== template.length) return undefined;
  const values: Parts = {};
  for (const [index, expected] of template.entries()) {
    const placeholder = placeholderIn(expected);
    if (placeholder) values[placeholder] = segments[index];
    else if (expected !== segments[index]) return undefined;
  }
  return fill(row, values);
}

const FULL_NAME_OR_LINK = /^(?:https:)?\/\/([a-z]+)\.googleapis\.com\/(?:(?:[a-z]+\/)?(?:v\d\w*|beta)\/)?/;

function relative(text: string): string {
  return text.replace(FULL_NAME_OR_LINK, '').replace(/^(gs:\/\/|projects\/_\/buckets\/)/, 'buckets/');
}

/** The targets that a resource name can mean: more than one where APIs share a name. */
export function parseTarget(text: string, service = FULL_NAME_OR_LINK.exec(text)?.[1]): Name<TargetRow>[] {
  const path = relative(text);
  return TARGET_ROWS.filter(({ policy }) => !policy.qualified || !service || policy.service.startsWith(service))
    .map((row) => matchPath(row, path))
    .filter((name) => name !== undefined);
}

/** The resource of a kind that a resource name stands for. */
export function parseName(kind: string, text: string): Name | undefined {
  return rowsOf(kind)
    .map((row) => matchPath(row, relative(text)))
    .find(Boolean);
}

/** Reads an `external`: a resource name, or only its values, where the leading project may be left to `project`. */
export function parseExternal(kind: string, text: string, project?: string): Name | undefined {
  return (
    parseName(kind, text) ??
    rowsOf(kind)
      .map((row) => matchShort(row, relative(text), project))
      .find(Boolean)
  );
}

function matchShort(row: Row, text: string, project: string | undefined): Name | undefined {
  const values = text.split('/');
  // Half of a resource name, not a project called "projects".
  if (values.length > 1 && row.template.startsWith(`${values[0]}/`)) return undefined;
  const placeholders = placeholdersOf(row);
  if (row.kind === 'StorageBucket' && values.length === 2 && PROJECT.test(values[0] ?? '')) values.shift();
  if (values.length === placeholders.length - 1) {
    if (placeholders[0] === 'projectOrDash') values.unshift('-');
    if (placeholders[0] === 'project' && project) values.unshift(project);
  }
  if (values.length !== placeholders.length) return undefined;
  return fill(row, Object.fromEntries(placeholders.map((placeholder, index) => [placeholder, values[index]])));
}

export function describeForms(kind: string): string {
  return rowsOf(kind)
    .map(({ template }) => template.replace('projectOrDash', 'project').replace('pubsubId', 'name'))
    .join(' or ');
}

/** In an address, the project `example.com:app` is `app.example.com`. */
export function accountEmail(accountId: string, project: string): string {
  return `${accountId}@${project.split(':').reverse().join('.')}.iam.gserviceaccount.com`;
}

/** Undefined for the accounts whose address does not hold their project's id, such as Compute Engine's default one. */
export function projectOfAccount(email: string): string | undefined {
  const [, id, domain] = /@([a-z][a-z\d-]*)(?:\.([a-z\d.-]+))?\.iam\.gserviceaccount\.com$/.exec(email) ?? [];
  return domain ? `${domain}:${id}` : id;
}
