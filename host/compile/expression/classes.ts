// Classes that C++ and Rust let stand for something else: a base, the pointer in a smart pointer, an atomic's value.

import { binary } from "../../model/arithmetic.js";
import type { Term } from "../../model/term.js";
import { linkedType, type Member, type PointerType, type StructType, type Type } from "../../model/type.js";
import type { Place, Value } from "../../model/value.js";
import { misuse } from "./errors.js";
import { memberAt, targetOf } from "./layout.js";
import { computed, inMemory, pointerAt } from "./places.js";
import { integerOf } from "./scalars.js";
import { isScalar } from "./types.js";
import { both, ZERO } from "./words.js";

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
