// Arithmetic on a word that is held as two 32-bit halves, since a bigint costs an allocation. arithmetic.ts says what
// each operator means, and does the work wherever the halves have no quicker way to the same result.

import { applyBinary, applyUnary } from "./arithmetic.js";
import { HALF_RANGE, HALF_WORD, WORD } from "./record-layout.js";
import type { BinaryOperator, UnaryOperator } from "./term.js";

export const HALF_BITS = 32;
const SHIFT_MASK = 2 * HALF_BITS - 1;
const scratch = new DataView(new ArrayBuffer(WORD));

/** Each half is a signed 32-bit number, which V8 does not box. */
export class Halves {
  low = 0;
  high = 0;

  set(low: number, high: number): void {
    this.low = low | 0;
    this.high = high | 0;
  }

  /** For a whole number, of either sign. */
  setNumber(value: number): void {
    this.set(value, Math.floor(value / HALF_RANGE));
  }

  setBigint(value: bigint): void {
    scratch.setBigUint64(0, value, true);
    this.set(scratch.getInt32(0, true), scratch.getInt32(HALF_WORD, true));
  }

  setF64(value: number): void {
    scratch.setFloat64(0, value, true);
    this.set(scratch.getInt32(0, true), scratch.getInt32(HALF_WORD, true));
  }

  /** Zero-extends `size` bytes, which is 1, 2, 4 or 8. */
  load(view: DataView, at: number, size: number): void {
    if (size >= HALF_WORD) this.low = view.getInt32(at, true);
    else this.low = size === 1 ? view.getUint8(at) : view.getUint16(at, true);
    this.high = size === WORD ? view.getInt32(at + HALF_WORD, true) : 0;
  }

  /** Keeps the low `bits`, of which there are 1 to 64. */
  extend(bits: number, isSigned: boolean): void {
    // JavaScript takes the count of a shift modulo 32.
    const spare = -bits;
    if (bits > HALF_BITS) {
      this.high = isSigned ? (this.high << spare) >> spare : ((this.high << spare) >>> spare) | 0;
    } else {
      this.low = isSigned ? (this.low << spare) >> spare : ((this.low << spare) >>> spare) | 0;
      this.high = isSigned && this.low < 0 ? -1 : 0;
    }
  }

  get isZero(): boolean {
    return (this.low | this.high) === 0;
  }
}

function inScratch(low: number, high: number): DataView {
  scratch.setInt32(0, low, true);
  scratch.setInt32(HALF_WORD, high, true);
  return scratch;
}

export const bigintOf = (low: number, high: number): bigint => inScratch(low, high).getBigUint64(0, true);
export const f64Of = (low: number, high: number): number => inScratch(low, high).getFloat64(0, true);
export const f32Of = (low: number): number => inScratch(low, 0).getFloat32(0, true);
/** These two give the nearest double. */
export const signedOf = (low: number, high: number): number => high * HALF_RANGE + (low >>> 0);
export const unsignedOf = (low: number, high: number): number => (high >>> 0) * HALF_RANGE + (low >>> 0);

/** Replaces `word` with the result. */
export type UnaryStep = (word: Halves) => void;
/** `word` is the right operand, and gets the result. False for a division by zero. */
export type BinaryStep = (word: Halves, low: number, high: number) => boolean;

const UNARY: Partial<Record<UnaryOperator, UnaryStep>> = {
  signExtend8: (word) => word.extend(8, true),
  signExtend16: (word) => word.extend(16, true),
  signExtend32: (word) => word.extend(32, true),
  f32ToF64: (word) => word.setF64(f32Of(word.low)),
  signedToF64: (word) => word.setF64(signedOf(word.low, word.high)),
};

export function unaryStep(operator: UnaryOperator): UnaryStep {
  return UNARY[operator] ?? ((word) => word.setBigint(applyUnary(operator, bigintOf(word.low, word.high))));
}

function exactStep(operator: BinaryOperator): BinaryStep {
  return (word, low, high) => {
    const result = applyBinary(operator, bigintOf(low, high), bigintOf(word.low, word.high));
    if (result !== undefined) word.setBigint(result);
    return result !== undefined;
  };
}

