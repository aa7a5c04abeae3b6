import { compareText, groupBy, listSome } from '../../shared/collections.js';
import { describeChange } from '../../shared/engine/contracts/changes.js';
import { describeGrant } from '../../shared/engine/contracts/grant.js';
import type { HistoryRecord } from '../../shared/operations/history.js';
import type { PlannedChange, PlannedTarget } from '../../shared/operations/plan.js';
import type { Changes } from '../../shared/operations/results.js';
import { differenceLines } from './review.js';
import type { Line, Style } from './terminal.js';

type Sign = '+' | '-' | '~' | '=' | '!';
type Tense = 'planned' | 'done';

/** `verb` is for an object, and `remark` follows a grant or an object. */
const WORDING: Partial<Record<PlannedChange['action'], { sign: Sign; verb?: string; remark?: string }>> = {
  granted: { sign: '+' },
  revoked: { sign: '-' },
  created: { sign: '+', verb: 'create' },
  updated: { sign: '~', verb: 'update' },
  deleted: { sign: '-', verb: 'delete' },
  repaired: { sign: '+', verb: 'repair', remark: 'drift' },
  adopted: { sign: '=', verb: 'adopt', remark: 'already there, and managed from now on' },
  configured: { sign: '=', verb: 'configure', remark: 'settings changed' },
  appeared: { sign: '!', remark: 'undeclared, and new' },
  disappeared: { sign: '=', remark: 'undeclared, and gone' },
  abandoned: { sign: '=', verb: 'release', remark: 'left in place, and no longer managed' },
};
const OBSERVED: Record<NonNullable<PlannedChange['would']>, Sign> = {
  grant: '+',
  create: '+',
  revoke: '-',
  delete: '-',
  update: '~',
};
const STYLES: Record<Sign, Style> = { '+': 'green', '-': 'red', '~': 'yellow', '=': 'dim', '!': 'yellow' };

function signOf({ action, would }: PlannedChange): Sign {
  return would ? OBSERVED[would] : (WORDING[action]?.sign ?? '!');
}

function subjectOf({ action, would, grant }: PlannedChange, target: string | undefined): string {
  if (!grant)
    return WORDING[action]?.verb ?? would ?? (action === 'granted' ? 'grants that are not known yet' : action);
  // An AWS principal is its own target, which the heading names.
  return describeGrant({ ...grant, member: grant.member?.toLowerCase() === target ? undefined : grant.member });
}

/** The change has a line-by-line diff, which makes the document's old and new texts redundant. */
function hasItems({ differences = [] }: PlannedChange): boolean {
  return differences.some(({ added }) => added);
}

function remarksOn(change: PlannedChange & Pick<HistoryRecord, 'actor'>): string {
  const { action, would, grant, cause, message, deferred, severity, actor } = change;
  const remarks = [
    WORDING[action]?.remark,
    !WORDING[action] && !would && grant && action,
    severity && actor && `added by ${actor}`,
    !change.risk && severity,
    would && (change.undeclared ? 'left in place' : 'only observed, not written'),
    (cause === 'expiry' || cause === 'block') && cause,
    deferred && 'after the objects that it needs',
    !(grant && hasItems(change)) && message,
  ].filter(Boolean);
  return remarks.length > 0 ? ` (${remarks.join('; ')})` : '';
}

function preexistingWarning({ cause }: PlannedChange, tense: Tense): Line {
  const mayKeep = tense === 'planned' && cause !== 'block' && cause !== 'expiry';
  const advice = mayKeep ? ' To keep it, first apply it with holdfast/deletion-policy: abandon.' : '';
  return { text: `! That grant was there before it was declared, so others may rely on it.${advice}`, style: 'yellow' };
}

function changeLines(change: PlannedChange, target: string | undefined, tense: Tense): Line[] {
  const { grant, resources, preexisting } = change;
  const sign = signOf(change);
  const owners = resources.length > 0 ? `  [${listSome(resources)}]` : '';
  const lines: Line[] = [
    { text: `${sign} ${subjectOf(change, target)}${remarksOn(change)}${owners}`, style: STYLES[sign] },
  ];
  if (grant?.condition)
    lines.push({ text: `    if ${grant.condition.expression.trim().replace(/\s*\n\s*/g, ' ')}`, style: 'dim' });
  if (grant?.summary && !hasItems(change)) lines.push({ text: `    ${grant.summary}`, style: 'dim' });
  lines.push(...differenceLines(change.differences));
  if (change.risk) lines.push({ text: `! high: ${change.risk}`, style: 'red' });
  if (preexisting && sign === '-' && !change.undeclared) lines.push(preexistingWarning(change, tense));
  return lines;
}

/** A diff: each target's heading, its changes, and a blank line. */
export function diffLines(targets: readonly PlannedTarget[], tense: Tense): Line[] {
  return targets.flatMap(({ type, name, changes }): Line[] => [
    { text: `${name ?? 'a target that does not exist yet'} (${type})`, style: 'bold' },
    ...changes.flatMap((change) => changeLines(change, name, tense)),
    '',
  ]);
}

/** What a command did in the cloud. Refusals are left to the resources' own messages. */
export function doneLines({ changes, moreChanges }: Changes): Line[] {
  const done = changes.filter(({ action }) => action !== 'refused');
  const targets = [...groupBy(done, ({ target }) => `${target?.name} ${target?.type}`)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, own]) => ({ type: own[0]?.target?.type ?? '', name: own[0]?.target?.name, changes: own }));
  return [...diffLines(targets, 'done'), ...(moreChanges ? ['There is more: see holdfast history.', ''] : [])];
}

/** Such as `2 to add, 1 to remove`. Empty where the cloud stays as it is. */
export function tally(changes: readonly PlannedChange[], tense: Tense): string {
  const words = { planned: ['to add', 'to change', 'to remove'], done: ['added', 'changed', 'removed'] }[tense];
  const written = changes.filter(({ would }) => !would);
  const left = changes.filter(({ would, undeclared }) => would && undeclared);
  const counts = [
    ...['+', '~', '-'].map((sign, index) => [written.filter((change) => signOf(change) === sign).length, words[index]]),
    [changes.length - written.length - left.length, 'only observed'],
    [left.length, 'undeclared and left in place'],
  ];
  return counts.flatMap(([amount, word]) => (amount ? [`${amount} ${word}`] : [])).join(', ');
}

export function cloudSummary({ changes, moreChanges }: Changes): string {
  const counts = tally(changes, 'done');
  return counts ? `In the cloud: ${moreChanges ? 'at least ' : ''}${counts}.` : 'No changes in the cloud.';
}

export const HISTORY_HEADER = [
  'TIME',
  'ACTION',
  'CAUSE',
  'TARGET',
  'GRANT',
  'ACTOR',
  'RESOURCES',
  'MESSAGE',
  'REASON',
  'REF',
];

export function historyRow(record: HistoryRecord): (string | undefined)[] {
  const { time, action, would, cause, target, grant, actor, resources, message, reason, ref } = record;
  const what = would ? `would ${would}` : action;
  const changed = record.differences?.map((each) => describeChange(each).join(' ')).join('; ');
  const why = [changed ?? message, reason === message ? undefined : reason, ref];
  return [time, what, cause, target?.name, grant && describeGrant(grant), actor, listSome(resources), ...why];
}
