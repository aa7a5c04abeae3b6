import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../../../shared/', import.meta.url));

/** Upstream's samples and reference data lie beside the checkout. Suites that read them skip where they are absent. */
export const hasSamples = existsSync(`${root}public`);
if (!hasSamples)
  console.warn('Skipping the tests on upstream samples: there is no ../shared folder beside the checkout.');

export const sample = (path: string) => `${root}${path}`;
