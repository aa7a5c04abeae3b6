import { BYTE_ORDER_MARK, csvLines } from '../cli/output/csv.js';
import { inert } from '../cli/output/text.js';
import { groupBy } from '../shared/collections.js';
import { STANDINGS } from '../shared/operations/report/model.js';
import { commandLine } from '../shared/shell.js';
import type { Estate, Row } from './estate.js';

export interface Decision {
  choice?: 'keep' | 'remove' | undefined;
  note?: string | undefined;
  at: string;
}

/** By `keyOf`. */
export type Decisions = Record<string, Decision>;

/** The same in every report that holds the grant. A rule or an inline policy with other content needs a new decision. */
export function keyOf({ target, role, principal, details: { condition, summary } }: Row): string {
  const terms = [condition?.title, condition?.expression, condition?.description, summary];
  return JSON.stringify([target.type, target.name, role.name, principal, ...terms]);
}

function holderOf({ member, target, details }: Row): string {
  return details.goesByTarget ? target.name : member;
}

export function findingCommand(verb: 'accept' | 'revoke', row: Row, reason: string): string {
  return commandLine(verb, holderOf(row), '--on', row.target.name, '--role', row.role.name, '--reason', reason);
}

export interface Decided extends Decision {
  row: Row;
}

export function decidedIn({ rows }: Estate, decisions: Decisions): Decided[] {
  const keys = Object.keys(decisions);
  // Making a key for each row of a large estate is slow, so the rows are first narrowed to the keys' principals.
  const principals = new Set(keys.map((key) => JSON.parse(key)[3]));
  return rows.flatMap((row) => {
    const decision = principals.has(row.principal) ? decisions[keyOf(row)] : undefined;
    return decision?.choice || decision?.note ? { ...decision, row } : [];
  });
}

export function decisionsCsv({ data }: Estate, decided: readonly Decided[]): string {
  const header = [
    'Decision',
    'Note',
    'Decided at',
    'Target',
    'Target type',
    'Member',
    'Role',
    'Condition',
    'Status',
    'Declared in',
    'Report as of',
  ];
  const rows = decided.map(({ choice, note, at, row: { target, member, role, details } }) => [
    ...[choice ?? 'undecided', note, at, target.name, target.type, member, role.name],
    details.condition && `${details.condition.title}: ${details.condition.expression}`,
    ...[STANDINGS[details.standing], details.resources.join(', '), data.at],
  ]);
  return BYTE_ORDER_MARK + csvLines([header, ...rows]);
}

const comment = (text: string): string => `# ${inert(text)}`;

function describe({ role, member, target, details: { condition } }: Row): string {
  return `${role.name}${member && ` for ${member}`}${condition ? ` if "${condition.title}"` : ''} on ${target.name}`;
}

function reasonOf({ note }: Decision): string {
  return note?.trim() ? `Access review: ${note.trim()}` : 'Access review';
}

/** A shell script that carries out the decisions, and touches nothing that was not decided. */
export function script(estate: Estate, decided: readonly Decided[]): string {
  const choices = new Map(decided.map(({ row, choice }) => [row, choice]));
  const findings = decided.filter(({ row, choice }) => row.details.finding && choice);
  const removals = decided.filter(({ row, choice }) => !row.details.finding && choice === 'remove');
  const parts = {
    'Undeclared grants to remove': findings
      .filter(({ choice }) => choice === 'remove')
      .flatMap((each) => findingLines(estate, each, choices)),
    'Undeclared grants to keep': findings
      .filter(({ choice, row }) => choice === 'keep' && !['accepted', 'built-in'].includes(row.details.standing))
      .flatMap((each) => findingLines(estate, each, choices)),
    'Declared grants to remove. Change your files too, or the next apply grants them again': declaredLines(
      estate,
      removals,
    ),
  };
  const body = Object.entries(parts).flatMap(([title, lines]) =>
    lines[0] ? ['', comment(title), ...new Set(lines)] : [],
  );
  return [
    '#!/bin/sh',
    comment(`Access review of ${estate.data.source}, as of ${estate.data.at}. Read it before you run it.`),
    'status=0',
    ...body.map((line) => (line.startsWith('holdfast') ? `${line} || status=1` : line)),
    '',
    'exit $status',
    '',
  ].join('\n');
}

function findingLines(estate: Estate, decided: Decided, choices: ReadonlyMap<Row, Decision['choice']>): string[] {
  const { row, choice } = decided;
  const { readOnly } = row.details;
  if (choice === 'remove' && readOnly) return [comment(`By hand: ${describe(row)}. ${readOnly}`)];
  const line = findingCommand(choice === 'keep' ? 'accept' : 'revoke', row, reasonOf(decided));
  // A command cannot name a condition, so it also covers the member's findings in this role under other conditions.
  const others = (estate.byTarget.get(row.target.name) ?? []).filter(
    (each) =>
      each.details.finding &&
      each.role === row.role &&
      holderOf(each).toLowerCase() === holderOf(row).toLowerCase() &&
      choices.get(each) !== choice,
  );
  if (others[0]) return [comment(`By hand, since this would also cover ${describe(others[0])}:`), comment(line)];
  if (choice === 'remove' && row.details.denial)
    return [comment(`By hand, since removing a denial grants access (${row.details.denial}):`), comment(line)];
  return [line];
}

function declaredLines({ data }: Estate, removals: readonly Decided[]): string[] {
  const pairs = removals.flatMap((each) =>
    (each.row.details.declared ? each.row.details.resources : ['']).map((name) => ({ name, each })),
  );
  return [...groupBy(pairs, ({ name }) => name)].flatMap(([name, own]) => {
    const manifest = Object.hasOwn(data.manifests, name) ? data.manifests[name] : undefined;
    if (own[0] && manifest?.grants === own.filter(({ each }) => !each.row.member.startsWith('deleted:')).length)
      return [commandLine('delete', ...manifest.args, '--reason', reasonOf(own[0].each))];
    return own.map(({ each: { row } }) =>
      comment(
        name
          ? `Edit ${name} so that it no longer declares ${describe(row)}, and apply it.`
          : `See why this is still there: ${describe(row)}. Run holdfast status.`,
      ),
    );
  });
}
