// `printf` and `echo`, for scripts that make tables of a trace.

import { operandFor } from "../../compile/expression/conversions.js";
import {
  directivesIn,
  isKnown,
  isTooWide,
  MAX_FIELD,
  operandLetters,
  parseFormat,
} from "../../compile/language/format.js";
import { splitAtCommas } from "../../compile/language/splitting.js";
import { formatted, layoutOnly } from "../../trace/values/printf-line.js";
import type { Reading } from "../../trace/values/reading.js";
import { errors } from "./errors.js";
import type { Command } from "./interpreter.js";
import type { ReplaySession } from "./session.js";

const ESCAPES = new Map(Object.entries({ a: "\x07", b: "\b", e: "\x1b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }));

/** C's escapes. A backslash before any other character is dropped, and at the end stands for a trimmed space. */
function unescaped(text: string): string {
  return text.replace(/\\(?:([0-7]{1,3})|x([\da-f]{1,2})|(.))?/gis, (_, octal?: string, hex?: string, other = " ") => {
    if (octal !== undefined) return String.fromCharCode(parseInt(octal, 8));
    if (hex !== undefined) return String.fromCharCode(parseInt(hex, 16));
    return ESCAPES.get(other as string) ?? (other as string);
  });
}

function readAs(session: ReplaySession, expression: string, letter: string): Reading {
  const { value, evaluator } = session.evaluate(expression);
  const operand = operandFor(letter, value, true);
  if (!operand) throw errors.badConversion(letter, expression, value.type.name);
  return evaluator.read(operand);
}

export const printf: Command = {
  name: "printf",
  parameters: '"FORMAT", EXPRESSION…',
  summary: "Show values as C's printf does",
  completes: "expression",
  run(session, argument) {
    const [quoted = "", ...expressions] = splitAtCommas(argument);
    if (!/^"(?:\\.|[^"\\])*"$/s.test(quoted)) throw errors.badFormatString();
    const pieces = parseFormat(layoutOnly(unescaped(quoted.slice(1, -1))));
    const directives = directivesIn(pieces);
    const unknown = directives.find((directive) => !isKnown(directive));
    if (unknown) throw errors.badSpecifier(unknown.letter);
    const letters = operandLetters(directives);
    if (letters.length !== expressions.length) throw errors.argumentCount();
    if (directives.some(isTooWide)) throw errors.wideField(MAX_FIELD);
    session.output.data(formatted(pieces, () => readAs(session, expressions.shift()!, letters.shift()!), true));
    return [];
  },
};

export const echo: Command = {
  name: "echo",
  parameters: "TEXT",
  summary: "Show text, with C's escapes and no line end of its own",
  run(session, argument) {
    session.output.data(layoutOnly(unescaped(argument.replace(/\\.|"/gs, (token) => (token === '"' ? "" : token)))));
    return [];
  },
};
