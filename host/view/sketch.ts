// Calls and snapshots at a given grain: those that share a cell of time become one, so its size does not follow theirs.

import type { CallSites, TracedFunction } from "../analysis/call-sites.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "../analysis/call-stacks.js";
import { ByThread } from "../analysis/threads.js";
import type { Matching } from "./matching.js";
import type { Window } from "./protocol.js";

/** How many levels of calls a timeline shows for a thread. */
const MAX_LANES = 32;

/** One call or snapshot, or several that are drawn as one. */
export interface Run {
  start: number;
  end: number;
  count: number;
  /** The rest are of the longest that passes the filter, or else of the longest. Of snapshots, they are of the first. */
  function: TracedFunction;
  frame: number;
  duration: number;
  length: number;
  matches: boolean;
}

export class Track {
  frames = 0;
  laneCount = 0;
  lanes: Run[][] = [];
  marks: Run[] = [];

  constructor(
    readonly pid: number,
    readonly tid: number,
  ) {}
}

export class Sketch implements CallVisitor<unknown> {
  /** How many runs it holds. */
  size = 0;
  /** The start of the first call. */
  earliest = Infinity;
  isKept = true;
  readonly #tracks = new ByThread((pid, tid) => new Track(pid, tid));
  /** Saves making an object for each call. */
  readonly #next = { start: 0, end: 0, count: 1, frame: 0, duration: 0, length: 0, matches: true } as Run;

  constructor(
    private readonly sites: CallSites,
    private readonly window: Window,
    /** In nanoseconds. */
    readonly cell: number,
    /** With a filter, the snapshots that begin and end calls are marked too. */
    private readonly filter?: Matching,
    private readonly isWanted?: (track: Track) => boolean,
  ) {}

  get tracks(): readonly Track[] {
    return this.#tracks.all;
  }

  trackOf({ pid, tid }: { pid: number; tid: number }): Track {
    return this.#tracks.get(pid, tid);
  }

  /** From now on it only counts. */
  giveUp(): void {
    this.isKept = false;
    this.size = 0;
    for (const track of this.tracks) Object.assign(track, { lanes: [], marks: [] });
  }

  enter(_: Call<unknown>, hit: Hit | undefined): void {
    if (hit) this.#count(hit, this.filter !== undefined);
  }

  point(hit: Hit): void {
    this.#count(hit, true);
  }

  leave(call: Call<unknown>, hit: Hit | undefined): void {
    if (hit) this.#count(hit, this.filter !== undefined);
    const { start, end, depth, entryFrame, returnFrame } = call;
    const track = this.trackOf(call.thread);
    if (returnFrame === NO_FRAME && start === end) {
      // It is an entry, and no more is known.
      if (!this.filter) this.#mark(track, start, call.site.function, entryFrame);
      return;
    }
    if (depth >= MAX_LANES) return;
    track.laneCount = Math.max(track.laneCount, depth + 1);
    this.earliest = Math.min(this.earliest, start);
    const run = this.#next;
    run.start = start;
    run.end = end;
    run.function = call.site.function;
    run.frame = returnFrame === NO_FRAME ? entryFrame : returnFrame;
    run.duration = call.duration;
    run.length = end - start;
    run.matches = !this.filter || this.filter.has(returnFrame) || this.filter.has(entryFrame);
    this.#add(track, depth, run);
  }

  /** Takes in a track of a finer sketch. */
  coarsen(fine: Track): void {
    const track = this.trackOf(fine);
    fine.lanes.forEach((lane, depth) => lane.forEach((run) => this.#add(track, depth, run)));
    for (const mark of fine.marks) this.#add(track, undefined, mark);
  }

  #count(hit: Hit, isMarked: boolean): void {
    const track = this.trackOf(hit);
    track.frames++;
    if (isMarked && (this.filter?.has(hit.frame) ?? true)) this.#mark(track, hit.time, this.sites.functionAt(hit), hit.frame);
  }

  #mark(track: Track, time: number, traced: TracedFunction, frame: number): void {
    const run = this.#next;
    run.start = run.end = time;
    run.function = traced;
    run.frame = frame;
    run.duration = run.length = 0;
    run.matches = true;
    this.#add(track, undefined, run);
  }

  /** Without a depth, it is a mark. */
  #add(track: Track, depth: number | undefined, run: Run): void {
    if (!this.isKept || run.start > this.window.to || run.end < this.window.from || this.isWanted?.(track) === false) return;
    const runs = depth === undefined ? track.marks : (track.lanes[depth] ??= []);
    const last = runs[runs.length - 1];
    if (!last || !this.#belongTogether(last, run)) {
      runs.push({ ...run });
      this.size++;
      return;
    }
    const start = Math.min(last.start, run.start);
    const end = Math.max(last.end, run.end);
    const count = last.count + run.count;
    if (run.matches === last.matches ? run.length > last.length : run.matches) Object.assign(last, run);
    last.start = start;
    last.end = end;
    last.count = count;
  }

  /** Both are short and start in one cell, or else they overlap, as the calls of coroutines do. */
  #belongTogether(last: Run, run: Run): boolean {
    const { cell } = this;
    if (run.start < (last.start + last.end) / 2 && run.length > 0) return true;
    return last.length < cell && run.length < cell && Math.floor(last.start / cell) === Math.floor(run.start / cell);
  }
}
