import { once } from '../../collections.js';
import { callCloud } from '../cloud-call.js';
import { type Call, CloudError, type Place } from '../contracts/driver.js';
import type { Guardrails } from '../contracts/guardrails.js';
import { DEFAULT_INTERVAL_MS, earliest, SECOND, soonMs, timeUp } from '../timing.js';
import { reconcile } from './loop.js';
import type { CloudWrite, Ending, Model, Progress } from './model.js';
import type { Pass } from './pass.js';

/** How long revocations wait in order to share a write with grants that need the hierarchy looked up. */
const PATIENCE_MS = SECOND;

/** Runs the loop. Where a guardrail on a subtree needs it, it first asks the cloud where the target lies now. */
export async function reconcileWithGuardrails<Live, W extends CloudWrite, Answer, Event>(
  pass: Pass,
  model: Model<Live, W, Answer, Event>,
  progress: Progress<Live, W>,
): Promise<Ending> {
  const { clock, settings } = pass.runtime;
  const run = (guardrails: Guardrails): Promise<Ending> => reconcile(pass, model, progress, guardrails);
  const subjects = progress.claimants
    .filter(({ mode }) => mode !== 'paused')
    .map(({ resource, claim: { target, spec } }) => {
      return { namespace: resource.manifest.metadata.namespace, target, spec };
    });
  const locating = settings.guardrails.locating(subjects, (name) => locate(pass, name));
  if (!locating) return run(settings.guardrails);
  const isSlow = !(await Promise.race([locating, timeUp(clock, PATIENCE_MS).then(() => false)]));
  if (isSlow) await run(settings.guardrails);
  const ending = await run(await locating);
  if (ending.do !== 'finish') return ending;

  // A look-up may succeed later, and a target may be moved into bounds.
  const delays = [...ending.report.statuses.values()]
    .filter(({ outcome }) => outcome.reason === 'Guardrail')
    .map(({ outcome }) => (outcome.state === 'waiting' ? soonMs(pass.lease.ledger.attempts) : DEFAULT_INTERVAL_MS));
  const wakeAt = earliest(ending.report.wakeAt, ...new Set(delays.map((delay) => clock.now() + delay)));
  return { ...ending, report: { ...ending.report, wakeAt } };
}

/** The passes of one invocation share an answer, but not a failure. */
function locate({ runtime, family, places }: Pass, name: string): Promise<Place | CloudError> {
  return once(places, name, async () => {
    const cloud = await runtime.cloud(family);
    const ask = async (call: Call): Promise<Place> => (await cloud.locate?.(name, call)) ?? { names: [name] };
    const place = await callCloud(runtime, ask, { api: cloud.apiOf?.(name) });
    if (place instanceof CloudError) places.delete(name);
    return place;
  });
}
