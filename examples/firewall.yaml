# A folder behind a firewall policy. The policy is attached only once both of its rules are in it.
apiVersion: resourcemanager.cnrm.cloud.google.com/v1beta1
kind: Folder
metadata:
  name: workloads
  namespace: acme-prod
spec:
  displayName: Workloads
  organizationRef:
    external: "1000"
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeFirewallPolicy
metadata:
  name: baseline
  namespace: acme-prod
spec:
  shortName: baseline
  description: SSH only through Identity-Aware Proxy
  organizationRef:
    external: organizations/1000
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeFirewallPolicyRule
metadata:
  name: allow-ssh-from-iap
  namespace: acme-prod
spec:
  firewallPolicyRef:
    name: baseline
  priority: 1000
  direction: INGRESS
  action: allow
  match:
    srcIPRanges: [35.235.240.0/20]
    layer4Configs:
      - ipProtocol: tcp
        ports: ["22"]
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeFirewallPolicyRule
metadata:
  name: deny-other-ssh
  namespace: acme-prod
spec:
  firewallPolicyRef:
    name: baseline
  priority: 2000
  direction: INGRESS
  action: deny
  enableLogging: true
  match:
    srcIPRanges: [0.0.0.0/0]
    layer4Configs:
      - ipProtocol: tcp
        ports: ["22"]
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeFirewallPolicyAssociation
metadata:
  name: workloads-baseline
  namespace: acme-prod
spec:
  attachmentTargetRef:
    kind: Folder
    name: workloads
  firewallPolicyRef:
    name: baseline
