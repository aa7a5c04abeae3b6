import { isRecord, valueAt } from '../json.js';
import { type Diagnostic, fault, isFault, type Path } from './diagnostics.js';
import type { CheckedDocument } from './document.js';

export type Variables = Readonly<Record<string, string | undefined>>;

interface Unset {
  path: Path;
  name: string;
}

const PLACEHOLDER = /\$\{([A-Za-z_]\w*)\?\}/g;
const READ_ANNOTATION = /^(holdfast|cnrm\.cloud\.google\.com|crossplane\.io)\//;

/**
 * Fills each `${NAME?}` in a document's values and has `check` judge the result. An unset variable is a fault only
 * where Holdfast uses the field. An empty one counts as unset, since that is how CI systems pass a missing value.
 */
export function checkWithVariables(
  document: unknown,
  variables: Variables,
  check: (value: unknown) => CheckedDocument,
): CheckedDocument {
  const unset: Unset[] = [];
  const checked = check(fill(document, [], variables, unset));
  const needed = unset.filter(({ path }) => isUsed(path, checked));
  if (needed.length === 0) return checked;
  const diagnostics: Diagnostic[] = [
    ...needed.map(({ path, name }) =>
      fault(path, `the variable ${name} is not set; export it, or write the value here`),
    ),
    ...checked.diagnostics.filter((diagnostic) => !needed.some(({ path }) => concerns(diagnostic, path))),
  ];
  return { ...checked, diagnostics, manifest: undefined };
}

function fill(value: unknown, path: Path, variables: Variables, unset: Unset[]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => fill(item, [...path, index], variables, unset));
  if (isRecord(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, fill(item, [...path, key], variables, unset)]),
    );
  }
  if (typeof value !== 'string') return value;
  return value.replace(PLACEHOLDER, (placeholder, name: string) => {
    const text = Object.hasOwn(variables, name) ? variables[name] : undefined;
    if (!text) unset.push({ path, name });
    return text || placeholder;
  });
}

/** Whether a diagnostic is about this very value. */
function concerns(diagnostic: Diagnostic, path: Path): boolean {
  return diagnostic.path.length === path.length && diagnostic.path.every((step, index) => step === path[index]);
}

function isUsed(path: Path, { kind, manifest, diagnostics }: CheckedDocument): boolean {
  if (!kind) return false;
  if (diagnostics.some((diagnostic) => isFault(diagnostic) && concerns(diagnostic, path))) return true;
  const [section, field, name] = path;
  // A document with other faults has no manifest to tell what was kept, but grants and objects keep their whole spec.
  if (!manifest) return section === 'spec' && kind.class !== 'pointer';
  if (section === 'metadata' && field === 'annotations' && !READ_ANNOTATION.test(String(name))) return false;
  if (section === 'metadata' && field === 'labels' && kind.class === 'pointer') return false;
  return valueAt(manifest, path) !== undefined;
}
