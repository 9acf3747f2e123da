// D's operators are C's, as a tracepoint's expressions have them. Here is only where D differs, and what it does to strings.

import { type Comparator, compared as comparedInC } from "../../compile/expression/compare.js";
import * as C from "../../compile/expression/operators.js";
import { computed } from "../../compile/expression/places.js";
import { truthOf } from "../../compile/expression/scalars.js";
import { isNonZero } from "../../compile/expression/terms.js";
import {
  commonType,
  INT,
  isArithmetic,
  isIntegral,
  LONG,
  promoted,
  UNSIGNED_LONG,
} from "../../compile/expression/types.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Context } from "./context.js";
import { errors } from "./errors.js";
import {
  type Instruction,
  isLocal,
  localsIn,
  mayFail,
  type Operand,
  termOf,
  termsOfValue,
  type TextOperand,
  type WordOperand,
} from "./instructions.js";
import { addressIn } from "./memory.js";
import { withTarget } from "./source-values.js";
import type { Arithmetic, Position } from "./syntax.js";
import { isString, lengthOf, lenientText, textOf } from "./texts.js";
import { constantOf, isUnknown, numberOf, requireNumber, stringOf, type Typed, wordOf } from "./typed.js";
import { isCharArray, isCharPointer, isCompound, isText, isTextPointer, STRING, UNKNOWN } from "./types.js";

const COMPARATORS: readonly string[] = ["==", "!=", "<", ">", "<=", ">="];

export const isComparison = (operator: string): operator is Comparator => COMPARATORS.includes(operator);

export const truthValue = (at: Position, term: Term): Typed => ({ at, ...computed(INT, term) });

/** To a number or a pointer. */
export function converted(operand: Typed, type: Type, at = operand.at): Typed {
  return { ...C.converted(requireNumber(operand), type), at };
}

/** As for an assignment to a variable that is no struct or array. */
export function coerced(context: Context, operand: Typed, type: Type): Typed {
  const { at } = operand;
  if (isText(type)) return stringOf(at, textOf(context, operand), type);
  if (isText(operand.type) && isCharPointer(type)) return wordOf(at, type, addressIn(context, operand));
  if (isCompound(type) || type.kind === "void") throw errors.wrongType(at, "a number or a string", type.name);
  return { ...converted(operand, type), ...(isTextPointer(type) && { text: operand.text }) };
}

/** 0 or 1. A string is true unless it is empty. */
export function truth(context: Context, typed: Typed): Term {
  return isText(typed.type) ? isNonZero(termOf(lengthOf(context, typed.text!))) : truthOf(requireNumber(typed));
}

/**
 * An operand that may fault is read by itself where the other has locals, which only the host may know. The program then
 * reads it, as residence.ts expects from the clause without a site.
 */
export function readApart(context: Context, left: Typed, right: Typed): [Typed, Typed] {
  const beside = (one: Typed, other: Typed): Typed => {
    const mayFault = one.place.kind !== "word" || mayFail(one.place.term);
    return mayFault && localsIn(termsOfValue(other)).length > 0 ? context.settled(one) : one;
  };
  return [beside(left, right), beside(right, left)];
}

/** DTrace keeps 64 bits within an expression, and scripts count on that for `seconds * 1000000000`. */
function wideProduct(operator: "*" | "<<", left: Typed, right: Typed, at: Position): Typed {
  const product = { ...C.arithmetic(operator, converted(left, LONG), right), at };
  const narrow = converted(product, INT);
  return constantOf(narrow) !== undefined && constantOf(narrow) === constantOf(product) ? narrow : product;
}

