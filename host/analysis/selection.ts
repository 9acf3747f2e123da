import type { RawSnapshot } from "../model/raw-snapshot.js";
import type { TraceFile } from "../trace/trace-file.js";
import { frameFilter } from "../trace/values/recorded-scope.js";
import type { Columns } from "./columns.js";
import type { SnapshotSelection } from "./trace.js";

/** The rows that `--where`, `--from` and `--count` leave. The first pass over it must take the chunks in order. */
export class Selection {
  readonly isWhole: boolean;
  readonly #from: number;
  readonly #matches: ((frame: RawSnapshot) => boolean) | undefined;
  /** By chunk, then by row. */
  readonly #kept: Uint8Array[] = [];
  #left: number;

  constructor(file: TraceFile, { where, from = 0, count = Infinity }: SnapshotSelection = {}) {
    this.#matches = where === undefined ? undefined : frameFilter(where, file.probes);
    this.#from = from;
    this.#left = count;
    this.isWhole = where === undefined && from === 0 && count === Infinity;
  }

  has(columns: Columns, frame: number): boolean {
    return this.isWhole || (this.#kept[columns.chunk] ??= this.#choose(columns))[frame - columns.firstFrame] === 1;
  }

  *rowsOf(columns: Columns): Generator<number> {
    for (let row = 0; row < columns.count; row++) if (this.has(columns, columns.firstFrame + row)) yield row;
  }

  #choose(columns: Columns): Uint8Array {
    const kept = new Uint8Array(columns.count);
    for (let row = Math.max(0, this.#from - columns.firstFrame); row < columns.count && this.#left > 0; row++) {
      if (this.#matches && !this.#matches(columns.frame(row))) continue;
      kept[row] = 1;
      this.#left--;
    }
    return kept;
  }
}
