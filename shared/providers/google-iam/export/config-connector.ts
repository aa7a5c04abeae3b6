import type { Grant } from '../../../engine/contracts/grant.js';
import { isRecord, type JsonObject } from '../../../json.js';
import type { KindSchema } from '../../../manifest/catalogue.js';
import { apiVersionOf } from '../../../manifest/kinds.js';
import type { Manifest } from '../../../manifest/manifest.js';
import { PREFIX } from '../../config-connector/containers.js';
import { auditConfigKind } from '../audit-configs/kind.js';
import { entryOf } from '../datasets/entries.js';
import { datasetKind } from '../datasets/kinds.js';
import { bindingsOf } from '../grants.js';
import { type Name, pathOf } from '../names.js';
import { partialPolicyKind } from '../partial-policy.js';
import { oidcFields, poolFields, providerFields } from '../pools/fields.js';
import { poolKind, poolProviderKind } from '../pools/kinds.js';
import { roleFields } from '../roles/fields.js';
import { customRoleKind } from '../roles/kind.js';
import { manifestName, only, partName, type Writer } from './writer.js';

/** These are the forms that Config Connector reads too. */
function referenceTo(name: Name): JsonObject {
  const bare = /^(Organization|BillingAccount|StorageBucket|AccessContextManagerAccessPolicy)$/.test(name.row.kind);
  return { kind: name.row.kind, external: bare ? Object.values(name.parts).join() : pathOf(name) };
}

export function configConnectorWriter(namespace: string | undefined): Writer {
  const manifest = (kind: KindSchema, name: string, spec: object, annotations?: Record<string, string>): Manifest => ({
    apiVersion: apiVersionOf(kind),
    kind: kind.kind,
    metadata: { name, namespace, ...(annotations && { annotations }) },
    spec,
  });
  const inProject = ({ parts }: Name): object => ({ projectRef: { external: `projects/${parts.project}` } });

  function policy(name: Name, grants: Grant[]): Manifest[] {
    const bindings = bindingsOf(grants).map((binding) => ({
      ...binding,
      members: binding.members.map((member) => ({ member })),
    }));
    const spec = { resourceRef: referenceTo(name), bindings };
    return bindings.length > 0 ? [manifest(partialPolicyKind, manifestName(name), spec)] : [];
  }

  /** An entry of `access` takes no condition. */
  function dataset(name: Name, grants: Grant[]): Manifest[] {
    const access = grants.filter(({ condition }) => !condition).map(entryOf);
    const spec = { ...inProject(name), resourceID: name.parts.dataset, access };
    return [
      manifest(datasetKind, manifestName(name), spec),
      ...policy(
        name,
        grants.filter(({ condition }) => condition),
      ),
    ];
  }

  function provider(name: Name, fields: JsonObject): Manifest | string {
    const { aws, oidc } = fields;
    if (!aws && !oidc)
      return `Config Connector cannot declare the provider ${name.parts.provider}. Add --dialect upbound`;
    return manifest(poolProviderKind, manifestName(name), {
      ...inProject(name),
      location: 'global',
      workloadIdentityPoolRef: { external: pathOf(name).replace(/\/providers\/[^/]+$/, '') },
      resourceID: name.parts.provider,
      ...only(fields, [...Object.keys(providerFields.shape), 'aws']),
      ...(isRecord(oidc) && { oidc: only(oidc, Object.keys(oidcFields.shape)) }),
    });
  }

  return {
    grants: (name, grants) => (name.row.policy ? policy : dataset)(name, grants),
    auditConfig: (name, config) =>
      manifest(auditConfigKind, partName(name, config.service), { resourceRef: referenceTo(name), ...config }),
    object(name, fields) {
      const { project, organization = '', roleId, pool } = name.parts;
      if (name.parts.provider) return provider(name, fields);
      if (pool) {
        const spec = {
          ...inProject(name),
          location: 'global',
          resourceID: pool,
          ...only(fields, Object.keys(poolFields.shape)),
        };
        return manifest(poolKind, manifestName(name), spec);
      }
      const parent = { [`${PREFIX}${project ? 'project' : 'organization'}-id`]: project ?? organization };
      return manifest(
        customRoleKind,
        manifestName(name),
        { resourceID: roleId, ...only(fields, Object.keys(roleFields.shape)) },
        parent,
      );
    },
  };
}
