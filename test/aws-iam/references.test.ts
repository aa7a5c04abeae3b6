import { describe, expect, it } from 'vitest';
import { controls, DEFAULT_CONTROL } from '../../shared/engine/records/control.js';
import { inspect } from '../../shared/operations/inspect.js';
import { awsHarness, stuck } from './estate.js';
import {
  ADMIN,
  annotated,
  arn,
  assuming,
  attachment,
  OTHER_ACCOUNT,
  policy,
  providerConfig,
  user,
  using,
} from './manifests.js';

const BOT = 'user/bot';
const labelled = (name, metadata = {}) => policy(name, {}, { metadata: { labels: { tier: 'read' }, ...metadata } });
const choosing = (selector = {}, more = {}) =>
  attachment('a', { userName: 'bot', policyArnSelector: { matchLabels: { tier: 'read' }, ...selector } }, more);
const referring = (name, rest = {}) => attachment('a', { userName: 'bot', policyArnRef: { name, ...rest } });
const own = (...names) => names.map((name) => arn(`policy/${name}`));

describe('a reference', () => {
  it("follows a Policy's new ARN, and the old policy goes", async () => {
    const h = awsHarness([BOT]);
    await h.apply([policy('p'), referring('p')]);
    await h.apply(policy('p', { name: 'renamed', path: '/teams/' }));
    expect(h.aws.state()).toEqual({ principals: { [arn(BOT)]: own('teams/renamed') }, policies: own('teams/renamed') });
    expect(await h.unready()).toEqual([]);
  });

  it("follows a User's external name", async () => {
    const h = awsHarness(['user/Old', 'user/New']);
    const named = (name) => user('u', {}, annotated({ 'crossplane.io/external-name': name }));
    await h.apply([named('Old'), attachment('a', { userNameRef: { name: 'u' }, policyArn: ADMIN })]);
    await h.apply(named('New'));
    expect([h.aws.attached('user/Old'), h.aws.attached('user/New')]).toEqual([[], [ADMIN]]);
  });

  it('takes effect when it is edited', async () => {
    const h = awsHarness([BOT]);
    await h.apply([policy('p'), policy('q'), referring('p')]);
    await h.apply(referring('q'));
    expect(h.aws.attached(BOT)).toEqual(own('q'));
  });

  it.each([
    ['IfNotPresent', [ADMIN]],
    ['Always', own('p')],
  ])('beside a value, with resolve %s', async (resolve, attached) => {
    const h = awsHarness([BOT]);
    const forProvider = { userName: 'bot', policyArn: ADMIN, policyArnRef: { name: 'p', policy: { resolve } } };
    await h.apply([policy('p'), attachment('a', forProvider)]);
    expect(h.aws.attached(BOT)).toEqual(attached);
  });

  it('that is optional sends nothing to AWS until it resolves', async () => {
    const h = awsHarness([BOT]);
    await h.apply(referring('p', { policy: { resolution: 'Optional' } }));
    expect(await h.outcome('a')).toMatchObject({ state: 'idle' });
    expect(h.takeWrites()).toEqual([]);
    await h.apply(policy('p'));
    expect(h.aws.attached(BOT)).toEqual(own('p'));
  });

  it('keeps its attachment when the manifest it names has gone', async () => {
    const h = awsHarness();
    const orphan = user('bot', {}, { deletionPolicy: 'Orphan' });
    await h.apply([orphan, attachment('a', { userNameRef: { name: 'bot' }, policyArn: ADMIN })]);
    await h.delete(orphan);
    expect(h.aws.attached(BOT)).toEqual([ADMIN]);
    expect(await h.outcome('a')).toMatchObject(stuck(/User bot/));
  });

  it('that leads nowhere does not shield its principal from a block', async () => {
    const h = awsHarness();
    const orphan = user('bot', {}, { deletionPolicy: 'Orphan' });
    await h.apply([orphan, attachment('a', { userNameRef: { name: 'bot' }, policyArn: ADMIN })]);
    await h.delete(orphan);
    const member = arn('user/teams/BOT');
    const blocks = [{ member, principal: h.runtime.registry.principal(member), reason: 'leaked key', since: 0 }];
    await h.store.commit([controls.put({ ...DEFAULT_CONTROL, blocks }, 'any')]);
    await h.sync();
    expect(h.aws.attached(BOT)).toEqual([]);
  });

  it("never lands on a namesake of another account's User", async () => {
    const h = awsHarness([BOT]);
    const there = [providerConfig('there', assuming(OTHER_ACCOUNT)), user('bot', {}, using('there'))];
    await h.apply([...there, attachment('a', { userNameRef: { name: 'bot' }, policyArn: ADMIN })]);
    expect(h.aws.attached(BOT)).toEqual([]);
    expect(await h.outcome('a')).toMatchObject(stuck(/same providerConfigRef/));
  });

  it('moves with its User and Policy when their ProviderConfig is repointed', async () => {
    const h = awsHarness();
    const both = attachment('a', { userNameRef: { name: 'bot' }, policyArnRef: { name: 'p' } });
    await h.apply([user('bot'), policy('p'), both]);
    await h.apply(providerConfig('default', assuming(OTHER_ACCOUNT)));
    const policies = [arn('policy/p', OTHER_ACCOUNT)];
    expect(h.aws.state()).toEqual({ principals: { [arn(BOT, OTHER_ACCOUNT)]: policies }, policies });
    expect(await h.unready()).toEqual([]);
  });
});

