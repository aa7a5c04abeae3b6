import { listSome } from '../../collections.js';
import { CloudError } from '../../engine/contracts/driver.js';

const NAMES_SHOWN = 10;

/** Holdfast removes its own contents before it deletes an object, so whatever is left is somebody else's. */
export function refuseUnlessEmpty(object: string, contents: string[]): void {
  if (contents.length === 0) return;
  throw new CloudError(
    'refused',
    `${object} is not deleted, because it holds what Holdfast does not manage: ` +
      `${listSome(contents, NAMES_SHOWN)}. ` +
      'Remove that by hand, or delete the manifest again with the annotation holdfast/deletion-policy: abandon',
  );
}
