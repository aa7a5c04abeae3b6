# What the variables that narrow or widen an installation change, and the values that they refuse.

mock_provider "google" {
  source = "../mocks/google"
}

# A mock gives every account the same address, and these tests are about who holds what.
override_resource {
  target = google_service_account.function["reconcileGoogleIam"]
  values = { email = "google-iam@example.com", member = "serviceAccount:google-iam@example.com" }
}

override_resource {
  target = google_service_account.function["reconcileFirewall"]
  values = { email = "firewall@example.com", member = "serviceAccount:firewall@example.com" }
}

variables {
  project      = "acme-holdfast"
  organization = "1000"
  families     = ["google-iam", "aws-iam", "firewall"]
  aws = {
    role_arn        = "arn:aws:iam::111122223333:role/holdfast"
    other_role_arns = ["arn:aws:iam::444455556666:role/holdfast"]
  }
  guardrails = "deny: {}"
  access = {
    readers    = ["group:readers@example.com"]
    planners   = ["group:planners@example.com"]
    publishers = ["group:publishers@example.com"]
    operators  = ["group:operators@example.com"]
  }
}

run "one_family_in_two_folders" {
  variables {
    families            = ["google-iam"]
    aws                 = null
    folders             = ["1001", "1002"]
    google_iam_services = ["storage"]
    guardrails          = null
    access              = {}
  }

  assert {
    condition     = length(google_organization_iam_member.scope) + length(google_organization_iam_member.operations) + length(google_logging_organization_sink.audit) == 0
    error_message = "With folders and no firewall family, nothing is granted on the organization or read from it."
  }

  assert {
    condition = toset([for grant in google_folder_iam_member.scope : "${grant.folder} ${grant.member}"]) == toset([
      "folders/1001 serviceAccount:google-iam@example.com", "folders/1002 serviceAccount:google-iam@example.com",
    ]) && keys(google_pubsub_topic_iam_member.sink) == ["folders/1001", "folders/1002"]
    error_message = "Each folder has the reconciler's roles and a sink."
  }

  assert {
    condition = (
      keys(google_service_account.function) == ["auditEvents", "driftSweep", "reconcileGoogleIam", "resourceEvents"]
      && keys(google_organization_iam_custom_role.family) == ["google-iam/read", "google-iam/write"]
      && length(google_project_iam_member.secrets) + length(google_service_account.cloudtrail) == 0
      && !strcontains(google_logging_folder_sink.audit["1001"].filter, "firewallPolicies")
      && google_cloudfunctions2_function.this["driftSweep"].service_config[0].environment_variables.HOLDFAST_FAMILIES == "google-iam"
    )
    error_message = "A family that is off has no account, no role and no audit entries."
  }

  assert {
    condition = setunion(values(google_organization_iam_custom_role.family)[*].permissions...) == toset([
      "resourcemanager.projects.get", "storage.buckets.get", "storage.buckets.getIamPolicy", "storage.buckets.setIamPolicy",
    ])
    error_message = "google-iam holds the listed services' permissions, and can still resolve a project."
  }

  assert {
    condition     = toset(keys(google_project_service.this)) == toset(local.platform_apis)
    error_message = "No API is enabled for a service that was left out."
  }
}

run "no_opt_in_kinds" {
  assert {
    condition = (
      !contains(google_organization_iam_custom_role.family["google-iam/write"].permissions, "iam.roles.update")
      && !strcontains(google_logging_organization_sink.audit["1000"].filter, "WorkloadIdentityPool")
      && !can(google_cloudfunctions2_function.this["resourceEvents"].service_config[0].environment_variables.HOLDFAST_KINDS)
    )
    error_message = "By default no opt-in kind is read, and none has its rights."
  }
}

run "two_opt_in_kinds" {
  variables {
    kinds = ["IAMCustomRole", "bigquery.gcp.m.upbound.io"]
  }

  assert {
    condition = setsubtract(
      google_organization_iam_custom_role.family["google-iam/write"].permissions,
      local.contract.google["google-iam"].permissions.write,
      ) == toset([
        "iam.roles.create", "iam.roles.update", "iam.roles.delete", "iam.roles.undelete",
        "bigquery.datasets.update", "bigquery.datasets.setIamPolicy",
    ])
    error_message = "A kind or a group adds its own rights, and no others."
  }

  assert {
    condition = (
      contains(google_organization_iam_custom_role.family["google-iam/read"].permissions, "bigquery.datasets.get")
      && google_organization_iam_custom_role.family["firewall/write"].permissions == toset(local.contract.google.firewall.permissions.write)
      && strcontains(google_logging_organization_sink.audit["1000"].filter, "datasetservice.patch")
      && !strcontains(google_logging_organization_sink.audit["1000"].filter, "WorkloadIdentityPool")
      && google_cloudfunctions2_function.this["resourceEvents"].service_config[0].environment_variables.HOLDFAST_KINDS == "IAMCustomRole,bigquery.gcp.m.upbound.io"
    )
    error_message = "Intake reads those kinds, google-iam alone gets their rights, and the sink passes their entries."
  }
}