export function arithmetic(context: Context, operator: Arithmetic, left: Typed, right: Typed, at: Position): Typed {
  const isStep = operator === "+" || operator === "-";
  const [a, b] = readApart(context, requireNumber(left), requireNumber(right)).map((operand) => {
    if (operand.type.kind !== "pointer") return operand;
    return isStep ? withTarget(context, operand) : converted(operand, UNSIGNED_LONG);
  }) as [Typed, Typed];
  if (isUnknown(a) || isUnknown(b)) return context.unknown(at, a, b);
  const isOfInts =
    isIntegral(a.type) &&
    isIntegral(b.type) &&
    (operator === "<<" ? promoted(a.type) : commonType(a.type, b.type)) === INT;
  if (isOfInts && (operator === "*" || operator === "<<")) return wideProduct(operator, a, b, at);
  return { ...C.arithmetic(operator, a, b), at };
}

export function prefixed(context: Context, operator: "-" | "+" | "~", operand: Typed, at: Position): Typed {
  const number = requireNumber(operand);
  if (isUnknown(number)) return context.unknown(at, number);
  return { ...C.prefixed(operator, number.type.kind === "pointer" ? converted(number, UNSIGNED_LONG) : number), at };
}

function orderOfTexts(context: Context, left: TextOperand, right: TextOperand): WordOperand {
  if (!isLocal(left) && !isLocal(right)) return BigInt(left < right ? -1 : Number(left > right));
  const to = context.local();
  context.emit({ kind: "compare", to, left, right });
  return to;
}

export function compared(context: Context, operator: Comparator, left: Typed, right: Typed, at: Position): Typed {
  // An array of characters is an address beside a number, as in C.
  const asksForText = (one: Typed, other: Typed): boolean =>
    isString(one) && (!isCharArray(one.type) || isString(other));
  if (asksForText(left, right) || asksForText(right, left)) {
    const order = wordOf(at, LONG, orderOfTexts(context, textOf(context, left), textOf(context, right)));
    return truthValue(at, comparedInC(operator, order, numberOf(at, LONG, 0)));
  }
  if (isUnknown(left) || isUnknown(right)) return converted(context.unknown(at, left, right), INT);
  return truthValue(at, comparedInC(operator, ...readApart(context, requireNumber(left), requireNumber(right))));
}

function typeOfChoice(a: Typed, b: Typed): Type {
  if (isString(a) || isString(b)) return [a.type, b.type].find(isText) ?? STRING;
  if (isUnknown(a) || isUnknown(b)) return UNKNOWN;
  const [first, second] = [requireNumber(a).type, requireNumber(b).type];
  if (first.kind === "enum" && first.name === second.name) return first;
  if (isArithmetic(first) && isArithmetic(second)) return commonType(first, second);
  return first.kind === "pointer" ? first : second;
}

/** `condition ? then : otherwise`. Only the branch that is taken is worked out. */
export function chosen(
  context: Context,
  condition: Term,
  branches: readonly [() => Typed, () => Typed],
  at: Position,
): Typed {
  const test = context.word(condition);
  const bound = branches.map((compile) => context.block(compile));
  const type = typeOfChoice(bound[0]![1], bound[1]![1]);
  const [then, otherwise] = bound.map(([instructions, typed]) =>
    context.block((): Operand => {
      const value = coerced(context, typed, type);
      return isText(type) ? value.text! : context.bits(value);
    }, instructions),
  ) as [[Instruction[], Operand], [Instruction[], Operand]];
  let result = test === 0n ? otherwise[1] : then[1];
  if (isLocal(test)) {
    result = context.local(isText(type));
    context.emit({
      kind: "if",
      condition: test,
      then: then[0],
      otherwise: otherwise[0],
      result: { to: result, then: then[1], otherwise: otherwise[1] },
    });
  } else {
    context.emitIf(test, then[0], otherwise[0]);
  }
  if (isText(type)) return stringOf(at, result as TextOperand, type);
  const word = wordOf(at, type, result as WordOperand);
  if (!isTextPointer(type) || bound.every(([, { text }]) => text === undefined)) return word;
  // The text that a variable has kept goes with its pointer.
  const textIn = (branch: number) => (): Typed =>
    stringOf(at, lenientText(context, { ...word, text: bound[branch]![1].text }));
  return { ...word, text: chosen(context, termOf(test), [textIn(0), textIn(1)], at).text };
}
