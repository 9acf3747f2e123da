// Readings, laid out as DuckDB keeps a column. Each vector is copied in whole, since a call into DuckDB for each value
// would cost more than all the rest of a query.

import duckdb from "@duckdb/node-bindings";
import { BYTE_BITS, WORD_BITS } from "../../compile/expression/types.js";
import { ByteWriter } from "../../model/byte-writer.js";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
import type { Rows } from "../../trace/unpack.js";
import { writePlain } from "../../trace/values/json.js";
import { type Reader, WordReader } from "../../trace/values/reader.js";
import { isAbsent, isNumber, memberOf, type Reading } from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import type { FixedPlace } from "../../trace/values/term-compiler.js";

/** A `duckdb_string_t` holds a short text itself, or a pointer to one that its vector owns. */
export const STRING_SIZE = 16;

const gatherWords = hostLibrary.func("gather_words", "uint32_t", [
  ...["void *", "void *", "void *", "void *", "void *"],
  ...["uint32_t", "uint32_t", "uint32_t", "void *", "uint32_t"],
]);
const pointInto = hostLibrary.func("void point_into(void *owner, uint32_t count, void *out)");

/** Copies items that it holds into an empty vector. */
export type VectorFiller = (vector: duckdb.Vector) => void;

/** `validity` has a bit for each item, and all of its buffer. */
export function fillValidity(vector: duckdb.Vector, validity: Uint8Array<ArrayBuffer>): void {
  duckdb.vector_ensure_validity_writable(vector);
  duckdb.copy_data_to_vector_validity(vector, 0, validity.buffer, 0, validity.length);
}

const fillData = (vector: duckdb.Vector, data: Buffer): void =>
  duckdb.copy_data_to_vector(vector, 0, data.buffer as ArrayBuffer, data.byteOffset, data.length);

/** Gathers the items of one vector, and is empty again after `take`. */
export abstract class VectorBuilder {
  protected readonly data = new ByteWriter();
  /** The indexes of the items that are null. */
  #nulls: number[] = [];

  constructor(
    private readonly itemSize: number,
    /** An item is a scalar's own bytes, where the two have one size. */
    private readonly holdsBits = false,
  ) {}

  get count(): number {
    return this.data.length / this.itemSize;
  }

  /** What is absent or missing, or is not of the vector's kind, is null. */
  abstract add(reading: Reading | undefined): void;

  /** Where the items that `reader` gives can be copied from. */
  placeIn(reader: Reader): FixedPlace | undefined {
    return this.holdsBits && reader instanceof WordReader ? reader.placeOf(this.itemSize) : undefined;
  }

  /** Copies items from `picks[from]` on, while each row has a place in `places`, which is by probe. Gives the next index. */
  copyItemsFrom({ probe, start, bytes }: Rows, places: Int32Array, picks: Uint32Array, from: number): number {
    const { data, itemSize } = this;
    const at = data.reserve((picks.length - from) * itemSize);
    const end = gatherWords(
      probe,
      start,
      bytes,
      places,
      picks,
      from,
      picks.length,
      itemSize,
      data.buffer,
      at,
    ) as number;
    data.length = at + (end - from) * itemSize;
    return end;
  }

  addNull(): void {
    this.#nulls.push(this.count);
    const at = this.data.reserve(this.itemSize);
    for (let byte = 0; byte < this.itemSize; byte++) this.data.buffer[at + byte] = 0;
  }

