import { describe, expect, it } from 'vitest';
import { association, FOLDER, folder, liveRule, ORG, policy, rule } from './manifests.js';
import { world } from './world.js';

const REPLACE = { 'holdfast/replace-existing': 'true' };
const OWN = { set: 'edge', prune: true };

describe('an association', () => {
  it('needs nothing but external references', async () => {
    const h = world();
    const declared = association('a', `locations/global/firewallPolicies/${h.baseline}`, FOLDER, { resourceID: 'n' });
    await h.apply(declared);
    expect(h.firewall.attachedTo(FOLDER)).toEqual({ id: '9007199254740993001', shortName: 'baseline', name: 'n' });
    expect(await h.status(declared)).toMatchObject({
      shortName: 'baseline',
      observedGeneration: 1,
      conditions: [{ type: 'Ready', status: 'True', reason: 'UpToDate' }],
    });
  });

  it('is restored after somebody removes it', async () => {
    const h = world();
    await h.apply(association('a', h.baseline, FOLDER));
    h.firewall.detach(FOLDER);
    await h.advance(600_000);
    expect(h.firewall.attachedTo(FOLDER).id).toBe(h.baseline);
  });

  it('adopts its policy under another name, and removes it by that name', async () => {
    const h = world();
    h.firewall.attach(h.baseline, FOLDER);
    const declared = association('a', h.baseline, FOLDER);
    await h.apply(declared);
    expect([await h.notReady(), h.written()]).toEqual([[], []]);
    await h.delete(declared);
    expect(h.firewall.attachedTo(FOLDER)).toBeUndefined();
  });

  it('costs no write when its manifest is renamed', async () => {
    const h = world();
    await h.apply(association('old', h.baseline, FOLDER), OWN);
    await h.apply(association('new', h.baseline, FOLDER), OWN);
    expect([await h.notReady(), h.written()]).toEqual([[], ['addAssociation']]);
  });

  it('stays when it is abandoned', async () => {
    const h = world();
    const declared = association('a', h.baseline, ORG, {}, { 'cnrm.cloud.google.com/deletion-policy': 'abandon' });
    await h.apply(declared);
    await h.delete(declared);
    expect([await h.list(), h.firewall.attachedTo(ORG)?.id]).toEqual([[], h.baseline]);
  });

  it('is checked at its own interval', async () => {
    const h = world();
    await h.apply(
      association('a', h.baseline, ORG, {}, { 'cnrm.cloud.google.com/reconcile-interval-in-seconds': '60' }),
    );
    await h.advance(120_000);
    h.firewall.detach(ORG);
    await h.advance(60_000);
    expect(h.firewall.attachedTo(ORG)?.id).toBe(h.baseline);
  });

  it('is deleted cleanly after its folder has gone', async () => {
    const h = world();
    const declared = association('a', h.baseline, FOLDER);
    await h.apply(declared);
    h.firewall.deleteFolder(FOLDER);
    await h.delete(declared);
    expect(await h.list()).toEqual([]);
  });

  it.each([
    ['firewallPolicyRef', (h) => association('a', h.strict, FOLDER)],
    ['attachmentTargetRef', (h) => association('a', h.baseline, ORG)],
    ['resourceID', (h) => association('a', h.baseline, FOLDER, { resourceID: 'b' })],
  ])('keeps its stored spec when %s is changed', async (field, edited) => {
    const h = world();
    await h.apply(association('a', h.baseline, FOLDER));
    h.publish('update', edited(h));
    await h.settle();
    expect((await h.ready(edited(h))).message).toMatch(new RegExp(`${field}.*(immutable|cannot)`));
    expect(h.written()).toEqual(['addAssociation']);
  });
});

describe('an occupied target', () => {
  it('keeps a foreign policy, which the conflict names', async () => {
    const h = world();
    h.firewall.attach(h.baseline, FOLDER);
    const declared = association('a', h.strict, FOLDER);
    await h.apply(declared);
    expect(await h.ready(declared)).toMatchObject({
      reason: 'ManagementConflict',
      message: expect.stringMatching(new RegExp(`${h.baseline}.*replace-existing`)),
    });
    await h.delete(declared);
    expect([await h.list(), h.written()]).toEqual([[], []]);
  });

  it('gives a foreign policy up in one call when asked to', async () => {
    const h = world();
    h.firewall.attach(h.baseline, FOLDER);
    await h.apply(association('a', h.strict, FOLDER, {}, REPLACE));
    expect([h.firewall.attachedTo(FOLDER).id, h.written()]).toEqual([h.strict, ['addAssociation']]);
    expect(await h.notReady()).toEqual([]);
  });

  it('stays with its holder, even against replace-existing', async () => {
    const h = world();
    await h.apply(association('holder', h.baseline, FOLDER));
    await h.apply(association('a-rival', h.strict, FOLDER, {}, REPLACE));
    expect(await h.notReady()).toMatchObject([
      { reason: 'ManagementConflict', message: expect.stringMatching(/holder/) },
    ]);
    expect(h.firewall.attachedTo(FOLDER).id).toBe(h.baseline);
  });
});

