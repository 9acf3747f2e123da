// The operators that lead from one value to another: . -> [] * & @ and sizeof.

import { binary, select } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import { type Dimension, linkedType, type Type, type VariantsType } from "../../model/type.js";
import type { Place, SourceLanguage, Value } from "../../model/value.js";
import { misuse, reasons } from "./errors.js";
import {
  elementAt,
  holdsVariant,
  itemsOf,
  membersOf,
  type MemberValue,
  type NamedMember,
  referent,
  searchIn,
  type Sequence,
  sequenceOf,
  shownMembersOf,
  targetOf,
} from "./layout.js";
import { computed, onwards, placeProvided, pointerAt, slice } from "./places.js";
import { countOf, integerOf, truthOf } from "./scalars.js";
import { shownMembers, waysTo } from "./shown-members.js";
import { type GlobalScope, staticMembersOf } from "./static-members.js";
import {
  arrayOf,
  INT,
  isArithmetic,
  isIncomplete,
  isIntegral,
  isScalar,
  UNSIGNED_LONG,
  WORD_BITS,
  WORD_BYTES,
} from "./types.js";
import { isNegative, isZero, scaled, ZERO } from "./terms.js";
import { contentsOf, MAX_VIEWS_IN_A_ROW, methodAt, operandOf, payloadOf } from "./views.js";

/** As an operand, arrays, functions and smart pointers are pointers; atomics and small bit fields are numbers. */
export function decayed(value: MemberValue): Value {
  const { type, place } = value;
  if (value.fitsInt) return computed(INT, integerOf(value));
  if (type.kind === "array") return pointerAt(type.element, sequenceOf(value)!.place);
  if (type.kind === "function") return pointerAt(type, place);
  const operand = isScalar(type) ? undefined : operandOf(value);
  return operand?.type.kind === "array" ? decayed(operand) : (operand ?? value);
}

/** 0 or 1, as `if` sees a value. An optional is true where it holds anything. */
export function isTrue(value: Value): Term {
  const isNull = contentsOf(value)?.isNull ?? isVariant(value, "None");
  return isNull ? isZero(isNull) : truthOf(decayed(value));
}

export function addressOf({ type, place }: Value): Value {
  if (place.kind !== "memory" && place.kind !== "missing") throw misuse.notInMemory();
  return pointerAt(type, place);
}

export function dereferenced(value: Value): Value {
  const payload = value.type.kind === "pointer" ? undefined : payloadOf(value);
  if (payload) return payload;
  if (isVariant(value, "Some")) return memberOf(memberOf(value, "Some"), "0");
  const { type, place } = decayed(value);
  if (type.kind !== "pointer") throw misuse.notPointer(value.type);
  const target = linkedType(type.target);
  if (target.kind === "void") throw misuse.voidPointer();
  return targetOf(target, place);
}

/** Follows any number of pointers, as `.` does in GDB and in Rust. */
export function throughPointers(value: Value): Value {
  return value.type.kind === "pointer" ? throughPointers(referent(dereferenced(value))) : value;
}

export function sizeOfType(type: Type): number {
  if (isIncomplete(type)) throw misuse.incomplete(type);
  // GNU C counts these as one byte, so that pointers to them can be moved.
  return type.kind === "void" || type.kind === "function" ? 1 : type.size;
}

export function sizeOf({ type, length }: Value): Value {
  const size = type.kind === "array" && length ? scaled(length, sizeOfType(type.element)) : constant(sizeOfType(type));
  return computed(UNSIGNED_LONG, size);
}

/** The value, and then each that it points to, stands for or is derived from. */
function* standIns(value: Value): Generator<Value> {
  let next: Value | undefined = value;
  for (let count = 0; next && count < MAX_VIEWS_IN_A_ROW; count++) {
    yield next;
    const { type, place }: Value = next;
    if (type.kind === "pointer") next = referent(targetOf(linkedType(type.target), place));
    else next = operandOf(next) ?? viewedBase(next) ?? wrappedArray(next);
  }
}

/** The base that makes a class a container. */
function viewedBase({ type, place }: Value): Value | undefined {
  const bases = type.kind === "struct" ? type.members.filter(({ base }) => base) : [];
  const members = bases.length > 0 ? shownMembersOf({ ...type, kind: "struct", members: bases }, place) : [];
  return members.find(({ name, value }) => name === value.type.name && contentsOf(value))?.value;
}

