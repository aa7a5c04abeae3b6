import { hash } from 'node:crypto';
import stringify from 'fast-json-stable-stringify';

export type Json = string | number | boolean | null | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  return path.reduce<unknown>(
    (parent, step) => (parent as Record<string | number, unknown> | undefined)?.[step],
    value,
  );
}

/** A short fingerprint that ignores the order of keys. */
export function digest(value: unknown): string {
  return hash('sha256', stringify(value ?? null), 'base64url').slice(0, 22);
}

export function sameJson(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  // The native writer is far faster, and the order of keys does not change the length.
  const [one, other] = [JSON.stringify(left ?? null), JSON.stringify(right ?? null)];
  return one === other || (one?.length === other?.length && stringify(left) === stringify(right));
}

/** Undefined for what is not JSON. The parser's own message is dropped, since it quotes the text. */
export function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
