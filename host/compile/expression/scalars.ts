// Reading numbers out of values, and C's conversions between them.

import { binary, bitsOfF64, select, unary } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { FloatType, Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { misuse } from "./errors.js";
import { computed, slice, wordAt } from "./places.js";
import { BYTE_BITS, isIntegral, isScalar, isSigned, isWide, WORD_BITS, WORD_BYTES } from "./types.js";
import { extended, isNegative, isNonZero, isZero, ONE, shiftedRight, SIGN_BIT, signWord, ZERO } from "./terms.js";

/** A number of 128 bits. */
export interface Pair {
  readonly low: Term;
  readonly high: Term;
}

export const f64Constant = (value: number): Term => constant(bitsOfF64(value));

const TWO_TO_THE_63 = f64Constant(2 ** 63);

/** The low word of an integer, enum or pointer, extended as its type says. */
export function integerOf({ type, place }: Value): Term {
  return extended(wordAt(place, Math.min(type.size, WORD_BYTES)), type.size * BYTE_BITS, isSigned(type));
}

export function pairOf(value: Value): Pair {
  const low = integerOf(value);
  if (isWide(value.type)) return { low, high: wordAt(slice(value.place, WORD_BYTES, WORD_BYTES), WORD_BYTES) };
  return { low, high: isSigned(value.type) ? signWord(low) : ZERO };
}

/** A float or a double, as a double. */
export function f64Of({ type, place }: Value): Term {
  const bits = wordAt(place, type.size);
  return type.size === WORD_BYTES ? bits : unary("f32ToF64", bits);
}

/** Rounds a double to a float or a double. */
export function fromF64(type: FloatType, term: Term): Value {
  return computed(type, type.format === "f32" ? unary("f64ToF32", term) : term);
}

/** A word, rounded once to the precision of `type`, and given as a double. */
export function wordToF64(word: Term, isFullyUnsigned: boolean, type: FloatType): Term {
  const rounded = (signed: Term): Term =>
    type.format === "f32" ? unary("f32ToF64", unary("signedToF32", signed)) : unary("signedToF64", signed);
  if (!isFullyUnsigned) return rounded(word);
  // Halved to fit a signed word. The bit that drops out is kept, since it can break a tie in the rounding.
  const half = binary("or", shiftedRight(word, 1), binary("and", word, ONE));
  return select(isNegative(word), binary("multiplyF64", rounded(half), f64Constant(2)), rounded(word));
}

export function isFullyUnsigned(type: Type): boolean {
  return type.size === WORD_BYTES && !isSigned(type);
}

/** Rounds towards zero. */
export function f64ToWord(term: Term, type: Type): Term {
  const signed = unary("f64ToSigned", term);
  if (!isFullyUnsigned(type)) return signed;
  const upperHalf = binary("xor", unary("f64ToSigned", binary("subtractF64", term, TWO_TO_THE_63)), SIGN_BIT);
  return select(binary("lessF64", term, TWO_TO_THE_63), signed, upperHalf);
}

/** 0 or 1, as `if` sees a scalar. */
export function truthOf(value: Value): Term {
  const { type } = value;
  if (!isScalar(type)) throw misuse.notScalar(type);
  if (type.kind === "float" && !isWide(type)) return isZero(binary("equalF64", f64Of(value), ZERO));
  if (!isWide(type)) return isNonZero(extended(wordAt(value.place, type.size), type.size * BYTE_BITS, false));
  const { low, high } = pairOf(value);
  if (type.kind !== "float") return isNonZero(binary("or", low, high));
  // An x87 number spells out its leading bit, so only zero has a mantissa of zero.
  return isNonZero(type.format === "x87" ? low : binary("or", low, extended(high, WORD_BITS - 1, false)));
}

/** An index or a count. */
export function countOf(value: Value): Term {
  if (!isIntegral(value.type)) throw misuse.notInteger(value.type);
  return integerOf(value);
}
