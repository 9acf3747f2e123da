// The meaning of each operator of a term, and constructors that work out at once what is already known.

import {
  type BinaryOperator,
  constant,
  missing,
  plus,
  type Term,
  type Text,
  type UnaryOperator,
  ZERO,
} from "./term.js";

export const DIVISION_BY_ZERO = "division by zero";

const INDEFINITE_INTEGER = 1n << 63n;
const F32_PRECISION = 24;
const scratch = new DataView(new ArrayBuffer(8));

export function f64FromBits(bits: bigint): number {
  scratch.setBigUint64(0, bits);
  return scratch.getFloat64(0);
}

export function bitsOfF64(value: number): bigint {
  scratch.setFloat64(0, value);
  return scratch.getBigUint64(0);
}

export function f32FromBits(bits: bigint): number {
  scratch.setUint32(0, Number(BigInt.asUintN(32, bits)));
  return scratch.getFloat32(0);
}

export function bitsOfF32(value: number): bigint {
  scratch.setFloat32(0, value);
  return BigInt(scratch.getUint32(0));
}

const signed = (word: bigint): bigint => BigInt.asIntN(64, word);
const truth = (holds: boolean): bigint => (holds ? 1n : 0n);

/** Going through a double would round twice, so the bits that cannot matter first shrink to one sticky bit. */
function signedToF32(value: bigint): number {
  const magnitude = value < 0n ? -value : value;
  const spare = BigInt(Math.max(0, magnitude.toString(2).length - 2 * F32_PRECISION));
  const sticky = truth(magnitude % (1n << spare) !== 0n);
  const rounded = Number(((magnitude >> spare) | sticky) << spare);
  return value < 0n ? -rounded : rounded;
}

const UNARY: Record<UnaryOperator, (word: bigint) => bigint> = {
  signExtend8: (word) => BigInt.asIntN(8, word),
  signExtend16: (word) => BigInt.asIntN(16, word),
  signExtend32: (word) => BigInt.asIntN(32, word),
  f32ToF64: (word) => bitsOfF64(f32FromBits(word)),
  f64ToF32: (word) => bitsOfF32(f64FromBits(word)),
  signedToF32: (word) => bitsOfF32(signedToF32(signed(word))),
  signedToF64: (word) => bitsOfF64(Number(signed(word))),
  f64ToSigned: (word) => {
    const value = Math.trunc(f64FromBits(word));
    return Math.abs(value) < 2 ** 63 ? BigInt(value) : INDEFINITE_INTEGER;
  },
  bitLength: (word) => (word === 0n ? 0n : BigInt(word.toString(2).length)),
};

const BINARY: Record<BinaryOperator, (left: bigint, right: bigint) => bigint | undefined> = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  divideSigned: (a, b) => (b === 0n ? undefined : signed(a) / signed(b)),
  divideUnsigned: (a, b) => (b === 0n ? undefined : a / b),
  remainderSigned: (a, b) => (b === 0n ? undefined : signed(a) % signed(b)),
  remainderUnsigned: (a, b) => (b === 0n ? undefined : a % b),
  shiftLeft: (a, b) => a << (b % 64n),
  shiftRightSigned: (a, b) => signed(a) >> (b % 64n),
  shiftRightUnsigned: (a, b) => a >> (b % 64n),
  equal: (a, b) => truth(a === b),
  lessSigned: (a, b) => truth(signed(a) < signed(b)),
  lessUnsigned: (a, b) => truth(a < b),
  addF64: (a, b) => bitsOfF64(f64FromBits(a) + f64FromBits(b)),
  subtractF64: (a, b) => bitsOfF64(f64FromBits(a) - f64FromBits(b)),
  multiplyF64: (a, b) => bitsOfF64(f64FromBits(a) * f64FromBits(b)),
  divideF64: (a, b) => bitsOfF64(f64FromBits(a) / f64FromBits(b)),
  equalF64: (a, b) => truth(f64FromBits(a) === f64FromBits(b)),
  lessF64: (a, b) => truth(f64FromBits(a) < f64FromBits(b)),
  lessOrEqualF64: (a, b) => truth(f64FromBits(a) <= f64FromBits(b)),
};

export function applyUnary(operator: UnaryOperator, word: bigint): bigint {
  return BigInt.asUintN(64, UNARY[operator](word));
}

/** Undefined for a division by zero. */
export function applyBinary(operator: BinaryOperator, left: bigint, right: bigint): bigint | undefined {
  const result = BINARY[operator](left, right);
  return result === undefined ? undefined : BigInt.asUintN(64, result);
}

export function unary(operator: UnaryOperator, operand: Term): Term {
  if (operand.op === "missing") return operand;
  return operand.op === "constant" ? constant(applyUnary(operator, operand.value)) : { op: "unary", operator, operand };
}

export function binary(operator: BinaryOperator, left: Term, right: Term): Term {
  if (left.op === "missing") return left;
  if (right.op === "missing") return right;
  if (left.op === "constant" && right.op === "constant") {
    const result = applyBinary(operator, left.value, right.value);
    return result === undefined ? missing(DIVISION_BY_ZERO) : constant(result);
  }
  if (operator === "add" && left.op === "constant") return plus(right, left.value);
  if (operator === "add" && right.op === "constant") return plus(left, right.value);
  if (operator === "subtract" && right.op === "constant") return plus(left, -right.value);
  return { op: "binary", operator, left, right };
}

export const isNegative = (term: Term): Term => binary("lessSigned", term, ZERO);

export function select(condition: Term, then: Term, otherwise: Term): Term {
  if (condition.op === "missing") return condition;
  if (condition.op === "constant") return condition.value === 0n ? otherwise : then;
  return { op: "select", condition, then, otherwise };
}

/** Rebuilds a term with another in place of each outermost part for which `replace` gives one. */
export function substituted(term: Term, replace: (part: Term) => Term | undefined): Term {
  const replaced = replace(term);
  if (replaced) return replaced;
  const inner = (operand: Term): Term => substituted(operand, replace);
  const inText = (text: Text): Text =>
    text.kind === "memory"
      ? { ...text, address: inner(text.address), length: inner(text.length) }
      : { ...text, ...(text.length && { length: inner(text.length) }) };
  switch (term.op) {
    case "load": {
      const address = inner(term.address);
      return address.op === "missing" ? address : { ...term, address };
    }
    case "unary":
      return unary(term.operator, inner(term.operand));
    case "binary":
      return binary(term.operator, inner(term.left), inner(term.right));
    case "select":
      return select(inner(term.condition), inner(term.then), inner(term.otherwise));
    case "compareText":
      return { ...term, left: inText(term.left), right: inText(term.right) };
    case "textLength":
      return { ...term, text: inText(term.text) };
    case "searchText":
      return { ...term, text: inText(term.text), part: inText(term.part) };
    case "search":
      return {
        ...term,
        arguments: term.arguments.map(inner),
        sought: term.sought.map(inner),
        ...(term.size && { size: inner(term.size) }),
        ...(term.standsFor && { standsFor: inner(term.standsFor) }),
      };
    default:
      return term;
  }
}
