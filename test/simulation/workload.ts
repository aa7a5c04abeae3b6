import type { Dice } from './dice.js';
import type { Features } from './features.js';
import {
  ALIAS,
  FAMILIES,
  type Family,
  type Manifest,
  PROJECT,
  type Sketch,
  Sketches,
  STRANGER,
  USERS,
} from './manifests.js';
import { MINUTE, SECOND, START } from './scheduler.js';

/** A message on the resources topic, before it is given its time. */
export interface Event {
  type: 'update' | 'delete';
  resources: Manifest[];
  set: string;
  batch?: { id: string; part: number; of: number };
  prune?: boolean;
  confirm?: string[];
}

/** What an operator runs. */
export type Command =
  | { name: 'block' | 'unblock' | 'revoke'; member: string; everywhere?: boolean }
  | { name: 'mode'; mode: 'enforce' | 'observe' | 'paused' };

/** One message, the parts of one batch, or a command. */
export type Change = { gapMs: number } & ({ events: Event[] } | { command: Command });

/** For a long workload, which covers all families. */
interface Size {
  changes: number;
  /** Below this, every edit adds one. Left alone, the deletes would keep the files nearly empty. */
  fewestManifests: number;
}

const ABANDON = { 'holdfast/deletion-policy': 'abandon' };
/** Manifests whose names end in this digit say abandon. */
const ABANDONING = 9;
const SET = 'main';
const HALTED = ['observe', 'paused'] as const;
const ALICE = 'arn:aws:iam::111122223333:user/alice';

/** What a team does to its manifests: an opening apply, and then a few changes. */
export class Workload {
  readonly families: readonly Family[];
  readonly opening: Change[];
  /** Applied with no fault too, once the opening has settled. */
  readonly setUp: Change[];
  readonly changes: Change[];
  /** Sometimes, once all has come to rest, everything is deleted. */
  readonly closing: Change[];
  readonly #sketches: Sketches;
  readonly #abandons: boolean;
  #files = new Map<string, { sketch: Sketch; manifest: Manifest }>();
  #put = new Map<string, Manifest>();
  #removed = new Map<string, Manifest>();
  #batches = 0;
  #namespace: Manifest | undefined;

  constructor(
    private readonly dice: Dice,
    private readonly features: Features,
    hasTwoAccounts: boolean,
    private readonly size?: Size,
  ) {
    this.families = this.#chooseFamilies();
    this.#abandons = dice.chance(0.3);
    this.#sketches = new Sketches(dice, (sketch) => this.#refer(sketch), this.families, features, hasTwoAccounts);
    for (let count = dice.between(0, 2) * this.families.length; count > 0; count--) this.#write(this.#sketches.any());
    const handover = features.has('handover') ? this.#sketches.handover() : undefined;
    if (handover) this.#write(handover.before, `${handover.before.stem}-0`);
    this.opening = this.#open();
    if (features.has('namespace')) this.#writeNamespace(dice.pick(['enforce', ...HALTED]));
    this.setUp = this.#plain();

    this.changes = handover ? this.#handOver(handover.before, handover.after()) : [];
    for (let count = this.#chooseLength() - Number(!!handover); count > 0; count--)
      this.changes.push(...this.#change());
    if (this.#namespace?.metadata.annotations) this.#writeNamespace('enforce');
    this.changes.push(...this.#plain());
    if (features.has('blocks')) this.#addBlock();
    if (features.has('removals')) this.#addRemoval();
    if (features.has('installationMode')) {
      this.#insertInOrder({ name: 'mode', mode: dice.pick(HALTED) }, { name: 'mode', mode: 'enforce' });
    }

    const closes = dice.chance(0.35) || features.has('streamAtClose');
    if (closes) for (const { manifest } of this.#files.values()) this.#remove(manifest);
    this.closing = this.#plain();
  }

  #chooseFamilies(): readonly Family[] {
    return this.size || this.dice.chance(0.06) ? FAMILIES : [this.dice.pick(FAMILIES)];
  }

  #chooseLength(): number {
    return this.size?.changes ?? this.dice.between(2, 6);
  }

  #open(): Change[] {
    return this.features.has('pipeline') && this.#files.size > 0 ? this.#pruning() : this.#plain();
  }

  #handOver(before: Sketch, after: Sketch): Change[] {
    this.#write(after);
    for (const { sketch, manifest } of this.#files.values()) if (sketch.stem === before.stem) this.#remove(manifest);
    return this.#send();
  }

  #addBlock(): void {
    const { dice, features } = this;
    const users = USERS.filter((user) => user !== ALIAS.main || !features.has('alias'));
    const member = dice.pick(this.families) === 'aws-iam' ? ALICE : dice.pick(users);
    const block = { name: 'block', member } as const;
    this.#insertInOrder(...(dice.chance(0.5) ? [block] : [block, { name: 'unblock', member } as const]));
  }

  /** The rival's own member is never declared, and the others may be. */
  #addRemoval(): void {
    const { dice, features } = this;
    const member = dice.pick(this.families) === 'aws-iam' ? ALICE : dice.pick([STRANGER, STRANGER, USERS[1]]);
    const isBlock = !features.has('blocks') && dice.chance(0.4);
    this.#insertInOrder(isBlock ? { name: 'block', member, everywhere: true } : { name: 'revoke', member });
  }

