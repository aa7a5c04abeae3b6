import { z } from 'zod';
import { CloudError, type Failure } from '../../engine/contracts/driver.js';
import { messageOf } from '../../errors.js';
import { asInternal } from '../internal.js';
import { withRetryAfter } from '../retry-after.js';
import { CORRECT_THE_MANIFEST, ERROR_RULES, type ErrorRule, type Purpose } from './error-rules.js';
import { faultOf, faultOfReply, type GoogleFault } from './fault.js';

/** Leaves room for the fix in a status message. */
const MAX_QUOTED_LENGTH = 800;

/** Reasons that say no more than the HTTP status does. */
const PLAIN_REASONS =
  /^(INVALID_ARGUMENT|FAILED_PRECONDITION|PERMISSION_DENIED|NOT_FOUND|ABORTED|RESOURCE_EXHAUSTED|UNAVAILABLE|UNAUTHENTICATED|invalid|badRequest|forbidden|notFound)$/i;

/** For a refusal that no rule knows, where the manifest may not be at fault. */
export const UNKNOWN_CAUSE = 'Holdfast knows no fix for this: mend what Google names, and it is tried again';

/** Keeps what Google said, for the drivers that know more of the cause than a rule can. */
export class GoogleError extends CloudError {
  constructor(
    failure: Failure,
    readonly fault: GoogleFault,
    readonly resource: string,
    readonly fix: string,
    suspects: readonly string[] = [],
  ) {
    super(failure, `Google answered ${fault.httpStatus} for ${resource}: ${quote(fault)}. ${fix}`, suspects);
    this.retryAfterMs = fault.retryAfterMs;
    this.mayBeNew = fault.httpStatus === 403 && /PERMISSION_DENIED|forbidden/.test(fault.reasons.join());
  }

  /** The same answer, with a more exact failure and fix. */
  explained(failure: Failure, fix: string, suspects: readonly string[] = []): GoogleError {
    return new GoogleError(failure, this.fault, this.resource, fix, suspects);
  }
}

function quote({ message, reasons }: GoogleFault): string {
  const telling = reasons.filter((reason) => !PLAIN_REASONS.test(reason) && !message.includes(reason));
  const said = (message || 'no message').slice(0, MAX_QUOTED_LENGTH);
  return telling.length > 0 ? `${said} (${telling.join(', ').slice(0, 100)})` : said;
}

const answered = z.object({ response: z.object({ status: z.number(), data: z.unknown() }) });

/** The HTTP status of an SDK error, if a server answered at all. */
export function httpStatusOf(error: unknown): number | undefined {
  return answered.safeParse(error).data?.response.status;
}

/** Classifies whatever a request to a Google API threw. */
export function toCloudError(error: unknown, purpose: Purpose): CloudError {
  if (error instanceof CloudError) return error;
  const response = answered.safeParse(error).data?.response;
  if (!response) return asInternal(error) ?? unavailable(purpose, messageOf(error));
  const { status, data } = response;
  const fault = faultOfReply(status, data) ?? (status === 429 ? faultOf(status, {}, []) : undefined);
  // Not the API's own answer, but a proxy's or a front end's. Even its 404 says nothing about the target.
  if (!fault) return unavailable(purpose, `HTTP ${status} with no API error in it`);
  return withRetryAfter(classify(fault, purpose), error);
}

export function unavailable({ resource }: Purpose, cause: string): CloudError {
  const fix = 'Holdfast tries again; if this lasts, check the network and https://status.cloud.google.com';
  return new CloudError('unavailable', `Google gave no usable answer about ${resource} (${cause}). ${fix}`);
}

export function classify(fault: GoogleFault, purpose: Purpose): CloudError {
  const { httpStatus } = fault;
  const rule = ERROR_RULES.find((one) => applies(one, fault, purpose));
  if (rule) {
    const fix = typeof rule.fix === 'string' ? rule.fix : rule.fix(purpose, fault);
    return new GoogleError(rule.failure, fault, purpose.resource, fix);
  }
  const isRefusal = httpStatus >= 400 && httpStatus < 499 && httpStatus !== 408;
  if (!isRefusal) return unavailable(purpose, `HTTP ${httpStatus}: ${quote(fault)}`);
  return new GoogleError(
    'refused',
    fault,
    purpose.resource,
    namesDeclaredField(fault) ? CORRECT_THE_MANIFEST : UNKNOWN_CAUSE,
  );
}

function applies({ statuses, actions, text }: ErrorRule, fault: GoogleFault, { action }: Purpose): boolean {
  if (!statuses.includes(fault.httpStatus)) return false;
  if (actions && !(action && actions.includes(action))) return false;
  return text?.test([...fault.reasons, fault.message].join(' ')) ?? true;
}

/** An object's own fields come from its manifest. A policy also holds others' entries, so its fields prove nothing. */
function namesDeclaredField({ fields }: GoogleFault): boolean {
  return fields.some((field) => !field.startsWith('policy') && /(display_?name|description|account_?id)$/i.test(field));
}
