import { groupBy, unique } from '../../collections.js';
import { isRecord, type JsonObject } from '../../json.js';
import { parse } from './document.js';

/** An element of a statement. It is `negated` if it is written as NotAction, NotResource or NotPrincipal. */
interface Element {
  negated: boolean;
  values: string[];
}

export interface Statement {
  effect: string;
  actions: Element;
  resources: Element;
  /** Each is its type and its name, such as `AWS arn:aws:iam::111122223333:root`, or a bare `*`. */
  principals: Element;
  /** Each test in words, sorted. */
  conditions: string[];
}

/** Past this many combinations of action, resource and principal, a statement is compared as a whole. */
const MAX_COMBINATIONS = 5000;

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
const textsOf = (value: unknown): string[] => unique([value ?? []].flat().map(textOf)).sort();

/** Undefined for a document that is ambiguous, or no policy. */
export function statementsOf(text: string): Statement[] | undefined {
  const statements = [parse(text)?.Statement].flat();
  return statements.every(isRecord) ? statements.map((each) => statementOf(each as JsonObject)) : undefined;
}

function statementOf(statement: JsonObject): Statement {
  const element = (name: string, read = textsOf): Element => {
    const negated = statement[`Not${name}`] !== undefined;
    return { negated, values: read(statement[negated ? `Not${name}` : name]) };
  };
  const conditions = entriesOf(statement.Condition).flatMap(([operator, tests]) =>
    entriesOf(tests).map(([key, values]) => `${key} ${operator} ${textsOf(values).join(', ')}`),
  );
  return {
    effect: textsOf(statement.Effect).join(),
    actions: element('Action'),
    resources: element('Resource'),
    principals: element('Principal', principalsOf),
    conditions: conditions.sort(),
  };
}

function entriesOf(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
}

function principalsOf(principal: unknown): string[] {
  if (!isRecord(principal)) return textsOf(principal);
  return entriesOf(principal).flatMap(([type, names]) => textsOf(names).map((name) => `${type} ${name}`));
}

/** One action on one resource for one principal, and the condition that it has. */
type Permit = [effect: string, action: string, resource: string, principal: string, condition: string];

function permitsOf({ effect, actions, resources, principals, conditions }: Statement): Permit[] {
  const elements = [actions, resources, principals];
  const isTooMany = elements.reduce((product, { values }) => product * (values.length || 1), 1) > MAX_COMBINATIONS;
  const [names = [], places = [], holders = []] = elements.map(({ negated, values }) =>
    negated || isTooMany || values.length === 0 ? [`${negated ? 'all but ' : ''}${values.join(', ')}`] : values,
  );
  return names.flatMap((action) =>
    places.flatMap((resource) =>
      holders.map((principal): Permit => [effect, action, resource, principal, conditions.join(' and ')]),
    ),
  );
}

/** Equal for the spellings that AWS takes as one. */
function keyOf([effect, action, resource, principal, condition]: Permit): string {
  const account = principal.replace(/^AWS arn:[\w-]+:iam::(\d{12}):root$/, 'AWS $1');
  return JSON.stringify([effect, action.toLowerCase(), resource, account, condition]);
}

/** Joins the permits that differ only at one place. */
function joined(permits: Permit[], place: number): Permit[] {
  return [...groupBy(permits, (permit) => JSON.stringify(permit.with(place, ''))).values()].map(
    (same) => same[0]?.with(place, unique(same.map((permit) => permit[place])).join(', ')) as Permit,
  );
}

/** What a document allows and denies that another does not, a statement a line, whatever their order and grouping. */
export function documentDiff(before: string, after: string): { removed: string[]; added: string[] } | undefined {
  const [one, other] = [before, after].map((text) => (text ? statementsOf(text)?.flatMap(permitsOf) : []));
  if (!one || !other) return undefined;
  // Only 2012-10-17 expands policy variables.
  const [was, is] = [before, after].map((text) => `Version ${textOf(parse(text)?.Version ?? '2008-10-17')}`);
  const version = (line = ''): string[] => (before && after && was !== is ? [line] : []);
  return { removed: [...version(was), ...onlyIn(one, other)], added: [...version(is), ...onlyIn(other, one)] };
}

function onlyIn(permits: Permit[], others: Permit[]): string[] {
  const shared = new Set(others.map(keyOf));
  const own = permits.filter((permit) => !shared.has(keyOf(permit)));
  return [1, 2, 3]
    .reduce(joined, own)
    .map(([effect, action, resource, principal, condition]) =>
      [
        `${effect} ${action}`,
        resource && `on ${resource}`,
        principal && `for ${principal}`,
        condition && `if ${condition}`,
      ]
        .filter(Boolean)
        .join(' '),
    );
}
