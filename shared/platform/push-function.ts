import { http } from '@google-cloud/functions-framework';
import { z } from 'zod';
import type { Delivery } from '../engine/contracts/queue.js';
import type { Log, Runtime } from '../engine/contracts/runtime.js';
import { messageOf, UserError } from '../errors.js';
import { assembleRuntime, guardrailsOf, lazy, type RuntimeParts } from './assemble.js';
import { FirestoreStore } from './firestore-store.js';
import type { EntryPoint } from './functions.js';
import { jsonLog } from './log.js';
import { pubSubOnDemand } from './pubsub-on-demand.js';
import { pushEnvelope } from './push-envelope.js';
import { DEFAULTS, readSettings, type Variables } from './settings.js';

const ACKNOWLEDGE = 204;
const REDELIVER = 500;

export type Receive = (runtime: Runtime, delivery: Delivery) => Promise<void>;

export interface PushFunction {
  /** For a host that serves several functions from one process: they then share its store, queue and clouds. */
  runOn(runtime: Runtime): void;
}

/** Registers an `http` function that stands behind a push subscription. Its clients are made once per instance. */
export function pushFunction(name: EntryPoint, receive: Receive, clouds: RuntimeParts['clouds'] = {}): PushFunction {
  let instance = lazy(() => openInstance(process.env, clouds));
  http(name, async (request, response) => {
    response.sendStatus(await answer(request.body, instance, receive));
  });
  return {
    runOn(runtime) {
      instance = async () => runtime;
    },
  };
}

async function answer(body: unknown, instance: () => Promise<Runtime>, receive: Receive): Promise<number> {
  const envelope = pushEnvelope.safeParse(body);
  let log = jsonLog(DEFAULTS.HOLDFAST_LOG_LEVEL, process.stdout);
  const messageLog: Log = (severity, message, fields) =>
    log(severity, message, { ...fields, messageId: envelope.data?.id });
  try {
    const runtime = await instance();
    log = runtime.log;
    if (envelope.success) {
      await receive({ ...runtime, log: messageLog }, envelope.data);
    } else {
      // It is acknowledged: a redelivery would fail again, and each failure slows the whole subscription.
      const message = 'The request is not a Pub/Sub push. Use a push subscription that keeps the default wrapper.';
      messageLog('WARNING', message, { event: 'rejected', cause: z.prettifyError(envelope.error) });
    }
    return ACKNOWLEDGE;
  } catch (error) {
    // Error Reporting looks for `stack_trace`.
    const stack = error instanceof Error && !(error instanceof UserError) ? error.stack : undefined;
    messageLog('ERROR', messageOf(error), { event: 'error', stack_trace: stack });
    return REDELIVER;
  }
}

async function openInstance(variables: Variables, clouds: RuntimeParts['clouds']): Promise<Runtime> {
  const settings = readSettings(variables);
  const project = settings.HOLDFAST_PROJECT;
  if (!project) throw new UserError('HOLDFAST_PROJECT is not set. Set it to the project that this function runs in.');
  const log = jsonLog(settings.HOLDFAST_LOG_LEVEL ?? DEFAULTS.HOLDFAST_LOG_LEVEL, process.stdout);
  // A function that refused to start would revoke nothing either.
  const guardrails = await guardrailsOf(settings, (message) => log('ERROR', message, { event: 'error' }));
  const store = await FirestoreStore.open({ project, emulator: settings.FIRESTORE_EMULATOR_HOST });
  const queue = pubSubOnDemand({ project, emulator: settings.PUBSUB_EMULATOR_HOST });
  return assembleRuntime({ variables, settings, guardrails, clouds, store, queue, log });
}
