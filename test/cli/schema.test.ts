import { expect, it } from 'vitest';
import { setUp } from './driver.js';

it.each(['manifest', 'event', 'guardrails'])(
  'keeps schemas/%s.schema.json current (run with -u to update)',
  async (name) => {
    const { ok } = await setUp();
    await expect(await ok(`schema ${name}`)).toMatchFileSnapshot(`../../schemas/${name}.schema.json`);
  },
);
