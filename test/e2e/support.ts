import { expect, vi } from 'vitest';
import type { Deployment } from '../support/deployment.js';

export const eventually = <Value>(check: () => Value | Promise<Value>) =>
  vi.waitFor(check, { timeout: 90_000, interval: 250 });

export const inNamespace = (namespace: string) => (manifest: { metadata: object }) => ({
  ...manifest,
  metadata: { ...manifest.metadata, namespace },
});

/** Waits until the deployment holds exactly this many resources, all of them Ready. */
export function untilReady(deployment: Deployment, count: number) {
  return eventually(async () => {
    const items = await deployment.resources();
    const conditions = items.map(({ metadata, status }) => ({
      name: metadata.name,
      ...status?.conditions?.find(({ type }) => type === 'Ready'),
    }));
    expect(conditions.filter(({ status }) => status !== 'True')).toEqual([]);
    expect(items).toHaveLength(count);
  });
}

export const errorsLogged = (deployment: Deployment) =>
  deployment.logs().filter(({ severity }) => severity === 'ERROR');
