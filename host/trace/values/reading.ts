// A value at one hit. A reader fills the same objects again at the next hit, so `lasting` copies what must be kept.

import { BYTE_BITS, isChar, isDuration, isSigned, WORD_BITS } from "../../compile/expression/types.js";
import { FIRST_NON_ASCII, type Literal } from "../../model/byte-writer.js";
import type { OutputFormat } from "../../model/collection.js";
import { bigintOf, f32Of, f64Of, Halves, signedOf, unsignedOf } from "../../model/halves.js";
import { cached, onceEachInRuns, RecentCache } from "../../model/memo.js";
import { HALF_WORD, WORD } from "../../model/record-layout.js";
import type { Type } from "../../model/type.js";
import type { Absence } from "./absence.js";
import { floatText, integerOf } from "./scalars.js";
import type { StackEntry } from "./stack.js";

/** The kinds of scalar that are written straight from their halves. `meaningOf` tells what any `other` is. */
export type ScalarForm = "integer" | "address" | "f64" | "f32" | "other";

function formOf(type: Type): ScalarForm {
  if (type.size > WORD) return "other";
  if (type.kind === "pointer" || type.kind === "reference") return "address";
  if (type.kind === "float") return type.format === "f64" || type.format === "f32" ? type.format : "other";
  return type.kind === "integer" && ["number", "char", "duration"].includes(type.role) ? "integer" : "other";
}

/** The halves hold its first word, which is extended as its type's sign says. */
export class ScalarReading extends Halves {
  readonly kind = "scalar";
  readonly form: ScalarForm;
  readonly isSigned: boolean;
  /** How many bits its type has. */
  readonly width: number = 0;
  /** All of its bits, where they are more than a word. */
  wide: bigint | undefined = undefined;
  /** Of a pointer to code, where the trace has one. */
  symbol: string | undefined = undefined;
  /** Of a pointer: the type that its object turned out to give it. */
  label: string | undefined = undefined;
  /** It is an integer of up to a word that is shown in decimal, and by nothing else. */
  readonly isPlainNumber: boolean = false;

  constructor(readonly type: Type) {
    super();
    this.form = formOf(type);
    this.isPlainNumber = this.form === "integer" && !isChar(type) && !isDuration(type);
    this.isSigned = isSigned(type);
    this.width = type.size * BYTE_BITS;
  }

  /** Unsigned, and as many as the type has. */
  get bits(): bigint {
    return this.wide ?? BigInt.asUintN(this.width, bigintOf(this.low, this.high));
  }

  setBits(bits: bigint): this {
    const own = BigInt.asUintN(this.width, bits);
    this.wide = this.width > WORD_BITS ? own : undefined;
    this.setBigint(integerOf(this.type, own));
    return this;
  }

  /** Whether `low` is all of its value and all that is shown, as it is of most integers. */
  get isSmallNatural(): boolean {
    return this.high === 0 && this.low >= 0 && this.isPlainNumber;
  }

  /** The nearest double. */
  get number(): number {
    const { type, form, low, high, wide } = this;
    if (form === "f64") return f64Of(low, high);
    if (form === "f32") return f32Of(low);
    if (type.kind === "float") return Number(floatText(type.format, this.bits).replace("inf", "Infinity"));
    if (wide !== undefined) return Number(integerOf(type, wide));
    return this.isSigned ? signedOf(low, high) : unsignedOf(low, high);
  }
}

export const scalarReading = (type: Type, bits: bigint): ScalarReading => new ScalarReading(type).setBits(bits);

const MOST_REMEMBERED_A_TYPE = 4096;

/** Remembers what `work` gives for each value of a small type. Enums, flags and characters repeat a few values. */
export function onceEachValue<T>(work: (type: Type, bits: bigint) => T): (scalar: ScalarReading) => T {
  const knownOf = onceEachInRuns<Type, RecentCache<number, T>>(() => new RecentCache(MOST_REMEMBERED_A_TYPE));
  return (scalar) => {
    const { type, low } = scalar;
    if (type.size > HALF_WORD && (scalar.wide !== undefined || scalar.high !== 0)) return work(type, scalar.bits);
    const known = knownOf(type);
    return known.get(low) ?? cached(known, low, () => work(type, scalar.bits));
  };
}

/** Its bytes lie in `source`, from `start` to `end`. */
export class TextReading {
  readonly kind = "text";
  cut = false;
  start = 0;
  end = 0;
  /** Of `source`, where one is at hand. */
  view: DataView | undefined = undefined;

