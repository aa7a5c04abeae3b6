import { expect, test } from 'vitest';
import { role, user } from '../aws-iam/manifests.js';
import { setUp } from '../cli/driver.js';

// 0.1 waits for every scheduled target, so one of a type that it has no driver for makes its sync time out.
test('sync and unwatch --all leave only the targets that 0.1 knows on the schedule, and a quiet check adds none', async () => {
  const { ok } = await setUp();
  async function scheduledTypes() {
    const documents = (await ok('state export'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const keys = documents.filter(({ collection }) => collection === 'heads').map(({ body }) => JSON.parse(body).key);
    return keys.map((key) => key.split(':')[0]).sort();
  }
  await ok('apply -f -', [role('app'), user('bot')]);
  await ok('sync');
  expect(await scheduledTypes()).toContain('aws-inline-policies');
  await ok('unwatch --all');
  await ok('sync');
  expect(await scheduledTypes()).toEqual(['aws-role', 'aws-user']);
});
