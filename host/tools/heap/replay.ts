// Replays a heap trace in one pass. Memory grows with the live blocks and distinct stacks, and not with the records.

import { type Columns, eachChunk } from "../../analysis/columns.js";
import { firstIndexWhere } from "../../model/search.js";
import { PROT } from "../../system/libc.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { noBlock } from "./blocks.js";
import { type HeapProbe, heapProbesOf, signedNumber, statusIn } from "./events.js";
import { type HeapThread, type HeldMemory, pageAbove, ProcessHeap } from "./process-heap.js";
import { HeapTotals, type Path } from "./totals.js";

interface Place {
  readonly pid: number;
  readonly tid: number;
  readonly heap: ProcessHeap;
  readonly thread: HeapThread;
}

function changeMemory(memory: HeldMemory, columns: Columns, row: number, probe: HeapProbe): void {
  const [first = NaN, second = NaN, third = NaN] = probe.arguments.map((slot) => signedNumber(columns, row, slot));
  const result = signedNumber(columns, row, probe.result);
  const isWritable = (third & PROT.WRITE) !== 0;
  const end = pageAbove(first + second);
  if (probe.role === "unmap") memory.giveUp(first, end);
  else if (probe.role === "discard") memory.offer(first, end);
  else if (probe.role === "protect") {
    if (statusIn(columns, row, probe) === 0 && isWritable && !memory.holdsAnyOf(first, end)) memory.offer(first, end);
  } else if (result < 0) return;
  else if (probe.role === "remap") memory.offer(result, pageAbove(result + third));
  else if (probe.role === "map") memory[isWritable ? "offer" : "giveUp"](result, pageAbove(result + second));
  else if (first > 0) memory.offer(result, result + first);
  else memory.giveUp(result + first, result);
}

class HeapReplay {
  readonly totals = new HeapTotals();
  readonly #probes: readonly (HeapProbe | undefined)[];
  readonly #heaps = new Map<number, ProcessHeap>();
  readonly #block = noBlock();
  #last: Place | undefined;

  constructor(file: TraceFile) {
    this.#probes = heapProbesOf(file);
  }

  take(columns: Columns, row: number): void {
    const probe = this.#probes[columns.probe[row]!];
    if (!probe || (probe.hasReturned && columns.number(row, probe.hasReturned) === 0)) return;
    const pid = columns.pid[row]!;
    this.totals.time = columns.time[row]!;
    const { heap, thread } = this.#placeOf(pid, columns.tid[row]!, probe.space);
    switch (probe.role) {
      case "allocate":
      case "endMove":
        return this.#allocate(heap, thread, columns, row, probe);
      case "allocateInGo": {
        const path = this.totals.paths.byGoStack.get(columns, row);
        return path ? this.totals.allocateInGo(path, columns.number(row, probe.size[0])) : undefined;
      }
      case "release":
        return heap.release(thread, columns.number(row, probe.arguments[0]));
      case "beginMove":
        return heap.beginMove(thread, columns.number(row, probe.arguments[0]));
      case "askNothing":
        return void (thread.asksNothing = true);
      case "exit":
        return this.#endProcess(pid);
      default: {
        const before = heap.memory.bytes;
        changeMemory(heap.memory, columns, row, probe);
        this.totals.held += heap.memory.bytes - before;
      }
    }
  }

  finish(): void {
    for (const pid of this.#heaps.keys()) this.#endProcess(pid);
  }

  #allocate(heap: ProcessHeap, thread: HeapThread, columns: Columns, row: number, probe: HeapProbe): void {
    const { totals } = this;
    const block = this.#block;
    block.size = 1;
    for (const factor of probe.size) block.size *= columns.number(row, factor);
    const hasFailed = probe.stored !== undefined && statusIn(columns, row, probe) !== 0;
    block.address = hasFailed ? 0 : columns.number(row, probe.stored ?? probe.result);
    // The call began before the run.
    if (Number.isNaN(block.size + block.address)) return;
    const isMove = probe.role === "endMove";
    // A request for nothing may rightly get nothing, and then realloc has released the block.
    if (block.address === 0 && block.size === 0) return isMove ? heap.endMove(thread) : undefined;
    const path = totals.paths.byStack.get(columns, row);
    const start = totals.time - columns.number(row, probe.duration);
    if (block.address === 0) {
      if (isMove) heap.cancelMove(thread);
      return heap.fail(thread, path, start);
    }
    if (isMove) heap.endMove(thread);
    block.time = totals.time;
    block.path = path.index;
    heap.allocate(thread, block, start);
  }

  #placeOf(pid: number, tid: number, space: number): Place {
    const last = this.#last;
    if (last?.tid === tid && last.pid === pid && last.heap.space === space) return last;
    // The process has started another program.
    if (this.#heaps.get(pid)?.space !== space) {
      this.#endProcess(pid);
      this.#heaps.set(pid, new ProcessHeap(this.totals, space));
    }
    const heap = this.#heaps.get(pid)!;
    return (this.#last = { pid, tid, heap, thread: heap.thread(tid) });
  }

