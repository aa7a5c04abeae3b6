import type { VNode } from 'preact';
import { groupBy } from '../../shared/collections.js';
import { UNITS } from '../../shared/duration.js';
import { CHANGE_KINDS, type Change, type ChangeKind, kindOfChange } from '../changes.js';
import { usePage } from '../context.js';
import { hrefOf } from '../route.js';
import { count, day, number } from '../words.js';

const DAY_MS = UNITS.d;
const FEWEST_DAYS = 14;
const KINDS = Object.keys(CHANGE_KINDS) as ChangeKind[];

const dateOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

/** Changes a day, up to the report's moment. Each bar leads to that day's changes. */
export function Chart({ changes, mostDays }: { changes: readonly Change[]; mostDays: number }): VNode {
  const { estate, route } = usePage();
  const end = Date.parse(estate.data.at.slice(0, 10));
  const span = (end - Date.parse(changes.at(-1)?.time.slice(0, 10) ?? dateOf(end))) / DAY_MS + 1;
  const length = Math.min(Math.max(span, FEWEST_DAYS), mostDays);
  const dates = Array.from({ length }, (_, index) => dateOf(end - (length - 1 - index) * DAY_MS));
  const byDate = groupBy(changes, ({ time }) => time.slice(0, 10));
  const most = Math.max(1, ...dates.map((date) => byDate.get(date)?.length ?? 0));
  const filters = route.view === 'changes' ? route : { view: 'changes' as const, at: route.at };
  const bar = (date: string): VNode => {
    const own = byDate.get(date);
    if (!own) return <span key={date} />;
    const byKind = groupBy(own, kindOfChange);
    const label = `${day(date)}: ${count(own.length, 'change')}`;
    const isChosen = route.day === date;
    return (
      <a
        key={date}
        href={hrefOf({ ...filters, day: isChosen ? undefined : date })}
        aria-label={label}
        title={label}
        aria-current={isChosen}
      >
        {KINDS.map(
          (kind) =>
            byKind.has(kind) && (
              <i key={kind} class={kind} style={{ height: `${(100 * (byKind.get(kind)?.length ?? 0)) / most}%` }} />
            ),
        )}
      </a>
    );
  };
  return (
    <figure class="chart" aria-label="Changes a day">
      <span class="scale">{number(most)} a day</span>
      <div class={route.day ? 'bars chosen' : 'bars'}>{dates.map(bar)}</div>
      <div class="axis">
        <span>{day(dates[0] ?? '')}</span>
        <span>{day(dateOf(end))}</span>
      </div>
      <figcaption>
        {KINDS.map((kind) => (
          <span key={kind}>
            <i class={kind} /> {CHANGE_KINDS[kind]}
          </span>
        ))}
      </figcaption>
    </figure>
  );
}
