import { z } from 'zod';
import { parsePolicyArn } from './arn.js';
import { tagList } from './connection.js';
import { isDocument } from './document.js';

const path = z
  .string()
  .max(512)
  .regex(/^\/([!-~]+\/)?$/, 'write a path that starts and ends with "/", such as /teams/');

/** An observed object is often declared with an empty one, because upstream requires the field. */
const document = z.string().refine((text) => text === '' || isDocument(text), 'write a JSON object, inside a string');

const permissionsBoundary = z
  .string()
  .refine((text) => text === '' || parsePolicyArn(text), 'write a policy\'s ARN, or "" for no boundary');

const tags = tagList.refine(
  (list) => new Set(list.map(({ key }) => key)).size === list.length,
  'give each tag key only once',
);

/** Each kind's `spec.forProvider`. */
export const OBJECT_SPECS = {
  User: z.strictObject({ path, permissionsBoundary, tags }).partial(),
  Group: z.strictObject({ path }).partial(),
  Role: z
    .strictObject({
      assumeRolePolicyDocument: document,
      description: z.string().max(1000),
      maxSessionDuration: z.int().min(3600).max(43_200),
      path,
      permissionsBoundary,
      tags,
    })
    .partial(),
  Policy: z.strictObject({ name: z.string(), document, description: z.string().max(1000), path, tags }).partial(),
};

/** The fields of all four, which is how the drivers see a spec and a live object alike. */
export type ObjectFields = z.infer<typeof OBJECT_SPECS.Role> & z.infer<typeof OBJECT_SPECS.Policy>;
