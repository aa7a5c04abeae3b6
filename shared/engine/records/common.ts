import { z } from 'zod';
import { compareText } from '../../collections.js';
import type { Json, JsonObject } from '../../json.js';
import { GUARDS, type Origin } from '../../manifest/manifest.js';
import type { FieldChange } from '../contracts/changes.js';
import type { Grant, Target } from '../contracts/grant.js';
import { type Outcome, REASONS, STATES } from '../contracts/outcome.js';

/** Stored documents come from JSON.parse, so these need no walk. */
export const json = z.custom<Json>();
export const jsonObject = z.custom<JsonObject>((value) => typeof value === 'object' && value !== null);
export const strings = z.array(z.string());
export const flag = z.boolean().optional();
export const optionalText = z.string().optional();
export const optionalNumber = z.number().optional();
export const guards = z.array(z.enum(GUARDS)).optional();

export const grant = z.object({
  key: z.string(),
  role: z.string(),
  member: optionalText,
  principal: optionalText,
  condition: z.object({ title: z.string(), expression: z.string(), description: optionalText }).optional(),
  summary: optionalText,
  detail: json.optional(),
  remnantOf: optionalText,
}) satisfies z.ZodType<Grant>;

export const target = z.object({
  type: z.string(),
  name: z.string(),
  aliases: strings.optional(),
  api: z.string(),
  address: json,
  readGroup: optionalText,
  provisional: flag,
}) satisfies z.ZodType<Target>;

/** Counts the changes to what a ledger shows, and dates the last. */
export const revision = z.object({ at: z.number(), count: z.number() });
export type Revision = z.infer<typeof revision>;

export const differences = z
  .array(
    z.object({
      field: z.string(),
      from: json.optional(),
      to: json.optional(),
      removed: strings.optional(),
      added: strings.optional(),
    }) satisfies z.ZodType<FieldChange>,
  )
  .optional();

export const outcome = z.object({
  state: z.enum(STATES),
  reason: z.enum(REASONS),
  message: z.string(),
}) satisfies z.ZodType<Outcome>;

/** Orders events: by their time, then by when they were published, then by message id. */
export const stamp = z.object({ time: z.number(), published: z.number(), id: z.string() });
export type Stamp = z.infer<typeof stamp>;

export function compareStamps(left: Stamp, right: Stamp): number {
  return (
    left.time - right.time ||
    left.published - right.published ||
    left.id.length - right.id.length ||
    compareText(left.id, right.id)
  );
}

/** The first release drops `reason` and `ref`, and loses no revocation by that. */
export const origin = z.object({ actor: optionalText, reason: optionalText, ref: optionalText });

export function originOf({ actor, reason, ref }: Origin = {}): Origin {
  return { actor, reason, ref };
}

/** Who asked for a change, and with which options. */
export const request = z.object({
  batch: z.string(),
  ...origin.shape,
  confirm: guards,
  observeObjects: flag,
  prunes: flag,
});
export type Request = z.infer<typeof request>;

/** The first release knows no such confirmation, so a document that holds it is of format 2. */
export function removesUndeclared({ request }: { request: Request }): boolean {
  return request.confirm?.includes('remove-undeclared') ?? false;
}
