import { Argument, type Command } from 'commander';
import type { Context } from '../context.js';
import { examples } from '../options.js';

const SCHEMAS = {
  async manifest(): Promise<object> {
    const { manifestJsonSchema } = await import('../../shared/manifest/json-schema.js');
    const { registry } = await import('../../shared/providers/registry.js');
    return manifestJsonSchema(registry);
  },
  event: async (): Promise<object> => (await import('../../shared/manifest/json-schema.js')).eventJsonSchema(),
  guardrails: async (): Promise<object> => (await import('../../shared/guardrails/schema.js')).guardrailsJsonSchema(),
};

export function registerSchema(program: Command, { terminal }: Context): void {
  const command = program
    .command('schema')
    .description('print a JSON Schema, for editors')
    .addArgument(new Argument('[name]', 'what it describes').choices(Object.keys(SCHEMAS)).default('manifest'))
    .action(async (name: keyof typeof SCHEMAS) => terminal.json(await SCHEMAS[name]()));
  examples(command, 'holdfast schema > holdfast.schema.json', 'holdfast schema guardrails');
}
