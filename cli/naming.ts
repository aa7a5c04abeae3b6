import { UserError } from '../shared/errors.js';
import { checkDocument } from '../shared/manifest/document.js';
import { describeFinding } from '../shared/manifest/findings.js';
import { apiVersionOf, kindNamed } from '../shared/manifest/kinds.js';
import type { Manifest } from '../shared/manifest/manifest.js';
import { get } from '../shared/operations/get.js';
import { registry } from '../shared/providers/registry.js';
import type { Context } from './context.js';
import { withSession } from './session.js';

/** The bare manifest that `KIND NAME` stands for. Without -n that is in `default`, as for kubectl. */
export async function namedManifest(
  context: Context,
  kindText: string,
  name: string,
  namespace: string | undefined,
): Promise<Manifest> {
  const kind = kindNamed(registry, kindText);
  const document = { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata: { name } };
  const { manifest, findings } = checkDocument(document, registry, { type: 'delete', namespace });
  if (!manifest) throw new UserError(findings.map(describeFinding).join('\n'));
  if (namespace !== undefined || !kind.namespaced) return manifest;
  // Otherwise a forgotten -n would report success and leave the access in place.
  await withSession(context, 'read', async (session) => {
    const homes = (await get(session, { kind, name, withLive: false })).map(({ metadata }) => metadata.namespace);
    if (homes.length === 0 || homes.includes('default')) return;
    throw new UserError(`${kind.kind} ${name} is not in the namespace default; add -n ${homes.join(' or -n ')}.`);
  });
  return manifest;
}