  #insertInOrder(...commands: Command[]): void {
    let index = -1;
    for (const command of commands) {
      index = this.dice.between(index + 1, this.changes.length);
      this.changes.splice(index, 0, { command, gapMs: this.#gapMs() });
    }
  }

  #writeNamespace(mode: string): void {
    const annotations = mode === 'enforce' ? undefined : { 'holdfast/mode': mode };
    this.#namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: PROJECT.id, annotations }, spec: {} };
    this.#put.set(PROJECT.id, this.#namespace);
  }

  #change(): Change[] {
    const { dice } = this;
    const before = new Map(this.#files);
    for (let edits = dice.pick([1, 1, 2]); edits > 0; edits--) this.#edit();
    if (this.#namespace && dice.chance(0.4)) this.#writeNamespace(dice.pick(['enforce', 'enforce', ...HALTED]));
    const changes = this.#send();
    if (!this.features.has('pipeline') || before.size === 0 || dice.chance(0.5)) return changes;
    // The revert may overtake the change, and then finds nothing to alter.
    this.#files = before;
    return [...changes, ...this.#pruning()];
  }

  /** The edits so far, in one of the ways to send them. */
  #send(): Change[] {
    const { dice } = this;
    const isMixed = this.#put.size + this.#removed.size > 1;
    const prunes = this.features.has('pipeline') ? 0.7 : isMixed ? 0.35 : 0.1;
    if (this.#files.size > 0 && dice.chance(prunes)) return this.#pruning();
    return isMixed && dice.chance(0.5) ? this.#inParts() : this.#plain();
  }

  #edit(): void {
    const { dice } = this;
    const move = dice.pick(['add', 'add', 'edit', 'share', 'move', 'rename', 'swap', 'delete', 'delete', 'delete']);
    if (move === 'add' || this.#files.size < (this.size?.fewestManifests ?? 1)) {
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

  #write(sketch: Sketch, name = this.#nameFor(sketch), { annotations, labels, ...body } = sketch.fill()): void {
    const metadata = {
      name,
      namespace: /google|gcp/.test(body.apiVersion) ? PROJECT.id : undefined,
      labels,
      annotations: {
        ...annotations,
        ...(name.endsWith(`-${ABANDONING}`) && ABANDON),
        ...this.#overrides(body.kind),
        ...this.#exclusivity(body.kind),
      },
    };
    const manifest = { ...body, metadata };
    this.#files.set(name, { sketch, manifest });
    this.#put.set(name, manifest);
    this.#removed.delete(name);
  }

  /** A mode or an expiry, for some of the manifests that declare bindings or attachments. */
  #overrides(kind: string): Record<string, string> {
    const { dice, features } = this;
    if (!/Member|PartialPolicy|Attachment|DatasetAccess|RolePolicy/.test(kind)) return {};
    if (features.has('ownModes') && dice.chance(0.4)) return { 'holdfast/mode': dice.pick(HALTED) };
    if (!features.has('expiries') || dice.chance(0.5)) return {};
    return { 'holdfast/expires-at': new Date(START + dice.between(0, 4 * MINUTE)).toISOString() };
  }

  #exclusivity(kind: string): Record<string, string> {
    const { dice, features } = this;
    const isObject = kind === 'Role' || kind === 'ComputeFirewallPolicy';
    const takesIt = isObject || kind === 'IAMPolicyMember' || kind === 'IAMPartialPolicy';
    if (!takesIt || !features.has('exclusive') || dice.chance(0.3)) return {};
    return { 'holdfast/exclusive': isObject ? 'target' : dice.pick(['roles', 'target']) };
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
    const model = put.find(({ kind }) => kind !== 'Namespace');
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
    if (this.#namespace) resources.push(this.#namespace);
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

  #later(plain: Event[]): Change {
    const confirms = this.features.has('exclusive') && this.dice.chance(0.4);
    const events = plain.map((event) =>
      confirms ? { ...event, confirm: [...(event.confirm ?? []), 'remove-undeclared'] } : event,
    );
    return { events, gapMs: this.#gapMs() };
  }

  #gapMs(): number {
    return this.dice.between(1, this.dice.pick([300, 2 * SECOND, 5 * SECOND, 20 * SECOND, 90 * SECOND]));
  }
}
