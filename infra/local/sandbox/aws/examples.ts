import type { AwsSandbox } from './index.js';

/** The user that examples/aws-iam.yaml names, with a policy that nobody declares and Holdfast leaves alone. */
export function seedExamples(sandbox: AwsSandbox): void {
  sandbox.attach(sandbox.create('user/report-builder'), 'arn:aws:iam::aws:policy/CloudWatchReadOnlyAccess');
}
