import { setMaxListeners } from 'node:events';
import { type Queue, TOPICS, workTopic } from '../engine/contracts/queue.js';
import type { Log, Runtime } from '../engine/contracts/runtime.js';
import { CLOUD_LOADERS } from '../providers/clouds.js';
import { registry } from '../providers/registry.js';
import { assembleRuntime, guardrailsOf, lazy } from './assemble.js';
import { FAMILIES } from './functions.js';
import { InProcessQueue } from './in-process-queue.js';
import { jsonLog } from './log.js';
import { pubSubOnDemand } from './pubsub-on-demand.js';
import { readOnlyStore } from './read-only-store.js';
import { readSettings, type Settings, type Variables } from './settings.js';
import type { SnapshotStore } from './snapshot.js';
import { storeLocation } from './store-location.js';

/** One command's hold on an installation, embedded or deployed. */
export interface Session extends Pick<SnapshotStore, 'snapshot'> {
  runtime: Runtime;
  /** This process reconciles, on a file or on a Firestore database that a team shares. */
  embedded: boolean;
  /** The store's file or address, or the deployment's project. */
  description: string;
  /** The embedded store did not exist before. */
  isNew: boolean;
  /** Embedded, it runs the queued messages until none is left. A deployment's functions do that themselves. */
  drain(): Promise<void>;
  /** Aborts `runtime.stopping`. */
  stop(): void;
  close(): Promise<void>;
}

export interface SessionOptions {
  variables: Variables;
  /** The store then refuses commits, and no file is created. */
  readOnly?: boolean;
  /** By default there is no log, or JSON lines on stderr if HOLDFAST_LOG_LEVEL is set. */
  log?: Log;
  /** An embedded session's queue, for a caller that subscribes to it and runs it by itself. */
  queue?: InProcessQueue;
}

interface Backend extends Pick<Session, 'embedded' | 'description' | 'isNew' | 'drain'> {
  store: SnapshotStore;
  queue: Queue;
}

export async function openSession(options: SessionOptions): Promise<Session> {
  const { variables, readOnly = false } = options;
  const settings = readSettings(variables);
  const guardrails = await guardrailsOf(settings);
  const project = settings.HOLDFAST_PROJECT;
  const { store, queue, ...backend } = project
    ? await openDeployed(project, settings)
    : await openEmbedded(settings, readOnly, options.queue ?? engineQueue(() => ({ ...runtime, registry })));

  const stopping = new AbortController();
  // Every waiting pass listens to it.
  setMaxListeners(0, stopping.signal);
  const level = settings.HOLDFAST_LOG_LEVEL;
  const runtime: Runtime = assembleRuntime({
    variables,
    settings,
    guardrails,
    clouds: CLOUD_LOADERS,
    store: readOnly ? readOnlyStore(store) : store,
    queue,
    log: options.log ?? (level ? jsonLog(level, process.stderr) : () => undefined),
    stopping: stopping.signal,
  });
  return {
    ...backend,
    runtime,
    snapshot: (read) => store.snapshot(read),
    stop: () => stopping.abort(),
    async close() {
      stopping.abort();
      await queue.close();
      await store.close();
    },
  };
}

async function openEmbedded(settings: Settings, readOnly: boolean, queue: InProcessQueue): Promise<Backend> {
  const description = settings.HOLDFAST_STATE;
  const backend = { queue, embedded: true, description, drain: () => queue.drain() };
  const location = storeLocation(description);
  if (location.is === 'file') {
    const { SqliteStore } = await import('./sqlite-store.js');
    const store = await SqliteStore.open(location.path, { readOnly });
    return { ...backend, store, isNew: store.isNew };
  }
  const { FirestoreStore } = await import('./firestore-store.js');
  const store = await FirestoreStore.open({ ...location, emulator: settings.FIRESTORE_EMULATOR_HOST });
  try {
    const found = await Promise.all([store.query('resources', { limit: 1 }), store.query('control', { limit: 1 })]);
    return { ...backend, store, isNew: found.flat().length === 0 };
  } catch (error) {
    await store.close();
    throw error;
  }
}

/**
 * A queue whose messages go straight to the engine, which commands that only read never load. The command has chosen
 * which kinds to read, so its runtime's registry is the whole one.
 */
function engineQueue(runtime: () => Runtime): InProcessQueue {
  const queue = new InProcessQueue();
  const engine = lazy(() => import('../engine/handlers.js'));
  queue.subscribe(TOPICS.resources, async (delivery) => (await engine()).receiveResources(runtime(), delivery));
  queue.subscribe(TOPICS.audit, async (delivery) => (await engine()).receiveAudit(runtime(), delivery));
  queue.subscribe(TOPICS.sweep, async (delivery) => (await engine()).receiveSweep(runtime(), delivery));
  for (const family of FAMILIES) {
    queue.subscribe(workTopic(family), async (delivery) => (await engine()).receiveWork(runtime(), family, delivery));
  }
  return queue;
}

async function openDeployed(project: string, settings: Settings): Promise<Backend> {
  const { FirestoreStore } = await import('./firestore-store.js');
  return {
    store: await FirestoreStore.open({ project, emulator: settings.FIRESTORE_EMULATOR_HOST }),
    queue: pubSubOnDemand({ project, emulator: settings.PUBSUB_EMULATOR_HOST }),
    embedded: false,
    description: project,
    isNew: false,
    drain: async () => undefined,
  };
}
