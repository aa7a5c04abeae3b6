import { groupBy, listSome } from '../../shared/collections.js';
import { describeChange, type FieldChange } from '../../shared/engine/contracts/changes.js';
import { describeGrant } from '../../shared/engine/contracts/grant.js';
import { describeIdentity } from '../../shared/manifest/manifest.js';
import type { Plan } from '../../shared/operations/plan.js';
import { type Line, paragraph } from './terminal.js';
import { count } from './text.js';

/** An item's sign comes first, where a Markdown diff colours it. */
export function differenceLines(differences: readonly FieldChange[] = []): Line[] {
  return differences
    .map(describeChange)
    .flatMap(([heading, ...items]): Line[] => [
      `    ${heading}`,
      ...items.map(
        (item): Line => ({ text: `${item[0]}    ${item.slice(1)}`, style: item[0] === '+' ? 'green' : 'red' }),
      ),
    ]);
}

const yellow = (text: string): Line => ({ text, style: 'yellow' });

function subjectOf({ grant, target }: Pick<Plan['settings'][number], 'grant' | 'target'>): string {
  return [grant && describeGrant(grant), target?.name].filter(Boolean).join(' on ');
}

/** The warnings, the settings, and what is held or skipped, each followed by a blank line. */
export function reviewLines({ warnings, settings, held, skipped }: Plan): Line[] {
  const sections: Line[][] = [
    warnings.flatMap(({ resources, message }) => [yellow(`warning: ${listSome(resources)}`), `    ${message}`]),
    settings.flatMap((each) => [
      yellow(`settings: ${listSome(each.resources)}${each.grant ? ` (${subjectOf(each)})` : ''}`),
      ...differenceLines(each.differences),
    ]),
    [...groupBy(held, ({ message }) => message)].flatMap(([message, same]) => [
      ...same.map((each) => yellow(`held: the removal of ${subjectOf(each)}  [${listSome(each.resources)}]`)),
      `    ${message}`,
    ]),
    skipped.map((each) => yellow(`skipped: ${describeIdentity(each)}, whose access Holdfast does not enforce`)),
  ];
  return sections.flatMap(paragraph);
}

/** Holds no text from a manifest or a cloud. */
export function reviewSummary({ targets, warnings, settings, held, skipped }: Plan): string[] {
  const amounts: [number, string, string][] = [
    [
      targets.flatMap(({ changes }) => changes).filter(({ risk }) => risk).length,
      'high-risk change',
      'high-risk changes',
    ],
    [
      settings.filter(({ differences }) => differences.some(({ from }) => from)).length,
      'change of settings',
      'changes of settings',
    ],
    [warnings.length, 'warning', 'warnings'],
    [held.length, 'held withdrawal', 'held withdrawals'],
    [skipped.length, 'skipped access document', 'skipped access documents'],
  ];
  const parts = amounts.flatMap(([amount, one, many]) => (amount > 0 ? count(amount, one, many) : []));
  return parts.length > 0 ? [`To review: ${parts.join(', ')}.`] : [];
}
