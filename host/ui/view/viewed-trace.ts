import type { Grade } from "../../analysis/call-filter.js";
import { CallSites } from "../../analysis/call-sites.js";
import { Columns } from "../../analysis/columns.js";
import { Matching } from "../../analysis/matching.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { cached, RecentCache } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { firstIndexWhere } from "../../model/search.js";
import { SampledRows } from "../../tools/profile/samples.js";
import type { TraceInfo } from "../../trace/info.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { PartialFilter } from "../../trace/values/partial-condition.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "./errors.js";
import { type CallIndex, indexCalls, indexThreads, type ThreadIndex } from "./indexes.js";
import type { Window } from "./protocol.js";
import { type Progress, type Scan, SharedScan } from "./scan.js";

const FILTERS_KEPT = 4;

/** A return that has neither an entry nor a duration, as `malloc`'s in a heap trace, has no length to draw. */
function drawnSitesOf({ catalogue }: TraceFile): CallSites {
  const sites = new CallSites(catalogue);
  for (const site of sites.sites) {
    const isUntimed = site.function.entries === "none" && site.probe.collection.metadata?.duration === undefined;
    if (site.role === "return" && isUntimed) site.role = "point";
  }
  return sites;
}

/** A trace, and what has been learnt of it so far. */
export class ViewedTrace {
  readonly info: TraceInfo;
  readonly sites: CallSites;
  readonly sampled: SampledRows;
  readonly threadIndex: SharedScan<ThreadIndex>;
  readonly callIndex: SharedScan<CallIndex>;
  readonly #matchings = new RecentCache<string, Matching>(FILTERS_KEPT);
  readonly #columns: Columns;

  constructor(
    readonly file: TraceFile,
    readonly sources: Sources,
    readonly path: string,
  ) {
    this.info = file.info();
    this.sites = drawnSitesOf(file);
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

  /** Threads may record at the same nanosecond. */
  framesAt(time: number): RawSnapshot[] {
    const { first, end } = this.chunksIn({ from: time, to: time });
    const frames: RawSnapshot[] = [];
    for (let chunk = first; chunk < end; chunk++) {
      const columns = this.#columns.load(chunk);
      for (let row = 0; row < columns.count; row++) if (columns.time[row] === time) frames.push(columns.frame(row));
    }
    return frames;
  }

  matching(where: string): Matching {
    const text = where.trim();
    const filter = (): PartialFilter | undefined =>
      text === "" ? undefined : new PartialFilter(parseExpression(text));
    return cached(this.#matchings, text, () => new Matching(this.file, filter()));
  }

  /** `end` is the first chunk after those that may have snapshots in the window. */
  chunksIn({ from, to }: Window): { first: number; end: number } {
    const { chunks } = this.file;
    return {
      first: firstIndexWhere(chunks, ({ lastTime }) => lastTime >= from),
      end: firstIndexWhere(chunks, ({ firstTime }) => firstTime > to),
    };
  }

  /** Shows `visit` each snapshot of a window that a filter gives the `least` grade. It returns true after work that was slow. */
  *scan(
    asked: Window & { readonly where: string },
    least: Grade,
    visit: (columns: Columns, row: number) => boolean | void,
    soFar?: Progress["soFar"],
  ): Scan<void> {
    const matching = this.matching(asked.where);
    const columns = new Columns(this.file);
    const { first, end } = this.chunksIn(asked);
    for (let chunk = first; chunk < end; chunk++) {
      yield { fraction: (chunk - first) / (end - first), soFar };
      if (!(yield* matching.hasAnyIn(chunk, least))) continue;
      const { count, time, firstFrame } = columns.load(chunk);
      for (let row = 0; row < count && time[row]! <= asked.to; row++) {
        if (time[row]! >= asked.from && matching.has(firstFrame + row, least) && visit(columns, row)) yield;
      }
    }
  }
}
