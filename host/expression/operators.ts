// C's arithmetic. Integers are worked on as whole words, and wrap when they are next read as their type.

import { binary, select } from "../model/arithmetic.js";
import { type BinaryOperator, constant, missing, type Term } from "../model/term.js";
import type { PointerType, Type } from "../model/type.js";
import type { Value } from "../model/value.js";
import { decayed, sizeOfType } from "./access.js";
import { converted } from "./convert.js";
import { misuse, reasons } from "./errors.js";
import { chosenScalar, computed, inMemory } from "./places.js";
import { f64Of, fromF64, integerOf, pairOf } from "./scalars.js";
import { commonType, isArithmetic, isIntegral, isSigned, isWide, LONG, promoted } from "./types.js";
import { negatedPair, negatedX87, x87Of } from "./wide.js";
import { negated, scaled, SIGN_BIT } from "./words.js";

export type Arithmetic = "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<<" | ">>";

const OPERATORS: Record<Arithmetic, { signed: BinaryOperator; unsigned?: BinaryOperator; float?: BinaryOperator }> = {
  "+": { signed: "add", float: "addF64" },
  "-": { signed: "subtract", float: "subtractF64" },
  "*": { signed: "multiply", float: "multiplyF64" },
  "/": { signed: "divideSigned", unsigned: "divideUnsigned", float: "divideF64" },
  "%": { signed: "remainderSigned", unsigned: "remainderUnsigned" },
  "&": { signed: "and" },
  "|": { signed: "or" },
  "^": { signed: "xor" },
  "<<": { signed: "shiftLeft" },
  ">>": { signed: "shiftRightSigned", unsigned: "shiftRightUnsigned" },
};

const strideOf = (type: PointerType): number => sizeOfType(type.target.get());

function pointerArithmetic(operator: Arithmetic, a: Value, b: Value): Value | undefined {
  if (operator !== "+" && operator !== "-") return undefined;
  if (a.type.kind !== "pointer") {
    return operator === "+" && b.type.kind === "pointer" ? pointerArithmetic(operator, b, a) : undefined;
  }
  if (isIntegral(b.type)) {
    return computed(a.type, binary(OPERATORS[operator].signed, integerOf(a), scaled(integerOf(b), strideOf(a.type))));
  }
  if (operator === "+" || b.type.kind !== "pointer" || strideOf(a.type) !== strideOf(b.type)) return undefined;
  const bytes = binary("subtract", integerOf(a), integerOf(b));
  return computed(LONG, binary("divideSigned", bytes, constant(strideOf(a.type))));
}

function numberArithmetic(operator: Arithmetic, a: Value, b: Value): Value | undefined {
  const { signed, unsigned = signed, float } = OPERATORS[operator];
  if (!float && !(isIntegral(a.type) && isIntegral(b.type))) return undefined;
  const isShift = operator === "<<" || operator === ">>";
  const type = isShift ? promoted(a.type) : commonType(a.type, b.type);
  if (isWide(type)) throw misuse.wideArithmetic(type);
  const [left, right] = [converted(a, type), isShift ? b : converted(b, type)];
  if (type.kind === "float") return float && fromF64(type, binary(float, f64Of(left), f64Of(right)));
  return computed(type, binary(isSigned(type) ? signed : unsigned, integerOf(left), integerOf(right)));
}

export function arithmetic(operator: Arithmetic, left: Value, right: Value): Value {
  const [a, b] = [decayed(left), decayed(right)];
  const operate = isArithmetic(a.type) && isArithmetic(b.type) ? numberArithmetic : pointerArithmetic;
  const result = operate(operator, a, b);
  if (!result) throw misuse.badOperands(operator, left.type, right.type);
  return result;
}

function minus(value: Value): Value {
  const { type } = value;
  if (!isWide(type)) {
    if (type.kind === "float") return fromF64(type, binary("xor", f64Of(value), SIGN_BIT));
    return computed(type, negated(integerOf(value)));
  }
  if (type.kind === "float" && type.format !== "x87") throw misuse.wideArithmetic(type);
  const { low, high } = type.kind === "float" ? negatedX87(x87Of(value)) : negatedPair(pairOf(value));
  return computed(type, low, high);
}

export function prefixed(operator: "+" | "-" | "~", operand: Value): Value {
  const value = decayed(operand);
  if (!(operator === "~" ? isIntegral : isArithmetic)(value.type)) throw misuse.badOperand(operator, operand.type);
  const number = converted(value, promoted(value.type));
  if (operator === "~") return arithmetic("^", number, computed(number.type, constant(-1)));
  return operator === "-" ? minus(number) : number;
}

export function cast(value: Value, type: Type): Value {
  const isSameRecord = value.type.kind === type.kind && value.type.name === type.name && value.type.size === type.size;
  return isSameRecord ? { type, place: value.place } : converted(decayed(value), type);
}

function addressIn({ place }: Value): Term {
  if (place.kind === "memory") return place.address;
  return missing(place.kind === "missing" ? place.why : reasons.notInMemory);
}

function typeOfChoice(a: Type, b: Type): Type | undefined {
  if (a.kind === "enum" && a.name === b.name) return a;
  if (isArithmetic(a) && isArithmetic(b)) return commonType(a, b);
  if (a.kind === "pointer" && b.kind === "pointer") return a.target.get().kind === "void" ? b : a;
  if (a.kind === "pointer" && isIntegral(b)) return a;
  return b.kind === "pointer" && isIntegral(a) ? b : undefined;
}

/** `condition ? then : otherwise` */
export function chosen(condition: Term, then: Value, otherwise: Value): Value {
  if ([then, otherwise].some(({ type, place }) => type.kind === "array" && place.kind === "bytes")) {
    throw misuse.badOperands("?:", then.type, otherwise.type);
  }
  const [a, b] = [decayed(then), decayed(otherwise)];
  const type = typeOfChoice(a.type, b.type);
  if (type)
    return { type, place: chosenScalar(condition, converted(a, type).place, converted(b, type).place, type.size) };
  if (a.type.name !== b.type.name) throw misuse.badOperands("?:", then.type, otherwise.type);
  return { type: a.type, place: inMemory(select(condition, addressIn(a), addressIn(b))) };
}
