import type { Family } from '../../engine/kind.js';

export const firewall: Family = {
  name: 'firewall',
  kinds: [],
  targetNames: async () => [],
  audit: async () => undefined,
};
