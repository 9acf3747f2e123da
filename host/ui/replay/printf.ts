// `printf` and `echo`, for scripts that make tables of a trace.

import { decayed } from "../../compile/expression/access.js";
import { converted } from "../../compile/expression/operators.js";
import { BYTE_BITS, CHAR, DOUBLE, isArithmetic, isIntegral, LONG, pointerTo } from "../../compile/expression/types.js";
import { splitAtCommas } from "../../compile/language/splitting.js";
import { hex } from "../../model/address.js";
import { f64FromBits } from "../../model/arithmetic.js";
import type { Type } from "../../model/type.js";
import { type ConversionSpec, floatField, integerField, textField } from "../../trace/values/printf.js";
import type { Reading } from "../../trace/values/reading.js";
import { decoded } from "../../trace/values/scalars.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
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

const DIRECTIVE = /%([-+ #0]*)(\d*)(?:\.(\d*))?(hh|h|ll|l|z|j|t|L)?(.?)/gs;
const INTEGER_BYTES: Record<string, number> = { hh: 1, h: 2, "": 4 };
const MAX_FIELD = 4096;

/** The user's own text may lay out a page, and may do nothing else to a terminal. */
const layoutOnly = (text: string): string => text.replace(/[^\t\n]+/g, forTerminal);

function readAs(session: ReplaySession, expression: string, letter: string): Reading {
  const { value, evaluator } = session.evaluate(expression);
  if (letter === "s") {
    const reading = evaluator.read(value);
    if (reading.kind === "text" || reading.kind === "missing") return reading;
  }
  const operand = decayed(value);
  const isAddress = operand.type.kind === "pointer";
  const fits =
    letter === "s"
      ? isAddress || (isIntegral(operand.type) && operand.type.size === LONG.size)
      : isAddress || isArithmetic(operand.type);
  if (!fits) throw errors.badConversion(letter, expression, value.type.name);
  const type: Type = letter === "s" ? pointerTo(CHAR) : "eEfFgG".includes(letter) ? DOUBLE : LONG;
  const word = isAddress ? { type: LONG, place: operand.place } : operand;
  return evaluator.read(letter === "s" ? { type, place: operand.place } : converted(word, type));
}

function fieldOf(reading: Reading, conversion: ConversionSpec, length: string): string {
  if (reading.kind === "text") {
    const bytes = reading.bytes.subarray(0, conversion.precision);
    const isCut = reading.cut && bytes.length !== conversion.precision;
    return textField(`${forTerminal(decoded({ bytes, cut: true }))}${isCut ? "..." : ""}`, conversion);
  }
  if (reading.kind !== "scalar") return textField(readingText(reading), conversion);
  const { bits } = reading;
  const width = (INTEGER_BYTES[length] ?? LONG.size) * BYTE_BITS;
  switch (conversion.letter) {
    case "s":
      return textField("(null)", conversion);
    case "p":
      return textField(bits === 0n ? "(nil)" : hex(bits), conversion);
    case "c":
      return textField(forTerminal(String.fromCharCode(Number(BigInt.asUintN(BYTE_BITS, bits)))), conversion);
    case "d":
    case "i":
      return integerField(BigInt.asIntN(width, bits), conversion);
    default:
      return reading.type.kind === "float"
        ? floatField(f64FromBits(bits), conversion)
        : integerField(BigInt.asUintN(width, bits), conversion);
  }
}

export const printf: Command = {
  name: "printf",
  parameters: '"FORMAT", EXPRESSION…',
  summary: "Show values as C's printf does",
  completes: "expression",
  run(session, argument) {
    const [quoted = "", ...expressions] = splitAtCommas(argument);
    if (!/^"(?:\\.|[^"\\])*"$/s.test(quoted)) throw errors.badFormatString();
    const format = layoutOnly(unescaped(quoted.slice(1, -1)));
    const letters = [...format.matchAll(DIRECTIVE)].map((match) => match.at(-1)!).filter((letter) => letter !== "%");
    const unknown = letters.find((letter) => !/^[diuoxXcspeEfFgG]$/.test(letter));
    if (unknown !== undefined) throw errors.badSpecifier(unknown);
    if (letters.length !== expressions.length) throw errors.argumentCount();

    const field = (_: string, flags: string, width: string, digits?: string, length = "", letter = ""): string => {
      if (letter === "%") return letter;
      const precision = digits === undefined ? undefined : Number(digits);
      const conversion = { flags, letter, width: Number(width), precision };
      if (Math.max(conversion.width, conversion.precision ?? 0) > MAX_FIELD) throw errors.wideField(MAX_FIELD);
      return fieldOf(readAs(session, expressions.shift()!, letter), conversion, length);
    };
    session.output.data(format.replace(DIRECTIVE, field));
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
