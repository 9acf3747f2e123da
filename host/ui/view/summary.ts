// Calls and snapshots at a given grain: those that share a cell of time become one, so a summary's size does not
// follow the trace's. It is filled quickly with every snapshot as a mark, or else with calls, which have to be paired.

import type { CallSites, TracedFunction } from "../../analysis/call-sites.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "../../analysis/call.js";
import { Columns } from "../../analysis/columns.js";
import type { Matching } from "../../analysis/matching.js";
import { ByThread } from "../../analysis/threads.js";
import { flameFramesOf } from "../../tools/profile/samples.js";
import type { Wait, Window } from "./protocol.js";
import type { Progress, Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** Past this many clusters, as with thousands of busy threads, a summary of a whole trace is not worth its memory. */
const MAX_CLUSTERS = 500_000;

/** The call or snapshot that stands for a cluster. */
export interface Example {
  readonly function: TracedFunction;
  readonly frame: number;
  /** NaN where it is not known. */
  readonly duration: number;
  /** As it is drawn. */
  readonly length: number;
  readonly matches: boolean;
}

type Span = Pick<Cluster, "start" | "end" | "count" | "filled" | "example">;

/** One call, wait or snapshot, or several that are drawn as one. */
export class Cluster {
  /** Of waits: their lengths, in all. */
  filled = 0;
  /** A short call that starts before this time joins the cluster. */
  readonly cellEnd: number;

  constructor(
    public start: number,
    public end: number,
    public count: number,
    /** The longest that passes the filter, or else the longest. Of snapshots, the first. */
    public example: Example,
    private readonly cell: number,
  ) {
    this.cellEnd = example.length < cell ? (Math.floor(start / cell) + 1) * cell : start;
  }

  /** Takes in what shares its cell, or overlaps it as the calls of coroutines do. */
  absorbs(start: number, end: number, length: number, count: number): boolean {
    const middle = (this.start + this.end) / 2;
    if (start >= (length < this.cell ? Math.max(this.cellEnd, middle) : middle)) return false;
    if (start < this.start) this.start = start;
    if (end > this.end) this.end = end;
    this.count += count;
    return true;
  }

  prefers(length: number, matches: boolean): boolean {
    return matches === this.example.matches ? length > this.example.length : matches;
  }
}

export class ThreadTrack {
  frames = 0;
  /** How many levels it has, drawn or not. */
  depth = 0;
  /** By depth. */
  levels: Cluster[][] = [];
  marks: Cluster[] = [];

  constructor(
    readonly pid: number,
    /** A thread's id, or what stands for a goroutine. */
    readonly lane: number,
    /** A track that is not drawn only counts. */
    public isDrawn: boolean,
  ) {}
}

type Thread = Pick<ThreadTrack, "pid" | "lane">;

export class Summary {
  /** The start of the first call or wait. */
  earliest = Infinity;
  /** Whether it draws every thread. */
  isWhole: boolean;
  readonly threads = new ByThread((pid, lane) => new ThreadTrack(pid, lane, this.isWhole));
  #size = 0;

  /** `cell` is in nanoseconds. Given `only`, it draws just those threads. */
  constructor(
    readonly window: Window,
    readonly cell: number,
    only?: readonly Thread[],
  ) {
    this.isWhole = !only;
    for (const { pid, lane } of only ?? []) this.threads.get(pid, lane).isDrawn = true;
  }

  /** In the order of their ids. */
  sortedTracks(): ThreadTrack[] {
    return this.threads.all.toSorted((a, b) => a.pid - b.pid || a.lane - b.lane);
  }

  shows(track: ThreadTrack, start: number, end: number): boolean {
    return track.isDrawn && start <= this.window.to && end >= this.window.from;
  }

  /** Counts a snapshot. True where it needs a mark of its own, which is rare, so that most cost no object. */
  needsMark(track: ThreadTrack, time: number): boolean {
    if (!this.shows(track, time, time)) return false;
    const last = track.marks[track.marks.length - 1];
    if (last === undefined || time >= last.cellEnd) return true;
    last.count++;
    return false;
  }

  addMark(track: ThreadTrack, time: number, traced: TracedFunction, frame: number): void {
    this.add(track.marks, time, time, 1, { function: traced, frame, duration: 0, length: 0, matches: true });
  }

  add(clusters: Cluster[], start: number, end: number, count: number, example: Example): void {
    clusters.push(new Cluster(start, end, count, example, this.cell));
    if (++this.#size < MAX_CLUSTERS || !this.isWhole) return;
    this.isWhole = false;
    for (const track of this.threads.all) Object.assign(track, { isDrawn: false, levels: [], marks: [] });
  }

  /** Adds the span to the last cluster, if that cluster absorbs it. */
  join(clusters: Cluster[], { start, end, count, filled, example }: Span): void {
    const last = clusters.at(-1);
    if (!last?.absorbs(start, end, example.length, count)) this.add(clusters, start, end, count, example);
    else if (last.prefers(example.length, example.matches)) last.example = example;
    clusters.at(-1)!.filled += filled;
  }

  /** Takes in a track of a finer summary. */
  coarsen(fine: ThreadTrack): void {
    const track = this.threads.get(fine.pid, fine.lane);
    const copy = (from: readonly Cluster[], to: Cluster[]): void => {
      for (const cluster of from) if (this.shows(track, cluster.start, cluster.end)) this.join(to, cluster);
    };
    fine.levels.forEach((level, depth) => copy(level, (track.levels[depth] = [])));
    copy(fine.marks, track.marks);
  }
}

/** How many levels of calls a timeline shows for a thread. */
const MAX_LEVELS = 32;

/** A profile's samples and waits are only counted, since they have a summary of their own. */
export function markRow(summary: Summary, sites: CallSites, columns: Columns, row: number): void {
  const track = summary.threads.get(columns.pid[row]!, columns.tid[row]!);
  track.frames++;
  if (sites.sites[columns.probe[row]!]!.role === "sampled" || !summary.needsMark(track, columns.time[row]!)) return;
  summary.addMark(track, columns.time[row]!, sites.functionOfRow(columns, row), columns.firstFrame + row);
}

export class CallSummariser implements CallVisitor<unknown> {
  /** With a filter, what passes it is marked, whether or not it begins or ends a call. */
  constructor(
    private readonly summary: Summary,
    private readonly sites: CallSites,
    private readonly filter?: Matching,
  ) {}

  enter(_: Call<unknown>, hit: Hit | undefined): void {
    if (hit && this.filter) this.point(hit);
  }

  point(hit: Hit): void {
    const { summary } = this;
    const track = summary.threads.get(hit.pid, hit.lane);
    if (this.filter?.has(hit.frame) === false || !summary.needsMark(track, hit.time)) return;
    summary.addMark(track, hit.time, this.sites.functionAt(hit), hit.frame);
  }

  leave(call: Call<unknown>, hit: Hit | undefined): void {
    const { summary, filter } = this;
    if (hit && filter) this.point(hit);
    const { start, end, depth, entryFrame, returnFrame, thread } = call;
    const track = summary.threads.get(thread.pid, thread.lane);
    if (returnFrame === NO_FRAME && start === end) {
      // Only the call's entry is known.
      if (!filter && summary.needsMark(track, start)) summary.addMark(track, start, call.site.function, entryFrame);
      return;
    }
    if (depth >= MAX_LEVELS) return;
    if (depth >= track.depth) track.depth = depth + 1;
    if (start < summary.earliest) summary.earliest = start;
    if (!summary.shows(track, start, end)) return;

    const level = (track.levels[depth] ??= []);
    const length = end - start;
    const matches = !filter || filter.hasCall(call);
    const last = level[level.length - 1];
    const isAbsorbed = last?.absorbs(start, end, length, 1);
    if (isAbsorbed && !last!.prefers(length, matches)) return;
    const frame = returnFrame === NO_FRAME ? entryFrame : returnFrame;
    const example = { function: call.site.function, frame, duration: call.duration, length, matches };
    if (isAbsorbed) last!.example = example;
    else summary.add(level, start, end, 1, example);
  }
}

// What a profile tells of each thread over time. In these summaries the marks are samples, and the levels are waits.

const LEVELS = { blocked: 0, preempted: 1 };
/** A wait of fewer cells has no room for a label, so its stack is not read. */
const LABELLED_CELLS = 16;
const LABELLED_LEVELS = 8;

/** Takes in a chunk's samples and waits. Gives the start of its first wait, or Infinity. */
export function summariseSampled(summary: Summary, trace: ViewedTrace, columns: Columns, filter?: Matching): number {
  const { sampled, sites } = trace;
  let earliest = Infinity;
  for (let row = 0; row < columns.count; row++) {
    const kind = sampled.kindOf(columns, row);
    if (!kind) continue;
    const track = summary.threads.get(columns.pid[row]!, columns.tid[row]!);
    const [end, frame] = [columns.time[row]!, columns.firstFrame + row];
    const matches = filter?.has(frame) ?? true;
    track.frames++;
    if (kind === "sample") {
      if (matches && summary.needsMark(track, end))
        summary.addMark(track, end, sites.functionOfRow(columns, row), frame);
      continue;
    }
    const length = sampled.weightOf(columns, row);
    const start = end - length;
    earliest = Math.min(earliest, start);
    if (!summary.shows(track, start, end)) continue;
    const level = (track.levels[sampled.isPreempted(columns, row) ? LEVELS.preempted : LEVELS.blocked] ??= []);
    const example = { function: sites.sites[columns.probe[row]!]!.function, frame, duration: length, length, matches };
    summary.join(level, { start, end, count: 1, filled: length, example });
  }
  summary.earliest = Math.min(summary.earliest, earliest);
  return earliest;
}

/**
 * Shows `visit` each chunk that may have a sample or a wait in a window, once it has been filtered. A wait is recorded
 * at its end, so for each thread one chunk beyond the window may have one that reaches into it.
 */
export function* scanSampled(
  trace: ViewedTrace,
  window: Window,
  matching: Matching,
  visit: (columns: Columns) => Scan<void> | void,
  soFar?: Progress["soFar"],
): Scan<void> {
  const { waitStarts } = yield* trace.threadIndex.result();
  const { first, end } = trace.chunksIn(window);
  const columns = new Columns(trace.file);
  for (let chunk = first; chunk < waitStarts.length; chunk++) {
    if (chunk >= end && waitStarts[chunk]! > window.to) continue;
    yield { fraction: Math.min(1, (chunk - first) / (end - first + 1)), soFar };
    yield* matching.countIn(chunk);
    yield* visit(columns.load(chunk)) ?? [];
  }
}

/** Innermost first, as in the report. */
function placeOf(trace: ViewedTrace, frame: number): string {
  const frames = flameFramesOf(trace.frame(frame)).slice(0, LABELLED_LEVELS);
  return frames.map((each) => each.function).join(" < ");
}

/** `nameOf` gives the index of a text among the timeline's names. */
export function waitsOf(
  trace: ViewedTrace,
  track: ThreadTrack,
  cell: number,
  nameOf: (text: string) => number,
): Wait[] {
  return Object.values(LEVELS).flatMap((level) =>
    (track.levels[level] ?? []).map(({ start, end, count, filled, example }: Cluster): Wait => {
      const isPreempted = level === LEVELS.preempted;
      const isLabelled = !isPreempted && example.length >= LABELLED_CELLS * cell;
      const place = isLabelled ? nameOf(placeOf(trace, example.frame)) : null;
      return [start, end, place, example.frame, filled, count, example.matches, isPreempted];
    }),
  );
}
