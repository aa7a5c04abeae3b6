import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { emptyFolder } from '../support/folders.js';
import { awsHarness, stuck } from './estate.js';
import { ADMIN, arn, pair, READ_ONLY, role } from './manifests.js';

function embedded() {
  const directory = emptyFolder();
  const folder = join(directory, 'secrets');
  const h = awsHarness(['user/bot'], { environment: { home: { deployed: false, directory } } });
  const entries = () =>
    (existsSync(folder) ? readdirSync(folder) : []).map((file) => [
      file.replace('.json', ''),
      JSON.parse(readFileSync(join(folder, file), 'utf8')),
    ]);
  function plant(id, data) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${id}.json`), JSON.stringify({ data }));
  }
  return { h, folder, plant, secrets: () => Object.fromEntries(entries()) };
}

function deployed() {
  const h = awsHarness(['user/bot']);
  const { secrets } = h.aws.secretManager;
  const prefix = 'projects/holdfast-test/secrets/';
  const entries = () =>
    [...secrets].map(([name, { versions, ...rest }]) => [
      name.replace(prefix, ''),
      { ...rest, data: JSON.parse(versions.at(-1)) },
    ]);
  const plant = (id, data) =>
    secrets.set(prefix + id, { labels: {}, annotations: {}, versions: [JSON.stringify(data)] });
  return { h, plant, secrets: () => Object.fromEntries(entries()) };
}

const write = { writeConnectionSecretToRef: { namespace: 'team-a', name: 'bot.access' } };
const WRITTEN = 'holdfast-team-a_bot_access';
const PUBLISHED = 'holdfast-vault__bot';
const publish = (metadata = {}) => ({
  publishConnectionDetailsTo: { name: 'bot', configRef: { name: 'vault' }, metadata },
});

describe.each([embedded, deployed].map((home) => [home.name, home]))('%s, a connection secret', (_, home) => {
  it('is written to both places, follows edits, and goes with its manifest, an orphaning one too', async () => {
    const { h, secrets } = home();
    await h.apply(pair('a', 'bot', ADMIN, { ...write, ...publish({ labels: { stale: 'yes' } }) }));
    const metadata = {
      labels: { 'example.com/Team': 'A.1' },
      annotations: { 'example.com/note': 'Hi!' },
      type: 'Opaque',
    };
    const edited = pair('a', 'bot', READ_ONLY, { ...write, ...publish(metadata), deletionPolicy: 'Orphan' });
    await h.apply(edited);
    const data = { userName: 'bot', policyArn: READ_ONLY };
    expect(secrets()).toMatchObject({
      [WRITTEN]: { data },
      [PUBLISHED]: {
        data,
        labels: { example_com_team: 'a_1' },
        annotations: { 'example.com_note': 'Hi!', type: 'Opaque' },
      },
    });
    expect(secrets()[PUBLISHED].labels.stale).toBeUndefined();
    await h.delete(edited);
    expect(secrets()).toEqual({});
  });

  it('goes when the manifest no longer asks for it', async () => {
    const { h, secrets } = home();
    await h.apply(pair('a', 'bot', ADMIN, { ...write, ...publish() }));
    await h.apply(pair('a', 'bot', ADMIN, publish()));
    expect(Object.keys(secrets())).toEqual([PUBLISHED]);
  });

  it("holds a Role's ARN by the time the Role is ready, and then rests", async () => {
    const { h, secrets } = home();
    await h.apply(role('r', { path: '/apps/' }, write));
    expect(secrets()[WRITTEN].data).toEqual({ arn: arn('role/apps/r') });
    h.takeWrites();
    await h.sync();
    expect(h.takeWrites()).toEqual([]);
  });

  it("never replaces or deletes somebody else's, which holds up nothing else", async () => {
    const { h, secrets, plant } = home();
    plant(WRITTEN, { password: 'hunter2' });
    const manifest = pair('a', 'bot', ADMIN, {
      ...write,
      ...publish(),
    });
    await h.apply(manifest);
    expect(await h.outcome('a')).toMatchObject(stuck(/did not create/));
    expect([h.aws.attached('user/bot'), secrets()[PUBLISHED].data.policyArn]).toEqual([[ADMIN], ADMIN]);
    await h.delete(manifest);
    expect(await h.list()).toEqual([]);
    expect(Object.values(secrets()).map(({ data }) => data)).toEqual([{ password: 'hunter2' }]);
  });
});

it('a secret file can be read by its owner alone', async () => {
  const { h, folder } = embedded();
  for (const policy of [ADMIN, READ_ONLY]) {
    await h.apply(pair('a', 'bot', policy, write));
    expect(statSync(join(folder, `${WRITTEN}.json`)).mode & 0o777).toBe(0o600);
  }
});
