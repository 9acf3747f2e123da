import { BYTE_BITS } from "../../compile/expression/types.js";
import type { Type } from "../../model/type.js";
import { integerOf, meaningOf } from "../../trace/values/scalars.js";
import { faults } from "./errors.js";
import { bytesOf } from "./strings.js";

/** A word, or a string's bytes. What is to be printed, or to be a key, may also be a negative integer or a float. */
export type DValue = bigint | string | number;

/** The text of a `char *` that could not be read. No string holds a zero byte. */
export const UNREADABLE = "\0";

/** An integer with its sign, a float, or an enum's name. */
export function plainOfScalar(type: Type, word: bigint): DValue {
  const bits = BigInt.asUintN(type.size * BYTE_BITS, word);
  const isSpelt = type.kind === "enum" || (type.kind === "integer" && (type.role === "time" || type.role === "ip"));
  if (type.kind !== "float" && !isSpelt) return integerOf(type, bits);
  const meaning = meaningOf(type, bits);
  if (meaning.kind === "float") return Number(meaning.digits);
  if (type.kind === "float") return meaning.kind === "word" ? Number(meaning.text.replace("inf", "Infinity")) : NaN;
  return meaning.kind === "word" ? bytesOf(meaning.text) : String(integerOf(type, bits));
}

// A key that is a value of the program may be a number at one site, and text at another.

export function asInteger(value: DValue): bigint {
  if (typeof value === "bigint") return value;
  throw faults.notAnInteger(typeof value === "string" ? "a string" : "a float");
}

export function asNumber(value: DValue): bigint | number {
  return typeof value === "number" ? value : asInteger(value);
}

export function asString(value: DValue): string {
  if (typeof value === "string") return value;
  throw faults.notAString();
}

/** Numbers come before strings, where a key of the program's gives both. */
export function comparePlain(a: DValue, b: DValue): number {
  const byKind = Number(typeof a === "string") - Number(typeof b === "string");
  return byKind || (a < b ? -1 : Number(a > b));
}

/** One key of a Map for a tuple. No string holds a zero byte. */
export function keyOf(tuple: readonly DValue[]): DValue {
  return tuple.length === 1 ? tuple[0]! : tuple.join("\0");
}

/** About what an entry of a Map takes, with its key and a number for its value. */
const ENTRY_BYTES = 96;

export function entryBytes(key: DValue, value: DValue = 0n): number {
  return ENTRY_BYTES + (typeof key === "string" ? key.length : 0) + (typeof value === "string" ? value.length : 0);
}

/** Bounds the memory of variables, or of aggregations. What does not fit is dropped, and counted. */
export class Allowance {
  drops = 0;
  #used = 0;

  constructor(readonly limit: number) {}

  take(bytes: number, updates = 1): boolean {
    const fits = this.#used + bytes <= this.limit;
    if (fits) this.#used += bytes;
    else this.drops += updates;
    return fits;
  }

  release(bytes: number): void {
    this.#used -= bytes;
  }
}
