// Fills one column of a batch. Values of fixed width are copied in whole, since a call into DuckDB for each would cost
// more than all the rest of a query.

import type { DuckDBDataChunk, DuckDBValue } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { HALF_RANGE, HALVES } from "../columns.js";

export const BATCH_ROWS = duckdb.vector_size();
export const IN_ORDER = Uint32Array.from({ length: BATCH_ROWS }, (_, row) => row);

/** A `duckdb_string_t` holds a short text itself, or a pointer to one that its vector owns. */
const STRING_SIZE = 16;
const WORD_BYTES = Uint32Array.BYTES_PER_ELEMENT;

const words = new Uint32Array(new ArrayBuffer(STRING_SIZE * BATCH_ROWS));
const validity = new Uint8Array(BATCH_ROWS / 8);

export class ColumnWriter {
  /** For a column's values of up to 16 bytes, before `copyBytes`. */
  readonly bytes = new Uint8Array(words.buffer);
  readonly halves = words;
  readonly #vector: duckdb.Vector;
  #hasNulls = false;

  constructor(
    private readonly chunk: DuckDBDataChunk,
    private readonly index: number,
    readonly length: number,
  ) {
    this.#vector = duckdb.data_chunk_get_vector(chunk.chunk, index);
  }

  /** For any type, and slow. */
  values(valueAt: (row: number) => DuckDBValue): void {
    this.chunk.setColumnValues(
      this.index,
      Array.from({ length: this.length }, (_, row) => valueAt(row)),
    );
  }

  /** INTEGER: the items of `source` at `rows`. */
  integers(source: ArrayLike<number>, rows: Uint32Array): void {
    for (let row = 0; row < this.length; row++) words[row] = source[rows[row]!]!;
    this.copyBytes(WORD_BYTES);
  }

  /** BIGINT: `base` plus the items of `source` at `rows`, which are whole numbers, or NaN for null. */
  bigIntegers(source: Float64Array, rows: Uint32Array, base = 0n): void {
    const [baseLow, baseHigh] = [Number(BigInt.asUintN(32, base)), Number(base >> 32n)];
    for (let row = 0; row < this.length; row++) {
      const value = source[rows[row]!]! + baseLow;
      if (Number.isNaN(value)) this.setNull(row);
      const high = Math.floor(value / HALF_RANGE);
      words[HALVES * row] = value - high * HALF_RANGE;
      words[HALVES * row + 1] = high + baseHigh;
    }
    this.copyBytes(HALVES * WORD_BYTES);
  }

  /** VARCHAR, where rows with the same key have the same text. Keys are small. Each text is handed over once. */
  repeatedTexts(keys: Uint32Array, rows: Uint32Array, textOf: (key: number) => string | null): void {
    const { length } = this;
    /** By key: the row that has its text, or -1 for null. */
    const firstRows: number[] = [];
    let lastHanded = 0;
    for (let row = 0; row < length; row++) {
      const key = keys[rows[row]!]!;
      if (firstRows[key] === undefined) {
        const text = textOf(key);
        if (text !== null) duckdb.vector_assign_string_element(this.#vector, (lastHanded = row), text);
        firstRows[key] = text === null ? -1 : row;
      }
    }
    this.bytes.set(duckdb.vector_get_data(this.#vector, (lastHanded + 1) * STRING_SIZE));
    const halves = new BigInt64Array(words.buffer);
    for (let row = 0; row < length; row++) {
      const source = firstRows[keys[rows[row]!]!]!;
      if (source < 0) {
        this.setNull(row);
        this.bytes.fill(0, row * STRING_SIZE, (row + 1) * STRING_SIZE);
      } else {
        halves[HALVES * row] = halves[HALVES * source]!;
        halves[HALVES * row + 1] = halves[HALVES * source + 1]!;
      }
    }
    this.copyBytes(STRING_SIZE);
  }

  setNull(row: number): void {
    if (!this.#hasNulls) validity.fill(-1);
    this.#hasNulls = true;
    validity[row >> 3]! &= ~(1 << (row & 7));
  }

  copyBytes(width: number): void {
    duckdb.copy_data_to_vector(this.#vector, 0, words.buffer, 0, width * this.length);
    if (!this.#hasNulls) return;
    duckdb.vector_ensure_validity_writable(this.#vector);
    duckdb.copy_data_to_vector_validity(this.#vector, 0, validity.buffer, 0, Math.ceil(this.length / 8));
  }
}
