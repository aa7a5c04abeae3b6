import pLimit from 'p-limit';
import { compareText, once, unique, uniqueBy } from '../collections.js';
import { callCloud } from '../engine/cloud-call.js';
import { CloudError, type ExportOptions } from '../engine/contracts/driver.js';
import type { Runtime } from '../engine/contracts/runtime.js';
import { storedAlias } from '../engine/records/alias.js';
import { SCHEDULE_TAGS, schedules } from '../engine/records/schedule.js';
import { scopes, type WatchedScope } from '../engine/records/scope.js';
import { UserError } from '../errors.js';
import type { Json } from '../json.js';
import type { Catalogue, KindSchema } from '../manifest/catalogue.js';
import { identityOf, type Manifest, resourceKey } from '../manifest/manifest.js';
import { storedAmong } from '../platform/kinds.js';
import { gapsOfScope } from './coverage.js';
import { storedManifests } from './subjects.js';
import { scopeOf } from './watch.js';

const READS_AT_ONCE = 8;

export interface ExportReport {
  manifests: Manifest[];
  /** What was left out, and why. */
  notes: string[];
  /** Targets that could not be read. With any, the manifests are incomplete. */
  problems: string[];
}

/** What an apply would read: the kinds that were asked for, and those that the store holds. */
async function kindsRead({ registry, store }: Runtime): Promise<(kind: KindSchema) => boolean> {
  const { unread }: Catalogue = registry;
  const stored = await storedAmong(store, [...(unread ?? [])]);
  return (kind) => !unread?.has(kind) || stored.includes(kind);
}

/** Manifests for the live grants on these targets, read with the caller's own credentials. */
export async function exportTargets(
  runtime: Runtime,
  targets: readonly string[],
  options: ExportOptions,
): Promise<ExportReport> {
  const report: ExportReport = { manifests: [], notes: [], problems: [] };
  const families = runtime.registry.families.filter(({ name }) => runtime.settings.families.includes(name));
  const reads = await kindsRead(runtime);
  for (const target of unique(targets)) {
    let isKnown = false;
    for (const family of families) {
      if ((await family.targetNames(target, storedAlias(runtime.store))).length === 0) continue;
      const cloud = await runtime.cloud(family.name);
      const result = await callCloud(runtime, (call) => cloud.export(target, { ...options, reads }, call));
      isKnown ||= result !== undefined;
      if (result instanceof CloudError) report.problems.push(`${target} (${family.name}): ${result.message}`);
      else if (result) {
        report.manifests.push(...result.manifests);
        report.notes.push(...result.notes);
      }
    }
    if (!isKnown) {
      report.problems.push(
        `"${target}" is not a target. Give a resource name such as projects/acme-prod or folders/1001, or the ARN of an AWS user, role or group. For a whole watched scope, add --scope.`,
      );
    }
  }
  return report;
}

/** One name that a scope lists. It may stand for several targets, as an AWS role's does. */
interface Listed {
  name: string;
  api?: string;
  address: Json;
}

/** Manifests for the live grants in watched scopes. The store says which targets they hold, and each is read afresh. */
export async function exportScopes(
  runtime: Runtime,
  texts: readonly string[],
  given: ExportOptions,
): Promise<ExportReport> {
  const watched = await Promise.all(texts.map((text) => watchedScope(runtime, text)));
  const options = { ...given, reads: await kindsRead(runtime) };
  const reports: ExportReport[] = [];
  for (const scope of watched) reports.push(await exportScope(runtime, scope, options));
  // One scope may lie within another.
  const manifests = new Map(
    reports.flatMap((report) => report.manifests).map((one) => [resourceKey(identityOf(one)), one]),
  );
  return {
    manifests: [...manifests.values()],
    notes: reports.flatMap(({ notes }) => notes),
    problems: reports.flatMap(({ problems }) => problems),
  };
}

async function watchedScope(runtime: Runtime, text: string): Promise<WatchedScope> {
  const { name } = await scopeOf(runtime, text);
  // A project may have been watched by its number, before its id was known.
  const rows = await scopes.getMany(runtime.store, [name, text]);
  const scope = rows.find((row) => row && row.value.state.is !== 'unwatching')?.value;
  if (scope) return scope;
  throw new UserError(`${name} is not watched, so its targets are not known. First run holdfast watch ${name}`);
}

async function exportScope(runtime: Runtime, scope: WatchedScope, given: ExportOptions): Promise<ExportReport> {
  const cloud = await runtime.cloud(scope.family);
  const lists = new Map<string, Promise<Manifest[]>>();
  const list = (group: string, kind: string): Promise<Manifest[]> =>
    once(lists, `${group}/${kind}`, () => storedManifests(runtime.store)(group, kind));
  const results = await pLimit(READS_AT_ONCE).map(await listedIn(runtime, scope), async ({ name, api, address }) => {
    const options = { ...given, scope: { address, list } };
    return { name, result: await callCloud(runtime, (call) => cloud.export(name, options, call), { api }) };
  });
  const report: ExportReport = { manifests: [], notes: [], problems: [] };
  for (const { name, result } of results) {
    if (!(result instanceof CloudError)) {
      report.manifests.push(...(result?.manifests ?? []));
      report.notes.push(...(result?.notes ?? []));
    } else if (result.failure === 'missing') report.notes.push(`${name} no longer exists`);
    else report.problems.push(`${name}: ${result.message}`);
  }
  report.problems.push(...gapsOfScope(scope).map(({ cause }) => `${scope.key} is not wholly listed: ${cause}`));
  return report;
}

async function listedIn({ store }: Runtime, { key, address }: WatchedScope): Promise<Listed[]> {
  const watched = await schedules.all(store, { tags: [SCHEDULE_TAGS.watchedBy(key)] });
  const all = [{ name: key, address }, ...watched.flatMap(({ watch }) => watch?.target ?? [])];
  return uniqueBy(all, ({ name }) => name).sort((a, b) => compareText(a.name, b.name));
}
