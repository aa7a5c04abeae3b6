import { describeProblem, type Problem } from '../shared/manifest/collection.js';
import { type Loaded, loadManifests } from '../shared/manifest/files.js';
import { describePath, isFault } from '../shared/manifest/findings.js';
import type { ResourceEvent } from '../shared/manifest/manifest.js';
import { registry } from '../shared/providers/registry.js';
import type { Context } from './context.js';
import type { FileFlags } from './options.js';

export function loadFiles(context: Context, flags: FileFlags, type: ResourceEvent['type']): Promise<Loaded> {
  const { filename = [], namespace, strict } = flags;
  const { variables, stdin } = context;
  return loadManifests(filename, { registry, type, namespace, strict, variables, stdin });
}

/** Returns how many of them are faults. */
export function tellProblems({ terminal }: Context, problems: readonly Problem[]): number {
  for (const problem of problems) terminal[isFault(problem) ? 'error' : 'warn'](describeProblem(problem));
  return problems.filter(isFault).length;
}

export function problemJson({ severity, file, line, subject, path, message }: Problem): object {
  return { severity, file, line, resource: subject, field: describePath(path) || undefined, message };
}
