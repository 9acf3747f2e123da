// The values on a DWARF expression's stack, and their arithmetic, as terms.

import { binary, select, unary } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { type BinaryOperator, constant, missing, type Term } from "../../model/term.js";
import type { Place } from "../../model/value.js";
import { AT, ATE, OP } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { WHY } from "../errors.js";
import { lowBits, shifted } from "./places.js";

/** `generic` is DWARF's untyped word, which divides and compares as signed. */
export interface NumberType {
  readonly kind: "generic" | "signed" | "unsigned" | "float";
  readonly size: number;
}

export interface Operand {
  readonly type: NumberType;
  /** An integer is extended to the whole word as its type says. Missing where the type is wider than that. */
  readonly term: Term;
  /** Where a wider value is. It can be the result, but nothing can be computed from it. */
  readonly wide?: Place;
}

const GENERIC: NumberType = { kind: "generic", size: WORD };
const [ZERO, ONE] = [constant(0), constant(1)];
const SIGN_EXTENSIONS = { 1: "signExtend8", 2: "signExtend16", 4: "signExtend32" } as const;

export function generic(term: Term): Operand {
  return { type: GENERIC, term };
}

export function numberType(die: Die | undefined): NumberType {
  if (!die) return GENERIC;
  const [encoding, size] = [die.number(AT.encoding), die.number(AT.byteSize) ?? 0];
  if (encoding === ATE.signed || encoding === ATE.signedChar) return { kind: "signed", size };
  const isInteger = [ATE.unsigned, ATE.unsignedChar, ATE.boolean, ATE.utf].some((it) => it === encoding);
  // Decimal and complex numbers can be moved but not computed with, as can floats of an unknown size.
  return { kind: isInteger ? "unsigned" : "float", size: isInteger || encoding === ATE.float ? size : -size };
}

/** Takes the low bits of `term` as a value of `type`. */
export function typed(type: NumberType, term: Term): Operand {
  const size = Math.abs(type.size);
  if (size > WORD || size === 0) return { type, term: missing(WHY.wideArithmetic) };
  const extension = type.kind === "signed" && (size === 1 || size === 2 || size === 4) && SIGN_EXTENSIONS[size];
  return { type, term: extension ? unary(extension, term) : lowBits(term, 8 * size) };
}

function asDouble({ type, term }: Operand): Term {
  if (type.size === 4) return unary("f32ToF64", term);
  return type.size === WORD ? term : missing(WHY.wideArithmetic);
}

function fromDouble(type: NumberType, term: Term): Operand {
  if (type.size === 4) return { type, term: unary("f64ToF32", term) };
  return { type, term: type.size === WORD ? term : missing(WHY.wideArithmetic) };
}

const isNegative = (term: Term): Term => binary("lessSigned", term, ZERO);
const not = (truth: Term): Term => binary("xor", truth, ONE);

function integerToFloat({ type: from, term }: Operand, to: NumberType): Operand {
  const fromSigned = (word: Term): Term =>
    asDouble({ type: to, term: unary(to.size === 4 ? "signedToF32" : "signedToF64", word) });
  if (from.kind === "signed" || from.size < WORD) return fromDouble(to, fromSigned(term));
  // Halved so that it fits a signed word. Keeping the lost bit keeps the rounding.
  const half = fromSigned(binary("or", shifted(term, -1), lowBits(term, 1)));
  return fromDouble(to, select(isNegative(term), binary("addF64", half, half), fromSigned(term)));
}

function floatToInteger(operand: Operand, to: NumberType): Operand {
  const value = asDouble(operand);
  const small = unary("f64ToSigned", value);
  if (to.kind === "signed" || to.size < WORD) return typed(to, small);
  const topBit = constant(1n << 63n);
  const lowest = unary("signedToF64", topBit);
  const large = binary("xor", unary("f64ToSigned", binary("addF64", value, lowest)), topBit);
  return typed(to, select(binary("equal", small, topBit), large, small));
}

