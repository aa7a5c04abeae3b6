import { z } from 'zod';
import { groupBy } from '../../../collections.js';
import type { Grant } from '../../../engine/contracts/grant.js';
import { grantOf, uniqueGrants } from '../grants.js';
import { member } from '../schemas.js';

// An audit config is a set of grants: one for each log type that is on, and one for each member exempted from it.

export const AUDITED_KINDS = ['Project', 'Folder', 'Organization'];

export const auditedService = z
  .string()
  .regex(/^(allServices|[a-z\d-]+(\.[a-z\d-]+)+)$/, 'write allServices, or a name such as storage.googleapis.com');

export const auditLogConfigs = z
  .array(
    z.strictObject({
      logType: z.enum(['ADMIN_READ', 'DATA_READ', 'DATA_WRITE']),
      exemptedMembers: z.array(member).optional(),
    }),
  )
  .min(1, 'give at least one log type, or delete the manifest');

export type AuditConfig = {
  service: string;
  auditLogConfigs: { logType: string; exemptedMembers?: string[] | undefined }[];
};

export interface Log {
  service: string;
  logType: string;
}

const exemptionRole = ({ service, logType }: Log): string => `auditExemptions/${service}/${logType}`;

/** The log type itself or, with a member, the exemption from it. */
export function auditGrant({ service, logType }: Log, exempted?: string): Grant {
  if (exempted) return grantOf({ role: exemptionRole({ service, logType }) }, exempted);
  const role = `auditLogs/${service}/${logType}`;
  return { key: role, role };
}

export function logOf({ role }: Grant): Log {
  const [, service = '', logType = ''] = role.split('/');
  return { service, logType };
}

export function auditGrantsOf(configs: readonly AuditConfig[]): Grant[] {
  return uniqueGrants(
    configs.flatMap(({ service, auditLogConfigs: logs }) =>
      logs.flatMap(({ logType, exemptedMembers = [] }) =>
        [undefined, ...exemptedMembers].map((exempted) => auditGrant({ service, logType }, exempted)),
      ),
    ),
  );
}

/** The roles that these grants name: exclusive ownership of a log type also covers the exemptions from it. */
export function auditRolesOf(grants: readonly Grant[]): string[] {
  return grants.flatMap((grant) => [auditGrant(logOf(grant)).role, exemptionRole(logOf(grant))]);
}

export function auditConfigsOf(grants: readonly Grant[]): AuditConfig[] {
  return [...groupBy(grants, (grant) => logOf(grant).service)].map(([service, ofService]) => ({
    service,
    auditLogConfigs: [...groupBy(ofService, (grant) => logOf(grant).logType)].map(([logType, ofType]) => {
      const exemptedMembers = ofType.flatMap((grant) => grant.member ?? []);
      return { logType, ...(exemptedMembers.length > 0 && { exemptedMembers }) };
    }),
  }));
}
