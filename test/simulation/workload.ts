import type { Dice } from './dice.js';
import { FAMILIES, type Family, type Manifest, PROJECT, type Sketch, Sketches } from './manifests.js';
import { SECOND } from './scheduler.js';

/** A message on the resources topic, before it is given its time. */
export interface Event {
  type: 'update' | 'delete';
  resources: Manifest[];
  set: string;
  batch?: { id: string; part: number; of: number };
  prune?: boolean;
  confirm?: string[];
}

/** One message, or the parts of one batch. */
export interface Change {
  gapMs: number;
  events: Event[];
}

const ABANDON = { 'holdfast/deletion-policy': 'abandon' };
/** Manifests whose names end in this digit say abandon. */
const ABANDONING = 9;
const SET = 'main';

/** What a team does to its manifests: an opening apply, and then a few changes. */
export class Workload {
  readonly families: readonly Family[];
  readonly opening: Change[];
  readonly changes: Change[];
  /** Sometimes, once all has come to rest, everything is deleted. */
  readonly closing: Change[];
  readonly #sketches: Sketches;
  readonly #abandons: boolean;
  readonly #files = new Map<string, { sketch: Sketch; manifest: Manifest }>();
  #put = new Map<string, Manifest>();
  #removed = new Map<string, Manifest>();
  #batches = 0;

  constructor(
    private readonly dice: Dice,
    hasTwoAccounts: boolean,
  ) {
    this.families = dice.chance(0.06) ? FAMILIES : [dice.pick(FAMILIES)];
    this.#abandons = dice.chance(0.3);
    this.#sketches = new Sketches(dice, (sketch) => this.#refer(sketch), this.families, hasTwoAccounts);
    for (let count = dice.between(0, 2) * this.families.length; count > 0; count--) this.#write(this.#sketches.any());
    this.opening = this.#plain();
    this.changes = Array.from({ length: dice.between(2, 6) }, () => this.#change()).flat();
    if (dice.chance(0.35)) for (const { manifest } of this.#files.values()) this.#remove(manifest);
    this.closing = this.#plain();
  }

  #change(): Change[] {
    const { dice } = this;
    for (let edits = dice.pick([1, 1, 2]); edits > 0; edits--) this.#edit();
    const isMixed = this.#put.size + this.#removed.size > 1;
    if (this.#files.size > 0 && dice.chance(isMixed ? 0.35 : 0.1)) return this.#pruning();
    return isMixed && dice.chance(0.5) ? this.#inParts() : this.#plain();
  }

  #edit(): void {
    const { dice } = this;
    const move = dice.pick(['add', 'add', 'edit', 'share', 'move', 'rename', 'swap', 'delete', 'delete', 'delete']);
    if (move === 'add' || this.#files.size === 0) {
      this.#write(this.#sketches.any());
      return;
    }
    // The newest manifest is the likeliest to be still on its way.
    const files = [...this.#files.values()];
    const { sketch, manifest } = dice.pick(dice.chance(0.4) ? files.slice(-1) : files);
    const { name } = manifest.metadata;
    if (move === 'share' || move === 'move' || move === 'rename') {
      this.#write(sketch, this.#nameFor(sketch, name), { ...sketch.fill(), spec: manifest.spec });
    }
    if (move === 'swap') this.#write(sketch.rival?.() ?? sketch);
    if (move === 'edit' || move === 'move') this.#write(sketch, name);
    else if (move !== 'share') this.#remove(manifest);
  }

  #nameFor({ stem }: Sketch, other?: string): string {
    const digits = this.#abandons ? [0, 1, 2, ABANDONING] : [0, 1, 2];
    return this.dice.pick(digits.map((digit) => `${stem}-${digit}`).filter((name) => name !== other));
  }

  /** Mostly a manifest that is there, or comes with this change. Sometimes one that may come later, or never. */
  #refer(sketch: Sketch): string {
    const known = [...this.#files].find(([, file]) => file.sketch.stem === sketch.stem)?.[0];
    if (known) return known;
    const name = `${sketch.stem}-0`;
    if (this.dice.chance(0.8)) this.#write(sketch, name);
    return name;
  }

  #write(sketch: Sketch, name = this.#nameFor(sketch), { annotations, ...body } = sketch.fill()): void {
    const metadata = {
      name,
      namespace: body.apiVersion.includes('google') ? PROJECT.id : undefined,
      annotations: { ...annotations, ...(name.endsWith(`-${ABANDONING}`) && ABANDON) },
    };
    const manifest = { ...body, metadata };
    this.#files.set(name, { sketch, manifest });
    this.#put.set(name, manifest);
    this.#removed.delete(name);
  }

  #remove({ apiVersion, kind, metadata: { name, namespace } }: Manifest): void {
    const annotations = this.#abandons && this.dice.chance(0.15) ? ABANDON : undefined;
    this.#files.delete(name);
    this.#put.delete(name);
    this.#removed.set(name, { apiVersion, kind, metadata: { name, namespace, annotations }, spec: undefined });
  }

  /** The edits so far as an update and a delete. The update sometimes holds an invalid manifest too. */
  #take(): Event[] {
    const put = [...this.#put.values()];
    const removed = [...this.#removed.values()];
    this.#put = new Map();
    this.#removed = new Map();
    const [model] = put;
    if (model && this.dice.chance(0.05)) {
      put.push({ ...model, metadata: { ...model.metadata, name: 'ghost' }, spec: 'not a mapping' });
    }
    const events: Event[] = [
      { type: 'update', resources: put, set: SET },
      { type: 'delete', resources: removed, set: SET },
    ];
    return events.filter(({ resources }) => resources.length > 0);
  }

  #plain(): Change[] {
    return this.#take().map((event) => this.#later([event]));
  }

  #inParts(): Change[] {
    return [this.#batch(this.#take().flatMap((event) => this.#split(event)))];
  }

  #pruning(): Change[] {
    this.#take();
    const resources = [...this.#files.values()].map(({ manifest }) => manifest);
    return [this.#batch(this.#split({ type: 'update', resources, set: SET, prune: true, confirm: ['mass-prune'] }))];
  }

  #split(event: Event): Event[] {
    const parts = Array.from({ length: this.dice.between(1, 3) }, (): Manifest[] => []);
    for (const manifest of event.resources) this.dice.pick(parts).push(manifest);
    return parts.filter((part) => part.length > 0).map((resources) => ({ ...event, resources }));
  }

  #batch(events: Event[]): Change {
    const id = `batch-${++this.#batches}`;
    return this.#later(events.map((event, index) => ({ ...event, batch: { id, part: index + 1, of: events.length } })));
  }

  #later(events: Event[]): Change {
    return {
      events,
      gapMs: this.dice.between(1, this.dice.pick([300, 2 * SECOND, 5 * SECOND, 20 * SECOND, 90 * SECOND])),
    };
  }
}
