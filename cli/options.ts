import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../shared/duration.js';
import { GUARDS, type Guard, type Origin } from '../shared/manifest/manifest.js';
import { timeOption } from './time.js';

export function examples(command: Command, ...lines: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`);
}

export function output(...further: string[]): Option {
  return new Option('-o, --output <format>', 'the format of the result').choices(['text', 'json', ...further]);
}

export function namespace(description: string): Option {
  return new Option('-n, --namespace <name>', description).argParser((text) => {
    if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
    throw new InvalidArgumentError('Use at most 63 lower-case letters, digits and "-".');
  });
}

/** A kubectl flag that is accepted and ignored, since Holdfast does that anyway. */
export function habit(flags: string): Option {
  return new Option(flags).hideHelp();
}

export interface FileFlags {
  filename?: string[];
  kustomize?: string;
  namespace?: string;
  strict?: boolean;
  kinds?: string[];
}

export function hasFiles({ filename, kustomize }: FileFlags): boolean {
  return filename !== undefined || kustomize !== undefined;
}

export function withFileFlags(command: Command, required = true): Command {
  const files = new Option('-f, --filename <path...>', 'files or folders of manifests, or - for standard input');
  const kustomize = new Option(
    '-k, --kustomize <folder>',
    'a folder to render with the installed kustomize or kubectl',
  );
  return command
    .hook('preAction', () => {
      if (required && !hasFiles(command.opts()))
        command.error("error: required option '-f, --filename <path...>' or -k not specified");
    })
    .addOption(files)
    .addOption(kustomize.conflicts('filename'))
    .addOption(namespace('the namespace of manifests that name none'))
    .addOption(habit('-R, --recursive'))
    .addOption(kinds('also read these opt-in kinds'))
    .option('--strict', 'refuse documents of other kinds instead of skipping them');
}

export function kinds(purpose: string): Option {
  const description = `${purpose}: all, or kinds and API groups separated by commas`;
  return new Option('--kinds <names>', description).argParser((text, earlier: string[] = []) => [...earlier, text]);
}

export function duration(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined)
    throw new InvalidArgumentError('Write a number and a unit, such as 90s, 5m, 24h or 7d.');
  return milliseconds;
}

export function timeout(description = 'how long to wait in all (default: until 120s pass with no progress)'): Option {
  return new Option('--timeout <duration>', description).argParser(duration);
}

/** For the commands that act on one member. */
export function shortTimeout(): Option {
  return timeout('how long to wait in all (default: until 15s pass with no progress)');
}

export function detailedExitCode(): Option {
  return new Option('--detailed-exitcode', 'exit with 2 when changes are pending and nothing failed');
}

const CONFIRMATIONS: Record<Guard, string> = {
  'self-lockout': "confirm revoking Holdfast's own access",
  'last-admin': "confirm removing an organization's last administrator",
  'mass-prune': 'confirm pruning more than half of a set of ten or more',
  'remove-undeclared': 'confirm that exclusive ownership removes the undeclared grants that are there now',
};

const confirmation = (guard: Guard): Option => new Option(`--allow-${guard}`, CONFIRMATIONS[guard]);

export function withConfirmations(command: Command, guards: readonly Guard[]): Command {
  for (const guard of guards) command.addOption(confirmation(guard));
  return command;
}

export function confirmed(flags: object): Guard[] {
  return GUARDS.filter((guard) => confirmation(guard).attributeName() in flags);
}

export interface EventFlags extends Origin {
  set?: string;
  prune?: boolean;
  takeOver?: boolean;
  time?: number;
  resetFutureTimes?: boolean;
  objects?: 'manage' | 'observe';
}

/** For every command that sends a batch, or rehearses one. */
export function withEventFlags(command: Command): Command {
  command
    .option('--set <name>', 'the set that these resources belong to')
    .option('--take-over', 'allow changing resources that belong to another set')
    .addOption(
      timeOption('--time <time>', 'when this was decided, such as the commit time; a newer event wins (default: now)', {
        direction: 'past',
      }),
    )
    .option('--reset-future-times', 'correct stored times that a fast clock left, so that this change counts');
  return withConfirmations(command, ['self-lockout', 'last-admin']);
}

/** What `plan` and `apply` share. */
export function withApplyFlags(command: Command): Command {
  const objects = new Option(
    '--objects <how>',
    'with "observe", folders, service accounts and other objects are only resolved',
  );
  withEventFlags(withFileFlags(command))
    .option('--prune', "also delete the set's resources that are missing from the files")
    .addOption(objects.choices(['manage', 'observe']));
  return withConfirmations(command, ['mass-prune', 'remove-undeclared']);
}

export function upTo(max: number): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (!Number.isInteger(value) || value < 1 || value > max) {
      throw new InvalidArgumentError(`Write a whole number from 1 to ${max}.`);
    }
    return value;
  };
}
