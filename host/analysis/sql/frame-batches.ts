import type { Frame } from "../../model/frame.js";
import { readingsOf } from "../../values/collected.js";
import type { NamedReading } from "../call-values.js";
import { type Columns, eachChunk } from "../columns.js";
import { BATCH_ROWS } from "./column-writer.js";
import type { Source, SourceBatch } from "./source.js";

/** Frames and values are worked out only for the columns that need them, and once for all of those. */
export class FrameBatch implements SourceBatch {
  readonly length: number;
  readonly #frames: Frame[] = [];
  readonly #readings: NamedReading[][] = [];

  constructor(
    readonly source: Source,
    readonly columns: Columns,
    readonly rows: Uint32Array,
  ) {
    this.length = rows.length;
  }

  frame(at: number): Frame {
    return (this.#frames[at] ??= this.columns.frame(this.rows[at]!));
  }

  readings(at: number): NamedReading[] {
    return (this.#readings[at] ??= readingsOf(this.frame(at)));
  }
}

function chooseRows(columns: Columns, isWanted: Uint8Array, { selection }: Source, rows: Uint32Array): number {
  const { count, probe, firstFrame } = columns;
  let chosen = 0;
  for (let row = 0; row < count; row++) {
    if ((!selection || selection.has(columns, firstFrame + row)) && isWanted[probe[row]!]) rows[chosen++] = row;
  }
  return chosen;
}

/** The snapshots of one tracepoint, or of all. */
export function* frameBatches(sources: readonly Source[], tracepoint?: number): Generator<FrameBatch> {
  let rows = new Uint32Array(0);
  for (const source of sources) {
    const isWanted = Uint8Array.from(source.file.probes, (probe) =>
      Number((tracepoint ?? probe.tracepoint) === probe.tracepoint),
    );
    for (const columns of isWanted.includes(1) ? eachChunk(source.file) : []) {
      if (rows.length < columns.count) rows = new Uint32Array(columns.probe.length);
      const count = chooseRows(columns, isWanted, source, rows);
      for (let first = 0; first < count; first += BATCH_ROWS) {
        yield new FrameBatch(source, columns, rows.subarray(first, Math.min(count, first + BATCH_ROWS)));
      }
      source.onProgress?.(columns.chunk + 1);
    }
  }
}
