// Makes snapshots of what a script emits. Its values are laid out as a C program would have them, in one span of
// made-up memory, and each shape of values gets a probe with types to match. So readers need to know nothing of scripts.

import { arrayOf, BOOL, CHAR, DOUBLE, LONG, UNSIGNED_LONG, WORD_BITS } from "../../compile/expression/types.js";
import { roundUp } from "../../model/address.js";
import type { Collection } from "../../model/collection.js";
import { MAX_SNAPSHOT_BYTES, WORD } from "../../model/record-layout.js";
import { constant, load, plus } from "../../model/term.js";
import type { Member, StructType, Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import { linkToView, SELF, type View } from "../../model/view.js";
import { NO_COLLECTION } from "../../trace/values/machine.js";
import { TAG } from "./protocol.js";

type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** `none` is that of the elements of an empty array. A record is an object, or an array whose items differ. */
type Shape =
  | "none"
  | "null"
  | "boolean"
  | "long"
  | "unsigned"
  | "double"
  | "string"
  | { readonly element: Shape }
  | { readonly members: readonly (readonly [string, Shape])[] };

const ADDRESS = 0x1000;
const SPAN_HEADER = 2 * WORD;
const MOST_BYTES = MAX_SNAPSHOT_BYTES - SPAN_HEADER;
const MOST_DEPTH = 32;
/** A string or an array is its address and its length. */
const REFERENCE_SIZE = 2 * WORD;

export class TooLarge extends Error {}

function revived(_: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (value.startsWith(TAG.string)) return value.slice(TAG.string.length);
  if (!value.startsWith(TAG.bigint)) return value;
  const integer = BigInt(value.slice(TAG.bigint.length));
  const fits = integer === BigInt.asIntN(WORD_BITS, integer) || integer === BigInt.asUintN(WORD_BITS, integer);
  return !fits ? String(integer) : Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** One that serves for both, if there is any. A bigint is never taken for a double. */
function common(a: Shape, b: Shape): Shape | undefined {
  if (a === b || b === "none") return a;
  if (a === "none") return b;
  if (typeof a === "string" || typeof b === "string") return undefined;
  if ("element" in a) {
    const element = "element" in b ? common(a.element, b.element) : undefined;
    return element && { element };
  }
  if (!("members" in b) || a.members.length !== b.members.length) return undefined;
  const members = a.members.flatMap(([name, own], index) => {
    const shape = b.members[index]![0] === name && common(own, b.members[index]![1]);
    return shape ? [[name, shape] as const] : [];
  });
  return members.length === a.members.length ? { members } : undefined;
}

function shapeOf(value: Json, depth: number, areDoubles = false): Shape {
  if (typeof value === "number") return Number.isSafeInteger(value) && !areDoubles ? "long" : "double";
  if (typeof value === "bigint") return value === BigInt.asIntN(WORD_BITS, value) ? "long" : "unsigned";
  if (value === null) return "null";
  if (typeof value !== "object") return typeof value === "string" ? "string" : "boolean";
  if (depth === MOST_DEPTH) throw new TooLarge();
  const membersOf = (doubles: boolean): [string, Shape][] =>
    Object.entries(value).map(([name, part]) => [name, shapeOf(part, depth + 1, doubles)]);
  const members = membersOf(areDoubles);
  if (!Array.isArray(value)) return { members };
  const elementOf = (items: [string, Shape][]): Shape | undefined =>
    items.reduce<Shape | undefined>((all, [, shape]) => all && common(all, shape), "none");
  // Items may differ only in which of their numbers happen to be whole.
  const element = elementOf(members) ?? (areDoubles ? undefined : elementOf(membersOf(true)));
  return element ? { element } : { members };
}

const viewed = (name: string, size: number, view: View): StructType => {
  return { kind: "struct", name, size, members: [], printer: linkToView(view) };
};

const referenceTo = (name: string, element: Type, isText: boolean): Type =>
  viewed(name, REFERENCE_SIZE, {
    kind: "elements",
    element,
    first: load(SELF),
    length: load(plus(SELF, WORD)),
    isText,
  });

const SIMPLE_TYPES = {
  none: LONG,
  null: viewed("null", WORD, { kind: "null", word: "null" }),
  boolean: BOOL,
  long: LONG,
  unsigned: UNSIGNED_LONG,
  double: DOUBLE,
  string: referenceTo("string", CHAR, true),
};

/** In a struct these would pass for an anonymous member, and for a field of a Rust tuple. */
const MISTAKEN_NAME = /^(__\d+)?$/;

function typeOf(shape: Shape): Type {
  if (typeof shape === "string") return SIMPLE_TYPES[shape];
  if ("element" in shape) {
    const element = typeOf(shape.element);
    return referenceTo(arrayOf(element, undefined).name, element, false);
  }
  let size = 0;
  const members = shape.members.map(([name, own]): Member => {
    const [type, offset] = [typeOf(own), size];
    size += roundUp(type.size, WORD);
    return { name, type, offset };
  });
  const struct: StructType = { kind: "struct", name: "object", size: Math.max(size, WORD), members };
  if (!members.some(({ name }) => MISTAKEN_NAME.test(name))) return struct;
  const placed = members.map(({ name, type, offset }) => ({
    name,
    value: { type, place: inMemory(plus(SELF, offset)) },
  }));
  return { ...struct, printer: linkToView({ kind: "record", members: placed }) };
}

const memory = Buffer.alloc(MOST_BYTES);

class Layout {
  end = 0;

  allot(size: number): number {
    const start = this.end;
    if ((this.end += roundUp(size, WORD)) > MOST_BYTES) throw new TooLarge();
    memory.fill(0, start, this.end);
    return start;
  }

  write(value: Json, type: Type, at: number): void {
    if (value === null) return;
    if (type === DOUBLE) return void memory.writeDoubleLE(value as number, at);
    if (typeof value === "string") {
      const length = Buffer.byteLength(value);
      return void memory.write(value, this.#refer(at, length, length));
    }
    if (typeof value !== "object") {
      const word = BigInt.asUintN(WORD_BITS, BigInt(value));
      return void (type === BOOL ? memory.writeUInt8(Number(word), at) : memory.writeBigUInt64LE(word, at));
    }
    const [parts, view] = [Object.values(value), type.printer?.printed?.view];
    if (view?.kind !== "elements")
      return (type as StructType).members.forEach((it, index) => this.write(parts[index]!, it.type, at + it.offset));
    const { element } = view;
    const first = this.#refer(at, parts.length, parts.length * element.size);
    parts.forEach((part, index) => this.write(part, element, first + index * element.size));
  }

  #refer(at: number, length: number, size: number): number {
    const first = this.allot(size);
    memory.writeUInt32LE(ADDRESS + first, at);
    memory.writeUInt32LE(length, at + WORD);
    return first;
  }
}

/** One call of `emit`. Its methods throw `TooLarge`. */
export class Emitted {
  /** The same for those that one probe can record. */
  readonly key: string;
  readonly #values: Json;
  readonly #shape: Shape;

  constructor(json: string) {
    this.#values = JSON.parse(json, json.includes("\\u0000") ? revived : undefined) as Json;
    this.#shape = shapeOf(this.#values, 0);
    this.key = JSON.stringify(this.#shape);
  }

  get type(): StructType {
    return typeOf(this.#shape) as StructType;
  }

  /** `type` is that of any with this key. */
  body(type: StructType): Buffer {
    const layout = new Layout();
    layout.write(this.#values, type, layout.allot(type.size));
    const body = Buffer.alloc(SPAN_HEADER + layout.end);
    body.writeUInt32LE(ADDRESS, 0);
    body.writeUInt32LE(layout.end, WORD);
    memory.copy(body, SPAN_HEADER, 0, layout.end);
    return body;
  }
}

export function collectionOf({ members }: StructType, pc: bigint): Collection {
  const locals = members.map(({ name, type, offset }) => ({ name, type, place: inMemory(constant(ADDRESS + offset)) }));
  return {
    collected: locals.map(({ name, ...value }) => ({ name, kind: "value", value })),
    fields: [{ kind: "span", address: constant(ADDRESS), length: constant(MOST_BYTES), limit: MOST_BYTES }],
    scope: { ...NO_COLLECTION.scope, pc: constant(pc), locals },
    limits: { ...NO_COLLECTION.limits, stringSize: MOST_BYTES, elements: MOST_BYTES },
  };
}
