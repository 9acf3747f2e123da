import { hex } from "../../model/address.js";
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
