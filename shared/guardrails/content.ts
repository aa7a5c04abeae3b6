import { parseDuration } from '../duration.js';
import type { Subject } from '../engine/contracts/guardrails.js';
import { MINUTE, rfc3339 } from '../engine/timing.js';
import { valueAt } from '../json.js';
import { shorten } from '../manifest/diagnostics.js';
import { accountOf } from '../providers/aws-iam/arn.js';
import { type Statement, statementsOf } from '../providers/aws-iam/statements.js';
import { CUSTOM_ROLE } from '../providers/google-iam/targets.js';
import { fold, literal, matches, matchesRole, type Step, shortestMatch } from './patterns.js';
import { ASK, type Rules } from './schema.js';

// The rules that look inside what is declared.

/** Allowed beyond a maximum lifetime, since an expiry is worked out on the sender's clock. */
const SKEW_MS = MINUTE;

const UNREADABLE =
  'the guardrails cannot judge its document, which repeats a key or is no policy; correct the document';

export function forbiddenContent(rules: Rules, subject: Subject): string | undefined {
  return deniedPermission(rules, subject) ?? deniedAction(rules, subject) ?? foreignTrust(rules, subject);
}

/** A field's values: the one that is kept, and the one that counts only at creation. */
function valuesOf({ spec, write }: Subject, field: string): string[] {
  const initial = write?.step === 'update' ? undefined : valueAt(spec, ['initial', field]);
  return [valueAt(spec, [field]), initial]
    .flat()
    .filter((value): value is string => !!value && typeof value === 'string');
}

function deniedPermission({ deny }: Rules, subject: Subject): string | undefined {
  if (!deny?.permissions || subject.target?.type !== CUSTOM_ROLE) return undefined;
  for (const permission of valuesOf(subject, 'permissions')) {
    const rule = deny.permissions.find((pattern) => matches(fold(pattern), fold(permission)));
    if (rule) return `${permission} is denied by the guardrail deny.permissions "${rule}"; leave it out, ${ASK}`;
  }
  return undefined;
}

/** The first fault among the statements that allow something. A Deny excuses nothing: it may have a condition. */
function judge(documents: string[], faultOf: (statement: Statement) => string | undefined): string | undefined {
  return documents
    .flatMap((text) => statementsOf(text)?.map((each) => each.effect !== 'Deny' && faultOf(each)) ?? UNREADABLE)
    .find((fault) => typeof fault === 'string');
}

function deniedAction({ deny }: Rules, subject: Subject): string | undefined {
  const patterns = deny?.actions ?? [];
  if (patterns.length === 0) return undefined;
  const inline = valueAt(subject.grant?.detail, ['document']);
  return judge([...valuesOf(subject, 'document'), ...(typeof inline === 'string' ? [inline] : [])], ({ actions }) => {
    for (const rule of patterns) {
      const [isAll, { values }] = [actions.negated, actions];
      const culprit = isAll
        ? !values.some((each) => includes(each, rule)) && 'NotAction'
        : values.find((each) => overlap(each, rule));
      if (culprit)
        return `its document allows ${shorten(culprit)}, against the guardrail deny.actions "${rule}"; allow less, ${ASK}`;
    }
    return undefined;
  });
}

/** A wildcard never spans the colon of an action. */
function halvesOf(action: string): string[] {
  const [service = '', name = '*'] = action.trim().toLowerCase().split(':');
  return [service, name];
}

function includes(action: string, rule: string): boolean {
  return halvesOf(action).every((half, index) => matches(half, halvesOf(rule)[index] ?? ''));
}

/** Whether some action, existing or not, matches both. A document may also write `?` for one character. */
function overlap(action: string, rule: string): boolean {
  const stepOf = (character: string): Step[] =>
    '*?'.includes(character) ? [{ accepts: () => true, sample: '', repeats: character === '*' }] : literal(character);
  return halvesOf(action).every(
    (half, index) => shortestMatch(halvesOf(rule)[index] ?? '', [...half].flatMap(stepOf)) !== undefined,
  );
}

function foreignTrust({ allow }: Rules, subject: Subject): string | undefined {
  if (!allow?.trustedAccounts) return undefined;
  const listed = allow.trustedAccounts.map(String);
  const trusted = [...listed, accountOf(subject.target?.name ?? '')?.account];
  const isForeign = (principal: string): boolean => {
    const [type, name = ''] = principal.split(' ');
    const account = /^\d{12}$/.test(name) ? name : accountOf(name)?.account;
    if (account) return !trusted.includes(account);
    return type !== 'Service' && (type !== 'Federated' || /^arn:|\*/.test(name));
  };
  return judge(valuesOf(subject, 'assumeRolePolicyDocument'), ({ principals }) => {
    const culprit = principals.negated ? 'NotPrincipal' : principals.values.find(isForeign);
    return (
      culprit &&
      `its trust policy names ${shorten(culprit)}, which is outside the guardrail allow.trustedAccounts (${listed.join(', ') || 'none'}); name a trusted account, ${ASK}`
    );
  });
}

export function tooLongLived({ maxLifetime }: Rules, { grant, life }: Subject): string | undefined {
  if (!maxLifetime || !grant || !life) return undefined;
  const [shortest] = Object.entries(maxLifetime)
    .filter(([pattern]) => matchesRole(fold(pattern), fold(grant.role)))
    .map(([rule, limit]) => ({ rule, limit, latest: life.from + (parseDuration(limit) ?? 0) }))
    .sort((a, b) => a.latest - b.latest);
  if (!shortest || (life.until ?? Infinity) <= shortest.latest + SKEW_MS) return undefined;
  const ends = life.until === undefined ? 'never expires' : `expires at ${rfc3339(life.until)}`;
  return `it ${ends}, and the guardrail maxLifetime "${shortest.rule}" allows ${shortest.limit}; set holdfast/expires-at within that time of the apply, ${ASK}`;
}
