# Cloud Build wraps each bundle in an image. It runs as an account that can do only that.

locals {
  built_bundles = "${path.module}/../../../dist/functions"
  bundles       = { for name in keys(local.functions) : name => "${coalesce(var.bundles, local.built_bundles)}/${name}.zip" }
}

resource "google_storage_bucket" "bundles" {
  project                     = var.project
  name                        = "holdfast-bundles-${local.number}"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  depends_on = [google_project_service.this]
}

# The hash in the name is what makes new code redeploy.
resource "google_storage_bucket_object" "bundle" {
  for_each = local.bundles

  bucket = google_storage_bucket.bundles.name
  name   = "${each.key}-${filesha256(each.value)}.zip"
  source = each.value
}

resource "google_artifact_registry_repository" "images" {
  project       = var.project
  location      = var.region
  repository_id = "holdfast"
  format        = "DOCKER"

  depends_on = [google_project_service.this]
}

resource "google_service_account" "build" {
  project      = var.project
  account_id   = "holdfast-build"
  display_name = "Holdfast: builds the functions' images"

  depends_on = [google_project_service.this]
}

resource "google_artifact_registry_repository_iam_member" "build" {
  project    = var.project
  location   = var.region
  repository = google_artifact_registry_repository.images.name
  role       = "roles/artifactregistry.writer"
  member     = google_service_account.build.member
}

resource "google_project_iam_member" "build_logs" {
  project = var.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.build.member
}

# The build reads a copy of the bundle, from buckets that Google creates during the first deployment.
resource "google_project_iam_member" "build_sources" {
  project = var.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.build.member

  condition {
    title = "Function sources"
    expression = join(" || ", [
      for prefix in ["gcf-v2-sources-", "gcf-v2-uploads-", "run-sources-"] :
      "resource.name.startsWith(\"projects/_/buckets/${prefix}\")"
    ])
  }
}
