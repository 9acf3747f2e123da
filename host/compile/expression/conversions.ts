// What printf's conversions make of their operands.

import { linkedType, type Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { decayed } from "./access.js";
import { converted } from "./operators.js";
import { arrayOf, CHAR, DOUBLE, isArithmetic, isIntegral, LONG, pointerTo, UNSIGNED_LONG } from "./types.js";

const isByte = (type: Type): boolean => type.kind === "integer" && type.size === 1 && type.role !== "boolean";

/** C takes any bytes for text. */
function asText(value: Value, isUntyped: boolean): Value {
  const { type, place } = value;
  if (type.kind === "array" && isByte(type.element))
    return { ...value, type: { ...type, ...arrayOf(CHAR, type.length) } };
  const target = type.kind === "pointer" ? linkedType(type.target) : undefined;
  const isAddress = target
    ? isByte(target) || target.kind === "void"
    : isUntyped && isIntegral(type) && type.size === LONG.size;
  return isAddress ? { type: pointerTo(CHAR), place } : value;
}

/**
 * An integer keeps its type, and `%s` takes any value. Undefined where the conversion cannot show the value. `isUntyped`
 * says that a word may be an address, as in a register.
 */
export function operandFor(letter: string, value: Value, isUntyped: boolean): Value | undefined {
  if (letter === "s") return asText(value, isUntyped);
  const operand = decayed(value);
  const number = operand.type.kind === "pointer" ? { type: UNSIGNED_LONG, place: operand.place } : operand;
  if (!isArithmetic(number.type)) return undefined;
  if ("eEfFgG".includes(letter)) return converted(number, DOUBLE);
  return isIntegral(number.type) ? number : converted(number, LONG);
}
