import { z } from 'zod';

/** What can be made to go wrong. All of it is off at first. */
export const conditionsSchema = z.strictObject({
  /** Policy reads show the state of this long ago (https://cloud.google.com/iam/docs/access-change-propagation). */
  staleReadMs: z.number().nonnegative(),
  /** A service account made through the API is unknown for this long (hashicorp/terraform-provider-google#15042). */
  newAccountMs: z.number().nonnegative(),
  /** Meanwhile, calls on that account answer with this status (hashicorp/terraform-provider-google#19624). */
  newAccountStatus: z.literal([403, 404]),
  /** A service agent made through the API cannot be granted anything for this long. */
  newAgentMs: z.number().nonnegative(),
  /** Tombstones that Google does not take back (hashicorp/terraform-provider-google#16505). */
  brokenTombstones: z.array(z.string()),
  /** The ids of projects that a search does not show yet (https://cloud.google.com/resource-manager/reference/rest/v3/projects/search). */
  unsearchableProjects: z.array(z.string()),
  /** Every call is refused for want of a quota project. */
  needsQuotaProject: z.boolean(),
  /** Permissions that callers lack: `resourcemanager.projects.setIamPolicy`. */
  deniedPermissions: z.array(z.string()),
  /** Members that do not exist. A service account of a project in the sandbox must exist in any case. */
  unknownMembers: z.array(z.string()),
  unknownRoles: z.array(z.string()),
  /** A write that adds a custom role, or a pool's member, is refused unless that role or pool is in the sandbox. */
  strictReferences: z.boolean(),
  /** Permissions that no custom role may hold. */
  unknownPermissions: z.array(z.string()),
  /** How long an operation on a pool or a provider runs. */
  poolOperationMs: z.number().nonnegative(),
  /** A dataset takes five updates in ten seconds. */
  limitsDatasetUpdates: z.boolean(),
  /** If not empty, new users and groups must be of these domains (constraints/iam.allowedPolicyMemberDomains). */
  allowedDomains: z.array(z.string()),
});

export type Conditions = z.infer<typeof conditionsSchema>;

export function calmConditions(): Conditions {
  return {
    staleReadMs: 0,
    newAccountMs: 0,
    newAccountStatus: 404,
    newAgentMs: 0,
    brokenTombstones: [],
    unsearchableProjects: [],
    needsQuotaProject: false,
    deniedPermissions: [],
    unknownMembers: [],
    unknownRoles: [],
    strictReferences: false,
    unknownPermissions: [],
    poolOperationMs: 0,
    limitsDatasetUpdates: false,
    allowedDomains: [],
  };
}