export function convert(operand: Operand, to: NumberType): Operand {
  if (operand.type.kind === "float")
    return to.kind === "float" ? fromDouble(to, asDouble(operand)) : floatToInteger(operand, to);
  return to.kind === "float" ? integerToFloat(operand, to) : typed(to, operand.term);
}

export function reinterpret(operand: Operand, to: NumberType): Operand {
  return { ...typed(to, operand.term), wide: operand.wide };
}

/** Undefined where `code` is no operation on one value. */
export function applyUnary(code: number, { type, term }: Operand): Operand | undefined {
  if (code !== OP.neg && code !== OP.abs && code !== OP.not) return undefined;
  if (type.kind === "float") {
    const signBit = 8 * type.size - 1;
    if (type.size <= 0 || code === OP.not) return { type, term: missing(WHY.wideArithmetic) };
    return typed(type, code === OP.neg ? binary("xor", term, shifted(ONE, signBit)) : lowBits(term, signBit));
  }
  const negated = binary("subtract", ZERO, term);
  if (code === OP.abs) return typed(type, type.kind === "unsigned" ? term : select(isNegative(term), negated, term));
  return typed(type, code === OP.neg ? negated : binary("xor", term, constant(-1)));
}

function compare(code: number, left: Operand, right: Operand): Term {
  const isFloat = left.type.kind === "float";
  const [a, b] = isFloat ? [asDouble(left), asDouble(right)] : [left.term, right.term];
  if (code === OP.eq || code === OP.ne) {
    const equal = binary(isFloat ? "equalF64" : "equal", a, b);
    return code === OP.eq ? equal : not(equal);
  }
  const [low, high] = code === OP.lt || code === OP.le ? [a, b] : [b, a];
  const strict = code === OP.lt || code === OP.gt;
  if (isFloat) return binary(strict ? "lessF64" : "lessOrEqualF64", low, high);
  const less = left.type.kind === "unsigned" ? "lessUnsigned" : "lessSigned";
  return strict ? binary(less, low, high) : not(binary(less, high, low));
}

/** A term's shift takes its count modulo 64, and DWARF's does not. */
function shift(code: number, { type, term }: Operand, count: Term): Term {
  const inRange = binary("lessUnsigned", count, constant(8 * WORD));
  if (code === OP.shl) return select(inRange, binary("shiftLeft", term, count), ZERO);
  if (code === OP.shr) return select(inRange, binary("shiftRightUnsigned", lowBits(term, 8 * type.size), count), ZERO);
  const signed = typed({ kind: "signed", size: type.size }, term).term;
  return binary("shiftRightSigned", signed, select(inRange, count, constant(8 * WORD - 1)));
}

// prettier-ignore
const FLOAT_OPERATORS: Partial<Record<number, BinaryOperator>> = {
  [OP.plus]: "addF64", [OP.minus]: "subtractF64", [OP.mul]: "multiplyF64", [OP.div]: "divideF64",
};
// prettier-ignore
const INTEGER_OPERATORS: Partial<Record<number, BinaryOperator>> = {
  [OP.plus]: "add", [OP.minus]: "subtract", [OP.mul]: "multiply", [OP.and]: "and", [OP.or]: "or", [OP.xor]: "xor",
};

/** Undefined where `code` is no operation on two such values. */
export function applyBinary(code: number, left: Operand, right: Operand): Operand | undefined {
  const { type } = left;
  if (code >= OP.eq && code <= OP.ne) return generic(compare(code, left, right));
  if (type.kind === "float") {
    const operator = FLOAT_OPERATORS[code];
    return operator && fromDouble(type, binary(operator, asDouble(left), asDouble(right)));
  }
  if (code === OP.shl || code === OP.shr || code === OP.shra) return typed(type, shift(code, left, right.term));
  let operator = INTEGER_OPERATORS[code];
  if (code === OP.div) operator = type.kind === "unsigned" ? "divideUnsigned" : "divideSigned";
  if (code === OP.mod) operator = type.kind === "signed" ? "remainderSigned" : "remainderUnsigned";
  return operator && typed(type, binary(operator, left.term, right.term));
}
