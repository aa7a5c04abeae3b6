import type { Failure } from '../../engine/contracts/driver.js';
import type { GoogleFault } from './fault.js';

/** The writes whose errors mean something of their own. Running operations are stored with these names. */
export const ACTIONS = ['createFolder', 'changeFolder', 'createPolicy', 'attach', 'change', 'remove'] as const;
export type Action = (typeof ACTIONS)[number];

/** What a call was for, so that its error can name the fix. */
export interface Purpose {
  /** Such as `resourcemanager.folders.get`. Undefined where Google documents none. */
  permission: string | undefined;
  /** The resource on which that permission is needed. */
  resource: string;
  action?: Action | undefined;
}

export interface ErrorRule {
  statuses: number[];
  /** Matched against the reasons and the message. */
  text?: RegExp;
  /** The rule holds only for these. */
  actions?: readonly Action[];
  failure: Failure;
  fix: string | ((purpose: Purpose, fault: GoogleFault) => string);
}

export const CORRECT_THE_MANIFEST = 'Correct the manifest';
const SLOW_DOWN = "Holdfast slows down; if this lasts, raise the API's quota";
const READ_AGAIN = 'Somebody else changed it first; Holdfast reads it again';
const MAKE_ROOM = 'Remove what is no longer needed there, or ask Google for a higher limit';
const MAY_BE_NEW = 'Check the spelling; if it was just created, Google needs a minute or two';
const LOG_IN = 'for example with `gcloud auth application-default login`';

/** Which of these an API picks for a refusal varies, so only the wording tells the cases apart. */
const REFUSALS = [400, 409, 412];
const SIBLING_NAME = /UNIQUENESS|display name uniqueness/i;

function turnOnApi(_purpose: Purpose, { metadata: { service = 'API', consumer } }: GoogleFault): string {
  const project = consumer ? ` --project ${consumer.replace('projects/', '')}` : '';
  return `Turn the API on with \`gcloud services enable ${service}${project}\``;
}

/** Google may name another permission than the call's own, such as the one to use an address group. */
function givePermission(purpose: Purpose, { message, metadata }: GoogleFault): string {
  const [, named, on] = /Required '([\w./]+)' permission for '([^']+)'/.exec(message) ?? [];
  const permission = metadata.permission ?? named ?? purpose.permission;
  const right = permission ? `the permission ${permission} on` : 'access to';
  return `Check that ${on ?? metadata.resource ?? purpose.resource} exists, and give Holdfast ${right} it`;
}

const LIMITS: ErrorRule[] = [
  { statuses: [400, 429], text: /maximum number of|is larger than the maximum/i, failure: 'quota', fix: MAKE_ROOM },
  { statuses: [400], text: /MAX_CHILD_FOLDERS_VIOLATION/, failure: 'quota', fix: MAKE_ROOM },
  { statuses: [429], failure: 'throttled', fix: SLOW_DOWN },
  {
    statuses: [403],
    text: /rate_?limit_?exceeded|exceeded rate limits|quota exceeded.* per minute/i,
    failure: 'throttled',
    fix: SLOW_DOWN,
  },
  { statuses: [400, 403], text: /quota_?exceeded/i, failure: 'quota', fix: MAKE_ROOM },
];

const ACCESS: ErrorRule[] = [
  { statuses: [401], failure: 'denied', fix: `Renew the credentials, ${LOG_IN}` },
  // Its reason is SERVICE_DISABLED too, of a project of Google's in which nobody can turn anything on.
  {
    statuses: [403],
    text: /requires a quota project|authenticated using end user credentials/i,
    failure: 'denied',
    fix:
      'Name a project in which the API is on, with `gcloud auth application-default set-quota-project PROJECT` or ' +
      'the variable GOOGLE_CLOUD_QUOTA_PROJECT',
  },
  {
    statuses: [400, 403],
    text: /USER_PROJECT_DENIED/,
    failure: 'denied',
    fix: 'Give Holdfast serviceusage.services.use on the quota project of its credentials, or choose another',
  },
  { statuses: [403], text: /SERVICE_DISABLED|accessNotConfigured/, failure: 'denied', fix: turnOnApi },
  { statuses: [400, 403], text: /BILLING_DISABLED/, failure: 'denied', fix: 'Link that project to a billing account' },
  {
    statuses: [403],
    text: /ACCESS_TOKEN_SCOPE_INSUFFICIENT/,
    failure: 'denied',
    fix: `Use credentials with the scope cloud-platform, ${LOG_IN}`,
  },
  {
    statuses: [403],
    text: /SECURITY_POLICY_VIOLATED|VPC_?SERVICE_?CONTROLS/i,
    failure: 'denied',
    fix: "VPC Service Controls blocked the call: let Holdfast's identity into the perimeter with an ingress rule",
  },
  { statuses: [403], failure: 'denied', fix: givePermission },
];

