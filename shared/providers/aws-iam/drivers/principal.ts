import { z } from 'zod';
import { CloudError, type LiveObject, type ObjectDriver } from '../../../engine/contracts/driver.js';
import type { Grant } from '../../../engine/contracts/grant.js';
import { messageOf } from '../../../errors.js';
import { unlessMissing } from '../../missing.js';
import { type Entity, formatArn, objectType, type PrincipalKind, partTypes, TRUST } from '../arn.js';
import { trustRisk } from '../assess.js';
import { decodeDocument, wireDocument } from '../document.js';
import { missingAsNotYet, UnknownPrincipalError } from '../errors.js';
import { trustGrants } from '../grants.js';
import type { Iam } from '../iam.js';
import { type ObjectFields, withFieldsAtCreation } from '../object-specs.js';
import type { Sessions } from '../sessions.js';
import { type Address, addressSchema, entityAt, FAMILY, type TrustCycle, targetAt } from '../target.js';
import { attachedPolicies } from './attachments.js';
import {
  describe,
  differences,
  type FieldName,
  fieldsOf,
  liveTags,
  requiredToCreate,
  unchangeable,
  updateEach,
  updateTags,
  wantedOf,
  wireTags,
  withFields,
} from './fields.js';
import type { Held, InTheWay } from './in-the-way.js';
import { inlinePolicies } from './inline-policies.js';
import { membershipsOf, membersOf } from './memberships.js';

const DEFAULT_SESSION_SECONDS = 3600;

const TRUST_NOBODY = JSON.stringify({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Deny', Principal: { AWS: '*' }, Action: 'sts:AssumeRole' }],
});

const common = {
  Arn: z.string(),
  Path: z.string(),
  Tags: liveTags,
  PermissionsBoundary: z.object({ PermissionsBoundaryArn: z.string() }).optional(),
};

function stateOf({ Path, Tags, PermissionsBoundary }: z.infer<z.ZodObject<typeof common>>): ObjectFields {
  return { path: Path, tags: Tags, permissionsBoundary: PermissionsBoundary?.PermissionsBoundaryArn ?? '' };
}

const role = z.object({
  ...common,
  RoleId: z.string(),
  CreateDate: z.date(),
  AssumeRolePolicyDocument: z.string().default(''),
  Description: z.string().default(''),
  MaxSessionDuration: z.number().default(DEFAULT_SESSION_SECONDS),
});

/** Get and Create answer alike. */
const REPLIES: Record<PrincipalKind, z.ZodType<LiveObject>> = {
  User: z.object({ User: z.object({ ...common, UserId: z.string() }) }).transform(({ User }) => ({
    uid: User.UserId,
    outputs: { arn: User.Arn, userId: User.UserId },
    state: stateOf(User),
  })),
  Group: z.object({ Group: z.object({ ...common, GroupId: z.string() }) }).transform(({ Group }) => ({
    uid: Group.GroupId,
    outputs: { arn: Group.Arn, groupId: Group.GroupId },
    state: { path: Group.Path },
  })),
  Role: z.object({ Role: role }).transform(({ Role }) => ({
    uid: Role.RoleId,
    // Create and Get give the date to different precisions.
    outputs: { arn: Role.Arn, roleID: Role.RoleId, createDate: `${Role.CreateDate.toISOString().slice(0, 19)}Z` },
    state: {
      ...stateOf(Role),
      assumeRolePolicyDocument: decodeDocument(Role.AssumeRolePolicyDocument),
      description: Role.Description,
      maxSessionDuration: Role.MaxSessionDuration,
    },
  })),
};

export function principalDriver(kind: PrincipalKind, sessions: Sessions, inTheWay: InTheWay): ObjectDriver {
  const subjectOf = ({ name }: { name: string }): Record<string, string> => ({ [`${kind}Name`]: name });
  return {
    holds: 'object',
    type: objectType(kind),
    differences,
    describe,

    assess(stored, spec) {
      const { assumeRolePolicyDocument: trust } = withFieldsAtCreation(fieldsOf(spec));
      const outsiders = trust ? trustGrants(trust, entityAt(addressSchema.parse(stored))) : [];
      return outsiders.length > 0 ? { risk: trustRisk(outsiders) } : {};
    },

    async read(stored, call) {
      const address = addressSchema.parse(stored);
      const iam = await sessions.iam(address, call);
      return unlessMissing(iam.ask(`Get${kind}`, subjectOf(address), REPLIES[kind]));
    },

    async create(stored, spec, call) {
      const address = addressSchema.parse(stored);
      const wanted = withFieldsAtCreation<ObjectFields>(fieldsOf(spec));
      if (kind === 'Role' && !wanted.assumeRolePolicyDocument)
        throw requiredToCreate(kind, "assumeRolePolicyDocument, or Upbound's assumeRolePolicy");
      const iam = await sessions.iam(address, call);
      return createPrincipal(iam, kind, address, wanted).catch(async (error: unknown) => {
        if (!address.trustCycle || !(error instanceof UnknownPrincipalError)) throw error;
        // Among roles that trust each other one must come first. An update then gives it its declared trust policy.
        await createPrincipal(iam, kind, address, { ...wanted, assumeRolePolicyDocument: TRUST_NOBODY });
        // Returning no object makes the engine read the role, rather than call it ready with the stand-in policy.
        return undefined;
      });
    },

    async update(stored, spec, live, call) {
      const address = addressSchema.parse(stored);
      const change = {
        kind,
        subject: subjectOf(address),
        wanted: wantedOf(spec, live.state),
        live: fieldsOf(live.state),
      };
      const iam = await sessions.iam(address, call);
      await updateEach(differences(spec, live), (field) =>
        updateField(iam, field, change).catch(awaitCycle(address.trustCycle)),
      );
      return undefined;
    },

    async delete(stored, _live, call) {
      const address = addressSchema.parse(stored);
      const iam = await sessions.iam(address, call);
      const attached = await unlessMissing(attachedPolicies(iam, kind, address.name));
      const attachments = (attached ?? []).map((role) => ({ principal: address, role }));
      inTheWay.requireNone(attachments, `${kind} ${address.name} still has the policies`, ({ role }) => role);
      // NoSuchEntity is passed on: just after a create it does not show that the principal is gone.
      await iam.send(`Delete${kind}`, subjectOf(address)).catch(async (error: unknown) => {
        // Looked for only now, since an installation without these kinds may not list them.
        const isConflict = error instanceof CloudError && error.failure === 'refused';
        const others = isConflict ? await otherAccess(iam, { ...address, kind }) : [];
        const describe = ({ principal, role }: Held): string =>
          principal.kind === kind ? role : `user ${principal.name}`;
        inTheWay.requireNone(others, `${kind} ${address.name} still has`, describe);
        return inTheWay.explainConflict(address)(error);
      });
      return undefined;
    },

    parts({ address }, specs) {
      const { connection, trustCycle: _, ...place } = addressSchema.parse(address);
      const declaresTrust = specs.some((spec) => fieldsOf(spec).assumeRolePolicyDocument);
      return partTypes(kind).map((type) => ({
        family: FAMILY,
        target: targetAt(type, connection, place),
        isDeclared: type === TRUST && declaresTrust,
        // A trust policy that counts only at creation is there from the start.
        hasDefaults: type === TRUST,
      }));
    },

    predict: (stored, spec) => ({
      arn: formatArn({ ...addressSchema.parse(stored), path: withFieldsAtCreation(fieldsOf(spec)).path }),
    }),
  };
}

