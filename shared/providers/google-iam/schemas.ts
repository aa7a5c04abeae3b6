import { z } from 'zod';
import type { Grant } from '../../engine/contracts/grant.js';
import { asWord } from '../../manifest/diagnostics.js';
import { NAME_AND_EXTERNAL, orEmpty, refFields } from '../config-connector/references.js';
import { describeForms, parseExternal } from './names.js';
import { DATASET_KIND, EXTERNAL_ONLY, groupKindOf, rowsOf, TARGET_ROWS } from './table.js';

const MAX_MEMBER_LENGTH = 1024;
const MAX_EXPRESSION_LENGTH = 12_000;

export const role = z
  .string()
  .regex(
    /^((projects|organizations)\/[\w.:-]+\/)?roles\/[\w.]+$/,
    'this is not a role; write roles/NAME, projects/ID/roles/NAME or organizations/ID/roles/NAME',
  )
  .refine(
    (name) => !name.includes('_withcond_'),
    'this stands in for a conditional role in a version 1 policy; write the role without _withcond_, and its condition',
  );

const ADDRESS = String.raw`[^\s@:\p{C}]+@[^\s@\p{C}]+`;
const MEMBER_FORMS = [
  'allUsers|allAuthenticatedUsers',
  `(user|group|serviceAccount):${ADDRESS}`,
  String.raw`serviceAccount:[\w.:-]+\.id\.goog\[[\w.-]+/[\w.-]+\]`,
  String.raw`(domain|projectOwner|projectEditor|projectViewer):[\w.:-]+`,
  String.raw`principal(Set|Hierarchy)?://\P{C}+`,
];

export const member = z
  .string()
  .max(MAX_MEMBER_LENGTH)
  .regex(new RegExp(`^(${MEMBER_FORMS.join('|')})$`, 'u'), {
    error: ({ input }) =>
      String(input).startsWith('deleted:')
        ? 'a deleted member cannot be granted anything; remove it, or write the live member without deleted: and ?uid='
        : 'this is not a member; write user:EMAIL, group:EMAIL, serviceAccount:EMAIL, domain:NAME, principal://…, ' +
          'principalSet://…, allUsers or allAuthenticatedUsers, with the prefix in exactly that case',
  })
  .refine(
    (text) => !/\$[{(]|\{\{/.test(text),
    'this holds a placeholder that nothing filled in; render the file first, or write a variable as ${NAME?}',
  );

export const condition = z.strictObject({
  title: z.string().min(1, 'give the condition a title'),
  description: z.string().optional(),
  expression: z.string().min(1, 'write an expression, or leave the condition out').max(MAX_EXPRESSION_LENGTH),
});

/** Why Google never takes a condition on this grant. */
export function conditionFault({ role, member = '' }: Pick<Grant, 'role' | 'member'>): string | undefined {
  if (/^roles\/(owner|editor|viewer)$/.test(role)) {
    return `Google allows no condition on the basic role ${role}; use a predefined role, or drop the condition`;
  }
  if (/^all(Authenticated)?Users$/.test(member)) {
    return `Google allows no condition on a grant to ${member}; name a member, or drop the condition`;
  }
  return undefined;
}

/** Text that Google limits by its size. */
export const bytes = (limit: number): z.ZodString =>
  z.string().refine((text) => Buffer.byteLength(text) <= limit, `Google takes at most ${limit} bytes here; shorten it`);

const named = { name: z.string().min(1), namespace: z.string().optional() };
const source = z.strictObject(named).optional();

export const CONNECTION_TYPES = ['spark', 'cloudSQL', 'cloudResource'] as const;

const sources = z.strictObject({
  serviceAccountRef: source,
  logSinkRef: source,
  sqlInstanceRef: source,
  serviceIdentityRef: source,
  bigQueryConnectionConnectionRef: z.strictObject({ ...named, type: z.enum(CONNECTION_TYPES) }).optional(),
});

const memberFrom = sources.refine(
  (given) => Object.keys(given).length === 1,
  `give exactly one of ${Object.keys(sources.shape).join(', ')}`,
);
export type MemberSource = z.infer<typeof memberFrom>;

export const memberFields = { member: orEmpty(member).optional(), memberFrom: memberFrom.optional() };

export interface MemberEntry {
  member?: string | undefined;
  memberFrom?: MemberSource | undefined;
}

export const ONE_MEMBER = 'give exactly one of member and memberFrom';
export const hasOneMember = (entry: MemberEntry): boolean => !entry.member !== !entry.memberFrom;

export const memberEntry = z
  .strictObject(memberFields, {
    error: ({ input }) =>
      typeof input === 'string'
        ? `a member here is an object, not a string; write "- member: ${asWord(input)}"`
        : undefined,
  })
  .refine(hasOneMember, ONE_MEMBER);

const TARGET_KINDS = [...new Set(TARGET_ROWS.map(({ kind }) => kind)), DATASET_KIND];

function unknownKind(input: unknown): string | undefined {
  if (typeof input !== 'string') return undefined;
  const meant = TARGET_KINDS.filter((kind) => kind.toLowerCase().includes(input.toLowerCase()));
  const fix = `write ${meant.length > 0 ? meant.join(' or ') : `one of ${TARGET_KINDS.join(', ')}`}`;
  return `${asWord(input)} is not a kind whose IAM policy Holdfast can reach; ${fix}`;
}

const reference = z.strictObject({
  apiVersion: z.string().optional(),
  kind: z.enum(TARGET_KINDS, { error: ({ input }) => unknownKind(input) }),
  ...refFields,
});
export type ResourceRef = z.infer<typeof reference>;

/** Stands for the namespace's project, where only the shape of an `external` is of interest. */
export const ANY_PROJECT = 'any';

function referenceFault({ apiVersion, kind, name, namespace, external }: ResourceRef): [string, string] | undefined {
  const { group } = groupKindOf(kind);
  if (apiVersion && !apiVersion.startsWith(`${group}/`)) {
    return ['apiVersion', `${kind} is in the group ${group}; correct apiVersion, or leave it out`];
  }
  if (external) {
    if (name) return ['external', NAME_AND_EXTERNAL];
    if (parseExternal(kind, external, ANY_PROJECT)) return undefined;
    return ['external', `this is not the name of a ${kind}; write ${describeForms(kind)}`];
  }
  if (EXTERNAL_ONLY.includes(kind)) return ['kind', `${kind} has no manifest to name; give external: "ID"`];
  if (name || (kind === 'Project' && !namespace)) return undefined;
  return ['kind', `say which ${kind}: give the name of its manifest, or external: ${describeForms(kind)}`];
}

export const resourceRef = reference.superRefine((given, context) => {
  const [field, message] = (rowsOf(given.kind).length > 0 && referenceFault(given)) || [];
  if (field) context.addIssue({ code: 'custom', path: [field], message });
});
