import type { Json } from '../../../json.js';
import type { LiveObject, ObjectDriver } from '../../contracts/driver.js';
import type { Cause, ObjectEntry } from '../../records/ledger.js';
import type { CloudWrite, Facts, Model, Observation, WriteResult } from '../model.js';
import { decide } from './decide.js';
import { type ObjectEvent, transition } from './transition.js';

/** Undefined for an object that is absent. */
export type Live = LiveObject | undefined;

export type ObjectWrite = CloudWrite & { why: Cause } & (
    | { step: 'create'; spec: Json }
    /** `updates` is what the entry counts from the moment that its intent is recorded. */
    | { step: 'update'; spec: Json; live: LiveObject; detail: string; updates: NonNullable<ObjectEntry['updates']> }
    | { step: 'delete'; live: LiveObject }
    | { step: 'afterCreate' }
    /** An earlier pass began it, and the entry says what it was. */
    | { step: 'resumed'; deletes: boolean }
  );

export type Answer = { live: LiveObject } | { note: string | undefined };

export interface ObjectFacts extends Facts<Live, ObjectWrite> {
  driver: Pick<ObjectDriver, 'differences' | 'describe' | 'afterCreate'>;
}

export function objectModel(driver: ObjectDriver): Model<Live, ObjectWrite, Answer, ObjectEvent> {
  return {
    decide: (facts) => decide({ ...facts, driver }),
    transition,
    observationAfter,
    resume: ({ object }, write) => {
      const why = object?.intent ?? { cause: 'apply', resources: [] };
      return { ...write, why, step: 'resumed', deletes: object?.intent?.step === 'delete' };
    },
    fingerprint: (live) => live && [live.uid, live.outputs, live.state],
    read: (address, call) => driver.read(address, call),
    async write(write, call) {
      const { address } = write;
      if (write.step === 'update') return driver.update(address, write.spec, write.live, call);
      if (write.step === 'delete') return driver.delete(address, write.live, call);
      if (write.step !== 'create') return { note: await driver.afterCreate?.(address, call) };
      const made = await driver.create(address, write.spec, call);
      return made && !('operation' in made) ? { live: made } : made;
    },
  };
}

export function isDeletion(write: ObjectWrite): boolean {
  return write.step === 'delete' || (write.step === 'resumed' && write.deletes);
}

/** The write failed because the read before it was stale, so another read is due. */
export function isOutdated({
  write,
  error,
}: Pick<Extract<WriteResult<ObjectWrite, Answer>, { type: 'failed' }>, 'write' | 'error'>): boolean {
  return error.failure === 'conflict' || (error.failure === 'missing' && isDeletion(write));
}

function observationAfter(before: Observation<Live>, result: WriteResult<ObjectWrite, Answer>): Observation<Live> {
  if (result.type === 'failed') return isOutdated(result) ? { is: 'none' } : before;
  const { write, answer, at } = result;
  if (answer) return 'live' in answer ? { is: 'assumed', live: answer.live, at } : before;
  return isDeletion(write) ? { is: 'assumed', live: undefined, at } : { is: 'none' };
}
