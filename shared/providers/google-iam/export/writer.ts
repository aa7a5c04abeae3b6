import type { Grant } from '../../../engine/contracts/grant.js';
import { digest, type JsonObject } from '../../../json.js';
import type { Manifest } from '../../../manifest/manifest.js';
import type { AuditConfig } from '../audit-configs/grants.js';
import { type Name, pathOf } from '../names.js';

const MAX_NAME_LENGTH = 200;

/** How one dialect declares what is in the cloud. For what it cannot declare, it returns a note in place of a manifest. */
export interface Writer {
  grants(name: Name, grants: Grant[]): (Manifest | string)[];
  auditConfig(name: Name, config: AuditConfig): Manifest | string;
  /** A custom role, a pool or a provider, with the fields that Google gives. */
  object(name: Name, fields: JsonObject): Manifest | string;
}

/** Two targets never share a name: where the words alone could be another's, a digest follows. */
export function manifestName(name: Name): string {
  const values = Object.values(name.parts);
  const words = [name.row.kind, ...values].join('-');
  const plain = words
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-')
    .slice(0, MAX_NAME_LENGTH)
    .replace(/-$/, '');
  const exact = values.length === 1 && plain === `${name.row.kind.toLowerCase()}-${values[0]}`;
  return exact
    ? plain
    : `${plain}-${Buffer.from(digest(pathOf(name)))
        .toString('hex')
        .slice(0, 8)}`;
}

/** The name of one of several manifests about a target. */
export function partName(name: Name, part: unknown): string {
  return `${manifestName(name)}-${Buffer.from(digest(part)).toString('hex').slice(0, 12)}`;
}

export function only(fields: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));
}
