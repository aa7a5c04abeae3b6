# A whole installation: one Google organization, and one AWS account with its CloudTrail events.
# Add a backend of your own before the first apply.

terraform {
  required_providers {
    google = { source = "hashicorp/google" }
    aws    = { source = "hashicorp/aws" }
  }
}

variable "project" {
  description = "The id of an empty project with billing, for Holdfast alone."
  type        = string
}

variable "organization" {
  description = "The organization's number."
  type        = string
}

variable "operators" {
  description = "Who runs Holdfast, such as group:platform@example.com."
  type        = set(string)
}

variable "observe_only" {
  description = "Start by watching. Set it to false once `holdfast get` shows only changes that you want."
  type        = bool
  default     = true
}

provider "google" {
  project = var.project
}

provider "aws" {
  region = "us-east-1"
}

module "holdfast" {
  source = "../google"

  project      = var.project
  organization = var.organization
  observe_only = var.observe_only
  access       = { operators = var.operators }

  # For Google Cloud alone, delete these three lines and everything else that names aws.
  families   = ["google-iam", "firewall", "aws-iam"]
  aws        = { role_arn = module.aws.role_arn }
  cloudtrail = module.aws.cloudtrail
}

module "aws" {
  source = "../aws"

  observe_only = var.observe_only
  trust        = { google_id = module.holdfast.aws_reconciler_id }
  cloudtrail   = { reader_id = module.holdfast.cloudtrail_reader_id }
}
