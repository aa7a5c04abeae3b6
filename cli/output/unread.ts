import type { UnreadTarget } from '../../shared/operations/unread.js';
import { firstOf, type Line, paragraph } from './terminal.js';

const SHOWN = 20;

/** One line for each target that a command did not see, and then a blank one. */
export function unreadLines(targets: readonly UnreadTarget[]): Line[] {
  const lineOf = ({ target, type, cause }: UnreadTarget): Line => ({
    text: `not read: ${target} (${type}): ${cause}`,
    style: 'red',
  });
  return paragraph(firstOf(targets, SHOWN, (some) => some.map(lineOf)));
}
