import { type Manifest, PROJECT } from './manifests.js';
import type { Event } from './workload.js';

// The checker's own reading of the events. It shares no code with the product.

/** Grants and objects, each as a few words (`rule wall-1 100`, `object robot-1`), with its content or spelling. */
export type Facts = Map<string, string>;

/** A fact that a manifest asks for. */
export interface Wish {
  key: string;
  content?: string;
  /** The manifests that it refers to by name. */
  refs: string[];
  /** It holds only while its ProviderConfig, the first of `refs`, leads to this account. */
  account?: string;
}

/** What one event says of one manifest. */
export interface Version {
  name: string;
  time: number;
  /** Undefined for a delete. */
  text: string | undefined;
  wishes: Wish[];
  /** Where a ProviderConfig leads. */
  account?: string;
  abandons: boolean;
  replaces: boolean;
  /** It is stored once all of these are. */
  carriers: Message[];
  batch: Message[];
  /** It was stored before anything newer had arrived. */
  wasInForce?: boolean;
  /** Its references are known to have resolved, so it keeps its grants even if they stop. */
  anchored?: boolean;
}

/** Between a message's first delivery and its acknowledgement, it may or may not be stored. */
export interface Message {
  state: 'sent' | 'arrived' | 'stored';
}

/** Marks the second AWS account, and is added to the names of its principals. */
export const ELSEWHERE = '-elsewhere';

type Ref = { name?: string; external?: string };

/** A grant's key, for the entry that its deleted member left too. */
export const grantOf = (key: string) => key.replace(/ deleted-\d+$/, '');
export const isLink = (key: string) => key.startsWith('link ');
export const isObject = (key: string) => key.startsWith('object ');
/** What all associations on one folder, or all attachments on one principal, have in common. */
export const nodeOf = (key: string): string => key.slice(0, key.lastIndexOf(' ') + 1);
export const objectsIn = (key: string): string[] => key.match(/\b(robot|role|reports|wall|team)-\d\b/g) ?? [];

function wish(words: (string | Ref)[], content?: string): Wish {
  const refs = words.flatMap((word) => (typeof word === 'string' ? [] : (word.name ?? [])));
  // An object's or a pointer's manifest is named after it, with a digit added.
  const key = words.map((word) => (typeof word === 'string' ? word : (word.name?.slice(0, -2) ?? ''))).join(' ');
  return { key, content, refs };
}

function wishesOf({ kind, metadata, spec }: Manifest): Wish[] {
  const orElse = (ref: Ref | undefined, literal: string) => (ref?.name ? ref : literal);
  switch (kind) {
    case 'IAMPolicyMember':
    case 'IAMPartialPolicy':
      return (spec.bindings ?? [{ ...spec, members: [spec] }]).flatMap(({ role, condition, members }: typeof spec) =>
        members.map(({ member = '', memberFrom }: typeof spec) => {
          const who = orElse(memberFrom?.serviceAccountRef, member.replace(/^\w+:|@.*$/g, '').toLowerCase());
          return wish(['binding', orElse(spec.resourceRef, PROJECT.id), role, condition?.title ?? 'always', who]);
        }),
      );
    case 'UserPolicyAttachment':
    case 'RolePolicyAttachment': {
      const { userName, roleName, roleNameRef, policyArn, policyArnRef } = spec.forProvider;
      const principal = roleNameRef ?? (userName ?? roleName).toLowerCase();
      const policy = policyArnRef ?? policyArn.split('/').at(-1);
      if (!spec.providerConfigRef) return [wish(['attachment', principal, policy])];
      const refs = [spec.providerConfigRef.name];
      return ['', ELSEWHERE].map((account) => ({ key: `attachment ${principal}${account} ${policy}`, refs, account }));
    }
    case 'ComputeFirewallPolicyRule':
      return [wish(['rule', orElse(spec.firewallPolicyRef, 'wall-0'), String(spec.priority)], spec.action)];
    case 'ComputeFirewallPolicyAssociation':
      return [wish(['link', orElse(spec.attachmentTargetRef, 'team-0'), orElse(spec.firewallPolicyRef, 'wall-0')])];
    case 'ProviderConfig':
    case 'PubSubTopic':
      return [];
    default:
      return [wish(['object', metadata.name.slice(0, -2)], (spec.forProvider ?? spec).description)];
  }
}

/** Every version of every manifest, and how far each message has got. */
export class Declarations {
  /** By name, the newest first. */
  readonly #versions = new Map<string, Version[]>();
  readonly #messages: Message[] = [];

