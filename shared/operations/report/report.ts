import { compareText, listSome, once, unique } from '../../collections.js';
import { targetKey } from '../../engine/contracts/grant.js';
import type { Runtime } from '../../engine/contracts/runtime.js';
import { readControl } from '../../engine/records/control.js';
import { recordedGrant } from '../../engine/records/history-writes.js';
import type { LiveGrant } from '../../engine/records/ledger-diff.js';
import { scopes, type WatchedScope } from '../../engine/records/scope.js';
import type { CorruptDocument, OnCorrupt } from '../../engine/records/table.js';
import { DAY, rfc3339 } from '../../engine/timing.js';
import { UserError } from '../../errors.js';
import { notCovered, outsideScopes, SCOPE } from '../coverage.js';
import { detailsOf } from '../findings.js';
import { principalOf, requireTargetNames } from '../subjects.js';
import { byTarget, type UnreadTarget } from '../unread.js';
import { Declarations, type Declared } from './declarations.js';
import { readHierarchy } from './hierarchy.js';
import { type CoveredTarget, isRoot, type Report, type ReportedGrant, type TargetName, Tree } from './model.js';
import { selected } from './selection.js';
import { shownAt, shownNow } from './shown.js';

export interface ReportOptions {
  /** A past moment, in milliseconds since the epoch. */
  at?: number | undefined;
  members?: readonly string[] | undefined;
  target?: string | undefined;
  onCorrupt?: OnCorrupt | undefined;
}

/** A report, and what was read for it that its page needs too. */
export interface Compiled {
  report: Report;
  declarations: Declarations;
  corrupt: CorruptDocument[];
}

/** Every grant on the watched targets, from the store alone. */
export async function compileReport(runtime: Runtime, options: ReportOptions = {}): Promise<Compiled> {
  const { store, clock } = runtime;
  const { at, members = [], target } = options;
  const now = clock.now();
  if (at !== undefined && at > now)
    throw new UserError(`${rfc3339(at)} has not come yet. Give a past time, or none for the present.`);
  const principals = members.map((member) => principalOf(runtime, member));
  const corrupt: CorruptDocument[] = [];
  const onCorrupt: OnCorrupt = (document) => [corrupt.push(document), options.onCorrupt?.(document)];

  const watched = (await scopes.all(store, {}, onCorrupt)).filter(
    ({ since, state }) => since <= (at ?? now) && state.is !== 'unwatching',
  );
  const declarations = await Declarations.read(runtime, onCorrupt);
  const { grants, targets, gaps } = await readGrants({ runtime, scopes: watched, onCorrupt }, declarations, at);
  const named = [...targets.map(({ name }) => name), ...watched.map(({ key }) => key)];
  const hierarchy = await readHierarchy(store, named, onCorrupt);
  const standing = (await notCovered(runtime)).filter(
    ({ type, target: name }) => (at === undefined || type === SCOPE) && !corrupt.some(({ path }) => path === name),
  );
  const reported = new Set(gaps.map(({ type, target: name }) => targetKey({ type, name })));
  const whole: Report = {
    at: rfc3339(at ?? now),
    isPast: at !== undefined,
    filter: { members: principals, target: undefined },
    covered: { scopes: watched.map((scope) => coveredScope(scope, at)), targets },
    notCovered: [
      ...historyGaps(runtime, at),
      ...corrupt.map(({ path, message }) => ({ type: 'document', target: path, cause: message })),
      ...standing.filter(({ type, target: name }) => !reported.has(targetKey({ type, name }))),
      ...gaps,
    ],
    unseen: [],
    hierarchy,
    grants,
  };
  const name = target === undefined ? undefined : await placeNamed(runtime, whole, target);
  const report = selected(whole, { members: principals, target: name });
  return { report: { ...report, unseen: unseenIn(runtime, report, watched) }, declarations, corrupt };
}

async function readGrants(
  reading: Parameters<typeof shownNow>[0],
  declarations: Declarations,
  at: number | undefined,
): Promise<{ grants: ReportedGrant[]; targets: CoveredTarget[]; gaps: UnreadTarget[] }> {
  const { runtime } = reading;
  const moment = at ?? runtime.clock.now();
  const blocks = (await readControl(runtime)).blocks.filter(({ since }) => since <= moment);
  const times = new Map<number, string>();
  const facts: Facts = {
    registry: runtime.registry,
    moment,
    blocked: new Map(blocks.map(({ principal, reason }) => [principal, reason])),
    declaredAs: (target, live) => declarations[at === undefined ? 'now' : 'at'](targetKey(target), live, moment),
    timeOf: (time = Infinity) => (time === Infinity ? undefined : once(times, time, () => rfc3339(time))),
  };
  const found: { target: CoveredTarget; grants: ReportedGrant[] }[] = [];
  const gaps: UnreadTarget[] = [];
  for await (const { target, grants, checkedAt, gap } of at === undefined ? shownNow(reading) : shownAt(reading, at)) {
    if (gap) gaps.push({ type: target.type, target: target.name, cause: gap });
    if (!grants) continue;
    const own = [...grants.values()]
      .sort((a, b) => compareText(a.grant.key, b.grant.key))
      .map((live) => reportedGrant(facts, target, live));
    found.push({ target: { ...target, grants: own.length, checkedAt: facts.timeOf(checkedAt) }, grants: own });
  }
  found.sort(({ target: a }, { target: b }) => compareText(a.name, b.name) || compareText(a.type, b.type));
  const targets = found.map(({ target }) => target);
  return { grants: found.flatMap(({ grants }) => grants), targets, gaps: gaps.sort(byTarget) };
}

