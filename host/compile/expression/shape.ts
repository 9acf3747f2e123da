// How a value is shown, one level at a time. The probe collects what a shape leads to, and readers show the same.

import type { CollectionLimits } from "../../model/collection.js";
import type { Term } from "../../model/term.js";
import { linkedType, type PointerType, type StructType, type Type } from "../../model/type.js";
import type { Place, Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import {
  checkedLength,
  holdsVariant,
  membersOf,
  type NamedMember,
  onwards,
  type Sequence,
  sequenceOf,
  targetOf,
} from "./layout.js";
import { computed, slice, wordAt, wordsAt } from "./places.js";
import { isChar, isIncomplete, isTerminated, VOID_POINTER, WORD_BYTES } from "./types.js";
import { X87 } from "./wide-numbers.js";

/** Containers within containers are followed this deep. A type that holds itself would otherwise never end. */
export const MAX_CONTAINER_DEPTH = 4;

export interface TextShape {
  readonly kind: "text";
  readonly place: Place;
  /** Undefined where only a zero byte ends it. */
  readonly length: Term | undefined;
  readonly terminated: boolean;
  /** The most bytes that are shown. */
  readonly limit: number;
  /** Where the text is that of a `char *`, which may be null. */
  readonly pointer?: Term;
}

export interface SequenceShape extends Sequence {
  readonly kind: "sequence";
  readonly length: Term;
  /** The most elements that are shown. */
  readonly limit: number;
  readonly isContainer: boolean;
}

export type Shape =
  /** `words` are lowest first. */
  | { readonly kind: "scalar"; readonly type: Type; readonly words: readonly Term[] }
  | TextShape
  | SequenceShape
  | { readonly kind: "record"; readonly members: readonly { readonly name: string; readonly value: Value }[] }
  | { readonly kind: "variants"; readonly variants: readonly { name: string; holds: Term; value: Value }[] }
  | { readonly kind: "missing"; readonly why: string };

function scalar({ type, place }: Value): Shape {
  const size = type.kind === "float" && type.format === "x87" ? X87.bytes : type.size;
  return { kind: "scalar", type, words: wordsAt(place, size) };
}

function addressOnly(place: Place): Shape {
  if (place.kind === "memory") return scalar(computed(VOID_POINTER, place.address));
  return { kind: "missing", why: reasons.notInMemory };
}

function cString(place: Place, limit: number): Shape {
  const whole = slice(place, 0, WORD_BYTES);
  const text = { kind: "text", length: undefined, terminated: true, limit } as const;
  if (whole.kind === "implicitPointer") return { ...text, place: onwards(whole.target, whole.offset) };
  const pointer = wordAt(whole, WORD_BYTES);
  if (pointer.op === "missing") return { kind: "missing", why: pointer.why };
  return { ...text, place: { kind: "memory", address: pointer }, pointer };
}

/** A count that the user gave as a constant, after `@`, is not cut to the limits. */
export function askedLength({ length }: Value): number | undefined {
  return length?.op === "constant" ? Number(length.value) : undefined;
}

function elements(value: Value, sequence: Sequence, limits: CollectionLimits): Shape {
  const contents = value.type.kind === "struct" ? value.type.contents : undefined;
  const { element, place, dimensions } = sequence;
  if (place.kind === "missing") return place;
  if (dimensions && sequence.length?.op === "missing") return { kind: "missing", why: sequence.length.why };
  const length = sequence.length && checkedLength(sequence.length);
  if (contents ? contents.text : isChar(element)) {
    // `char tail[0]` is how older C spells a flexible array member.
    const isOpenEnded = value.type.kind === "array" && value.type.length === 0 && !value.length;
    const limit = askedLength(value) ?? limits.stringSize;
    return {
      kind: "text",
      place,
      length: isOpenEnded ? undefined : length,
      terminated: isTerminated(value.type),
      limit,
    };
  }
  if (element.kind === "opaque" || (isIncomplete(element) && !dimensions))
    return { kind: "missing", why: reasons.unknownLayout(element) };
  if (!length) return addressOnly(place);
  const limit = askedLength(value) ?? limits.elements;
  return { kind: "sequence", element, place, length, limit, isContainer: !!contents, dimensions };
}

/** A member that another hides is named with its class, as C++ would name it. */
function record(type: StructType, place: Place): Shape {
  const members = membersOf(type, place);
  const owners = new Map<string, NamedMember>();
  for (const member of members) {
    if (member.distance < (owners.get(member.name)?.distance ?? Infinity)) owners.set(member.name, member);
  }
  const nameOf = (member: NamedMember): string =>
    owners.get(member.name) === member ? member.name : `${member.owner}::${member.name}`;
  return { kind: "record", members: members.map((member) => ({ name: nameOf(member), value: member.value })) };
}

/** `&String` and `&Vec<T>` are shown as `&str` and `&[T]` are. */
export function isContainerReference(type: PointerType): boolean {
  const target = type.name.startsWith("&") ? linkedType(type.target) : undefined;
  return target?.kind === "struct" && target.contents !== undefined;
}

export function shapeOf(value: Value, limits: CollectionLimits): Shape {
  const { type, place } = value;
  if (place.kind === "missing") return place;
  const sequence = sequenceOf(value);
  if (sequence) return elements(value, sequence, limits);
  switch (type.kind) {
    case "pointer":
      if (isContainerReference(type)) return shapeOf(targetOf(linkedType(type.target), place), limits);
      return isChar(linkedType(type.target)) ? cString(place, limits.stringSize) : scalar(value);
    case "struct":
    case "union":
      return record(type, place);
    case "variants": {
      const variants = type.variants.map((variant) => ({
        name: variant.name,
        holds: holdsVariant(type, place, variant),
        value: { type: variant.type, place },
      }));
      return { kind: "variants", variants };
    }
    case "function":
      return addressOnly(place);
    case "void":
    case "opaque":
      return { kind: "missing", why: reasons.unknownLayout(type) };
    default:
      // Rust's unit type is an integer of no bytes.
      return type.size === 0 ? { kind: "record", members: [] } : scalar(value);
  }
}

/** The most that a length can be, given a limit. */
export function atMost(length: Term | undefined, limit: number): number {
  return length?.op === "constant" && length.value < limit ? Number(length.value) : limit;
}
