import type { Sandbox } from '../../infra/local/sandbox/sandbox.js';
import { factsOf } from './estate.js';
import { type Declaration, STEADY_FACTS } from './workload.js';

/** Knows only the sandbox and what the workload meant. */
export class Judge {
  /** Promises that were broken on the way, even if only for a moment. */
  readonly breaches = new Set<string>();
  readonly #foreign: Set<string>;
  readonly #steady = new Set<string>();

  constructor(
    readonly sandbox: Sandbox,
    readonly declared: Declaration[],
  ) {
    this.#foreign = factsOf(sandbox);
  }

  addForeign(fact: string) {
    this.#foreign.add(fact);
  }

  afterWrite() {
    const facts = factsOf(this.sandbox);
    for (const fact of this.#foreign) if (!facts.has(fact)) this.breaches.add(`touched what is foreign: ${fact}`);
    for (const fact of STEADY_FACTS) {
      if (facts.has(fact)) this.#steady.add(fact);
      else if (this.#steady.has(fact)) this.breaches.add(`left a gap: ${fact}`);
    }
  }

  /** How the cloud differs from exactly what is declared or foreign. */
  differences() {
    const expected = new Set([...this.#foreign, ...this.declared.flatMap(({ facts }) => facts)]);
    const facts = factsOf(this.sandbox);
    return [
      ...[...expected].filter((fact) => !facts.has(fact)).map((fact) => `missing: ${fact}`),
      ...[...facts].filter((fact) => !expected.has(fact)).map((fact) => `leaked: ${fact}`),
    ];
  }
}
