import type { JsonObject } from '../../../../shared/json.js';
import { pathOf } from '../../../../shared/providers/google-iam/names.js';
import { Refusal } from '../refusal.js';
import { type Route, reading } from '../route.js';
import type { WireRequest } from '../wire.js';
import { denied, type Estate, type Holder } from './estate.js';

// The calls that read a whole estate: Resource Manager's listing and search of projects, and Asset Inventory's search.

const PROJECTS_PER_PAGE = 100;
const MAX_RESULTS_PER_PAGE = 500;

export interface Asset {
  /** Nearest first, projects by id. A folder or a project is its own first ancestor. */
  ancestors: string[];
  result: JsonObject;
}

export function projectView(estate: Estate, id: string): JsonObject {
  const name = `projects/${estate.projects.get(id)}`;
  return { name, parent: estate.parentOf(`projects/${id}`), projectId: id, displayName: id, state: 'ACTIVE' };
}

function pageOf<Item>(items: Item[], query: URLSearchParams, size: number): [Item[] | undefined, string | undefined] {
  const start = Number(query.get('pageToken'));
  const page = items.slice(start, start + size);
  return [page.length > 0 ? page : undefined, start + size < items.length ? String(start + size) : undefined];
}

function ancestorsOf(estate: Estate, name: string | undefined): string[] {
  return name ? [name, ...ancestorsOf(estate, estate.parentOf(name))] : [];
}

/** With the exceptions of https://cloud.google.com/asset-inventory/docs/asset-names. */
function fullName(estate: Estate, { name }: Holder): string {
  const { row, parts } = name;
  const byNumber = row.kind === 'SecretManagerSecret' && { project: estate.projects.get(parts.project ?? '') };
  const byId = parts.account && { account: estate.accounts.get(parts.account)?.uniqueId };
  const path = parts.bucket ?? pathOf({ row, parts: { ...parts, ...byNumber, ...byId } });
  return `//${row.policy.service.replace('bigtableadmin', 'bigtable')}.googleapis.com/${path}`;
}

/** Every resource that has a policy of its own. A dataset's entries are left out, since their form here is not documented. */
export function assetsOf(estate: Estate): Asset[] {
  const holders = [...estate.holders.values()].filter(({ policy }) => policy.bindings.length > 0);
  const within = (path: string): string[] => ancestorsOf(estate, path.split('/', 2).join('/'));
  return [
    ...holders.map((holder) => ({
      ancestors: within(pathOf(holder.name)),
      result: { resource: fullName(estate, holder), policy: { bindings: holder.policy.bindings } } as JsonObject,
    })),
    ...[...estate.datasets.keys()].map((name) => ({
      ancestors: within(name),
      result: { resource: `//bigquery.googleapis.com/${name}`, policy: {} },
    })),
  ];
}

/** https://cloud.google.com/asset-inventory/docs/reference/rest/v1/TopLevel/searchAllIamPolicies */
function search(estate: Estate, given: string, query: URLSearchParams): JsonObject {
  estate.require('cloudasset.assets.searchAllIamPolicies');
  const scope = given.replace(/(?<=^projects\/)\d+/, (number) => estate.projectId(number) ?? number);
  if (!estate.holders.has(scope)) throw denied();
  const assets = (estate.frozenAssets ?? assetsOf(estate)).filter(({ ancestors }) => ancestors.includes(scope));
  const size = Math.min(Number(query.get('pageSize')) || MAX_RESULTS_PER_PAGE, MAX_RESULTS_PER_PAGE);
  const [page, nextPageToken] = pageOf(assets, query, size);
  // https://cloud.google.com/python/docs/reference/cloudasset/2.2.1/google.cloud.asset_v1.types.IamPolicySearchResult
  const projectOf = ({ ancestors }: (typeof assets)[number]): string | undefined => {
    const id = ancestors.find((name) => name.startsWith('projects/'))?.split('/')[1];
    return id && `projects/${estate.projects.get(id)}`;
  };
  return { results: page?.map((asset) => ({ ...asset.result, project: projectOf(asset) })), nextPageToken };
}

/** https://cloud.google.com/resource-manager/reference/rest/v3/projects/list */
function listProjects(estate: Estate, parent: string, query: URLSearchParams): JsonObject {
  estate.require('resourcemanager.projects.list');
  if (!estate.holders.has(parent)) throw denied();
  const ids = [...estate.projects.keys()].filter((id) => estate.parentOf(`projects/${id}`) === parent).sort();
  const [page, nextPageToken] = pageOf(ids, query, PROJECTS_PER_PAGE);
  return { projects: page?.map((id) => projectView(estate, id)), nextPageToken };
}

/**
 * https://cloud.google.com/resource-manager/reference/rest/v3/projects/search: it shows only what the caller may get, and
 * may lack a new project. Of its query, only `id:` terms joined by `OR` are served (https://google.aip.dev/160).
 */
function searchProjects(estate: Estate, query: URLSearchParams): JsonObject {
  const terms = query.get('query')?.toLowerCase().split(' or ');
  if (terms?.some((term) => !/^id:[a-z\d-]+$/.test(term)))
    throw new Refusal(400, 'INVALID_ARGUMENT', 'Request contains an invalid argument.');
  const { deniedPermissions, unsearchableProjects } = estate.conditions;
  const visible = deniedPermissions.includes('resourcemanager.projects.get') ? [] : [...estate.projects.keys()];
  const ids = visible.filter((id) => (terms?.includes(`id:${id}`) ?? true) && !unsearchableProjects.includes(id));
  const size = Math.min(Number(query.get('pageSize')) || PROJECTS_PER_PAGE, PROJECTS_PER_PAGE);
  const [page, nextPageToken] = pageOf(ids, query, size);
  return { projects: page?.map((id) => projectView(estate, id)), nextPageToken };
}

export function inventoryRoute(estate: Estate, { method, url }: WireRequest, path: string): Route | undefined {
  if (method !== 'GET') return undefined;
  const query = url.searchParams;
  const parent = query.get('parent') ?? '';
  if (path === '/v3/projects') return reading('projects.list', parent, () => listProjects(estate, parent, query));
  if (path === '/v3/projects:search')
    return reading('projects.search', 'projects', () => searchProjects(estate, query));
  const scope = /^\/v1\/(.+):searchAllIamPolicies$/.exec(path)?.[1];
  return scope ? reading('searchAllIamPolicies', scope, () => search(estate, scope, query)) : undefined;
}
