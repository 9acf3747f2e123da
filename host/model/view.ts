// A view is what a printer makes of one type: how its values are shown in place of their members. Its terms take the
// object to lie at `SELF`.

import { type Term, variable } from "./term.js";
import type { Type } from "./type.js";
import type { SourceLanguage, Value } from "./value.js";
import type { Walk } from "./walk.js";

export const SELF = variable(0);

export interface NamedValue {
  readonly name: string;
  readonly value: Value;
}

/** What a walk yields. Its terms read the item's words as variables. */
export interface Item {
  /** Of a map. */
  readonly key?: Value | undefined;
  readonly value: Value;
}

export type View =
  | { readonly kind: "value"; readonly value: Value }
  | { readonly kind: "record"; readonly members: readonly NamedValue[] }
  /** Side by side in memory. Where `isText`, they are the bytes of a string. */
  | {
      readonly kind: "elements";
      readonly element: Type;
      readonly first: Term;
      readonly length: Term;
      readonly isText: boolean;
    }
  /** Found by a walk. `size` is how many the container says that it has. */
  | {
      readonly kind: "items";
      readonly walk: Walk;
      readonly arguments: readonly Term[];
      readonly size?: Term | undefined;
      readonly item: Item;
    }
  /** An owning pointer, which is shown as what it points to. */
  | { readonly kind: "pointer"; readonly pointer: Value }
  /** It holds nothing. `word` is how its language says so. */
  | { readonly kind: "null"; readonly word: string }
  | { readonly kind: "choice"; readonly condition: Term; readonly then: View; readonly otherwise: View };

export interface Printed {
  /** Without one, the type is shown by its members. */
  readonly view: View | undefined;
  /** What `x.name()` gives. */
  readonly methods: ReadonlyMap<string, Value>;
}

/** Most types are never shown, so a printer is applied only when this link is followed. */
export interface PrinterLink {
  printed?: Printed | undefined;
  load?: (() => Printed | undefined) | undefined;
}

export function followPrinter(link: PrinterLink | undefined): Printed | undefined {
  const load = link?.load;
  if (load) {
    // The printer's own expressions see the type's members.
    link.load = undefined;
    link.printed = load();
  }
  return link?.printed;
}

export const printedOf = (type: Type): Printed | undefined => followPrinter(type.printer);
export const viewOf = (type: Type): View | undefined => printedOf(type)?.view;

/** For a type that tracepin makes itself. */
export const linkToView = (view: View): PrinterLink => ({ printed: { view, methods: new Map() } });

/** What only the debug information knows of types, for the printers. */
export interface TypeSource {
  /** Those that a printer may be written for: the type's own, and in Go one such as `go:map` for its kind. */
  readonly names: readonly string[];
  readonly language: SourceLanguage | undefined;
  /** A template's arguments, with packs spread. In Go, the key and element of a map, slice or channel. */
  argumentsOf(type: Type): readonly (Type | bigint)[];
  alignmentOf(type: Type): number;
  typeNamed(name: string): Type | undefined;
}

/** Undefined where no printer is for the type. */
export type Printers = (type: Type, source: TypeSource) => Printed | undefined;
