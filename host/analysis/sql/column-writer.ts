// Fills one column of a batch. Values are laid out by native/host/gather.c and copied in whole, since a call into DuckDB
// for each would cost more than all the rest of a query.

import type { DuckDBDataChunk, DuckDBValue } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
import { STRING_SIZE, type VectorBuilder } from "./vectors.js";

export const BATCH_ROWS = duckdb.vector_size();
export const IN_ORDER = Uint32Array.from({ length: BATCH_ROWS }, (_, row) => row);

const [POINTER, COUNT] = ["void *", "uint32_t"];
/** The picks and their count; then the values, and their validity. */
const BATCH = [POINTER, COUNT, POINTER, POINTER];
const native = {
  integers: hostLibrary.func("gather_integers", "void", [POINTER, POINTER, ...BATCH]),
  bigIntegers: hostLibrary.func("gather_big_integers", "void", [POINTER, "int64_t", ...BATCH]),
  numberDistinct: hostLibrary.func("number_distinct", COUNT, [POINTER, ...BATCH]),
  spreadTexts: hostLibrary.func("spread_texts", "void", [POINTER, POINTER, ...BATCH]),
};

const values = new BigUint64Array((STRING_SIZE * BATCH_ROWS) / WORD);
const ALL_VALID = Buffer.alloc(BATCH_ROWS / 8, -1);
const validity = Buffer.alloc(ALL_VALID.length);
const [numbers, firsts] = [new Uint32Array(BATCH_ROWS), new Uint32Array(BATCH_ROWS)];

/** `picks` are the rows of a source that make up the batch. */
export class ColumnWriter {
  constructor(
    private readonly chunk: DuckDBDataChunk,
    private readonly index: number,
    readonly length: number,
    private readonly vector = duckdb.data_chunk_get_vector(chunk.chunk, index),
  ) {}

  take(builder: VectorBuilder): void {
    builder.copyTo(this.vector);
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

  /** VARCHAR, where rows with the same key have the same text. Each text is handed over once. */
  repeatedTexts(keys: Uint32Array, picks: Uint32Array, textOf: (key: number) => string | null): void {
    const count = native.numberDistinct(keys, picks, this.length, numbers, firsts) as number;
    const texts = Array.from(firsts.subarray(0, count), (at) => textOf(keys[picks[at]!]!));
    if (count === 1 && texts[0] !== null) return this.constantText(texts[0]!);
    texts.forEach((text, number) => duckdb.vector_assign_string_element(this.vector, number, text ?? ""));
    const areNull = Uint8Array.from(texts, (text) => Number(text === null));
    native.spreadTexts(duckdb.vector_get_data(this.vector, count * STRING_SIZE), areNull, ...this.#batchOf(numbers));
    this.#copy(STRING_SIZE);
  }

  /** VARCHAR. DuckDB compares and groups such a column once for all its rows. */
  constantText(text: string): void {
    duckdb.vector_reference_value(this.vector, duckdb.create_varchar(text));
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
