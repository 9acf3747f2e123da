import { Columns } from "../../analysis/columns.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type SnapshotFilter, filterOf } from "../../trace/values/recorded-scope.js";
import { FRAMES_A_STEP, type Scan, SharedScan } from "./scan.js";

/** The snapshots of one chunk that pass a filter, a bit each. */
class Matches {
  count = 0;
  readonly #bits: Uint8Array;

  constructor(
    readonly firstFrame: number,
    readonly size: number,
  ) {
    this.#bits = new Uint8Array(Math.ceil(size / BYTE_BITS));
  }

  add(row: number): void {
    this.#bits[Math.floor(row / BYTE_BITS)]! |= 1 << (row % BYTE_BITS);
    this.count++;
  }

  has(row: number): boolean {
    return (this.#bits[Math.floor(row / BYTE_BITS)]! & (1 << (row % BYTE_BITS))) !== 0;
  }
}

/** The snapshots that pass a filter. Each is tested once, when its chunk is first needed. */
export class Matching {
  readonly #filter: SnapshotFilter | undefined;
  /** By probe. */
  readonly #mayPass: readonly boolean[];
  readonly #columns: Columns;
  /** By chunk. */
  readonly #searches: SharedScan<number>[] = [];
  readonly #matches: Matches[] = [];
  #recent = new Matches(0, 0);

  /** An empty filter lets all pass. */
  constructor(
    private readonly file: TraceFile,
    where: string,
  ) {
    this.#filter = where === "" ? undefined : filterOf(parseExpression(where), file.probes);
    this.#mayPass = file.probes.map((probe) => this.#filter?.probe(probe) ?? true);
    this.#columns = new Columns(file);
  }

  get isFiltered(): boolean {
    return this.#filter !== undefined;
  }

  *countIn(chunk: number): Scan<number> {
    if (!this.#filter) return this.file.isDamaged(chunk) ? 0 : this.file.chunks[chunk]!.count;
    return yield* (this.#searches[chunk] ??= new SharedScan(this.#search(chunk, this.#filter))).result();
  }

  /** For a frame of a chunk that has been counted. */
  has(frame: number): boolean {
    if (!this.#filter) return true;
    const row = frame - this.#recent.firstFrame;
    if (row >= 0 && row < this.#recent.size) return this.#recent.has(row);
    const matches = frame < 0 ? undefined : this.#matches[this.file.chunkAt(frame)];
    this.#recent = matches ?? this.#recent;
    return matches?.has(frame - matches.firstFrame) ?? false;
  }

  *#search(chunk: number, filter: SnapshotFilter): Scan<number> {
    const { firstFrame, count } = this.file.chunks[chunk]!;
    const matches = new Matches(firstFrame, count);
    // While this waits, the search of another chunk may use the columns.
    for (let row = 0; row < this.#columns.load(chunk).count; row++) {
      if (this.#mayPass[this.#columns.probe[row]!] && filter.frame(this.#columns.frame(row))) matches.add(row);
      if (row % FRAMES_A_STEP === 0) yield;
    }
    this.#matches[chunk] = matches;
    return matches.count;
  }
}
