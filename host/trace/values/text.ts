// Readings for people, much as GDB prints them. All that comes from here is safe for a terminal.

import { isUtf8 } from "node:buffer";
import { BYTE_BITS, CHAR, isChar, isDuration } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { type ByteWriter, codeOf, FIRST_NON_ASCII, Literal, textOf } from "../../model/byte-writer.js";
import type { OutputFormat } from "../../model/collection.js";
import { Escapes } from "../../model/escapes.js";
import type { Type } from "../../model/type.js";
import { exactDurationText } from "./calendar.js";
import { writeFloat } from "./json.js";
import {
  isBare,
  isTuple,
  type NamedReading,
  onceEachValue,
  type Reading,
  type RecordReading,
  type ScalarReading,
  type Template,
  type TextReading,
} from "./reading.js";
import { decoded, integerOf, meaningOf } from "./scalars.js";
import type { StackEntry } from "./stack.js";
import { makeTemplate } from "./template.js";
import { forTerminal } from "./terminal.js";

const CUT = "...";
const LONGEST_CHARACTER = 4;

function octalEscape(byte: number): string {
  return `\\${byte.toString(8).padStart(3, "0")}`;
}

/** The bytes of the UTF-8 character that `bytes` begin with. Undefined where they begin with none. */
function characterSize(bytes: Uint8Array): number | undefined {
  for (let size = 1; size <= LONGEST_CHARACTER; size++) if (isUtf8(bytes.subarray(0, size))) return size;
  return undefined;
}

