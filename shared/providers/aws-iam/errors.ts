import { z } from 'zod';
import { CloudError, type Failure } from '../../engine/contracts/driver.js';
import { messageOf } from '../../errors.js';
import { asInternal } from '../internal.js';
import { withRetryAfter } from '../retry-after.js';

/** What a call was for, so that its error can name the fix. */
export interface Purpose {
  /** Such as `iam:GetUser`. */
  action: string;
  subject: string;
}

/** AWS did not accept the credentials themselves, so they are worth loading again. */
export class CredentialsError extends CloudError {
  constructor(message: string) {
    super('denied', message);
  }
}

/** A trust policy names a user or role that AWS does not know, perhaps only not yet. */
export class UnknownPrincipalError extends CloudError {
  /** `arn` is undefined where AWS does not say which. */
  constructor(
    message: string,
    readonly arn: string | undefined,
  ) {
    super('notYet', message);
  }
}

const MAX_QUOTED_LENGTH = 1000;
const BAD_CREDENTIALS =
  /^(InvalidClientTokenId|ExpiredToken|SignatureDoesNotMatch|IncompleteSignature|RequestExpired)$/;
/** The other principals that AWS calls invalid are mistakes that no waiting mends. */
const UNKNOWN_PRINCIPAL = /invalid principal(?!.*("SERVICE"|"STAR"|no principals))/i;

const answered = z.object({
  name: z.string(),
  message: z.string().catch(''),
  $metadata: z.object({ httpStatusCode: z.number() }),
});

/** Node gives the reason in `code`, and `fetch` in its `cause`. The message may be empty, or only "fetch failed". */
const withCode = z.object({ code: z.string() });
const networkCode = z.union([withCode, z.object({ cause: withCode }).transform(({ cause }) => cause)]);

/** The first rule applies whose patterns all match: the wire code, and where given the action and AWS's message. */
interface Rule {
  code: RegExp;
  action?: RegExp;
  says?: RegExp;
  failure: Failure;
  fix: string;
}

