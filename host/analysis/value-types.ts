// The type of a collected expression, for formats that have typed columns.

import { elementAt } from "../compile/expression/layout.js";
import {
  isContainer,
  MAX_CONTAINER_DEPTH,
  MAX_POINTER_DEPTH,
  type Shape,
  shapeOf,
} from "../compile/expression/shape.js";
import { isSigned } from "../compile/expression/types.js";
import type { Collected, CollectionLimits } from "../model/collection.js";
import { constant } from "../model/term.js";
import type { EnumType, Type } from "../model/type.js";
import { inMemory, type Value } from "../model/value.js";

export type ValueType =
  /** `size` is 1, 2, 4, 8 or 16. */
  | { readonly kind: "integer"; readonly size: number; readonly signed: boolean }
  | { readonly kind: "float"; readonly size: 4 | 8 }
  | { readonly kind: "enum"; readonly type: EnumType }
  | { readonly kind: "list"; readonly element: ValueType }
  | { readonly kind: "record"; readonly members: ReadonlyMap<string, ValueType> }
  /** `text` also serves for what nothing else fits, as JSON. `absent` is a value that no hit has. */
  | { readonly kind: "boolean" | "pointer" | "text" | "stack" | "absent" };

const TEXT: ValueType = { kind: "text" };
export const ABSENT: ValueType = { kind: "absent" };
const WIDEST_INTEGER = 16;

function scalarType(type: Type): ValueType {
  if (type.kind === "pointer" || type.kind === "reference") return { kind: "pointer" };
  if (type.kind === "float") return { kind: "float", size: type.format === "f32" ? 4 : 8 };
  if (type.kind === "enum") return { kind: "enum", type };
  if (type.kind === "integer" && type.role === "boolean") return { kind: "boolean" };
  if ((type.kind === "integer" && (type.role === "unicode" || type.role === "time")) || type.size > WIDEST_INTEGER)
    return TEXT;
  return { kind: "integer", size: 2 ** Math.ceil(Math.log2(type.size)), signed: isSigned(type) };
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
        // Of an array in registers, the first element may be optimized out while others are not.
        const known = shape.place.kind === "memory" ? shape : { ...shape, place: inMemory(constant(0)) };
        return { kind: "list", element: part(elementAt(known, constant(0))) };
      }
      case "items":
        return shape.item.key ? TEXT : { kind: "list", element: part(shape.item.value) };
      case "pointer":
        return pointers < MAX_POINTER_DEPTH ? inner(shape.target, 1) : { kind: "pointer" };
      case "record": {
        const members = new Map(shape.members.map(({ name, value }) => [name, part(value)]));
        return members.size > 0 ? { kind: "record", members } : TEXT;
      }
      case "choice":
        return commonType(typeOfShape(shape.then), typeOfShape(shape.otherwise));
      case "null":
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
  if (a.kind === "absent" || b.kind === "absent") return a.kind === "absent" ? b : a;
  if (a.kind === "integer" && b.kind === "integer") {
    const signed = a.signed || b.signed;
    const size = Math.max(...[a, b].map((each) => (each.signed === signed ? each.size : 2 * each.size)));
    return size > WIDEST_INTEGER ? TEXT : { kind: "integer", size, signed };
  }
  if (a.kind === "float" && b.kind === "float") return a.size > b.size ? a : b;
  if (a.kind === "list" && b.kind === "list") return { kind: "list", element: commonType(a.element, b.element) };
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