/** A principal's inline policies, a user's groups and a group's members. One that cannot be listed hides no other. */
async function otherAccess(iam: Iam, principal: Entity<PrincipalKind>): Promise<Held[]> {
  const { kind, name } = principal;
  const own = (grants: Grant[]): Held[] => grants.map(({ role }) => ({ principal, role }));
  const members = (names: string[]): Held[] =>
    names.map((user) => ({ principal: { ...principal, kind: 'User', name: user }, role: formatArn(principal) }));
  const listings = await Promise.allSettled([
    inlinePolicies(iam, principal).then(own),
    kind === 'User' ? membershipsOf(iam, principal).then(own) : [],
    kind === 'Group' ? membersOf(iam, name).then(members) : [],
  ]);
  return listings.flatMap((listing) => (listing.status === 'fulfilled' ? listing.value : []));
}

async function createPrincipal(
  iam: Iam,
  kind: PrincipalKind,
  { name }: Address,
  fields: ObjectFields,
): Promise<LiveObject> {
  const input = {
    [`${kind}Name`]: name,
    Path: fields.path,
    PermissionsBoundary: fields.permissionsBoundary || undefined,
    Tags: wireTags(kind, fields.tags),
    AssumeRolePolicyDocument: fields.assumeRolePolicyDocument && wireDocument(fields.assumeRolePolicyDocument),
    Description: fields.description,
    MaxSessionDuration: fields.maxSessionDuration,
  };
  return withFields(await iam.ask(`Create${kind}`, input, REPLIES[kind]).catch(missingAsNotYet), fields);
}

/** The engine waits for what a claim uses. Roles on a cycle do not use each other, so their wait is stated here. */
function awaitCycle(cycle: TrustCycle | undefined): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof UnknownPrincipalError)) throw error;
    const awaited = cycle?.awaited.find((arn) => arn === error.arn);
    throw awaited ? new CloudError('busy', `AWS does not know ${awaited} yet. Holdfast waits for it`) : error;
  };
}

interface Change {
  kind: PrincipalKind;
  subject: Record<string, string>;
  wanted: ObjectFields;
  live: ObjectFields;
}

async function updateField(iam: Iam, field: FieldName, { kind, subject, wanted, live }: Change): Promise<void> {
  if (field === 'path') {
    if (kind === 'Role') throw unchangeable(kind, field, live);
    return iam.send(`Update${kind}`, { ...subject, NewPath: wanted.path });
  }
  if (kind === 'Group') return;
  if (field === 'tags') return updateTags(iam, kind, subject, { wanted: wanted.tags, live: live.tags });
  if (field === 'permissionsBoundary') {
    if (!wanted.permissionsBoundary) return iam.send(`Delete${kind}PermissionsBoundary`, subject);
    const input = { ...subject, PermissionsBoundary: wanted.permissionsBoundary };
    return iam.send(`Put${kind}PermissionsBoundary`, input).catch((error: unknown) => {
      // Only the message tells whether it is the principal that is missing, or the policy.
      if (/The (user|role) with name/.test(messageOf(error))) throw error;
      return missingAsNotYet(error);
    });
  }
  if (field === 'assumeRolePolicyDocument') {
    const PolicyDocument = wireDocument(wanted.assumeRolePolicyDocument ?? '');
    return iam.send('UpdateAssumeRolePolicy', { ...subject, PolicyDocument });
  }
  // Both are always sent, since the call may reset the one that is left out.
  const { description = live.description, maxSessionDuration = live.maxSessionDuration } = wanted;
  return iam.send('UpdateRole', { ...subject, Description: description, MaxSessionDuration: maxSessionDuration });
}
