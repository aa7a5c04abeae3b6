/** The share of the rate that an API accepted which is used after it has throttled. */
const DECREASE = 0.8;
/** Calls a second. An idle spell makes the accepted rate look low, so one refusal cuts it only so far. */
const FIRST_FLOOR = 5;
const MAX_CUT = 4;
const MIN_RATE = 0.5;
/** The rate has doubled once this long has passed and this many calls were accepted, and then rises ever faster. */
const DOUBLING_MS = 5000;
const DOUBLING_CALLS = 15;
/** A refusal after this many accepted calls may be one target's own limit, which must not slow the others. */
const ISOLATED_AFTER_CALLS = 20;
const FIRST_PROBE_MS = 250;
const SLOWEST_PROBE_MS = 2000;
/** A wrong header must not hold revocations back for hours. */
const MAX_RETRY_AFTER_MS = 600_000;

type State =
  | { name: 'unlimited' }
  /** The last call was refused. Calls go one by one, ever further apart, until the quota has refilled. */
  | { name: 'probing'; rate: number; gapMs: number }
  | { name: 'limited'; rate: number; since: number; accepted: number };

/**
 * When the next call against one quota may start. No cloud tells its quota, and others draw on it too, so the rate is
 * learned as in TCP's congestion control. Times are in milliseconds.
 */
export class AdaptiveRate {
  #state: State = { name: 'unlimited' };
  #lastStart = -Infinity;
  #notBefore = -Infinity;
  /** Counts the refusals that lowered the rate. Calls begun before the last of them do not lower it again. */
  #round = 0;
  #acceptedInARow = 0;
  /** What the API has accepted since it last began to throttle. */
  #sample: { since: number; accepted: number } | undefined;

  waitMs(now: number): number {
    const gapMs = this.#state.name === 'probing' ? this.#state.gapMs : 1000 / this.#rate(now);
    return Math.max(0, this.#notBefore - now, gapMs < 1 ? 0 : this.#lastStart + gapMs - now);
  }

  /** Returns the round, to be given back with the call's result. */
  start(now: number): number {
    this.#lastStart = now;
    this.#sample ??= { since: now, accepted: 0 };
    return this.#round;
  }

  accepted(round: number, now: number): void {
    const state = this.#state;
    this.#acceptedInARow++;
    if (this.#sample) this.#sample.accepted++;
    if (state.name === 'limited') state.accepted++;
    if (state.name === 'probing' && round === this.#round)
      this.#state = { name: 'limited', rate: state.rate, since: now, accepted: 0 };
  }

  throttled(round: number, now: number, retryAfterMs = 0): void {
    this.#notBefore = Math.max(this.#notBefore, now + Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
    const isIsolated = this.#acceptedInARow >= ISOLATED_AFTER_CALLS;
    this.#acceptedInARow = 0;
    if (isIsolated || round !== this.#round) return;
    this.#round++;
    const state = this.#state;
    if (state.name === 'probing') {
      state.gapMs = Math.min(2 * state.gapMs, SLOWEST_PROBE_MS);
      return;
    }
    const { since = now, accepted = 0 } = this.#sample ?? {};
    const current = this.#rate(now);
    const measured = Math.min(current, (1000 * accepted) / Math.max(1, now - since));
    const rate = Math.max(DECREASE * measured, Math.min(FIRST_FLOOR, current / MAX_CUT), MIN_RATE);
    this.#state = { name: 'probing', rate, gapMs: Math.max(FIRST_PROBE_MS, 1000 / rate) };
    this.#sample = { since: now, accepted: 0 };
  }

  #rate(now: number): number {
    const state = this.#state;
    if (state.name !== 'limited') return Infinity;
    const progress = Math.min((now - state.since) / DOUBLING_MS, state.accepted / DOUBLING_CALLS);
    return state.rate * 2 ** (progress ** 2);
  }
}
