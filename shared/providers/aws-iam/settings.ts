/** The variables that the AWS reconciler reads, besides the SDK's own. */
export const AWS_SETTINGS = {
  /** The role to assume with the function's Google identity. It then stands in for the SDK's default chain. */
  roleArn: 'HOLDFAST_AWS_ROLE_ARN',
  /** The audience of the Google ID token. */
  audience: 'HOLDFAST_AWS_AUDIENCE',
  /** These four hold comma-separated patterns of what a ProviderConfig may name. A deployment allows none by default. */
  allowedEndpoints: 'HOLDFAST_AWS_ALLOWED_ENDPOINTS',
  allowedFiles: 'HOLDFAST_AWS_ALLOWED_FILES',
  allowedVariables: 'HOLDFAST_AWS_ALLOWED_VARIABLES',
  allowedSecrets: 'HOLDFAST_AWS_ALLOWED_SECRETS',
} as const;

export const DEFAULT_AUDIENCE = 'sts.amazonaws.com';
