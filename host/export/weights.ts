// A trace as a tree of paths, each with a weight, for the formats that have no time.

import { CallPath, CallPaths } from "../analysis/call-paths.js";
import { isHeapTrace } from "../analysis/heap/records.js";
import { type HeapMeasure, surveyHeapInTurns } from "../analysis/heap/survey.js";
import { callersFirst, type NamedLevel } from "../analysis/named-stacks.js";
import { hasTracepoints } from "../analysis/profile/stacks.js";
import { type SampledKind, SampledRows } from "../analysis/sampled-rows.js";
import type { TraceFile } from "../trace/trace-file.js";
import { errors } from "./errors.js";
import { type Weight, WEIGHTS } from "./formats.js";
import type { ExportSource, Piece } from "./source.js";

/** A path's weight is its `self`, and its count is its calls and points. Each has a name where it means something. */
export interface Weighed {
  readonly root: CallPath;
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

function pathAlong(root: CallPath, stack: readonly NamedLevel[]): CallPath {
  return stack.reduce(
    (path, { function: name, file, line }) => path.child(name, { ...(file && { file }), ...(line && { line }) }),
    root,
  );
}

function* weighCalls(source: ExportSource): Weighing {
  const paths = new CallPaths(source.calls, source.selection);
  yield* source.visit(paths);
  return { root: paths.root, weightName: source.calls.sites.hasReturns ? "Nanoseconds" : undefined, countName: "Hits" };
}

function* weighSampled(source: ExportSource, kind: SampledKind): Weighing {
  const root = new CallPath();
  const sampled = new SampledRows(source.file);
  const pathOf = sampled.byStack((stack) => pathAlong(root, stack));
  for (const columns of source.chunks()) {
    for (const row of source.selection.rowsOf(columns)) {
      if (sampled.kindOf(columns, row) !== kind) continue;
      const path = pathOf(columns, row);
      path.self += sampled.weightOf(columns, row);
      path.points++;
    }
    yield "";
  }
  if (kind === "wait") return { root, weightName: "Nanoseconds", countName: "Waits" };
  return { root, weightName: sampled.isByTime ? "Nanoseconds" : "Events", countName: "Samples" };
}

function* weighHeap(source: ExportSource, measure: HeapMeasure): Weighing {
  if (!source.selection.isWhole) throw errors.partOfHeap();
  const turns = surveyHeapInTurns(source.file);
  let turn;
  while (!(turn = turns.next()).done) {
    source.onProgress(turn.value.fraction);
    yield "";
  }
  const survey = turn.value;
  const root = new CallPath();
  for (const path of survey.ledger.paths.all) {
    const bytes = survey.bytesOf(path, measure);
    if (bytes > 0) pathAlong(root, callersFirst(path.frames, path.isCut)).self += bytes;
  }
  return { root, weightName: "Bytes", countName: undefined };
}

export function weigh(source: ExportSource, chosen: Weight | undefined): Weighing {
  const offered = weightsOf(source.file);
  const weight = chosen ?? offered[0]!;
  if (!offered.includes(weight)) throw errors.noSuchWeight(weight, offered);
  if (weight === "calls") return weighCalls(source);
  if (weight === "samples" || weight === "waits") return weighSampled(source, weight === "waits" ? "wait" : "sample");
  return weighHeap(source, weight);
}
