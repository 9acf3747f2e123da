// Readings for people, much as GDB prints them. All that comes from here is safe for a terminal.

import { isUtf8 } from "node:buffer";
import { BYTE_BITS, CHAR, isChar } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import type { Type } from "../../model/type.js";
import { type Reading, tupleFields } from "./reading.js";
import { decoded, integerOf, meaningOf } from "./scalars.js";
import type { StackEntry } from "./stack.js";
import { forTerminal } from "./terminal.js";

const FIRST_NON_ASCII = 0x80;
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

/** What goes between the quotes. A byte that is not UTF-8 is in octal, unless it is of a character that a cut split. */
function stringText({ bytes, cut }: { bytes: Uint8Array; cut: boolean }): string {
  const escaped = (part: Uint8Array): string => decoded({ bytes: part, cut }).replace(/["\\]/g, "\\$&");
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
} satisfies Record<string, ScalarText>;

type Format = keyof typeof FORMATS;

export function scalarText(bits: bigint, type: Type): string {
  if (isChar(type)) return `${integerOf(type, bits)} ${characterText(bits)}`;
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

function unescapedText(reading: Reading, format: ScalarText | undefined): string {
  const inner = (part: Reading): string => unescapedText(part, format);
  switch (reading.kind) {
    case "scalar":
      return (format ?? scalarText)(reading.bits, reading.type);
    case "text":
      return format ? bytesText(reading, format) : `"${stringText(reading)}"${reading.cut ? CUT : ""}`;
    case "array":
      return listText(reading.items.map(inner), reading.cut);
    case "record": {
      const fields = tupleFields(reading);
      if (fields) return `(${fields.map(inner).join(", ")})`;
      const members = reading.members.map(([name, member]) => `${name} = ${inner(member)}`);
      return listText(members, reading.cut);
    }
    case "variant": {
      const { name, fields } = reading;
      if (fields.kind === "record" && fields.members.length === 0) return name;
      return `${name}${tupleFields(fields) ? "" : " "}${inner(fields)}`;
    }
    case "stack":
      return listText(reading.entries.map(entryText), reading.cut);
    case "missing":
      return `<${reading.why}>`;
  }
}

/** On one line. */
export function readingText(reading: Reading, format?: Format | ScalarText): string {
  return forTerminal(unescapedText(reading, typeof format === "string" ? FORMATS[format] : format));
}

export const levelLabel = (level: number): string => `#${String(level).padEnd(2)}`;

/** A line a frame, as in GDB's `backtrace`. */
export function stackLines(entries: readonly StackEntry[]): string[] {
  return entries.map((entry, level) => `${levelLabel(level)} ${entry.pc} in ${placeText(entry)}`);
}
