mock_provider "google" {
  source = "../mocks/google"
}

# A mock gives every account the same address, and these tests are about who holds what.
override_resource {
  target = google_service_account.function["resourceEvents"]
  values = { email = "ingress-resources@example.com", member = "serviceAccount:ingress-resources@example.com" }
}

override_resource {
  target = google_service_account.function["auditEvents"]
  values = { email = "ingress-audit@example.com", member = "serviceAccount:ingress-audit@example.com" }
}

override_resource {
  target = google_service_account.function["driftSweep"]
  values = { email = "ingress-sweep@example.com", member = "serviceAccount:ingress-sweep@example.com" }
}

override_resource {
  target = google_service_account.function["reconcileGoogleIam"]
  values = { email = "google-iam@example.com", member = "serviceAccount:google-iam@example.com" }
}

override_resource {
  target = google_service_account.function["reconcileAwsIam"]
  values = { email = "aws-iam@example.com", member = "serviceAccount:aws-iam@example.com" }
}

override_resource {
  target = google_service_account.function["reconcileFirewall"]
  values = { email = "firewall@example.com", member = "serviceAccount:firewall@example.com" }
}

override_resource {
  target = google_service_account.push
  values = { name = "projects/acme-holdfast/serviceAccounts/pusher@acme-holdfast.iam.gserviceaccount.com", email = "pusher@example.com", member = "serviceAccount:pusher@example.com" }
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

run "rights" {
  assert {
    condition = toset([for grant in google_organization_iam_member.scope : grant.member]) == toset([
      "serviceAccount:google-iam@example.com", "serviceAccount:firewall@example.com", "group:planners@example.com",
    ])
    error_message = "Only the Google reconcilers and the planners hold anything in the organization; the ingress functions hold nothing."
  }

  assert {
    condition = alltrue([
      for family in ["google-iam", "firewall"] :
      toset(flatten([
        for grant in google_organization_iam_member.scope : [
          for role in google_organization_iam_custom_role.family : tolist(role.permissions) if role.name == grant.role
        ] if grant.member == "serviceAccount:${family}@example.com"
      ])) == toset(flatten(values(local.contract.google[family].permissions)))
    ])
    error_message = "A reconciler holds exactly the permissions that its own family calls."
  }

  assert {
    condition = toset([for grant in google_organization_iam_member.scope : grant.role if grant.member == "group:planners@example.com"]) == toset([
      for family in ["google-iam", "firewall"] : google_organization_iam_custom_role.family["${family}/read"].name
    ])
    error_message = "Planners read the managed cloud, and cannot write to it."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this :
      function.service_config[0].service_account_email == google_service_account.function[name].email
    ]) && length(distinct(values(google_service_account.function)[*].account_id)) == 6
    error_message = "Each of the six functions runs as an account of its own."
  }

  assert {
    condition = alltrue([
      for name, function in local.contract.functions :
      toset([for grant in google_pubsub_topic_iam_member.function : grant.topic if grant.member == google_service_account.function[name].member]) == toset(function.publishesTo)
    ]) && !contains(values(google_pubsub_topic_iam_member.function)[*].topic, "holdfast-resources")
    error_message = "A function publishes only where its code does, and never a manifest."
  }

  assert {
    condition = alltrue([
      for level, grant in google_project_iam_member.secrets :
      grant.member == "serviceAccount:aws-iam@example.com" && (
        level == "create"
        ? google_project_iam_custom_role.secrets[level].permissions == toset(["secretmanager.secrets.create"])
        : one(grant.condition[*].expression) == "resource.name.startsWith(\"projects/4242/secrets/holdfast-\")"
      )
    ]) && length(google_project_iam_member.secrets) == 3
    error_message = "Only the AWS reconciler reaches secrets, and it reads and changes only those under its prefix."
  }

  assert {
    condition = {
      for who in ["readers", "planners", "publishers", "operators"] : who => join(" ", concat(
        [for level, role in google_project_iam_custom_role.store : level if anytrue([
          for grant in google_project_iam_member.store : grant.role == role.name && grant.member == "group:${who}@example.com"
        ])],
        sort([for grant in google_pubsub_topic_iam_member.publish : trimprefix(grant.topic, "holdfast-") if grant.member == "group:${who}@example.com"]),
      ))
      } == {
      readers    = "read"
      planners   = "read"
      publishers = "read resources"
      operators  = "read write changes resources sweep work-aws-iam work-firewall work-google-iam"
    }
    error_message = "Everyone reads the store, publishers also publish manifests, and only operators write it or enqueue work."
  }
}

