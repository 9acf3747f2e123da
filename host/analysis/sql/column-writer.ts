// Holds one column of a batch until DuckDB asks for it. Values are laid out by native/host/gather.c and copied in whole,
// since a call into DuckDB for each would cost more than all the rest of a query.

import type { DuckDBDataChunk, DuckDBValue } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { WORD } from "../../model/record-layout.js";
import { hostLibrary } from "../../system/host-library.js";
import { fillValidity, STRING_SIZE, type VectorBuilder, type VectorFiller } from "./vectors.js";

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
  #fill: VectorFiller | undefined;
  #values: DuckDBValue[] | undefined;

  constructor(readonly length: number) {}

  /** With what one of the other methods was given. */
  fill(chunk: DuckDBDataChunk, index: number): void {
    if (this.#values) chunk.setColumnValues(index, this.#values);
    else this.#fill?.(duckdb.data_chunk_get_vector(chunk.chunk, index));
  }

  take(builder: VectorBuilder): void {
    this.#fill = builder.take();
  }

  /** For any type, and slow. */
  values(valueAt: (at: number) => DuckDBValue): void {
    this.#values = Array.from({ length: this.length }, (_, at) => valueAt(at));
  }

  /** INTEGER: the items of `source`, or those of `table` that they index, where NaN is null. */
  integers(source: Uint32Array, picks: Uint32Array, table: Float64Array | null = null): void {
    native.integers(source, table, ...this.#batchOf(picks));
    this.#fill = this.#takeValues(Uint32Array.BYTES_PER_ELEMENT);
  }

  /** BIGINT: `base` plus the items of `source`, which are whole numbers or NaN for null; or else plus the picks. */
  bigIntegers(source: Float64Array | null, picks: Uint32Array, base = 0n): void {
    native.bigIntegers(source, base, ...this.#batchOf(picks));
    this.#fill = this.#takeValues(WORD);
  }

  /** VARCHAR, where rows with the same key have the same text. Each text is handed over once. */
  repeatedTexts(keys: Uint32Array, picks: Uint32Array, textOf: (key: number) => string | null): void {
    const count = native.numberDistinct(keys, picks, this.length, numbers, firsts) as number;
    const texts = Array.from(firsts.subarray(0, count), (at) => textOf(keys[picks[at]!]!));
    if (count === 1 && texts[0] !== null) return this.constantText(texts[0]!);
    const ownNumbers = numbers.slice(0, this.length);
    const areNull = Uint8Array.from(texts, (text) => Number(text === null));
    this.#fill = (vector) => {
      texts.forEach((text, number) => duckdb.vector_assign_string_element(vector, number, text ?? ""));
      native.spreadTexts(duckdb.vector_get_data(vector, count * STRING_SIZE), areNull, ...this.#batchOf(ownNumbers));
      this.#takeValues(STRING_SIZE)(vector);
    };
  }

  /** VARCHAR. DuckDB compares and groups such a column once for all its rows. */
  constantText(text: string): void {
    this.#fill = (vector) => duckdb.vector_reference_value(vector, duckdb.create_varchar(text));
  }

  #batchOf(picks: Uint32Array): unknown[] {
    ALL_VALID.copy(validity);
    return [picks, this.length, values, validity];
  }

  #takeValues(width: number): VectorFiller {
    const own = values.buffer.slice(0, width * this.length);
    const valid = validity.equals(ALL_VALID)
      ? undefined
      : new Uint8Array(validity.subarray(0, Math.ceil(this.length / 8)));
    return (vector) => {
      duckdb.copy_data_to_vector(vector, 0, own, 0, own.byteLength);
      if (valid) fillValidity(vector, valid);
    };
  }
}
