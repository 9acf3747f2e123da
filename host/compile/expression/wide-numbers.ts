// Numbers of two words: 128-bit integers, and long doubles as far as 64-bit terms give them exactly.

import { binary, select } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { FloatType } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import { slice, wordAt } from "./places.js";
import { f64Constant, type Pair, wordToF64 } from "./scalars.js";
import { WORD_BITS, WORD_BYTES } from "./types.js";
import {
  both,
  extended,
  isNegative,
  isNonZero,
  isZero,
  negated,
  offsetBy,
  provided,
  shiftedLeft,
  shiftedRight,
  SIGN_BIT,
  signWord,
  ZERO,
} from "./terms.js";

const HALF_BITS = WORD_BITS / 2;

const sum = (...terms: Term[]): Term => terms.reduce((a, b) => binary("add", a, b));
const product = (a: Term, b: Term): Term => binary("multiply", a, b);
const lowerHalf = (word: Term): Term => extended(word, HALF_BITS, false);
const upperHalf = (word: Term): Term => shiftedRight(word, HALF_BITS);

export function negatedPair({ low, high }: Pair): Pair {
  return { low: negated(low), high: binary("subtract", negated(high), isNonZero(low)) };
}

export function equalPairs(a: Pair, b: Pair): Term {
  return both(binary("equal", a.high, b.high), binary("equal", a.low, b.low));
}

export function lessPair(a: Pair, b: Pair, signed: boolean): Term {
  const byHigh = binary(signed ? "lessSigned" : "lessUnsigned", a.high, b.high);
  return select(binary("equal", a.high, b.high), binary("lessUnsigned", a.low, b.low), byHigh);
}

function added(a: Pair, b: Pair): Pair {
  const low = sum(a.low, b.low);
  return { low, high: sum(a.high, b.high, binary("lessUnsigned", low, a.low)) };
}

function subtracted(a: Pair, b: Pair): Pair {
  const borrow = binary("lessUnsigned", a.low, b.low);
  return { low: binary("subtract", a.low, b.low), high: binary("subtract", a.high, sum(b.high, borrow)) };
}

/** The upper word of an unsigned product, by long multiplication of halves. */
function upperProduct(a: Term, b: Term): Term {
  const first = sum(product(upperHalf(a), lowerHalf(b)), upperHalf(product(lowerHalf(a), lowerHalf(b))));
  const second = sum(product(lowerHalf(a), upperHalf(b)), lowerHalf(first));
  return sum(product(upperHalf(a), upperHalf(b)), upperHalf(first), upperHalf(second));
}

function multiplied(a: Pair, b: Pair): Pair {
  const high = sum(upperProduct(a.low, b.low), product(a.low, b.high), product(a.high, b.low));
  return { low: product(a.low, b.low), high };
}

function wordwise(operator: "and" | "or" | "xor"): PairOperation {
  return (a, b) => ({ low: binary(operator, a.low, b.low), high: binary(operator, a.high, b.high) });
}

// A word's shift takes its count modulo 64. So the bits that cross between the words move by one and then by the rest,
// which gives none for a count of zero.
const restOfWord = (count: Term): Term => binary("xor", count, constant(WORD_BITS - 1));
const passesWord = (count: Term): Term => binary("and", count, constant(WORD_BITS));

function leftShifted({ low, high }: Pair, { low: count }: Pair): Pair {
  const moved = binary("shiftLeft", low, count);
  const crossing = binary("shiftRightUnsigned", shiftedRight(low, 1), restOfWord(count));
  return {
    low: select(passesWord(count), ZERO, moved),
    high: select(passesWord(count), moved, binary("or", binary("shiftLeft", high, count), crossing)),
  };
}

function rightShifted({ low, high }: Pair, { low: count }: Pair, signed: boolean): Pair {
  const moved = binary(signed ? "shiftRightSigned" : "shiftRightUnsigned", high, count);
  const crossing = binary("shiftLeft", shiftedLeft(high, 1), restOfWord(count));
  const filling = signed ? signWord(high) : ZERO;
  return {
    low: select(passesWord(count), moved, binary("or", binary("shiftRightUnsigned", low, count), crossing)),
    high: select(passesWord(count), filling, moved),
  };
}

type PairOperation = (a: Pair, b: Pair, signed: boolean) => Pair;

/** Division is absent: it takes a loop, and a probe has none. */
export const PAIR_OPERATIONS: Partial<Record<string, PairOperation>> = {
  "+": added,
  "-": subtracted,
  "*": multiplied,
  "&": wordwise("and"),
  "|": wordwise("or"),
  "^": wordwise("xor"),
  "<<": leftShifted,
  ">>": rightShifted,
};

