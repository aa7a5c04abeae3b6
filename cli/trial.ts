import { UserError } from '../shared/errors.js';
import { valueAt } from '../shared/json.js';
import { isFault } from '../shared/manifest/diagnostics.js';
import { describeIdentity, identityOf, type Manifest } from '../shared/manifest/manifest.js';
import type { Context } from './context.js';
import { loadFiles, NO_MANIFESTS, tellProblems } from './manifests.js';
import type { FileFlags } from './options.js';
import { eventOptions, send } from './submission.js';

// `holdfast dev -f`: a person's own manifests, tried against the sandbox.

const ENDPOINT_VARIABLES = ['HOLDFAST_GOOGLE_ENDPOINT', 'AWS_ENDPOINT_URL'];

export async function manifestsToTry(context: Context, flags: FileFlags): Promise<Manifest[]> {
  const set = ENDPOINT_VARIABLES.filter((name) => context.variables[name]);
  if (set.length > 0)
    throw new UserError(`With -f or -k, both clouds must be the sandbox. Unset ${set.join(' and ')}.`);
  const { declared, problems } = await loadFiles(context, flags, 'update');
  tellProblems(context, problems);
  if (problems.some(isFault)) throw new UserError('Nothing was started, because of the errors above.');
  if (declared.length === 0) throw new UserError(NO_MANIFESTS);
  const manifests = declared.map(({ manifest }) => manifest);
  const astray = manifests.find(({ kind, spec }) => kind.endsWith('ProviderConfig') && valueAt(spec, ['endpoint']));
  if (!astray) return manifests;
  throw new UserError(
    `${describeIdentity(identityOf(astray))} has an endpoint of its own, which is not the sandbox. Leave out its spec.endpoint to try these files.`,
  );
}

/** A resource that is stuck is reported, and leaves the exit status alone: the installation runs on. */
export function tryManifests(context: Context, manifests: Manifest[]): Promise<void> {
  return send({ ...context }, {}, { ...eventOptions(context, {}), type: 'update', manifests });
}
