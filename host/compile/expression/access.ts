// The operators that lead from one value to another: . -> [] * & @ and sizeof.

import { binary } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import { type Dimension, linkedType, type Type, type VariantsType } from "../../model/type.js";
import type { Place, SourceLanguage, Value } from "../../model/value.js";
import { misuse, reasons } from "./errors.js";
import {
  atomicValue,
  elementAt,
  heldPointer,
  holdsVariant,
  membersOf,
  type MemberValue,
  type NamedMember,
  onwards,
  referent,
  type Sequence,
  sequenceOf,
  targetOf,
} from "./layout.js";
import { computed, placeProvided, pointerAt, slice } from "./places.js";
import { countOf, integerOf } from "./scalars.js";
import { type GlobalScope, staticMembersOf } from "./static-members.js";
import { arrayOf, INT, isIncomplete, isIntegral, UNSIGNED_LONG, WORD_BITS, WORD_BYTES } from "./types.js";
import { isNegative, isZero, scaled } from "./terms.js";

/** As an operand, arrays, functions and smart pointers are pointers; atomics and small bit fields are numbers. */
export function decayed(value: MemberValue): Value {
  const { type, place } = value;
  if (value.fitsInt) return computed(INT, integerOf(value));
  if (type.kind === "array") return pointerAt(type.element, sequenceOf(value)!.place);
  return type.kind === "function" ? pointerAt(type, place) : (heldPointer(value) ?? atomicValue(value) ?? value);
}

export function addressOf({ type, place }: Value): Value {
  if (place.kind !== "memory" && place.kind !== "missing") throw misuse.notInMemory();
  return pointerAt(type, place);
}

export function dereferenced(value: Value): Value {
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

export function lengthOf(value: Value): Value {
  const target = throughPointers(value);
  const held = heldPointer(target);
  if (held) return lengthOf(held);
  const length = sequenceOf(wrappedArray(target) ?? target)?.length;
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

/** Without a scope, a static member is not found. */
export function memberOf(value: Value, name: string, scope?: GlobalScope): Value {
  const { type, place } = throughPointers(value.type.kind === "array" ? decayed(value) : value);
  if (type.kind === "variants") return variantMember(type, place, name);
  if (type.kind === "opaque") throw misuse.incomplete(type);
  const members =
    type.kind === "struct" || type.kind === "union"
      ? [...membersOf(type, place), ...(scope ? staticMembersOf(type, scope) : [])]
      : [];
  const member = findMember(members, name);
  if (member) return member;
  const held = heldPointer({ type, place });
  if (held) return memberOf(held, name, scope);
  const names = members.map((other) => other.name);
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
  const target = throughPointers(value);
  return sequenceOf(target) ? target : value;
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
  if (value.type.kind === "pointer") return pointerElement(value, index);
  // `grid[i][j]` could be meant in the order of the source or in that of memory.
  if (value.type.kind === "array" && (value.type.rank ?? 1) > 1) throw misuse.subscripts(value.type.rank!);
  const sequence = sequenceOf(value);
  if (!sequence) {
    const inner = heldPointer(value) ?? wrappedArray(value);
    if (!inner) throw misuse.notIndexable(value.type);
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
