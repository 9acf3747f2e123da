// Where the parts of a value are: members, elements, and what pointers and containers lead to.

import { binary, select, unary } from "../../model/arithmetic.js";
import { constant, load, missing, type Term } from "../../model/term.js";
import {
  type ArrayType,
  type Contents,
  type Dimension,
  linkedType,
  type Member,
  type PointerType,
  type StructType,
  type Type,
  type VariantsType,
} from "../../model/type.js";
import { absent, inMemory, type Place, type Value } from "../../model/value.js";
import { misuse, reasons } from "./errors.js";
import { chosenWords, computed, pointee, pointerAt, sizeOfPlace, slice, wordAt } from "./places.js";
import { integerOf } from "./scalars.js";
import { BYTE_BITS, INT, isScalar, isSigned, isWide, WORD_BITS, WORD_BYTES } from "./types.js";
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

const MOST_BYTES_PICKED_FROM = 128;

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

/** In the order of declaration, with the members of bases and of anonymous structs and unions in their place. */
export function membersOf(type: StructType, place: Place): NamedMember[] {
  const virtualBases = new Set<string>();
  const within = (holder: StructType, at: Place, owner: string, distance: number): NamedMember[] =>
    holder.members.flatMap((member) => {
      if (member.virtualBaseSlot !== undefined) {
        if (virtualBases.has(member.name)) return [];
        virtualBases.add(member.name);
      }
      const value = memberAt(at, member);
      const inner = member.type.kind === "struct" || member.type.kind === "union" ? member.type : undefined;
      if (inner && member.base && !inner.contents) return within(inner, value.place, member.name, distance + 1);
      if (member.name === "") return inner ? within(inner, value.place, owner, distance) : [];
      return [{ name: sourceName(member.name), owner, distance, value }];
    });
  return within(type, place, type.name, 0);
}

/** What a pointer or a reference points to. */
export function targetOf(target: Type, pointer: Place): Value {
  return { type: target, place: pointee(pointer, target.size) };
}

/** Sees through a C++ reference. */
export function referent(value: Value): Value {
  return value.type.kind === "reference" ? targetOf(linkedType(value.type.target), value.place) : value;
}

function contentsOf(place: Place, { element: link, pointerOffset, extent }: Contents): Sequence {
  const element = linkedType(link);
  const pointer = slice(place, pointerOffset, WORD_BYTES);
  let length = wordAt(slice(place, extent.offset, WORD_BYTES), WORD_BYTES);
  if (extent.kind === "end") {
    length = binary("subtract", length, wordAt(pointer, WORD_BYTES));
    if (element.size !== 1) length = binary("divideSigned", length, constant(element.size));
  }
  const first = pointer.kind === "implicitPointer" ? onwards(pointer.target, pointer.offset) : pointee(pointer, 0);
  return { element, place: first, length };
}

/** All of a place from `offset` on, however much that is. */
export function onwards(place: Place, offset: number): Place {
  return offset === 0 ? place : slice(place, offset, Number.MAX_SAFE_INTEGER - Math.abs(offset));
}

/** A term of an array's type, for the descriptor at `place`. */
function inDescriptor(term: Term, place: Place): Term {
  const inner = (operand: Term): Term => inDescriptor(operand, place);
  switch (term.op) {
    case "load":
      if (term.address.op !== "constant") return load(inner(term.address), term.size);
      return bitsAt(place, Number(term.address.value) * BYTE_BITS, term.size * BYTE_BITS, false);
    case "unary":
      return unary(term.operator, inner(term.operand));
    case "binary":
      return binary(term.operator, inner(term.left), inner(term.right));
    case "select":
      return select(inner(term.condition), inner(term.then), inner(term.otherwise));
    default:
      return term;
  }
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

export function sequenceOf({ type, place, length, dimensions }: Value): Sequence | undefined {
  if (type.kind === "array") {
    const declared = type.length === undefined ? undefined : constant(type.length);
    return describedSequence(type, place, dimensions) ?? { element: type.element, place, length: length ?? declared };
  }
  return type.kind === "struct" && type.contents ? contentsOf(place, type.contents) : undefined;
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

// Classes that C++ and Rust let stand for something else: a base, the pointer in a smart pointer, an atomic's value.

/** For each smart pointer, the member that leads on, and for a counted one the member of its box that is the value. */
const SMART_POINTERS: readonly { type: RegExp; holder?: RegExp; pointer: string; boxed?: string }[] = [
  { type: /^std::__uniq_ptr_impl</, holder: /^std::_Head_base<0\D/, pointer: "_M_head_impl" },
  { type: /^std::__shared_ptr</, pointer: "_M_ptr" },
  { type: /^alloc::rc::Rc</, pointer: "pointer", boxed: "value" },
  { type: /^alloc::sync::Arc</, pointer: "pointer", boxed: "data" },
];

const ATOMIC = /^(std::atomic|core::sync::atomic::Atomic)/;

const unqualified = (type: Type): string => type.name.replace(/^((const|volatile|struct|class) )+/, "");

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

interface Field {
  readonly holder: Type;
  readonly name: string;
  readonly value: Value;
}

/** Members, their members and so on, bases among them. */
function* fieldsOf({ type, place }: Value): Generator<Field> {
  for (const member of type.kind === "struct" ? type.members : []) {
    const value = memberAt(place, member);
    yield { holder: type, name: member.name, value };
    yield* fieldsOf(value);
  }
}

/** The types that a struct starts with, outermost first, for as long as each is all that the last one holds. */
function* wrappedTypes(type: Type): Generator<Type> {
  yield type;
  const [only, second] = type.kind === "struct" ? type.members : [];
  if (only && !second && (only.base || only.name === "_M_t")) yield* wrappedTypes(only.type);
}

/** The pointer that a `unique_ptr`, `shared_ptr`, `Rc` or `Arc` stands for. Undefined for any other value. */
export function heldPointer(value: Value): Value | undefined {
  // A typedef hides the outermost name, so the C++ ones are known by what they wrap.
  const names = [...wrappedTypes(value.type)].map(unqualified);
  const kind = SMART_POINTERS.find(({ type }) => names.some((name) => type.test(name)));
  if (!kind) return undefined;
  const pointer = [...fieldsOf(value)].find(
    ({ holder, name }) => name === kind.pointer && (kind.holder?.test(holder.name) ?? true),
  )?.value;
  if (pointer?.type.kind !== "pointer") return undefined;
  if (!kind.boxed) return pointer;
  const box = targetOf(linkedType(pointer.type.target), pointer.place);
  const boxed = [...fieldsOf(box)].find(({ holder, name }) => holder === box.type && name === kind.boxed)?.value;
  return boxed && pointerAt(boxed.type, boxed.place);
}

/** The number or pointer in an atomic. Undefined for any other value. */
export function atomicValue(value: Value): Value | undefined {
  if (value.type.kind !== "struct" || !ATOMIC.test(unqualified(value.type))) return undefined;
  const [only, second] = [...fieldsOf(value)].filter((field) => isScalar(field.value.type));
  return only?.value.type.size === value.type.size && !second ? only.value : undefined;
}
