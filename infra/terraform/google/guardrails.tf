# The operator's rules reach the functions as a file: one pinned version of a secret that they can only read.

locals {
  guardrails_folder = "/etc/holdfast"
  guardrails_file   = "guardrails.yaml"
}

resource "google_secret_manager_secret" "guardrails" {
  count = var.guardrails == null ? 0 : 1

  project = var.project
  # Outside the prefix of the secrets that the AWS reconciler may write.
  secret_id = "guardrails-for-holdfast"

  replication {
    user_managed {
      replicas {
        location = var.region
      }
    }
  }

  depends_on = [google_project_service.this]
}

resource "google_secret_manager_secret_version" "guardrails" {
  count = length(google_secret_manager_secret.guardrails)

  secret      = google_secret_manager_secret.guardrails[0].id
  secret_data = var.guardrails
  # Instances of the old revision still start and read their version while the new one rolls out.
  deletion_policy = "ABANDON"
}

resource "google_secret_manager_secret_iam_member" "guardrails" {
  for_each = { for name, function in local.functions : name => function if var.guardrails != null }

  project   = var.project
  secret_id = google_secret_manager_secret.guardrails[0].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.function[each.key].member
}
