import type { Dice } from './dice.js';

/** The chance that a seed has each feature. Most seeds have one or two, which keeps a seed cheap and its trace short. */
const CHANCES = {
  /** Manifests of bindings and attachments that observe or are paused. */
  ownModes: 0.12,
  /** A Namespace that travels with the other manifests, and whose mode changes. */
  namespace: 0.15,
  installationMode: 0.08,
  blocks: 0.15,
  expiries: 0.15,
  guardrail: 0.1,
  selectors: 0.3,
  /** A grant moves to a manifest that names it in a way which takes a look-up. */
  handover: 0.2,
  /** Unrelated events, from the first fault until the last revocation. Such a seed costs as much as ten others. */
  stream: 0.01,
  /** Unrelated events, while everything is deleted with no fault. */
  streamAtClose: 0.1,
  /** Somebody else's batch, which holds the Namespace and is never completed. */
  killedApply: 0.1,
  /** A member that Google stores under another address. */
  alias: 0.25,
  /** Custom roles, dataset entries and inline policies, in several dialects. */
  optInKinds: 0.25,
  /** Manifests that own roles or whole targets, with and without a confirmation, and a rival who keeps adding. */
  exclusive: 0.25,
  /** `revoke`, or `block --everywhere`, and that rival too. */
  removals: 0.12,
  /** Most changes apply everything with a prune, and some are reverted at once, which renews what was unchanged. */
  pipeline: 0.2,
};
export type Feature = keyof typeof CHANCES;
export type Features = ReadonlySet<Feature>;

export const FEATURES = Object.keys(CHANCES) as Feature[];

export function chooseFeatures(dice: Dice): Features {
  const features = new Set(FEATURES.filter((feature) => dice.chance(CHANCES[feature])));
  if (features.has('namespace')) features.delete('killedApply');
  return features;
}
