import { CloudError, isTransient, type Place } from '../engine/contracts/driver.js';
import type { Subject } from '../engine/contracts/guardrails.js';
import type { Outcome } from '../engine/contracts/outcome.js';
import { valueAt } from '../json.js';
import { TYPES } from '../providers/firewall/names.js';
import { covers, fold, matches } from './patterns.js';
import { ASK, type Rules } from './schema.js';

/** What the cloud has said of where things lie, by name. */
export type Places = ReadonlyMap<string, Place | CloudError>;

/** Not on a project: there `/**` has always meant what is named below it, and to widen that would open a guardrail. */
const SUBTREE = /^((?:organizations|folders)\/[^/]+)\/\*\*$/i;
/** The part of a target's name whose place in the hierarchy can be looked up. */
const NODE =
  /^(?:\/\/[^/]+\/)?(projects\/[^/-][^/]*|buckets\/[^/]+|(?:folders|organizations|firewallPolicies)\/\d+)(?:\/|$)/;
/** Google allows ten levels of folders. */
const MAX_DEPTH = 15;
/** Stands for an id that Google has yet to pick. Only a wildcard matches it. */
const UNKNOWN_ID = '#';

export function withoutSubtree(pattern: string): string {
  return pattern.replace(SUBTREE, '$1');
}

/** A place that a change touches, such as either end of a folder's move. `node` is where the look-up of its ancestors starts. */
interface End {
  names: string[];
  node: string | undefined;
  /** What would be done to it. */
  deed: string;
}

function endAt(names: string[], deed: string): End {
  return { names, deed, node: names.map((name) => NODE.exec(name)?.[1]).find(Boolean) };
}

function parentIn(fields: unknown): string | undefined {
  const parent = valueAt(fields, ['parent']);
  return typeof parent === 'string' ? parent : undefined;
}

/** The target, what it is called once it has been created, and both ends of a folder's move. */
function endsOf({ target, spec, write }: Subject): End[] {
  if (!target) return [];
  const own = endAt([target.name, ...(target.aliases ?? [])], `touch ${target.name}`);
  const [isFolder, parent] = [target.type === TYPES.folder, parentIn(spec)];
  if (!write || !parent || !(isFolder || target.type === TYPES.policy)) return [own];
  if (write.step === 'create') {
    const collections = isFolder ? ['folders'] : ['firewallPolicies', 'locations/global/firewallPolicies'];
    const deed = `keep a new ${isFolder ? 'folder' : 'firewall policy'} in ${parent}, which takes ${parent}/**`;
    return [own, { names: collections.map((collection) => `${collection}/${UNKNOWN_ID}`), node: parent, deed }];
  }
  const from = parentIn(write.state);
  if (!isFolder || !from || from === parent) return [own];
  return [
    own,
    endAt([from], `move ${target.name} out of ${from}`),
    endAt([parent], `move ${target.name} into ${parent}`),
  ];
}

/** Once either list exists, whatever is not listed is closed: else another namespace would be a way around it. */
function allowedFor({ namespaces, clusterScoped }: Rules, namespace: string | undefined): string[] | undefined {
  if (!namespaces && !clusterScoped) return undefined;
  if (namespace === undefined) return clusterScoped ?? [];
  return Object.entries(namespaces ?? {}).flatMap(([key, patterns]) => (matches(fold(key), namespace) ? patterns : []));
}

/** `unknown` is the node whose place would decide it. */
function standingOf(
  { names, node }: End,
  allowed: string[],
  places: Places,
): 'inside' | 'outside' | { unknown: string } {
  const isAmong = (patterns: string[], spellings: string[]): boolean =>
    patterns.some((pattern) => spellings.some((name) => covers(fold(pattern), fold(name))));
  if (isAmong(allowed.map(withoutSubtree), names)) return 'inside';
  const roots = allowed.flatMap((pattern) => SUBTREE.exec(pattern.toLowerCase())?.[1] ?? []);
  let at = roots.length > 0 ? node : undefined;
  for (let depth = 0; at && depth < MAX_DEPTH; depth++) {
    const place = places.get(at);
    const known = place instanceof CloudError ? undefined : place;
    if (isAmong(roots, [at, ...(known?.names ?? [])])) return 'inside';
    if (at.startsWith('organizations/')) break;
    if (!known) return { unknown: at };
    at = known.parent;
  }
  return 'outside';
}

export function foreignTarget(rules: Rules, places: Places, subject: Subject): string | undefined {
  const { namespace } = subject;
  const allowed = allowedFor(rules, namespace);
  const outside = allowed && endsOf(subject).find((end) => standingOf(end, allowed, places) === 'outside');
  if (!outside) return undefined;
  const who = namespace === undefined ? 'clusterScoped resources' : `namespace ${namespace}`;
  return `the guardrails do not let ${who} ${outside.deed} (allowed: ${allowed.join(', ') || 'nothing'}); choose another target, ${ASK}`;
}

function unknownAmong(ends: End[], allowed: string[] | undefined, places: Places): string[] {
  if (!allowed) return [];
  return ends
    .map((end) => standingOf(end, allowed, places))
    .flatMap((each) => (typeof each === 'string' ? [] : each.unknown));
}

export function unplacedTarget(rules: Rules, places: Places, subject: Subject): Outcome | undefined {
  const [node] = unknownAmong(endsOf(subject), allowedFor(rules, subject.namespace), places);
  if (!node) return undefined;
  const error = places.get(node);
  const message = `Nothing is granted or changed until the guardrails know where ${node} lies`;
  if (!(error instanceof CloudError)) return { state: 'waiting', reason: 'Guardrail', message };
  const state = isTransient(error) ? 'waiting' : 'stuck';
  return { state, reason: 'Guardrail', message: `${message}. ${error.message}` };
}

/** The nodes to look up next. A folder's present parent is not known before its read, so it is reached through the folder. */
export function nodesToLocate(rules: Rules, places: Places, subject: Subject): string[] {
  const { namespace, target, spec } = subject;
  const ends = endsOf({ namespace, target });
  if (target && (target.type === TYPES.folder || target.type === TYPES.policy)) {
    const nodes = [ends[0]?.node, parentIn(spec)];
    ends.push(...nodes.map((node) => ({ names: [], node, deed: '' })));
  }
  return unknownAmong(ends, allowedFor(rules, namespace), places).filter((node) => !places.has(node));
}
