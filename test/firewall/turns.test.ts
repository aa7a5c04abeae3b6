import { describe, expect, it } from 'vitest';
import { concurrently } from '../engine/concurrent.js';
import { range } from '../support/script.js';
import { association, FOLDER, ORG } from './manifests.js';
import { world } from './world.js';

async function withFolders(count, callMs = () => 0) {
  const h = world();
  await h.apply(association('first', h.strict, FOLDER));
  h.firewall.conditions.operationMs = 300;
  h.sandbox.calls.length = 0;
  const folders = range(count).map((n) => h.firewall.addFolder({ parent: ORG, displayName: `team-${n}` }));
  return Object.assign(h, {
    run: concurrently(h, callMs),
    associations: folders.map((folder, n) => association(`team-${n}`, h.baseline, folder)),
    attached: () => folders.filter((folder) => h.firewall.attachedTo(folder)?.id === h.baseline).length,
  });
}

describe('the writes to one firewall policy', () => {
  it('take turns, so that none is refused and little time passes between them', async () => {
    const h = await withFolders(8);
    h.publish('update', h.associations);
    expect(await h.run.until(() => h.attached() === 8, 8 * 400)).toBeLessThan(Infinity);
    expect(h.written()).toHaveLength(8);
  });

  it('wait only briefly for one that hangs', async () => {
    let writes = 0;
    const h = await withFolders(3, ({ write }) => (write && writes++ === 0 ? Infinity : 0));
    h.publish('update', h.associations);
    expect(await h.run.until(() => h.attached() === 2, 3500)).toBeLessThan(Infinity);
  });

  it("do not hold up another policy's, however many they are", async () => {
    const h = await withFolders(40);
    h.publish('update', [...h.associations, association('zz-other', h.strict, ORG)]);
    expect(await h.run.until(() => !!h.firewall.attachedTo(ORG), 1000)).toBeLessThan(Infinity);
    expect(await h.run.until(() => h.attached() === 40, 120_000)).toBeLessThan(Infinity);
  });

  it('are not made once the command has been stopped', async () => {
    const h = await withFolders(8);
    const stop = new AbortController();
    h.runtime.stopping = stop.signal;
    h.publish('update', h.associations);
    await h.run.until(() => h.written().length === 1, 1000);
    stop.abort();
    await h.run.runFor(3000);
    expect(h.written()).toHaveLength(1);
  });
});
