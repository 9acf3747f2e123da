// The two passes over a whole trace. The census finds its threads, quickly. The survey pairs its calls, and leaves what
// lets a later walk start part way. Each keeps a sketch, from which all but close views are drawn at once.

import type { Call, CallVisitor } from "../analysis/call-stacks.js";
import { Calls, type CallWalk } from "../analysis/calls.js";
import { Columns } from "../analysis/columns.js";
import { firstIndexWhere } from "../model/search.js";
import type { Matching } from "./matching.js";
import type { Window } from "./protocol.js";
import type { Progress, Scan } from "./scan.js";
import { Sketch, type Track } from "./sketch.js";
import { CallSketcher, markRow } from "./sketchers.js";
import type { ViewedTrace } from "./viewed-trace.js";

const SKETCH_CELLS = 8192;
/** Keeps the memory of checkpoints a small part of the trace's size, however many threads and open calls it has. */
const FRAMES_A_CHECKPOINT_ITEM = 200;

type Ending = Pick<Call<unknown>, "end" | "returnFrame" | "duration">;

interface Checkpoint {
  readonly walk: CallWalk<unknown>;
  /** For each of the walk's open calls, how it ends. */
  readonly endings: readonly Ending[];
}

export interface Census {
  /** In the order of their ids. */
  readonly tracks: readonly Track[];
  readonly sketch: Sketch;
}

export interface Survey {
  readonly sketch: Sketch;
  readonly checkpoints: readonly Checkpoint[];
}

function wholeSketch({ span }: ViewedTrace): Sketch {
  return new Sketch({ from: -Infinity, to: Infinity }, (span.to - span.from + 1) / SKETCH_CELLS);
}

function markChunk(sketch: Sketch, { sites }: ViewedTrace, columns: Columns): void {
  for (let row = 0; row < columns.count; row++) markRow(sketch, sites, columns, row);
}

export function* censusOf(trace: ViewedTrace): Scan<Census> {
  const { chunks } = trace.file;
  const sketch = wholeSketch(trace);
  const columns = new Columns(trace.file);
  for (const chunk of chunks.keys()) {
    yield { fraction: chunk / chunks.length };
    markChunk(sketch, trace, columns.load(chunk));
  }
  return { tracks: sketch.sortedTracks(), sketch };
}

const endingOf = ({ end, returnFrame, duration }: Ending): Ending => ({ end, returnFrame, duration });

export function* surveyOf(trace: ViewedTrace): Scan<Survey> {
  const { file } = trace;
  const calls = new Calls(file);
  const sketch = wholeSketch(trace);
  const sketcher = new CallSketcher(sketch, calls.sites);
  const walk = calls.walk<unknown>({
    point: (hit) => sketcher.point(hit),
    leave(call, hit) {
      if (call.tag) Object.assign(call.tag, endingOf(call));
      sketcher.leave(call, hit);
    },
  });
  const checkpoints: Checkpoint[] = [];
  let framesSince = Infinity;
  for (let chunk = 0; chunk <= file.chunks.length; chunk++) {
    yield { fraction: chunk / (file.chunks.length + 1) };
    const { open } = walk;
    if (chunk === file.chunks.length || framesSince >= (open.length + sketch.threads.all.length) * FRAMES_A_CHECKPOINT_ITEM) {
      checkpoints.push({ endings: open.map((call) => (call.tag ??= endingOf(call)) as Ending), walk: walk.fork({}) });
      framesSince = 0;
    }
    walk.step();
    framesSince += calls.columns.count;
  }
  return { sketch, checkpoints };
}

/** Shows a visitor every call and snapshot that is in a window, and some on each side. Each call comes whole. */
export function* walkWindow<Tag>(
  trace: ViewedTrace,
  window: Window,
  matching: Matching,
  visitor: CallVisitor<Tag>,
  soFar?: Progress["soFar"],
): Scan<void> {
  const { checkpoints } = yield* trace.survey.result();
  const { first, end } = trace.chunksIn(window);
  const start = checkpoints[firstIndexWhere(checkpoints, ({ walk }) => walk.chunk > first) - 1]!.walk;
  // A call that has no entry joins a walk at its first snapshot, which may be the one after the window.
  const stop = checkpoints.find(({ walk }) => walk.chunk > Math.max(first, end)) ?? checkpoints.at(-1)!;
  const walk = (start as CallWalk<Tag>).fork(visitor);
  for (const call of walk.open) {
    if (call.entryFrame >= 0) yield* matching.countIn(trace.file.chunkAt(call.entryFrame));
    call.tag = undefined;
    visitor.enter?.(call, undefined);
  }
  while (walk.chunk < stop.walk.chunk) {
    yield { fraction: (walk.chunk - start.chunk) / (stop.walk.chunk - start.chunk), soFar };
    yield* matching.countIn(walk.chunk);
    walk.step();
  }
  for (const [index, call] of walk.open.entries()) {
    Object.assign(call, stop.endings[index]);
    if (call.returnFrame >= 0) yield* matching.countIn(trace.file.chunkAt(call.returnFrame));
    visitor.leave?.(call, undefined);
  }
}
