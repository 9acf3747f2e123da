// The type of a collected expression, for formats that have typed columns.

import { elementAt } from "../compile/expression/layout.js";
import {
  isContainer,
  MAX_CONTAINER_DEPTH,
  MAX_POINTER_DEPTH,
  type Shape,
  shapeOf,
} from "../compile/expression/shape.js";
import { isDuration, isSigned } from "../compile/expression/types.js";
import type { Collected, CollectionLimits } from "../model/collection.js";
import { WORD } from "../model/record-layout.js";
import { constant } from "../model/term.js";
import type { EnumType, Type } from "../model/type.js";
import { inMemory, type Value } from "../model/value.js";

/** `isNullable` says that the program's own value may be empty, as an optional is. */
export type ValueType = Plain & { readonly isNullable?: boolean };

type Plain =
  /** `size` is 1, 2, 4, 8 or 16. */
  | { readonly kind: "integer"; readonly size: number; readonly signed: boolean; readonly isDuration?: boolean }
  | { readonly kind: "float"; readonly size: 4 | 8 }
  | { readonly kind: "enum"; readonly type: EnumType }
  | { readonly kind: "list"; readonly element: ValueType }
  /** A key is an integer, or else the text that JSON has for it. */
  | { readonly kind: "map"; readonly key: ValueType; readonly value: ValueType }
  | { readonly kind: "record"; readonly members: ReadonlyMap<string, ValueType> }
  /** `text` also serves for what nothing else fits, as JSON. `absent` is a value that no hit has. */
  | { readonly kind: "boolean" | "pointer" | "time" | "text" | "stack" | "absent" };

const TEXT: ValueType = { kind: "text" };
export const ABSENT: ValueType = { kind: "absent" };
const WIDEST_INTEGER = 16;

const MULTIMAP = /^[^<]*multi/i;

const keyType = (key: ValueType): ValueType =>
  key.kind === "integer" && key.size <= WORD && !key.isNullable ? key : TEXT;

function scalarType(type: Type): ValueType {
  if (type.kind === "pointer" || type.kind === "reference") return { kind: "pointer" };
  if (type.kind === "float") return { kind: "float", size: type.format === "f32" ? 4 : 8 };
  if (type.kind === "enum") return { kind: "enum", type };
  if (type.kind === "integer" && type.role === "boolean") return { kind: "boolean" };
  if (type.kind === "integer" && type.role === "time") return { kind: "time" };
  if ((type.kind === "integer" && ["unicode", "ip"].includes(type.role)) || type.size > WIDEST_INTEGER) return TEXT;
  const size = 2 ** Math.ceil(Math.log2(type.size));
  return { kind: "integer", size, signed: isSigned(type), isDuration: isDuration(type) };
}

/** `within` are the types whose containers and pointers lead here. */
function typeOfValue(value: Value, limits: CollectionLimits, within: readonly Type[], pointers: number): ValueType {
  const inner = (part: Value, more = 0): ValueType =>
    typeOfValue(part, limits, [...within, value.type], pointers + more);
  const typeOfShape = (shape: Shape): ValueType => {
    // No column's type can hold itself.
    if (isContainer(shape) && (within.includes(value.type) || within.length >= MAX_CONTAINER_DEPTH)) return TEXT;
    const part = isContainer(shape) ? inner : (it: Value): ValueType => typeOfValue(it, limits, within, pointers);
    switch (shape.kind) {
      case "scalar":
        return scalarType(shape.type);
      case "sequence": {
        if (shape.text) return TEXT;
        // Of an array in registers, the first element may be optimized out while others are not.
        const known = shape.place.kind === "memory" ? shape : { ...shape, place: inMemory(constant(0)) };
        return { kind: "list", element: part(elementAt(known, constant(0))) };
      }
      case "items": {
        const element = part(shape.item.value);
        if (!shape.item.key) return { kind: "list", element };
        // Only text can tell apart the repeats of a key, as `1` and `1 (2)`.
        const key = MULTIMAP.test(shape.walk.name) ? TEXT : part(shape.item.key);
        return { kind: "map", key: keyType(key), value: element };
      }
      case "pointer":
        return pointers < MAX_POINTER_DEPTH ? inner(shape.target, 1) : { kind: "pointer" };
      case "dynamic":
        return shape.style === "variant" ? TEXT : typeOfShape(shape.otherwise);
      case "record": {
        if (shape.format !== undefined) return TEXT;
        const members = new Map(shape.members.map(({ name, value }) => [name, part(value)]));
        return members.size > 0 ? { kind: "record", members } : TEXT;
      }
      case "choice": {
        const [then, otherwise] = [typeOfShape(shape.then), typeOfShape(shape.otherwise)];
        // A duration that counts in floats stays a float where it is too long to round.
        if (then.kind === "integer" && then.isDuration && otherwise.kind === "float") return otherwise;
        return commonType(then, otherwise);
      }
      case "null":
        return { ...ABSENT, isNullable: true };
      case "missing":
        return ABSENT;
      default:
        return TEXT;
    }
  };
  return typeOfShape(shapeOf(value, limits));
}

export function valueTypeOf(item: Collected, limits: CollectionLimits): ValueType {
  return item.kind === "stack" ? { kind: "stack" } : typeOfValue(item.value, limits, [], 0);
}

/** A type that holds the values of both exactly, as where one name has another type at each site. */
export function commonType(a: ValueType, b: ValueType): ValueType {
  const common = commonPlainType(a, b);
  return a.isNullable || b.isNullable ? { ...common, isNullable: true } : common;
}

function commonPlainType(a: ValueType, b: ValueType): ValueType {
  if (a.kind === "absent" || b.kind === "absent") return a.kind === "absent" ? b : a;
  if (a.kind === "integer" && b.kind === "integer") {
    const signed = a.signed || b.signed;
    const size = Math.max(...[a, b].map((each) => (each.signed === signed ? each.size : 2 * each.size)));
    return size > WIDEST_INTEGER
      ? TEXT
      : { kind: "integer", size, signed, isDuration: !!a.isDuration && !!b.isDuration };
  }
  if (a.kind === "float" && b.kind === "float") return a.size > b.size ? a : b;
  if (a.kind === "list" && b.kind === "list") return { kind: "list", element: commonType(a.element, b.element) };
  if (a.kind === "map" && b.kind === "map")
    return { kind: "map", key: keyType(commonType(a.key, b.key)), value: commonType(a.value, b.value) };
  if (a.kind === "record" && b.kind === "record") {
    const members = new Map(a.members);
    for (const [name, type] of b.members) members.set(name, commonType(members.get(name) ?? ABSENT, type));
    return { kind: "record", members };
  }
  return a.kind === b.kind && a.kind !== "enum" ? a : TEXT;
}

/** Gives each name once, whatever its case: a second `size` is `size_2`. */
export class DistinctNames {
  readonly #taken: Set<string>;

  constructor(reserved: readonly string[] = []) {
    this.#taken = new Set(reserved);
  }

  /** For a column that every table has, which leaves its name to a collected value: `_file`. */
  takeGivingWay(name: string): string {
    return this.take(this.#has(name) ? `_${name}` : name);
  }

  #has(name: string): boolean {
    return this.#taken.has(name.toLowerCase());
  }

  take(wanted: string): string {
    let name = wanted;
    for (let suffix = 2; this.#has(name); suffix++) name = `${wanted}_${suffix}`;
    this.#taken.add(name.toLowerCase());
    return name;
  }
}
