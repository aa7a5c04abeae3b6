import { setTimeout } from 'node:timers/promises';
import { type CallOptions, type ClientOptions, grpc } from 'google-gax';
import { BackendFailure, messageOf, UserError } from '../errors.js';

export const { status: Status } = grpc;

/** Where Firestore or Pub/Sub is. */
export interface Connection {
  project: string;
  /** `host:port`. An emulator gets no TLS and no credentials. */
  emulator?: string | undefined;
  /** Set for a store that HOLDFAST_STATE names. A deployment uses the default database. */
  database?: string | undefined;
}

const CALL_TIMEOUT_MS = 15_000;
const RETRY_WAITS_MS = [50, 200, 800];

/** The failures that come back at once and may be gone a moment later. */
export const TRANSIENT: readonly number[] = [
  Status.UNAVAILABLE,
  Status.INTERNAL,
  Status.ABORTED,
  Status.RESOURCE_EXHAUSTED,
];

export function clientOptions({ project, emulator }: Connection): ClientOptions {
  if (!emulator) return { projectId: project };
  const colon = emulator.lastIndexOf(':');
  return {
    projectId: project,
    servicePath: emulator.slice(0, colon),
    port: Number(emulator.slice(colon + 1)),
    sslCreds: grpc.credentials.createInsecure(),
    'grpc.enable_http_proxy': 0,
    // Without it the client looks for credentials, only to ask them for their universe.
    universeDomain: 'googleapis.com',
  };
}

/** Left alone, the clients retry for up to ten minutes. They also write to these options, so each call gets its own. */
export function singleAttempt(): CallOptions {
  return { timeout: CALL_TIMEOUT_MS, retry: null, retryRequestOptions: { retries: 0, noResponseRetries: 0 } };
}

/** Call it before a client's first request: a client that finds no credentials by itself raises an unhandled rejection. */
export async function requireCredentials(
  client: { auth: { getClient(): Promise<unknown> } },
  { project, emulator, database }: Connection,
): Promise<void> {
  if (emulator) return;
  try {
    await client.auth.getClient();
  } catch (error) {
    const [what, variable] = database ? ['store', 'HOLDFAST_STATE'] : ['deployment', 'HOLDFAST_PROJECT'];
    throw new UserError(
      `No usable Google credentials for the ${what} in ${project}. Run "gcloud auth application-default login", ` +
        `or set GOOGLE_APPLICATION_CREDENTIALS. To use a local file, unset ${variable}. (${messageOf(error)})`,
      { cause: error },
    );
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'number' ? error.code : undefined;
}

export async function withRetries<Result>(statuses: readonly number[], call: () => Promise<Result>): Promise<Result> {
  for (const waitMs of RETRY_WAITS_MS) {
    try {
      return await call();
    } catch (error) {
      if (!statuses.includes(statusOf(error) ?? Status.UNKNOWN)) throw error;
      await setTimeout(waitMs * (0.5 + Math.random()));
    }
  }
  return call();
}

export interface Service {
  name: string;
  emulatorVariable: string;
  /** What a caller who is denied needs. */
  role: string;
  /** How to make what is missing, where no Terraform does. */
  setUp?: string | undefined;
}

/** Adds the fix to a failure that a person can mend, and leaves any other as it is. */
export function explainGrpcError(error: unknown, service: Service, connection: Connection): unknown {
  const fix = fixFor(statusOf(error), service, connection);
  if (fix === undefined) return error;
  const cause = messageOf(error).replace(/[.\s]*(Resolution note:\s*)?$/, '');
  return new BackendFailure(`Cannot use ${service.name} in ${connection.project}: ${cause}. ${fix}`, { cause: error });
}

function fixFor(status: number | undefined, service: Service, { emulator, database }: Connection): string | undefined {
  switch (status) {
    case Status.UNAVAILABLE:
    case Status.DEADLINE_EXCEEDED:
      return emulator
        ? `Start the emulator at ${emulator} ("holdfast dev --emulators"), or unset ${service.emulatorVariable}.`
        : 'Check the network and try again.';
    // A token that cannot be refreshed arrives as UNKNOWN.
    case Status.UNKNOWN:
    case Status.UNAUTHENTICATED:
      return 'If the credentials have expired, run "gcloud auth application-default login".';
    case Status.PERMISSION_DENIED:
      return `Check ${database ? 'HOLDFAST_STATE' : 'HOLDFAST_PROJECT'}, and that the caller holds ${service.role}.`;
    case Status.NOT_FOUND:
    case Status.FAILED_PRECONDITION:
      return (
        service.setUp ?? 'Check that HOLDFAST_PROJECT names the right project, and that its Terraform has been applied.'
      );
    default:
      return undefined;
  }
}
