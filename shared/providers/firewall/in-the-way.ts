import { CloudError } from '../../engine/cloud.js';

const NAMES_SHOWN = 10;

/** Holdfast's own rules and associations have gone by the time their object is deleted, so what is left is others'. */
export function refuseUnlessEmpty(object: string, contents: string[]): void {
  if (contents.length === 0) return;
  const more = contents.length > NAMES_SHOWN ? ` and ${contents.length - NAMES_SHOWN} more` : '';
  throw new CloudError(
    'refused',
    `${object} is not deleted, because it holds what Holdfast does not manage: ` +
      `${contents.slice(0, NAMES_SHOWN).join(', ')}${more}. ` +
      'Remove that by hand, or delete the manifest again with the annotation holdfast/deletion-policy: abandon',
  );
}
