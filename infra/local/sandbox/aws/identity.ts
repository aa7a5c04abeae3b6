export const SANDBOX_AWS_ACCOUNT = '111122223333';

/** Who the keys in `SANDBOX_AWS_VARIABLES` act as. */
export const SANDBOX_AWS_IDENTITY = `arn:aws:iam::${SANDBOX_AWS_ACCOUNT}:user/holdfast`;

/** Made-up keys that only the sandbox accepts. Add `AWS_ENDPOINT_URL` to point an SDK at it. */
export const SANDBOX_AWS_VARIABLES = {
  AWS_ACCESS_KEY_ID: 'sandbox-holdfast',
  AWS_SECRET_ACCESS_KEY: 'sandbox-secret',
  AWS_REGION: 'us-east-1',
} as const;
