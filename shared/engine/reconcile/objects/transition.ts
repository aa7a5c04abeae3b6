import type { LiveObject } from '../../contracts/driver.js';
import { mayHaveLanded } from '../../contracts/driver.js';
import {
  type Cause,
  type Ledger,
  type ObjectEntry,
  oneFewer,
  oneMore,
  recordedCause,
  stillInDoubt,
} from '../../records/ledger.js';
import type { TargetEvent, Transition, WriteEvent } from '../model.js';
import type { Answer, ObjectWrite } from './model.js';

const ACTIONS = { create: 'created', update: 'updated', delete: 'deleted' } as const;

/** What the entry learns with no write. */
export type ObjectEvent =
  | { type: 'claimed'; owners: string[] | undefined; abandonedIn: string | undefined }
  /** With an `adopter`, an object that the ledger does not know becomes Holdfast's to keep. `mayLag`: the read may be behind. */
  | { type: 'seen'; live: LiveObject; at: number; mayLag: boolean; adopter: Cause | undefined }
  | { type: 'not seen' }
  | { type: 'matched'; spec: string }
  /** Updates have stopped for these fields. Any other field that differs later has drifted, and is counted afresh. */
  | { type: 'not kept'; fields: string[] }
  | { type: 'released'; why: Cause; message: string | undefined }
  | { type: 'gone'; at: number };

type After = { object: ObjectEntry | undefined; history?: TargetEvent[] };

/** How the ledger's entry for an object follows reads and writes. Above all it knows whether Holdfast created it. */
export function transition(ledger: Ledger, event: ObjectEvent | WriteEvent<ObjectWrite, Answer>): Transition {
  const { object, history = [] } = entryAfter(ledger.object, event);
  return { ledger: { ...ledger, object }, history };
}

export function isCreated(object: ObjectEntry | undefined): boolean {
  return object?.state === 'created' || object?.state === 'unconfirmed';
}

/** What is left of an entry while a create in doubt may yet make another object of its name. */
export function inDoubtEntry(object: ObjectEntry | undefined): ObjectEntry | undefined {
  return object?.inDoubt && { state: 'absent', uid: object.uid, touchedAt: object.touchedAt, inDoubt: object.inDoubt };
}

function entryAfter(object: ObjectEntry | undefined, event: ObjectEvent | WriteEvent<ObjectWrite, Answer>): After {
  if (event.type === 'seen') return seen(object, event);
  if (event.type === 'intended') return { object: intended(object, event.write, event.at) };
  if (!object) return { object };
  switch (event.type) {
    case 'claimed':
      return {
        object: {
          ...object,
          owners: event.owners ?? object.owners,
          abandonedIn: event.abandonedIn ?? object.abandonedIn,
        },
      };
    case 'not seen':
      return { object: { ...object, outputs: undefined } };
    case 'matched':
      return {
        object: { ...object, matched: event.spec, updates: undefined, intent: undefined },
        history: recordOf(object, 'update'),
      };
    case 'not kept': {
      const counts = Object.entries(object.updates?.fields ?? {}).filter(([field]) => event.fields.includes(field));
      return {
        object: { ...object, updates: object.updates && { ...object.updates, fields: Object.fromEntries(counts) } },
      };
    }
    case 'released':
      return { object: undefined, history: [{ action: 'abandoned', ...event.why, message: event.message }] };
    case 'gone':
      return gone(object, event.at);
    case 'succeeded':
      return succeeded(object, event.write, event.answer, event.at);
    case 'failed':
      return { object: mayHaveLanded(event.error) ? object : undone(object) };
  }
}

