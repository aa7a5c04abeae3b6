import { compareText, once, unique } from '../../collections.js';
import type { Runtime } from '../../engine/contracts/runtime.js';
import { nameOf, type Resource } from '../../engine/records/resource.js';
import { HOUR } from '../../engine/timing.js';
import { describeIdentity, GUARDS, type Identity, identityOf } from '../../manifest/manifest.js';
import { commandLine } from '../../shell.js';
import { type HistoryRecord, readHistory } from '../history.js';
import type { Installation } from '../installation.js';
import type { ResourceResult } from '../results.js';
import { type Status, status } from '../status.js';
import type { Coverage, Report, ReportedGrant, TargetName } from './model.js';
import { type Compiled, compileReport, type ReportOptions } from './report.js';

/** What many grants have in common. */
export type GrantDetails = Omit<ReportedGrant, 'target' | 'grant' | 'principal' | 'inheritedBy'> &
  Pick<ReportedGrant['grant'], 'condition' | 'summary'> & {
    /** Commands name it by its target, since it has no principal: a firewall rule, or a trust policy's `*`. */
    goesByTarget?: true | undefined;
  };

/** The numbers are indexes into `covered.targets`, `roles` and `details`. The principal is left out where it is the member. */
export type PackedGrant = [target: number, role: number, details: number, member?: string, principal?: string];

/** Something that needs a person, other than a finding. */
export interface Concern {
  kind: 'held' | 'fight' | 'stuck' | 'installation';
  subject: string;
  message: string;
  commands: { label: string; line: string }[];
}

export interface PageData extends Coverage {
  /** The store's file or address, or the deployment's project. */
  source: string;
  roles: string[];
  details: GrantDetails[];
  grants: PackedGrant[];
  /** By name, the manifests whose deletion revokes their grants and does nothing else: how many, and the arguments that name each. */
  manifests: Record<string, { grants: number; args: string[] }>;
  concerns: Concern[];
  /** Newest first. */
  changes: HistoryRecord[];
  moreChanges: boolean;
}

const CHANGES_KEPT = 5000;

/** The report, packed so that a browser can take in a large estate at once, with the history and what needs a person. */
export async function pageData(installation: Installation, source: string, options: ReportOptions): Promise<PageData> {
  const compiled = await compileReport(installation.runtime, options);
  const { grants, ...coverage } = compiled.report;
  const declaring = new Set(grants.flatMap(({ resources }) => resources));
  const isWhole = coverage.filter.members.length === 0 && coverage.filter.target === undefined;
  const concerns = coverage.isPast ? [] : await concernsOf(installation, compiled);
  return {
    ...coverage,
    source,
    ...pack(compiled.report),
    // Today's manifests may declare other grants than a past report shows.
    manifests: coverage.isPast ? {} : manifestsOf(installation.runtime, compiled, declaring),
    concerns: concerns.filter(({ subject, kind }) => isWhole || kind === 'installation' || declaring.has(subject)),
    ...(await changesIn(installation.runtime, compiled.report, options)),
  };
}

function pack({ grants, covered }: Report): Pick<PageData, 'roles' | 'details' | 'grants'> {
  const keyOf = ({ type, name }: TargetName): string => `${type} ${name}`;
  const targets = new Map(covered.targets.map((target, index) => [keyOf(target), index]));
  const roles = new Map<string, number>();
  const indexes = new Map<string, number>();
  const details: GrantDetails[] = [];
  const packed = grants.map(({ target, grant, principal, inheritedBy: _, ...rest }): PackedGrant => {
    const { role, member, condition, summary } = grant;
    const own = { condition, summary, goesByTarget: principal === undefined || undefined, ...rest };
    const numbers = [
      targets.get(keyOf(target)) ?? 0,
      once(roles, role, () => roles.size),
      once(indexes, JSON.stringify(own), () => details.push(own) - 1),
    ] as const;
    if (member === undefined) return [...numbers];
    return principal === undefined || principal === member ? [...numbers, member] : [...numbers, member, principal];
  });
  return { roles: [...roles.keys()], details, grants: packed };
}

function manifestsOf(runtime: Runtime, { declarations }: Compiled, names: ReadonlySet<string>): PageData['manifests'] {
  const manifests: PageData['manifests'] = {};
  const seen = new Set<string>();
  for (const { name, manifest, onlyGrants } of declarations.byKey.values()) {
    // Two dialects can share a name, and then a command could mean the wrong one.
    if (seen.has(name)) delete manifests[name];
    else if (onlyGrants && names.has(name))
      manifests[name] = { grants: onlyGrants, args: resourceArgs(runtime, identityOf(manifest)) };
    seen.add(name);
  }
  return manifests;
}

