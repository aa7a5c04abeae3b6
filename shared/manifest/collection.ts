import { isRecord, sameJson } from '../json.js';
import { type Diagnostic, describeDiagnostic, fault, isFault, type Path, warning } from './diagnostics.js';
import { type CheckedDocument, notEnforced } from './document.js';
import { identityOf, type Manifest, resourceKey, type SkippedAccess } from './manifest.js';
import type { SourceDocument } from './yaml.js';

export interface Place {
  /** A file's path or, in a message, the resource's position. */
  file?: string | undefined;
  line?: number | undefined;
}

export interface Problem extends Diagnostic, Place {
  subject?: string | undefined;
}

export interface Declared extends Place {
  manifest: Manifest;
}

const MAX_DIAGNOSTICS_PER_DOCUMENT = 20;

export function describePlace({ file, line }: Place): string {
  if (line === undefined) return file ?? '';
  return file === undefined ? `line ${line}` : `${file}:${line}`;
}

export function describeProblem(problem: Problem): string {
  return [describePlace(problem), problem.subject, describeDiagnostic(problem)].filter(Boolean).join(': ');
}

/** The documents in an array or a List, at any depth, or else the document itself. */
export function* itemsOf(document: SourceDocument): Generator<SourceDocument> {
  const { value, lineOf } = document;
  const isList = isRecord(value) && typeof value.kind === 'string' && value.kind.endsWith('List');
  const [items, at]: [unknown, Path] = isList ? [value.items === null ? [] : value.items, ['items']] : [value, []];
  if (!Array.isArray(items)) {
    yield document;
    return;
  }
  for (const [index, item] of items.entries()) {
    yield* itemsOf({ value: item, lineOf: (path) => lineOf([...at, index, ...path]) });
  }
}

/** Gathers the checked documents of one command or one message. */
export class Collection {
  readonly #problems: Problem[] = [];
  readonly #declared = new Map<string, Declared>();
  readonly #contested = new Set<string>();
  readonly #skipped = new Map<string, number>();
  /** What `--kinds` must name to read those of them that Holdfast has. */
  readonly #optIn = new Set<string>();
  readonly skippedAccess: SkippedAccess[] = [];

  /** `strict` makes a skipped document a fault. */
  constructor(private readonly strict = false) {}

  /** Returns the document's own problems. */
  add(checked: CheckedDocument, { lineOf }: SourceDocument, file: string | undefined): Problem[] {
    const { manifest, skipped, subject } = checked;
    const diagnostics = [...checked.diagnostics];
    if (manifest) diagnostics.push(...this.#declare({ manifest, file, line: lineOf([]) }));
    if (skipped) diagnostics.push(...this.#skip(skipped));
    if (checked.skippedAccess) this.skippedAccess.push(checked.skippedAccess);
    const problems = diagnostics
      .sort((a, b) => Number(isFault(b)) - Number(isFault(a)))
      .slice(0, MAX_DIAGNOSTICS_PER_DOCUMENT)
      .map((diagnostic) => ({ ...diagnostic, subject, file, line: lineOf(diagnostic.path) }))
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
    this.#problems.push(...problems);
    return problems;
  }

  report(problem: Problem): void {
    this.#problems.push(problem);
  }

  /** In the order given. Of documents that disagree about one identity, none counts. */
  get declared(): Declared[] {
    return [...this.#declared].filter(([key]) => !this.#contested.has(key)).map(([, declared]) => declared);
  }

  get problems(): Problem[] {
    if (this.#skipped.size === 0) return this.#problems;
    const counts = [...this.#skipped].map(([kind, count]) => `${count} ${kind}`).join(', ');
    const flag = this.#optIn.size > 0 ? `. It can read some, with --kinds ${[...this.#optIn].join(',')}` : '';
    return [...this.#problems, warning([], `skipped kinds that Holdfast does not manage: ${counts}${flag}`)];
  }

  #declare(declared: Declared): Diagnostic[] {
    const key = resourceKey(identityOf(declared.manifest));
    const first = this.#declared.get(key);
    if (!first) this.#declared.set(key, declared);
    if (!first || sameJson(first.manifest, declared.manifest)) return [];
    this.#contested.add(key);
    return [fault(['metadata', 'name'], `declared differently at ${describePlace(first)}; remove one or rename it`)];
  }

  #skip({ kind, access, optIn }: NonNullable<CheckedDocument['skipped']>): Diagnostic[] {
    if (this.strict) {
      const flag = optIn ? `add --kinds ${optIn}, ` : '';
      return [fault(['kind'], `Holdfast does not manage this kind; ${flag}remove it, or leave out --strict`)];
    }
    if (access) return [warning([], notEnforced('access kind', optIn))];
    this.#skipped.set(kind, (this.#skipped.get(kind) ?? 0) + 1);
    if (optIn) this.#optIn.add(optIn);
    return [];
  }
}
