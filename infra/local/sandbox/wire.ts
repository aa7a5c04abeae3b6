import type { JsonObject } from '../../../shared/json.js';

export interface WireRequest {
  method: string;
  url: URL;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: string;
}

export interface WireResponse {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export interface CallInfo {
  cloud: 'google' | 'aws';
  /** The API's own name for the call: `setIamPolicy`, `AttachUserPolicy`. */
  operation: string;
  /** What it is about: a resource name or a principal. */
  subject: string;
  write: boolean;
}

/** A request that a service has recognised and not yet carried out. */
export interface RoutedCall extends CallInfo {
  run(): WireResponse;
  /** This API's way of turning the call away. */
  fail(why: 'throttled' | 'unavailable' | 'denied'): WireResponse;
}

export interface Service {
  route(request: WireRequest): RoutedCall | undefined;
}

/** What services share. They take no time or randomness from anywhere else, so that a run can be replayed. */
export interface World {
  now(): number;
  random(): number;
  /** Emits a Cloud Logging entry, or a CloudTrail event in EventBridge's envelope. */
  audit(entry: JsonObject): void;
}

export function jsonResponse(status: number, body: unknown): WireResponse {
  return { status, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}
