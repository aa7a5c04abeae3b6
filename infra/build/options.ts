import type { BuildOptions } from 'esbuild';
import { trimPackages } from './trim.js';

/** It keeps the registry of functions, so the host and the function must load the same copy. */
export const FRAMEWORK = '@google-cloud/functions-framework';

export const BUNDLE = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  // The AWS SDK's ES modules can be tree-shaken, and its CommonJS build cannot.
  mainFields: ['module', 'main'],
  // Names are kept, so that a stack trace reads well without the source map, which costs memory to load.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  // One letter outside ASCII, in a licence notice, would make V8 hold the whole source at two bytes a character.
  legalComments: 'linked',
  plugins: [trimPackages],
  logLevel: 'warning',
} satisfies BuildOptions;
