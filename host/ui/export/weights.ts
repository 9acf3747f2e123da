// A trace as a table of weighted stacks, for the formats that have no time.

import { CallPaths, type TracedCalls } from "../../analysis/call-paths.js";
import { flameFrames } from "../../analysis/stack-frames.js";
import { StackTable } from "../../analysis/stack-table.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { type HeapMeasure, replayHeapByChunk } from "../../tools/heap/replay.js";
import { hasTracepoints, type SampledKind, SampledRows } from "../../tools/profile/samples.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { errors } from "./errors.js";
import { type Weight, WEIGHTS } from "./formats.js";
import type { ExportSource, Piece } from "./source.js";

/** The paths' weights and counts each have a name where they mean something. */
export interface Weighed {
  readonly table: StackTable<TracedCalls>;
  readonly weightName: string | undefined;
  readonly countName: string | undefined;
}

type Weighing = Generator<Piece, Weighed>;

/** The first is the default. */
function weightsOf(file: TraceFile): Weight[] {
  const [isHeap, { event, hasWaits }] = [isHeapTrace(file), new SampledRows(file)];
  const offered: Record<Weight, boolean> = {
    allocated: isHeap,
    peak: isHeap,
    live: isHeap,
    samples: event !== undefined,
    waits: hasWaits,
    calls: event === undefined || hasTracepoints(file.catalogue),
  };
  return WEIGHTS.filter((weight) => offered[weight]);
}

function* weighCalls(source: ExportSource): Weighing {
  const paths = new CallPaths(source.calls, source.selection);
  yield* source.visit(paths);
  return {
    table: paths.table,
    weightName: source.calls.sites.hasReturns ? "Nanoseconds" : undefined,
    countName: "Hits",
  };
}

function* weighSampled(source: ExportSource, kind: SampledKind): Weighing {
  const table = new StackTable<TracedCalls>();
  const sampled = new SampledRows(source.file);
  const pathOf = sampled.byStack((frames) => table.pathOf(frames));
  for (const columns of source.chunks()) {
    for (const row of source.selection.rowsOf(columns)) {
      if (sampled.kindOf(columns, row) !== kind) continue;
      pathOf(columns, row).add(sampled.weightOf(columns, row));
    }
    yield "";
  }
  if (kind === "wait") return { table, weightName: "Nanoseconds", countName: "Waits" };
  return { table, weightName: sampled.isByTime ? "Nanoseconds" : "Events", countName: "Samples" };
}

function* weighHeap(source: ExportSource, measure: HeapMeasure): Weighing {
  if (!source.selection.isWhole) throw errors.partOfHeap();
  const turns = replayHeapByChunk(source.file);
  let turn;
  while (!(turn = turns.next()).done) {
    source.onProgress(turn.value.fraction);
    yield "";
  }
  const profile = turn.value;
  const table = new StackTable<TracedCalls>();
  for (const path of profile.totals.paths.all) {
    const bytes = profile.bytesOf(path, measure);
    if (bytes > 0) table.pathOf(flameFrames(path)).add(bytes, 0);
  }
  return { table, weightName: "Bytes", countName: undefined };
}

export function weigh(source: ExportSource, chosen: Weight | undefined): Weighing {
  const offered = weightsOf(source.file);
  const weight = chosen ?? offered[0]!;
  if (!offered.includes(weight)) throw errors.noSuchWeight(weight, offered);
  if (weight === "calls") return weighCalls(source);
  if (weight === "samples" || weight === "waits") return weighSampled(source, weight === "waits" ? "wait" : "sample");
  return weighHeap(source, weight);
}
