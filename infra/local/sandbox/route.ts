import type { JsonObject } from '../../../shared/json.js';
import { Refusal } from './refusal.js';
import { jsonResponse, type WireResponse } from './wire.js';

/** A recognised request. `answer` throws a Refusal, which each API puts in its own format. */
export interface Route {
  operation: string;
  subject: string;
  write: boolean;
  answer(): JsonObject;
}

export function reading(operation: string, subject: string, answer: Route['answer']): Route {
  return { operation, subject, write: false, answer };
}

export function writing(operation: string, subject: string, answer: Route['answer']): Route {
  return { operation, subject, write: true, answer };
}

export function respond(answer: Route['answer'], refuse: (refusal: Refusal) => WireResponse): WireResponse {
  try {
    return jsonResponse(200, answer());
  } catch (error) {
    if (error instanceof Refusal) return refuse(error);
    throw error;
  }
}
