import { appendFileSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import { UserError } from '../../shared/errors.js';
import { type Command, type Inputs, parseInputs } from './inputs.js';

const variables = z.object({
  ACTION_INPUTS: z.string(),
  GITHUB_API_URL: z.string(),
  GITHUB_EVENT_NAME: z.string(),
  GITHUB_EVENT_PATH: z.string(),
  GITHUB_OUTPUT: z.string(),
  GITHUB_REF: z.string(),
  GITHUB_REPOSITORY: z.string(),
  GITHUB_RUN_ID: z.string(),
  GITHUB_SERVER_URL: z.string(),
  GITHUB_STEP_SUMMARY: z.string(),
  HOLDFAST_PROJECT: z.string().optional(),
  HOLDFAST_STATE: z.string().optional(),
});

/** A pull request's title, body and branch name are never read. `repo` is null once a fork is deleted. */
const pullRequest = z.object({
  number: z.int(),
  head: z.object({ sha: z.hex(), repo: z.object({ full_name: z.string() }).nullable() }),
});
export type PullRequest = z.infer<typeof pullRequest>;

export interface Job {
  inputs: Inputs;
  variables: z.infer<typeof variables>;
  pullRequest?: PullRequest;
}

export function readJob(environment: unknown): Job {
  const given = variables.parse(environment);
  const event: unknown = JSON.parse(readFileSync(given.GITHUB_EVENT_PATH, 'utf8'));
  return {
    inputs: parseInputs(JSON.parse(given.ACTION_INPUTS)),
    variables: given,
    pullRequest: z.object({ pull_request: pullRequest.optional() }).parse(event).pull_request,
  };
}

/** As in the pipeline module. Others, such as `pull_request_target`, have the main branch's ref although a stranger set them off. */
export const APPLYING_EVENTS = ['push', 'schedule', 'workflow_dispatch'];

export function commandOf({ inputs, variables, pullRequest }: Job): Command {
  if (pullRequest && inputs.command === 'apply') {
    throw new UserError(`A pull request is never applied. Leave "command" out, and merge it into ${inputs.branch}.`);
  }
  if (inputs.command) return inputs.command;
  // A fork's run gets no identity token.
  if (pullRequest) return pullRequest.head.repo?.full_name === variables.GITHUB_REPOSITORY ? 'plan' : 'validate';
  const isOnBranch = variables.GITHUB_REF === `refs/heads/${inputs.branch}`;
  return isOnBranch && APPLYING_EVENTS.includes(variables.GITHUB_EVENT_NAME) ? 'apply' : 'plan';
}

/** `value` must be one line. */
export function setOutput({ variables }: Job, name: string, value: string): void {
  appendFileSync(variables.GITHUB_OUTPUT, `${name}=${value}\n`);
}

export function addSummary({ variables }: Job, markdown: string): void {
  appendFileSync(variables.GITHUB_STEP_SUMMARY, `${markdown}\n`);
}
