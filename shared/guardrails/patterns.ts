const IAM_ARN = /^(arn:[^/]*\/).*\/([^/]*)$/s;

/** Lower case, and an ARN without its path, which is no part of what it names. */
export function fold(text: string): string {
  return text.toLowerCase().replace(IAM_ARN, '$1$2');
}

/** Whether a pattern can only mean "everything under this ARN path". It could never match, since names are compared without paths. */
export function leansOnArnPath(pattern: string): boolean {
  return IAM_ARN.exec(pattern.toLowerCase())?.[2]?.includes('*') ?? false;
}

/** `*` stands for any text. A regular expression would let a long name make the match slow. */
export function matches(pattern: string, text: string): boolean {
  const [first = '', ...pieces] = pattern.split('*');
  const last = pieces.pop();
  if (last === undefined) return pattern === text;
  if (!text.startsWith(first)) return false;
  let from = first.length;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return text.slice(from).endsWith(last);
}

/**
 * Whether a pattern names a target or one above it. Here `*` stays within a segment: otherwise `projects/*-dev` would
 * allow `projects/prod/topics/x-dev`.
 */
export function covers(pattern: string, name: string): boolean {
  const wanted = pattern.split('/');
  const segments = name.split('/');
  return wanted.length <= segments.length && wanted.every((part, index) => matches(part, segments[index] ?? ''));
}

const PROJECT_ROLE = /^projects\/([^/]+)\/(roles\/.*)$/s;
const isNumber = (text: string): boolean => /^\d+$/.test(text);

/** A project's id cannot be compared with a number offline, so then a custom role is matched by its name alone. */
export function matchesRole(pattern: string, role: string): boolean {
  const [, patternProject, patternName = ''] = PROJECT_ROLE.exec(pattern) ?? [];
  const [, project, name = ''] = PROJECT_ROLE.exec(role) ?? [];
  const incomparable = patternProject && project && isNumber(patternProject) !== isNumber(project);
  return incomparable ? matches(patternName, name) : matches(pattern, role);
}

/** One character of a name or, if it `repeats`, any number of them. */
export interface Step {
  accepts(character: string): boolean;
  sample: string;
  repeats?: boolean | undefined;
}

export function literal(text: string): Step[] {
  return [...text].map((sample) => ({ sample, accepts: (character) => character === sample }));
}

/** A short text that both the pattern and the steps match. Undefined if they have none in common. */
export function shortestMatch(pattern: string, steps: readonly Step[]): string | undefined {
  const characters = [...pattern];
  const width = steps.length + 1;
  // By the positions reached in both. The map grows as it is read, which makes this a breadth-first search.
  const reached = new Map([[0, '']]);
  for (const [position, text] of reached) {
    const [character, step] = [characters[Math.floor(position / width)], steps[position % width]];
    if (character === undefined && !step) return text;
    for (const [move, taken] of movesOf(character, step, width))
      if (!reached.has(position + move)) reached.set(position + move, text + taken);
  }
  return undefined;
}

/** The next states, each with the text that it adds. A state is `position in the pattern * width + position in the steps`. */
function movesOf(character: string | undefined, step: Step | undefined, width: number): [number, string][] {
  if (character === '*')
    return step
      ? [
          [width, ''],
          [1, step.sample],
        ]
      : [[width, '']];
  const skip: [number, string][] = step?.repeats ? [[1, '']] : [];
  if (character === undefined || !step?.accepts(character)) return skip;
  return [...skip, [step.repeats ? width : width + 1, character]];
}
