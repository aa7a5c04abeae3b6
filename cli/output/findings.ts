import { groupBy } from '../../shared/collections.js';
import { describeGrant } from '../../shared/engine/contracts/grant.js';
import type { FindingDetails, FindingView } from '../../shared/operations/findings.js';
import type { UnreadTarget } from '../../shared/operations/unread.js';
import { firstOf, type Line, section } from './terminal.js';
import { count } from './text.js';

const GAPS_SHOWN = 20;

/** Such as `high, new since …, added by …: it can set policies`. */
export function describeFinding({ severity, preexisting, since, addedBy, why, accepted }: FindingDetails): string {
  const age = preexisting ? 'pre-existing' : `new since ${since}`;
  const known = accepted && `accepted${accepted.until ? ` until ${accepted.until}` : ''} (${accepted.reason})`;
  return `${[severity, age, addedBy && `added by ${addedBy}`, known].filter(Boolean).join(', ')}: ${why}`;
}

export function findingLines(findings: readonly FindingView[]): Line[] {
  const byTarget = groupBy(findings, ({ target }) => `${target.name} (${target.type})`);
  return [...byTarget].flatMap(([heading, own]): Line[] => [
    { text: heading, style: 'bold' },
    ...own.flatMap((each): Line[] => {
      const isUrgent = each.severity === 'high' && !each.preexisting && !each.accepted;
      const details = [each.grant.summary, each.obstacle].filter((line) => line !== undefined);
      return [
        `  ${describeGrant(each.grant)}`,
        { text: `      ${describeFinding(each)}`, style: isUrgent ? 'red' : 'dim' },
        ...details.map((line) => `      ${line}`),
      ];
    }),
  ]);
}

export function findingsSummary(findings: readonly FindingDetails[]): string {
  if (findings.length === 0) return 'No findings.';
  const amounts = {
    new: findings.filter(({ preexisting, accepted }) => !preexisting && !accepted),
    high: findings.filter(({ severity }) => severity === 'high'),
    accepted: findings.filter(({ accepted }) => accepted),
  };
  const parts = Object.entries(amounts).map(([word, some]) => `${some.length} ${word}`);
  return `${count(findings.length, 'finding')}: ${parts.join(', ')}.`;
}

export function notCoveredLines(gaps: readonly UnreadTarget[]): Line[] {
  const describe = ({ target, type, cause }: UnreadTarget): string => `${target} (${type}): ${cause}`;
  return section(
    'Not covered',
    firstOf(gaps, GAPS_SHOWN, (some) => some.map(describe)),
  );
}
