// A view is what a printer makes of one type: how its values are shown in place of their members. Its terms take the
// object to lie at `SELF`.

import { type Term, variable } from "./term.js";
import type { Type } from "./type.js";
import type { SourceLanguage, Value } from "./value.js";
import type { Walk } from "./walk.js";

export const SELF = variable(0);

/** The words of a dynamic value: the one that tells its type, and its address. */
export const [SELECTOR, DATA] = [variable(0), variable(1)];

export const FORMAT_MEMBER = /\{([^{}]+)\}/;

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

/** One of the types that a value may turn out to have. It is the one where the value's first word is `key`. */
export interface DynamicType {
  readonly key: Term;
  readonly name: string;
  readonly value: Value;
  /** The type is a pointer, and the value is what that points to. */
  readonly isTarget?: true | undefined;
}

export interface DynamicTypes {
  readonly cases: readonly DynamicType[];
  /** For any other type. Its key is the type's name. */
  readonly fallback: Item;
}

export interface TypesNeeded {
  /** In containers, with the dynamic value counted as one. */
  readonly depth: number;
  /** The tracepoint names its values. */
  readonly isAsked: boolean;
  /** Only the types whose names it accepts are wanted, and all of those. */
  readonly isNamed?: ((name: string) => boolean) | undefined;
}

/** A value whose type only a hit can tell. The walk yields one item: a word that tells the type, and the value's address. */
export interface DynamicView {
  readonly kind: "dynamic";
  readonly walk: Walk;
  readonly arguments: readonly Term[];
  /** The type's name is shown around the value, as its first member, or as the label of `otherwise`. */
  readonly style: "variant" | "member" | "label";
  /** What is shown where the type is not known. */
  readonly otherwise: Value;
  /** What this method gives is shown in place of the value. Types that lack it are not known. */
  readonly method?: string | undefined;
  /** Only while a plan is made. */
  readonly types: { load?: ((need: TypesNeeded) => DynamicTypes) | undefined };
}

/** A walk for one look-up. Its items are the container's, and it fails where it cannot tell whether the key is there. */
export interface LookUp {
  readonly walk: Walk;
  readonly arguments: readonly Term[];
}

export type View =
  | DynamicView
  | { readonly kind: "value"; readonly value: Value }
  /** Where each member that `format` names in braces has a text, it is shown as that one text. */
  | { readonly kind: "record"; readonly members: readonly NamedValue[]; readonly format?: string | undefined }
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
      /** Only while a plan is made. The terms of what `load` gives take `object` to lie at `SELF`. */
      readonly finder?:
        | { readonly object: Value; readonly link: { load?: ((key: Value | undefined) => LookUp) | undefined } }
        | undefined;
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
  /** Of a C++ class with virtual functions: the views of an object that a pointer leads to, and of such a pointer. */
  readonly polymorphic?: { readonly object: DynamicView; readonly pointer: DynamicView } | undefined;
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
  /** It is not a typedef. */
  readonly isDefinition: boolean;
  /** A template's arguments, with packs spread. In Go, the key and element of a map, slice or channel. */
  argumentsOf(type: Type): readonly (Type | bigint)[];
  alignmentOf(type: Type): number;
  typeNamed(name: string): Type | undefined;
  /** The N of the rustc 1.N that described the type. Zero where that is not known. */
  readonly rustRelease: number;
  /** The link loses its `load` when the types become plain data. */
  untilDetached<Link extends { load?: unknown }>(link: Link): Link;
}

/** Undefined where no printer is for the type. */
export type Printers = (type: Type, source: TypeSource) => Printed | undefined;