  take(): VectorFiller {
    const { count } = this;
    if (count === 0) return () => undefined;
    const fillItems = this.takeItems();
    this.data.length = 0;
    if (this.#nulls.length === 0) return fillItems;
    const validity = new Uint8Array(Math.ceil(count / BYTE_BITS)).fill(-1);
    for (const index of this.#nulls) validity[Math.floor(index / BYTE_BITS)]! &= ~(1 << (index % BYTE_BITS));
    this.#nulls = [];
    return (vector) => (fillItems(vector), fillValidity(vector, validity));
  }

  protected takeItems(): VectorFiller {
    const data = this.data.take();
    return (vector) => fillData(vector, data);
  }
}

/** Of up to a word. */
export class IntegerVector extends VectorBuilder {
  constructor(private readonly size: number) {
    super(size, true);
  }

  add(reading: Reading | undefined): void {
    if (isNumber(reading)) this.data.halves(reading.low, reading.high, this.size);
    else this.addNull();
  }
}

export class WideIntegerVector extends VectorBuilder {
  constructor() {
    super(2 * WORD);
  }

  add(reading: Reading | undefined): void {
    if (!isNumber(reading)) return this.addNull();
    const { data } = this;
    const sign = reading.isSigned && reading.high < 0 ? -1 : 0;
    data.halves(reading.low, reading.high);
    data.halves(sign, sign);
    if (reading.wide !== undefined)
      data.view.setBigUint64(data.length - WORD, integerOf(reading.type, reading.wide) >> BigInt(WORD_BITS), true);
  }
}

/** DECIMAL(38, 0), which is laid out as a wide integer is. */
export class DecimalVector extends WideIntegerVector {
  static readonly DIGITS = 38;

  override add(reading: Reading | undefined): void {
    super.add(isNumber(reading) && Math.abs(reading.number) < 10 ** DecimalVector.DIGITS ? reading : undefined);
  }
}

/** DuckDB takes this and its negative for infinities. */
const ENDLESS_TIMESTAMP = 2n ** 63n - 1n;

/** TIMESTAMP_NS, whose range is from 1677 to 2262. */
export class TimeVector extends VectorBuilder {
  constructor() {
    super(WORD);
  }

  add(reading: Reading | undefined): void {
    if (!isNumber(reading)) return this.addNull();
    const time = integerOf(reading.type, reading.bits);
    if (-ENDLESS_TIMESTAMP < time && time < ENDLESS_TIMESTAMP) this.data.halves(reading.low, reading.high);
    else this.addNull();
  }
}

export class FloatVector extends VectorBuilder {
  constructor(private readonly size: number) {
    super(size, true);
  }

  add(reading: Reading | undefined): void {
    if (isNumber(reading)) this.data.float(reading.number, this.size);
    else this.addNull();
  }
}

export class BooleanVector extends VectorBuilder {
  constructor() {
    super(1);
  }

  add(reading: Reading | undefined): void {
    if (isNumber(reading)) this.data.byte(Number(!reading.isZero));
    else this.addNull();
  }
}

/** VARCHAR. The vector is given one long text, and every item points into that. */
export class TextVector extends VectorBuilder {
  /** The texts, each with a zero byte after it. Write one here in UTF-8, and then call `end`. */
  readonly joined = new ByteWriter();
  #start = 0;

  /** A null `char *` is read as a pointer, and in a column of text it is null. */
  constructor(private readonly isNullPointerNull = false) {
    super(STRING_SIZE);
  }

  add(reading: Reading | undefined): void {
    if (!reading || isAbsent(reading)) return this.addNull();
    if (this.isNullPointerNull && reading.kind === "scalar" && reading.type.kind === "pointer" && reading.isZero)
      return this.addNull();
    writePlain(this.joined, reading);
    this.end();
  }

  addText(text: string | undefined): void {
    if (text === undefined) return this.addNull();
    this.joined.text(text);
    this.end();
  }

  end(): void {
    const { data, joined } = this;
    const at = data.reserve(STRING_SIZE);
    data.view.setInt32(at, joined.length - this.#start, true);
    this.#separate();
  }

  override addNull(): void {
    super.addNull();
    this.#separate();
  }

  protected override takeItems(): VectorFiller {
    const { count } = this;
    const [joined, data] = [this.joined.take(), this.data.take()];
    this.#start = 0;
    return (vector) => {
      duckdb.vector_assign_string_element_len(vector, 0, joined);
      pointInto(duckdb.vector_get_data(vector, STRING_SIZE), count, data);
      fillData(vector, data);
    };
  }

  #separate(): void {
    this.joined.byte(0);
    this.#start = this.joined.length;
  }
}

/** A STRUCT has no data of its own, so a byte for each item only counts them. */
export class StructVector extends VectorBuilder {
  constructor(private readonly members: readonly { readonly name: string; readonly vector: VectorBuilder }[]) {
    super(1);
  }

  add(reading: Reading | undefined): void {
    if (reading?.kind !== "record") return this.addNull();
    const { members } = this;
    this.data.reserve(1);
    for (let index = 0; index < members.length; index++) {
      const { name, vector } = members[index]!;
      vector.add(memberOf(reading, name, index));
    }
  }

  override addNull(): void {
    super.addNull();
    for (const { vector } of this.members) vector.addNull();
  }

  protected override takeItems(): VectorFiller {
    const fillers = this.members.map(({ vector }) => vector.take());
    return (whole) => fillers.forEach((fill, index) => fill(duckdb.struct_vector_get_child(whole, index)));
  }
}

/** Each item is a `duckdb_list_entry`: where its elements start among all, and how many they are. */
export class ListVector extends VectorBuilder {
  #elementCount = 0;

  constructor(
    private readonly elements: VectorBuilder,
    private readonly itemsOf: (reading: Reading) => readonly Reading[] | undefined,
  ) {
    super(2 * WORD);
  }

  add(reading: Reading | undefined): void {
    const items = reading && this.itemsOf(reading);
    if (!items) return this.addNull();
    this.data.halves(this.#elementCount, 0);
    this.data.halves(items.length, 0);
    this.#elementCount += items.length;
    for (let index = 0; index < items.length; index++) this.elements.add(items[index]);
  }

  protected override takeItems(): VectorFiller {
    const [count, fillElements, fillEntries] = [this.#elementCount, this.elements.take(), super.takeItems()];
    this.#elementCount = 0;
    return (vector) => {
      duckdb.list_vector_reserve(vector, count);
      duckdb.list_vector_set_size(vector, count);
      fillElements(duckdb.list_vector_get_child(vector));
      fillEntries(vector);
    };
  }
}
