import { type ErrorKind, TracepinError } from "../../model/error.js";
import { describeUnexpected, excerpt, firstToken, visibleCharacters } from "./mistakes.js";

/** A mistake at one place in what the user typed. The first two hints are that text and a caret under the place. */
export class SourceError extends TracepinError {
  constructor(
    kind: ErrorKind,
    /** The message without its column. */
    readonly reason: string,
    readonly source: string,
    at: number,
    /** The hints without the text and the caret. */
    readonly advice: readonly string[] = [],
    /** The name that is unknown or ambiguous, where that is the mistake. */
    readonly subject?: string,
  ) {
    const before = source.slice(0, at);
    const column = visibleCharacters(before).length + 1;
    super(kind, `${reason} (column ${column})`, [...excerpt(before, source.slice(at)), ...advice]);
  }
}

const located = new WeakSet<TracepinError>();

export const errors = {
  unexpected: (source: string, at: number, expected: readonly string[]): SourceError => {
    const found = firstToken(source.slice(at));
    const reason = describeUnexpected(source.slice(at), expected);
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
