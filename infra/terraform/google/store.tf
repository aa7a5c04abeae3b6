# The store is the only record of which grants are Holdfast's, so `terraform destroy` leaves it in place.
resource "google_firestore_database" "this" {
  project                           = var.project
  name                              = "(default)"
  location_id                       = var.region
  type                              = "FIRESTORE_NATIVE"
  database_edition                  = "STANDARD"
  delete_protection_state           = "DELETE_PROTECTION_ENABLED"
  deletion_policy                   = "ABANDON"
  point_in_time_recovery_enablement = var.backup_days > 0 ? "POINT_IN_TIME_RECOVERY_ENABLED" : "POINT_IN_TIME_RECOVERY_DISABLED"

  depends_on = [google_project_service.this]
}

resource "google_firestore_backup_schedule" "daily" {
  count = var.backup_days > 0 ? 1 : 0

  project   = var.project
  database  = google_firestore_database.this.name
  retention = "${var.backup_days * 86400}s"
  daily_recurrence {}
}

resource "google_firestore_index" "tags_by_time" {
  for_each = { for index in local.contract.store.indexes : "${index.collection}/${index.order}" => index }

  project    = var.project
  database   = google_firestore_database.this.name
  collection = each.value.collection

  fields {
    field_path   = "tags"
    array_config = "CONTAINS"
  }
  fields {
    field_path = "at"
    order      = each.value.order
  }
}

# Firestore indexes every field unless it is exempted, as an empty index_config does.
resource "google_firestore_field" "unindexed" {
  for_each = {
    for pair in setproduct(local.contract.store.collections, local.contract.store.unindexed) :
    join("/", pair) => { collection = pair[0], field = pair[1] }
  }

  project    = var.project
  database   = google_firestore_database.this.name
  collection = each.value.collection
  field      = each.value.field

  index_config {}

  dynamic "ttl_config" {
    for_each = each.value.field == "expires" && contains(local.contract.store.expiring, each.value.collection) ? [true] : []
    content {}
  }
}

resource "google_project_iam_custom_role" "store" {
  for_each = local.contract.store.permissions

  project     = var.project
  role_id     = "holdfast_store_${each.key}"
  title       = "Holdfast: ${each.key} the store"
  permissions = each.value

  depends_on = [google_project_service.this]
}

resource "google_project_iam_member" "function_store" {
  for_each = {
    for pair in setproduct(keys(local.functions), ["read", "write"]) :
    join("/", pair) => { function = pair[0], level = pair[1] }
  }

  project = var.project
  role    = google_project_iam_custom_role.store[each.value.level].name
  member  = google_service_account.function[each.value.function].member
}
