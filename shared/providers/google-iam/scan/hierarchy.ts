import { z } from 'zod';
import { type Alias, type Call, CloudError } from '../../../engine/contracts/driver.js';
import type { ScannedPlace, ScannedTarget, ScanPage } from '../../../engine/contracts/findings.js';
import type { GoogleClient } from '../../google/client.js';
import { projectAlias } from '../look-ups.js';
import { type Name, parseTarget, pathOf } from '../names.js';
import type { TargetRow } from '../table.js';
import { FAMILY, targetOf } from '../targets.js';
import { isNode, stepOf } from './scope.js';

const node = z.object({ name: z.string(), parent: z.string().optional(), displayName: z.string().optional() });
const project = node.extend({ projectId: z.string() });
const token = z.string().optional();
const folderPage = z.object({ folders: z.array(node).default([]), nextPageToken: token });
const projectPage = z.object({ projects: z.array(project).default([]), nextPageToken: token });

/** A name from a reply or from the store is parsed before it goes into a URL. */
export function nodeNamed(text: string): Name<TargetRow> {
  const name = parseTarget(text).find(isNode);
  if (!name) throw new CloudError('refused', `${JSON.stringify(text)} is no organization, folder or project`);
  return name;
}

function placeOf({
  name,
  parent,
  displayName,
  projectId,
}: z.infer<typeof node> & { projectId?: string }): ScannedPlace {
  return { name: projectId ? `projects/${projectId}` : name, parent, title: displayName };
}

/** The aliases also tell which numbers belong to the estate, and so which service agents do. */
function pageOf(aliases: Alias[]): Omit<ScanPage, 'next'> {
  const found = aliases.map(
    ({ canonical, spellings }): ScannedTarget => ({
      family: FAMILY,
      target: targetOf({ name: nodeNamed(canonical), spellings }),
    }),
  );
  return { found, aliases };
}

/** Resource Manager's tree. Its listings give direct children only, and are strongly consistent. */
export class Hierarchy {
  constructor(readonly client: GoogleClient) {}

  async project(name: string, call: Call): Promise<ScanPage> {
    const resource = pathOf(nodeNamed(name));
    const reply = await this.client.request({ permission: 'resourcemanager.projects.get', resource }, call, project, {
      method: 'GET',
      service: 'cloudresourcemanager',
      path: `/v3/${resource}`,
    });
    return { ...pageOf([projectAlias(reply)]), places: [placeOf(reply)], next: [] };
  }

  /** It finds the parent too, so that a scope which does not exist gives no target. */
  async folders(name: string, pageToken: string | undefined, call: Call): Promise<ScanPage> {
    const { folders, nextPageToken } = await this.#list('folders', name, pageToken, folderPage, call);
    const nodes = [...(pageToken ? [] : [name]), ...folders.map((folder) => folder.name)];
    return {
      ...pageOf(nodes.map((canonical) => ({ canonical, spellings: [canonical] }))),
      places: folders.map(placeOf),
      next: [
        ...folders.map((folder) => stepOf({ do: 'list folders', name: folder.name })),
        stepOf(nextPageToken ? { do: 'list folders', name, token: nextPageToken } : { do: 'list projects', name }),
      ],
    };
  }

  async projects(name: string, pageToken: string | undefined, call: Call): Promise<ScanPage> {
    const { projects, nextPageToken } = await this.#list('projects', name, pageToken, projectPage, call);
    const next = nextPageToken ? [stepOf({ do: 'list projects', name, token: nextPageToken })] : [];
    return { ...pageOf(projects.map(projectAlias)), places: projects.map(placeOf), next };
  }

  #list<Reply>(
    collection: string,
    parent: string,
    pageToken: string | undefined,
    schema: z.ZodType<Reply>,
    call: Call,
  ): Promise<Reply> {
    return this.client.request({ permission: `resourcemanager.${collection}.list`, resource: parent }, call, schema, {
      method: 'GET',
      service: 'cloudresourcemanager',
      path: `/v3/${collection}`,
      query: { parent, ...(pageToken && { pageToken }) },
    });
  }
}
