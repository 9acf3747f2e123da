// Long doubles, as far as 64-bit terms give them exactly.

import { binary, select } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { FloatType } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import { equalPairs, lessPair, negatedPair } from "./pairs.js";
import { slice, wordAt } from "./places.js";
import { f64Constant, type Pair, wordToF64 } from "./scalars.js";
import { WORD_BITS, WORD_BYTES } from "./types.js";
import {
  both,
  extended,
  isNegative,
  isZero,
  negated,
  offsetBy,
  provided,
  shiftedLeft,
  shiftedRight,
  SIGN_BIT,
  ZERO,
} from "./words.js";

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
