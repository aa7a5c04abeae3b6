import { z } from 'zod';
import { UserError } from '../../shared/errors.js';

const COMMANDS = ['validate', 'plan', 'apply'] as const;
export type Command = (typeof COMMANDS)[number];

const text = z.string().trim().default('');
/** Empty is false, since that is what a `workflow_dispatch` input gives on any other event. */
const flag = text
  .pipe(z.string().regex(/^(true|false|)$/i, 'Write true or false'))
  .transform((value) => value.toLowerCase() === 'true');
const account = text.pipe(z.string().regex(/^([\w.-]+@[\w.-]+)?$/, "Write a service account's address"));

const inputs = z
  .strictObject({
    path: text.transform((lines) => lines.split('\n').flatMap((line) => line.trim() || [])),
    kustomize: text,
    set: text.pipe(z.string().min(1, 'Name the set that these manifests belong to, such as "access"')),
    project: text,
    state: text,
    provider: text,
    'plan-account': account,
    'apply-account': account,
    command: text.pipe(z.enum(['', ...COMMANDS], `Write one of ${COMMANDS.join(', ')}, or leave it out`)),
    branch: text.pipe(z.string().min(1, 'Name the branch that is applied')),
    prune: flag,
    kinds: text,
    namespace: text,
    objects: text,
    strict: flag,
    timeout: text,
    'allow-mass-prune': flag,
    'allow-self-lockout': flag,
    'allow-last-admin': flag,
    'allow-remove-undeclared': flag,
    'take-over': flag,
    comment: flag,
    token: text,
  })
  .refine(({ path, kustomize }) => path.length > 0 !== Boolean(kustomize), 'Give either "path" or "kustomize"')
  .refine(({ project, state }) => !(project && state), 'Give either "project" or "state", not both');

export type Inputs = z.infer<typeof inputs>;

export function parseInputs(given: unknown): Inputs {
  const result = inputs.safeParse(given);
  if (result.success) return result.data;
  throw new UserError(`The action's inputs are wrong.\n${z.prettifyError(result.error)}`);
}

/** The inputs that are the command line's options of the same name. */
const FILE_OPTIONS = ['kinds', 'namespace', 'strict'] as const;
const CHANGE_OPTIONS = [
  'set',
  'prune',
  'objects',
  'timeout',
  'take-over',
  'allow-mass-prune',
  'allow-self-lockout',
  'allow-last-admin',
  'allow-remove-undeclared',
] as const;

/** A plan and its apply get the same options. No value can pass for another option. */
export function argumentsOf(command: Command, given: Inputs): string[] {
  const names = command === 'validate' ? FILE_OPTIONS : [...FILE_OPTIONS, ...CHANGE_OPTIONS];
  return [
    command,
    ...given.path.map((path) => `--filename=${path}`),
    ...(given.kustomize ? ['-k', given.kustomize] : []),
    ...names
      .filter((name) => given[name])
      .map((name) => (given[name] === true ? `--${name}` : `--${name}=${given[name]}`)),
  ];
}

export interface StoreVariables {
  HOLDFAST_PROJECT?: string;
  HOLDFAST_STATE?: string;
}

/** An input outranks both of the job's variables. */
export function storeOf({ project, state }: Inputs, job: StoreVariables): StoreVariables {
  if (project || state) return { HOLDFAST_PROJECT: project, HOLDFAST_STATE: state };
  if (job.HOLDFAST_PROJECT || job.HOLDFAST_STATE) return job;
  throw new UserError(
    'Give the input "project" or "state". A store that ends with the job forgets what it granted, and so never revokes.',
  );
}

/** The service account to sign in as, or nothing where the action does not sign in. */
export function accountOf(command: Command, given: Inputs, job: StoreVariables): string {
  if (command === 'validate' || !given.provider) return '';
  const named = given[`${command}-account`];
  if (named) return named;
  const store = storeOf(given, job);
  const project = store.HOLDFAST_PROJECT || /^firestore:\/\/([^/]+)/.exec(store.HOLDFAST_STATE ?? '')?.[1];
  if (project && /^[a-z0-9-]+$/.test(project)) return `access-${command}@${project}.iam.gserviceaccount.com`;
  throw new UserError(`Give the input "${command}-account": "project" and "state" name no project to find it in.`);
}
