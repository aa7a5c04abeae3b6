output "service_accounts" {
  description = "Each function's service account, by entry point."
  value       = { for name, account in google_service_account.function : name => account.email }
}

output "aws_reconciler_id" {
  description = "The numeric id of the AWS reconciler's service account, for the AWS module."
  value       = local.aws_enabled ? google_service_account.function[local.reconcilers["aws-iam"]].unique_id : null
}

output "cloudtrail_reader_id" {
  description = "The numeric id of the service account that imports CloudTrail events, for the AWS module."
  value       = one(google_service_account.cloudtrail[*].unique_id)
}

output "topics" {
  description = "The full names of the public topics: resources, audit, sweep and changes."
  value       = { for key, name in local.topics : key => google_pubsub_topic.this[name].id }
}