  constructor(
    public source: Uint8Array,
    cut = false,
  ) {
    this.cut = cut;
    this.end = source.length;
  }

  get bytes(): Uint8Array {
    return this.source.subarray(this.start, this.end);
  }

  get isAscii(): boolean {
    for (let at = this.start; at < this.end; at++) if (this.source[at]! >= FIRST_NON_ASCII) return false;
    return true;
  }
}

/** Whether the reading is all of `text`, and that is ASCII. */
export function isAsciiText(reading: Reading, text: string): boolean {
  if (reading.kind !== "text" || reading.cut || reading.end - reading.start !== text.length) return false;
  const { source, start } = reading;
  for (let at = 0; at < text.length; at++) {
    const code = source[start + at]!;
    if (code >= FIRST_NON_ASCII || code !== text.charCodeAt(at)) return false;
  }
  return true;
}

/** Where a name comes again at every hit, writers keep here how they spell it. */
export class Spellings {
  /** `format` is that of `collect/x`. */
  constructor(readonly format?: OutputFormat) {}

  json: Literal | undefined = undefined;
  /** JSON within a cell of CSV. */
  cell: Literal | undefined = undefined;
  text: Literal | undefined = undefined;
  /** For a format that numbers its names. */
  interned: { readonly table: object; readonly id: number } | undefined = undefined;
}

export type NamedReading = readonly [name: string, reading: Reading, spellings?: Spellings];

export interface Template {
  /** Each slot has its value at every hit. */
  readonly holes: readonly { readonly before: Literal; readonly slot: NamedReading }[];
  readonly end: Literal;
  /** An array in it is. */
  readonly isCut: boolean;
}

/** Where a record has the same members at every hit, writers keep here how they spell it. */
export class Templates {
  json: Template | undefined = undefined;
  /** JSON within a cell of CSV. */
  cell: Template | undefined = undefined;
  text: Template | undefined = undefined;

  /** The members at these indexes can be any reading. In the others, only the bits of scalars change. */
  constructor(readonly varying: readonly number[]) {}
}

export interface RecordReading {
  readonly kind: "record";
  readonly members: readonly NamedReading[];
  readonly cut: boolean;
  /** Of a map, whose members are named by the text of these. */
  readonly keys?: readonly Reading[] | undefined;
  readonly templates?: Templates | undefined;
}

export interface VariantReading {
  readonly kind: "variant";
  readonly name: string;
  readonly fields: Reading;
}

/** It never changes, and hits with the same stack mostly share one, so what is made of it can be kept by it. */
export interface StackReading {
  readonly kind: "stack";
  readonly entries: readonly StackEntry[];
  readonly cut: boolean;
}

/** `cut` says that there was more of it. */
export type Reading =
  | ScalarReading
  | TextReading
  | { readonly kind: "array"; readonly items: readonly Reading[]; readonly cut: boolean }
  | RecordReading
  | VariantReading
  | StackReading
  /** An empty optional, or the like. `word` is how its language says so. */
  | { readonly kind: "null"; readonly word: string }
  | { readonly kind: "missing"; readonly why: string; readonly cause?: Absence };

/** Whether a table has a null for it. */
export const isAbsent = ({ kind }: Reading): boolean => kind === "missing" || kind === "null";

/** Whether a column of numbers can hold it. An owning pointer that was not followed reads as its address, and cannot. */
export const isNumber = (reading: Reading | undefined): reading is ScalarReading =>
  reading?.kind === "scalar" && reading.form !== "address";

function copyScalar(scalar: ScalarReading, copy: ScalarReading): ScalarReading {
  copy.set(scalar.low, scalar.high);
  copy.wide = scalar.wide;
  copy.symbol = scalar.symbol;
  copy.label = scalar.label;
  return copy;
}

/** A copy that outlasts the next reading, and the chunk. */
export function lasting(reading: Reading): Reading {
  switch (reading.kind) {
    case "scalar":
      return copyScalar(reading, new ScalarReading(reading.type));
    case "text": {
      const { source, start, end, cut } = reading;
      const bytes = Buffer.allocUnsafe(end - start);
      for (let at = start; at < end; at++) bytes[at - start] = source[at]!;
      return new TextReading(bytes, cut);
    }
    case "array":
      return arrayReading(reading.items.map(lasting), reading.cut);
    case "record":
      return recordReading(allLasting(reading.members), reading.cut, reading.keys?.map(lasting));
    case "variant":
      return { kind: "variant", name: reading.name, fields: lasting(reading.fields) };
    case "stack":
    case "null":
    case "missing":
      return reading;
  }
}

