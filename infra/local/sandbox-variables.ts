import { devNull } from 'node:os';
import type { Variables } from '../../shared/platform/settings.js';
import { AWS_SETTINGS } from '../../shared/providers/aws-iam/settings.js';
import { SANDBOX_AWS_IDENTITY, SANDBOX_AWS_VARIABLES } from './sandbox/aws/identity.js';
import { SANDBOX_GOOGLE_IDENTITY } from './sandbox/google/audit.js';

/** What to set so that each cloud with no endpoint of its own is the sandbox. An empty value switches a variable off. */
export function sandboxVariables(origin: string, variables: Variables): Record<string, string> {
  const changes: Record<string, string> = {};
  const identities = variables.HOLDFAST_IDENTITIES ? [variables.HOLDFAST_IDENTITIES] : [];
  if (!variables.HOLDFAST_GOOGLE_ENDPOINT) {
    changes.HOLDFAST_GOOGLE_ENDPOINT = origin;
    identities.push(SANDBOX_GOOGLE_IDENTITY);
  }
  if (!variables.AWS_ENDPOINT_URL) {
    // A profile, a token, a role or one service's own endpoint would each outrank what is set here.
    for (const name of Object.keys(variables)) {
      if (/^AWS_(PROFILE|SESSION_TOKEN|ENDPOINT_URL_|IGNORE_|USE_)/.test(name) || name === AWS_SETTINGS.roleArn) {
        changes[name] = '';
      }
    }
    Object.assign(changes, { AWS_ENDPOINT_URL: origin, AWS_CONFIG_FILE: devNull }, SANDBOX_AWS_VARIABLES);
    identities.push(SANDBOX_AWS_IDENTITY);
  }
  return { ...changes, HOLDFAST_IDENTITIES: identities.join(',') };
}
