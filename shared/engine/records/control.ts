import { z } from 'zod';
import { digest } from '../../json.js';
import { MODES, type Mode } from '../../manifest/manifest.js';
import type { Runtime } from '../contracts/runtime.js';
import * as field from './common.js';
import { formatOne, formatTwoIf, Table } from './table.js';

const block = z.object({
  principal: z.string(),
  member: z.string(),
  reason: z.string(),
  since: z.number(),
  actor: field.optionalText,
  ref: field.optionalText,
  confirm: field.guards,
  /** It also removes the member's undeclared grants. */
  everywhere: field.flag,
});
export type Block = z.infer<typeof block>;

/** A principal has at most one block. */
export function blockOf(blocks: readonly Block[], principal: string | undefined): Block | undefined {
  return blocks.find((each) => each.principal === principal);
}

/** What an operator has set for the whole installation. */
const control = z.object({ key: z.string(), mode: z.enum(MODES), blocks: z.array(block) });
export type Control = z.infer<typeof control>;

export const controls = new Table(
  'control',
  formatTwoIf(control, ({ blocks }) => blocks.some(({ everywhere }) => everywhere)),
);
export const DEFAULT_CONTROL: Control = { key: 'installation', mode: 'enforce', blocks: [] };

/** The last finished sweep. It has a document to itself, since it changes every minute. */
export const sweeps = new Table(
  'control',
  formatOne(z.object({ key: z.string(), at: z.number(), observeOnly: field.flag })),
);
export const LAST_SWEEP = 'sweep';

/** The control in force: an installation with no right to write never enforces. */
export async function readControl({ store, settings }: Runtime): Promise<Control> {
  const value = (await controls.get(store, DEFAULT_CONTROL.key))?.value ?? DEFAULT_CONTROL;
  return settings.observeOnly ? { ...value, mode: strictest(value.mode, 'observe') } : value;
}

export function strictest(...modes: Mode[]): Mode {
  return MODES.findLast((mode) => modes.includes(mode)) ?? 'enforce';
}

/** Changes whenever a pass might decide differently on the same claims. The first release's never equals it. */
export function rulesDigest({ settings }: Runtime, { mode, blocks }: Control): string {
  return digest({ mode, blocks, guardrails: settings.guardrails.digest });
}
