import { describe, expect, it } from 'vitest';
import { aliases } from '../../shared/engine/records/alias.js';
import { concurrently } from '../engine/concurrent.js';
import { ANA, project, VIEWER } from '../engine/estate.js';
import { range } from '../support/script.js';
import { policyMember } from './manifests.js';

/** That many projects which are new to the store, and a grant on each. */
function estate(count) {
  const h = project();
  const { google, calls } = h.sandbox;
  const ids = range(count).map((n) => `team-project-${n}`);
  const numbers = ids.map((id) => `projects/${google.addProject(id)}`);
  const made = (name) => calls.filter(({ operation }) => operation === name).length;
  return Object.assign(h, {
    ids,
    grants: ids.map((id) => policyMember(id, VIEWER, ANA, { resourceRef: { kind: 'Project', external: id } })),
    lookUps: () => ({ searches: made('projects.search'), single: made('getProject') }),
    isGranted: () => ids.every((id) => google.grants(`projects/${id}`).length === 1),
    async expectAllLearnt() {
      const rows = await aliases.getMany(h.store, numbers);
      expect(rows.map((row) => row?.value.canonical)).toEqual(ids.map((id) => `projects/${id}`));
      expect(this.isGranted()).toBe(true);
    },
  });
}

describe("projects' numbers", () => {
  it.each([
    [19, { searches: 0, single: 19 }],
    [75, { searches: 2, single: 0 }],
  ])('of %d projects cost %o, whatever else the organization holds', async (count, lookUps) => {
    const h = estate(count);
    for (const n of range(300)) h.sandbox.google.addProject(`other-project-${n}`);
    await h.apply(h.grants);
    expect(h.lookUps()).toEqual(lookUps);
    await h.expectAllLearnt();
    expect(await aliases.all(h.store)).toHaveLength(2 * count);
  });

  it('that a search lacks are looked up singly', async () => {
    const h = estate(25);
    h.sandbox.google.conditions.unsearchableProjects = h.ids.slice(0, 3);
    await h.apply(h.grants);
    expect(h.lookUps()).toEqual({ searches: 1, single: 3 });
    await h.expectAllLearnt();
  });

  it.each(['throttled', 'unavailable'])('are looked up singly after one search that is %s', async (failure) => {
    const h = estate(75);
    h.sandbox.intercept = (call, proceed) => (call.operation === 'projects.search' ? call.fail(failure) : proceed());
    await h.apply(h.grants);
    expect(h.lookUps().single).toBe(75);
    expect(h.lookUps().searches).toBeLessThanOrEqual(1);
    await h.expectAllLearnt();
  });

  it('are done without where no project may be read', async () => {
    const h = estate(25);
    h.sandbox.google.conditions.deniedPermissions = ['resourcemanager.projects.get'];
    await h.apply(h.grants);
    expect([h.isGranted(), h.lookUps().searches]).toEqual([true, 1]);
  });

  it('do not wait for a search that hangs', async () => {
    const h = estate(25);
    await h.apply(policyMember('first', VIEWER, ANA));
    const run = concurrently(h, ({ operation }) => (operation === 'projects.search' ? Infinity : 10));
    h.publish('update', h.grants);
    expect(await run.until(h.isGranted, 3000)).toBeLessThan(Infinity);
    await h.expectAllLearnt();
  });
});
