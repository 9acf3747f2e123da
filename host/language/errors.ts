import { type ErrorKind, TracepinError } from "../model/error.js";

/** How many characters are shown on each side of a mistake. */
const CONTEXT = 60;

/** A mistake at one place in what the user typed. The first two hints are that text and a caret under the place. */
export class SourceError extends TracepinError {
  constructor(
    kind: ErrorKind,
    /** The message without its column. */
    readonly reason: string,
    source: string,
    at: number,
    hints: readonly string[] = [],
  ) {
    const visible = (text: string): string[] => [...text.replaceAll("\uFEFF", "").replace(/\s/g, " ")];
    const before = visible(source.slice(0, at));
    const shown = before.slice(-CONTEXT);
    const line = [...shown, ...visible(source.slice(at)).slice(0, CONTEXT)].join("").trimEnd();
    super(kind, `${reason} (column ${before.length + 1})`, [line, `${" ".repeat(shown.length)}^`, ...hints]);
  }
}

const located = new WeakSet<TracepinError>();

function oneOf(choices: readonly string[]): string {
  return choices.length > 1 ? `${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}` : choices.join();
}

export const errors = {
  unexpected: (source: string, at: number, expected: readonly string[]): SourceError => {
    const found = /^[\p{L}\p{N}_$]{1,30}|^./su.exec(source.slice(at))?.[0];
    const reason = `syntax error: expected ${oneOf(expected)}, found ${found ? `\`${found}\`` : "the end"}`;
    const isBareAddress = source.slice(0, at).trim() === "" && found?.startsWith("0x");
    return new SourceError("syntax", reason, source, at, isBareAddress ? [`an address is written *${found}`] : []);
  },
  openString: (source: string, at: number): SourceError =>
    new SourceError("syntax", "syntax error: this string has no closing quote", source, at),
  badEscape: (source: string, at: number): SourceError =>
    new SourceError("syntax", "syntax error: unknown escape", source, at, ["a backslash itself is written \\\\"]),
  badCount: (source: string, at: number): SourceError =>
    new SourceError("syntax", `expected a number from 1 to ${Number.MAX_SAFE_INTEGER}`, source, at),
  repeatedClause: (source: string, at: number, word: string): SourceError =>
    new SourceError("syntax", `a tracepoint takes one \`${word}\``, source, at, [
      "join conditions with &&, and collected expressions with commas",
    ]),
  noReturn: (source: string, at: number): SourceError =>
    new SourceError("syntax", "only a function, `syscall:` or `plt:` has a `%return`", source, at),
  tooDeep: (source: string, at: number, limit: number): SourceError =>
    new SourceError("expression", `an expression may be nested at most ${limit} deep`, source, at),
  tooLong: (length: number, limit: number): TracepinError =>
    new TracepinError("expression", `a tracepoint or expression may have ${limit} characters, and this has ${length}`, [
      "several tracepoints may share a location",
    ]),
};

/** Gives the mistake that `work` finds, in place of throwing it. */
export function attempt<T>(work: () => T): T | SourceError {
  try {
    return work();
  } catch (error) {
    if (error instanceof SourceError) return error;
    throw error;
  }
}

/** Has any error of `work` say which line of which file it is about, unless it says so already. */
export function locating<T>(origin: string | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (origin !== undefined && error instanceof TracepinError && !located.has(error)) {
      located.add(error);
      error.message = `${origin}: ${error.message}`;
    }
    throw error;
  }
}
