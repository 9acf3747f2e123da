// C's arithmetic. Integers are worked on as whole words, and wrap when they are next read as their type.

import { binary, select } from "../../model/arithmetic.js";
import { type BinaryOperator, constant, missing, type Term } from "../../model/term.js";
import { type FloatType, linkedType, type PointerType, type Type } from "../../model/type.js";
import { inMemory, type Place, type Value } from "../../model/value.js";
import { decayed, sizeOfType } from "./access.js";
import { baseOf, downcast, upcast } from "./layout.js";
import { misuse, reasons } from "./errors.js";
import { chosenWords, computed } from "./places.js";
import { f64Of, f64ToWord, fromF64, integerOf, isFullyUnsigned, pairOf, truthOf, wordToF64 } from "./scalars.js";
import {
  commonType,
  DOUBLE,
  INT,
  isArithmetic,
  isChar,
  isIntegral,
  isScalar,
  isSigned,
  isWide,
  LONG,
  promoted,
  WORD_BITS,
  WORD_BYTES,
} from "./types.js";
import { f64ToX87, negatedPair, negatedX87, PAIR_OPERATIONS, x87Of, x87ToF64, x87ToWord } from "./wide-numbers.js";
import { negated, scaled, SIGN_BIT } from "./terms.js";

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

export type ArithmeticOperator = "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<<" | ">>";

const OPERATORS: Record<
  ArithmeticOperator,
  { signed: BinaryOperator; unsigned?: BinaryOperator; float?: BinaryOperator }
> = {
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

/** A larger struct is chosen by its address alone. */
const LARGEST_IN_REGISTERS = 32;

const strideOf = (type: PointerType): number => sizeOfType(linkedType(type.target));

function pointerArithmetic(operator: ArithmeticOperator, a: Value, b: Value): Value | undefined {
  if (operator !== "+" && operator !== "-") return undefined;
  if (a.type.kind !== "pointer") {
    return operator === "+" && b.type.kind === "pointer" ? pointerArithmetic(operator, b, a) : undefined;
  }
  if (isIntegral(b.type)) {
    // A pointer's printer may read what lies before the pointer, which is not there once it has moved.
    const type = a.type.printer ? { ...a.type, printer: undefined } : a.type;
    return computed(type, binary(OPERATORS[operator].signed, integerOf(a), scaled(integerOf(b), strideOf(a.type))));
  }
  if (operator === "+" || b.type.kind !== "pointer" || strideOf(a.type) !== strideOf(b.type)) return undefined;
  const bytes = binary("subtract", integerOf(a), integerOf(b));
  return computed(LONG, binary("divideSigned", bytes, constant(strideOf(a.type))));
}

function numberArithmetic(operator: ArithmeticOperator, a: Value, b: Value): Value | undefined {
  const { signed, unsigned = signed, float } = OPERATORS[operator];
  if (!float && !(isIntegral(a.type) && isIntegral(b.type))) return undefined;
  const isShift = operator === "<<" || operator === ">>";
  const type = isShift ? promoted(a.type) : commonType(a.type, b.type);
  const onPairs = isIntegral(type) ? PAIR_OPERATIONS[operator] : undefined;
  if (isWide(type) && !onPairs) throw misuse.wideArithmetic(operator, type);
  const [left, right] = [converted(a, type), isShift ? b : converted(b, type)];
  if (isWide(type) && onPairs) {
    const { low, high } = onPairs(pairOf(left), pairOf(right), isSigned(type));
    return computed(type, low, high);
  }
  if (type.kind === "float") return float && fromF64(type, binary(float, f64Of(left), f64Of(right)));
  return computed(type, binary(isSigned(type) ? signed : unsigned, integerOf(left), integerOf(right)));
}

export function arithmetic(operator: ArithmeticOperator, left: Value, right: Value): Value {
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
  if (type.kind === "float" && type.format !== "x87") throw misuse.wideArithmetic("-", type);
  const { low, high } = type.kind === "float" ? negatedX87(x87Of(value)) : negatedPair(pairOf(value));
  return computed(type, low, high);
}

export function prefixed(operator: "+" | "-" | "~", operand: Value): Value {
  const value = decayed(operand);
  if (!(operator === "~" ? isIntegral : isArithmetic)(value.type)) throw misuse.badOperand(operator, operand.type);
  const number = converted(value, promoted(value.type));
  if (operator === "~") return arithmetic("^", number, computed(INT, constant(-1)));
  return operator === "-" ? minus(number) : number;
}

export function cast(value: Value, type: Type): Value {
  const isSameRecord = value.type.kind === type.kind && value.type.name === type.name && value.type.size === type.size;
  // As in GDB, a cast to an array shows the memory where the value is.
  const isOverlay = type.kind === "array" && (value.place.kind === "memory" || value.place.kind === "missing");
  if (isSameRecord || isOverlay) return { type, place: value.place };
  const operand = decayed(value);
  const moved = type.kind === "pointer" ? (upcast(operand, type) ?? downcast(operand, type)) : baseOf(value, type);
  return moved ?? converted(operand, type);
}

function addressIn({ place }: Value): Term {
  if (place.kind === "memory") return place.address;
  return missing(place.kind === "missing" ? place.why : reasons.notInMemory);
}

function typeOfChoice(a: Type, b: Type): Type | undefined {
  if (a.kind === "enum" && a.name === b.name) return a;
  if (isArithmetic(a) && isArithmetic(b)) return commonType(a, b);
  if (a.kind === "pointer" && b.kind === "pointer") return linkedType(a.target).kind === "void" ? b : a;
  if (a.kind === "pointer" && isIntegral(b)) return a;
  return b.kind === "pointer" && isIntegral(a) ? b : undefined;
}

const isTextWithoutAddress = ({ type, place }: Value): boolean =>
  type.kind === "array" && isChar(type.element) && place.kind !== "memory";

/** String literals are not in the program's memory, so the choice is between their bytes. */
function chosenText(condition: Term, then: Value, otherwise: Value): Value {
  const { type } = then.type.size > otherwise.type.size ? then : otherwise;
  const padded = ({ type: { size }, place }: Value): Place => {
    const padding = {
      size: type.size - size,
      place: { kind: "bytes", bytes: new Uint8Array(type.size - size) },
    } as const;
    return { kind: "pieces", pieces: [{ size, place }, padding] };
  };
  return { type, place: chosenWords(condition, padded(then), padded(otherwise), type.size) };
}

/** `condition ? then : otherwise` */
export function chosen(condition: Term, then: Value, otherwise: Value): Value {
  if ([then, otherwise].every(isTextWithoutAddress)) return chosenText(condition, then, otherwise);
  if ([then, otherwise].some(({ type, place }) => type.kind === "array" && place.kind === "bytes")) {
    throw misuse.literalInChoice();
  }
  const [a, b] = [decayed(then), decayed(otherwise)];
  const type = typeOfChoice(a.type, b.type);
  if (type) return { type, place: chosenWords(condition, cast(a, type).place, cast(b, type).place, type.size) };
  if (a.type.name !== b.type.name) throw misuse.badOperands("?:", then.type, otherwise.type);
  const areInMemory = a.place.kind === "memory" && b.place.kind === "memory";
  if (!areInMemory && a.type.size <= LARGEST_IN_REGISTERS) {
    return { type: a.type, place: chosenWords(condition, a.place, b.place, a.type.size) };
  }
  return { type: a.type, place: inMemory(select(condition, addressIn(a), addressIn(b))) };
}
