import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { InProcessQueue } from '../../shared/platform/in-process-queue.js';

const messages = (count: number, attributes = {}) =>
  Array.from({ length: count }, (_, n) => ({ data: String(n), attributes }));

/** A subscriber whose deliveries last until they are released. */
function holding(queue: InProcessQueue, topic: string) {
  const started: string[] = [];
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  queue.subscribe(topic, async ({ data }) => {
    started.push(data);
    await released;
  });
  return { started, release };
}

test('delivers only during a drain, which also covers what handlers publish', async () => {
  const queue = new InProcessQueue();
  const received: string[] = [];
  queue.subscribe('first', ({ data }) => queue.publish('second', [{ data }]));
  queue.subscribe('second', async ({ data }) => void received.push(data));
  for (const expected of [['0'], ['0', '0']]) {
    await queue.publish('first', messages(1));
    await setImmediate();
    expect(received).toHaveLength(expected.length - 1);
    await queue.drain();
    expect(received).toEqual(expected);
  }
});

test('bounds the deliveries in flight, and lets neither the background nor another topic delay a message', async () => {
  const queue = new InProcessQueue({ concurrency: 2 });
  const [work, other] = [holding(queue, 'work'), holding(queue, 'other')];
  await queue.publish('other', messages(5));
  await queue.publish('work', [...messages(5, { lane: 'background' }), { data: 'edit' }]);
  const drained = queue.drain();
  await setImmediate();
  expect(work.started.toSorted()).toEqual(['0', '1', 'edit']);
  expect(other.started).toEqual(['0', '1']);
  work.release();
  other.release();
  await drained;
  expect([work.started.length, other.started.length]).toEqual([6, 5]);
});

test('gives up on a message after its attempts, finishes the others, and then throws its error', async () => {
  const queue = new InProcessQueue({ attempts: 3, concurrency: 1 });
  const received: string[] = [];
  queue.subscribe('work', async ({ data }) => {
    received.push(data);
    if (data === '0') throw new Error('cannot record');
  });
  await queue.publish('work', messages(2));
  await expect(queue.drain()).rejects.toThrow('cannot record');
  expect(received).toEqual(['0', '1', '0', '0']);
  await expect(queue.drain()).resolves.toBeUndefined();
});

test('while it runs, it reports a message that it gave up on', async () => {
  const queue = new InProcessQueue();
  queue.subscribe('work', () => Promise.reject(new Error('cannot record')));
  const reported = new Promise((resolve) => queue.run(resolve));
  await queue.publish('work', messages(1));
  expect(await reported).toEqual(new Error('cannot record'));
});

test('closing waits for the deliveries in flight and starts no other', async () => {
  const queue = new InProcessQueue({ concurrency: 1 });
  const { started, release } = holding(queue, 'work');
  queue.run(() => undefined);
  await queue.publish('work', messages(3));
  const closed = queue.close();
  expect(await Promise.race([closed, setImmediate('still open')])).toBe('still open');
  release();
  await closed;
  expect(started).toEqual(['0']);
});
