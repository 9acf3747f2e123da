// Types of the traced program, free of DWARF so that a trace can carry them. Typedefs and qualifiers are seen through:
// they live on only in `name`.

import type { Term } from "./term.js";
import type { PrinterLink } from "./view.js";

interface Named {
  /** As the source spells it: `const char *`, `size_t`, `std::vector<int>`. */
  readonly name: string;
  /** In bytes. Zero where there is none, or it is not known. */
  readonly size: number;
  readonly printer?: PrinterLink | undefined;
}

export interface IntegerType extends Named {
  readonly kind: "integer";
  readonly signed: boolean;
  /**
   * `char` is C's plain char, whose arrays and pointers are text; `unicode` is a code point, as Rust's `char`. A `duration`
   * counts nanoseconds, and a `time` those since 1970 began in UTC. An `ip` is an IPv4 or IPv6 address, in network order.
   */
  readonly role: "number" | "boolean" | "char" | "unicode" | "duration" | "time" | "ip";
  /** It is `wchar_t`, `char16_t` or `char32_t`, whose arrays and pointers are text too. */
  readonly isWideChar?: true | undefined;
}

export interface FloatType extends Named {
  readonly kind: "float";
  readonly format: "f32" | "f64" | "x87" | "f128";
}

export interface EnumType extends Named {
  readonly kind: "enum";
  readonly signed: boolean;
  readonly enumerators: readonly { readonly name: string; readonly value: bigint }[];
  /**
   * A value is a set of these, and bits without a name are shown in `radix`. The bits of `field` are not flags: together
   * they hold one of the enumerators that fit within them, as the access mode does among the flags of `open`.
   */
  readonly flags?: { readonly field: bigint; readonly radix: 8 | 16 };
}

export interface PointerType extends Named {
  /** A `reference` stands for what it refers to, as in C++. */
  readonly kind: "pointer" | "reference";
  readonly target: TypeLink;
  /** Where its target does not say that it leads to code: it is a return address, or a Go closure, whose first word does. */
  readonly code?: "return" | "closure" | undefined;
}

/** One subscript of an array. */
export interface Dimension {
  /** The index of the first element. */
  readonly lower: Term;
  readonly length: Term;
  /** The signed distance between elements, in bytes. */
  readonly stride: Term;
}

/** The terms of an array type take the object to lie at address zero, so each load is of a field of its descriptor. */
export interface ArrayType extends Named {
  readonly kind: "array";
  readonly element: Type;
  /** Undefined for a flexible array member, and where only a hit can tell. */
  readonly length: number | undefined;
  /** As text it has all its characters: a zero byte does not end it. */
  readonly counted?: true;
  /** Where C's layout does not hold: this array's dimension, then that of its elements, and so on. */
  readonly dimensions?: readonly Dimension[];
  /** Where the object is only a descriptor: the address of the first element. */
  readonly data?: Term;
  /** Of a column-major array: how many subscripts it takes. The last is that of the outermost dimension. */
  readonly rank?: number;
}

export interface Member {
  /** Empty for an anonymous struct or union; the class's name for a base. */
  readonly name: string;
  readonly type: Type;
  readonly offset: number;
  /** A bit field: `size` bits, starting `shift` bits above the lowest bit of the byte at `offset`. */
  readonly bits?: { readonly shift: number; readonly size: number };
  readonly base?: true;
  /** A virtual base lies at the offset stored this many bytes from where the object's vtable pointer points. */
  readonly virtualBaseSlot?: number;
}

export interface StructType extends Named {
  readonly kind: "struct" | "union";
  readonly members: readonly Member[];
  /** The static data members that the class itself declares. Each is the global `owner::name`. */
  readonly statics?: { readonly owner: string; readonly names: readonly string[] };
}

/** A Rust enum with data. */
export interface VariantsType extends Named {
  readonly kind: "variants";
  /** Unsigned. Absent where there is one variant only. */
  readonly tag?: { readonly offset: number; readonly size: number };
  /** Each `type` overlays the whole enum. The variant without a `tag` takes every tag that no other has. */
  readonly variants: readonly { readonly name: string; readonly tag?: bigint; readonly type: StructType }[];
}

/** `opaque` is a type that is only declared, or that tracepin cannot show. */
export interface EmptyType extends Named {
  readonly kind: "void" | "function" | "opaque";
}

export type Type = IntegerType | FloatType | EnumType | PointerType | ArrayType | StructType | VariantsType | EmptyType;

/** Pointers lead to most types of a program, and in circles, so a target is loaded only when its link is followed. */
export interface TypeLink {
  type?: Type;
  load?: () => Type;
}

const NOT_KEPT: Type = { kind: "opaque", name: "<type not in the trace>", size: 0 };

export function linkedType(link: TypeLink): Type {
  if (link.load) {
    link.type = link.load();
    link.load = undefined;
  }
  return link.type ?? NOT_KEPT;
}