/** In doubles, where they hold both operands and the result exactly. */
function inDoubles(
  operator: BinaryOperator,
  numberOf: typeof signedOf,
  apply: (left: number, right: number) => number,
): BinaryStep {
  const exactly = exactStep(operator);
  return (word, low, high) => {
    const left = numberOf(low, high);
    const right = numberOf(word.low, word.high);
    const result = apply(left, right);
    const isExact = Number.isSafeInteger(left) && Number.isSafeInteger(right) && Number.isSafeInteger(result);
    return isExact ? (word.setNumber(result), true) : exactly(word, low, high);
  };
}

function give(word: Halves, low: number, high: number): true {
  word.set(low, high);
  return true;
}

const truth = (word: Halves, holds: boolean): true => give(word, holds ? 1 : 0, 0);
const giveF64 = (word: Halves, value: number): true => (word.setF64(value), true);
const isBelow = (left: number, right: number): boolean => left >>> 0 < right >>> 0;

/** `fill` is the half that comes in from above. */
function shiftRight(word: Halves, low: number, high: number, fill: number): true {
  const count = word.low & SHIFT_MASK;
  if (count >= HALF_BITS) [low, high] = [high, fill];
  if (count % HALF_BITS === 0) return give(word, low, high);
  return give(word, (low >>> count) | (high << -count), (high >>> count) | (fill << -count));
}

const BINARY: Record<BinaryOperator, BinaryStep> = {
  add: (word, low, high) => give(word, low + word.low, high + word.high + Number(isBelow(low + word.low, low))),
  subtract: (word, low, high) => give(word, low - word.low, high - word.high - Number(isBelow(low, word.low))),
  multiply: inDoubles("multiply", signedOf, (left, right) => left * right),
  and: (word, low, high) => give(word, low & word.low, high & word.high),
  or: (word, low, high) => give(word, low | word.low, high | word.high),
  xor: (word, low, high) => give(word, low ^ word.low, high ^ word.high),
  divideSigned: inDoubles("divideSigned", signedOf, (left, right) => Math.trunc(left / right)),
  divideUnsigned: inDoubles("divideUnsigned", unsignedOf, (left, right) => Math.trunc(left / right)),
  remainderSigned: inDoubles("remainderSigned", signedOf, (left, right) => left % right),
  remainderUnsigned: inDoubles("remainderUnsigned", unsignedOf, (left, right) => left % right),
  shiftLeft(word, low, high) {
    const count = word.low & SHIFT_MASK;
    if (count >= HALF_BITS) return give(word, 0, low << count);
    return give(word, low << count, count === 0 ? high : (high << count) | (low >>> -count));
  },
  shiftRightSigned: (word, low, high) => shiftRight(word, low, high, high < 0 ? -1 : 0),
  shiftRightUnsigned: (word, low, high) => shiftRight(word, low, high, 0),
  equal: (word, low, high) => truth(word, low === word.low && high === word.high),
  lessSigned: (word, low, high) => truth(word, high === word.high ? isBelow(low, word.low) : high < word.high),
  lessUnsigned: (word, low, high) =>
    truth(word, high === word.high ? isBelow(low, word.low) : isBelow(high, word.high)),
  addF64: (word, low, high) => giveF64(word, f64Of(low, high) + f64Of(word.low, word.high)),
  subtractF64: (word, low, high) => giveF64(word, f64Of(low, high) - f64Of(word.low, word.high)),
  multiplyF64: (word, low, high) => giveF64(word, f64Of(low, high) * f64Of(word.low, word.high)),
  divideF64: (word, low, high) => giveF64(word, f64Of(low, high) / f64Of(word.low, word.high)),
  equalF64: (word, low, high) => truth(word, f64Of(low, high) === f64Of(word.low, word.high)),
  lessF64: (word, low, high) => truth(word, f64Of(low, high) < f64Of(word.low, word.high)),
  lessOrEqualF64: (word, low, high) => truth(word, f64Of(low, high) <= f64Of(word.low, word.high)),
};

export const binaryStep = (operator: BinaryOperator): BinaryStep => BINARY[operator];
