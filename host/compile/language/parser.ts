import { parse, SyntaxError as GrammarError } from "../../generated/grammar.js";
import { errors } from "./errors.js";
import { namesOfExpected } from "./mistakes.js";

const MAX_SOURCE_LENGTH = 4096;
const MAX_EXPRESSION_DEPTH = 100;

type StartRule = "Tracepoint" | "Location" | "Expression";

/** Runs the grammar, and turns its failures into errors that point at a column. */
export function runGrammar(startRule: StartRule, source: string, isType: (name: string) => boolean): unknown {
  if (source.length > MAX_SOURCE_LENGTH) throw errors.tooLong(source.length, MAX_SOURCE_LENGTH);
  const thrower =
    (make: (source: string, at: number, name: string) => Error) =>
    (at: number, name: string): never => {
      throw make(source, at, name);
    };
  const refuse = {
    badCount: thrower(errors.badCount),
    badEscape: thrower(errors.badEscape),
    openString: thrower(errors.openString),
    noReturn: thrower(errors.noReturn),
    tooDeep: thrower((text, at) => errors.tooDeep(text, at, MAX_EXPRESSION_DEPTH)),
  };
  try {
    return parse(source, { startRule, refuse, isType, maxDepth: MAX_EXPRESSION_DEPTH });
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    throw errors.unexpected(source, error.location.start.offset, namesOfExpected(error.expected ?? []));
  }
}
