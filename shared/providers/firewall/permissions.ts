/** Every permission that this family's calls need, on the organization. Observing needs only `read`. */
export const PERMISSIONS: { read: string[]; write: string[] } = {
  read: [
    'compute.firewallPolicies.get',
    'compute.firewallPolicies.list',
    'compute.globalOperations.get',
    'compute.organizations.listAssociations',
    'resourcemanager.folders.get',
    'resourcemanager.folders.list',
  ],
  write: [
    'compute.firewallPolicies.create',
    'compute.firewallPolicies.delete',
    'compute.firewallPolicies.update',
    'compute.firewallPolicies.use',
    'compute.organizations.setFirewallPolicy',
    'resourcemanager.folders.create',
    'resourcemanager.folders.delete',
    'resourcemanager.folders.move',
    'resourcemanager.folders.update',
  ],
};
