import { z } from 'zod';
import type { Reference, ResolveContext } from '../../../engine/contracts/kind.js';
import { Unresolved } from '../../../engine/contracts/outcome.js';
import { type JsonObject, valueAt } from '../../../json.js';
import { annotation, groupOf, identityOf, type Manifest, resourceKey } from '../../../manifest/manifest.js';
import { outputOf } from '../../config-connector/references.js';
import { apiGroup, dialectOf } from '../../crossplane/dialect.js';
import { EXTERNAL_NAME, externalName } from '../../crossplane/managed.js';
import { atCreation, type Parameters } from '../../crossplane/parameters.js';
import { fieldOf, follow, type Pin, pinSchema } from '../../crossplane/reference.js';
import type { Placed } from '../claims.js';
import {
  fill,
  idPlaceholderOf,
  matchPath,
  type Name,
  type Parts,
  parseName,
  pathOf,
  placeholdersOf,
} from '../names.js';
import { invalid, References } from '../references.js';
import type { Row } from '../table.js';
import { type Config, findConfig } from './provider-config.js';
import { keyOf, type NameField, type Naming, WHOLE_NAME_POINTERS } from './table.js';

export type Upbound = Manifest<Parameters>;

const memoSchema = z.object({ pins: z.record(z.string(), pinSchema) });

/** A whole name, a name's first parts (`projects/p`), or the values up to `part` with leading ones left out (`us/x`). */
function partsIn(text: string, row: Row, part: string): Parts {
  const whole = parseName(row.kind, text.replace(/^b\//, 'buckets/'));
  if (whole?.row === row) return whole.parts;
  const template = row.template.split('/');
  const start = template.slice(0, template.indexOf(`{${part}}`) + 1);
  const values = text.split('/');
  const isPath = values.length > 1 && values[0] === start[0];
  const leading = isPath && matchPath({ ...row, template: start.join('/') }, text);
  if (leading) return leading.parts;
  const placeholders = placeholdersOf(row).slice(0, placeholdersOf(row).indexOf(part) + 1);
  if (isPath || part === 'repository' || values.length > placeholders.length) return { [part]: text };
  return Object.fromEntries(
    placeholders.slice(-values.length).map((placeholder, index) => [placeholder, values[index]]),
  );
}

/** Reads the names in one Upbound manifest, and gathers what they depend on. */
export class Translation {
  readonly references: References;
  /** The manifest's own references, as text. */
  readonly #slots: string[] = [];
  readonly #pins: Record<string, Pin> = {};

  private constructor(
    readonly manifest: Upbound,
    readonly context: ResolveContext,
    readonly config: Config,
  ) {
    this.references = new References(context);
    this.references.uses.add(config.key);
  }

  static async of(manifest: Upbound, context: ResolveContext): Promise<Translation> {
    return new Translation(manifest, context, await findConfig(manifest, context));
  }

  get slot(): string {
    return this.#slots.join(' ');
  }

  /** The manifests that its selectors chose. */
  get memo(): JsonObject {
    return { pins: this.#pins };
  }

  /** What the manifest names. With `named`, its external name is the resource's own id. */
  async name(naming: Naming, named = false): Promise<Name | Unresolved> {
    const name = await this.#nameIn(
      this.manifest,
      naming,
      this.config.project,
      named ? externalName(this.manifest).text : undefined,
    );
    return this.config.problem ?? name;
  }

  /** Calls on the target are made as the config says. */
  connected(placed: Placed): Placed {
    const { target } = placed;
    const { actAs } = this.config;
    if (target instanceof Unresolved || !actAs) return placed;
    return { ...placed, target: { ...target, address: { ...(target.address as JsonObject), actAs } } };
  }

  async #nameIn(
    owner: Upbound,
    naming: Naming,
    project: string | undefined,
    id: string | undefined,
  ): Promise<Name | Unresolved> {
    const { row, fields } = naming;
    const parts: Parts = { project, projectOrDash: '-' };
    const given = [];
    for (const field of fields) given.push(await this.#partsOf(owner, row, field));
    const unresolved = given.find((each) => each instanceof Unresolved);
    if (unresolved) return unresolved;
    Object.assign(parts, ...given, id === undefined ? {} : partsIn(id, row, idPlaceholderOf(row) ?? ''));
    return fill(row, parts) ?? invalid(owner, explain(naming, parts));
  }

  async #partsOf(owner: Upbound, row: Row, { name, part, referent, alias }: NameField): Promise<Parts | Unresolved> {
    const [service = '', kind = ''] = referent?.split('/') ?? [];
    const group = apiGroup(`${service}.gcp`, dialectOf(groupOf(owner.apiVersion)));
    const field = fieldOf(owner.spec, alias && atCreation(owner.spec)[alias] ? alias : name, { group, kind });
    const key = `${resourceKey(identityOf(owner))} ${name}`;
    const earlier = memoSchema.safeParse(this.context.memo).data?.pins[key];
    const { slot, found, pin } = await follow(field, owner, earlier, this.context);
    if (owner === this.manifest) this.#slots.push(slot);
    if (pin) this.#pins[key] = pin;
    if (pin?.note) this.references.notes.add(pin.note);
    if (typeof found === 'string') return found ? partsIn(found, row, part) : {};
    return found instanceof Unresolved ? found : this.#partsOfReferent(found, referent ?? '', row, part);
  }

  async #partsOfReferent(found: Reference, referent: string, row: Row, part: string): Promise<Parts | Unresolved> {
    // Its kind's schema has both sections.
    const manifest = found.manifest as Upbound;
    const made = outputOf(found, 'name');
    if (made) return partsIn(made, row, part);
    const naming = WHOLE_NAME_POINTERS.find((each) => keyOf(each) === referent);
    if (!naming) return partsIn(externalName(manifest).text, row, part);
    const config = await findConfig(manifest, this.context);
    const isContainer = naming.service === 'cloudplatform';
    const id = isContainer ? containerId(manifest) : externalName(manifest).text;
    const name = await this.#nameIn(manifest, naming, isContainer ? undefined : config.project, id);
    return name instanceof Unresolved ? name : name.parts;
  }
}

/** A project's or a folder's id is never its manifest's name. */
function containerId(manifest: Manifest): string | undefined {
  const exported = valueAt(manifest.status, ['atProvider', 'id']);
  return annotation(manifest, EXTERNAL_NAME) || (typeof exported === 'string' ? exported : undefined);
}

function explain({ row, fields }: Naming, parts: Parts): string {
  const form = row.template.replace('projectOrDash', 'project').replace('pubsubId', 'name');
  const lacking = placeholdersOf(row).find((placeholder) => !parts[placeholder]);
  if (!lacking) return `names ${JSON.stringify(pathOf({ row, parts }))}, which does not fit ${form}; correct it`;
  const field = fields.find(({ part }) => part === lacking);
  const where = field ? `spec.forProvider.${field.name}` : undefined;
  if (lacking === 'project' && row.kind !== 'Project')
    return `has no project; give ${where ?? `the whole name, ${form}`}, or apply a ProviderConfig with its projectID`;
  if (where || lacking !== idPlaceholderOf(row))
    return `does not make a name like ${form}; give ${where ?? 'the whole name'}`;
  return `has an id that Google made; give it in the annotation ${EXTERNAL_NAME}, as in ${form}`;
}
