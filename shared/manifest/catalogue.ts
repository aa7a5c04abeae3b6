import type { z } from 'zod';
import { type JsonObject, valueAt } from '../json.js';
import type { Diagnostic } from './diagnostics.js';
import type { Manifest } from './manifest.js';

export interface GroupKind {
  group: string;
  kind: string;
}

/** What it takes to validate a manifest of one kind. */
export interface KindSchema<Spec = unknown> extends GroupKind {
  /** The first is the one that examples and exports use. */
  versions: string[];
  /** Lower case, the plural first, then any short names. */
  names: string[];
  namespaced: boolean;
  class: 'grant' | 'object' | 'pointer';
  /** The first release skipped it, so another controller may still own it. It is read only where `--kinds` names it. */
  optIn?: boolean;
  /**
   * An opt-in pointer is also read whenever a grant or an object of an API group below this one is. Skipping a
   * ProviderConfig would send their calls to Holdfast's own account.
   */
  readWith?: string;
  /** The same, for one field of a pointer's `spec` that declares access. While it is not read, it is dropped. */
  optInField?: string;
  /** In place of `annotations`, for a manifest that has that field. */
  optInAnnotations?: z.ZodObject;
  /**
   * Validates `spec`, which is `{}` when left out. The result is what is stored, so it is JSON and parses to itself.
   * Grants and objects refuse unknown fields; pointers drop all that they do not use.
   */
  spec: z.ZodType<Spec>;
  /** Validates upstream's annotations, on deletes too. It must name all that are read, and let others pass. */
  annotations?: z.ZodObject;
  /** The values of `holdfast/exclusive` that it takes. */
  exclusive?: ('roles' | 'target')[];
  /** The part of `spec` that a delete may carry. */
  deletionSpec?: z.ZodType;
  /** The part of an exported `status` that is kept for `resolve`. */
  inheritedStatus?: z.ZodType<JsonObject>;
  /** Rules that span the spec and the metadata, and warnings. */
  check?(manifest: Manifest<Spec>): Diagnostic[];
}

/** A pointer that has its kind's opt-in field declares grants too. */
export function classOf(kind: KindSchema, spec: unknown): KindSchema['class'] {
  return kind.optInField && valueAt(spec, [kind.optInField]) ? 'grant' : kind.class;
}

/** Real kinds that Holdfast skips. They are never taken for misspellings. */
export interface UnhandledKinds {
  /** An API group, or a pattern for several. */
  group: string | RegExp;
  kind: string | RegExp;
  /**
   * Whether they declare access, which gets a warning for each document. That is the default. A path in `spec` says
   * that only this field does, and may also be given for a pointer.
   */
  access?: boolean | string[];
}

/** The kinds that validation knows. */
export interface Catalogue<Kind extends KindSchema = KindSchema> {
  readonly kinds: readonly Kind[];
  readonly unhandledKinds: readonly UnhandledKinds[];
  /** The opt-in kinds that are skipped, or whose opt-in field is. Without it, all are read. */
  readonly unread?: ReadonlySet<KindSchema> | undefined;
  find(name: GroupKind): Kind | undefined;
}
