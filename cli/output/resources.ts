import { groupBy } from '../../shared/collections.js';
import { describeIdentity, type Identity, NOT_PRUNED } from '../../shared/manifest/manifest.js';
import type { ResourceResult } from '../../shared/operations/results.js';
import { type Line, paragraph } from './terminal.js';
import { count } from './text.js';

const CHANGE_WORDS: Partial<Record<ResourceResult['change'], string>> = {
  joined: 'joined the set',
  left: 'left the set',
  absent: 'was not stored',
  superseded: 'left as it is: the store holds a newer event for it',
};

/** One line for each resource whose stored form changes. */
export function storeLines(results: readonly ResourceResult[]): Line[] {
  const lines = results
    .filter(({ change }) => change !== 'unchanged')
    .map((result) => {
      const { change, pointer, state } = result;
      const isLeaving = (change === 'deleted' || change === 'pruned') && state !== 'ready';
      const what = CHANGE_WORDS[change] ?? (isLeaving ? 'being deleted' : change);
      return `${describeIdentity(result)} ${what}${pointer ? pointerRemark(result) : ''}`;
    });
  return paragraph(lines);
}

export function notPrunedLines(spared: readonly Identity[] = []): Line[] {
  const lines = spared.map((each): Line => ({ text: `held: ${describeIdentity(each)}`, style: 'yellow' }));
  return lines.length > 0 ? [...lines, `    ${NOT_PRUNED}`, ''] : [];
}

function pointerRemark({ kind }: ResourceResult): string {
  return kind === 'ServiceIdentity'
    ? ' (a pointer: a grant to it makes Google create the service agent, which Holdfast never deletes)'
    : ' (a pointer: only stored, never touched in the cloud)';
}

function withReason({ reason, message }: ResourceResult): string {
  return message.startsWith(reason) ? message : `${reason}: ${message}`;
}

/** Why resources are not ready, and their notes. Those with one message share a line. */
export function troubleLines(results: readonly ResourceResult[]): Line[] {
  const own = results.filter(({ change }) => change !== 'superseded');
  const remarks = [
    ...own.flatMap((result) => result.notes.map((text) => ({ result, label: 'note', text }))),
    ...own
      .filter(({ state }) => state !== 'ready')
      .map((result) => ({ result, label: result.state, text: withReason(result) })),
  ];
  const lines = [...groupBy(remarks, ({ label, text }) => `${label} ${text}`).values()].flatMap((same): Line[] => [
    ...same.map(
      ({ result, label }): Line => ({
        text: `${label}: ${describeIdentity(result)}`,
        style: label === 'stuck' ? 'red' : 'yellow',
      }),
    ),
    `    ${same[0]?.text}`,
  ]);
  return paragraph(lines);
}

/** Such as `3 resources: 2 ready, 1 stuck.` */
export function resourceSummary(results: readonly ResourceResult[]): string {
  const standing = ({ change, state }: ResourceResult): string =>
    change === 'superseded' || (state === 'ready' && ['deleted', 'pruned', 'absent', 'left'].includes(change))
      ? change
      : state;
  const counts = [...groupBy(results, standing)].map(([word, same]) => `${same.length} ${word}`);
  return `${count(results.length, 'resource')}${counts.length > 0 ? `: ${counts.join(', ')}` : ''}.`;
}
