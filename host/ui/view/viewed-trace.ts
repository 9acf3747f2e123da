import { CallSites } from "../../analysis/call-sites.js";
import { Columns } from "../../analysis/columns.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { firstIndexWhere } from "../../model/search.js";
import { SampledRows } from "../../tools/profile/samples.js";
import type { TraceInfo } from "../../trace/info.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "./errors.js";
import { type CallIndex, indexCalls, indexThreads, type ThreadIndex } from "./indexes.js";
import { Matching } from "./matching.js";
import type { Window } from "./protocol.js";
import { type Progress, Recent, type Scan, SharedScan } from "./scan.js";

const FILTERS_KEPT = 4;

/** A trace, and what has been learnt of it so far. */
export class ViewedTrace {
  readonly info: TraceInfo;
  readonly sites: CallSites;
  readonly sampled: SampledRows;
  readonly threadIndex: SharedScan<ThreadIndex>;
  readonly callIndex: SharedScan<CallIndex>;
  readonly #matchings = new Recent<Matching>(FILTERS_KEPT);
  readonly #columns: Columns;

  constructor(
    readonly file: TraceFile,
    readonly sources: Sources,
    readonly path: string,
  ) {
    this.info = file.info();
    this.sites = new CallSites(file.catalogue);
    this.sampled = new SampledRows(file);
    this.threadIndex = new SharedScan(indexThreads(this));
    this.callIndex = new SharedScan(indexCalls(this));
    this.#columns = new Columns(file);
  }

  /** From the first snapshot to the last. */
  get span(): Window {
    const { chunks } = this.file;
    return { from: chunks[0]?.firstTime ?? 0, to: chunks.at(-1)?.lastTime ?? this.info.duration };
  }

  frame(number: number): RawSnapshot {
    const chunk = this.file.chunkAt(number);
    const row = number - (this.file.chunks[chunk]?.firstFrame ?? Infinity);
    if (row < 0 || row >= this.#columns.load(chunk).count) throw errors.noFrame(number);
    return this.#columns.frame(row);
  }

  matching(where: string): Matching {
    return this.#matchings.get(where.trim(), () => new Matching(this.file, where.trim()));
  }

  /** `end` is the first chunk after those that may have snapshots in the window. */
  chunksIn({ from, to }: Window): { first: number; end: number } {
    const { chunks } = this.file;
    return {
      first: firstIndexWhere(chunks, ({ lastTime }) => lastTime >= from),
      end: firstIndexWhere(chunks, ({ firstTime }) => firstTime > to),
    };
  }

  /** Shows `visit` each snapshot of a window that passes a filter. It returns true after work that was slow. */
  *scan(
    asked: Window & { readonly where: string },
    visit: (columns: Columns, row: number) => boolean | void,
    soFar?: Progress["soFar"],
  ): Scan<void> {
    const matching = this.matching(asked.where);
    const columns = new Columns(this.file);
    const { first, end } = this.chunksIn(asked);
    for (let chunk = first; chunk < end; chunk++) {
      yield { fraction: (chunk - first) / (end - first), soFar };
      if ((yield* matching.countIn(chunk)) === 0) continue;
      const { count, time, firstFrame } = columns.load(chunk);
      for (let row = 0; row < count && time[row]! <= asked.to; row++) {
        if (time[row]! >= asked.from && matching.has(firstFrame + row) && visit(columns, row)) yield;
      }
    }
  }
}
