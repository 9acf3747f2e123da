// Makes a line of a format and readings. All that comes from here is safe for a terminal.

import { BYTE_BITS, INT, LONG } from "../../compile/expression/types.js";
import { type Directive, type FormatPiece, isKnown, MAX_FIELD, parseFormat } from "../../compile/language/format.js";
import { hex } from "../../model/address.js";
import type { Collection } from "../../model/collection.js";
import { onceEachInRuns } from "../../model/memo.js";
import { reasons } from "./absence.js";
import type { Machine } from "./machine.js";
import { type ConversionSpec, floatField, integerField, textField } from "./printf.js";
import { collectedReader } from "./reader.js";
import { type Reading, type ScalarReading, TextReading } from "./reading.js";
import { integerOf } from "./scalars.js";
import { forTerminal } from "./terminal.js";
import { readingText, stringText } from "./text.js";

const SHORT_LENGTHS: Record<string, number> = { hh: 1, h: 2 };
const LAST_CODE_POINT = 0x10ffff;
const NO_OPERAND: Reading = { kind: "missing", why: reasons.notCollected };

/** The user's own text may lay out a page, and may do nothing else to a terminal. */
export const layoutOnly = (text: string): string => text.replace(/[^\t\n]+/g, forTerminal);

const isByte = (item: Reading): item is ScalarReading =>
  item.kind === "scalar" && item.form === "integer" && item.type.size === 1;

/** A container of bytes is text to `%s`. */
function asText(reading: Reading): Reading {
  if (reading.kind !== "array" || reading.items.length === 0 || !reading.items.every(isByte)) return reading;
  return new TextReading(
    Uint8Array.from(reading.items, ({ low }) => low),
    reading.cut,
  );
}

const unquoted = (bytes: Uint8Array, cut: boolean): string => forTerminal(stringText({ bytes, cut }, (text) => text));

function stringOf(reading: Reading, precision: number | undefined): string {
  if (reading.kind === "scalar" && reading.form === "address" && reading.bits === 0n) return "(null)";
  if (reading.kind !== "text") return readingText(reading);
  const bytes = reading.bytes.subarray(0, precision);
  const isAtPrecision = bytes.length === precision;
  return `${unquoted(bytes, reading.cut || isAtPrecision)}${reading.cut && !isAtPrecision ? "..." : ""}`;
}

/** A type that is wider than a byte holds a code point, as Go's `rune` and Rust's `char` do. */
function characterOf({ type, bits }: ScalarReading): string {
  if (type.size > 1 && bits <= LAST_CODE_POINT) return forTerminal(String.fromCodePoint(Number(bits)));
  return unquoted(Uint8Array.of(Number(BigInt.asUintN(BYTE_BITS, bits))), false);
}

function fieldOf(reading: Reading, conversion: ConversionSpec, length: string, cutsToInt: boolean): string {
  const { letter, precision } = conversion;
  if (letter === "s") return textField(stringOf(asText(reading), precision), conversion);
  if (reading.kind !== "scalar") return textField(readingText(reading), conversion);
  if ("eEfFgG".includes(letter)) return floatField(reading.number, conversion);
  const { type, bits } = reading;
  if (letter === "p") return textField(bits === 0n ? "(nil)" : hex(bits), conversion);
  if (letter === "c") return textField(characterOf(reading), conversion);
  const value = integerOf(type, bits);
  const promoted = length === "" ? INT.size : LONG.size;
  const cutTo = SHORT_LENGTHS[length] ?? (cutsToInt ? promoted : undefined);
  if ("di".includes(letter)) return integerField(cutTo ? BigInt.asIntN(cutTo * BYTE_BITS, value) : value, conversion);
  return integerField(BigInt.asUintN((cutTo ?? Math.max(type.size, promoted)) * BYTE_BITS, value), conversion);
}

/** Takes the operands of its `*`s. Gives the one that is not a number, if any. */
function conversionOf(directive: Directive, next: () => Reading): ConversionSpec | Reading {
  const [width, precision] = [directive.width, directive.precision].map((size) => (size === "*" ? next() : size));
  const sizes: (number | undefined)[] = [];
  for (const size of [width, precision]) {
    if (typeof size === "object" && size.kind !== "scalar") return size;
    const number = typeof size === "object" ? Math.trunc(size.number) || 0 : size;
    sizes.push(number && Math.max(-MAX_FIELD, Math.min(number, MAX_FIELD)));
  }
  const [signedWidth = 0, digits] = sizes;
  return {
    flags: signedWidth < 0 ? `${directive.flags}-` : directive.flags,
    width: Math.abs(signedWidth),
    precision: digits !== undefined && digits >= 0 ? digits : undefined,
    letter: directive.letter,
  };
}

/** `next` gives each operand in turn. With `cutsToInt`, a conversion without a length shows 32 bits, as in C. */
export function formatted(pieces: readonly FormatPiece[], next: () => Reading, cutsToInt = false): string {
  let line = "";
  for (const piece of pieces) {
    if (typeof piece === "string") {
      line += piece;
      continue;
    }
    const conversion = conversionOf(piece, next);
    const operand = next();
    if ("kind" in conversion) line += readingText(conversion);
    else line += isKnown(piece) ? fieldOf(operand, conversion, piece.length, cutsToInt) : readingText(operand);
  }
  return line;
}

const printerOf = onceEachInRuns((collection: Collection): ((machine: Machine) => string) => {
  const { format, operands } = collection.printf!;
  const pieces = parseFormat(layoutOnly(format.replace(/\r?\n$/, "")));
  const readers = operands.map((operand) => collectedReader(operand, collection));
  return (machine) => {
    let taken = 0;
    return formatted(pieces, () => readers[taken++]?.read(machine) ?? NO_OPERAND);
  };
});

/** Without its last line end. Undefined for a tracepoint that has no `printf`. */
export function printfLineAt(machine: Machine): string | undefined {
  const { collection } = machine.compiler;
  return collection.printf && printerOf(collection)(machine);
}
