// How a value is shown, one level at a time. The probe collects what a shape leads to, and readers show the same.

import { pointsToCode } from "../../model/code-pointers.js";
import type { CollectionLimits } from "../../model/collection.js";
import { constant, load, type Term } from "../../model/term.js";
import { linkedType, type PointerType, type StructType, type Type } from "../../model/type.js";
import { inMemory, type Place, type Value } from "../../model/value.js";
import { type DynamicView, type NamedValue, viewOf } from "../../model/view.js";
import { reasons } from "./errors.js";
import {
  checkedLength,
  holdsVariant,
  type NamedMember,
  searchIn,
  type Sequence,
  sequenceOf,
  shownMembersOf,
  targetOf,
} from "./layout.js";
import { computed, onwards, slice, wordAt, wordsAt } from "./places.js";
import { both, isZero, offsetBy } from "./terms.js";
import { isChar, isIncomplete, isTerminated, isWideChar, pointerTo, VOID_POINTER, WORD_BYTES } from "./types.js";
import { type Items, MAX_VIEWS_IN_A_ROW, type PlacedView, polymorphicViewAt, viewAt } from "./views.js";
import { walkOverElements } from "./walks.js";
import { X87 } from "./wide-numbers.js";

/** Containers within containers are followed this deep. A type that holds itself would otherwise never end. */
export const MAX_CONTAINER_DEPTH = 8;
/** Smart pointers lead to most of a program, so fewer are followed. The next shows its address. */
export const MAX_POINTER_DEPTH = 2;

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
  /** The elements are the code units of a wide string. It is shown as text, of no more units than this `limit`. */
  readonly text?: Pick<TextShape, "terminated" | "limit"> | undefined;
}

export interface ItemsShape extends Items {
  readonly limit: number;
}

/** An owning pointer. It is shown as its `target`, or where that was not followed as `address`. */
export interface PointerShape {
  readonly kind: "pointer";
  readonly address: Value;
  readonly target: Value;
}

export interface RecordShape {
  readonly kind: "record";
  /** They have distinct names. */
  readonly members: readonly NamedValue[];
  /** Members that a printer chose may lead back to their own type. */
  readonly isContainer: boolean;
  readonly format?: string | undefined;
}

export interface DynamicShape extends Omit<DynamicView, "otherwise"> {
  readonly otherwise: Shape;
}

export type Shape =
  /** `words` are lowest first. A pointer that is not null is shown with the symbol at `code`. */
  | { readonly kind: "scalar"; readonly type: Type; readonly words: readonly Term[]; readonly code?: Term }
  | TextShape
  | SequenceShape
  | ItemsShape
  | PointerShape
  | RecordShape
  | DynamicShape
  | { readonly kind: "choice"; readonly condition: Term; readonly then: Shape; readonly otherwise: Shape }
  | { readonly kind: "null"; readonly word: string }
  | { readonly kind: "variants"; readonly variants: readonly { name: string; holds: Term; value: Value }[] }
  | { readonly kind: "missing"; readonly why: string };

function scalar({ type, place }: Value): Shape {
  const size = type.kind === "float" && type.format === "x87" ? X87.bytes : type.size;
  const words = wordsAt(place, size);
  const [word] = words;
  if (!word || word.op === "missing" || !pointsToCode(type)) return { kind: "scalar", type, words };
  return { kind: "scalar", type, words, code: isClosure(type) ? load(word) : word };
}

export const isClosure = (type: Type): boolean => type.kind === "pointer" && type.code === "closure";

