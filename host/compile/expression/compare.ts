// == != < > <= >= on numbers, pointers and texts.

import { binary, select } from "../../model/arithmetic.js";
import { constant, missing, type Term, type Text } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import type { Place, SourceLanguage, Value } from "../../model/value.js";
import { decayed, dereferenced, isVariant, nilWord } from "./access.js";
import { equalInterfaces } from "./dynamic.js";
import { misuse, reasons } from "./errors.js";
import { isString, sequenceOf, upcast } from "./layout.js";
import { NIL } from "./names.js";
import { converted } from "./operators.js";
import { computed, onwards, pointee, slice, wordAt } from "./places.js";
import { f64Of, integerOf, pairOf } from "./scalars.js";
import {
  BYTE_BITS,
  commonType,
  isArithmetic,
  isIntegral,
  isSigned,
  isTerminated,
  isWide,
  isWideChar,
  UNSIGNED_LONG,
  VOID,
  VOID_POINTER,
} from "./types.js";
import { compareX87, equalPairs, lessPair, x87Of } from "./wide-numbers.js";
import { both, extended, isNonZero, isZero, negated, ONE, ZERO } from "./terms.js";
import { contentsOf, operandOf, payloadOf } from "./views.js";

export type Comparator = "==" | "!=" | "<" | ">" | "<=" | ">=";
type Relation = "equal" | "less" | "lessOrEqual";

const FLOAT_RELATIONS = { equal: "equalF64", less: "lessF64", lessOrEqual: "lessOrEqualF64" } as const;

/** The length given to a text that only its zero byte ends. */
export const UNBOUNDED = constant(2 ** 31 - 1);
const LESS = constant(-1);

function relateWords(relation: Relation, a: Term, b: Term, signed: boolean): Term {
  if (relation === "lessOrEqual") return isZero(relateWords("less", b, a, signed));
  return binary(relation === "equal" ? "equal" : signed ? "lessSigned" : "lessUnsigned", a, b);
}

function relateNumbers(relation: Relation, type: Type, left: Value, right: Value): Term {
  const [a, b] = [converted(left, type), converted(right, type)];
  if (type.kind === "float") {
    if (type.format === "f128") throw misuse.wideArithmetic(relation === "equal" ? "==" : "<", type);
    return isWide(type)
      ? compareX87(relation, x87Of(a), x87Of(b))
      : binary(FLOAT_RELATIONS[relation], f64Of(a), f64Of(b));
  }
  const signed = isSigned(type);
  if (!isWide(type)) return relateWords(relation, integerOf(a), integerOf(b), signed);
  if (relation === "equal") return equalPairs(pairOf(a), pairOf(b));
  return relation === "less" ? lessPair(pairOf(a), pairOf(b), signed) : isZero(lessPair(pairOf(b), pairOf(a), signed));
}

const isByte = (type: Type): boolean => type.kind === "integer" && type.size === 1;

/** A literal, a string class or a counted text makes a comparison one of texts. Two `char *` compare as pointers, as in C. */
function asksForText(value: Value): boolean {
  const { type, place } = value;
  if (type.kind !== "array") return isString(payloadOf(value) ?? value);
  return isByte(type.element) && (place.kind === "bytes" || type.counted === true);
}

/** An array of `length` characters that is held in registers. */
export interface HeldText {
  readonly kind: "held";
  readonly place: Place;
  readonly length: number;
}

/** `char tail[0]` is how older C spells a flexible array member. */
const isOpenEnded = ({ type, length }: Value): boolean => type.kind === "array" && type.length === 0 && !length;

