// Where the parts of a value are: members, elements, and what pointers and containers lead to.

import { binary, select, substituted } from "../../model/arithmetic.js";
import { constant, load, missing, type Search, type Term } from "../../model/term.js";
import {
  type ArrayType,
  type Dimension,
  linkedType,
  type Member,
  type PointerType,
  type StructType,
  type Type,
  type VariantsType,
} from "../../model/type.js";
import { absent, inMemory, type Place, type Value } from "../../model/value.js";
import { viewOf } from "../../model/view.js";
import { misuse, reasons } from "./errors.js";
import { chosenWords, computed, pointee, pointerAt, sizeOfPlace, slice, wordAt } from "./places.js";
import { integerOf } from "./scalars.js";
import { BYTE_BITS, INT, isSigned, isWide, WORD_BITS, WORD_BYTES } from "./types.js";
import {
  both,
  extended,
  isNegative,
  isZero,
  offsetBy,
  ONE,
  scaled,
  shiftedLeft,
  shiftedRight,
  signWord,
  ZERO,
} from "./terms.js";
import { type Contents, contentsOf, ELEMENTS, methodAt, type Items, type PlacedView } from "./views.js";

/** The elements of an array or a container. */
export interface Sequence {
  readonly element: Type;
  /** Where the first starts. */
  readonly place: Place;
  /** Undefined for a flexible array member. */
  readonly length: Term | undefined;
  /** Where C's layout does not hold: its own dimension, then that of its elements, and so on. */
  readonly dimensions?: readonly Dimension[];
}

type Indexable = Omit<Sequence, "length"> & Partial<Sequence>;

export const MOST_BYTES_PICKED_FROM = 128;

/** A member's value. `fitsInt` marks a bit field that C promotes to int, whatever type it was declared with. */
export type MemberValue = Value & { readonly fitsInt?: true };

/** Up to a word of bits, from any bit of a place. */
function bitsAt(place: Place, start: number, count: number, signed: boolean): Term {
  const shift = start % BYTE_BITS;
  const size = Math.ceil((shift + count) / BYTE_BITS);
  const bytes = slice(place, Math.floor(start / BYTE_BITS), size);
  let word = shiftedRight(wordAt(bytes, Math.min(size, WORD_BYTES)), shift);
  if (size > WORD_BYTES) {
    word = binary("or", word, shiftedLeft(wordAt(slice(bytes, WORD_BYTES, 1), 1), WORD_BITS - shift));
  }
  return extended(word, count, signed);
}

function bitField(place: Place, type: Type, start: number, size: number): MemberValue {
  const signed = isSigned(type);
  const low = bitsAt(place, start, Math.min(size, WORD_BITS), signed);
  if (!isWide(type)) return { ...computed(type, low), ...(size < INT.size * BYTE_BITS && { fitsInt: true }) };
  if (size > WORD_BITS) return computed(type, low, bitsAt(place, start + WORD_BITS, size - WORD_BITS, signed));
  return computed(type, low, signed ? signWord(low) : ZERO);
}

function virtualBase(place: Place, slot: number): Place {
  if (place.kind !== "memory") return place.kind === "missing" ? place : absent(reasons.notInMemory);
  return inMemory(binary("add", place.address, load(offsetBy(load(place.address), slot))));
}

function memberAt(place: Place, { type, offset, bits, virtualBaseSlot }: Member): MemberValue {
  if (bits) return bitField(place, type, offset * BYTE_BITS + bits.shift, bits.size);
  if (virtualBaseSlot !== undefined) return { type, place: virtualBase(place, virtualBaseSlot) };
  return { type, place: slice(place, offset, type.size) };
}

export interface NamedMember {
  readonly name: string;
  /** The class that declares it. */
  readonly owner: string;
  /** How many bases away that class is. */
  readonly distance: number;
  readonly value: MemberValue;
}

/** Rust's tuple fields are `__0` to the compiler, and `0` in the source. */
const sourceName = (name: string): string => name.replace(/^__(?=\d+$)/, "");

/**
 * In the order of declaration, with the members of bases and of anonymous structs and unions in their place. A base for
 * which `staysWhole` holds is one member.
 */
