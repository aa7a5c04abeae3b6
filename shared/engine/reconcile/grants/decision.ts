import type { Json } from '../../../json.js';
import type { Guard } from '../../../manifest/manifest.js';
import type { GrantDriver, LiveGrants } from '../../contracts/driver.js';
import type { Grant } from '../../contracts/grant.js';
import type { Outcome } from '../../contracts/outcome.js';
import type { Cause, Change, Entry } from '../../records/ledger.js';
import type { CloudWrite, Facts, TargetEvent } from '../model.js';
import { heldUntil, type Removal } from '../removal-gate.js';
import type { GrantMentions } from './mentions.js';
import type { Reviewed } from './review.js';

export interface PlannedWrite extends CloudWrite {
  /** The state that it is made on. */
  live: LiveGrants;
  /** Respelled grants that are written again beside a removal, in case that takes their spelling away. */
  restate: Grant[];
}

export interface GrantFacts extends Facts<LiveGrants, PlannedWrite> {
  driver: Pick<GrantDriver, 'writes' | 'holdsOne' | 'differences' | 'guard'>;
}

/** One grant, with all that is known of it. */
export interface GrantCase extends GrantMentions {
  entry: Entry | undefined;
  /** The live grant under this key. */
  present: Grant | undefined;
  /** It is live, if perhaps under another spelling. */
  isLive: boolean;
  /** The merge rule adds it, and no other spelling stands for it. */
  isMissing: boolean;
  /** What the merge rule takes away for it: itself, its other spellings, and what deleted members left of it. */
  remove: Grant[];
  /** What would go with it, but may be the spelling of an alias that a block has stopped. */
  contested: Grant[];
  /** What deleted members left of it, after it was declared and before. */
  remnants: Grant[];
  foreignRemnants: string[];
}

/** What an entry learns with no write. */
export type EntryEvent =
  | {
      type: 'declared';
      owners: string[];
      expiresAt: number | undefined;
      reason: string | undefined;
      abandonedIn: string | undefined;
      records: TargetEvent[];
    }
  | { type: 'adopted'; entry: Entry; why: Cause }
  | { type: 'confirmed'; grant: Grant; address: Json | undefined }
  | { type: 'not kept'; kept: string }
  | { type: 'fought'; record: TargetEvent }
  | { type: 'abandoned'; why: Cause }
  /** It is withdrawn, and a read that can be trusted lacks it. Its entry goes, unless it `isKept` as revoked. */
  | { type: 'absent'; isKept: boolean };

export interface Learned {
  type: 'learned';
  at: number;
  hasEtag: boolean;
  live: Grant[] | undefined;
  reviewed: Pick<Reviewed, 'review' | 'history'>;
  decisions: Decisions;
}

export type GrantState =
  /** As its claims want it. */
  | { is: 'satisfied' }
  /** Only a read can tell. */
  | { is: 'unknown' }
  | { is: 'obstructed'; outcome: Outcome; lasting?: TargetEvent | undefined }
  /** A `removal` has yet to pass the gate. A block's has none. `confirm` holds the guards that a person has waived. */
  | { is: 'changing'; change: Change; removal?: Removal | undefined; confirm?: Guard[] | undefined };

export interface GrantDecision {
  state: GrantState;
  events?: EntryEvent[];
  /** Why a finding stays, although a person asked for its like to go. */
  spared?: string | undefined;
  wakeAt?: number | undefined;
}

/** By the grant's key. */
export type Decisions = Map<string, GrantDecision>;

export const SATISFIED: GrantDecision = { state: { is: 'satisfied' } };
export const UNKNOWN: GrantDecision = { state: { is: 'unknown' } };

export function obstructed(outcome: Outcome, wakeAt?: number, lasting?: TargetEvent): GrantDecision {
  return { state: { is: 'obstructed', outcome, lasting }, wakeAt };
}

export function held(facts: GrantFacts, outcome: Outcome): GrantDecision {
  return obstructed(outcome, heldUntil(facts, outcome));
}

export function changesIn(decisions: Decisions): Extract<GrantState, { is: 'changing' }>[] {
  return [...decisions.values()].flatMap(({ state }) => (state.is === 'changing' ? state : []));
}

export function removedBy(changes: readonly Change[]): Set<string> {
  return new Set(changes.flatMap(({ remove }) => remove.map(({ key }) => key)));
}

/** The live grants, or undefined if they are not known. A target that is missing holds none. */
export function liveGrants({ observation }: Pick<GrantFacts, 'observation'>): Grant[] | undefined {
  if ('live' in observation) return observation.live.grants;
  return observation.is === 'failed' && observation.error.failure === 'missing' ? [] : undefined;
}