interface Facts extends Pick<Runtime, 'registry'> {
  moment: number;
  /** The reasons, by principal. */
  blocked: ReadonlyMap<string, string>;
  declaredAs(target: TargetName, live: LiveGrant): Declared;
  /** Many grants share a time. */
  timeOf(time: number | undefined): string | undefined;
}

const UNDECLARED: Declared = { declared: false, resources: [] };

/** It avoids object spread, which would take several times the memory in a large estate. */
function reportedGrant(facts: Facts, target: TargetName, live: LiveGrant): ReportedGrant {
  const { grant, entry, finding } = live;
  const { declared, resources, origin, expiresAt } = finding ? UNDECLARED : facts.declaredAs(target, live);
  const details = finding && detailsOf({ grant, ...finding }, facts.moment);
  // In a membership, `role` is the AWS group. In a trust it is an ARN too, but the target's own.
  const joined = facts.registry.principal(grant.role);
  return {
    target,
    grant: recordedGrant(grant),
    principal: grant.principal,
    group: joined === target.name ? undefined : joined,
    declared,
    resources,
    actor: origin?.actor,
    reason: origin?.reason,
    ref: origin?.ref,
    since: details?.since ?? facts.timeOf(entry?.since),
    preexisting: details?.preexisting ?? entry?.preexisting ?? false,
    expiresAt: facts.timeOf(expiresAt),
    finding: details,
    denial: finding?.assessment?.denial,
    readOnly: finding?.assessment?.readOnly,
    blocked: facts.blocked.get(grant.principal ?? ''),
  };
}

function coveredScope(
  { key, since, lastScan }: WatchedScope,
  at: number | undefined,
): Report['covered']['scopes'][number] {
  const scannedAt = lastScan && lastScan.at <= (at ?? Infinity) ? rfc3339(lastScan.at) : undefined;
  return { name: key, since: rfc3339(since), scannedAt };
}

function historyGaps({ clock, settings }: Runtime, at: number | undefined): UnreadTarget[] {
  const from = clock.now() - settings.historyMs;
  if (at === undefined || at >= from) return [];
  const cause = `history is kept for ${Math.round(settings.historyMs / DAY)} days, so a target that was last watched before ${rfc3339(from)} may be missing`;
  return [{ type: 'history', target: 'the history', cause }];
}

async function placeNamed(runtime: Runtime, report: Report, text: string): Promise<string> {
  const known = [...report.hierarchy.map(({ name }) => name), ...report.notCovered.map(({ target }) => target)];
  if (known.includes(text)) return text;
  const names = await requireTargetNames(runtime, text);
  return known.find((name) => names.includes(name.toLowerCase())) ?? names[0] ?? text;
}

function unseenIn({ registry }: Runtime, report: Report, watched: readonly WatchedScope[]): string[] {
  const names = watched.map(({ key }) => key);
  const tree = new Tree(report.hierarchy);
  const isWatched = (name: string): boolean => [name, ...tree.above(name)].some((each) => names.includes(each));
  const unplaced = tree.childrenOf().flatMap(({ name }) => (isRoot(name) ? [] : name));
  const read = new Set(report.covered.targets.map(({ name }) => name));
  const unread = report.hierarchy.flatMap(({ name }) =>
    read.has(name) || name.endsWith(':root') || isWatched(name) || !tree.childrenOf(name)[0] ? [] : name,
  );
  return [
    outsideScopes(watched),
    unplaced.length > 0 &&
      `What is inherited from above ${listSome(unplaced)}. To see that, run holdfast watch on the organization`,
    unread.length > 0 && `What is inherited from ${listSome(unread)}, where nothing is watched`,
    ...unique(registry.families.flatMap(({ unseen = [] }) => unseen)),
    report.isPast && 'Access that came and went between two reads of its target',
    report.isPast &&
      'Where things lay then, what could not be listed, and who was blocked: those are as they are today',
  ].filter((line) => line !== false);
}
