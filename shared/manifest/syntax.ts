import { pastLimit } from './limits.js';

/** The text cannot be read on from here. The message quotes none of it, since it may hold a Secret. */
export class SyntaxFault extends Error {
  constructor(
    message: string,
    readonly line: number | undefined,
  ) {
    super(message);
  }
}

const CHECK_LAYOUT = 'check the indentation, and put quotes around a value that holds ": "';
const QUOTE_IT = 'put the value in quotes';

export const TOO_DEEP = pastLimit('depth', 'flatten the document');
export const TOO_MANY_ALIASES = pastLimit('aliasBytes', 'use fewer aliases');
export const KEY_NOT_TEXT = `a field name is not text; render templates first, or ${QUOTE_IT}`;

const invalid = (fix: string): string => `not valid YAML or JSON: ${fix}`;

const TAB = invalid('a tab is used for indentation; use spaces');
const BAD_INDENT = invalid(
  'the indentation is wrong or a bracket is not closed; line up the items and close each [ and {',
);
export const MISSING_CHARACTER = invalid(
  'a closing quote, a comma, a colon, a dash or a space is missing; add it, or check the indentation',
);
const SEVERAL_LINES = invalid('a field name runs over several lines; put ": " after it, and check the indentation');

/** The first rule whose patterns all match gives the message. */
interface Rule {
  /** The parser's own words. */
  reason?: RegExp;
  /** The line at fault. */
  line?: RegExp;
  /** The character at which the parser stopped. */
  at?: RegExp;
  message: string;
}

const RULES: Rule[] = [
  { reason: /^duplicated mapping key/, message: 'a field appears twice; remove one, or put "---" between documents' },
  {
    reason: /^unidentified alias|alias node/,
    message: `not valid YAML: "*" starts an alias with no anchor before it; define one, or ${QUOTE_IT}`,
  },
  { reason: /^cannot merge/, message: 'not valid YAML: "<<" merges only mappings; point it at one' },
  { reason: /^merge keys exceeded|^abnormal merge/, message: TOO_MANY_ALIASES },
  { reason: /^nesting exceeded/, message: TOO_DEEP },
  { reason: /inside keys/, message: KEY_NOT_TEXT },
  // What text brings along from a web page or a chat.
  { line: /^\s*```/, message: invalid('this is a Markdown code fence; remove the lines of backticks') },
  { line: /^\s*(\/\/|\/\*)/, message: invalid('neither has comments of this form; remove it, or start it with "#"') },
  {
    line: /^[ -]*\u00a0|:\u00a0/,
    message: invalid('a no-break space stands where a space must; retype the spaces of this line'),
  },
  { reason: /non-printable|null byte|JSON character/, message: invalid('a control character is here; remove it') },
  {
    reason: /escape sequence|hexadecimal/,
    message: invalid('a backslash starts no valid escape; double it, or use single quotes'),
  },
  { reason: /\btag\b/, message: invalid(`"!" starts a tag that is not supported; ${QUOTE_IT}`) },
  { reason: /within a flow collection/, message: BAD_INDENT },
  { reason: /missed comma/, line: /^[ -]*[\w./-]+:(\s|$)/, message: BAD_INDENT },
  {
    reason: /missed comma|indentation|separator/,
    at: /[@`%,]/,
    message: invalid(`a value starts with a reserved character; ${QUOTE_IT}`),
  },
  { reason: /quoted scalar|missed comma|colon is missed|whitespace character/, message: MISSING_CHARACTER },
  { reason: /^tab characters/, message: TAB },
  { reason: /indentation|separator/, line: /^[ -]*\t/, message: TAB },
  { reason: /multiline key/, message: SEVERAL_LINES },
  { at: /:/, line: /:\s/, message: invalid(`a mapping starts inside a value; ${CHECK_LAYOUT}`) },
  { at: /:/, message: SEVERAL_LINES },
  { reason: /indentation/, message: BAD_INDENT },
];

/** The cause and the fix. The parser's reason often names neither, and may quote the text. */
export function describeSyntaxError(error: Record<'reason' | 'line' | 'at', string>): string {
  const rule = RULES.find((each) =>
    (['reason', 'line', 'at'] as const).every((part) => each[part]?.test(error[part]) ?? true),
  );
  return rule?.message ?? invalid(`something unexpected is here; ${CHECK_LAYOUT}`);
}
