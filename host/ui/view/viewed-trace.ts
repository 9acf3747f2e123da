import { CallSites } from "../../analysis/call-sites.js";
import { Columns } from "../../analysis/columns.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { cached, RecentCache } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { firstIndexWhere } from "../../model/search.js";
import { SampledRows } from "../../tools/profile/samples.js";
import type { TraceInfo } from "../../trace/info.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { machineOver } from "../../trace/values/machine.js";
import { type SnapshotFilter, filterOf } from "../../trace/values/recorded-scope.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "./errors.js";
import { type CallIndex, indexCalls, indexThreads, type ThreadIndex } from "./indexes.js";
import type { Window } from "./protocol.js";
import { FRAMES_A_STEP, type Progress, type Scan, SharedScan } from "./scan.js";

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
    const machine = machineOver(this.#columns);
    // While this waits, the search of another chunk may use the columns.
    for (let row = 0; row < this.#columns.load(chunk).count; row++) {
      if (this.#mayPass[this.#columns.probe[row]!] && filter.frame(machine.moveTo(row))) matches.add(row);
      if (row % FRAMES_A_STEP === 0) yield;
    }
    this.#matches[chunk] = matches;
    return matches.count;
  }
}

const FILTERS_KEPT = 4;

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
    return cached(this.#matchings, where.trim(), () => new Matching(this.file, where.trim()));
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
