// C's operators and conversions.

import { errors, faults } from "./errors.js";
import type { Arithmetic, Relation, Logical, Position } from "./syntax.js";
import {
  castText,
  constantOf,
  derived,
  integerRun,
  joinRemotes,
  remoteOf,
  requireNumber,
  type Eval,
  stringRun,
  truthRun,
  type Typed,
} from "./typed.js";
import {
  commonType,
  holdsAllOf,
  INT,
  isText,
  LONG,
  pointerTo,
  promoted,
  sizeOf,
  SOURCE,
  STRING,
  type DType,
  wordType,
  wrapperOf,
} from "./types.js";
import { asInteger, asNumber, asString, type DValue } from "./values.js";
import { escaped } from "./strings.js";

const SHIFT_MASK = 63n;

function divisor(value: bigint): bigint {
  if (value === 0n) throw faults.divideByZero();
  return value;
}

const INTEGER_OPERATORS: Record<Arithmetic, (a: bigint, b: bigint) => bigint> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / divisor(b),
  "%": (a, b) => a % divisor(b),
  "&": (a, b) => a & b,
  "|": (a, b) => a | b,
  "^": (a, b) => a ^ b,
  "<<": (a, b) => a << (b & SHIFT_MASK),
  ">>": (a, b) => a >> (b & SHIFT_MASK),
};

const FLOAT_OPERATORS: Partial<Record<Arithmetic, (a: number, b: number) => number>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
};

type Ordered = bigint | number | string;

const COMPARISONS: Record<Relation, (a: Ordered, b: Ordered) => boolean> = {
  "==": (a, b) => a <= b && a >= b,
  "!=": (a, b) => !(a <= b && a >= b),
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "<=": (a, b) => a <= b,
  ">=": (a, b) => a >= b,
};

export const isComparison = (operator: string): operator is Relation => operator in COMPARISONS;

const isZero = ({ constant }: Typed): boolean => constant === 0n;
const pointee = ({ type }: Typed): DType | undefined => ("target" in type ? type.target : undefined);

function truncated(value: DValue): bigint {
  return typeof value === "number" && Number.isFinite(value) ? BigInt(Math.trunc(value)) : asInteger(value);
}

/** To an integer or a pointer. */
export function converted(operand: Typed, type: DType, at = operand.at): Typed {
  const word = wordType(type);
  const isSource = requireNumber(operand).type.kind === "source";
  const make = (): Eval => {
    const run = operand.make();
    if (!isSource && holdsAllOf(word, wordType(operand.type))) return run;
    const wrap = wrapperOf(word);
    return isSource ? (hit) => wrap(truncated(run(hit))) : (hit) => wrap(run(hit) as bigint);
  };
  const isSame = !isSource && wordType(operand.type).name === word.name;
  const remote = isSame ? operand.remote : joinRemotes([operand.remote], (text) => castText(type, text));
  return derived({ at, type, remote, make }, [operand]);
}

/** As for an assignment. Zero stands for the empty string too. */
export function coerced(operand: Typed, type: DType): Typed {
  const { at } = operand;
  if (isText(type))
    return isZero(operand)
      ? constantOf(at, type, "")
      : derived({ at, type, make: () => stringRun(operand) }, [operand]);
  if (type.kind === "source") return isText(operand.type) ? operand : { ...requireNumber(operand), type };
  if (type.kind !== "integer" && type.kind !== "pointer") throw errors.wrongType(at, "a number or a string", type.name);
  return converted(operand, type);
}

/** With a value of the program whose type is not known here: as doubles if either is a float, and else as longs. */
function looseArithmetic(operator: Arithmetic, left: Typed, right: Typed): Eval {
  const [a, b] = [requireNumber(left).make(), requireNumber(right).make()];
  const [onIntegers, onFloats] = [INTEGER_OPERATORS[operator], FLOAT_OPERATORS[operator]];
  return (hit) => {
    const [x, y] = [asNumber(a(hit)), asNumber(b(hit))];
    if (onFloats && (typeof x === "number" || typeof y === "number")) return onFloats(Number(x), Number(y));
    return BigInt.asIntN(64, onIntegers(asInteger(x), asInteger(y)));
  };
}

function strideOf(target: DType, at: Position): Typed {
  return constantOf(at, LONG, BigInt(target.kind === "void" ? 1 : sizeOf(target, at)));
}

function pointerArithmetic(operator: "+" | "-", left: Typed, right: Typed, at: Position): Typed {
  const [pointer, other] = pointee(left) ? [left, right] : [right, left];
  const target = pointee(pointer)!;
  const stride = strideOf(target, at);
  const address = converted(pointer, LONG);
  if (pointee(other)) return arithmetic("/", arithmetic(operator, address, converted(other, LONG), at), stride, at);
  const distance = stride.constant === 1n ? other : arithmetic("*", other, stride, at);
  const type = pointer.type.kind === "pointer" ? pointer.type : pointerTo(target);
  return converted(arithmetic(operator, address, distance, at), type, at);
}

/** DTrace keeps 64 bits within an expression, and scripts count on that for `seconds * 1000000000`. */
function wideProduct(operator: "*" | "<<", left: Typed, right: Typed, at: Position): Typed {
  const product = arithmetic(operator, converted(left, LONG), right, at);
  const narrow = converted(product, INT);
  return narrow.constant !== undefined && narrow.constant === product.constant ? narrow : product;
}

