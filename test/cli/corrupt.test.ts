import { describe, expect, it } from 'vitest';
import { SqliteStore } from '../../shared/platform/sqlite-store.js';
import { held } from '../google-iam/manifests.js';
import { member, PROJECT, setUp } from './driver.js';

const OTHER = 'projects/acme-dev';
const viewer = (name) => `roles/viewer user:${name}@example.com`;
const elsewhere = (name) => member(name, { resourceRef: { kind: 'Project', external: OTHER } });
const account = { ...member('robot-one'), kind: 'IAMServiceAccount', spec: {} };

/** Ana and Bo on one project, Di on another. `damage` replaces the body of the document whose id holds `text`. */
async function estate() {
  const cli = await setUp();
  cli.sandbox.google.addProject('acme-dev');
  await cli.ok('apply -f - --set s', [member('ana'), member('bo'), elsewhere('di')]);
  async function stored(collection, text, body?) {
    const store = await SqliteStore.open(cli.variables.HOLDFAST_STATE);
    const found = (await store.query(collection, {})).find(({ id }) => id.includes(text));
    if (body !== undefined) await store.commit([{ collection, put: { ...found, body }, expect: found.version }]);
    await store.close();
    return found;
  }
  async function damage(collection, text, body = '{"key": "cut sho') {
    const { id, body: sound } = await stored(collection, text, body);
    return {
      path: `${collection}/${id}`,
      isUntouched: async () => (await stored(collection, text)).body === body,
      restore: () => stored(collection, text, sound),
    };
  }
  return { ...cli, damage };
}

const naming = (path) => expect.stringContaining(`holdfast forget --document ${path}`);

describe('a corrupt resource', () => {
  it.each(['{"key": "cut sho', '{"key": 1}', 'null', 'deflate:AAAA'])('is named by status: %s', async (body) => {
    const { damage, holdfast } = await estate();
    const { path } = await damage('resources', '.ana~', body);
    expect(await holdfast('status')).toMatchObject({ status: 1, stdout: naming(path) });
  });

  it('fails the commands that list it, which show the rest', async () => {
    const { damage, holdfast } = await estate();
    const { path } = await damage('resources', '.ana~');
    for (const line of ['get', 'get -o yaml', `why ${PROJECT}`]) {
      expect(await holdfast(line)).toEqual({ status: 1, stdout: expect.stringContaining('bo'), stderr: naming(path) });
    }
    for (const line of ['sync', 'sync --dry-run', 'get iampolicymember ana', 'forget --set s']) {
      expect([line, await holdfast(line)]).toMatchObject([line, { status: 1, stderr: naming(path) }]);
    }
    expect((await holdfast('get iampolicymember bo')).status).toBe(0);
  });

  it('is never overwritten', async () => {
    const { damage, holdfast } = await estate();
    const { path, isUntouched } = await damage('resources', '.ana~');
    for (const command of ['apply', 'delete', 'plan']) {
      expect(await holdfast(`${command} -f -`, member('ana'))).toMatchObject({ status: 1, stderr: naming(path) });
    }
    expect(await isUntouched()).toBe(true);
  });

  it('stops no other manifest of the same apply', async () => {
    const { damage, holdfast, sandbox } = await estate();
    const { path, isUntouched } = await damage('resources', '.ana~');
    const result = await holdfast('apply -f - --set s --prune', [member('ana'), member('bo'), elsewhere('cy')]);
    expect(result).toMatchObject({ status: 1, stderr: naming(path) });
    expect(held(sandbox, 'projects/acme-dev').join()).toMatch(/cy@.*di@/);
    expect(await isUntouched()).toBe(true);
  });

  it('holds the removals on its target, and neither additions nor other targets, until it is restored', async () => {
    const { damage, holdfast, ok, granted } = await estate();
    const { path, restore } = await damage('resources', '.ana~');
    await ok('apply -f -', member('cy'));
    await ok('delete -f -', elsewhere('di'));
    expect(await holdfast('delete -f -', member('bo'))).toMatchObject({ status: 1, stdout: naming(path) });
    await holdfast('sync');
    expect([granted(), granted(OTHER)]).toEqual([['ana', 'bo', 'cy'].map(viewer), []]);
    await restore();
    await ok('sync');
    expect(granted()).toEqual(['ana', 'cy'].map(viewer));
  });

  it('does not hold a block', async () => {
    const { damage, holdfast, granted } = await estate();
    await damage('resources', '.ana~');
    await holdfast('block user:ana@example.com --reason leak');
    expect(granted()).toEqual([viewer('bo')]);
  });

  it('fails the prune of its set, which could not judge it', async () => {
    const { damage, holdfast, granted } = await estate();
    const { path } = await damage('resources', '.ana~');
    for (const command of ['plan', 'apply']) {
      const result = await holdfast(`${command} -f - --set s --prune`, member('bo'));
      expect(result).toMatchObject({ status: 1, stderr: naming(path) });
    }
    expect(granted(OTHER)).toEqual([]);
  });

  it('keeps the object that it declares, and fails only those who refer to it', async () => {
    const { damage, holdfast, ok, writes, granted } = await estate();
    await ok('apply -f -', account);
    const { path } = await damage('resources', '.robot-one~');
    const user = member('user', { member: undefined, memberFrom: { serviceAccountRef: { name: 'robot-one' } } });
    expect(await holdfast('apply -f -', [user, member('cy')])).toMatchObject({ status: 1, stdout: naming(path) });
    expect(granted()).toContain(viewer('cy'));
    const written = writes().length;
    // A new block makes every pass decide afresh.
    await holdfast('block user:nobody@example.com --reason test');
    expect(writes()).toHaveLength(written);
  });

  it('keeps an object that it uses', async () => {
    const { damage, holdfast, ok, writes } = await estate();
    const user = member('user', { member: undefined, memberFrom: { serviceAccountRef: { name: 'robot-one' } } });
    await ok('apply -f -', [account, user]);
    const { path } = await damage('resources', '.user~');
    const written = writes().length;
    expect(await holdfast('delete -f -', account)).toMatchObject({ status: 1, stdout: naming(path) });
    expect(writes()).toHaveLength(written);
  });

  it.each([
    ['applied again', [member('ana'), member('bo')], ['ana', 'bo']],
    ['not applied again', [member('bo')], ['bo']],
  ])('is dropped only outside enforce mode, with no gap and no leak: %s', async (_, manifests, left) => {
    const { damage, holdfast, ok, granted } = await estate();
    const { path } = await damage('resources', '.ana~');
    const drop = `forget --document ${path}`;
    expect(await holdfast(drop)).toMatchObject({ status: 1, stderr: expect.stringContaining('mode observe') });
    await holdfast('mode observe');
    await ok(drop);
    await ok('apply -f - --set s', manifests);
    expect(granted()).toEqual(['ana', 'bo'].map(viewer));
    await ok('mode enforce');
    expect(granted()).toEqual(left.map(viewer));
    await ok('status');
  });
});

