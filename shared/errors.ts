/** A failure that a person can fix. Its message gives the cause and the fix, and is shown with no stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
