import { inert } from '../cli/output/text.js';

const NUMBER = new Intl.NumberFormat('en');
const DATE = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', year: 'numeric', timeZone: 'UTC' });

export function number(amount: number): string {
  return NUMBER.format(amount);
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${number(amount)} ${amount === 1 ? noun : plural}`;
}

/** Times are in UTC, so that everybody who is sent the file reads the same. */
export function day(time: string): string {
  return DATE.format(new Date(time));
}

export function moment(time: string): string {
  return `${day(time)}, ${time.slice(11, 16)} UTC`;
}

/** Characters that are invisible, or that turn text around, are spelled out. Line breaks and tabs stay. */
export function visible(text: string): string {
  return text.replace(/[^\n\t]+/g, inert);
}

const KINDS: [RegExp, string][] = [
  [/^all(Authenticated)?Users$|^\*$/, 'Public'],
  [/^deleted:/, 'Deleted'],
  [/^user:/, 'Person'],
  [/^group:/, 'Group'],
  [/^serviceAccount:|\/serviceAccounts\//, 'Service account'],
  [/^domain:/, 'Domain'],
  [/^principal/, 'Federated identity'],
  [/^project(Owner|Editor|Viewer)/, 'Holders of a project role'],
  [/^arn:.*:root$/, 'AWS account'],
  [/^arn:.*:user\//, 'AWS user'],
  [/^arn:.*:group\//, 'AWS group'],
  [/^arn:.*:role\//, 'AWS role'],
  [/^organizations\/[^/]+$/, 'Organization'],
  [/^folders\//, 'Folder'],
  [/^projects\/[^/]+$/, 'Project'],
  [/^projects\/[^/]+\/policy$/, 'Binary Authorization policy'],
  [/^buckets\//, 'Bucket'],
  [/firewallPolicies\//i, 'Firewall policy'],
];

/** What sort of thing a member or a resource is. */
export function kindOf(name: string): string {
  const known = KINDS.find(([pattern]) => pattern.test(name))?.[1];
  const collection = name
    .split('/')
    .at(-2)
    ?.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return (
    known ??
    collection
      ?.replace(/ies$/, 'y')
      .replace(/s$/, '')
      .replace(/^./, (first) => first.toUpperCase()) ??
    'Other'
  );
}

/** Without the part that `kindOf` tells. */
export function shortName(name: string): string {
  return name
    .replace(/^(user|group|serviceAccount|domain):/, '')
    .replace(/^arn:[^:]+:iam::(\d+):root$/, '$1')
    .replace(/^arn:[^:]+:iam::[^:]+:(user|group|role|policy)\//, '');
}

/** What a short name leaves out. */
export function captionOf(name: string): string {
  const account = /^arn:[^:]+:iam::(\d+):(?!root$)/.exec(name)?.[1];
  return account ? `${kindOf(name)} in ${account}` : kindOf(name);
}