run "all_kinds_of_one_service" {
  variables {
    kinds               = ["all"]
    google_iam_services = ["iam"]
  }

  assert {
    condition = (
      contains(google_organization_iam_custom_role.family["google-iam/write"].permissions, "iam.workloadIdentityPoolProviders.undelete")
      && !contains(google_organization_iam_custom_role.family["google-iam/write"].permissions, "bigquery.datasets.update")
    )
    error_message = "google_iam_services limits the rights of opt-in kinds too."
  }
}

run "no_watch" {
  assert {
    condition = (
      !contains(google_organization_iam_custom_role.family["google-iam/read"].permissions, "resourcemanager.projects.list")
      && !contains(keys(google_project_service.this), "cloudasset.googleapis.com")
      && strcontains(local.alerts.new-findings.query, "holdfast_findings")
    )
    error_message = "By default Holdfast cannot list the estate, and still alerts on findings."
  }
}

run "watch_while_observing" {
  variables {
    watch        = true
    observe_only = true
  }

  assert {
    condition = (
      length(setsubtract(local.contract.googleWatch.read, google_organization_iam_custom_role.family["google-iam/read"].permissions)) == 0
      && google_organization_iam_custom_role.family["google-iam/write"].permissions == toset(local.contract.google["google-iam"].permissions.write)
      && contains(keys(google_project_service.this), "cloudasset.googleapis.com")
      && strcontains(google_logging_organization_sink.audit["1000"].filter, "CreateProject")
    )
    error_message = "watch adds reads only, with their API and their audit entries."
  }
}

run "firewall_in_a_folder" {
  variables {
    folders = ["1001"]
  }

  assert {
    condition = (
      length(google_organization_iam_member.scope) == 0
      && one(google_organization_iam_member.operations).member == "serviceAccount:firewall@example.com"
      && one(google_organization_iam_member.operations).role == one(google_organization_iam_custom_role.operations).name
      && one(google_organization_iam_custom_role.operations).permissions == toset(["compute.globalOperations.get"])
    )
    error_message = "On the organization the firewall reconciler may poll operations, and nobody may do more."
  }
}

run "operations_role_granted_by_others" {
  variables {
    folders               = ["1001"]
    grant_operations_role = false
  }

  assert {
    condition     = length(google_organization_iam_member.operations) == 0 && length(google_organization_iam_custom_role.operations) == 1
    error_message = "The role is defined, and the organization's policy is left alone."
  }
}

run "govcloud" {
  variables {
    aws = { role_arn = "arn:aws-us-gov:iam::111122223333:role/holdfast" }
  }

  assert {
    condition = {
      for name, function in google_cloudfunctions2_function.this : name => function.service_config[0].environment_variables.AWS_REGION
      if can(function.service_config[0].environment_variables.AWS_REGION)
    } == { reconcileAwsIam = "us-gov-west-1" }
    error_message = "The AWS reconciler, and no other function, gets a region in its role's partition."
  }
}

run "chosen_aws_region" {
  variables {
    aws = { role_arn = "arn:aws-cn:iam::111122223333:role/holdfast", region = "cn-northwest-1" }
  }

  assert {
    condition     = google_cloudfunctions2_function.this["reconcileAwsIam"].service_config[0].environment_variables.AWS_REGION == "cn-northwest-1"
    error_message = "A stated region is used."
  }
}

run "refuses_a_region_of_another_partition" {
  command = plan

  variables {
    aws = { role_arn = "arn:aws:iam::111122223333:role/holdfast", region = "us-gov-west-1" }
  }

  expect_failures = [var.aws]
}

run "aws_alone" {
  variables {
    families     = ["aws-iam"]
    organization = null
    cloudtrail = {
      stream_arn   = "arn:aws:kinesis:us-east-1:111122223333:stream/s"
      consumer_arn = "arn:aws:kinesis:us-east-1:111122223333:stream/s/consumer/c:1"
      role_arn     = "arn:aws:iam::111122223333:role/reader"
    }
  }

  assert {
    condition     = length(google_organization_iam_custom_role.family) + length(google_organization_iam_member.scope) + length(google_logging_organization_sink.audit) == 0
    error_message = "An installation for AWS alone touches no organization."
  }

  assert {
    condition = (
      [for name, topic in google_pubsub_topic.this : name if length(topic.ingestion_data_source_settings) > 0] == ["holdfast-audit"]
      && google_pubsub_topic_iam_member.cloudtrail[0].topic == "holdfast-audit"
    )
    error_message = "CloudTrail events reach the audit topic and no other."
  }
}

run "refuses_bad_input" {
  command = plan

  variables {
    organization  = "organizations/1000"
    folders       = ["folders/1001"]
    aws           = null
    access        = { publishers = ["allAuthenticatedUsers"] }
    guardrails    = "./guardrails.yaml"
    kinds         = ["IAMCustomRoll"]
    lease_seconds = 281
    bundles       = "nowhere"
  }

  expect_failures = [var.organization, var.folders, var.aws, var.access, var.guardrails, var.kinds, var.lease_seconds, var.bundles]
}
