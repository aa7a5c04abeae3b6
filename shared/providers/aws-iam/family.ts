import type { Family } from '../../engine/kind.js';

export const awsIam: Family = { name: 'aws-iam', kinds: [], targetNames: async () => [], audit: async () => undefined };