/** The text that a value holds or points to, or the reason why it cannot be had. */
export function textOf(value: Value): Text | HeldText | string {
  const { type } = value;
  const held = type.kind === "pointer" ? undefined : operandOf(value);
  if (held) return textOf(held);
  // A printer may give a pointer a text of its own, with a length.
  const isPrinted = isString(value);
  const target = type.kind === "pointer" && !isPrinted ? linkedType(type.target) : undefined;
  if (target && !isByte(target) && target.kind !== "void") return textOf(dereferenced(value));
  const sequence = sequenceOf(value);
  if (!isByte(target ?? sequence?.element ?? UNSIGNED_LONG)) throw misuse.notText(type);
  const removed = value.place.kind === "implicitPointer" ? value.place : undefined;
  const place = sequence?.place ?? (removed ? onwards(removed.target, removed.offset) : pointee(value.place, 0));
  const length = (isOpenEnded(value) ? undefined : sequence?.length) ?? UNBOUNDED;
  const terminated = isTerminated(type) && !isPrinted;
  if (place.kind === "missing") return place.why;
  if (place.kind === "memory") return { kind: "memory", address: place.address, length, terminated };
  if (length.op !== "constant" || (place.kind !== "bytes" && !terminated)) return reasons.notInMemory;
  if (place.kind !== "bytes") return { kind: "held", place, length: Number(length.value) };
  const bytes = place.bytes.subarray(0, Number(length.value));
  const end = terminated ? bytes.indexOf(0) : -1;
  // A literal may spell out zero bytes of its own, before the one that ends it.
  const isLiteral = terminated && value.length !== undefined;
  return { kind: "literal", bytes: isLiteral ? bytes.subarray(0, -1) : end < 0 ? bytes : bytes.subarray(0, end) };
}

export function heldCharacter({ place, length }: HeldText, index: number): Term {
  return index < length ? extended(wordAt(slice(place, index, 1), 1), BYTE_BITS, false) : ZERO;
}

/** Compares a character at a time, as far as the literal goes. */
function orderOfHeld(text: HeldText, literal: Uint8Array): Term {
  const characterAt = (index: number): Term => heldCharacter(text, index);
  // A zero byte within the literal is where the held text ends at the latest, and so sorts first.
  const end = literal.includes(0) ? literal.indexOf(0) : literal.length;
  let order = select(characterAt(end), ONE, end < literal.length ? LESS : ZERO);
  for (const [index, byte] of [...literal.subarray(0, end).entries()].reverse()) {
    const [held, wanted] = [characterAt(index), constant(byte)];
    order = select(binary("equal", held, wanted), order, select(binary("lessUnsigned", held, wanted), LESS, ONE));
  }
  return order;
}

export type FoundText = ReturnType<typeof textOf>;

export const fixedBytes = (text: Text | HeldText): Uint8Array | undefined =>
  text.kind === "literal" && !text.length ? text.bytes : undefined;

/** -1, 0 or 1. */
export function orderOfTexts(left: FoundText, right: FoundText): Term {
  if (typeof left === "string") return missing(left);
  if (typeof right === "string") return missing(right);
  const [leftBytes, rightBytes] = [fixedBytes(left), fixedBytes(right)];
  if (leftBytes && rightBytes) return constant(Buffer.compare(leftBytes, rightBytes));
  if (left.kind === "held" && rightBytes) return orderOfHeld(left, rightBytes);
  if (leftBytes && right.kind === "held") return negated(orderOfHeld(right, leftBytes));
  if (left.kind === "held" || right.kind === "held") return missing(reasons.notInMemory);
  return { op: "compareText", left, right };
}

/** A pointer that a printer shows as text is still a pointer beside `NULL` or a number. */
const isOfAddresses = (text: Value, { type }: Value): boolean =>
  text.type.kind === "pointer" &&
  isString(text) &&
  (isIntegral(type) || (type.kind === "pointer" && linkedType(type.target).kind === "void"));

function encoded(text: string, unitSize: number): Buffer {
  if (unitSize === Uint16Array.BYTES_PER_ELEMENT) return Buffer.from(text, "utf16le");
  return Buffer.from(Uint32Array.from(text, (character) => character.codePointAt(0)!).buffer);
}

