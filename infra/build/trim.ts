import type { Plugin } from 'esbuild';

interface Trim {
  /** The file of a package that is replaced. */
  file: RegExp;
  contents: string;
}

/** Code that a package loads at start and Holdfast never calls. The tests run the bundles, so a wrong entry fails them. */
const TRIMS: Trim[] = [
  // Message classes that are exported for their types. Calls are encoded from the JSON definitions beside them.
  { file: /google-gax[\\/]build[\\/]protos[\\/](iam_service|locations|operations)\.js$/, contents: '' },
  // Holdfast uses one generated client of each, and none of the layer above them.
  {
    file: /@google-cloud[\\/]firestore[\\/]build[\\/]src[\\/]index\.js$/,
    contents: "exports.v1 = require('./v1/firestore_client');",
  },
  {
    file: /@google-cloud[\\/]pubsub[\\/]build[\\/]src[\\/]index\.js$/,
    contents: "exports.v1 = require('./v1/publisher_client');",
  },
  // The versions of Resource Manager before 3.
  {
    file: /apis[\\/]cloudresourcemanager[\\/]v[12](beta1)?\.js$/,
    contents:
      "for (const version of ['v1', 'v1beta1', 'v2', 'v2beta1']) exports['cloudresourcemanager_' + version] = {};",
  },
  // For versions of Node that have no ReadableStream.
  { file: /web-streams-polyfill[\\/]dist[\\/]/, contents: '' },
  // Error messages in some fifty other languages.
  { file: /zod[\\/]v4[\\/]locales[\\/]index\.js$/, contents: "export { default as en } from './en.js';" },
];

export const trimPackages: Plugin = {
  name: 'trim-packages',
  setup(build) {
    for (const { file, contents } of TRIMS) build.onLoad({ filter: file }, () => ({ contents }));
  },
};
