// Applies the view of a type to one value of it.

import { substituted } from "../../model/arithmetic.js";
import { missing, splitOffset, subterms, type Term } from "../../model/term.js";
import { linkedType } from "../../model/type.js";
import { linkToView, printedOf, type View, viewOf } from "../../model/view.js";
import { inMemory, inWord, type Place, type Value } from "../../model/value.js";
import { reasons } from "./errors.js";
import { onwards, placeProvided, slice, wordAt } from "./places.js";
import { extended, isZero } from "./terms.js";
import { BYTE_BITS, WORD_BYTES } from "./types.js";

/** A method of this name gives what a value stands for as an operand. */
export const OPERAND = "operand";

/** A method of this name gives the array that `x[i]` and `len(x)` take, whatever is shown. */
export const ELEMENTS = "elements";

/** A printer may show a type as another, and that one as a third. Printers that lead in a circle end here. */
export const MAX_VIEWS_IN_A_ROW = 256;

/** How far into the object an address of its view lies. Undefined where it lies elsewhere. */
export function offsetInSelf(address: Term): number | undefined {
  const { base, offset } = splitOffset(address);
  return base?.op === "variable" && base.index === 0 ? Number(offset) : undefined;
}

export const readsVariables = (term: Term): boolean => [...subterms([term])].some(({ op }) => op === "variable");

/** An object in registers has no address, but each of its words can be read. */
export function termAt(term: Term, self: Place): Term {
  return substituted(term, (part) => {
    if (self.kind === "memory") return part.op === "variable" ? self.address : undefined;
    if (part.op === "variable") return missing(self.kind === "missing" ? self.why : reasons.notInMemory);
    const offset = part.op === "load" ? offsetInSelf(part.address) : undefined;
    if (part.op !== "load" || offset === undefined) return undefined;
    return extended(wordAt(slice(self, offset, part.size), part.size), part.size * BYTE_BITS, false);
  });
}

/** All that lies at an address of a view and after it. */
export function placeFrom(address: Term, self: Place): Place {
  const within = offsetInSelf(address);
  if (within !== undefined) return onwards(self, within);
  const { base, offset } = splitOffset(address);
  const holder = base?.op === "load" ? offsetInSelf(base.address) : undefined;
  const pointer = holder === undefined ? undefined : slice(self, holder, WORD_BYTES);
  if (pointer?.kind === "implicitPointer") return onwards(pointer.target, pointer.offset + Number(offset));
  return inMemory(termAt(address, self));
}

function placeAt(place: Place, size: number, self: Place): Place {
  switch (place.kind) {
    case "memory":
      return size > 0 ? slice(placeFrom(place.address, self), 0, size) : placeFrom(place.address, self);
    case "word":
      return inWord(termAt(place.term, self));
    case "pieces":
      return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: placeAt(it.place, it.size, self) })) };
    default:
      return place;
  }
}

function valueAt({ type, place, length }: Value, self: Place): Value {
  return { type, place: placeAt(place, type.size, self), ...(length && { length: termAt(length, self) }) };
}

type ViewOf<Kind> = Extract<View, { kind: Kind }>;
export type Items = ViewOf<"items">;

/** A view whose terms are those of a site. */
export type PlacedView =
  | ViewOf<"dynamic" | "value" | "record" | "items" | "pointer" | "null">
  | (Omit<ViewOf<"elements">, "first"> & { readonly place: Place })
  | { readonly kind: "choice"; readonly condition: Term; readonly then: PlacedView; readonly otherwise: PlacedView };