/** The SDK's own classes are no guide: it takes a full quota for throttling. */
const RULES: Rule[] = [
  { code: /^NoSuchEntity$/, failure: 'missing', fix: 'Create it, or correct its name in the manifest' },
  { code: /^EntityAlreadyExists$/, failure: 'conflict', fix: 'Holdfast reads it again' },
  {
    code: /^(ConcurrentModification|EntityTemporarilyUnmodifiable)$/,
    failure: 'busy',
    fix: 'Holdfast waits for the other change to end',
  },
  { code: /^(Throttling|RequestLimitExceeded)$/, failure: 'throttled', fix: 'Holdfast slows down for this account' },
  { code: /^IDPCommunicationError$/, failure: 'unavailable', fix: 'Holdfast tries again' },
  {
    code: /^LimitExceeded$/,
    says: /PolicySize/,
    failure: 'refused',
    fix: 'That limit is fixed. Shorten the document, or split it into several policies',
  },
  {
    code: /^LimitExceeded$/,
    says: /ACLSizePerRole/,
    failure: 'quota',
    fix: "Shorten the role's trust policy, or raise the quota in Service Quotas",
  },
  {
    code: /^LimitExceeded$/,
    action: /^iam:Put(User|Role|Group)Policy$/,
    failure: 'quota',
    fix: "That limit is fixed, and is on all of a principal's inline policies together. Shorten them, or attach a Policy instead",
  },
  {
    code: /^LimitExceeded$/,
    says: /GroupsPerUser/,
    failure: 'quota',
    fix: 'That limit is fixed. Take the user out of a group that it does not need',
  },
  {
    code: /^OpenIdIdpCommunicationError$/,
    failure: 'refused',
    fix: 'AWS could not reach the issuer. Check spec.forProvider.url, or give spec.forProvider.thumbprintList',
  },
  {
    code: /^LimitExceeded$/,
    says: /PoliciesPerGroup/,
    failure: 'quota',
    fix: 'That limit is fixed. Detach a policy that the group does not need, or merge some',
  },
  {
    code: /^LimitExceeded$/,
    failure: 'quota',
    fix: 'Remove what is no longer needed there, or raise the quota in Service Quotas',
  },
  {
    code: /^DeleteConflict$/,
    failure: 'refused',
    fix: 'Holdfast removes nothing that it did not add. Remove that first',
  },
  {
    code: /^UnmodifiableEntity$/,
    failure: 'refused',
    fix: 'Only the AWS service that owns this role may change it. Make the change in that service, such as IAM Identity Center',
  },
  {
    code: /^PolicyNotAttachable$/,
    failure: 'refused',
    fix: 'AWS keeps that policy for its service-linked roles. Name another',
  },
  {
    code: /^AccessDenied$/,
    says: /(service|resource) control policy/,
    failure: 'denied',
    fix: 'The organization forbids this, whatever Holdfast is granted. Ask its administrator for an exception',
  },
  {
    code: /^AccessDenied$/,
    says: /explicit deny/,
    failure: 'denied',
    fix: 'A Deny outranks any permission. Exempt Holdfast from that statement',
  },
  {
    code: /^AccessDenied$/,
    says: /permissions boundary|session policy|VPC endpoint policy/,
    failure: 'denied',
    fix: "That policy caps Holdfast's permissions. Allow the action there too",
  },
  {
    code: /^AccessDenied$/,
    action: /^sts:AssumeRoleWithWebIdentity$/,
    failure: 'denied',
    fix: "Check that the role exists, and that its trust policy accepts the token's issuer, subject and audience",
  },
  {
    code: /^AccessDenied$/,
    action: /^sts:AssumeRole$/,
    failure: 'denied',
    fix: 'Check that the role exists and trusts the caller, with the external id if it asks for one, and that the caller is allowed that action',
  },
  {
    code: /^(InvalidIdentityToken|IDPRejectedClaim)$/,
    failure: 'denied',
    fix: "Check the token's issuer and audience (HOLDFAST_AWS_AUDIENCE, or the file in AWS_WEB_IDENTITY_TOKEN_FILE)",
  },
  {
    code: /^RegionDisabled$/,
    failure: 'denied',
    fix: "Activate STS for that region in the account's settings, or set AWS_REGION to another",
  },
  {
    code: /^(ValidationError|InvalidInput|MalformedPolicyDocument|PackedPolicyTooLarge)$/,
    action: /^sts:/,
    failure: 'denied',
    fix: "Correct the ProviderConfig's role, session name, external id or tags",
  },
  {
    code: /^MalformedPolicyDocument$/,
    says: /"STAR"/,
    failure: 'refused',
    fix: 'Correct the manifest: a trust policy spells everyone as {"AWS": "*"}',
  },
  {
    code: /^(ValidationError|InvalidInput|MalformedPolicyDocument)$/,
    // Only these calls carry what a manifest says.
    action: /^iam:(Create|Update|Put|Tag|Attach|Add)/,
    failure: 'refused',
    fix: 'Correct the manifest',
  },
];

export function unavailable({ action, subject }: Purpose, cause: string): CloudError {
  const fix = 'Holdfast tries again; if this lasts, check the network and the endpoint';
  return new CloudError('unavailable', `AWS gave no usable answer to ${action} on ${subject} (${cause}). ${fix}`);
}

/** Classifies whatever a call to IAM or STS threw. */
export function toCloudError(error: unknown, purpose: Purpose): CloudError {
  if (error instanceof CloudError) return error;
  const answer = answered.safeParse(error).data;
  if (!answer) return asInternal(error) ?? unavailable(purpose, networkCause(error));
  const status = answer.$metadata.httpStatusCode;
  const code = answer.name.replace(/Exception$/, '');
  // The SDK's names for a body that it cannot read as an error of AWS's.
  const isForeign = code === 'Unknown' || code === 'Error';
  const message = answer.message.slice(0, MAX_QUOTED_LENGTH).replace(/\.$/, '');
  return withRetryAfter(
    isForeign ? fromElsewhere(status, purpose) : fromAws({ status, code, message }, purpose),
    error,
  );
}

