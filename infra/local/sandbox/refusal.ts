import { z } from 'zod';

/** A request that an API turns down, at once or as the error of its operation. `reason` is in that API's own style. */
export class Refusal extends Error {
  constructor(
    readonly httpStatus: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Throws a Refusal, or gives the function that makes the change. A slow operation runs it at its start and its end. */
export type Change<Result = undefined> = () => () => Result;

export function parseBody<Body>(schema: z.ZodType<Body>, text: string, reason: string): Body {
  try {
    return schema.parse(JSON.parse(text || '{}'));
  } catch (error) {
    throw new Refusal(
      400,
      reason,
      error instanceof z.ZodError ? z.prettifyError(error) : 'Invalid JSON payload received.',
    );
  }
}
