// How a mistake in a tracepoint or a script is put into words, and pointed at.

import { type ErrorKind, TracepinError } from "../../model/error.js";
import { count } from "../../model/words.js";

/** How many characters are shown on each side of a mistake. */
export const CONTEXT = 60;

/** One character for each column. */
export function visibleCharacters(text: string): string[] {
  return [...text.replaceAll("\uFEFF", "").replace(/\s/g, " ")];
}

/** The text on each side of a mistake, and under it a caret. */
export function excerpt(before: string, after: string): [line: string, caret: string] {
  const shown = visibleCharacters(before).slice(-CONTEXT);
  const line = [...shown, ...visibleCharacters(after).slice(0, CONTEXT)].join("").trimEnd();
  return [line, `${" ".repeat(shown.length)}^`];
}

/** As Peggy's parsers give it. */
type Expectation =
  | { readonly type: "literal"; readonly text: string }
  | { readonly type: "other"; readonly description: string }
  | { readonly type: "end" | "class" | "any" };

export function namesOfExpected(expected: readonly Expectation[]): string[] {
  const names = expected.flatMap((expectation) => {
    if (expectation.type === "literal") return [`\`${expectation.text}\``];
    if (expectation.type === "end") return ["the end"];
    return expectation.type === "other" && expectation.description !== "space" ? [expectation.description] : [];
  });
  return [...new Set(names)].sort();
}

/** `rest` is the text from the mistake on. */
export function describeUnexpected(rest: string, expected: readonly string[]): string {
  const found = firstToken(rest);
  const choices = [expected.slice(0, -1).join(", "), expected.at(-1)].filter(Boolean).join(" or ");
  return `syntax error: expected ${choices}, found ${found ? `\`${found}\`` : "the end"}`;
}

function firstToken(text: string): string | undefined {
  return /^[\p{L}\p{N}_$]{1,30}|^./su.exec(text)?.[0];
}

/** A mistake at one place in what the user typed. The first two hints are that text and a caret under the place. */
export class SourceError extends TracepinError {
  constructor(
    kind: ErrorKind,
    /** The message without its column. */
    readonly reason: string,
    readonly source: string,
    readonly at: number,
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
  repeatedName: (source: string, at: number, name: string): SourceError =>
    new SourceError("syntax", `two values are named \`${name}\``, source, at),
  unknownConversion: (source: string, at: number, letter: string): SourceError =>
    new SourceError("syntax", `\`printf\` has no conversion \`%${letter}\``, source, at, [
      "it has d, i, u, o, x, X, c, s, p, e, f and g; %s shows any value, and %% is a percent sign",
    ]),
  wideField: (source: string, at: number, limit: number): SourceError =>
    new SourceError("syntax", `a width or a precision may be at most ${limit}`, source, at),
  operandCount: (source: string, at: number, wanted: number, given: number): SourceError =>
    new SourceError("syntax", `this format takes ${count(wanted, "value")}, and is given ${given}`, source, at),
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

/** Undefined where `work` throws a `TracepinError`. */
export function orNothing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof TracepinError) return undefined;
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
