# What feeds the audit topic: a log sink on each managed scope and, optionally, CloudTrail through Kinesis.

locals {
  audit_methods = distinct(flatten(values(local.google_families)[*].auditMethods))

  # `:` matches a substring in any letter case, which covers the API versions that prefix a method's name.
  sink_filter = join(" AND ", [
    "log_id(\"cloudaudit.googleapis.com/activity\")",
    "protoPayload.methodName:(${join(" OR ", formatlist("%q", local.audit_methods))})",
  ])
  sink_name        = "holdfast-${local.number}"
  sink_destination = "pubsub.googleapis.com/${google_pubsub_topic.this[local.topics.audit].id}"

  sink_organizations = toset(length(local.google_families) > 0 && local.whole_organization ? [var.organization] : [])
  sink_folders       = toset([for folder in var.folders : folder if length(local.google_families) > 0])
}

resource "google_logging_organization_sink" "audit" {
  for_each = local.sink_organizations

  org_id           = each.key
  name             = local.sink_name
  destination      = local.sink_destination
  filter           = local.sink_filter
  include_children = true
}

resource "google_logging_folder_sink" "audit" {
  for_each = local.sink_folders

  folder           = each.key
  name             = local.sink_name
  destination      = local.sink_destination
  filter           = local.sink_filter
  include_children = true
}

resource "google_pubsub_topic_iam_member" "sink" {
  for_each = merge(
    { for id in local.sink_organizations : "organizations/${id}" => google_logging_organization_sink.audit[id].writer_identity },
    { for id in local.sink_folders : "folders/${id}" => google_logging_folder_sink.audit[id].writer_identity },
  )

  project = var.project
  topic   = google_pubsub_topic.this[local.topics.audit].name
  role    = "roles/pubsub.publisher"
  member  = each.value
}

# It exists before the route does, because the AWS side needs its id to make the route. It holds no role in Google Cloud.
resource "google_service_account" "cloudtrail" {
  count = local.aws_enabled ? 1 : 0

  project      = var.project
  account_id   = "holdfast-cloudtrail"
  display_name = "Holdfast: Pub/Sub reads CloudTrail events from Kinesis as this"

  depends_on = [google_project_service.this]
}

resource "google_service_account_iam_member" "cloudtrail_token" {
  count = var.cloudtrail == null ? 0 : 1

  service_account_id = google_service_account.cloudtrail[0].name
  role               = "roles/iam.serviceAccountOpenIdTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_workload_identity_service_agent.pubsub]
}

resource "google_pubsub_topic_iam_member" "cloudtrail" {
  count = var.cloudtrail == null ? 0 : 1

  project = var.project
  topic   = google_pubsub_topic.this[local.topics.audit].name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent

  depends_on = [google_workload_identity_service_agent.pubsub]
}

# Imported messages count against the project's publish quota.
resource "google_project_iam_member" "cloudtrail_quota" {
  count = var.cloudtrail == null ? 0 : 1

  project = var.project
  role    = "roles/serviceusage.serviceUsageConsumer"
  member  = local.pubsub_agent

  depends_on = [google_workload_identity_service_agent.pubsub]
}