run "apis" {
  assert {
    condition = length(setsubtract(
      formatlist("%s.googleapis.com", ["bigqueryconnection", "bigtableadmin", "cloudkms", "compute", "networksecurity", "spanner", "sqladmin"]),
      keys(google_project_service.this),
    )) == 0
    error_message = "The APIs that the roles are for are enabled."
  }

  assert {
    condition     = !contains(keys(google_project_service.this), "sourcerepo.googleapis.com")
    error_message = "An API that new customers cannot enable is left to extra_apis."
  }
}

run "functions" {
  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this :
      function.service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY"
      && google_cloud_run_v2_service_iam_member.push[name].name == function.name
      && google_cloud_run_v2_service_iam_member.push[name].member == "serviceAccount:pusher@example.com"
    ])
    error_message = "No function is public: only the push account may call one, and only from inside."
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.this :
      function.service_config[0].max_instance_request_concurrency > 1 && function.service_config[0].available_cpu == "1"
    ])
    error_message = "An instance serves several messages at once, which needs a whole CPU."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this :
      function.build_config[0].entry_point == name
      && function.build_config[0].service_account == google_service_account.build.name
      && function.build_config[0].source[0].storage_source[0].object == "${name}-${filesha256("../../../dist/functions/${name}.zip")}.zip"
    ])
    error_message = "Each function is built from its own bundle, named for its content, by the build account."
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.this :
      length(setsubtract(
        ["serviceAccount:google-iam@example.com", "serviceAccount:firewall@example.com", var.aws.role_arn, var.aws.other_role_arns[0]],
        split(",", function.service_config[0].environment_variables.HOLDFAST_IDENTITIES),
      )) == 0
    ])
    error_message = "Every function knows all the identities that Holdfast acts as, the firewall reconciler's own among them."
  }

  assert {
    condition = {
      for name, value in google_cloudfunctions2_function.this["reconcileAwsIam"].service_config[0].environment_variables :
      name => value if startswith(name, "HOLDFAST_AWS_")
    } == { HOLDFAST_AWS_ROLE_ARN = var.aws.role_arn, HOLDFAST_AWS_AUDIENCE = local.contract.aws.audience }
    error_message = "By default a manifest may name no endpoint, file, variable or secret."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this : alltrue([
        for volume in [one(function.service_config[0].secret_volumes)] :
        function.service_config[0].environment_variables.HOLDFAST_GUARDRAILS == "${volume.mount_path}/${volume.versions[0].path}"
        && volume.versions[0].version == google_secret_manager_secret_version.guardrails[0].version
        && !startswith(volume.secret, local.contract.aws.secretPrefix)
        && google_secret_manager_secret_iam_member.guardrails[name].role == "roles/secretmanager.secretAccessor"
      ])
    ])
    error_message = "Every function reads one pinned version of the guardrails, from a secret that none of them may write."
  }
}