function seen(
  object: ObjectEntry | undefined,
  { live, at, mayLag, adopter }: Extract<ObjectEvent, { type: 'seen' }>,
): After {
  const { uid, outputs } = live;
  if (object?.uid === uid) {
    const inDoubt = stillInDoubt(object.inDoubt, at);
    return { object: { ...object, outputs, inDoubt, state: isCreated(object) ? 'created' : 'adopted' } };
  }
  const isAccountedFor = isCreated(object) && object?.uid === undefined;
  // The read is behind, and shows a predecessor of the same name.
  if (object?.state === 'unconfirmed' && mayLag && !isAccountedFor) return { object };
  if (object && (object.inDoubt || isAccountedFor)) return madeByHoldfast(object, live, at, isAccountedFor);
  const found = { uid, outputs, state: live.createdByHoldfast ? 'created' : 'adopted' } as const;
  if (!adopter) return { object: object && { ...found, touchedAt: object.touchedAt } };
  const history: TargetEvent[] = live.createdByHoldfast
    ? []
    : [{ action: 'adopted', preexisting: true, ...adopter, cause: 'apply' }];
  return { object: { ...found, touchedAt: at }, history };
}

/** Unless a create that succeeded accounts for it, it is the work of one in doubt. */
function madeByHoldfast(object: ObjectEntry, { uid, outputs }: LiveObject, at: number, isAccountedFor: boolean): After {
  const inDoubt = isAccountedFor ? object.inDoubt : oneFewer(object.inDoubt);
  const intent = object.intent?.step === 'create' ? undefined : object.intent;
  const made = {
    uid,
    outputs,
    inDoubt,
    intent,
    finished: undefined,
    createdAt: object.createdAt ?? at,
    touchedAt: at,
  };
  return { object: { ...object, ...made, state: 'created' }, history: recordOf(object, 'create') };
}

function intended(object: ObjectEntry | undefined, write: ObjectWrite, at: number): ObjectEntry | undefined {
  const { step, why } = write;
  if (step === 'afterCreate' || step === 'resumed') return object;
  const intent = { ...why, step, detail: step === 'update' ? write.detail : undefined };
  const inDoubt = step === 'create' ? oneMore(object?.inDoubt, at) : object?.inDoubt;
  // An update is counted ahead, since an operation or a crash may keep its result from this pass.
  const updates = step === 'update' ? write.updates : object?.updates;
  return { state: 'absent', ...object, intent, inDoubt, updates, touchedAt: at };
}

/** The cloud said that the write had no effect. */
function undone(object: ObjectEntry): ObjectEntry | undefined {
  const step = object.intent?.step;
  const inDoubt = step === 'create' ? oneFewer(object.inDoubt) : object.inDoubt;
  if (!inDoubt && object.state === 'absent') return undefined;
  const updates = step === 'update' ? undefined : object.updates;
  return { ...object, inDoubt, updates, intent: inDoubt && object.intent };
}

function succeeded(object: ObjectEntry, write: ObjectWrite, answer: Answer | undefined, at: number): After {
  if (write.step === 'afterCreate')
    return { object: { ...object, finished: answer && 'note' in answer ? answer : {} } };
  const step = object.intent?.step;
  if (step === 'delete') return gone(object, at);
  const history = step && recordOf(object, step);
  if (step !== 'create') return { object: { ...object, intent: undefined, touchedAt: at }, history };
  const { uid, outputs } = answer && 'live' in answer ? answer.live : { uid: undefined, outputs: undefined };
  return {
    object: { state: 'unconfirmed', uid, outputs, createdAt: at, touchedAt: at, inDoubt: oneFewer(object.inDoubt) },
    history,
  };
}

function gone(object: ObjectEntry, at: number): After {
  return { object: stillInDoubt(object.inDoubt, at) && inDoubtEntry(object), history: recordOf(object, 'delete') };
}

/** The history of the entry's intent, if that is for the expected step. */
function recordOf({ intent }: ObjectEntry, expected: keyof typeof ACTIONS): TargetEvent[] {
  if (intent?.step !== expected) return [];
  const { step, detail, cause, differences } = intent;
  if (cause === 'drift')
    return [{ action: 'repaired', ...recordedCause(intent), differences, message: detail ?? 'Made again' }];
  return [{ action: ACTIONS[step], ...recordedCause(intent), differences, message: detail }];
}
