// One pass over a heap trace. Its memory grows with the live blocks and the distinct stacks, and not with the records.

import type { TraceFile } from "../../trace/trace-file.js";
import { eachChunk } from "../columns.js";
import type { Ledger } from "./ledger.js";
import { HeapReplay } from "./replay.js";

export interface HeapWindow {
  /** Where the curve starts, in nanoseconds. */
  readonly from?: number | undefined;
  /** Where the curve ends, and the trace is taken to end. */
  readonly to?: number | undefined;
  readonly points?: number | undefined;
}

/** The most bytes within each of a number of equal steps of time. */
export interface HeapCurve {
  readonly from: number;
  readonly to: number;
  readonly inUse: Float64Array;
  readonly held: Float64Array;
}

export interface HeapSurvey {
  readonly ledger: Ledger;
  readonly curve: HeapCurve;
}

const DEFAULT_POINTS = 1000;

/** After a program's exit nothing is in use, and a curve that ended so would hide its leaks. */
function endOf({ catalogue: { end }, chunks }: TraceFile): number {
  const lastRecord = chunks.at(-1)?.lastTime ?? 0;
  return end && end.stop !== "exited" ? Math.max(end.time, lastRecord) : lastRecord;
}

/** A run that stops at its first loss is whole as far as it goes. */
function lastLoss({ catalogue: { end, losses } }: TraceFile, to = Infinity): number {
  const earlier = end?.stop === "buffer-full" ? [] : losses.filter(({ from }) => from <= to);
  return earlier.reduce((last, loss) => Math.max(last, loss.to), -Infinity);
}

function frameCountOf({ catalogue: { end } }: TraceFile): number {
  return end?.frames.reduce((sum, frames) => sum + frames, 0) ?? 0;
}

/** It yields after each chunk. */
export function* surveyHeapInTurns(file: TraceFile, window: HeapWindow = {}): Generator<undefined, HeapSurvey> {
  const { from = 0, to = endOf(file), points = DEFAULT_POINTS } = window;
  const replay = new HeapReplay(file);
  const { ledger } = replay;
  const [inUse, held] = [new Float64Array(points), new Float64Array(points)];
  const pointsANanosecond = points / Math.max(1, to - from);
  let reached = -1;
  const carryTo = (point: number): void => {
    inUse.fill(ledger.inUse, reached + 1, point + 1);
    held.fill(ledger.held, reached + 1, point + 1);
    reached = point;
  };

  ledger.uncertainUntil = lastLoss(file, window.to);
  let nextFrame = 0;
  for (const columns of eachChunk(file)) {
    const { count, time, firstFrame } = columns;
    if (count === 0) continue;
    if (time[0]! > to) break;
    // Those between are in a damaged part of the file.
    if (firstFrame !== nextFrame) ledger.uncertainUntil = Math.max(ledger.uncertainUntil, time[0]! - 1);
    nextFrame = firstFrame + count;
    for (let row = 0; row < count && time[row]! <= to; row++) {
      const point = Math.min(points - 1, Math.floor((time[row]! - from) * pointsANanosecond));
      if (point > reached) carryTo(point);
      replay.take(columns, row);
      if (point < 0) continue;
      if (ledger.inUse > inUse[point]!) inUse[point] = ledger.inUse;
      if (ledger.held > held[point]!) held[point] = ledger.held;
    }
    yield;
  }
  // A file that is cut is whole as far as it goes, but one that has its end lacks these.
  if (window.to === undefined && nextFrame < frameCountOf(file)) ledger.uncertainUntil = Infinity;
  carryTo(points - 1);
  replay.finish();
  return { ledger, curve: { from, to, inUse, held } };
}

export function surveyHeap(file: TraceFile, window?: HeapWindow): HeapSurvey {
  const turns = surveyHeapInTurns(file, window);
  for (;;) {
    const turn = turns.next();
    if (turn.done) return turn.value;
  }
}
