import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type Decision, type Decisions, decidedIn, decisionsCsv, keyOf, script } from '../commands.js';
import { COLUMNS, STATUS_AND_WHY, StatusChips, withStatus } from '../components/grant-columns.js';
import { Icon } from '../components/icon.js';
import { Chips, Heading, NoMatch } from '../components/parts.js';
import { type Column, Table, useSorted } from '../components/table.js';
import { usePage } from '../context.js';
import type { Row } from '../estate.js';
import { useStored } from '../stored.js';
import { count, number } from '../words.js';
import { NoGrants } from './grants.js';

const CHOICES = [
  ['keep', 'Keep'],
  ['remove', 'Remove'],
] as const;
const FACTS = [COLUMNS.member, COLUMNS.role, COLUMNS.resource, STATUS_AND_WHY, COLUMNS.since];
/** The most grants that one click may keep, since nobody has really reviewed more. */
const MOST_AT_ONCE = 500;

function parseDecisions(stored: unknown): Decisions {
  const entries = Object.entries(stored ?? {}).filter(([key]) => Array.isArray(JSON.parse(key)));
  return Object.fromEntries(
    entries.map(([key, { choice, note, at }]): [string, Decision] => [
      key,
      { choice: CHOICES.find(([each]) => each === choice)?.[0], note: String(note ?? ''), at: String(at) },
    ]),
  );
}

function download(name: string, type: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Decide({
  row,
  decision,
  decide,
}: {
  row: Row;
  decision: Decision | undefined;
  decide(change: Partial<Decision>): void;
}): VNode {
  const subject = `${row.role.name}${row.member && ` for ${row.member}`} on ${row.target.name}`;
  return (
    <fieldset class="decide" aria-label={subject}>
      {CHOICES.map(([choice, label]) => (
        <button
          type="button"
          key={choice}
          class={choice}
          aria-pressed={decision?.choice === choice}
          onClick={() => decide({ choice: decision?.choice === choice ? undefined : choice })}
        >
          <Icon name={choice === 'keep' ? 'check' : 'close'} /> {label}
        </button>
      ))}
      <input
        type="text"
        aria-label="Note"
        placeholder="Note"
        maxLength={400}
        value={decision?.note ?? ''}
        onInput={({ currentTarget }) => decide({ note: currentTarget.value })}
      />
    </fieldset>
  );
}

export function Review(): VNode {
  const { estate, route } = usePage();
  const { q = '', status, decision: wanted } = route;
  const [decisions, setDecisions] = useStored(`holdfast review of ${estate.data.source}`, parseDecisions);
  const decided = useMemo(() => decidedIn(estate, decisions), [estate, decisions]);
  const choices = new Map(decided.flatMap(({ row, choice }) => (choice ? [[row, choice]] : [])));
  const ordered = useSorted(estate.byUrgency, FACTS);
  const found = useMemo(() => estate.search(ordered, q), [estate, ordered, q]);
  const ofStatus = useMemo(() => withStatus(found, status), [found, status]);
  const choiceOf = (row: Row): string => choices.get(row) ?? 'undecided';
  // A row stays in the list once it is decided, so that its note can still be written.
  const shown = useMemo(
    () => (wanted ? ofStatus.filter((row) => choiceOf(row) === wanted) : ofStatus),
    [ofStatus, wanted],
  );
  const decide = (rows: readonly Row[], change: Partial<Decision>): void => {
    const at = new Date().toISOString();
    setDecisions({
      ...decisions,
      ...Object.fromEntries(rows.map(keyOf).map((key) => [key, { ...decisions[key], ...change, at }])),
    });
  };
  const startOver = (): void => {
    if (confirm('Forget every decision and note? Download them first if you need them.')) setDecisions({});
  };
  const columns: Column<Row>[] = [
    ...FACTS,
    {
      id: 'decision',
      title: 'Decision',
      cell: (row) => <Decide row={row} decision={decisions[keyOf(row)]} decide={(change) => decide([row], change)} />,
    },
  ];
  const options = [['undecided', 'Undecided'], ...CHOICES].map(([value, label]) => ({
    value,
    label,
    amount: ofStatus.filter((row) => choiceOf(row) === value).length,
  }));
  const undecided = shown.filter((row) => !choices.has(row));
  const name = `access-review-${estate.data.at.slice(0, 10)}`;
  const actions = (
    <>
      <button
        type="button"
        disabled={!decided[0]}
        onClick={() => download(`${name}.csv`, 'text/csv', decisionsCsv(estate, decided))}
      >
        <Icon name="download" /> Download decisions
      </button>
      <button
        type="button"
        class="primary"
        disabled={choices.size === 0}
        onClick={() => download(`${name}.sh`, 'application/x-sh', script(estate, decided))}
      >
        <Icon name="download" /> Download commands
      </button>
    </>
  );
  const list = shown[0] ? (
    <Table label="Grants to review" columns={columns} items={shown} keyOf={keyOf} />
  ) : (
    <NoMatch what="grants" />
  );
  return (
    <>
      <Heading title="Review access" actions={actions}>
        Your marks stay in this browser. Nothing changes until you download the commands and run them.
      </Heading>
      <div class="card progress">
        <progress max={estate.rows.length || 1} value={choices.size} aria-label="Grants decided" />
        <output>
          {number(choices.size)} of {count(estate.rows.length, 'grant')} decided
        </output>
        {(q || status) && undecided[0] && undecided.length <= MOST_AT_ONCE && (
          <button type="button" onClick={() => decide(undecided, { choice: 'keep' })}>
            Keep the {number(undecided.length)} undecided that match
          </button>
        )}
        <button type="button" class="quiet" disabled={!Object.keys(decisions)[0]} onClick={startOver}>
          Start over
        </button>
      </div>
      <div class="card">
        <div class="toolbar">
          <StatusChips rows={found} />
          <Chips
            label="Decision"
            field="decision"
            options={[{ value: undefined, label: 'Any decision', amount: ofStatus.length }, ...options]}
          />
        </div>
        {estate.rows[0] ? list : <NoGrants />}
      </div>
    </>
  );
}
