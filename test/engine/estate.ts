import { decodeEvent } from '../../shared/manifest/event.js';
import type { Installation } from '../../shared/operations/installation.js';
import { held, PROJECT } from '../google-iam/manifests.js';
import { createHarness, documents, type Harness, type HarnessOptions, type Manifests } from '../support/harness.js';

export const VIEWER = 'roles/viewer';
export const EDITOR = 'roles/editor';
export const ANA = 'user:ana@example.com';
export const BO = 'user:bo@example.com';
export const CY = 'user:cy@example.com';
const FOREIGN = 'roles/owner user:Founder@example.com';
export const LEASE = 60_000;
export const MINUTE = 60_000;

/** One project with one grant that nobody declares. `ours` lists the others, and insists that this one is intact. */
export function project(options?: HarnessOptions) {
  const h = createHarness(options);
  const number = h.sandbox.google.addProject('acme-prod');
  h.sandbox.google.grant(PROJECT, 'roles/owner', 'user:Founder@example.com');
  const ours = () => {
    const lines = held(h.sandbox);
    if (!lines.includes(FOREIGN)) throw new Error('The foreign grant is gone');
    return lines.filter((line) => line !== FOREIGN);
  };
  const summary = async (name: string) =>
    (await h.list()).find(({ metadata }) => metadata.name === name)?.status.holdfast;
  return Object.assign(h, { number, ours, summary });
}

/** Holds the next cloud write back. It times out for its caller, and lands when the returned function is called. */
export function timeOutNextWrite({ sandbox }: Harness) {
  let land = () => {};
  sandbox.intercept = (call, proceed) => {
    if (!call.write) return proceed();
    sandbox.intercept = (_call, next) => next();
    land = proceed;
    return call.fail('unavailable');
  };
  return () => land();
}

/** Freezes the worker at the first call that matches. `reached` resolves once it is there. */
export function freezeAt({ hooks }: Harness, matches: (what: string) => boolean) {
  const normal = hooks.around;
  let thaw = () => {};
  const reached = new Promise<void>((arrive) => {
    hooks.around = async (what, proceed) => {
      if (matches(what)) {
        hooks.around = normal;
        await new Promise<void>((resolve) => {
          thaw = resolve;
          arrive();
        });
      }
      return proceed();
    };
  });
  return { reached, thaw: () => thaw() };
}

/** Delivers the waiting resource events, and loses the work items that they enqueue. */
export async function storeOnly(h: Harness) {
  for (const message of h.pending.splice(0)) await h.deliver(message);
  h.pending.length = 0;
}

export const installation = (h: Harness): Installation => ({
  runtime: h.runtime,
  embedded: true,
  drain: h.drain,
  stop() {},
});

export const WAIT = { timeoutMs: 120_000 };

export function submission(h: Harness, type: 'update' | 'delete', manifests: Manifests, options = {}) {
  h.skip(5);
  const data = JSON.stringify({ type, resources: documents(manifests) });
  const { resources, invalid } = decodeEvent({ data, attributes: {} }, h.runtime.registry);
  if (invalid.length > 0) throw new Error(invalid.join('\n'));
  return { type, manifests: resources, ...options };
}

export function permutations<Item>(items: Item[]): Item[][] {
  if (items.length < 2) return [items];
  return items.flatMap((item, index) => permutations(items.toSpliced(index, 1)).map((rest) => [item, ...rest]));
}