  /** Takes one message, or the parts of a batch, and returns a handle for each. */
  send(events: readonly Event[], time: number): Message[] {
    const batch = events.map((): Message => ({ state: 'sent' }));
    this.#messages.push(...batch);
    for (const [index, { type, resources }] of events.entries()) {
      for (const manifest of resources.filter(({ spec }) => typeof spec !== 'string')) {
        const { name, annotations = {} } = manifest.metadata;
        this.#add({
          ...{ name, time, batch, carriers: batch.slice(index, index + 1) },
          text: type === 'delete' ? undefined : JSON.stringify(manifest),
          wishes: type === 'delete' ? [] : wishesOf(manifest),
          account: manifest.spec && (manifest.spec.assumeRole ? ELSEWHERE : ''),
          abandons: annotations['holdfast/deletion-policy'] === 'abandon',
          replaces: annotations['holdfast/replace-existing'] === 'true',
        });
      }
    }
    const pruned = events.some(({ prune }) => prune)
      ? [...this.#versions].filter(([, all]) => all[0]?.time !== time)
      : [];
    for (const [name] of pruned) {
      this.#add({ name, time, batch, carriers: batch, text: undefined, wishes: [], abandons: false, replaces: false });
    }
    return batch;
  }

  #add(version: Version): void {
    const earlier = this.#versions.get(version.name) ?? [];
    version.anchored = earlier[0]?.anchored && earlier[0].text === version.text;
    this.#versions.set(version.name, [version, ...earlier]);
  }

  advance(message: Message, state: 'arrived' | 'stored'): void {
    if (message.state === 'stored') return;
    message.state = state;
    for (const versions of this.#versions.values()) {
      const newest = versions.find(({ carriers }) => carriers.every((each) => each.state !== 'sent'));
      if (newest?.carriers.every((each) => each.state === 'stored')) newest.wasInForce = true;
    }
  }

  get allStored(): boolean {
    return this.#messages.every(({ state }) => state === 'stored');
  }

  /** Every version of every manifest that has reached Holdfast, by manifest. */
  arrived(): Version[][] {
    return [...this.#versions.values()].map((all) =>
      all.filter(({ carriers }) => carriers.every(({ state }) => state !== 'sent')),
    );
  }

  /** The manifests that the newest events leave, by name. */
  newest(): Map<string, Version> {
    return new Map([...this.#versions].flatMap(([name, [newest]]) => (newest?.text ? [[name, newest]] : [])));
  }

  /** What a manifest asks for by the newest events. With its ProviderConfig gone, that may be in either account. */
  wishesNow({ wishes }: Version): Wish[] {
    const accountOf = ([config = '']: string[]) => this.#versions.get(config)?.[0]?.account;
    return wishes.filter(({ refs, account }) => account === undefined || account === (accountOf(refs) ?? account));
  }

  /** The keys that are declared whichever of the messages under way are stored by now. */
  surelyDeclared(): Set<string> {
    const open = this.#messages.filter(({ state }) => state === 'arrived');
    let sure: Set<string> | undefined;
    for (let choice = 0; choice < 2 ** open.length && sure?.size !== 0; choice++) {
      const keys = this.#declared(
        (message) => message.state === 'stored' || open.some((one, bit) => one === message && choice & (1 << bit)),
      );
      sure = sure ? new Set([...sure].filter((key) => keys.has(key))) : keys;
    }
    return sure ?? new Set();
  }

  #declared(isStored: (message: Message) => boolean): Set<string> {
    const stored = (name: string) =>
      (this.#versions.get(name) ?? []).filter(({ carriers }) => carriers.every(isStored));
    const wishes = [...this.#versions.keys()].flatMap((name) => {
      const versions = stored(name);
      const [newest] = versions;
      const resolves = ({ refs, account }: Wish) =>
        account === undefined
          ? newest?.anchored || refs.every((ref) => stored(ref)[0]?.text)
          : refs.every((ref) => stored(ref)[0]?.account === account);
      // What a part withdraws stays declared until its batch is complete.
      const complete = versions.find(({ batch }) => batch.every(isStored));
      const held = complete?.wasInForce
        ? complete.wishes.filter(({ refs, account }) => (complete.anchored && account === undefined) || !refs[0])
        : [];
      return [...(newest?.wishes.filter(resolves) ?? []), ...held];
    });
    // An association also declares that its folder is not left bare.
    return new Set(wishes.flatMap(({ key }) => (isLink(key) ? [key, nodeOf(key)] : [key])));
  }
}
