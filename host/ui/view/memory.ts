// A heap's bytes over time. One replay notes them after every record, so any window is drawn without another.

import { Columns } from "../../analysis/columns.js";
import { cached, onceEach, RecentCache } from "../../model/memo.js";
import { HALF_RANGE } from "../../model/record-layout.js";
import { type HeapProfile, replayHeapByChunk } from "../../tools/heap/replay.js";
import { Extremes } from "./plot.js";
import type { Asks, HeapCurves, PlotPoint, Window } from "./protocol.js";
import { type Scan, SharedScan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

const MEASURES = ["inUse", "held"] as const;
type Measure = (typeof MEASURES)[number];

/** One measure after each record of a chunk. Most take four bytes a record, or none. */
class Levels {
  /** The first lowest point, the first highest and the last, in the order of time. */
  readonly outline: readonly PlotPoint[];
  readonly #least: number;
  readonly #above: Uint32Array | Float64Array | undefined;

  constructor({ count, time, firstFrame }: Columns, bytes: Float64Array) {
    let [low, high] = [0, 0];
    for (let row = 1; row < count; row++) {
      if (bytes[row]! < bytes[low]!) low = row;
      else if (bytes[row]! > bytes[high]!) high = row;
    }
    let last = count - 1;
    while (last > 0 && bytes[last - 1] === bytes[last]) last--;
    const rows = [...new Set([low, high, last])].sort((a, b) => a - b);
    this.outline = rows.map((row) => [time[row]!, bytes[row]!, firstFrame + row]);
    const least = (this.#least = bytes[low]!);
    if (low === high) return;
    const above = (this.#above = new (bytes[high]! - least < HALF_RANGE ? Uint32Array : Float64Array)(count));
    for (let row = 0; row < count; row++) above[row] = bytes[row]! - least;
  }

  at(row: number): number {
    return this.#least + (this.#above?.[row] ?? 0);
  }
}

class History {
  /** By chunk, as far as the replay has come. A damaged one has none. */
  readonly chunks: (Record<Measure, Levels> | undefined)[] = [];
  readonly whole: SharedScan<HeapProfile>;
  readonly windows = new RecentCache<string, SharedScan<HeapProfile>>(1);

  constructor(trace: ViewedTrace) {
    this.whole = new SharedScan(this.#replay(trace));
  }

  *#replay({ file, threadIndex }: ViewedTrace): Scan<HeapProfile> {
    // The timeline waits for this, which is much the quicker.
    for (const turn of threadIndex.result()) yield turn && { fraction: 0 };
    const longest = file.chunks.reduce((most, { count }) => Math.max(most, count), 0);
    const [inUse, held] = [new Float64Array(longest), new Float64Array(longest)];
    return yield* replayHeapByChunk(file, {
      onLevels: (columns, row, bytesInUse, bytesHeld) => {
        inUse[row] = bytesInUse;
        held[row] = bytesHeld;
        if (row < columns.count - 1) return;
        this.chunks[columns.chunk] = { inUse: new Levels(columns, inUse), held: new Levels(columns, held) };
      },
    });
  }
}

const historyOf = onceEach((trace: ViewedTrace) => new History(trace));

/** The heap as if the trace were only that window, with the blocks that it had by then. */
export function heapWithin(trace: ViewedTrace, { from, to }: Window): Scan<HeapProfile> {
  const { whole, windows } = historyOf(trace);
  if (from <= trace.span.from && to >= trace.span.to) return whole.result();
  const replay = (): SharedScan<HeapProfile> => new SharedScan(replayHeapByChunk(trace.file, { from, to }));
  return cached(windows, `${from} ${to}`, replay).result();
}

/** The changes of one measure within a window, after the last one before it. */
class Curve extends Extremes {
  #before: PlotPoint | undefined;
  #bytes = NaN;
  protected override readonly keepsLast = true;

  override add(time: number, bytes: number, frame: number): void {
    if (bytes === this.#bytes) return;
    this.#bytes = bytes;
    if (time < this.picture.from) this.#before = [time, bytes, frame];
    else super.add(time, bytes, frame);
  }

  override get points(): PlotPoint[] {
    return [...(this.#before ? [this.#before] : []), ...super.points];
  }
}

export function* memoryOf(trace: ViewedTrace, asked: Asks<"memory">): Scan<HeapCurves> {
  const { from, to, width } = asked;
  const history = historyOf(trace);
  const replay = history.whole.result();
  const curves = { inUse: new Curve(asked), held: new Curve(asked) };
  const picture = (): HeapCurves => ({ inUse: curves.inUse.points, held: curves.held.points });
  const pixelOf = (time: number): number => Math.floor(((time - from) / (to - from)) * width);
  const columns = new Columns(trace.file);
  const { end } = trace.chunksIn(asked);
  for (let chunk = 0; chunk < end; chunk++) {
    const progress = { fraction: chunk / end, soFar: picture };
    while (chunk >= history.chunks.length && !replay.next().done) yield progress;
    const levels = history.chunks[chunk];
    if (!levels) continue;
    const { firstTime, lastTime } = trace.file.chunks[chunk]!;
    if (lastTime < from || (lastTime <= to && pixelOf(firstTime) === pixelOf(lastTime))) {
      for (const measure of MEASURES) for (const point of levels[measure].outline) curves[measure].add(...point);
      continue;
    }
    const { count, time, firstFrame } = columns.load(chunk);
    for (const measure of MEASURES) {
      const [curve, bytes] = [curves[measure], levels[measure]];
      for (let row = 0; row < count && time[row]! <= to; row++) curve.add(time[row]!, bytes.at(row), firstFrame + row);
    }
    yield progress;
  }
  return picture();
}
