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
  readonly #isPlainNumber: boolean = false;

  constructor(readonly type: Type) {
    super();
    this.form = formOf(type);
    this.#isPlainNumber = this.form === "integer" && !isChar(type) && !isDuration(type);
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
    return this.high === 0 && this.low >= 0 && this.#isPlainNumber;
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

export interface RecordReading {
  readonly kind: "record";
  readonly members: readonly NamedReading[];
  readonly cut: boolean;
  /** Of a map, whose members are named by the text of these. They last. */
  readonly keys?: readonly Reading[] | undefined;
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

/** A copy that outlasts the next reading, and the chunk. */
export function lasting(reading: Reading): Reading {
  switch (reading.kind) {
    case "scalar": {
      const copy = new ScalarReading(reading.type);
      copy.set(reading.low, reading.high);
      copy.wide = reading.wide;
      copy.symbol = reading.symbol;
      copy.label = reading.label;
      return copy;
    }
    case "text": {
      const { source, start, end, cut } = reading;
      const bytes = Buffer.allocUnsafe(end - start);
      for (let at = start; at < end; at++) bytes[at - start] = source[at]!;
      return new TextReading(bytes, cut);
    }
    case "array":
      return { kind: "array", items: reading.items.map(lasting), cut: reading.cut };
    case "record":
      return { kind: "record", members: allLasting(reading.members), cut: reading.cut, keys: reading.keys };
    case "variant":
      return { kind: "variant", name: reading.name, fields: lasting(reading.fields) };
    case "stack":
    case "null":
    case "missing":
      return reading;
  }
}

export function allLasting(readings: readonly NamedReading[]): NamedReading[] {
  return readings.map((named) => [named[0], lasting(named[1]), named[2]]);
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
