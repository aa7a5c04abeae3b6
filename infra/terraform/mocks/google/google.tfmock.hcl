# Values that the provider checks the form of, even when mocked.

mock_data "google_project" {
  defaults = { number = "4242" }
}

mock_resource "google_service_account" {
  defaults = {
    name      = "projects/acme-holdfast/serviceAccounts/any-account@acme-holdfast.iam.gserviceaccount.com"
    email     = "any-account@acme-holdfast.iam.gserviceaccount.com"
    member    = "serviceAccount:any-account@acme-holdfast.iam.gserviceaccount.com"
    unique_id = "100000000000000000001"
  }
}

mock_resource "google_logging_organization_sink" {
  defaults = { writer_identity = "serviceAccount:organization@gcp-sa-logging.iam.gserviceaccount.com" }
}

mock_resource "google_logging_folder_sink" {
  defaults = { writer_identity = "serviceAccount:folder@gcp-sa-logging.iam.gserviceaccount.com" }
}
