import { z } from 'zod';
import {
  type Call,
  CloudError,
  type GrantDriver,
  type GrantWrite,
  type GuardedRemoval,
  type LiveGrants,
} from '../../../engine/contracts/driver.js';
import type { Content } from '../../../engine/contracts/findings.js';
import type { Grant } from '../../../engine/contracts/grant.js';
import type { Json } from '../../../json.js';
import type { GoogleClient, RawRequest } from '../../google/client.js';
import { GoogleError } from '../../google/errors.js';
import { assessBinding, contentOf } from '../assess.js';
import { uniqueGrants } from '../grants.js';
import { type Name, pathOf } from '../names.js';
import { refuseHiddenConditions } from '../policy-api.js';
import { lastHolders, lockouts, type OwnPrincipals } from '../policy-driver.js';
import { explainRefusal } from '../policy-refusals.js';
import { permissionsOf } from '../role-permissions.js';
import { DATASET, nameAt } from '../targets.js';
import { type Entry, entryOf, entrySchema, grantOfEntry, OWNER } from './entries.js';

const entries = z.array(entrySchema);
const datasetReply = z.object({ etag: z.string().min(1), access: entries.default([]) });

/** Below version 3, a read hides conditions and a write is refused if there are any. */
function requestTo(name: Name, query: RawRequest['query'] = {}): Omit<RawRequest, 'method'> {
  const path = `/bigquery/v2/${encodeURI(pathOf(name))}`;
  return { service: 'bigquery', path, query: { accessPolicyVersion: '3', ...query } };
}

function liveOf({ etag, access }: z.infer<typeof datasetReply>): LiveGrants {
  return { grants: uniqueGrants(access.map(grantOfEntry)), etag, raw: access };
}

/** A write replaces the whole list, so every other entry goes back as it came. */
function edited(access: Entry[], { add, remove }: GrantWrite): Entry[] {
  const removed = new Set(remove.map(({ key }) => key));
  const kept = access.filter((entry) => !removed.has(grantOfEntry(entry).key));
  const present = new Set(kept.map((entry) => grantOfEntry(entry).key));
  return [...kept, ...add.filter(({ key }) => !present.has(key)).map(entryOf)];
}

/** The `access` list of a BigQuery dataset. Nothing else of the dataset is written. */
export class DatasetDriver implements GrantDriver {
  readonly type = DATASET;
  readonly holds = 'grants';
  readonly writes = 'policy';
  readonly assess = assessBinding;

  constructor(
    readonly client: GoogleClient,
    readonly ownPrincipals: OwnPrincipals,
    readonly isNew: (member: string) => boolean,
  ) {}

  async read(address: Json, call: Call): Promise<LiveGrants> {
    const name = nameAt(address);
    const purpose = { permission: 'bigquery.datasets.get', resource: pathOf(name) };
    const dataset = await this.client.request(purpose, call, datasetReply, { ...requestTo(name), method: 'GET' });
    // Every dataset has an owner. Writing on top of a list that was withheld would erase it.
    if (dataset.access.length === 0) {
      const fix = 'Give Holdfast the permission bigquery.datasets.getIamPolicy on it';
      throw new CloudError('denied', `BigQuery does not show who has access to ${purpose.resource}. ${fix}`);
    }
    refuseHiddenConditions(purpose.resource, dataset.access);
    return liveOf(dataset);
  }

  async write(address: Json, live: LiveGrants, write: GrantWrite, call: Call): Promise<LiveGrants> {
    const name = nameAt(address);
    const purpose = { permission: 'bigquery.datasets.update', resource: pathOf(name) };
    const request: RawRequest = {
      ...requestTo(name, { updateMode: 'UPDATE_ACL' }),
      method: 'PATCH',
      headers: { 'If-Match': live.etag ?? '' },
      body: { access: edited(entries.parse(live.raw), write) },
    };
    try {
      return liveOf(await this.client.request(purpose, call, datasetReply, request));
    } catch (error) {
      if (!(error instanceof GoogleError)) throw error;
      // A view that an entry names can be missing too, and that must fail this entry alone.
      const isOfEntry = error.failure === 'missing' && write.add.some(({ detail }) => detail);
      const refusal = isOfEntry ? error.explained('notYet', 'Create it, or correct the entry that names it') : error;
      throw explainRefusal(refusal, { ...write, name, live: live.grants, isNew: this.isNew });
    }
  }

  async content(_address: Json, role: string, call: Call): Promise<Content> {
    return contentOf(await permissionsOf(this.client, role, call));
  }

  async guard(address: Json, live: LiveGrants, remove: Grant[], call: Call): Promise<GuardedRemoval[]> {
    const reason = `${pathOf(nameAt(address))} would have no owner left, which BigQuery refuses: give another member OWNER first, or leave the entry with holdfast/deletion-policy: abandon`;
    const lastOwners = lastHolders(OWNER, live.grants, remove);
    return [
      ...(await lockouts(this, { name: nameAt(address), live: live.grants, remove }, call)),
      ...lastOwners.map(({ key }): GuardedRemoval => ({ key, guard: 'last-admin', reason })),
    ];
  }
}
