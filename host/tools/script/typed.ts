// An expression that has been checked. Numbers, pointers and structs are values, as a tracepoint's expressions have them.

import { decayed } from "../../compile/expression/access.js";
import type { MemberValue } from "../../compile/expression/layout.js";
import { computed } from "../../compile/expression/places.js";
import { integerOf } from "../../compile/expression/scalars.js";
import { isIntegral, isScalar, isSigned, WORD_BITS } from "../../compile/expression/types.js";
import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent } from "../../model/value.js";
import { errors } from "./errors.js";
import { termOf, type TextOperand, type WordOperand } from "./instructions.js";
import type { Position } from "./syntax.js";
import { isText, STRING, UNKNOWN } from "./types.js";

export interface Typed extends MemberValue {
  readonly at: Position;
  /** A string's whole value. A variable that holds a `char *` of the program has this too: its text, as it was assigned. */
  readonly text?: TextOperand | undefined;
}

export const isUnknown = ({ type }: Typed): boolean => type === UNKNOWN;

export const wordOf = (at: Position, type: Type, word: WordOperand): Typed => ({ at, ...computed(type, termOf(word)) });

export const numberOf = (at: Position, type: Type, value: bigint | number): Typed => ({
  at,
  ...computed(type, constant(value)),
});

export const stringOf = (at: Position, text: TextOperand, type = STRING): Typed => ({
  at,
  type,
  place: absent("a string"),
  text,
});

/** Arrays, smart pointers and atomics have become what they stand for. */
export function requireNumber(typed: Typed): Typed {
  const value = isText(typed.type) ? typed : decayed(typed);
  if (!isScalar(value.type)) throw errors.wrongType(typed.at, "a number", typed.type.name);
  return { type: value.type, place: value.place, at: typed.at };
}

/** Undefined where it is no constant integer or pointer. */
export function constantOf(typed: Typed): bigint | undefined {
  if (!isIntegral(typed.type) && typed.type.kind !== "pointer") return undefined;
  const term = integerOf(typed);
  if (term.op !== "constant") return undefined;
  return isSigned(typed.type) ? BigInt.asIntN(WORD_BITS, term.value) : term.value;
}

export function constantInteger(typed: Typed): bigint {
  const value = constantOf(typed);
  if (value === undefined) throw errors.notConstant(typed.at, "an integer");
  return value;
}

export function constantString({ at, text }: Typed): string {
  if (typeof text !== "string") throw errors.notConstant(at, "a string");
  return text;
}

export function requireOperands(
  { at, name, operands }: { at: Position; name: string; operands: readonly unknown[] },
  least: number,
  most = least,
): void {
  if (operands.length < least || operands.length > most) throw errors.operandCount(at, name, least, most);
}