const withinQuotes = (text: string): string => text.replace(/["\\]/g, "\\$&");

/** What goes between the quotes. A byte that is not UTF-8 is in octal, unless it is of a character that a cut split. */
export function stringText({ bytes, cut }: { bytes: Uint8Array; cut: boolean }, escape = withinQuotes): string {
  const escaped = (part: Uint8Array): string => escape(decoded({ bytes: part, cut }));
  if (isUtf8(bytes)) return escaped(bytes);
  let text = "";
  for (let rest = bytes; rest.length > 0;) {
    const size = characterSize(rest);
    if (size === undefined && rest.length < LONGEST_CHARACTER && escaped(rest) === "") break;
    text += size === undefined ? octalEscape(rest[0] as number) : escaped(rest.subarray(0, size));
    rest = rest.subarray(size ?? 1);
  }
  return text;
}

function characterText(bits: bigint): string {
  const byte = Number(BigInt.asUintN(BYTE_BITS, bits));
  const character = String.fromCharCode(byte);
  const isPrintable = byte < FIRST_NON_ASCII && forTerminal(character) === character;
  return `'${isPrintable ? character.replace(/['\\]/, "\\$&") : octalEscape(byte)}'`;
}

export type ScalarText = (bits: bigint, type: Type) => string;

/** GDB's output formats, which show a scalar's bits whatever its type. */
export const FORMATS = {
  x: (bits) => hex(bits),
  z: (bits, { size }) => `0x${bits.toString(16).padStart(2 * size, "0")}`,
  d: (bits, { size }) => String(BigInt.asIntN(size * BYTE_BITS, bits)),
  u: (bits) => String(bits),
  o: (bits) => (bits === 0n ? "0" : `0${bits.toString(8)}`),
  t: (bits) => bits.toString(2),
  c: (bits) => `${BigInt.asIntN(BYTE_BITS, bits)} ${characterText(bits)}`,
} satisfies Record<OutputFormat, ScalarText>;

export function scalarText(bits: bigint, type: Type): string {
  if (isChar(type)) return `${integerOf(type, bits)} ${characterText(bits)}`;
  if (isDuration(type)) return exactDurationText(integerOf(type, bits));
  const meaning = meaningOf(type, bits);
  switch (meaning.kind) {
    case "float":
      return meaning.digits;
    case "word":
      return meaning.text;
    case "character":
      return `${bits} '${meaning.text}'`;
    default:
      return String(meaning.value);
  }
}

export function placeText({ function: name, file, line }: Omit<StackEntry, "pc">): string {
  const source = file === null ? "" : ` at ${file}${line === null ? "" : `:${line}`}`;
  return forTerminal(`${name ?? "??"}${source}`);
}

export const entryText = (entry: StackEntry): string => (entry.function === null ? entry.pc : placeText(entry));

export const listText = (items: readonly string[], cut: boolean): string => `{${items.join(", ")}${cut ? CUT : ""}}`;

function bytesText({ bytes, cut }: { bytes: Uint8Array; cut: boolean }, format: ScalarText): string {
  const items = Array.from(bytes, (byte) => format(BigInt(byte), CHAR));
  return listText(items, cut);
}

const FOR_TERMINAL = new Escapes(forTerminal);
const IN_STRINGS = new Escapes((text) => forTerminal(withinQuotes(text)));
const QUOTE = codeOf('"');
const [COMMA, OPEN, CLOSE] = [new Literal(", "), new Literal("{"), new Literal("}")];
const [OPEN_TUPLE, CLOSE_TUPLE] = [new Literal("("), new Literal(")")];
const [OPEN_KEY, CLOSE_KEY] = [new Literal("["), new Literal("] = ")];
const [OPEN_SYMBOL, CLOSE_SYMBOL] = [new Literal(" <"), new Literal(">")];
const usualScalarText = onceEachValue((type, bits) => forTerminal(scalarText(bits, type)));

export const writeForTerminal = (out: ByteWriter, text: string): void => FOR_TERMINAL.write(out, text);

function writeAddress(out: ByteWriter, { low, high, symbol }: ScalarReading): void {
  out.hex(low, high);
  if (symbol === undefined) return;
  out.literal(OPEN_SYMBOL);
  writeForTerminal(out, symbol);
  out.literal(CLOSE_SYMBOL);
}

function writeScalar(out: ByteWriter, scalar: ScalarReading): void {
  if (scalar.label !== undefined) writeForTerminal(out, `(${scalar.label}) `);
  if (scalar.isPlainNumber) out.integer(scalar.low, scalar.high, scalar.isSigned);
  else if (scalar.form === "address") writeAddress(out, scalar);
  else if (!writeFloat(out, scalar)) out.text(usualScalarText(scalar));
}

function writeString(out: ByteWriter, text: TextReading): void {
  out.byte(QUOTE);
  if (!IN_STRINGS.writeBytes(out, text)) writeForTerminal(out, stringText(text));
  out.byte(QUOTE);
  if (text.cut) out.text(CUT);
}

/** On one line. This is short, so that V8 writes most parts without a call. */
export function writeReading(out: ByteWriter, reading: Reading, format?: ScalarText): void {
  if (reading.kind === "scalar" && reading.isSmallNatural && !format) out.natural(reading.low);
  else writeAny(out, reading, format);
}

function writeAny(out: ByteWriter, reading: Reading, format?: ScalarText): void {
  switch (reading.kind) {
    case "scalar":
      return format ? writeForTerminal(out, format(reading.bits, reading.type)) : writeScalar(out, reading);
    case "text":
      return format ? writeForTerminal(out, bytesText(reading, format)) : writeString(out, reading);
    case "array":
      return writeArray(out, reading.items, reading.cut, format);
    case "record":
      if (!reading.templates || format) return writeRecord(out, reading, format);
      return writeTemplate(out, (reading.templates.text ??= makeTemplate(reading, writeRecord)));
    case "variant":
      writeForTerminal(out, reading.name);
      if (isBare(reading)) return;
      if (!isTuple(reading.fields)) out.text(" ");
      return writeReading(out, reading.fields, format);
    case "stack":
      return writeForTerminal(out, listText(reading.entries.map(entryText), reading.cut));
    case "null":
      return writeForTerminal(out, reading.word);
    case "missing":
      out.text("<");
      writeForTerminal(out, reading.why);
      return out.text(">");
  }
}

function writeArray(out: ByteWriter, items: readonly Reading[], cut: boolean, format?: ScalarText): void {
  out.literal(OPEN);
  for (let index = 0; index < items.length; index++) {
    if (index > 0) out.literal(COMMA);
    writeReading(out, items[index]!, format);
  }
  if (cut) out.text(CUT);
  out.literal(CLOSE);
}

function writeRecord(out: ByteWriter, record: RecordReading, format?: ScalarText): void {
  const { members, cut, keys } = record;
  const hasNames = !isTuple(record);
  out.literal(hasNames ? OPEN : OPEN_TUPLE);
  for (let index = 0; index < members.length; index++) {
    const member = members[index]!;
    if (index > 0) out.literal(COMMA);
    if (keys) writeKey(out, keys[index]!);
    else if (hasNames) writeName(out, member);
    writeReading(out, member[1], format);
  }
  if (cut) out.text(CUT);
  out.literal(hasNames ? CLOSE : CLOSE_TUPLE);
}

function writeTemplate(out: ByteWriter, { holes, end }: Template): void {
  for (let index = 0; index < holes.length; index++) {
    const hole = holes[index]!;
    const reading = hole.slot[1];
    out.literal(hole.before);
    if (reading.kind === "text") writeString(out, reading);
    else if (reading.kind !== "scalar") writeAny(out, reading);
    else if (reading.isSmallNatural) out.natural(reading.low);
    else writeScalar(out, reading);
  }
  out.literal(end);
}

function writeKey(out: ByteWriter, key: Reading): void {
  out.literal(OPEN_KEY);
  writeReading(out, key);
  out.literal(CLOSE_KEY);
}

const nameText = (name: string): string => `${forTerminal(name)} = `;

/** What comes before a named value. */
export function writeName(out: ByteWriter, named: NamedReading): void {
  const spellings = named[2];
  if (spellings) out.literal((spellings.text ??= new Literal(nameText(named[0]))));
  else out.text(nameText(named[0]));
}

/** `name = value`, in the format that it was collected with. */
export function writeNamed(out: ByteWriter, named: NamedReading): void {
  const format = named[2]?.format;
  writeName(out, named);
  writeReading(out, named[1], format && FORMATS[format]);
}

export const namedText = (named: NamedReading): string => textOf((out) => writeNamed(out, named));

export function readingText(reading: Reading, format?: OutputFormat | ScalarText): string {
  return textOf((out) => writeReading(out, reading, typeof format === "string" ? FORMATS[format] : format));
}

export const levelLabel = (level: number): string => `#${String(level).padEnd(2)}`;

/** A line a frame, as in GDB's `backtrace`. */
export function stackLines(entries: readonly StackEntry[]): string[] {
  return entries.map((entry, level) => `${levelLabel(level)} ${entry.pc} in ${placeText(entry)}`);
}
