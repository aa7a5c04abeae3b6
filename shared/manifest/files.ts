import { listSome, unique } from '../collections.js';
import { UserError } from '../errors.js';
import { sameJson } from '../json.js';
import type { Catalogue } from './catalogue.js';
import { Collection, type Declared, itemsOf, type Problem } from './collection.js';
import { fault, warning } from './diagnostics.js';
import { checkDocument, type DocumentOptions } from './document.js';
import { unfilledSetters } from './kpt.js';
import { listedFiles, rendered } from './kustomize.js';
import { describeIdentity, identityOf, type Manifest, resourceKey, type SkippedAccess } from './manifest.js';
import { type StoredKinds, unreadIn } from './opt-in.js';
import { describeReadFailure } from './read.js';
import { type Source, STDIN_NAME, sourcesAt, type Text } from './sources.js';
import { SyntaxFault } from './syntax.js';
import { checkWithVariables, type Variables } from './variables.js';
import { parseDocuments } from './yaml.js';

export interface LoadOptions extends DocumentOptions {
  registry: Catalogue;
  variables: Variables;
  stdin: AsyncIterable<Uint8Array>;
  strict?: boolean | undefined;
  /** Without it, only the registry says which opt-in kinds are read. */
  storedKinds?: StoredKinds | undefined;
}

export interface Loaded {
  declared: Declared[];
  problems: Problem[];
  skippedAccess: SkippedAccess[];
}

type Sources = AsyncIterable<Source> | Iterable<Source>;

/** Reads and validates every manifest in the given files and folders. Bad input gives problems, never an exception. */
export function loadManifests(paths: readonly string[], options: LoadOptions): Promise<Loaded> {
  return load(sourcesAt(paths, options.stdin), options);
}

/** The same, for what a folder's kustomization renders. */
export async function loadKustomization(folder: string, options: LoadOptions): Promise<Loaded> {
  return load([await rendered(folder, options.variables)], options);
}

async function load(sources: Sources, options: LoadOptions): Promise<Loaded> {
  const collection = new Collection(options.strict);
  await addAll(collection, sources, options);
  const { declared, problems, skippedAccess } = collection;
  return { declared, problems, skippedAccess };
}

async function addAll(collection: Collection, sources: Sources, options: LoadOptions): Promise<void> {
  for await (const source of sources) {
    if (source.is === 'unreadable') collection.report(unreadable(source.file, source.error));
    else if (source.is === 'text') await addText(collection, source, await catalogueFor(source.text, options), options);
    else {
      const mismatch = await kustomizationMismatch(source.file, source.sources, options);
      if (mismatch) collection.report({ ...fault([], mismatch), file: source.file });
      else await addAll(collection, source.sources, options);
    }
  }
}

function unreadable(file: string, error: unknown): Problem {
  return {
    ...fault([], describeReadFailure(error)),
    file,
    line: error instanceof SyntaxFault ? error.line : undefined,
  };
}

async function catalogueFor(text: string, { registry, storedKinds }: LoadOptions): Promise<Catalogue> {
  if (!storedKinds) return registry;
  const { kinds, unhandledKinds } = registry;
  return {
    kinds,
    unhandledKinds,
    find: (name) => registry.find(name),
    unread: await unreadIn(text, registry, storedKinds),
  };
}

async function addText(
  collection: Collection,
  source: Text,
  catalogue: Catalogue,
  options: LoadOptions,
): Promise<void> {
  const { text, file } = source;
  if (file !== STDIN_NAME && text.trim() === '') {
    collection.report({ ...warning([], 'it is empty, as after a failed export; fill it, or remove it'), file });
  }
  const plainly = (value: unknown): ReturnType<typeof checkDocument> => checkDocument(value, catalogue, options);
  const check = text.includes('${')
    ? (value: unknown) => checkWithVariables(value, options.variables, plainly)
    : plainly;
  try {
    for (const document of parseDocuments(text)) {
      for (const item of itemsOf(document)) collection.add(check(item.value), item, file);
    }
    for (const problem of await unfilledSetters(source)) collection.report(problem);
  } catch (error) {
    collection.report(unreadable(file, error));
  }
}

/** Why a folder's files cannot stand for its kustomization: they would grant what a cluster that reads it does not. */
async function kustomizationMismatch(
  folder: string,
  files: Source[],
  options: LoadOptions,
): Promise<string | undefined> {
  const fix = `use -k ${folder}, or give -f the files themselves`;
  const meant = await kustomizedSources(folder, options).catch(
    (error: unknown) => new UserError(describeReadFailure(error)),
  );
  if (meant instanceof UserError)
    return `its kustomization may give other manifests than its files (${meant.message}); ${fix}`;
  const [plain, kustomized] = [await manifestsIn(files, options), await manifestsIn(meant, options)];
  const differing = unique(
    [...plain, ...kustomized]
      .filter(([key]) => !sameJson(plain.get(key), kustomized.get(key)))
      .map(([, manifest]) => describeIdentity(identityOf(manifest))),
  );
  if (differing.length === 0) return undefined;
  return `its kustomization gives other manifests than its files (it adds, changes or leaves out ${listSome(differing)}); ${fix}`;
}

async function kustomizedSources(folder: string, { stdin, variables }: LoadOptions): Promise<Sources> {
  const listed = listedFiles(folder);
  if (listed) return sourcesAt(listed, stdin);
  const source = await rendered(folder, variables);
  if (source.is === 'unreadable') throw source.error;
  return [source];
}

async function manifestsIn(sources: Sources, options: LoadOptions): Promise<Map<string, Manifest>> {
  const { declared } = await load(sources, options);
  return new Map(declared.map(({ manifest }) => [resourceKey(identityOf(manifest)), manifest]));
}