describe('a selector', () => {
  it('picks the first of several by name, says so, and leaves the spec as written', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('q'), labelled('p'), policy('a-unlabelled'), choosing()]);
    expect(h.aws.attached(BOT)).toEqual(own('p'));
    const { spec, status } = await h.get('UserPolicyAttachment', 'a');
    expect(status.holdfast.notes).toContainEqual(expect.stringMatching(/matched 2 .* Policy p/));
    expect(spec).toEqual(choosing().spec);
  });

  it('keeps its choice until it is edited', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('q'), choosing()]);
    await h.apply([labelled('p'), policy('q'), choosing()]);
    expect(h.aws.attached(BOT)).toEqual(own('q'));
    await h.apply(choosing({ matchControllerRef: false }));
    expect(h.aws.attached(BOT)).toEqual(own('p'));
  });

  it('with resolve Always chooses again, and detaches its earlier choice', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('q'), choosing({ policy: { resolve: 'Always' } })]);
    await h.apply(labelled('p'));
    expect(h.aws.attached(BOT)).toEqual(own('p'));
  });

  it('writes nothing in a hundred passes', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('p'), labelled('q'), choosing({ policy: { resolve: 'Always' } })]);
    h.takeWrites();
    for (let pass = 0; pass < 100; pass++) await h.sync();
    expect(h.takeWrites()).toEqual([]);
  });

  it('with matchControllerRef needs the same controller, and no controller is not the same', async () => {
    const h = awsHarness([BOT]);
    const ownedBy = (uid) => ({ ownerReferences: [{ apiVersion: 'v1', kind: 'X', name: 'x', uid, controller: true }] });
    await h.apply([labelled('o'), labelled('p', ownedBy('1')), labelled('q', ownedBy('2'))]);
    await h.apply(choosing({ matchControllerRef: true }));
    expect(await h.outcome('a')).toMatchObject(stuck(/No Policy matches/));
    await h.apply(choosing({ matchControllerRef: true }, { metadata: ownedBy('2') }));
    expect(h.aws.attached(BOT)).toEqual(own('q'));
  });

  it('with resolve Always lets go of a choice that loses its label, once the batch of that edit is complete', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('p'), labelled('q'), choosing({ policy: { resolve: 'Always' } })]);
    h.publish('update', policy('p'), { batch: { id: 'b', part: 1, of: 2 } });
    await h.advance(5000);
    expect(h.aws.attached(BOT)).toEqual(own('p', 'q'));
    await h.apply(policy('other'), { batch: { id: 'b', part: 2, of: 2 } });
    expect(h.aws.attached(BOT)).toEqual(own('q'));
  });

  it('needs all its labels, and takes a manifest as soon as that has gained the last', async () => {
    const h = awsHarness([BOT]);
    const matchLabels = { tier: 'read', team: 'data' };
    await h.apply([labelled('p'), labelled('q', { labels: { team: 'data' } }), choosing({ matchLabels })]);
    expect(await h.outcome('a')).toMatchObject(stuck(/No Policy matches/));
    h.publish('update', labelled('q', { labels: matchLabels }));
    await h.drain();
    expect(h.aws.attached(BOT)).toEqual(own('q'));
  });

  it('finds a manifest that an earlier release stored, with no label in its index', async () => {
    const h = awsHarness([BOT]);
    await h.apply([labelled('p'), labelled('q')]);
    const [{ version, tags, ...old }] = await h.store.query('resources', { tags: ['present'], limit: 1 });
    const put = { ...old, tags: tags.filter((tag) => !tag.startsWith('label:')) };
    expect(put.tags).toHaveLength(tags.length - 1);
    await h.store.commit([{ collection: 'resources', put, expect: version }]);
    await h.apply(choosing());
    expect(h.aws.attached(BOT)).toEqual(own('p'));
  });

  it.each(['IfNotPresent', 'Always'])(
    'with resolve %s costs the same however many others there are',
    async (resolve) => {
      const labels = (name) => ({ app: 'shared', person: name });
      const selecting = (name) =>
        attachment(name, { userNameSelector: { matchLabels: labels(name), policy: { resolve } }, policyArn: ADMIN });
      const costOfOneMore = async (others) => {
        const h = awsHarness();
        const pair = (name) => [selecting(name), user(name, {}, { metadata: { labels: labels(name) } })];
        await h.apply(Array.from({ length: others }, (_, n) => pair(`user-${n}`)).flat());
        Object.assign(h.counts, { reads: 0, writes: 0 });
        for (const manifest of pair('late')) {
          h.publish('update', manifest);
          await h.drain();
        }
        expect(h.aws.attached('user/late')).toEqual([ADMIN]);
        return h.counts;
      };
      expect(await costOfOneMore(20)).toEqual(await costOfOneMore(2));
    },
  );

  it('is judged by its labels with no store too', async () => {
    const { registry, settings } = awsHarness().runtime;
    const warningsWith = async (labels) => {
      const manifests = [
        policy('o'),
        labelled('p', { labels }),
        choosing({ matchLabels: { tier: 'read', team: 'data' } }),
      ];
      return (await inspect(manifests, registry, settings.guardrails, 0)).map(({ message }) => message);
    };
    expect(await warningsWith({ tier: 'read', team: 'data' })).toEqual([]);
    expect(await warningsWith({ tier: 'read' })).toEqual([expect.stringMatching(/No Policy matches/)]);
  });

  it('chooses a principal too', async () => {
    const h = awsHarness();
    await h.apply(attachment('a', { userNameSelector: {}, policyArn: ADMIN }));
    await h.apply(user('bot'));
    expect(h.aws.attached(BOT)).toEqual([ADMIN]);
  });
});