export const X87 = { bytes: 10, exponentBits: 15, bias: 16383, pointBit: 63 } as const;
const F64 = { exponentBits: 11, bias: 1023, pointBit: 52 } as const;

const X87_SIGN = constant(2 ** X87.exponentBits);
const X87_SPECIAL = constant(2 ** X87.exponentBits - 1);
const F64_SPECIAL = constant(2 ** F64.exponentBits - 1);

/** The mantissa as `low`; the sign and exponent as `high`. */
export function x87Of({ place }: Value): Pair {
  const highSize = X87.bytes - WORD_BYTES;
  const high = wordAt(slice(place, WORD_BYTES, highSize), highSize);
  return { low: wordAt(place, WORD_BYTES), high: extended(high, X87.exponentBits + 1, false) };
}

const exponentOf = (x87: Pair): Term => extended(x87.high, X87.exponentBits, false);
const signOf = (x87: Pair): Term => shiftedRight(x87.high, X87.exponentBits);
const isSpecial = (x87: Pair): Term => binary("equal", exponentOf(x87), X87_SPECIAL);
const isNumber = (x87: Pair): Term => isZero(both(isSpecial(x87), shiftedLeft(x87.low, 1)));

export function negatedX87({ low, high }: Pair): Pair {
  return { low, high: binary("xor", high, X87_SIGN) };
}

export function f64ToX87(f64: Term): Pair {
  const exponentIn = (bits: Term): Term => extended(shiftedRight(bits, F64.pointBit), F64.exponentBits, false);
  const mantissaIn = (bits: Term): Term => binary("or", shiftedLeft(bits, X87.pointBit - F64.pointBit), SIGN_BIT);
  const rebiased = (bits: Term, scale: number): Term => offsetBy(exponentIn(bits), X87.bias - F64.bias - scale);
  // Scaling makes a subnormal double normal, and loses nothing.
  const raised = binary("multiplyF64", f64, f64Constant(2 ** WORD_BITS));
  const isNotZero = shiftedLeft(f64, 1);
  const normalExponent = select(binary("equal", exponentIn(f64), F64_SPECIAL), X87_SPECIAL, rebiased(f64, 0));
  const exponent = select(exponentIn(f64), normalExponent, both(isNotZero, rebiased(raised, WORD_BITS)));
  return {
    low: select(exponentIn(f64), mantissaIn(f64), both(isNotZero, mantissaIn(raised))),
    high: binary("or", exponent, both(isNegative(f64), X87_SIGN)),
  };
}

/** Rounded once to the precision of `type`, and given as a double. */
export function x87ToF64(x87: Pair, type: FloatType): Term {
  const fraction = binary("multiplyF64", wordToF64(x87.low, true, type), f64Constant(2 ** -X87.pointBit));
  const exponent = offsetBy(exponentOf(x87), F64.bias - X87.bias);
  const isNormal = both(binary("lessSigned", ZERO, exponent), binary("lessSigned", exponent, F64_SPECIAL));
  const finite = provided(
    isNormal,
    binary("multiplyF64", fraction, shiftedLeft(exponent, F64.pointBit)),
    reasons.beyondDouble,
  );
  const special = select(shiftedLeft(x87.low, 1), f64Constant(NaN), f64Constant(Infinity));
  const magnitude = select(isSpecial(x87), special, both(x87.low, finite));
  return binary("or", magnitude, shiftedLeft(signOf(x87), WORD_BITS - 1));
}

/** Rounds towards zero. Out of range gives 1 << 63, as the processor does. */
export function x87ToWord(x87: Pair): Term {
  const fractionBits = binary("subtract", constant(X87.bias + X87.pointBit), exponentOf(x87));
  const isAtLeastOne = binary("lessSigned", fractionBits, constant(WORD_BITS));
  const magnitude = both(isAtLeastOne, binary("shiftRightUnsigned", x87.low, fractionBits));
  return select(isNegative(fractionBits), SIGN_BIT, select(signOf(x87), negated(magnitude), magnitude));
}

/** A signed pair that sorts as the number does, with both zeros alike. */
function rankOf(x87: Pair): Pair {
  const magnitude = { low: x87.low, high: exponentOf(x87) };
  const { low, high } = negatedPair(magnitude);
  return { low: select(signOf(x87), low, magnitude.low), high: select(signOf(x87), high, magnitude.high) };
}

export function compareX87(relation: "equal" | "less" | "lessOrEqual", a: Pair, b: Pair): Term {
  const [left, right] = [rankOf(a), rankOf(b)];
  const holds = {
    equal: equalPairs(left, right),
    less: lessPair(left, right, true),
    lessOrEqual: isZero(lessPair(right, left, true)),
  }[relation];
  return both(isNumber(a), both(isNumber(b), holds));
}