export function allLasting(readings: readonly NamedReading[]): Slot[] {
  return readings.map((named) => [named[0], lasting(named[1]), named[2]]);
}

/** A named reading, which is replaced at each hit. */
export type Slot = [name: string, reading: Reading, spellings?: Spellings];

export interface ArrayOfSlots {
  readonly kind: "array";
  readonly items: Reading[];
  cut: boolean;
}

export interface RecordOfSlots extends RecordReading {
  readonly members: Slot[];
  cut: boolean;
  keys: Reading[] | undefined;
  templates: Templates | undefined;
}

// Readers make theirs through these two, so that V8 sees one shape of each.
export const arrayReading = (items: Reading[] = [], cut = false): ArrayOfSlots => ({ kind: "array", items, cut });
export function recordReading(members: Slot[] = [], cut = false, keys?: Reading[]): RecordOfSlots {
  return { kind: "record", members, cut, keys, templates: undefined };
}

/** Setting an array's length takes longer than this. */
export function shorten(list: unknown[], length: number): void {
  while (list.length > length) list.pop();
}

/** Puts a copy that outlasts the next reading, but not the chunk, in `copies`. It uses the one that was there again. */
export function copyInto(copies: Reading[], index: number, reading: Reading): void {
  const old = index < copies.length ? copies[index] : undefined;
  // Most items are such, and have nothing but their halves.
  if (reading.kind === "scalar" && reading.isPlainNumber && old?.kind === "scalar" && old.type === reading.type)
    return old.set(reading.low, reading.high);
  const copy = copyOver(old, reading);
  if (copy !== old) copies[index] = copy;
}

function copyAll(copies: Reading[], readings: readonly Reading[]): Reading[] {
  for (let index = 0; index < readings.length; index++) copyInto(copies, index, readings[index]!);
  shorten(copies, readings.length);
  return copies;
}

/** `old` came from here, so it can be changed. */
function copyOver(old: Reading | undefined, reading: Reading): Reading {
  switch (reading.kind) {
    case "scalar":
      return copyScalar(
        reading,
        old?.kind === "scalar" && old.type === reading.type ? old : new ScalarReading(reading.type),
      );
    case "text": {
      const copy = old?.kind === "text" ? old : new TextReading(reading.source);
      if (copy.source !== reading.source) copy.source = reading.source;
      if (copy.view !== reading.view) copy.view = reading.view;
      copy.start = reading.start;
      copy.end = reading.end;
      copy.cut = reading.cut;
      return copy;
    }
    case "array": {
      const copy = old?.kind === "array" ? (old as ArrayOfSlots) : arrayReading();
      copyAll(copy.items, reading.items);
      copy.cut = reading.cut;
      return copy;
    }
    case "record":
      return copyRecord(old?.kind === "record" ? (old as RecordOfSlots) : recordReading(), reading);
    case "variant":
      return {
        kind: "variant",
        name: reading.name,
        fields: copyOver(old?.kind === "variant" ? old.fields : undefined, reading.fields),
      };
    case "stack":
    case "null":
    case "missing":
      return reading;
  }
}

function copyRecord(copy: RecordOfSlots, { members, cut, keys }: RecordReading): RecordReading {
  const slots = copy.members;
  for (let index = 0; index < members.length; index++) {
    const member = members[index]!;
    const slot = index < slots.length ? slots[index] : undefined;
    const value = copyOver(slot?.[1], member[1]);
    if (slot?.[1] !== value || slot[0] !== member[0] || slot[2] !== member[2])
      slots[index] = [member[0], value, member[2]];
  }
  shorten(slots, members.length);
  copy.cut = cut;
  copy.keys = keys && copyAll(copy.keys ?? [], keys);
  return copy;
}

/** `usualIndex` is where to look first. */
export function memberOf(reading: Reading, name: string, usualIndex: number): Reading | undefined {
  if (reading.kind !== "record" || reading.keys) return undefined;
  const usual = reading.members[usualIndex];
  return (usual?.[0] === name ? usual : reading.members.find((member) => member[0] === name))?.[1];
}

/** Whether it is a Rust tuple, or a struct or variant that is written like one. */
export function isTuple(reading: Reading): reading is RecordReading {
  if (reading.kind !== "record" || reading.members[0]?.[0] !== "0" || reading.cut || reading.keys) return false;
  return reading.members.every(([name], index) => name === String(index));
}

/** A variant without fields is shown by its name alone. */
export const isBare = ({ fields }: VariantReading): boolean =>
  fields.kind === "record" && fields.members.length === 0 && !fields.keys;