it.each(['ledgers', 'heads'])('a corrupt document in %s stops only its target, until it is dropped', async (name) => {
  const { damage, holdfast, ok, granted } = await estate();
  const { path, isUntouched } = await damage(name, 'acme-prod');
  const both = [member('cy'), elsewhere('ed')];
  expect(await holdfast('apply -f -', both)).toMatchObject({ status: 1, stdout: naming(path) });
  expect(granted(OTHER)).toEqual(['di', 'ed'].map(viewer));
  expect(await holdfast('status')).toMatchObject({ status: 1, stdout: naming(path) });
  expect((await holdfast('sync')).status).toBe(1);
  expect(await isUntouched()).toBe(true);
  await ok(`forget --document ${path}`);
  await ok('apply -f -', both);
  expect(granted()).toEqual(['ana', 'bo', 'cy'].map(viewer));
  await ok('status');
});

it('nothing is written while the mode and the blocks cannot be read', async () => {
  const { damage, holdfast, ok, granted } = await estate();
  await ok('block user:ana@example.com --reason leak');
  const { path } = await damage('control', 'installation');
  expect(await holdfast('sync')).toMatchObject({ status: 1, stderr: naming(path) });
  expect(await holdfast('status')).toMatchObject({ status: 1, stdout: naming(path) });
  expect(granted()).toEqual([viewer('bo')]);
});

it('the history is listed past a corrupt record', async () => {
  const { damage, holdfast, ok } = await estate();
  const { path } = await damage('history', '');
  expect(await holdfast('history')).toEqual({
    status: 1,
    stdout: expect.stringContaining('granted'),
    stderr: naming(path),
  });
  await ok(`forget --document ${path}`);
  await ok('history');
});

it('forget --document drops no sound document', async () => {
  const { damage, holdfast } = await estate();
  const { path, restore } = await damage('ledgers', 'acme-prod');
  await restore();
  expect(await holdfast(`forget --document ${path}`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no corrupt document'),
  });
});

describe('with a watched scope', () => {
  async function watching() {
    const cli = await estate();
    cli.sandbox.google.addProject('acme-lab');
    cli.sandbox.google.grant('projects/acme-lab', 'roles/viewer', 'user:eve@example.com');
    await cli.ok('watch organizations/1000');
    return cli;
  }

  it.each([
    ['scopes', ['status', 'findings --detailed-exitcode', 'report', 'revoke user:zed@example.com --reason left']],
    ['scans', ['status', 'report']],
  ])('a corrupt document in %s is named, and can be dropped', async (collection, lines) => {
    const { damage, holdfast, ok } = await watching();
    const { path } = await damage(collection, 'organizations');
    for (const line of lines) {
      expect([line, await holdfast(line)]).toMatchObject([line, { status: 1, stdout: naming(path) }]);
    }
    await ok(`forget --document ${path}`);
    await ok('watch organizations/1000');
    await ok('status');
  });

  it('revoke does not report success past a ledger that it cannot read', async () => {
    const { damage, holdfast } = await watching();
    const { path } = await damage('ledgers', 'acme-lab');
    const result = await holdfast('revoke user:eve@example.com --reason left');
    expect(result).toMatchObject({ status: 1, stdout: naming(path) });
  });
});

it('a corrupt diff, which a report on the past names, can be dropped', async () => {
  const { damage, holdfast, ok } = await estate();
  await ok('delete -f - --set s', member('ana'));
  const { path } = await damage('diffs', 'acme-prod');
  expect(await holdfast('report --at 1h')).toMatchObject({ status: 1, stderr: naming(path) });
  await ok(`forget --document ${path}`);
});
