export const ORG = 'organizations/1000';
export const FOLDER = 'folders/1001';

const manifest = (service, kind, name, spec, annotations) => ({
  apiVersion: `${service}.cnrm.cloud.google.com/v1beta1`,
  kind,
  metadata: { name, namespace: 'default', ...(annotations && { annotations }) },
  spec,
});

/** Numbers and paths are externals, and anything else is a manifest's name. */
const ref = (text) => (/^\d|\//.test(text) ? { external: text } : { name: text });
const parentRef = (parent) =>
  parent === ORG ? { organizationRef: ref(parent) } : parent && { folderRef: ref(parent) };

export const folder = (name, { parent = ORG, ...spec } = {}, annotations?) =>
  manifest('resourcemanager', 'Folder', name, { displayName: name, ...parentRef(parent), ...spec }, annotations);

export const policy = (name, { parent = ORG, ...spec } = {}, annotations?) =>
  manifest('compute', 'ComputeFirewallPolicy', name, { shortName: name, ...parentRef(parent), ...spec }, annotations);

export const SSH = [{ ipProtocol: 'tcp', ports: ['22'] }];

export const rule = (name, inPolicy, priority, spec = {}, annotations?) =>
  manifest(
    'compute',
    'ComputeFirewallPolicyRule',
    name,
    {
      firewallPolicyRef: ref(inPolicy),
      priority,
      action: 'deny',
      direction: 'INGRESS',
      match: { srcIPRanges: ['0.0.0.0/0'], layer4Configs: SSH },
      ...spec,
    },
    annotations,
  );

export const association = (name, ofPolicy, target, spec = {}, annotations?) =>
  manifest(
    'compute',
    'ComputeFirewallPolicyAssociation',
    name,
    { firewallPolicyRef: ref(ofPolicy), attachmentTargetRef: ref(target), ...spec },
    annotations,
  );

/** A rule as somebody would add it by hand. */
export const liveRule = (priority, fields = {}) => ({
  priority,
  action: 'deny',
  direction: 'INGRESS',
  match: { srcIpRanges: ['0.0.0.0/0'], layer4Configs: SSH },
  ...fields,
});

/** An organization with one folder and two policies that nobody has declared. */
export function seed({ google, firewall }) {
  google.addResource(ORG);
  firewall.addFolder({ id: '1001', parent: ORG, displayName: 'Shared' });
  return {
    // Past 2^53, where a number would lose digits.
    baseline: firewall.addPolicy({ id: '9007199254740993001', parent: ORG, shortName: 'baseline' }),
    strict: firewall.addPolicy({ parent: ORG, shortName: 'strict' }),
  };
}
