import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { messageOf } from '../shared/errors.js';
import { registerDev } from './commands/dev.js';
import { registerSchema } from './commands/schema.js';
import { registerValidate } from './commands/validate.js';
import { type Context, EXIT } from './context.js';
import { examples } from './options.js';

const COMMANDS = [registerValidate, registerSchema, registerDev];

const linesOf = (text: string): string[] => text.trimEnd().split('\n');

function createProgram(context: Context): Command {
  const { terminal } = context;
  const program = new Command('holdfast')
    .description('Keeps Google IAM bindings, AWS policy attachments and firewall policy associations as declared.')
    .version(manifest.version)
    .showHelpAfterError('Add --help to see the options and examples.')
    .configureOutput({
      writeOut: (text) => terminal.print(linesOf(text)),
      writeErr: (text) => {
        for (const line of linesOf(text)) terminal.note(line);
      },
    })
    .exitOverride();
  for (const register of COMMANDS) register(program, context);
  return examples(program, 'holdfast plan -f access/', 'holdfast apply -f access/', 'holdfast get');
}

/** Runs one command line and returns its exit status. */
export async function run(args: readonly string[], context: Context): Promise<number> {
  try {
    await createProgram(context).parseAsync(args, { from: 'user' });
    return context.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    // The stack is for whoever is looking for a bug.
    const debugging = context.variables.HOLDFAST_LOG_LEVEL?.toUpperCase() === 'DEBUG';
    context.terminal.error(...linesOf((debugging && error instanceof Error && error.stack) || messageOf(error)));
    return EXIT.failed;
  }
}
