// What a pass in time order cannot know when it needs to: whether an entry will ever return, and that a call has begun
// of which only the return was recorded. One pass from the end of the trace finds both.

import type { CallSite, CallSites, TracedFunction } from "./call-sites.js";
import type { Columns } from "./columns.js";
import { ByThread, laneOf } from "./threads.js";

/** Of an entry or a return. */
export const FATE = {
  /** An entry that never returns, or a return with no entry and no snapshot within its call. */
  alone: 0,
  /** The call has another end: the snapshot that pairs with this one, or an opening. */
  paired: 1,
  /** Paired, and it outlives the call that it began in, as among coroutines. */
  crossing: 2,
  /** In a live run. */
  unknown: 3,
} as const;
export type Fate = (typeof FATE)[keyof typeof FATE];

/** The numbers that describe a call without an entry. `frame` is that of the first snapshot within it. */
export const OPENING = { frame: 0, site: 1, start: 2, word: 3, size: 4 } as const;

/**
 * How much earlier than `time - duration` a call's entry may be stamped, in nanoseconds. A return that is finished late
 * takes a later time, so there is much room, except where an entry could be that of an earlier call.
 */
const SLACK = { whole: 50e6, lossy: 100e3, selective: 20, ofDuration: 1e-3 };
/** How far out a call is sought that is not the innermost. */
const MOST_CROSSED = 256;

/** A return whose beginning the pass has not reached. */
class Pending {
  start = NaN;
  slack = NaN;
  word = NaN;
  frame = NaN;
  row = 0;

  constructor(
    public site: CallSite,
    public fates: Uint8Array,
  ) {}
}

class Thread {
  /** Outermost first. Those from `depth` on are kept to be used again. */
  readonly pending: Pending[] = [];
  depth = 0;
  /** The frame that the pass met last, which is the next in time. */
  nextFrame = NaN;
  /** Latest first. They are flat, since there may be millions. */
  readonly openings: number[] = [];

  /** The innermost call began after the row that the pass has come to, and has no entry. */
  openInnermost(): void {
    const call = this.pending[--this.depth]!;
    if (call.frame === this.nextFrame) return;
    call.fates[call.row] = FATE.paired;
    this.openings.push(this.nextFrame, call.site.index, call.start, call.word);
  }
}

/** The row that the pass has come to. Its numbers are handed on in this, since V8 would box each by itself. */
class Row {
  time = NaN;
  word = NaN;
  duration = NaN;

  constructor(public site: CallSite) {}
}

function isEntryOf(call: Pending, { site, time, word }: Row): boolean {
  return call.word === word && call.site.function === site.function && !(time < call.start - call.slack);
}

/** Where times are too close to tell, the stack does: what is within a call lies below it. */
function isBefore(call: Pending, { time, word, duration }: Row): boolean {
  if (Number.isNaN(call.start)) return word > call.word;
  // The middle of a call is within its caller even where the two starts are a little out.
  if (call.slack === 0) return (duration > 0 ? time - duration / 2 : time) < call.start;
  return time < call.start - call.slack || (time < call.start && word >= call.word);
}

function meetEntry(thread: Thread, row: Row): Fate {
  for (; thread.depth > 0; thread.openInnermost()) {
    const call = thread.pending[thread.depth - 1]!;
    if (isEntryOf(call, row)) {
      thread.depth--;
      return (call.fates[call.row] = FATE.paired);
    }
    if (!isBefore(call, row)) break;
  }
  return thread.depth < 2 || row.site.function.returns === "none" ? FATE.alone : meetOuterEntry(thread, row);
}

function meetOuterEntry(thread: Thread, row: Row): Fate {
  const { pending } = thread;
  const awaitsNoEntry = (inner: Pending): boolean => inner.site.function.entries !== "all" && inner.word <= row.word;
  for (let level = thread.depth - 2; level >= Math.max(0, thread.depth - MOST_CROSSED); level--) {
    const call = pending[level]!;
    if (!isEntryOf(call, row)) continue;
    while (thread.depth - 1 > level && awaitsNoEntry(pending[thread.depth - 1]!)) thread.openInnermost();
    pending.splice(level, 1);
    return (call.fates[call.row] = --thread.depth === level ? FATE.paired : FATE.crossing);
  }
  return FATE.alone;
}

function slackFor({ entries, returns }: TracedFunction, isLossy: boolean): number {
  if (entries === "none") return 0;
  return entries === "some" && returns === "some" ? SLACK.selective : isLossy ? SLACK.lossy : SLACK.whole;
}

export class Foresight {
  /** By chunk, then by row. */
  readonly fates: Uint8Array[] = [];
  readonly #threads = new ByThread(() => new Thread());

  /** Yields the share that is done, after each chunk. */
  *survey(columns: Columns, sites: CallSites): Generator<number, void> {
    if (!sites.hasReturns) return;
    const { chunks, lost } = columns.file;
    const slacks = Float64Array.from(sites.sites, (site) => slackFor(site.function, lost > 0));
    this.fates.length = chunks.length;
    for (let chunk = chunks.length - 1; chunk >= 0; chunk--) {
      this.#surveyChunk(columns.load(chunk), sites.sites, slacks);
      yield 1 - chunk / chunks.length;
    }
    for (const thread of this.#threads.all) while (thread.depth > 0) thread.openInnermost();
  }

  openingsOf(pid: number, lane: number): readonly number[] {
    return this.#threads.get(pid, lane).openings;
  }

  #surveyChunk(columns: Columns, sites: readonly CallSite[], slacks: Float64Array): void {
    const { count, firstFrame, probe, time, pid, tid } = columns;
    const fates = (this.fates[columns.chunk] = new Uint8Array(count));
    const threads = this.#threads;
    const row = new Row(sites[0]!);
    for (let at = count - 1; at >= 0; at--) {
      const site = (row.site = sites[probe[at]!]!);
      row.time = time[at]!;
      row.word = columns.number(at, site.call);
      row.duration = columns.number(at, site.duration);
      const thread = threads.get(pid[at]!, laneOf(site, row.word, tid[at]!));
      if (site.role === "entry") fates[at] = meetEntry(thread, row);
      else while (thread.depth > 0 && isBefore(thread.pending[thread.depth - 1]!, row)) thread.openInnermost();
      if (site.role === "return") {
        const call = (thread.pending[thread.depth++] ??= new Pending(site, fates));
        const slack = slacks[site.index]!;
        call.site = site;
        call.fates = fates;
        call.row = at;
        call.frame = firstFrame + at;
        call.word = row.word;
        call.start = row.time - row.duration;
        call.slack = slack > 0 ? slack + row.duration * SLACK.ofDuration : 0;
      }
      thread.nextFrame = firstFrame + at;
    }
  }
}
