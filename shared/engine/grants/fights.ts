import { MINUTE, SECOND } from '../timing.js';

/** Repairs of one grant in a row from which it counts as a fight. */
export const FIGHT_REPAIRS = 3;
const MAX_FIGHT_DELAY_MS = 30 * MINUTE;

export function fightDelayMs(repairs: number): number {
  return repairs < FIGHT_REPAIRS ? 0 : Math.min(30 * SECOND * 2 ** (repairs - FIGHT_REPAIRS), MAX_FIGHT_DELAY_MS);
}

/** A repair within this long of the last continues the count. */
export function fightMemoryMs(repairs: number): number {
  return 15 * MINUTE + fightDelayMs(repairs);
}
