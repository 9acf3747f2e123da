import type { FloatType, Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { misuse } from "./errors.js";
import { computed } from "./places.js";
import { f64Of, f64ToWord, fromF64, integerOf, isFullyUnsigned, pairOf, truthOf, wordToF64 } from "./scalars.js";
import { DOUBLE, isScalar, isSigned, isWide, WORD_BITS, WORD_BYTES } from "./types.js";
import { f64ToX87, x87Of, x87ToF64, x87ToWord } from "./x87.js";

/** Whether a double holds every value that an integer can have. */
function fitsDouble(value: Value): boolean {
  if (value.type.size < WORD_BYTES) return true;
  const word = integerOf(value);
  if (word.op !== "constant") return false;
  const number = isSigned(value.type) ? BigInt.asIntN(WORD_BITS, word.value) : word.value;
  return BigInt(Number(number)) === number;
}

function integerToFloat(value: Value, to: FloatType): Value {
  const from = value.type;
  if (isWide(from) || (isWide(to) && !fitsDouble(value))) throw misuse.inexact(from, to);
  if (isWide(to)) return converted(integerToFloat(value, DOUBLE), to);
  return fromF64(to, wordToF64(integerOf(value), isFullyUnsigned(from), to));
}

function fromFloat(value: Value, from: FloatType, to: Type): Value {
  if (to.kind === "float" && to.format === from.format) return { type: to, place: value.place };
  if (from.format === "f128" || (isWide(to) && !(to.kind === "float" && to.format === "x87"))) {
    throw misuse.inexact(from, to);
  }
  const isX87 = from.format === "x87";
  if (to.kind !== "float") return computed(to, isX87 ? x87ToWord(x87Of(value)) : f64ToWord(f64Of(value), to));
  if (!isWide(to)) return fromF64(to, isX87 ? x87ToF64(x87Of(value), to) : f64Of(value));
  const { low, high } = f64ToX87(f64Of(value));
  return computed(to, low, high);
}

/** C's conversion of one scalar to another. */
export function converted(value: Value, to: Type): Value {
  const from = value.type;
  const kinds = [from.kind, to.kind];
  if (!isScalar(from) || !isScalar(to) || (kinds.includes("float") && kinds.includes("pointer"))) {
    throw misuse.badCast(from, to);
  }
  if (to.kind === "integer" && to.role === "boolean") return computed(to, truthOf(value));
  if (from.kind === "float") return fromFloat(value, from, to);
  if (to.kind === "float") return integerToFloat(value, to);
  // Keeping the place lets a pointer that the compiler removed still be followed.
  if (from.kind === "pointer" && to.kind === "pointer") return { type: to, place: value.place };
  const { low, high } = pairOf(value);
  return isWide(to) ? computed(to, low, high) : computed(to, low);
}
