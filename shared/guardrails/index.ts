import { type Guardrails, NO_GUARDRAILS } from '../engine/contracts/guardrails.js';
import type { Outcome } from '../engine/contracts/outcome.js';
import { UserError } from '../errors.js';
import { digest } from '../json.js';
import { describeProblem, type Problem } from '../manifest/collection.js';
import { type Diagnostic, fault, parseInto } from '../manifest/diagnostics.js';
import { describeReadFailure, readTextFile } from '../manifest/read.js';
import { SyntaxFault } from '../manifest/syntax.js';
import { parseDocuments, type SourceDocument } from '../manifest/yaml.js';
import { deadEntries } from './entries.js';
import { guardrailsOf } from './rules.js';
import { guardrailsSchema, type Rules } from './schema.js';

/**
 * A file that is missing, empty or bad never means "no rules". It throws UserError, unless there is `onFault` to hear
 * of it: the rules that come back then stop every new grant, and no revocation.
 */
export function loadGuardrails(file: string, onFault?: (message: string) => void): Guardrails {
  const { rules, problems } = readRules(file);
  if (rules && problems.length === 0) return guardrailsOf(rules);
  const lines = problems.map((problem) => describeProblem({ ...problem, file }));
  const message = `The guardrail file cannot be used: ${lines.join('\n')}`;
  if (!onFault) throw new UserError(message);
  onFault(message);
  const stopped = `Nothing is granted or changed until the operator corrects the guardrail file: ${lines[0]}`;
  return stopping(rules && guardrailsOf(rules), { state: 'stuck', reason: 'Guardrail', message: stopped });
}

/** The rules under a faulty file: whatever could be read still forbids, and every grant and write is undecided. */
function stopping(readable: Guardrails | undefined, outcome: Outcome): Guardrails {
  const rules = readable ?? NO_GUARDRAILS;
  return {
    digest: digest([rules.digest, outcome]),
    forbids: rules.forbids,
    undecided: (subject) => (!readable || subject.grant || subject.write ? outcome : rules.undecided(subject)),
    locating: (subjects, locate) => rules.locating(subjects, locate)?.then((located) => stopping(located, outcome)),
  };
}

function readRules(file: string): { rules?: Rules | undefined; problems: Problem[] } {
  let documents: SourceDocument[];
  try {
    documents = [...parseDocuments(readTextFile(file))];
  } catch (error) {
    const line = error instanceof SyntaxFault ? error.line : undefined;
    return { problems: [{ ...fault([], describeReadFailure(error)), line }] };
  }
  const [document, second] = documents;
  if (!document) return { problems: [fault([], 'it is empty; write the rules, or unset HOLDFAST_GUARDRAILS')] };
  if (second) return { problems: [{ ...fault([], 'a second document; join the two'), line: second.lineOf([]) }] };
  const diagnostics: Diagnostic[] = [];
  const rules = parseInto(diagnostics, guardrailsSchema, document.value);
  if (rules) diagnostics.push(...deadEntries(rules));
  return {
    rules,
    problems: diagnostics.map((diagnostic) => ({ ...diagnostic, line: document.lineOf(diagnostic.path) })),
  };
}
