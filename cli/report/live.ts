import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import type { Store } from '../../shared/engine/contracts/store.js';
import { RESOURCE_TAGS } from '../../shared/engine/records/resource.js';
import { digest } from '../../shared/json.js';
import { pageData } from '../../shared/operations/report/page-data.js';
import { refuseHalfImported } from '../../shared/operations/state/import-record.js';
import { openSession, type Session } from '../../shared/platform/session.js';
import type { Variables } from '../../shared/platform/settings.js';

/** A report that seems unchanged is made again after this long, or after a hundred times what making it took. */
const MIN_AGE_MS = 10_000;
const MAX_AGE_FACTOR = 100;
/** However often the store changes, the process rests between reports for this many times what one takes. */
const REST_FACTOR = 3;
const UNREADY_PROBED = 10;

interface Made {
  at: number | undefined;
  etag: string;
  json: string;
  marks: string;
  endedAt: number;
  tookMs: number;
}

/** The page's data, made again when the store has changed. Asking costs a few document reads while it has not. */
export class LiveReport {
  readonly #oneAtATime = pLimit(1);
  #session: Session | undefined;
  #made: Made | undefined;

  constructor(private readonly variables: Variables) {}

  get(at: number | undefined): Promise<Pick<Made, 'etag' | 'json'>> {
    return this.#oneAtATime(async () => {
      const made = this.#made?.at === at ? this.#made : undefined;
      const ageMs = performance.now() - (made?.endedAt ?? 0);
      if (made && (at !== undefined || ageMs < REST_FACTOR * made.tookMs)) return made;
      const session = await this.#open();
      const marks = await marksOf(session.runtime.store);
      if (made?.marks === marks && ageMs < Math.max(MIN_AGE_MS, MAX_AGE_FACTOR * made.tookMs)) return made;
      const began = performance.now();
      await refuseHalfImported(session.runtime.store);
      const json = JSON.stringify(await pageData(session, session.description, { at }));
      const endedAt = performance.now();
      this.#made = { at, etag: `"${randomUUID()}"`, json, marks, endedAt, tookMs: endedAt - began };
      return this.#made;
    });
  }

  close(): Promise<void> {
    return this.#oneAtATime(() => this.#session?.close());
  }

  /** A store that does not exist yet opens as an empty one, so it is looked for again each time. */
  async #open(): Promise<Session> {
    if (this.#session && !this.#session.isNew) return this.#session;
    const opened = await openSession({ variables: this.variables, readOnly: true });
    await this.#session?.close();
    this.#session = opened;
    return opened;
  }
}

/** Changes with any new record or diff, and with the first resources that are not ready. */
async function marksOf(store: Store): Promise<string> {
  const newest = { time: { order: 'desc' }, limit: 1 } as const;
  const documents = await Promise.all([
    store.query('history', newest),
    store.query('diffs', newest),
    store.query('resources', { tags: [RESOURCE_TAGS.unready], limit: UNREADY_PROBED }),
  ]);
  return digest(documents.flat().map(({ id, version }) => [id, version]));
}
