// The /FORMAT of print, output, display and x.

import { DOUBLE, FLOAT, isChar, SIGNED_CHAR, VOID_POINTER } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import type { Type } from "../../model/type.js";
import { partsOf, type Reading } from "../../trace/values/reading.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { FORMATS, listText, readingText, scalarText, type ScalarText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import type { Evaluator, Held } from "./evaluator.js";

export type OutputFormat = keyof typeof FORMATS | "a" | "f" | "s";

const LETTERS = [...Object.keys(FORMATS), "a", "f", "s"];
const SIZES = new Map(Object.entries({ b: 1, h: 2, w: 4, g: 8 }));
const INDENT = "  ";

export interface FormatSpec {
  readonly count?: number | undefined;
  readonly format?: OutputFormat | undefined;
  readonly size?: number | undefined;
  /** What follows it. */
  readonly text: string;
}

export function splitFormat(argument: string): FormatSpec {
  const [, digits, letters = "", text = ""] = /^(?:\/(-?\d*)([a-zA-Z]*)\s*)?(.*)$/s.exec(argument) ?? [];
  let format: OutputFormat | undefined;
  let size: number | undefined;
  for (const letter of letters) {
    if (SIZES.has(letter)) size = SIZES.get(letter);
    else if (LETTERS.includes(letter)) format = letter as OutputFormat;
    else throw letter === "i" ? errors.noInstructions() : errors.badFormat(letter, LETTERS);
  }
  return { count: digits === "-" ? -1 : digits ? Number(digits) : undefined, format, size, text };
}

/** For a command that shows one value. */
export function splitValueFormat(argument: string, command: string): FormatSpec {
  const spec = splitFormat(argument);
  if (spec.size !== undefined) throw errors.meaninglessSize(command);
  if ((spec.count ?? 1) !== 1) throw errors.meaninglessCount(command);
  return spec;
}

/** An address, with the global that holds it or the function that it lies in, where the trace knows of one. */
export function addressText(address: bigint, { collection, frame }: Evaluator): string {
  for (const [name, { type, place }] of collection.scope.globals) {
    if (place.kind !== "memory" || place.address.op !== "constant") continue;
    const offset = address - place.address.value;
    if (offset >= 0n && offset < Math.max(type.size, 1))
      return `${hex(address)} <${name}${offset ? `+${offset}` : ""}>`;
  }
  const holder = frame?.pc === address ? (frame.positionsAt(frame.pc).at(-1) ?? frame.position).function : undefined;
  return holder === undefined ? hex(address) : `${hex(address)} <in ${holder}>`;
}

export function scalarTextFor(format: Exclude<OutputFormat, "s">, evaluator: Evaluator): ScalarText {
  if (format === "a") return (bits) => addressText(bits, evaluator);
  if (format !== "f") return FORMATS[format];
  return (bits, type) => {
    const float = type.kind === "float" ? type : [FLOAT, DOUBLE].find(({ size }) => size === type.size);
    return float ? scalarText(bits, float) : FORMATS.d(bits, type);
  };
}

/** Under a format, a `char *` is a pointer like any other, and a `char[]` goes on past a zero. */
function withoutText(type: Type): Type {
  if (isChar(type)) return SIGNED_CHAR;
  if (type.kind === "pointer") return VOID_POINTER;
  if (type.kind === "array") return { ...type, element: withoutText(type.element) };
  if (type.kind !== "struct" && type.kind !== "union") return type;
  return { ...type, members: type.members.map((member) => ({ ...member, type: withoutText(member.type) })) };
}

/** A member a line, as after GDB's `set print pretty on`. */
function prettyText(reading: Reading, show: ScalarText | undefined, indent = ""): string {
  const parts = partsOf(reading);
  if (reading.kind === "array" && parts.some((part) => part.reading.kind === "record")) {
    const items = parts.map((part) => prettyText(part.reading, show, indent + INDENT));
    return listText(items, reading.cut);
  }
  if (reading.kind !== "record" || parts.length === 0) return readingText(reading, show);
  const inner = indent + INDENT;
  const members = parts.map((part) => `${inner}${forTerminal(part.name)} = ${prettyText(part.reading, show, inner)}`);
  return `{\n${members.join(",\n")}${reading.cut ? "..." : ""}\n${indent}}`;
}

export interface Style {
  readonly format?: OutputFormat | undefined;
  readonly isPretty?: boolean;
}

/** Safe for a terminal. `collected` is the value as the tracepoint collected it, which tells where it was cut. */
export function valueText({ value, evaluator }: Held, { format, isPretty }: Style, collected?: Reading): string {
  const show = format && format !== "s" ? scalarTextFor(format, evaluator) : undefined;
  const reading = show
    ? evaluator.read({ ...value, type: withoutText(value.type) })
    : (collected ?? evaluator.read(value));
  const text = isPretty ? prettyText(reading, show) : readingText(reading, show);
  const isPointer = !show && reading.kind === "scalar" && value.type.kind === "pointer" && reading.type === value.type;
  return isPointer ? `(${forTerminal(value.type.name)}) ${text}` : text;
}
