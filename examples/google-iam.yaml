# A service account and its grants on a project, a topic and a bucket. The namespace's name is the project.
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMServiceAccount
metadata:
  name: reporter
  namespace: acme-prod
spec:
  displayName: Writes the nightly reports
---
# It owns only the grants that it lists. Whatever else is in the project's policy stays.
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPartialPolicy
metadata:
  name: project-access
  namespace: acme-prod
spec:
  resourceRef:
    kind: Project
    external: projects/acme-prod
  bindings:
    - role: roles/viewer
      members:
        - member: group:audit@example.com
    - role: roles/logging.logWriter
      members:
        - memberFrom:
            serviceAccountRef:
              name: reporter
---
# A pointer: it lets the next manifest name the topic. Holdfast never creates or changes the topic itself.
apiVersion: pubsub.cnrm.cloud.google.com/v1beta1
kind: PubSubTopic
metadata:
  name: orders
  namespace: acme-prod
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: reporter-reads-orders
  namespace: acme-prod
spec:
  resourceRef:
    kind: PubSubTopic
    name: orders
  role: roles/pubsub.subscriber
  memberFrom:
    serviceAccountRef:
      name: reporter
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: reporter-writes-reports
  namespace: acme-prod
spec:
  resourceRef:
    kind: StorageBucket
    external: acme-reports
  role: roles/storage.objectCreator
  member: serviceAccount:reporter@acme-prod.iam.gserviceaccount.com
  condition:
    title: nightly-only
    expression: resource.name.startsWith("projects/_/buckets/acme-reports/objects/nightly/")