async function concernsOf(installation: Installation, { declarations, corrupt }: Compiled): Promise<Concern[]> {
  const { unready } = declarations;
  const health = await status(installation, { present: unready, corrupt });
  const byName = new Map(unready.map((resource) => [nameOf(resource), resource]));
  const troubles = health.troubled.map((result) =>
    troubleOf(installation.runtime, result, byName.get(describeIdentity(result))),
  );
  const general = health.attention.filter((line) => !/^(Access that nobody|Resources are stuck)/.test(line));
  return [
    ...troubles,
    ...recentFights(health, installation.runtime.clock.now()).filter(
      ({ subject }) => !troubles.some((each) => each.subject === subject),
    ),
    ...general.map(generalConcern),
  ];
}

function generalConcern(message: string): Concern {
  const command = message.includes('Run holdfast sync')
    ? { label: 'Catch up', line: commandLine('sync') }
    : { label: 'Inspect', line: commandLine('status') };
  return { kind: 'installation', subject: 'Holdfast itself', message, commands: [command] };
}

/** `KIND NAME -n NAMESPACE`, with the group where dialects share the kind's name. */
function resourceArgs({ registry }: Runtime, { group, kind, namespace, name }: Identity): string[] {
  const isShared = registry.kinds.filter((each) => each.kind === kind).length > 1;
  return [
    `${kind.toLowerCase()}${isShared ? `.${group}` : ''}`,
    name,
    ...(namespace === undefined ? [] : ['-n', namespace]),
  ];
}

function troubleOf(runtime: Runtime, result: ResourceResult, resource: Resource | undefined): Concern {
  const { reason, message } = result;
  const args = resourceArgs(runtime, result);
  const base = { subject: describeIdentity(result), message };
  const describe = { label: 'Inspect', line: commandLine('describe', ...args) };
  const claims = resource?.claims ?? [];
  const fought = claims.find(({ status: own }) => own?.outcome.reason === 'Fighting');
  if (fought) return { ...base, kind: 'fight', commands: [whoElse(fought.target.name), describe] };
  if (reason !== 'Held' && !claims.some(({ status: own }) => own?.outcome.reason === 'Held'))
    return { ...base, kind: 'stuck', commands: [describe, { label: 'Retry', line: commandLine('sync') }] };
  const flags = GUARDS.map((guard) => `--allow-${guard}`).filter((flag) => message.includes(flag));
  const mayConfirm = flags.length > 0 && resource?.life.is === 'deleting';
  const confirm = mayConfirm ? [{ label: 'Confirm', line: commandLine('delete', ...args, ...flags) }] : [];
  return { ...base, kind: 'held', commands: [describe, ...confirm] };
}

function whoElse(target: string): Concern['commands'][number] {
  return { label: 'See who', line: commandLine('history', '--target', target, '--since', '24h') };
}

/** Between two rounds of a fight its resource is ready. */
function recentFights({ recentRepairs }: Status, now: number): Concern[] {
  const fights = recentRepairs.filter(({ action, time }) => action === 'fight' && Date.parse(time) > now - HOUR);
  const bySubject = new Map(fights.toReversed().map((each) => [each.resources[0] ?? each.target?.name ?? '', each]));
  return [...bySubject].map(([subject, { message = '', target }]) => ({
    kind: 'fight',
    subject,
    message,
    commands: target ? [whoElse(target.name)] : [],
  }));
}

async function changesIn(
  runtime: Runtime,
  { filter, grants, covered }: Report,
  { at, onCorrupt }: ReportOptions,
): Promise<Pick<PageData, 'changes' | 'moreChanges'>> {
  const members = unique([...filter.members, ...grants.flatMap(({ group }) => (filter.members[0] && group) || [])]);
  const targets = filter.target === undefined ? undefined : new Set(covered.targets.map(({ name }) => name));
  const queries = members[0]
    ? members.map((member) => ({ member }))
    : [...(targets ?? [undefined])].map((target) => ({ target }));
  const changes: HistoryRecord[] = [];
  let more = false;
  for (const query of queries) {
    const found = await readHistory(runtime, { ...query, until: at, limit: CHANGES_KEPT, onCorrupt });
    changes.push(...found.records.filter(({ target }) => !targets || targets.has(target?.name ?? '')));
    more ||= found.more;
  }
  changes.sort((a, b) => compareText(b.time, a.time));
  return { changes: changes.slice(0, CHANGES_KEPT), moreChanges: more || changes.length > CHANGES_KEPT };
}
