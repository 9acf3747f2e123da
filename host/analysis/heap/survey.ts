// One pass over a heap trace. Its memory grows with the live blocks and the distinct stacks, and not with the records.

import { firstIndexWhere } from "../../model/search.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type Columns, eachChunk } from "../columns.js";
import type { Ledger } from "./ledger.js";
import type { Path } from "./paths.js";
import { HeapReplay } from "./replay.js";

/** What a stack had at the end, at the peak, and all that it asked for. */
export type HeapMeasure = "live" | "peak" | "allocated";

export interface HeapSurveying {
  /** The peak, and what is allocated, are those from this time on. */
  readonly from?: number;
  /** Where the trace is taken to end. */
  readonly to?: number;
  /** Told the bytes after each record. */
  readonly onLevels?: (columns: Columns, row: number, inUse: number, held: number) => void;
}

export interface HeapSurvey {
  readonly ledger: Ledger;
  bytesOf(path: Path, measure: HeapMeasure): number;
  /** The path's first snapshot, unless that came before `from`. */
  firstFrameOf(path: Path): number | undefined;
}

/** A run that stops at its first loss is whole as far as it goes. */
function lastLoss({ catalogue: { end, losses } }: TraceFile, to: number): number {
  const earlier = end?.stop === "buffer-full" ? [] : losses.filter(({ from }) => from <= to);
  return earlier.reduce((last, loss) => Math.max(last, loss.to), -Infinity);
}

function frameCountOf({ catalogue: { end } }: TraceFile): number {
  return end?.frames.reduce((sum, frames) => sum + frames, 0) ?? 0;
}

/** It yields after each chunk. */
export function* surveyHeapInTurns(
  file: TraceFile,
  { from = -Infinity, to = Infinity, onLevels }: HeapSurveying = {},
): Generator<{ fraction: number }, HeapSurvey> {
  const replay = new HeapReplay(file);
  const { ledger } = replay;
  const paths = ledger.paths.all;
  const chunkCount = firstIndexWhere(file.chunks, ({ firstTime }) => firstTime > to);
  /** By path. */
  const firstFrames: number[] = [];
  let earlierBytes: number[] | undefined;
  const begin = (): number[] => {
    Object.assign(ledger.peak, { inUse: 0, held: 0 });
    return paths.map(({ bytes }) => bytes);
  };
  // Nothing is in use once the program has exited, and levels that ended so would hide its leaks.
  const exitFrame = file.catalogue.end?.stop === "exited" ? file.frameCount - 1 : NaN;

  ledger.uncertainUntil = lastLoss(file, to);
  let nextFrame = 0;
  for (const columns of eachChunk(file)) {
    if (columns.chunk >= chunkCount) break;
    const { count, time, firstFrame } = columns;
    if (count === 0) continue;
    // Those between are in a damaged part of the file.
    if (firstFrame !== nextFrame) ledger.uncertainUntil = Math.max(ledger.uncertainUntil, time[0]! - 1);
    nextFrame = firstFrame + count;
    for (let row = 0; row < count && time[row]! <= to; row++) {
      if (time[row]! >= from) earlierBytes ??= begin();
      const { inUse, held } = ledger;
      replay.take(columns, row);
      if (firstFrames.length < paths.length) firstFrames.push(firstFrame + row);
      if (firstFrame + row === exitFrame && ledger.held === 0) onLevels?.(columns, row, inUse, held);
      else onLevels?.(columns, row, ledger.inUse, ledger.held);
    }
    yield { fraction: (columns.chunk + 1) / chunkCount };
  }
  // A file that is cut is whole as far as it goes, but one that has its end lacks these.
  if (to === Infinity && nextFrame < frameCountOf(file)) ledger.uncertainUntil = Infinity;
  const earlier = earlierBytes ?? begin();
  replay.finish();

  // A path that has not changed since the last peak had no part in it, and still has its share of an older one.
  const lastPeak = paths.reduce((last, { peakNumber }) => Math.max(last, peakNumber), 0);
  for (const path of paths) if (path.peakNumber !== lastPeak || ledger.peak.inUse === 0) path.peakBytes = 0;
  return {
    ledger,
    bytesOf: ({ index, liveBytes, peakBytes, bytes }, measure) =>
      ({ live: liveBytes, peak: peakBytes, allocated: Math.max(0, bytes - (earlier[index] ?? 0)) })[measure],
    firstFrameOf: ({ index }) => (index < earlier.length ? undefined : firstFrames[index]),
  };
}

export function surveyHeap(file: TraceFile, surveying?: HeapSurveying): HeapSurvey {
  const turns = surveyHeapInTurns(file, surveying);
  for (;;) {
    const turn = turns.next();
    if (turn.done) return turn.value;
  }
}
