# A policy of our own, on a user that exists already and on a new role. With no ProviderConfig, the SDK's default
# credentials are used.
apiVersion: iam.aws.crossplane.io/v1beta1
kind: Policy
metadata:
  name: reports-read
spec:
  forProvider:
    name: reports-read
    document: |
      {
        "Version": "2012-10-17",
        "Statement": [{ "Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::acme-reports/*" }]
      }
---
apiVersion: iam.aws.crossplane.io/v1beta1
kind: UserPolicyAttachment
metadata:
  name: report-builder-reads-reports
spec:
  forProvider:
    userName: report-builder
    policyArnRef:
      name: reports-read
---
apiVersion: iam.aws.crossplane.io/v1beta1
kind: Role
metadata:
  name: report-mailer
spec:
  forProvider:
    assumeRolePolicyDocument: |
      {
        "Version": "2012-10-17",
        "Statement": [{ "Effect": "Allow", "Principal": { "Service": "lambda.amazonaws.com" }, "Action": "sts:AssumeRole" }]
      }
---
apiVersion: iam.aws.crossplane.io/v1beta1
kind: RolePolicyAttachment
metadata:
  name: report-mailer-reads-reports
spec:
  forProvider:
    roleNameRef:
      name: report-mailer
    policyArnRef:
      name: reports-read
---
apiVersion: iam.aws.crossplane.io/v1beta1
kind: RolePolicyAttachment
metadata:
  name: report-mailer-writes-logs
spec:
  forProvider:
    roleNameRef:
      name: report-mailer
    policyArn: arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