  #endProcess(pid: number): void {
    this.#heaps.get(pid)?.end();
    this.#heaps.delete(pid);
    this.#last = undefined;
  }
}

/** What a stack had at the end, at the peak, and all that it asked for. */
export type HeapMeasure = "live" | "peak" | "allocated";

export interface ReplayOptions {
  /** The peak, and what is allocated, are those from this time on. */
  readonly from?: number;
  /** Where the trace is taken to end. */
  readonly to?: number;
  /** Told the bytes after each record. */
  readonly onLevels?: (columns: Columns, row: number, inUse: number, held: number) => void;
}

export interface HeapProfile {
  readonly totals: HeapTotals;
  bytesOf(path: Path, measure: HeapMeasure): number;
  /** When the path made its largest allocation of those that the measure counts. */
  timeOfLargest(path: Path, measure: HeapMeasure): number | undefined;
}

/** A run that stops at its first loss is whole as far as it goes. */
function lastLoss({ catalogue: { end, losses } }: TraceFile, to: number): number {
  const earlier = end?.stop === "buffer-full" ? [] : losses.filter(({ from }) => from <= to);
  return earlier.reduce((last, loss) => Math.max(last, loss.to), -Infinity);
}

/** Yields after each chunk. */
export function* replayHeapByChunk(
  file: TraceFile,
  { from = -Infinity, to = Infinity, onLevels }: ReplayOptions = {},
): Generator<{ fraction: number }, HeapProfile> {
  const replay = new HeapReplay(file);
  const { totals } = replay;
  const paths = totals.paths.all;
  const chunkCount = firstIndexWhere(file.chunks, ({ firstTime }) => firstTime > to);
  /** By path. */
  let earlierLargest: Path["largest"][] = [];
  let earlierBytes: number[] | undefined;
  const begin = (): number[] => {
    Object.assign(totals.peak, { inUse: 0, held: 0 });
    earlierLargest = paths.map(({ largest }) => largest);
    for (const path of paths) path.largest = undefined;
    return paths.map(({ bytes }) => bytes);
  };
  // Nothing is in use once the program has exited, and levels that ended so would hide its leaks.
  const exitFrame = file.catalogue.end?.stop === "exited" ? file.frameCount - 1 : NaN;

  totals.uncertainUntil = lastLoss(file, to);
  let nextFrame = 0;
  for (const columns of eachChunk(file)) {
    if (columns.chunk >= chunkCount) break;
    const { count, time, firstFrame } = columns;
    if (count === 0) continue;
    // The snapshots between are in a damaged part of the file.
    if (firstFrame !== nextFrame) totals.uncertainUntil = Math.max(totals.uncertainUntil, time[0]! - 1);
    nextFrame = firstFrame + count;
    for (let row = 0; row < count && time[row]! <= to; row++) {
      if (time[row]! >= from) earlierBytes ??= begin();
      const { inUse, held } = totals;
      replay.take(columns, row);
      if (firstFrame + row === exitFrame && totals.held === 0) onLevels?.(columns, row, inUse, held);
      else onLevels?.(columns, row, totals.inUse, totals.held);
    }
    yield { fraction: (columns.chunk + 1) / chunkCount };
  }
  // A file that is cut is whole as far as it goes, but one that has its end has lost its last snapshots.
  const recorded = file.catalogue.end?.frames.reduce((sum, frames) => sum + frames, 0) ?? 0;
  if (to === Infinity && nextFrame < recorded) totals.uncertainUntil = Infinity;
  const earlier = earlierBytes ?? begin();
  replay.finish();

  // A path that has not changed since the last peak had no part in it, and still has its share of an older one.
  const lastPeak = paths.reduce((last, { peakNumber }) => Math.max(last, peakNumber), 0);
  for (const path of paths) if (path.peakNumber !== lastPeak || totals.peak.inUse === 0) path.peakBytes = 0;
  return {
    totals,
    bytesOf: ({ index, liveBytes, peakBytes, bytes }, measure) =>
      ({ live: liveBytes, peak: peakBytes, allocated: Math.max(0, bytes - (earlier[index] ?? 0)) })[measure],
    timeOfLargest: ({ index, largestLive, largestByPeak, largest }, measure) =>
      ({ live: largestLive, peak: largestByPeak ?? earlierLargest[index], allocated: largest })[measure]?.time,
  };
}

export function replayHeap(file: TraceFile, options?: ReplayOptions): HeapProfile {
  const turns = replayHeapByChunk(file, options);
  for (;;) {
    const turn = turns.next();
    if (turn.done) return turn.value;
  }
}