function placed(view: View, self: Place): PlacedView {
  const term = (it: Term): Term => termAt(it, self);
  switch (view.kind) {
    case "value":
      return { ...view, value: valueAt(view.value, self) };
    case "record":
      return { ...view, members: view.members.map(({ name, value }) => ({ name, value: valueAt(value, self) })) };
    case "elements":
      return { ...view, place: placeFrom(view.first, self), length: term(view.length) };
    case "items": {
      const finder = view.finder && { ...view.finder, object: valueAt(view.finder.object, self) };
      return { ...view, arguments: view.arguments.map(term), size: view.size && term(view.size), finder };
    }
    case "dynamic":
      return { ...view, arguments: view.arguments.map(term), otherwise: valueAt(view.otherwise, self) };
    case "pointer":
      return { ...view, pointer: valueAt(view.pointer, self) };
    case "null":
      return view;
    case "choice": {
      const [then, otherwise] = [placed(view.then, self), placed(view.otherwise, self)];
      return { kind: "choice", condition: term(view.condition), then, otherwise };
    }
  }
}

export function viewAt({ type, place }: Value): PlacedView | undefined {
  const view = viewOf(type);
  return view && placed(view, place);
}

/** An object may be of a derived class where a pointer or a reference leads to it, and not where it is a part or a local. */
export function polymorphicViewAt(value: Value): PlacedView | undefined {
  const { place } = value;
  return place.kind === "memory" && !splitOffset(place.address).offset ? classViewAt(value) : undefined;
}

/** For any object of a class with virtual functions, since each has a pointer to its vtable. */
export function classViewAt({ type, place }: Value): PlacedView | undefined {
  const view = printedOf(type)?.polymorphic?.object;
  return view && place.kind === "memory" ? placed(view, place) : undefined;
}

/** A pointer to a class with virtual functions, as one that is shown with the name of its object's class. */
export function labelled(value: Value): Value {
  const { type } = value;
  const view = type.kind === "pointer" && !viewOf(type) && printedOf(linkedType(type.target))?.polymorphic?.pointer;
  return view ? { ...value, type: { ...type, printer: linkToView(view) } } : value;
}

export function methodAt({ type, place }: Value, name: string): Value | undefined {
  const result = printedOf(type)?.methods.get(name);
  return result && valueAt(result, place);
}

/** The view of a value wherever it is not null, and where that is. */
export interface Contents {
  readonly view: PlacedView;
  readonly isNull?: Term | undefined;
  /** Its language's word for that. */
  readonly word?: string | undefined;
}

/** Sees through the types that only wrap another. */
export function contentsOf(value: Value): Contents | undefined {
  let view = viewAt(value);
  for (let count = 0; view?.kind === "value"; count++) {
    const inner = viewAt(view.value);
    if (count === MAX_VIEWS_IN_A_ROW) return undefined;
    if (!inner) break;
    view = inner;
  }
  if (view?.kind === "choice" && view.then.kind === "null")
    return { view: view.otherwise, isNull: view.condition, word: view.then.word };
  return view && { view };
}

/** What an optional holds, which is missing where it is empty. Undefined for any other value. */
export function payloadOf(value: Value): Value | undefined {
  const { view, isNull } = contentsOf(value) ?? {};
  if (view?.kind !== "value" || !isNull) return undefined;
  const { type, place } = view.value;
  return { ...view.value, place: placeProvided(isZero(isNull), place, type.size, reasons.empty) };
}

/** What a value stands for as an operand: a smart pointer's pointer, or what an atomic or an optional holds. */
export function operandOf(value: Value): Value | undefined {
  let operand: Value | undefined;
  for (let count = 0; count < MAX_VIEWS_IN_A_ROW; count++) {
    const next = nextOperand(operand ?? value);
    if (!next || next.type.kind === "pointer") return next ?? operand;
    operand = next;
  }
  return undefined;
}

function nextOperand(value: Value): Value | undefined {
  const view = contentsOf(value)?.view;
  const own = view?.kind === "pointer" ? view.pointer : view?.kind === "value" ? view.value : undefined;
  return methodAt(value, OPERAND) ?? payloadOf(value) ?? own;
}

/** The pointer that a class such as `unique_ptr` or `Arc` stands for. Undefined for any other value. */
export function heldPointer(value: Value): Value | undefined {
  const operand = value.type.kind === "pointer" ? undefined : operandOf(value);
  return operand?.type.kind === "pointer" ? operand : undefined;
}
