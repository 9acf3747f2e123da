// Calls and snapshots at a given grain: those that share a cell of time become one, so its size does not follow theirs.

import type { TracedFunction } from "../analysis/call-sites.js";
import { ByThread } from "../analysis/threads.js";
import type { Window } from "./protocol.js";

/** Past this many runs, as with thousands of busy threads, a sketch of a whole trace is not worth its memory. */
const MAX_RUNS = 500_000;

/** The call or snapshot that stands for a run. */
export interface Example {
  readonly function: TracedFunction;
  readonly frame: number;
  /** NaN where it is not known. */
  readonly duration: number;
  /** As it is drawn. */
  readonly length: number;
  readonly matches: boolean;
}

type Stretch = Pick<Run, "start" | "end" | "count" | "filled" | "example">;

/** One call, wait or snapshot, or several that are drawn as one. */
export class Run {
  /** Of waits: their lengths, in all. */
  filled = 0;
  /** What is short and starts before this joins it. */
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
    if (
      start >= (length < this.cell ? Math.max(this.cellEnd, (this.start + this.end) / 2) : (this.start + this.end) / 2)
    )
      return false;
    if (start < this.start) this.start = start;
    if (end > this.end) this.end = end;
    this.count += count;
    return true;
  }

  prefers(length: number, matches: boolean): boolean {
    return matches === this.example.matches ? length > this.example.length : matches;
  }
}

export class Track {
  frames = 0;
  /** How many levels it has, drawn or not. */
  depth = 0;
  /** By depth. */
  levels: Run[][] = [];
  marks: Run[] = [];

  constructor(
    readonly pid: number,
    /** A thread's id, or what stands for a goroutine. */
    readonly lane: number,
    /** One that is not drawn only counts. */
    public isDrawn: boolean,
  ) {}
}

type Thread = Pick<Track, "pid" | "lane">;

export class Sketch {
  /** The start of the first call or wait. */
  earliest = Infinity;
  /** Whether it draws every thread. */
  isWhole: boolean;
  readonly threads = new ByThread((pid, lane) => new Track(pid, lane, this.isWhole));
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
  sortedTracks(): Track[] {
    return this.threads.all.toSorted((a, b) => a.pid - b.pid || a.lane - b.lane);
  }

  shows(track: Track, start: number, end: number): boolean {
    return track.isDrawn && start <= this.window.to && end >= this.window.from;
  }

  /** Counts a snapshot. True where it needs a mark of its own, which is rare, so that most cost no object. */
  needsMark(track: Track, time: number): boolean {
    if (!this.shows(track, time, time)) return false;
    const last = track.marks[track.marks.length - 1];
    if (last === undefined || time >= last.cellEnd) return true;
    last.count++;
    return false;
  }

  addMark(track: Track, time: number, traced: TracedFunction, frame: number): void {
    this.add(track.marks, time, time, 1, { function: traced, frame, duration: 0, length: 0, matches: true });
  }

  add(runs: Run[], start: number, end: number, count: number, example: Example): void {
    runs.push(new Run(start, end, count, example, this.cell));
    if (++this.#size < MAX_RUNS || !this.isWhole) return;
    this.isWhole = false;
    for (const track of this.threads.all) Object.assign(track, { isDrawn: false, levels: [], marks: [] });
  }

  /** Adds it to the last run, if that absorbs it. */
  join(runs: Run[], { start, end, count, filled, example }: Stretch): void {
    const last = runs.at(-1);
    if (!last?.absorbs(start, end, example.length, count)) this.add(runs, start, end, count, example);
    else if (last.prefers(example.length, example.matches)) last.example = example;
    runs.at(-1)!.filled += filled;
  }

  /** Takes in a track of a finer sketch. */
  coarsen(fine: Track): void {
    const track = this.threads.get(fine.pid, fine.lane);
    const copy = (from: readonly Run[], to: Run[]): void => {
      for (const run of from) if (this.shows(track, run.start, run.end)) this.join(to, run);
    };
    fine.levels.forEach((level, depth) => copy(level, (track.levels[depth] = [])));
    copy(fine.marks, track.marks);
  }
}
