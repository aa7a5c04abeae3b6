import { digest } from '../../json.js';
import { CloudError } from '../contracts/driver.js';
import type { Guardrails } from '../contracts/guardrails.js';
import { safeMarginMs } from '../timing.js';
import { askGuards, assess, awaitOperation, observe, type Result, send, targetError } from './calls.js';
import { isPaused } from './claimants.js';
import type { CloudWrite, Ending, Model, Progress, WriteResult } from './model.js';
import type { Pass } from './pass.js';
import { readGate } from './removal-gate.js';
import { inTurn } from './turns.js';

/**
 * The one loop, for grants and objects alike:
 * observe → decide → gate removals → record intent → write → record result → finish.
 */
export async function reconcile<Live, W extends CloudWrite, Answer, Event>(
  pass: Pass,
  model: Model<Live, W, Answer, Event>,
  progress: Progress<Live, W>,
  guardrails: Guardrails,
): Promise<Ending> {
  const { lease, runtime, control } = pass;
  const { clock, settings, random } = runtime;

  async function recordResult(write: W, result: Result<Answer>): Promise<void> {
    if (result === 'running') {
      progress.observation = { is: 'none' };
      return;
    }
    const event: WriteResult<W, Answer> =
      result instanceof CloudError
        ? { type: 'failed', write, at: clock.now(), ...(await targetError(pass, result, write.uses)) }
        : { type: 'succeeded', write, at: clock.now(), answer: result.answer };
    lease.apply(model.transition(lease.ledger, event));
    progress.observation = model.observationAfter(progress.observation, event);
    if (event.type === 'succeeded') return;
    progress.failures = [...progress.failures, event];
    // Two writers that keep meeting must fall out of step.
    const conflicts = progress.failures.filter(({ error }) => error.failure === 'conflict').length;
    if (event.error.failure === 'conflict' && conflicts > 1) await clock.sleep(random() * 25 * 2 ** conflicts);
  }

  const { operation } = lease.ledger;
  if (operation && !isPaused(progress.claimants, control)) {
    const uses = operation.changes.flatMap((change) => change.uses);
    const write = model.resume(lease.ledger, { ...operation, id: digest(operation.handle), uses });
    progress.observation = { is: 'none' };
    await recordResult(write, await awaitOperation(pass, operation));
  }
  const rules = { control, guardrails, marginMs: safeMarginMs(settings) };
  for (;;) {
    const now = clock.now();
    const { ledger, schedule } = lease;
    const { events, step } = model.decide({ ...rules, ...progress, now, hasTime: pass.hasTime(), ledger, schedule });
    for (const event of events) lease.apply(model.transition(lease.ledger, event));

    switch (step.do) {
      case 'observe':
        progress.observation = await observe(pass, model, progress.claimants);
        break;
      case 'read gate':
        Object.assign(progress, await readGate(pass, progress.claimants));
        break;
      case 'ask guards':
        progress.guards = { id: step.id, guarded: await askGuards(pass, model, progress.observation, step.remove) };
        break;
      case 'assess':
        progress.assessed = new Map([...(progress.assessed ?? []), ...(await assess(pass, step.grants))]);
        break;
      case 'write': {
        const { write } = step;
        const result = await inTurn(pass, write, async (isAwaited) => {
          lease.apply(model.transition(lease.ledger, { type: 'intended', write, at: clock.now() }));
          return send(pass, model, write, { requestId: await lease.recordIntent(write.id), isAwaited });
        });
        if (result) await recordResult(write, result);
        break;
      }
      default:
        return step;
    }
  }
}