export function membersOf(type: StructType, place: Place, staysWhole?: (base: Type) => boolean): NamedMember[] {
  const virtualBases = new Set<string>();
  const within = (holder: StructType, at: Place, owner: string, distance: number): NamedMember[] =>
    holder.members.flatMap((member) => {
      if (member.virtualBaseSlot !== undefined) {
        if (virtualBases.has(member.name)) return [];
        virtualBases.add(member.name);
      }
      const value = memberAt(at, member);
      const inner = member.type.kind === "struct" || member.type.kind === "union" ? member.type : undefined;
      if (inner && member.base && !staysWhole?.(inner)) return within(inner, value.place, member.name, distance + 1);
      if (member.name === "") return inner ? within(inner, value.place, owner, distance) : [];
      return [{ name: sourceName(member.name), owner, distance, value }];
    });
  return within(type, place, type.name, 0);
}

/** The same as they are shown: a base that has a printer is shown by it. */
export const shownMembersOf = (type: StructType, place: Place): NamedMember[] =>
  membersOf(type, place, (base) => viewOf(base) !== undefined);

/** What a pointer or a reference points to. */
export function targetOf(target: Type, pointer: Place): Value {
  return { type: target, place: pointee(pointer, target.size) };
}

/** Sees through a C++ reference. */
export function referent(value: Value): Value {
  return value.type.kind === "reference" ? targetOf(linkedType(value.type.target), value.place) : value;
}

/** A term of an array's type, for the descriptor at `place`. */
function inDescriptor(term: Term, place: Place): Term {
  return substituted(term, (part) =>
    part.op === "load" && part.address.op === "constant"
      ? bitsAt(place, Number(part.address.value) * BYTE_BITS, part.size * BYTE_BITS, false)
      : undefined,
  );
}

function describedSequence(type: ArrayType, place: Place, given: Value["dimensions"]): Sequence | undefined {
  const dimensions =
    given ??
    type.dimensions?.map(({ lower, length, stride }) => ({
      lower: inDescriptor(lower, place),
      length: inDescriptor(length, place),
      stride: inDescriptor(stride, place),
    }));
  if (!dimensions?.[0]) return undefined;
  const first = type.data ? inMemory(inDescriptor(type.data, place)) : place;
  return { element: type.element, place: first, length: dimensions[0].length, dimensions };
}

export function sequenceOf(value: Value): Sequence | undefined {
  const { type, place, length, dimensions } = value;
  if (type.kind === "array") {
    const declared = type.length === undefined ? undefined : constant(type.length);
    return describedSequence(type, place, dimensions) ?? { element: type.element, place, length: length ?? declared };
  }
  const elements = methodAt(value, ELEMENTS);
  if (elements?.type.kind === "array") return sequenceOf(elements);
  const { view, isNull } = contentsOf(value) ?? {};
  if (isNull && view?.kind === "elements")
    return { ...view, length: select(isNull, missing(reasons.empty), view.length) };
  if (isNull) return undefined;
  return view?.kind === "elements" ? view : view?.kind === "value" ? sequenceOf(view.value) : undefined;
}

/** Whether it is of a class that is shown as text. */
export function isString(value: Value): boolean {
  const { view } = contentsOf(value) ?? {};
  return view?.kind === "elements" && view.isText;
}

export interface Container<View extends PlacedView> extends Contents {
  readonly view: View;
}

/** Undefined unless it is a container that takes a walk. */
export function itemsOf(value: Value): Container<Items> | undefined {
  const contents = contentsOf(value);
  return contents?.view.kind === "items" ? { ...contents, view: contents.view } : undefined;
}

/** A search that matches nothing, and so counts the items. */
export function searchIn({ walk, arguments: given }: Items): Search {
  return { op: "search", walk, arguments: given, sought: [], matches: ZERO, gives: walk.words, isTest: false };
}

/** A length that fails where it is negative, as that of a container not yet constructed often is. */
export function checkedLength(length: Term): Term {
  return select(isNegative(length), missing(reasons.negativeLength), length);
}

/** Registers and constants have no address to compute with, so the index is compared with each in turn. */
function pickedElement({ element, place, length }: Indexable, index: Term): Place {
  const count = length?.op === "constant" ? Number(length.value) : Math.floor((sizeOfPlace(place) ?? 0) / element.size);
  if (!(count > 0 && count * element.size <= MOST_BYTES_PICKED_FROM)) return absent(reasons.notInMemory);
  let picked = absent(reasons.outOfRange);
  for (let position = count - 1; position >= 0; position--) {
    const candidate = slice(place, position * element.size, element.size);
    picked = chosenWords(binary("equal", index, constant(position)), candidate, picked, element.size);
  }
  return picked;
}

