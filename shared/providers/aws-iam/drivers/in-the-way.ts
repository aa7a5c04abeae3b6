import { listSome } from '../../../collections.js';
import { CloudError } from '../../../engine/contracts/driver.js';
import type { Clock } from '../../../engine/contracts/runtime.js';
import { type Entity, foldedArn, parseArn } from '../arn.js';

const LISTING_LAG_MS = 60_000;
const SHOWN = 10;

/** A grant's role, and who holds it. */
export interface Held {
  principal: Entity;
  role: string;
}

/** How DeleteConflict speaks of grants, for a principal and for a policy. */
const ATTACHED = /must (detach all policies|delete policies|remove users from group)|attached to entities/;

/** A policy's or a group's name is unique in its account, whatever its path. */
function keyOf({ principal, role }: Held): string {
  const entity = parseArn(role);
  return `${foldedArn(principal)} ${entity ? foldedArn(entity) : role.toLowerCase()}`;
}

function stillListed(): CloudError {
  return new CloudError('busy', 'AWS still lists what was just detached. Holdfast waits for it');
}

/** Holds a deletion up while anything is attached, and tells a lagging listing from somebody else's attachment. */
export class InTheWay {
  /** When this process detached what, oldest first. After another process's detach, the deletion is reported and tried again later. */
  readonly #detachedAt = new Map<string, number>();

  constructor(private readonly clock: Clock) {}

  noteRemoved(attachment: Held): void {
    this.#forgetOld();
    this.#detachedAt.delete(keyOf(attachment));
    this.#detachedAt.set(keyOf(attachment), this.clock.now());
  }

  requireNone(attachments: Held[], lead: string, describe: (attachment: Held) => string): void {
    if (attachments.length === 0) return;
    this.#forgetOld();
    const names = attachments.filter((attachment) => !this.#detachedAt.has(keyOf(attachment))).map(describe);
    if (names.length === 0) throw stillListed();
    throw new CloudError(
      'refused',
      `${lead} ${listSome(names, SHOWN)}. Holdfast detaches nothing that it did not attach. ` +
        'Detach these, or delete the manifest with deletionPolicy: Orphan',
    );
  }

  /** For a failed deletion, which can trail a detach even once the listing has caught up. */
  explainConflict(entity: Entity): (error: unknown) => never {
    return (error) => {
      this.#forgetOld();
      const justDetached = [...this.#detachedAt.keys()].some((key) => key.split(' ').includes(foldedArn(entity)));
      throw justDetached && error instanceof CloudError && ATTACHED.test(error.message) ? stillListed() : error;
    };
  }

  #forgetOld(): void {
    for (const [key, time] of this.#detachedAt) {
      if (time + LISTING_LAG_MS > this.clock.now()) return;
      this.#detachedAt.delete(key);
    }
  }
}