function networkCause(error: unknown): string {
  const message = messageOf(error);
  const code = networkCode.safeParse(error).data?.code;
  return code && !message.includes(code) ? `${code} ${message}`.trim() : message;
}

/** An answer that is not AWS's, such as a proxy's page. Unless it is a refusal, the call may have reached AWS. */
function fromElsewhere(status: number, purpose: Purpose): CloudError {
  const what = `${purpose.action} on ${purpose.subject} was answered with HTTP ${status}`;
  if (status === 429) return new CloudError('throttled', `${what}. Holdfast slows down for this account`);
  if (![401, 403, 407].includes(status)) return unavailable(purpose, `HTTP ${status}`);
  return new CloudError('denied', `${what}, and not in AWS's words. Check the endpoint, and any proxy on the way`);
}

interface Answer {
  status: number;
  code: string;
  message: string;
}

function fromAws(answer: Answer, purpose: Purpose): CloudError {
  const { code, message } = answer;
  const { action, subject } = purpose;
  // AWS's own words are left out: on a bad signature they repeat the request, session token and all.
  if (BAD_CREDENTIALS.test(code)) {
    return new CredentialsError(`AWS did not accept the credentials (${code}). ${credentialsFix(answer)}`);
  }
  const cause = `AWS answered ${code} to ${action} on ${subject}: ${message}`;
  if (code === 'MalformedPolicyDocument' && UNKNOWN_PRINCIPAL.test(message)) {
    const fix = 'AWS must know a principal before a role can trust it. Create it, or correct or remove its ARN';
    return new UnknownPrincipalError(`${cause}. ${fix}`, /arn:[^"\s]+/.exec(message)?.[0]);
  }
  const matches = (rule: Rule): boolean =>
    rule.code.test(code) && (rule.action?.test(action) ?? true) && (rule.says?.test(message) ?? true);
  const { failure, fix } = RULES.find(matches) ?? byStatus(answer, action);
  return new CloudError(failure, `${cause}. ${fix}`);
}

function credentialsFix({ code, message }: Answer): string {
  if (code === 'RequestExpired' || /^Signature (expired|not yet current)/.test(message)) {
    return "This machine's clock is too far from AWS's. Correct it";
  }
  if (/valid region/i.test(message)) return "Correct AWS_REGION, or the ProviderConfig's signingRegion";
  if (code !== 'InvalidClientTokenId') return 'Renew or correct them';
  return 'Renew or correct them. Keys for GovCloud or China need AWS_REGION set to one of its regions';
}

function byStatus({ status, code, message }: Answer, action: string): Pick<Rule, 'failure' | 'fix'> {
  if (status === 429) return { failure: 'throttled', fix: 'Holdfast slows down for this account' };
  if (code === 'AccessDenied') {
    // One call can need several: CreateRole with tags also needs iam:TagRole.
    const lacking = /not authorized to perform:? ([\w-]+:\w+)/.exec(message)?.[1] ?? action;
    return { failure: 'denied', fix: `Give Holdfast the permission ${lacking} on it` };
  }
  if (![400, 401, 403, 409].includes(status)) return { failure: 'unavailable', fix: 'Holdfast tries again' };
  const failure = status === 401 || status === 403 || action.startsWith('sts:') ? 'denied' : 'refused';
  return { failure, fix: "Nothing here points to the manifest. Check the account's state, and the endpoint" };
}

/** For a write that names several things: any of them may be what AWS does not know, and perhaps only not yet. */
export function missingAsNotYet(error: unknown): never {
  throw error instanceof CloudError && error.failure === 'missing' ? new CloudError('notYet', error.message) : error;
}