describe.each([0, 5000])('a swap with operations of %i ms never leaves the folder bare', (operationMs) => {
  const before = [policy('old'), rule('old', 'old', 1), association('old', 'old', FOLDER)];
  const after = [policy('new'), rule('new', 'new', 2), association('new', 'new', FOLDER)];

  /** `observed` is the policy in force and its rules. */
  async function protectedFolder() {
    const h = world({ operationMs, swapVisibleMs: 3000 });
    await h.apply(before, OWN);
    h.sandbox.calls.length = 0;
    const observed = h.watch(() => {
      const shortName = h.firewall.attachedTo(FOLDER)?.shortName;
      return `${shortName} ${h.rulesOf(shortName)}`;
    });
    async function expectSwapped() {
      await h.advance(900_000, {
        until: async () => (await h.list()).every(({ metadata }) => metadata.name !== 'old'),
      });
      await h.settle();
      expect(observed).toEqual(['old 1', 'new 2']);
      expect(h.written()).not.toContain('removeAssociation');
      expect([await h.notReady(), h.rulesOf('old')]).toEqual([[], undefined]);
    }
    return { h, observed, expectSwapped };
  }

  it('in one apply', async () => {
    const { h, expectSwapped } = await protectedFolder();
    await h.apply(after, OWN);
    await expectSwapped();
    expect(h.written().filter((name) => name === 'addAssociation')).toHaveLength(1);
  });

  it('with the new one first', async () => {
    const { h, expectSwapped } = await protectedFolder();
    await h.apply(after);
    await h.delete(before);
    await expectSwapped();
  });

  it('while the new policy is still being made', async () => {
    const { h, expectSwapped } = await protectedFolder();
    h.publish('update', after);
    h.publish('delete', before);
    await expectSwapped();
  });

  it('while the new policy is not even declared', async () => {
    const { h, expectSwapped } = await protectedFolder();
    await h.apply(after[2]);
    await h.delete(before);
    await h.apply(after);
    await expectSwapped();
  });

  it('while its Folder manifest cannot adopt the folder yet', async () => {
    const { h, expectSwapped } = await protectedFolder();
    const shared = (annotations) => folder('shared', { displayName: 'Shared' }, annotations);
    await h.apply([shared({ 'holdfast/mode': 'paused' }), after[0], after[1], association('new', 'new', 'shared')]);
    await h.delete(before);
    await h.apply(shared(undefined));
    await expectSwapped();
  });

  it.each([400, 503])('when the swap fails with %i after DONE', async (httpStatus) => {
    const { h, expectSwapped } = await protectedFolder();
    h.firewall.conditions.failures.push({ method: 'addAssociation', httpStatus });
    await h.apply(after, OWN);
    await expectSwapped();
  });

  it('when the new policy already uses the name', async () => {
    const { h, observed } = await protectedFolder();
    h.firewall.setRule(h.strict, liveRule(3));
    h.firewall.attach(h.strict, ORG, { name: 'new' });
    const successor = association('new', h.strict, FOLDER);
    await h.apply(successor, OWN);
    expect((await h.ready(successor)).message).toMatch(/spec\.resourceID/);
    expect(observed).toEqual(['old 1']);
    expect((await h.list()).map(({ status }) => status.holdfast.state)).not.toContain('waiting');
  });
});

describe('an association and its rules', () => {
  const badRule = (inPolicy) => rule('r', inPolicy, 1, { match: { layer4Configs: [{ ipProtocol: 'all' }] } });

  it('waits for a rule that is refused, however that names the policy', async () => {
    const h = world();
    const declared = association('a', 'baseline', FOLDER);
    await h.apply([policy('baseline'), badRule(h.baseline), declared]);
    expect((await h.ready(declared)).message).toMatch(/ComputeFirewallPolicyRule default\/r is in place/);
    expect(h.firewall.attachedTo(FOLDER)).toBeUndefined();
    await h.apply(rule('r', h.baseline, 1));
    expect(h.firewall.attachedTo(FOLDER).id).toBe(h.baseline);
  });

  it('that is in place already stays, if its manifest is deleted while it waits', async () => {
    const h = world();
    h.firewall.attach(h.baseline, FOLDER);
    const declared = association('a', h.baseline, FOLDER);
    await h.apply([badRule(h.baseline), declared]);
    await h.delete(declared);
    expect([h.firewall.attachedTo(FOLDER)?.id, (await h.list()).length]).toEqual([h.baseline, 1]);
  });

  it("does not wait for another policy's rule, or for one that has expired", async () => {
    const h = world();
    const expired = rule('e', h.baseline, 2, {}, { 'holdfast/expires-at': '2020-01-01T00:00:00Z' });
    await h.apply([badRule(h.strict), expired, association('a', h.baseline, FOLDER)]);
    expect(h.firewall.attachedTo(FOLDER).id).toBe(h.baseline);
  });

  it('is repaired although a rule has since been broken', async () => {
    const h = world();
    await h.apply([rule('r', h.baseline, 1), association('a', h.baseline, FOLDER)]);
    await h.apply(rule('later', h.baseline, 2, badRule(h.baseline).spec));
    h.firewall.detach(FOLDER);
    await h.advance(600_000);
    expect(h.firewall.attachedTo(FOLDER).id).toBe(h.baseline);
  });

  it('waits again when observing ends, and when the policy has to be made again', async () => {
    const h = world({ operationMs: 3000 });
    const namespace = (mode) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'default', annotations: { 'holdfast/mode': mode } },
    });
    await h.apply([policy('p')]);
    await h.apply([namespace('observe'), rule('r', 'p', 1), rule('s', 'p', 2), association('a', 'p', FOLDER)]);
    const observed = h.watch(() => h.firewall.attachedTo(FOLDER) && `${h.rulesOf('p')}`);
    await h.apply(namespace('enforce'));
    await h.advance(60_000);
    const { id } = h.firewall.attachedTo(FOLDER);
    h.firewall.detach(FOLDER);
    h.firewall.deletePolicy(id);
    await h.advance(1_800_000);
    expect(observed).toEqual([undefined, '1,2', undefined, '1,2']);
    expect(await h.notReady()).toEqual([]);
  });
});
