output "role_arn" {
  description = "The role that Holdfast acts as in this account."
  value       = aws_iam_role.this.arn
  depends_on  = [aws_iam_role_policy.this]
}

output "cloudtrail" {
  description = "The Google module's variable of the same name."
  value = var.cloudtrail == null ? null : {
    stream_arn   = aws_kinesis_stream.events[0].arn
    consumer_arn = aws_kinesis_stream_consumer.pubsub[0].arn
    role_arn     = aws_iam_role.reader[0].arn
  }
  depends_on = [aws_iam_role_policy.reader]
}
