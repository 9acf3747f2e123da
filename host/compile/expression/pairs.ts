// 128-bit integers, as two words.

import { binary, select } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { Pair } from "./scalars.js";
import { WORD_BITS } from "./types.js";
import { both, extended, isNonZero, negated, shiftedLeft, shiftedRight, signWord, ZERO } from "./words.js";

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
