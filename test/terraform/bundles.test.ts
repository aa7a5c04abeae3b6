import { readFileSync } from 'node:fs';
import { strFromU8, unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { fixture } from '../support/fixtures.js';
import { contract } from './contract.js';

test.each(Object.keys(contract.functions))('the build leaves %s where and as the module deploys it', async (name) => {
  const files = unzipSync(readFileSync(`${await fixture('functions')}/functions/${name}.zip`));
  const { main, engines } = JSON.parse(strFromU8(files['package.json'] ?? new Uint8Array()));
  expect(Object.keys(files)).toContain(main);
  expect(`nodejs${Number.parseInt(engines.node, 10)}`).toBe(contract.runtime);
});
