import type { JsonObject } from '../../../../shared/json.js';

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
