import { compareText, unique } from '../../collections.js';
import type { Store } from '../../engine/contracts/store.js';
import { aliases } from '../../engine/records/alias.js';
import { scanPages } from '../../engine/records/scope.js';
import { type OnCorrupt, skipCorrupt } from '../../engine/records/table.js';
import type { Place } from './model.js';

/** The names that show their own parent, as a topic's shows its project. */
const CONTAINERS: [RegExp, string][] = [
  [/^(?:\/\/[^/]+\/)?(projects\/[^-/][^/]*|organizations\/\d+)\/.*/s, '$1'],
  [/^projects\/-\/serviceAccounts\/[^@]+@([^.]+)\.iam\.gserviceaccount\.com$/, 'projects/$1'],
  [/^(arn:[^:]+:iam::\d+):(?!root$).*/s, '$1:root'],
];

function containerOf(name: string): string | undefined {
  const [pattern, container] = CONTAINERS.find(([each]) => each.test(name)) ?? [];
  return pattern && container && name.replace(pattern, container);
}

/** These targets and all that lies above them, and the folders and projects that scans have listed. It has no cycle. */
export async function readHierarchy(store: Store, targets: readonly string[], onCorrupt: OnCorrupt): Promise<Place[]> {
  // A shorter scan leaves an earlier one's last pages behind, so the newest page that lists a place counts.
  const pages = (await scanPages.all(store, {}, onCorrupt)).sort((a, b) => (a.at ?? 0) - (b.at ?? 0));
  const scanned = new Map(pages.flatMap(({ places = [] }) => places).map((place) => [place.name, place]));
  const wanted = unique([
    ...targets,
    ...[...scanned.keys()].filter((name) => /^(folders|projects)\/[^/]+$/.test(name)),
  ]);
  const statedParent = (name: string): string | undefined => scanned.get(name)?.parent ?? containerOf(name);
  const numbered = unique(wanted.flatMap((name) => statedParent(name)?.match(/^projects\/\d+$/) ?? []));
  const rows = await aliases.getMany(store, numbered, skipCorrupt);
  const canonical = new Map(rows.flatMap((row) => (row ? [[row.value.key, row.value.canonical]] : [])));

  const places = new Map<string, Place>();
  const add = (name: string, path: readonly string[]): void => {
    if (places.has(name)) return;
    const stated = statedParent(name);
    const parent = stated && (canonical.get(stated) ?? stated);
    // Pages from before and after a move can put two folders inside each other.
    const isCycle = !!parent && [...path, name].includes(parent);
    places.set(name, { name, parent: isCycle ? undefined : parent, title: scanned.get(name)?.title });
    if (parent && !isCycle) add(parent, [...path, name]);
  };
  for (const name of wanted) add(name, []);
  return [...places.values()].sort((a, b) => compareText(a.name, b.name));
}
