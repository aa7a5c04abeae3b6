import type { Command } from 'commander';
import { UserError } from '../../shared/errors.js';
import type { Context } from '../context.js';
import { examples, hasFiles, output, timeout, withConfirmations, withEventFlags, withFileFlags } from '../options.js';
import { withOriginFlags } from '../origin.js';
import type { SubmitFlags } from '../submission.js';

export function registerDelete(program: Command, context: Context): void {
  const command = program
    .command('delete')
    .description('delete resources, and wait until what only they declared is revoked')
    .argument('[kind]')
    .argument('[name]');
  withConfirmations(withEventFlags(withFileFlags(command, false)), ['mass-prune']);
  withOriginFlags(command)
    .addOption(timeout())
    .addOption(output())
    .action((kind, name, flags) => remove(context, kind, name, flags));
  examples(
    command,
    'holdfast delete -f access/old.yaml',
    'holdfast delete iampolicymember audit-viewer -n acme-prod',
    'holdfast delete --set old-team',
  );
}

async function remove(
  context: Context,
  kind: string | undefined,
  name: string | undefined,
  flags: SubmitFlags,
): Promise<void> {
  const { eventOptions, send, submitFiles } = await import('../submission.js');
  if (hasFiles(flags) && kind === undefined) return submitFiles(context, flags, 'delete');
  if (kind === undefined && flags.set !== undefined) {
    // A person would expect either flag to change what is deleted, and neither does.
    if (flags.namespace !== undefined || flags.takeOver)
      throw new UserError('--set alone empties the whole set, and takes neither -n nor --take-over.');
    return send(context, flags, { ...eventOptions(context, flags), type: 'delete', prune: true, manifests: [] });
  }
  if (hasFiles(flags) || kind === undefined || name === undefined)
    throw new UserError('Give either -f PATH or KIND NAME, or --set NAME alone to empty that set.');
  const { namedManifest } = await import('../naming.js');
  const manifests = [await namedManifest(context, kind, name, flags.namespace)];
  await send(context, flags, { ...eventOptions(context, flags), type: 'delete', manifests });
}
