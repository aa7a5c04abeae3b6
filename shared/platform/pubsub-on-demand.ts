import type { Queue } from '../engine/contracts/queue.js';
import { lazy } from './assemble.js';
import type { Connection } from './grpc.js';

/** Making the client takes about a tenth of a process's start, and much work publishes nothing. */
export function pubSubOnDemand(connection: Connection): Queue {
  let opened: Queue | undefined;
  const open = lazy(async () => {
    const { PubSubQueue } = await import('./pubsub-queue.js');
    opened = await PubSubQueue.open(connection);
    return opened;
  });
  return {
    publish: async (topic, messages) => (await open()).publish(topic, messages),
    close: async () => opened?.close(),
  };
}