/** What `find` gives for the first of the value's stand-ins for which it gives anything. */
export function through<T>(value: Value, find: (standIn: Value) => T | undefined): T | undefined {
  for (const standIn of standIns(value)) {
    const found = find(standIn);
    if (found) return found;
  }
  return undefined;
}

export const methodOf = (value: Value, name: string): Value | undefined => through(value, (it) => methodAt(it, name));

function countIn(value: Value): Term | undefined {
  const { view, isNull } = itemsOf(value) ?? {};
  if (view) return select(isNull ?? ZERO, ZERO, view.size ?? searchIn(view));
  const size = methodAt(value, "size");
  return size ? integerOf(size) : sequenceOf(value)?.length;
}

export function lengthOf(value: Value): Value {
  const length = through(value, countIn);
  if (!length) throw misuse.call();
  return computed(UNSIGNED_LONG, length);
}

/** The member that C++ would find by this name. `Base::name` finds one that is hidden. */
export function findMember(members: readonly NamedMember[], name: string): MemberValue | undefined {
  const qualified = (member: NamedMember): string => `${member.owner}::${member.name}`;
  const named = members.filter((member) => member.name === name || `::${qualified(member)}`.endsWith(`::${name}`));
  const least = Math.min(...named.map(({ distance }) => distance));
  const nearest = named.filter(({ distance }) => distance === least);
  if (nearest.length > 1) throw misuse.ambiguousMember(name, nearest.map(qualified));
  return nearest[0]?.value;
}

/** `shape.Circle` is that variant. `option.0` is a field, where just one variant has a field of that name. */
function variantMember(type: VariantsType, place: Place, name: string): Value {
  const found = type.variants.flatMap((variant) => {
    const value =
      variant.name === name ? { type: variant.type, place } : findMember(membersOf(variant.type, place), name);
    return value ? [{ variant, value }] : [];
  });
  const [only] = found;
  const nameOf = (variant: { name: string }): string => variant.name;
  if (!only) throw misuse.unknownMember(type, name, type.variants.map(nameOf));
  const choices = found.map(({ variant }) => `${variant.name}.${name}`);
  if (found.length > 1) throw misuse.ambiguousMember(name, choices);
  const { value, variant } = only;
  const holds = holdsVariant(type, place, variant);
  return { type: value.type, place: placeProvided(holds, value.place, value.type.size, reasons.otherVariant) };
}

/** Whether a Rust enum holds the variant of this name, such as `None` or `Option::None`. Undefined where it has none. */
export function isVariant({ type, place }: Value, name: string): Term | undefined {
  if (type.kind !== "variants") return undefined;
  const variant = type.variants.find((candidate) => `::${name}`.endsWith(`::${candidate.name}`));
  return variant && holdsVariant(type, place, variant);
}

/**
 * The type's own members come first, then those that its printer shows, then those of what it stands for. Without a scope, a
 * static member is not found.
 */
export function memberOf(value: Value, name: string, scope?: GlobalScope, depth = 0): Value {
  const { type, place } = throughPointers(value.type.kind === "array" ? decayed(value) : value);
  if (type.kind === "variants") return variantMember(type, place, name);
  if (type.kind === "opaque") throw misuse.incomplete(type);
  const members =
    type.kind === "struct" || type.kind === "union"
      ? [...membersOf(type, place), ...(scope ? staticMembersOf(type, scope) : [])]
      : [];
  const member = findMember(members, name);
  if (member) return member;
  const view = (contentsOf(value) ?? contentsOf({ type, place }))?.view;
  const shown = shownMembers(view);
  const [printed, ...rivals] = shown.filter((other) => other.name === name);
  if (printed && rivals.length === 0) return printed.value;
  if (printed) throw misuse.ambiguousMember(name, waysTo(name, shown));
  const operand = operandOf({ type, place }) ?? viewedBase({ type, place });
  if (operand && depth < MAX_VIEWS_IN_A_ROW && !isArithmetic(operand.type))
    return memberOf(operand, name, scope, depth + 1);
  const names = [...shown, ...members].map((other) => other.name);
  throw misuse.unknownMember(type, name, names);
}

