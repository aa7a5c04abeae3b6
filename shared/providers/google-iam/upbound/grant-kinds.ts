import { z } from 'zod';
import type { Grant } from '../../../engine/contracts/grant.js';
import type { Kind, Resolution, ResolveContext } from '../../../engine/contracts/kind.js';
import { type Diagnostic, fault } from '../../../manifest/diagnostics.js';
import type { Manifest } from '../../../manifest/manifest.js';
import { apiGroup, type Dialect } from '../../crossplane/dialect.js';
import { type ManagedSpec, managedKind, managedSpec, pollSeconds } from '../../crossplane/managed.js';
import { grantMay } from '../../crossplane/management.js';
import { atCreation } from '../../crossplane/parameters.js';
import {
  auditConfigsOf,
  auditedService,
  auditGrantsOf,
  auditLogConfigs,
  auditRolesOf,
} from '../audit-configs/grants.js';
import { claimOn, EXCLUSIVE, exclusiveOf, grantDraft, grantOn } from '../claims.js';
import { SPECIAL_GROUPS } from '../datasets/entries.js';
import { checkCondition } from '../policy-claim.js';
import { condition, member, role } from '../schemas.js';
import { DATASET_KIND } from '../table.js';
import { AUDIT_CONFIG, typeOf } from '../targets.js';
import { block, nameFields, unblocked, VERSIONS } from './fields.js';
import type { Naming } from './table.js';
import { Translation } from './translation.js';

type Managed = Manifest<ManagedSpec>;

/** These are required whatever the management policies: a manifest taken for empty would revoke its grant. */
function required({ spec }: Managed, { row, fields }: Naming, names: string[]): Diagnostic[] {
  const given = atCreation(spec);
  // A guess would grant on a whole project.
  const hint = row.kind === 'Project' ? ", since a ProviderConfig's projectID does not stand in for it here" : '';
  return [...fields.slice(-1).map(({ name }) => name), ...names]
    .filter((name) => !given[name] && !given[`${name}Ref`] && !given[`${name}Selector`])
    .map((name) => fault(['spec', 'forProvider', name], `it is missing; give it${name === 'project' ? hint : ''}`));
}

async function resolveGrants(
  manifest: Managed,
  context: ResolveContext,
  { naming, type, grants }: { naming: Naming; type: string; grants: Grant[] },
): Promise<Resolution> {
  const translation = await Translation.of(manifest, context);
  const { references, config } = translation;
  const name = await translation.name(naming);
  const placed = translation.connected(await claimOn(type, name, references));
  const claim = {
    ...placed,
    slot: translation.slot,
    // A faulty config keeps the last target with its old credentials, under which nothing new may be granted.
    grants: grants.map((grant) => ({ ...grantDraft(grant), notBefore: config.problem })),
    exclusive: exclusiveOf(manifest, type === AUDIT_CONFIG ? auditRolesOf(grants) : grants.map((grant) => grant.role)),
    uses: [...references.uses],
    may: grantMay(manifest),
    intervalSeconds: pollSeconds(manifest),
  };
  return {
    claims: [claim],
    memo: translation.memo,
    notes: [...references.notes],
    refreshSeconds: references.refreshSeconds,
  };
}

/** Terraform also takes BigQuery's special groups, and any member after `iamMember:`. */
const datasetMember = z.union([member, z.enum(SPECIAL_GROUPS), z.templateLiteral(['iamMember:', z.string().min(1)])], {
  error: ({ input }) => member.safeParse(input).error?.issues[0]?.message,
});

const conditionBlock = block(condition);

export function memberKind(dialect: Dialect, naming: Naming): Kind {
  const target = naming.row.kind;
  const fields = { role, member: target === DATASET_KIND ? datasetMember : member, condition: conditionBlock };
  const spec = z.lazy(() => managedSpec(dialect, { ...nameFields(dialect, naming), ...fields }));
  const declared = ({ spec: given }: Manifest<z.infer<typeof spec>>): Grant[] => {
    const { role, member, condition } = atCreation(given);
    if (!role || !member) return [];
    return [grantOn(target, { role, condition: unblocked(condition) }, member.replace(/^iamMember:/, ''))];
  };
  return managedKind({
    group: apiGroup(`${naming.service}.gcp`, dialect),
    kind: `${naming.kind}IAMMember`,
    versions: VERSIONS,
    class: 'grant',
    exclusive: EXCLUSIVE,
    spec,
    faults: () => [],
    diagnostics: (manifest) => [
      ...required(manifest, naming, ['role', 'member']),
      ...declared(manifest).flatMap(
        (grant) => checkCondition(target, { ...grant, path: ['spec', 'forProvider'] }) ?? [],
      ),
    ],
    resolve: (manifest, context) =>
      resolveGrants(manifest, context, { naming, type: typeOf(target), grants: declared(manifest) }),
    atProvider: ({ applied: [grant] }) =>
      grant ? { role: grant.role, member: grant.member, condition: grant.condition && { ...grant.condition } } : {},
  });
}

export function auditConfigKind(dialect: Dialect, naming: Naming): Kind {
  const spec = z.lazy(() =>
    managedSpec(dialect, {
      ...nameFields(dialect, naming),
      service: auditedService,
      auditLogConfig: auditLogConfigs,
    }),
  );
  return managedKind({
    group: apiGroup(`${naming.service}.gcp`, dialect),
    kind: naming.kind,
    class: 'grant',
    exclusive: EXCLUSIVE,
    spec,
    faults: () => [],
    diagnostics: (manifest) => required(manifest, naming, ['service', 'auditLogConfig']),
    resolve(manifest, context) {
      const { service = '', auditLogConfig = [] } = atCreation(manifest.spec);
      const grants = auditGrantsOf([{ service, auditLogConfigs: auditLogConfig }]);
      return resolveGrants(manifest, context, { naming, type: AUDIT_CONFIG, grants });
    },
    atProvider({ applied }) {
      const [config] = auditConfigsOf(applied);
      return config ? { service: config.service, auditLogConfig: config.auditLogConfigs } : {};
    },
  });
}
