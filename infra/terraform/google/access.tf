# What people and pipelines may do in Holdfast's project. Planners also get the read roles in rights.tf.

locals {
  store_access = {
    read  = setunion(values(var.access)...)
    write = var.access.operators
  }

  topic_access = merge(
    { (local.topics.resources) = setunion(var.access.publishers, var.access.operators) },
    { for topic in local.contract.operatorTopics : topic => var.access.operators },
  )
}

resource "google_project_iam_member" "store" {
  for_each = merge([
    for level, members in local.store_access : { for member in members : "${level}/${member}" => { level = level, member = member } }
  ]...)

  project = var.project
  role    = google_project_iam_custom_role.store[each.value.level].name
  member  = each.value.member
}

resource "google_pubsub_topic_iam_member" "publish" {
  for_each = merge([
    for topic, members in local.topic_access : { for member in members : "${topic}/${member}" => { topic = topic, member = member } }
  ]...)

  project = var.project
  topic   = google_pubsub_topic.this[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = each.value.member
}

resource "google_pubsub_subscription_iam_member" "drain" {
  for_each = {
    for pair in setproduct(keys(local.functions), var.access.operators) :
    join("/", pair) => { function = pair[0], member = pair[1] }
  }

  project      = var.project
  subscription = google_pubsub_subscription.dead[each.value.function].name
  role         = "roles/pubsub.subscriber"
  member       = each.value.member
}