const FIREWALLS_AND_FOLDERS: ErrorRule[] = [
  { statuses: REFUSALS, actions: ['createFolder'], text: SIBLING_NAME, failure: 'conflict', fix: READ_AGAIN },
  {
    statuses: REFUSALS,
    actions: ['changeFolder'],
    text: SIBLING_NAME,
    failure: 'refused',
    fix: 'Choose a displayName that no other folder under that parent has',
  },
  {
    statuses: REFUSALS,
    actions: ['createFolder', 'changeFolder'],
    text: /HEIGHT_VIOLATION|CYCLE_INTRODUCED|PARENT_DELETED/,
    failure: 'refused',
    fix: 'Give the folder another parent',
  },
  {
    statuses: REFUSALS,
    actions: ['createPolicy'],
    text: /already/i,
    failure: 'refused',
    fix: 'A shortName is unique in the whole organization: choose another, or name the owner of that policy to adopt it',
  },
  {
    statuses: REFUSALS,
    actions: ['attach'],
    text: /association with that name already exists/i,
    failure: 'refused',
    fix: 'The policy uses that name on another target: declare the association anew with another spec.resourceID',
  },
  { statuses: REFUSALS, actions: ['attach'], text: /already/i, failure: 'conflict', fix: READ_AGAIN },
  {
    statuses: REFUSALS,
    actions: ['change'],
    text: /same priorit|does not contain a rule/i,
    failure: 'conflict',
    fix: READ_AGAIN,
  },
  {
    statuses: REFUSALS,
    actions: ['remove'],
    text: /in_?use_?by_?another|NON_EMPTY|non-?empty/i,
    failure: 'refused',
    fix: 'Remove or move what it still holds, or abandon it with holdfast/deletion-policy: abandon',
  },
  {
    statuses: [400],
    actions: ['remove'],
    text: /association with that name does not exist|does not contain a rule at priority/i,
    failure: 'missing',
    fix: 'It has gone already',
  },
  // A write's 404 may be about a parent, a policy or a network. Only a read says that the target is gone.
  { statuses: [404], actions: ACTIONS.filter((action) => action !== 'remove'), failure: 'notYet', fix: MAY_BE_NEW },
];

const IAM_POLICIES: ErrorRule[] = [
  // Storage answers a stale etag and three lasting refusals alike, with 412 `conditionNotMet`.
  {
    statuses: [412],
    text: /uniform bucket-level access/i,
    failure: 'refused',
    fix: 'Turn on uniform bucket-level access, or drop the condition',
  },
  {
    statuses: [412],
    text: /public access prevention/i,
    failure: 'refused',
    fix: 'Drop the public member, or lift public access prevention',
  },
  {
    statuses: [400, 412],
    text: /permitted customer|allowedPolicyMemberDomains/i,
    failure: 'refused',
    fix: 'Drop the member, or allow its domain in the organization policy iam.allowedPolicyMemberDomains',
  },
  {
    statuses: [400],
    text: /MUST_INVITE/,
    failure: 'refused',
    fix: 'Google makes this user an owner only by invitation: invite them in the console, or grant another role',
  },
  {
    statuses: [400],
    text: /is not supported for this resource|conditions (can't be set|are not allowed)/i,
    failure: 'refused',
    fix: CORRECT_THE_MANIFEST,
  },
];

export const ID_IS_BLOCKED =
  'A role can be undeleted for 7 days, and its id stays blocked for up to 44: declare it under another id, such as spec.resourceID';

function mendPermission({ resource }: Purpose): string {
  const fix = 'Correct or drop that permission: custom roles cannot hold every one that a predefined role has';
  return resource.startsWith('projects/')
    ? `${fix}, and one that applies above projects needs an organization's role`
    : fix;
}

const ROLES_POOLS_AND_DATASETS: ErrorRule[] = [
  {
    statuses: REFUSALS,
    text: /role_id .*(deleted state|marked for deletion)/i,
    failure: 'refused',
    fix: ID_IS_BLOCKED,
  },
  { statuses: [400], text: /Permission \S+ is not (valid|supported)/, failure: 'refused', fix: mendPermission },
  {
    statuses: [400],
    text: /attribute condition must reference/i,
    failure: 'refused',
    fix: "Give an attributeCondition that admits only your own tokens, such as assertion.repository_owner_id == '123'",
  },
  {
    statuses: [400],
    text: /remove all owners/i,
    failure: 'refused',
    fix: 'Give another member OWNER first, or leave the entry with holdfast/deletion-policy: abandon',
  },
];

/** Every Google error that Holdfast tells apart. The first match wins. */
export const ERROR_RULES: readonly ErrorRule[] = [
  ...LIMITS,
  ...ACCESS,
  {
    statuses: REFUSALS,
    text: /resource_?not_?ready|operation_?in_?progress|FOLDER_BEING_MOVED/i,
    failure: 'busy',
    fix: 'Holdfast waits for the other operation to end',
  },
  ...FIREWALLS_AND_FOLDERS,
  ...ROLES_POOLS_AND_DATASETS,
  ...IAM_POLICIES,
  {
    statuses: [400],
    text: /disabled service account/i,
    failure: 'refused',
    fix: 'Declare the displayName and description that the account has, or enable it first with "disabled: false"',
  },
  {
    statuses: [400, 412],
    text: /constraints\/|org_?policy|org(anization)? policy/i,
    failure: 'refused',
    fix: 'An organization policy forbids it: declare what that allows, or ask its administrator for an exception',
  },
  {
    statuses: [404],
    failure: 'missing',
    fix: ({ resource }) => `Create ${resource}, or correct its name in the manifest`,
  },
  { statuses: [409], failure: 'conflict', fix: READ_AGAIN },
  // BigQuery answers a stale etag with 400 or 412.
  {
    statuses: [400, 412],
    text: /concurrent policy changes/i,
    failure: 'conflict',
    fix: READ_AGAIN,
  },
  {
    statuses: [412],
    text: /pre-?conditions? (you specified did not hold|(check )?failed)|fingerprint/i,
    failure: 'conflict',
    fix: READ_AGAIN,
  },
  {
    statuses: [400],
    text: /does not exist|(not|cannot be) found|unknown service account/i,
    failure: 'notYet',
    fix: MAY_BE_NEW,
  },
  // Compute names a field of the request's body as `resource.FIELD`, and these bodies hold only what a manifest declared.
  {
    statuses: [400],
    actions: ['createPolicy', 'attach', 'change'],
    text: /for field 'resource\./,
    failure: 'refused',
    fix: CORRECT_THE_MANIFEST,
  },
];