function placeOfElement(sequence: Indexable, index: Term): Place {
  const { element, place } = sequence;
  const stride = sequence.dimensions?.[0]?.stride;
  const distance = stride ? binary("multiply", index, stride) : scaled(index, element.size);
  if (place.kind === "memory") return inMemory(binary("add", place.address, distance));
  if (distance.op === "constant") return slice(place, Number(BigInt.asIntN(WORD_BITS, distance.value)), element.size);
  if (place.kind === "missing") return place;
  return distance.op === "missing" ? absent(distance.why) : pickedElement(sequence, index);
}

/** `index` counts from zero, whatever the lower bound. */
export function elementAt(sequence: Indexable, index: Term): Value {
  const element = { type: sequence.element, place: placeOfElement(sequence, index) };
  const dimensions = sequence.dimensions?.slice(1);
  return dimensions?.length ? { ...element, dimensions } : element;
}

/** Whether a Rust enum holds `variant`. */
export function holdsVariant(type: VariantsType, place: Place, variant: VariantsType["variants"][number]): Term {
  if (!type.tag) return ONE;
  const { offset, size } = type.tag;
  const isTagged = (tag: bigint): Term => {
    let holds: Term | undefined;
    for (let start = 0; start < size; start += WORD_BYTES) {
      const bits = Math.min(WORD_BYTES, size - start) * BYTE_BITS;
      const wanted = BigInt.asUintN(bits, tag >> BigInt(start * BYTE_BITS));
      const matches = binary("equal", bitsAt(place, (offset + start) * BYTE_BITS, bits, false), constant(wanted));
      holds = holds ? both(holds, matches) : matches;
    }
    return holds ?? ONE;
  };
  if (variant.tag !== undefined) return isTagged(variant.tag);
  const others = type.variants.flatMap(({ tag }) => (tag === undefined ? [] : [isTagged(tag)]));
  return isZero(others.reduce((any, other) => binary("or", any, other), ZERO));
}

// In C++, an object stands for each of its bases too.

export const unqualified = (type: Type): string => type.name.replace(/^((const|volatile|struct|class) )+/, "");

/** A typedef renames a class and shares its members. */
function isSameClass(a: Type, b: StructType): boolean {
  return a.kind === b.kind && (a.members === b.members || unqualified(a) === unqualified(b));
}

/** The bases that lead from `derived` to `base`. Empty where they are one class. */
function pathToBase(derived: Type, base: Type): Member[] | undefined {
  if (derived.kind !== "struct" || base.kind !== "struct") return undefined;
  if (isSameClass(derived, base)) return [];
  for (const member of derived.members) {
    const rest = member.base && pathToBase(member.type, base);
    if (rest) return [member, ...rest];
  }
  return undefined;
}

const along = (path: readonly Member[], place: Place): Place =>
  path.reduce((within, member) => memberAt(within, member).place, place);

/** The part of an object that is of class `base`. Undefined where it has none. */
export function baseOf({ type, place }: Value, base: Type): Value | undefined {
  const path = pathToBase(type, base);
  return path && { type: base, place: along(path, place) };
}

function unlessNull(pointer: Value, type: Type, moved: Term): Value {
  return computed(type, both(integerOf(pointer), moved));
}

/** A pointer as one to a base of its class. Undefined where that would not move it. */
export function upcast(pointer: Value, to: Type): Value | undefined {
  if (pointer.type.kind !== "pointer" || to.kind !== "pointer") return undefined;
  const from = linkedType(pointer.type.target);
  const path = pathToBase(from, linkedType(to.target));
  if (!path?.some((base) => base.offset !== 0 || base.virtualBaseSlot !== undefined)) return undefined;
  const place = along(path, targetOf(from, pointer.place).place);
  if (place.kind === "memory") return unlessNull(pointer, to, place.address);
  return { type: to, place: pointerAt(linkedType(to.target), place).place };
}

/** A pointer as one to a class derived from its own. Undefined where that would not move it. */
export function downcast(pointer: Value, to: PointerType): Value | undefined {
  const path =
    pointer.type.kind === "pointer" ? pathToBase(linkedType(to.target), linkedType(pointer.type.target)) : undefined;
  const base = path && along(path, inMemory(ZERO));
  if (base?.kind !== "memory") return undefined;
  if (base.address.op !== "constant") throw misuse.virtualDowncast(pointer.type, to);
  if (base.address.value === 0n) return undefined;
  return unlessNull(pointer, to, binary("subtract", integerOf(pointer), base.address));
}
