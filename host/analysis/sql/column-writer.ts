// Fills one column of a batch. Values are laid out by native/host/gather.c and copied in whole, since a call into DuckDB
// for each would cost more than all the rest of a query.

import { isUtf8 } from "node:buffer";
import type { DuckDBDataChunk, DuckDBValue } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import koffi from "koffi";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
import { NativeRows, type Rows } from "../../trace/unpack.js";

export const BATCH_ROWS = duckdb.vector_size();
export const IN_ORDER = Uint32Array.from({ length: BATCH_ROWS }, (_, row) => row);

/** A `duckdb_string_t` holds a short text itself, or a pointer to one that its vector owns. */
const STRING_SIZE = 16;
const MOST_JOINED_BYTES = 1 << 22;

const [POINTER, COUNT, ROWS] = ["void *", "uint32_t", koffi.pointer(NativeRows)];
/** The picks and their count; then the values, and their validity. */
const BATCH = [POINTER, COUNT, POINTER, POINTER];
const native = {
  integers: hostLibrary.func("gather_integers", "void", [POINTER, POINTER, ...BATCH]),
  bigIntegers: hostLibrary.func("gather_big_integers", "void", [POINTER, "int64_t", ...BATCH]),
  numbers: hostLibrary.func("gather_numbers", "bool", [ROWS, POINTER, COUNT, ...BATCH]),
  texts: hostLibrary.func("gather_texts", "int64_t", [ROWS, POINTER, POINTER, COUNT, ...BATCH]),
  pointInto: hostLibrary.func("point_into", "void", [POINTER, COUNT, POINTER]),
  numberDistinct: hostLibrary.func("number_distinct", COUNT, [POINTER, POINTER, ...BATCH]),
  spreadTexts: hostLibrary.func("spread_texts", "void", [POINTER, POINTER, ...BATCH]),
};

const values = new BigUint64Array((STRING_SIZE * BATCH_ROWS) / WORD);
const ALL_VALID = Buffer.alloc(BATCH_ROWS / 8, -1);
const validity = Buffer.alloc(ALL_VALID.length);
const joined = Buffer.alloc(MOST_JOINED_BYTES);
const [numbers, firsts] = [new Uint32Array(BATCH_ROWS), new Uint32Array(BATCH_ROWS)];

/** `picks` are the rows of a source that make up the batch. */
export class ColumnWriter {
  constructor(
    private readonly chunk: DuckDBDataChunk,
    private readonly index: number,
    readonly length: number,
    private readonly vector = duckdb.data_chunk_get_vector(chunk.chunk, index),
  ) {}

  /** For a member of a STRUCT. It cannot take `values`. */
  member(index: number): ColumnWriter {
    return new ColumnWriter(this.chunk, NaN, this.length, duckdb.struct_vector_get_child(this.vector, index));
  }

  /** For any type, and slow. */
  values(valueAt: (at: number) => DuckDBValue): void {
    this.chunk.setColumnValues(
      this.index,
      Array.from({ length: this.length }, (_, at) => valueAt(at)),
    );
  }

  /** INTEGER: the items of `source`, or those of `table` that they index, where NaN is null. */
  integers(source: Uint32Array, picks: Uint32Array, table: Float64Array | null = null): void {
    native.integers(source, table, ...this.#batchOf(picks));
    this.#copy(Uint32Array.BYTES_PER_ELEMENT);
  }

  /** BIGINT: `base` plus the items of `source`, which are whole numbers or NaN for null; or else plus the picks. */
  bigIntegers(source: Float64Array | null, picks: Uint32Array, base = 0n): void {
    native.bigIntegers(source, base, ...this.#batchOf(picks));
    this.#copy(WORD);
  }

  /** `places` has a `struct place` for each probe. These three give false where a row needs the evaluator. */
  plainNumbers(rows: Rows, picks: Uint32Array, places: Buffer, width: number): boolean {
    if (!native.numbers(rows, places, width, ...this.#batchOf(picks))) return false;
    this.#copy(width);
    return true;
  }

  /** VARCHAR. The vector is given one long text, and every row points into that. */
  plainTexts(rows: Rows, picks: Uint32Array, places: Buffer): boolean {
    const size = native.texts(rows, places, joined, joined.length, ...this.#batchOf(picks)) as number;
    const all = joined.subarray(0, size);
    if (size < 0 || !isUtf8(all)) return false;
    duckdb.vector_assign_string_element_len(this.vector, 0, all);
    native.pointInto(duckdb.vector_get_data(this.vector, STRING_SIZE), this.length, values);
    this.#copy(STRING_SIZE);
    return true;
  }

  /** VARCHAR, of numbers that stand for texts. */
  namedNumbers(
    rows: Rows,
    picks: Uint32Array,
    places: Buffer,
    nameOf: (probe: number, bits: bigint) => string | null,
  ): boolean {
    if (!native.numbers(rows, places, WORD, ...this.#batchOf(picks))) return false;
    this.#spread(rows.probe, values, picks, (at) => nameOf(rows.probe[picks[at]!]!, values[at]!));
    return true;
  }

  /** VARCHAR, where rows with the same key have the same text. */
  repeatedTexts(keys: Uint32Array, picks: Uint32Array, textOf: (key: number) => string | null): void {
    this.#spread(keys, null, picks, (at) => textOf(keys[picks[at]!]!));
  }

  /** VARCHAR. DuckDB compares and groups such a column once for all its rows. */
  constantText(text: string): void {
    duckdb.vector_reference_value(this.vector, duckdb.create_varchar(text));
  }

  /** Each text is handed over once. */
  #spread(
    keys: Uint32Array,
    parts: BigUint64Array | null,
    picks: Uint32Array,
    textAt: (at: number) => string | null,
  ): void {
    const count = native.numberDistinct(keys, parts, picks, this.length, numbers, firsts) as number;
    const texts = Array.from(firsts.subarray(0, count), textAt);
    const isColumn = !Number.isNaN(this.index);
    if (count === 1 && texts[0] !== null && isColumn) return this.constantText(texts[0]!);
    texts.forEach((text, number) => duckdb.vector_assign_string_element(this.vector, number, text ?? ""));
    const areNull = Uint8Array.from(texts, (text) => Number(text === null));
    native.spreadTexts(duckdb.vector_get_data(this.vector, count * STRING_SIZE), areNull, ...this.#batchOf(numbers));
    this.#copy(STRING_SIZE);
  }

  #batchOf(picks: Uint32Array): unknown[] {
    ALL_VALID.copy(validity);
    return [picks, this.length, values, validity];
  }

  #copy(width: number): void {
    duckdb.copy_data_to_vector(this.vector, 0, values.buffer, 0, width * this.length);
    if (validity.equals(ALL_VALID)) return;
    duckdb.vector_ensure_validity_writable(this.vector);
    duckdb.copy_data_to_vector_validity(this.vector, 0, validity.buffer, 0, Math.ceil(this.length / 8));
  }
}