/** A Go interface or slice is nil where the pointer that it opens with is. */
export function nilWord(value: Value): Value {
  const { type, place } = value;
  const [first] = type.kind === "struct" ? membersOf(type, place) : [];
  return first && ["tab", "_type", "array"].includes(first.name) ? first.value : value;
}

function pointerElement(pointer: Value, index: Term): Value {
  const first = dereferenced(pointer);
  const size = sizeOfType(first.type);
  const whole = slice(pointer.place, 0, WORD_BYTES);
  if (whole.kind !== "implicitPointer") return elementAt({ element: first.type, place: first.place }, index);
  if (index.op !== "constant")
    return elementAt({ element: first.type, place: onwards(whole.target, whole.offset) }, index);
  const offset = whole.offset + Number(BigInt.asIntN(WORD_BITS, index.value)) * size;
  return { type: first.type, place: slice(whole.target, offset, size) };
}

/** The array that is all there is to a struct such as `std::array`. */
function wrappedArray({ type, place }: Value): Value | undefined {
  const [only, second] = type.kind === "struct" ? membersOf(type, place) : [];
  return only?.value.type.kind === "array" && !second ? only.value : undefined;
}

/** Rust and Go index through a pointer, where C would step it. */
export function indexable(language: SourceLanguage, value: Value): Value {
  if (!["rust", "go"].includes(language) || value.type.kind !== "pointer") return value;
  return containerIn(value);
}

/** The array or container that a value points to or stands for, and otherwise the value. */
export function containerIn(value: Value): Value {
  return through(value, (it) => ((sequenceOf(it) ?? itemsOf(it)) ? it : undefined)) ?? value;
}

/** By the array's own bounds. Where its length is unknown, the index is taken on trust. */
function boundedElement(sequence: Sequence, { lower, length }: Dimension, index: Term): Value {
  const position = binary("subtract", index, lower);
  const element = elementAt(sequence, position);
  const isWithin = length.op === "missing" ? isZero(isNegative(position)) : binary("lessUnsigned", position, length);
  return { ...element, place: placeProvided(isWithin, element.place, element.type.size, reasons.outOfRange) };
}

/** Fortran's `grid(i, j)`. */
export function subscripted({ type, ...rest }: Value, subscripts: readonly Value[]): Value {
  if (type.kind !== "array") throw misuse.call();
  const { rank = 1, ...nested } = type;
  if (subscripts.length !== rank) throw misuse.subscripts(rank);
  return subscripts.reduceRight(indexed, { type: nested, ...rest });
}

export function indexed(value: Value, position: Value): Value {
  if (isIntegral(value.type) && !isIntegral(position.type)) return indexed(position, value);
  const index = countOf(position);
  if (value.type.kind === "pointer" && !sequenceOf(value)) return pointerElement(value, index);
  // `grid[i][j]` could be meant in the order of the source or in that of memory.
  if (value.type.kind === "array" && (value.type.rank ?? 1) > 1) throw misuse.subscripts(value.type.rank!);
  const sequence = sequenceOf(value);
  if (!sequence) {
    const inner = operandOf(value) ?? viewedBase(value) ?? wrappedArray(value);
    if (!inner || isIntegral(inner.type)) throw misuse.notIndexable(value.type);
    return indexed(inner, position);
  }
  if (sequence.dimensions) return boundedElement(sequence, sequence.dimensions[0]!, index);
  if (isIncomplete(sequence.element)) throw misuse.incomplete(sequence.element);
  const element = elementAt(sequence, index);
  // C lets an index run past an array, and programs rely on it. Past a container's end there is only stale memory.
  if (value.type.kind === "array" || !sequence.length) return element;
  const isWithin = binary("lessUnsigned", index, sequence.length);
  return { type: element.type, place: placeProvided(isWithin, element.place, element.type.size, reasons.outOfRange) };
}

/** `first@count` */
export function repeated({ type, place }: Value, count: Value): Value {
  if (place.kind !== "memory" && place.kind !== "missing") throw misuse.notInMemory();
  if (sizeOfType(type) !== type.size) throw misuse.badOperand("@", type);
  const length = countOf(count);
  const counted = (fixed?: number): Value => ({ type: { ...arrayOf(type, fixed), counted: true }, place, length });
  if (length.op !== "constant") return counted();
  if (BigInt.asIntN(WORD_BITS, length.value) < 1n) throw misuse.badCount();
  return counted(Number(length.value));
}
