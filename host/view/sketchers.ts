// The two ways to fill a sketch: quickly with every snapshot as a mark, or with calls, which have to be paired.

import type { CallSites } from "../analysis/call-sites.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "../analysis/call.js";
import type { Columns } from "../analysis/columns.js";
import type { Matching } from "./matching.js";
import type { Sketch } from "./sketch.js";

/** How many levels of calls a timeline shows for a thread. */
const MAX_LEVELS = 32;

/** A profile's samples and waits are only counted, since they have a sketch of their own. */
export function markRow(sketch: Sketch, sites: CallSites, columns: Columns, row: number): void {
  const track = sketch.threads.get(columns.pid[row]!, columns.tid[row]!);
  track.frames++;
  if (sites.sites[columns.probe[row]!]!.role === "aside" || !sketch.needsMark(track, columns.time[row]!)) return;
  sketch.addMark(track, columns.time[row]!, sites.functionOfRow(columns, row), columns.firstFrame + row);
}

export class CallSketcher implements CallVisitor<unknown> {
  /** With a filter, what passes it is marked, whether or not it begins or ends a call. */
  constructor(
    private readonly sketch: Sketch,
    private readonly sites: CallSites,
    private readonly filter?: Matching,
  ) {}

  enter(_: Call<unknown>, hit: Hit | undefined): void {
    if (hit && this.filter) this.point(hit);
  }

  point(hit: Hit): void {
    const { sketch } = this;
    const track = sketch.threads.get(hit.pid, hit.lane);
    if (this.filter?.has(hit.frame) === false || !sketch.needsMark(track, hit.time)) return;
    sketch.addMark(track, hit.time, this.sites.functionAt(hit), hit.frame);
  }

  leave(call: Call<unknown>, hit: Hit | undefined): void {
    const { sketch, filter } = this;
    if (hit && filter) this.point(hit);
    const { start, end, depth, entryFrame, returnFrame, thread } = call;
    const track = sketch.threads.get(thread.pid, thread.lane);
    if (returnFrame === NO_FRAME && start === end) {
      // It is an entry, and no more is known.
      if (!filter && sketch.needsMark(track, start)) sketch.addMark(track, start, call.site.function, entryFrame);
      return;
    }
    if (depth >= MAX_LEVELS) return;
    if (depth >= track.depth) track.depth = depth + 1;
    if (start < sketch.earliest) sketch.earliest = start;
    if (!sketch.shows(track, start, end)) return;

    const level = (track.levels[depth] ??= []);
    const length = end - start;
    const matches = !filter || filter.has(returnFrame) || filter.has(entryFrame);
    const last = level[level.length - 1];
    const isAbsorbed = last?.absorbs(start, end, length, 1);
    if (isAbsorbed && !last!.prefers(length, matches)) return;
    const frame = returnFrame === NO_FRAME ? entryFrame : returnFrame;
    const example = { function: call.site.function, frame, duration: call.duration, length, matches };
    if (isAbsorbed) last!.example = example;
    else sketch.add(level, start, end, 1, example);
  }
}
