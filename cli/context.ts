import type { Variables } from '../shared/platform/settings.js';
import type { Terminal } from './output/terminal.js';

export const EXIT = { ok: 0, failed: 1, changesPending: 2, interrupted: 130 } as const;

/** All that a command knows of its process. */
export interface Context {
  variables: Variables;
  stdin: AsyncIterable<Uint8Array>;
  terminal: Terminal;
  exitCode: number;
  /** Calls `stop` on Ctrl-C in place of ending the process, until the returned function is called. */
  onInterrupt(stop: () => void): () => void;
}