export function arithmetic(operator: Arithmetic, left: Typed, right: Typed, at: Position): Typed {
  const isStep = operator === "+" ? (pointee(left) ?? pointee(right)) : operator === "-" && pointee(left);
  if (isStep) return pointerArithmetic(operator as "+" | "-", left, right, at);
  const mayFail = (operator === "/" || operator === "%") && !right.constant;
  const remote = joinRemotes(
    [left.remote, right.remote],
    (a, b) => `(${a} ${operator} ${b})`,
    mayFail ? { mayFail } : {},
  );
  if (left.type.kind === "source" || right.type.kind === "source") {
    return derived({ at, type: SOURCE, remote, make: () => looseArithmetic(operator, left, right) }, [left, right]);
  }
  const isShift = operator === "<<" || operator === ">>";
  const type = isShift ? promoted(wordType(left.type)) : commonType(wordType(left.type), wordType(right.type));
  if (type.name === INT.name && (operator === "*" || operator === "<<")) return wideProduct(operator, left, right, at);
  const operands = [converted(left, type), converted(right, isShift ? LONG : type)];
  const make = (): Eval => {
    const [a, b] = operands.map(integerRun) as [Eval<bigint>, Eval<bigint>];
    const [apply, wrap] = [INTEGER_OPERATORS[operator], wrapperOf(type)];
    return (hit) => wrap(apply(a(hit), b(hit)));
  };
  return derived({ at, type, remote, make }, operands);
}

/** A string is compared with NULL as with the empty string. */
function comparands(left: Typed, right: Typed): Eval<Ordered>[] {
  const both = [left, right];
  if (both.some(({ type }) => type.kind === "source")) {
    const asText = both.some(({ type }) => isText(type));
    return both.map((operand) => {
      const run = operand.make();
      return asText ? (hit) => asString(run(hit)) : (hit) => orderedOf(run(hit));
    });
  }
  if (both.some(({ type }) => isText(type))) return both.map((operand) => stringRun(coerced(operand, STRING)));
  const type = commonType(wordType(left.type), wordType(right.type));
  return both.map((operand) => integerRun(converted(operand, type)));
}

const orderedOf = (value: DValue): Ordered => (typeof value === "string" ? value : asNumber(value));

export function compared(operator: Relation, left: Typed, right: Typed, at: Position): Typed {
  const make = (): Eval => {
    const [a, b] = comparands(left, right) as [Eval<Ordered>, Eval<Ordered>];
    const holds = COMPARISONS[operator];
    return (hit) => (holds(a(hit), b(hit)) ? 1n : 0n);
  };
  const literal = typeof right.constant === "string" ? remoteOf(`"${escaped(right.constant)}"`) : undefined;
  const parts = literal
    ? [left.asText ?? (left.type.kind === "source" ? left.remote : undefined), literal]
    : [left.remote, right.remote];
  const remote = joinRemotes(parts, (a, b) => `(${a} ${operator} ${b})`, { isCopy: false });
  return derived({ at, type: INT, remote, make }, [left, right]);
}

export function logical(operator: Logical, left: Typed, right: Typed, at: Position): Typed {
  const make = (): Eval => {
    const [a, b] = [truthRun(left), truthRun(right)];
    if (operator === "^^") return (hit) => (a(hit) === b(hit) ? 0n : 1n);
    return operator === "&&" ? (hit) => (a(hit) && b(hit) ? 1n : 0n) : (hit) => (a(hit) || b(hit) ? 1n : 0n);
  };
  const spell = (a: string, b: string): string => (operator === "^^" ? `(!${a} != !${b})` : `(${a} ${operator} ${b})`);
  return derived({ at, type: INT, remote: joinRemotes([left.remote, right.remote], spell), make }, [left, right]);
}

export function prefixed(operator: "-" | "+" | "!" | "~", operand: Typed, at: Position): Typed {
  const zero = constantOf(at, INT, 0n);
  if (operator === "!") return logical("^^", operand, constantOf(at, INT, 1n), at);
  if (operator === "~") return arithmetic("^", operand, arithmetic("-", zero, constantOf(at, INT, 1n), at), at);
  return arithmetic(operator, zero, operand, at);
}

function typeOfChoice(a: Typed, b: Typed): DType {
  const types = [a.type, b.type];
  const special = types.find(isText) ?? types.find(({ kind }) => kind === "source" || kind === "pointer");
  return special ?? commonType(wordType(a.type), wordType(b.type));
}

export function chosen(condition: Typed, then: Typed, otherwise: Typed, at: Position): Typed {
  const type = typeOfChoice(then, otherwise);
  const operands = [condition, coerced(then, type), coerced(otherwise, type)] as const;
  const make = (): Eval => {
    const [holds, a, b] = [truthRun(condition), operands[1].make(), operands[2].make()];
    return (hit) => (holds(hit) ? a(hit) : b(hit));
  };
  const remotes = operands.map((operand) => operand.remote);
  // A condition that only the host can decide mostly keeps a null pointer from being read.
  const guess = isZero(otherwise) ? remotes[1] : isZero(then) ? remotes[2] : undefined;
  const typed: Typed = { at, type, make };
  const remote = joinRemotes(remotes, (c, a, b) => `(${c} ? ${a} : ${b})`) ?? (guess && { ...guess, guesses: [typed] });
  return derived({ ...typed, remote }, operands);
}
