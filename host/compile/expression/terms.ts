// Shorthands for building terms.

import { binary, isNegative, select, unary } from "../../model/arithmetic.js";
import { constant, missing, ONE, operands, type Term, type UnaryOperator, ZERO } from "../../model/term.js";
import { BYTE_BITS, WORD_BITS } from "./types.js";

export { isNegative, ONE, ZERO };
export const SIGN_BIT = constant(1n << BigInt(WORD_BITS - 1));

const SIGN_EXTENSIONS = new Map<number, UnaryOperator>([
  [8, "signExtend8"],
  [16, "signExtend16"],
  [32, "signExtend32"],
]);

const COMPARISONS = new Set(["equal", "lessSigned", "lessUnsigned", "equalF64", "lessF64", "lessOrEqualF64"]);

export const offsetBy = (term: Term, bytes: number | bigint): Term => binary("add", term, constant(bytes));
export const isZero = (term: Term): Term => binary("equal", term, ZERO);
export const negated = (term: Term): Term => binary("subtract", ZERO, term);
/** A word of copies of its highest bit. */
export const signWord = (term: Term): Term => binary("shiftRightSigned", term, constant(WORD_BITS - 1));
/** Evaluates `second` only where `first` holds. */
export const both = (first: Term, second: Term): Term => select(first, second, ZERO);

export const least = (a: Term, b: Term): Term => select(binary("lessUnsigned", a, b), a, b);

export function scaled(term: Term, factor: number): Term {
  return factor === 1 ? term : binary("multiply", term, constant(factor));
}

export function shiftedLeft(term: Term, bits: number): Term {
  return bits === 0 ? term : binary("shiftLeft", term, constant(bits));
}

export function shiftedRight(term: Term, bits: number): Term {
  return bits === 0 ? term : binary("shiftRightUnsigned", term, constant(bits));
}

/** `term` where `condition` holds, and a failure elsewhere. */
export function provided(condition: Term, term: Term, why: string): Term {
  return term.op === "missing" ? term : select(condition, term, missing(why));
}

/** How many low bits of a term can be set. */
function widthOf(term: Term): number {
  if (term.op === "load") return term.size * BYTE_BITS;
  if (term.op === "constant") return term.value.toString(2).length;
  if (term.op === "select") return Math.max(widthOf(term.then), widthOf(term.otherwise));
  if (term.op !== "binary") return WORD_BITS;
  if (term.operator === "and") return widthOf(term.right);
  return COMPARISONS.has(term.operator) ? 1 : WORD_BITS;
}

/** 0 or 1. */
export function isNonZero(term: Term): Term {
  return widthOf(term) === 1 ? term : binary("lessUnsigned", ZERO, term);
}

/** The low `bits` of a term, extended to a whole word. */
export function extended(term: Term, bits: number, signed: boolean): Term {
  if (bits >= WORD_BITS || widthOf(term) <= (signed ? bits - 1 : bits)) return term;
  if (!signed) return binary("and", term, constant((1n << BigInt(bits)) - 1n));
  const extension = SIGN_EXTENSIONS.get(bits);
  if (extension) return term.op === "unary" && term.operator === extension ? term : unary(extension, term);
  return binary("shiftRightSigned", shiftedLeft(term, WORD_BITS - bits), constant(WORD_BITS - bits));
}

const expandedSizes = new WeakMap<Term, number>();

/** The number of operations in a term when shared parts are written out, as they are in machine code. */
export function expandedSize(term: Term): number {
  let size = expandedSizes.get(term);
  if (size === undefined) {
    size = operands(term).reduce((sum, operand) => sum + expandedSize(operand), 1);
    expandedSizes.set(term, size);
  }
  return size;
}

/** Why a term fails at every hit, if it does. */
export function certainFailure(term: Term): string | undefined {
  if (term.op === "missing") return term.why;
  if (term.op === "select") {
    return certainFailure(term.condition) ?? (certainFailure(term.otherwise) && certainFailure(term.then));
  }
  return operands(term)
    .map(certainFailure)
    .find((why) => why !== undefined);
}
