import { constant } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import type { IntegerLiteral } from "../language/syntax.js";
import { misuse } from "./errors.js";
import { computed } from "./places.js";
import { f64Constant, fromF64 } from "./scalars.js";
import {
  arrayOf,
  BOOL,
  BYTE_BITS,
  CHAR,
  CODE_POINT,
  DOUBLE,
  FLOAT,
  INT,
  INT128,
  isWide,
  LONG,
  UNSIGNED_INT,
  UNSIGNED_INT128,
  UNSIGNED_LONG,
  VOID_POINTER,
  WORD_BITS,
} from "./types.js";
import { ONE, ZERO } from "./words.js";

const NARROWEST_FIRST = [INT, UNSIGNED_INT, LONG, UNSIGNED_LONG, INT128, UNSIGNED_INT128];

/** A constant only in Go: elsewhere it may name a variable. */
export const NIL = "nil";

export const NAMED_CONSTANTS: ReadonlyMap<string, Value> = new Map([
  ["true", computed(BOOL, ONE)],
  ["false", computed(BOOL, ZERO)],
  ["NULL", computed(VOID_POINTER, ZERO)],
  ["nullptr", computed(VOID_POINTER, ZERO)],
]);

/** The first type that holds it. As in C, a decimal passes over `unsigned int`, so that its negation is negative. */
export function integerLiteral({ value, decimal, unsigned, long }: IntegerLiteral): Value {
  const type = NARROWEST_FIRST.find(
    (candidate) =>
      (unsigned ? !candidate.signed : !(decimal && candidate === UNSIGNED_INT)) &&
      (!long || candidate.size >= LONG.size) &&
      value < 1n << BigInt(candidate.size * BYTE_BITS - (candidate.signed ? 1 : 0)),
  );
  if (!type) throw misuse.hugeLiteral();
  const low = constant(value);
  return isWide(type) ? computed(type, low, constant(value >> BigInt(WORD_BITS))) : computed(type, low);
}

export function floatLiteral(value: number, single: boolean): Value {
  return fromF64(single ? FLOAT : DOUBLE, f64Constant(value));
}

export function characterLiteral(bytes: Uint8Array): Value {
  if (bytes.length === 1) return { type: CHAR, place: { kind: "bytes", bytes } };
  return computed(CODE_POINT, constant(Buffer.from(bytes).toString().codePointAt(0) ?? 0));
}

export function stringLiteral(text: Uint8Array): Value {
  const bytes = Uint8Array.of(...text, 0);
  return { type: arrayOf(CHAR, bytes.length), place: { kind: "bytes", bytes }, length: constant(bytes.length) };
}
