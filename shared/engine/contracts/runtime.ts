import pLimit, { type LimitFunction } from 'p-limit';
import type { JsonObject } from '../../json.js';
import type { Cloud } from './driver.js';
import type { Target } from './grant.js';
import type { Guardrails } from './guardrails.js';
import type { Pacer } from './pacer.js';
import type { Queue } from './queue.js';
import type { Registry } from './registry.js';
import type { Store } from './store.js';

export interface Clock {
  now(): number;
  /** Resolves early, without an error, when the signal aborts. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
  /** A signal that aborts after this long, and keeps no process alive. */
  timeout(milliseconds: number): AbortSignal;
}

export type Severity = 'DEBUG' | 'INFO' | 'NOTICE' | 'WARNING' | 'ERROR';

/** `fields.event` is a stable name that log-based metrics filter on. */
export type Log = (severity: Severity, message: string, fields: { event: LogEvent } & JsonObject) => void;

export type LogEvent =
  /** One per pass: family, target, outcome, durationMs, cloudCalls, lagMs. */
  | 'pass'
  /** One per finished sweep. */
  | 'sweep'
  /** One per sweep while any resource is stuck, with their count as `stuck`. */
  | 'stuck'
  /** One per sweep while any finding is new, `high` and not accepted. */
  | 'findings'
  | 'fight'
  | 'intake'
  | 'rejected'
  | 'audit'
  | 'ignored'
  | 'error';

export { type Guardrails, NO_GUARDRAILS } from './guardrails.js';

export interface EngineSettings {
  /** It also sets how long a call may take, and a read may trail a write. One invocation ends within two leases. */
  leaseMs: number;
  historyMs: number;
  /** How long after a write a target gathers further edits, so that a burst of events becomes a few writes. */
  gatherMs: number;
  /** How many routine checks one sweep may enqueue for one API. */
  sweepBudget: number;
  /** The families that are switched on. */
  families: readonly string[];
  /** The members that Holdfast itself acts as. */
  identities: readonly string[];
  guardrails: Guardrails;
  /** The installation has no right to write, so it never enforces. */
  observeOnly?: boolean | undefined;
}

/** Time, randomness and I/O: all that the engine touches. */
export interface Runtime {
  store: Store;
  queue: Queue;
  registry: Registry;
  /** Gives the same cloud on every call. The ingress functions never call it. */
  cloud(family: string): Promise<Cloud>;
  clock: Clock;
  /** Without one, no call waits for its turn, as suits a virtual clock. */
  pacer?: Pacer | undefined;
  /** In [0, 1). */
  random(): number;
  log: Log;
  settings: EngineSettings;
  /** Asks running work to stop waiting and finish. */
  stopping?: AbortSignal | undefined;
  local: LocalState;
}

export interface LocalWorker {
  /** Whether it serves that family, and is passing over that object or is about to. */
  isMaking(family: string, key: string): boolean;
  /** Has it pass over a target whose claims have changed. */
  take(target: Target, isUrgent: boolean): void;
}

/** What the invocations of one process share. */
export interface LocalState {
  /** The resources that are being resolved, by key and version, so that no invocation repeats another's work. */
  resolving: Set<string>;
  /** Resolving's large reads and commits go one at a time, since they would only conflict. */
  oneAtATime: LimitFunction;
  /** By family, while an invocation waits to read the open resources: the keys that go first. */
  waiting: Map<string, string[]>;
  /** The targets that are being passed over, and whether another invocation has asked for one more pass. */
  passing: Map<string, { until: number; isAskedAgain: boolean }>;
  /** The invocations that are under way. */
  workers: Set<LocalWorker>;
  /** By what they occupy, the writes that take turns. */
  turns: Map<string, LimitFunction>;
  /** By kind: the keys of the resources that carried each label when they were last read. */
  labels: Map<string, { until: number; keys: Map<string, string[]> }>;
  /** How many history records it has written. */
  records: number;
}

export function localState(): LocalState {
  return {
    resolving: new Set(),
    oneAtATime: pLimit(1),
    waiting: new Map(),
    passing: new Map(),
    workers: new Set(),
    turns: new Map(),
    labels: new Map(),
    records: 0,
  };
}