run "delivery" {
  assert {
    condition = alltrue([
      for key, subscription in google_pubsub_subscription.push :
      subscription.push_config[0].oidc_token[0].service_account_email == "pusher@example.com"
      && subscription.push_config[0].push_endpoint == one([
        for name, function in google_cloudfunctions2_function.this : function.service_config[0].uri
        if google_pubsub_topic.this[local.contract.functions[name].topic].id == subscription.topic
      ])
    ])
    error_message = "Each topic is pushed to its own function, with a token."
  }

  assert {
    condition = alltrue([
      for subscription in concat(values(google_pubsub_subscription.push), values(google_pubsub_subscription.dead)) :
      subscription.expiration_policy[0].ttl == ""
    ])
    error_message = "No subscription expires."
  }

  assert {
    condition = alltrue([
      for key, subscription in google_pubsub_subscription.push :
      contains(values(google_pubsub_subscription.dead)[*].topic, subscription.dead_letter_policy[0].dead_letter_topic)
      && google_pubsub_subscription_iam_member.dead[key].member == "serviceAccount:service-4242@gcp-sa-pubsub.iam.gserviceaccount.com"
    ]) && toset(values(google_pubsub_topic_iam_member.dead)[*].topic) == toset(values(google_pubsub_topic.dead)[*].name)
    error_message = "Pub/Sub may move every dead letter to a topic, and a subscription keeps it there."
  }

  assert {
    condition = alltrue([
      for family in var.families :
      google_pubsub_subscription.push["holdfast-work-${family}"].filter == "NOT ${google_pubsub_subscription.push["holdfast-work-${family}-background"].filter}"
    ]) && google_pubsub_subscription.push["holdfast-resources"].filter == null
    error_message = "A family's two lanes take every message between them, and no manifest is filtered out."
  }

  assert {
    condition     = google_cloud_scheduler_job.sweep.schedule == "* * * * *" && google_cloud_scheduler_job.sweep.pubsub_target[0].topic_name == google_pubsub_topic.this["holdfast-sweep"].id
    error_message = "The sweep runs each minute."
  }

  assert {
    condition = alltrue([
      for sink in [google_logging_organization_sink.audit["1000"]] :
      sink.include_children
      && sink.destination == "pubsub.googleapis.com/${google_pubsub_topic.this["holdfast-audit"].id}"
      && one(values(google_pubsub_topic_iam_member.sink)).member == sink.writer_identity
      && alltrue([for method in flatten(values(local.contract.google)[*].auditMethods) : strcontains(sink.filter, "\"${method}\"")])
    ])
    error_message = "The sink sends every family's methods, from the whole organization, to a topic that it may publish to."
  }

  assert {
    condition = alltrue([
      for event, metric in google_logging_metric.event : anytrue([
        for policy in google_monitoring_alert_policy.this :
        strcontains(policy.conditions[0].condition_prometheus_query_language[0].query, "user_${metric.name}{")
      ])
      ]) && alltrue([
      for subscription in google_pubsub_subscription.dead :
      can(regex("^${regex("subscription_id=~\"([^\"]+)\"", local.alerts.dead-letters.query)[0]}$", subscription.name))
    ])
    error_message = "An alert watches each counted event and each dead-letter subscription."
  }
}

run "store" {
  assert {
    condition = toset([
      for index in google_firestore_index.tags_by_time :
      "${index.collection} ${index.fields[0].field_path} ${index.fields[0].array_config} ${index.fields[1].field_path} ${index.fields[1].order}"
    ]) == toset([for index in local.contract.store.indexes : "${index.collection} tags CONTAINS at ${index.order}"])
    error_message = "Every query by tag and time has its index."
  }

  assert {
    condition = alltrue([
      for collection in local.contract.store.collections :
      toset([
        for field in google_firestore_field.unindexed : field.field
        if field.collection == collection && length(one(field.index_config).indexes) == 0
      ]) == toset(local.contract.store.unindexed)
    ])
    error_message = "In every collection only tags and at are indexed."
  }

  assert {
    condition = toset([
      for field in google_firestore_field.unindexed : "${field.collection}/${field.field}" if length(field.ttl_config) > 0
    ]) == toset(formatlist("%s/expires", local.contract.store.expiring))
    error_message = "Documents expire by `expires`, in the expiring collections alone."
  }

  assert {
    condition = (
      google_firestore_database.this.deletion_policy == "ABANDON"
      && google_firestore_database.this.delete_protection_state == "DELETE_PROTECTION_ENABLED"
      && length(google_firestore_backup_schedule.daily) == 1
    )
    error_message = "The store is backed up, and outlives a destroy."
  }
}

run "longest_lease" {
  variables {
    lease_seconds = 280
  }

  assert {
    condition = alltrue([
      for pair in setproduct(values(google_pubsub_subscription.push)[*].ack_deadline_seconds, values(google_cloudfunctions2_function.this)[*].service_config[0].timeout_seconds) :
      2 * 280 < pair[1] && pair[1] < pair[0] && pair[0] <= 600
    ])
    error_message = "Two leases fit in the timeout, the timeout in the ack deadline, and that in Pub/Sub's limit."
  }
}

run "observe_only" {
  variables {
    observe_only = true
  }

  assert {
    condition = toset(flatten([
      for role in concat(values(google_organization_iam_custom_role.family), values(google_project_iam_custom_role.secrets)) : tolist(role.permissions)
      if contains(concat(values(google_organization_iam_member.scope)[*].role, values(google_project_iam_member.secrets)[*].role), role.name)
    ])) == toset(flatten([values(local.contract.google)[*].permissions.read, local.contract.aws.secretPermissions.read]))
    error_message = "An observer holds the read permissions and no other."
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.this : function.service_config[0].environment_variables.HOLDFAST_OBSERVE_ONLY == "true"
    ])
    error_message = "Every function knows that it only observes."
  }
}