/** 0 or 1. Undefined unless the first is a wide string, and the second a literal. */
function equalsWide(wide: Value, literal: Value): Term | undefined {
  const bytes = literal.place.kind === "bytes" && asksForText(literal) ? textOf(literal) : undefined;
  const value = bytes && (payloadOf(wide) ?? wide);
  if (!value || typeof bytes === "string" || bytes.kind !== "literal") return undefined;
  const sequence = sequenceOf(value);
  const unit = sequence?.element ?? (value.type.kind === "pointer" ? linkedType(value.type.target) : VOID);
  if (!isWideChar(unit) && !(isString(value) && unit.size > 1)) return undefined;
  const place = sequence?.place ?? pointee(value.place, 0);
  if (place.kind !== "memory") return missing(place.kind === "missing" ? place.why : reasons.notInMemory);
  const wanted = encoded(Buffer.from(bytes.bytes).toString(), unit.size);
  const [count, length] = [constant(wanted.length / unit.size), sequence?.length ?? UNBOUNDED];
  const held: Text = { kind: "memory", address: place.address, length: constant(wanted.length), terminated: false };
  const beginsAlike = isZero(orderOfTexts(held, { kind: "literal", bytes: wanted }));
  const isFull = binary("equal", length, count);
  if (isString(value) || !isTerminated(value.type)) return both(isFull, beginsAlike);
  const endsThere = select(isFull, ONE, isZero(wordAt(slice(place, wanted.length, unit.size), unit.size)));
  return select(binary("lessUnsigned", length, count), ZERO, both(beginsAlike, endsThere));
}

function relate(operator: Comparator, relation: Relation, left: Value, right: Value): Term {
  const isSameWide = relation === "equal" ? (equalsWide(left, right) ?? equalsWide(right, left)) : undefined;
  if (isSameWide) return isSameWide;
  if ((asksForText(left) || asksForText(right)) && !isOfAddresses(left, right) && !isOfAddresses(right, left))
    return relateWords(relation, orderOfTexts(textOf(left), textOf(right)), ZERO, true);
  const areSame = relation === "equal" ? equalInterfaces(left, right) : undefined;
  if (areSame) return areSame;
  const [a, b] = [decayed(left), decayed(right)];
  if (isArithmetic(a.type) && isArithmetic(b.type)) return relateNumbers(relation, commonType(a.type, b.type), a, b);
  if ([a.type, b.type].every((type) => type.kind === "pointer" || isIntegral(type))) {
    return relateNumbers(relation, UNSIGNED_LONG, upcast(a, b.type) ?? a, upcast(b, a.type) ?? b);
  }
  const [first, second] = operator.startsWith(">") ? [right, left] : [left, right];
  throw misuse.badOperands(operator, first.type, second.type);
}

/** 0 or 1. */
export function compared(operator: Comparator, left: Value, right: Value): Term {
  if (operator === "==") return relate(operator, "equal", left, right);
  if (operator === "!=") return isZero(relate(operator, "equal", left, right));
  const relation = operator.endsWith("=") ? "lessOrEqual" : "less";
  return operator.startsWith("<") ? relate(operator, relation, left, right) : relate(operator, relation, right, left);
}

/** For a name that has a meaning only in such a comparison: a variant of a Rust enum, or Go's `nil`. Otherwise undefined. */
export function equalsName(language: SourceLanguage, value: Value, name: string): Term | undefined {
  const { isNull, word } = contentsOf(value) ?? {};
  if (isNull && (name === word || name === `std::${word}`)) return isNonZero(isNull);
  if (language === "go" && name === NIL) return compared("==", nilWord(value), computed(VOID_POINTER, ZERO));
  // Rust compares through a reference too.
  const isReference = value.type.kind === "pointer" && linkedType(value.type.target).kind === "variants";
  return isVariant(isReference ? dereferenced(value) : value, name);
}
