locals {
  topics = local.contract.topics

  # A push subscription has one delivery window. Routine checks get their own, so that no edit waits behind them.
  background = "attributes.lane = \"background\""
  subscriptions = merge(
    {
      for name, function in local.functions :
      function.topic => { function = name, filter = function.family == null ? null : "NOT ${local.background}" }
    },
    {
      for name in values(local.reconcilers) :
      "${local.functions[name].topic}-background" => { function = name, filter = local.background }
    },
  )
}

# A family that is off keeps its topic, with no subscription, so that publishing work for it does not fail.
resource "google_pubsub_topic" "this" {
  for_each = setunion(values(local.topics), values(local.contract.functions)[*].topic)

  project = var.project
  name    = each.key

  dynamic "ingestion_data_source_settings" {
    for_each = each.key == local.topics.audit && var.cloudtrail != null ? [var.cloudtrail] : []
    iterator = source
    content {
      aws_kinesis {
        stream_arn          = source.value.stream_arn
        consumer_arn        = source.value.consumer_arn
        aws_role_arn        = source.value.role_arn
        gcp_service_account = google_service_account.cloudtrail[0].email
      }
    }
  }

  depends_on = [google_project_service.this, google_service_account_iam_member.cloudtrail_token]
}

resource "google_pubsub_topic_iam_member" "function" {
  for_each = merge([
    for name, function in local.functions :
    { for topic in function.publishesTo : "${name}/${topic}" => { function = name, topic = topic } }
  ]...)

  project = var.project
  topic   = google_pubsub_topic.this[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = google_service_account.function[each.value.function].member
}

resource "google_pubsub_subscription" "push" {
  for_each = local.subscriptions

  project                    = var.project
  name                       = each.key
  topic                      = google_pubsub_topic.this[local.functions[each.value.function].topic].id
  filter                     = each.value.filter
  ack_deadline_seconds       = local.ack_deadline_seconds
  message_retention_duration = "604800s"

  push_config {
    push_endpoint = google_cloudfunctions2_function.this[each.value.function].service_config[0].uri
    oidc_token {
      service_account_email = google_service_account.push.email
    }
  }

  # Otherwise Pub/Sub deletes a subscription after 31 idle days.
  expiration_policy {
    ttl = ""
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  dead_letter_policy {
    dead_letter_topic = google_pubsub_topic.dead[each.value.function].id
    # The sweep makes up for any other lost message, but nothing does for a manifest.
    max_delivery_attempts = each.key == local.topics.resources ? 100 : 20
  }

  depends_on = [google_cloud_run_v2_service_iam_member.push, google_service_account_iam_member.push_token]
}

resource "google_pubsub_topic" "dead" {
  for_each = local.functions

  project = var.project
  name    = "${each.value.topic}-dead"

  depends_on = [google_project_service.this]
}

resource "google_pubsub_subscription" "dead" {
  for_each = local.functions

  project                    = var.project
  name                       = google_pubsub_topic.dead[each.key].name
  topic                      = google_pubsub_topic.dead[each.key].id
  message_retention_duration = "${31 * 86400}s"

  expiration_policy {
    ttl = ""
  }
}

# Pub/Sub's own agent moves a dead letter: it publishes the copy and acknowledges the original.
resource "google_pubsub_topic_iam_member" "dead" {
  for_each = local.functions

  project = var.project
  topic   = google_pubsub_topic.dead[each.key].name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent

  depends_on = [google_workload_identity_service_agent.pubsub]
}

resource "google_pubsub_subscription_iam_member" "dead" {
  for_each = local.subscriptions

  project      = var.project
  subscription = google_pubsub_subscription.push[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}

resource "google_cloud_scheduler_job" "sweep" {
  project  = var.project
  region   = var.region
  name     = local.topics.sweep
  schedule = "* * * * *"

  pubsub_target {
    topic_name = google_pubsub_topic.this[local.topics.sweep].id
    data       = base64encode("{}")
  }
}
