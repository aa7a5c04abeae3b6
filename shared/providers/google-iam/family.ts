import type { Family } from '../../engine/kind.js';

export const googleIam: Family = {
  name: 'google-iam',
  kinds: [],
  targetNames: async () => [],
  audit: async () => undefined,
};
