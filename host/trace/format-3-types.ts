// Format 3 has no printers. It says where a string's or a vector's elements are, and its readers knew smart pointers and
// atomics by their names. This gives its types printers that do the same.

import { unqualified } from "../compile/expression/layout.js";
import { pointerAt, slice } from "../compile/expression/places.js";
import { isScalar } from "../compile/expression/types.js";
import { OPERAND } from "../compile/expression/views.js";
import { binary } from "../model/arithmetic.js";
import { constant, load, plus } from "../model/term.js";
import { linkedType, type StructType, type Type, type TypeLink } from "../model/type.js";
import { inMemory, type Value } from "../model/value.js";
import { type Printed, SELF, type View } from "../model/view.js";

/** Offsets are within the container. */
export interface Contents {
  readonly element: TypeLink;
  readonly text: boolean;
  readonly pointerOffset: number;
  /** The word at `offset` is the number of elements, or a pointer past the last one. */
  readonly extent: { readonly kind: "count" | "end"; readonly offset: number };
}

export interface Format3Struct extends StructType {
  readonly contents?: Contents | undefined;
}

/** For each smart pointer, the member that leads on, and for a counted one the member of its box that is the value. */
const SMART_POINTERS: readonly { type: RegExp; holder?: RegExp; pointer: string; boxed?: string }[] = [
  { type: /^std::__uniq_ptr_impl</, holder: /^std::_Head_base<0\D/, pointer: "_M_head_impl" },
  { type: /^std::__shared_ptr</, pointer: "_M_ptr" },
  { type: /^alloc::rc::Rc</, pointer: "pointer", boxed: "value" },
  { type: /^alloc::sync::Arc</, pointer: "pointer", boxed: "data" },
];

const ATOMIC = /^(std::atomic|core::sync::atomic::Atomic)/;

function viewOfContents({ element: link, text, pointerOffset, extent }: Contents): View {
  const element = linkedType(link);
  const [first, word] = [load(plus(SELF, pointerOffset)), load(plus(SELF, extent.offset))];
  const between = binary("divideSigned", binary("subtract", word, first), constant(element.size));
  return { kind: "elements", element, first, length: extent.kind === "end" ? between : word, isText: text };
}

/** Members, their members and so on, bases among them. */
function* fieldsOf({ type, place }: Value): Generator<{ holder: Type; name: string; value: Value }> {
  for (const member of type.kind === "struct" ? type.members : []) {
    const value = { type: member.type, place: slice(place, member.offset, member.type.size) };
    yield { holder: type, name: member.name, value };
    yield* fieldsOf(value);
  }
}

/** A typedef hides the outermost name, so the C++ ones are known by what they wrap. */
function smartPointerKind(type: Type): (typeof SMART_POINTERS)[number] | undefined {
  const [only, second] = type.kind === "struct" ? type.members : [];
  const wrapped = only && !second && (only.base || only.name === "_M_t") ? only.type : undefined;
  return SMART_POINTERS.find((it) => it.type.test(unqualified(type))) ?? (wrapped && smartPointerKind(wrapped));
}

function operandIn(type: StructType): Value | undefined {
  const kind = smartPointerKind(type);
  const fields = [...fieldsOf({ type, place: inMemory(SELF) })];
  if (!kind) {
    const [only, second] = fields.filter((field) => isScalar(field.value.type));
    return only?.value.type.size === type.size && !second ? only.value : undefined;
  }
  const pointer = fields.find(({ holder, name }) => name === kind.pointer && (kind.holder?.test(holder.name) ?? true));
  if (pointer?.value.type.kind !== "pointer" || pointer.value.place.kind !== "memory") return undefined;
  if (!kind.boxed) return pointer.value;
  const box = { type: linkedType(pointer.value.type.target), place: inMemory(load(pointer.value.place.address)) };
  const boxed = [...fieldsOf(box)].find(({ holder, name }) => holder === box.type && name === kind.boxed)?.value;
  return boxed && pointerAt(boxed.type, boxed.place);
}

export function withPrinter<T extends Type | Format3Struct>(type: T): T {
  if (type.kind !== "struct" || type.printer) return type;
  const { contents, ...struct } = type as Format3Struct;
  if (!contents && !ATOMIC.test(unqualified(type)) && !smartPointerKind(type)) return type;
  const load = (): Printed => {
    const operand = contents ? undefined : operandIn(struct);
    return { view: contents && viewOfContents(contents), methods: new Map(operand && [[OPERAND, operand]]) };
  };
  return { ...struct, printer: { load } } as T;
}
