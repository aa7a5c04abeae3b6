import { once } from 'node:events';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface Lifetime {
  /** Aborts when the process is asked to end. */
  signal: AbortSignal;
  /** Clean-ups run in reverse order. */
  defer(cleanUp: () => unknown): void;
}

/** Runs `start`, waits for a signal, and then ends all that was started, as it also does if `start` throws. */
export async function runUntilSignal(start: (lifetime: Lifetime) => Promise<void>): Promise<void> {
  const ending = new AbortController();
  const ended = once(ending.signal, 'abort');
  // Ctrl-C arrives twice under npm, which passes on what the terminal has already sent.
  const end = (): void => ending.abort();
  for (const signal of SIGNALS) process.on(signal, end);
  const cleanUps: (() => unknown)[] = [];
  try {
    await start({ signal: ending.signal, defer: (cleanUp) => cleanUps.unshift(cleanUp) });
    await ended;
  } catch (error) {
    // The terminal's signal also reaches children that were still starting, and their end is no failure.
    if (!ending.signal.aborted) throw error;
  } finally {
    end();
    for (const cleanUp of cleanUps) await cleanUp();
    for (const signal of SIGNALS) process.off(signal, end);
  }
}