function addressOnly(place: Place, type: Type = VOID_POINTER): Shape {
  if (place.kind === "memory") return scalar(computed(type, place.address));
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

/** The hit finds its zero unit first, so that nothing past the string is recorded. */
function wideCString(value: Value, element: Type, limit: number): Shape {
  const pointer = wordAt(value.place, WORD_BYTES);
  const place = inMemory(pointer);
  // One unit more tells a text that just fits from one that is cut.
  const units = { kind: "sequence", element, place, limit: limit + 1, isContainer: false } as const;
  const call = walkOverElements({ ...units, length: both(pointer, constant(limit)) });
  if (!call) return scalar(value);
  const matches = isZero(wordAt(call.item.value.place, element.size));
  const count = both(wordAt(place, element.size), { ...searchIn({ kind: "items", ...call }), matches });
  const length = offsetBy(count, 1);
  return {
    kind: "choice",
    condition: pointer,
    then: { ...units, length, text: { terminated: true, limit } },
    otherwise: scalar(value),
  };
}

/** A count that the user gave as a constant, after `@`, is not cut to the limits. */
export function askedLength({ length }: Value): number | undefined {
  return length?.op === "constant" ? Number(length.value) : undefined;
}

function elements(value: Value, sequence: Sequence, limits: CollectionLimits, isText: boolean): Shape {
  const { element, place, dimensions } = sequence;
  if (place.kind === "missing") return place;
  if (dimensions && sequence.length?.op === "missing") return { kind: "missing", why: sequence.length.why };
  const length = sequence.length && checkedLength(sequence.length);
  if (isText && element.size > 1 && length) {
    const text = { terminated: isTerminated(value.type), limit: askedLength(value) ?? limits.stringSize };
    return { kind: "sequence", element, place, length, limit: text.limit + 1, isContainer: false, text };
  }
  if (isText && element.size === 1) {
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
  return { kind: "sequence", element, place, length, limit, isContainer: false, dimensions };
}

/** JSON and SQL keep one value for a name. The second `x` is `x (2)`. */
export function distinctNamer(): (name: string) => string {
  const counts = new Map<string, number>();
  const distinct = (name: string): string => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return count === 1 ? name : distinct(`${name} (${count})`);
  };
  return distinct;
}

/** A class can have one base twice, and a Go struct many fields named `_`. */
function recordOf(members: readonly NamedValue[]): RecordShape {
  const distinct = distinctNamer();
  const named = members.map(({ name, value }) => ({ name: distinct(name), value }));
  return { kind: "record", members: named, isContainer: false };
}

/** A member that another hides is named with its class, as C++ would name it. */
function record(type: StructType, place: Place): Shape {
  const members = shownMembersOf(type, place);
  const owners = new Map<string, NamedMember>();
  for (const member of members) {
    if (member.distance < (owners.get(member.name)?.distance ?? Infinity)) owners.set(member.name, member);
  }
  const nameOf = (member: NamedMember): string =>
    owners.get(member.name) === member ? member.name : `${member.owner}::${member.name}`;
  return recordOf(members.map((member) => ({ name: nameOf(member), value: member.value })));
}

/** `&String` and `&HashMap` are shown as `&str` and `&[T]` are. */
export function isContainerReference(type: PointerType): boolean {
  return type.name.startsWith("&") && viewOf(linkedType(type.target)) !== undefined;
}

/** Counts the views that are applied for one shape. */
interface Shaping {
  readonly limits: CollectionLimits;
  views: number;
}

/** A string class has a length, so no zero byte ends it, whatever kind of type it is. */
const CLASS: Type = { kind: "struct", name: "", size: 0, members: [] };

function viewed(view: PlacedView, shaping: Shaping): Shape {
  const { limits } = shaping;
  switch (view.kind) {
    case "value":
      return shaped(view.value, shaping);
    case "record":
      return { ...recordOf(view.members), format: view.format };
    case "dynamic":
      return { ...view, otherwise: shaped(view.otherwise, shaping) };
    case "elements":
      return elements({ type: CLASS, place: view.place }, view, limits, view.isText);
    case "items":
      return { ...view, size: view.size && checkedLength(view.size), limit: limits.elements };
    case "pointer": {
      const { type, place } = view.pointer;
      const address = { type: VOID_POINTER, place };
      const target = type.kind === "pointer" ? linkedType(type.target) : undefined;
      if (!target || ["void", "opaque", "function"].includes(target.kind)) return scalar(address);
      return { kind: "pointer", address, target: targetOf(target, place) };
    }
    case "null":
      return view;
    case "choice": {
      const { condition } = view;
      if (condition.op === "missing") return { kind: "missing", why: condition.why };
      const [then, otherwise] = [asContainer(viewed(view.then, shaping)), asContainer(viewed(view.otherwise, shaping))];
      // An optional that holds an empty one is not empty itself.
      if (then.kind === "null" && otherwise.kind === "choice" && otherwise.then.kind === "null") {
        const held = { kind: "null", word: `{${otherwise.then.word}}` } as const;
        if (otherwise.then.word === then.word)
          return { kind: "choice", condition, then, otherwise: { ...otherwise, then: held } };
      }
      return { kind: "choice", condition, then, otherwise };
    }
  }
}

/** Whether its parts lie one container deeper. */
export const isContainer = (shape: Shape): boolean =>
  shape.kind === "items" || ("isContainer" in shape && shape.isContainer);

const asContainer = (shape: Shape): Shape => ("isContainer" in shape ? { ...shape, isContainer: true } : shape);

export const shapeOf = (value: Value, limits: CollectionLimits): Shape => shaped(value, { limits, views: 0 });

function shaped(value: Value, shaping: Shaping): Shape {
  const { type, place } = value;
  const { limits } = shaping;
  if (place.kind === "missing") return place;
  const view = viewAt(value) ?? polymorphicViewAt(value);
  if (view && ++shaping.views > MAX_VIEWS_IN_A_ROW) return { kind: "missing", why: reasons.circularView };
  if (view) return asContainer(viewed(view, shaping));
  const sequence = sequenceOf(value);
  if (sequence) return elements(value, sequence, limits, isChar(sequence.element) || isWideChar(sequence.element));
  switch (type.kind) {
    case "pointer":
      if (isContainerReference(type)) return shaped(targetOf(linkedType(type.target), place), shaping);
      if (isWideChar(linkedType(type.target))) return wideCString(value, linkedType(type.target), limits.stringSize);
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
      return addressOnly(place, pointerTo(type));
    case "void":
    case "opaque":
      return { kind: "missing", why: reasons.unknownLayout(type) };
    default:
      // Rust's unit type is an integer of no bytes.
      return type.size === 0 ? recordOf([]) : scalar(value);
  }
}

/** The most that a length can be, given a limit. */
export function atMost(length: Term | undefined, limit: number): number {
  return length?.op === "constant" && length.value < limit ? Number(length.value) : limit;
}
