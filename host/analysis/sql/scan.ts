// One pass over a table. It lays out the next batches while DuckDB, on its own thread, works through the last.

import type { DuckDBDataChunk, DuckDBType } from "@duckdb/node-api";
import { ColumnWriter } from "./column-writer.js";

export interface Batch {
  /** At least 1, and at most `BATCH_ROWS`. */
  readonly length: number;
}

export interface Column<B extends Batch> {
  readonly name: string;
  readonly type: DuckDBType;
  /** The column is text, which SQL sees as JSON. */
  readonly isJson?: boolean;
  write(output: ColumnWriter, batch: B): void;
}

/** While DuckDB asks for batches more often than this, laying out another would only keep it waiting. */
const PAUSE_MS = 2;

interface ReadyBatch {
  readonly length: number;
  readonly columns: readonly ColumnWriter[];
}

export class Scan<B extends Batch> {
  readonly #ready: ReadyBatch[] = [];
  /** What comes after the batches that are ready: the end, or an error. */
  #ending: (() => void) | undefined;
  #turn: NodeJS.Immediate | undefined;
  #pause: NodeJS.Timeout | undefined;

  /** `chosen` has no column for one that DuckDB asks for only to count rows. */
  constructor(
    private readonly batches: Iterator<B>,
    private readonly chosen: readonly (Column<B> | undefined)[],
    private readonly mostReady: number,
  ) {}

  /** With the next rows, or with none at the end. */
  fill(output: DuckDBDataChunk): void {
    clearImmediate(this.#turn);
    clearTimeout(this.#pause);
    if (this.#ready.length === 0) this.#layOutNext();
    const batch = this.#ready.shift();
    output.rowCount = batch?.length ?? 0;
    if (!batch) return this.#ending!();
    batch.columns.forEach((column, index) => column.fill(output, index));
    if (this.#ready.length === 0) this.#goOn();
    else this.#pause = setTimeout(() => this.#goOn(), PAUSE_MS).unref();
  }

  #goOn(): void {
    if (this.#ending || this.#ready.length >= this.mostReady) return;
    this.#turn = setImmediate(() => (this.#layOutNext(), this.#goOn()));
  }

  #layOutNext(): void {
    if (this.#ending) return;
    try {
      const next = this.batches.next();
      if (next.done) this.#ending = () => undefined;
      else this.#ready.push(this.#layOut(next.value));
    } catch (error) {
      this.#ending = () => {
        throw error;
      };
    }
  }

  #layOut(batch: B): ReadyBatch {
    const columns = this.chosen.map((column) => {
      const output = new ColumnWriter(batch.length);
      column?.write(output, batch);
      return output;
    });
    return { length: batch.length, columns };
  }
}
