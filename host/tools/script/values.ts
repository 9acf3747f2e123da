import { isUtf8 } from "node:buffer";
import { hex } from "../../model/address.js";
import { forTerminal, UNSAFE_CHARACTERS } from "../../trace/values/terminal.js";
import { faults } from "./errors.js";

/** A value of the program that is both a number and a text: a `char *`, or an enum. Unreadable text is undefined. */
export class Labelled {
  constructor(
    readonly number: bigint,
    readonly text: string | undefined,
  ) {}
}

/** An integer or a pointer, a string's bytes, or a float of the program. */
export type DValue = bigint | string | number | Labelled;

/** A value as it is kept in a key and printed. */
export type Plain = Exclude<DValue, Labelled>;

export function asInteger(value: DValue): bigint {
  if (typeof value === "bigint") return value;
  if (value instanceof Labelled) return value.number;
  throw faults.notAnInteger(typeof value === "string" ? "a string" : "a float: cast it, as in (long)(x * 100)");
}

export function asNumber(value: DValue): bigint | number {
  return typeof value === "number" ? value : asInteger(value);
}

/** Zero is what an unset variable reads as. */
export function asString(value: DValue): string {
  if (typeof value === "string") return value;
  if (value === 0n) return "";
  if (!(value instanceof Labelled)) throw faults.notAString();
  if (value.text === undefined) throw faults.badAddress(value.number);
  return value.text;
}

export function asPlain(value: DValue): Plain {
  return value instanceof Labelled ? (value.text ?? hex(value.number)) : value;
}

export function isTrue(value: DValue): boolean {
  if (typeof value === "bigint") return value !== 0n;
  return value instanceof Labelled ? value.number !== 0n : Boolean(value);
}

/** Numbers come before strings, where a key of the program's gives both. */
export function comparePlain(a: Plain, b: Plain): number {
  const byKind = Number(typeof a === "string") - Number(typeof b === "string");
  return byKind || (a < b ? -1 : Number(a > b));
}

/** One key of a Map for a tuple. No string holds a zero byte. */
export function keyOf(tuple: readonly Plain[]): Plain {
  return tuple.length === 1 ? tuple[0]! : tuple.join("\0");
}

/** About what an entry of a Map takes, with its key and a number for its value. */
const ENTRY_BYTES = 96;

export function entryBytes(key: Plain, value: DValue = 0n): number {
  const text = value instanceof Labelled ? value.text : value;
  return ENTRY_BYTES + (typeof key === "string" ? key.length : 0) + (typeof text === "string" ? text.length : 0);
}

/** Bounds the memory of variables, or of aggregations. What does not fit is dropped, and counted. */
export class Allowance {
  drops = 0;
  #used = 0;

  constructor(readonly limit: number) {}

  take(bytes: number): boolean {
    const fits = this.#used + bytes <= this.limit;
    if (fits) this.#used += bytes;
    else this.drops++;
    return fits;
  }

  release(bytes: number): void {
    this.#used -= bytes;
  }
}

// D's strings are bytes. They are held with one character a byte, so that lengths, columns and order are C's.

const PLAIN = /^[\t\n -~]*$/;
/** A lead byte with its followers, or a stray byte. */
const NON_ASCII = /[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3}|[\x80-\xff]/g;
const C_ESCAPES = new Map([...'\x07\b\t\n\v\f\r"\\'].map((it, index) => [it, `\\${'abtnvfr"\\'[index]}`]));

export function bytesOf(text: string): string {
  return PLAIN.test(text) ? text : Buffer.from(text).toString("latin1");
}

export function textOf(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

export function stringOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
}

export function untilZero(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return stringOf(end < 0 ? bytes : bytes.subarray(0, end));
}

const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;

/** Lines and tabs stay. What else could steer a terminal is spelt out, and so is a byte that is not UTF-8. */
export function harmless(bytes: string): string {
  if (PLAIN.test(bytes)) return bytes;
  const valid = bytes.replace(NON_ASCII, (run) =>
    isUtf8(Buffer.from(run, "latin1")) ? run : run.replace(/./gs, octal),
  );
  return bytesOf(textOf(valid).replace(UNSAFE_CHARACTERS, (it) => (PLAIN.test(it) ? it : forTerminal(it))));
}

/** As C would write it between quotes. */
export function escaped(bytes: string): string {
  return bytes.replace(/[^ -~]|["\\]/g, (byte) => C_ESCAPES.get(byte) ?? octal(byte));
}
