// One walk over the whole trace finds its threads, sketches them, and leaves what lets a later walk start part way.

import type { Call, CallVisitor } from "../analysis/call-stacks.js";
import { Calls, type CallWalk } from "../analysis/calls.js";
import { firstIndexWhere } from "../model/search.js";
import type { Matching } from "./matching.js";
import type { Window } from "./protocol.js";
import type { Progress, Scan } from "./scan.js";
import { Sketch, type Track } from "./sketch.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** The sketch serves until the page has zoomed in about this many times over its own number of cells. */
const SKETCH_CELLS = 8192;
const MAX_SKETCH_ITEMS = 500_000;
/** Keeps the memory of checkpoints a small part of the trace's size, however many threads and open calls it has. */
const FRAMES_A_CHECKPOINT_ITEM = 200;

type Ending = Pick<Call<unknown>, "end" | "returnFrame" | "duration">;

interface Checkpoint {
  readonly walk: CallWalk<unknown>;
  /** For each of the walk's open calls, how it ends. */
  readonly endings: readonly Ending[];
}

export interface Survey {
  /** In the order of their ids. */
  readonly tracks: readonly Track[];
  readonly sketch: Sketch;
  readonly calls: Calls;
  readonly checkpoints: readonly Checkpoint[];
}

const endingOf = ({ end, returnFrame, duration }: Ending): Ending => ({ end, returnFrame, duration });

export function* surveyOf(trace: ViewedTrace): Scan<Survey> {
  const { file, span } = trace;
  const calls = new Calls(file);
  const sketch = new Sketch(calls.sites, { from: -Infinity, to: Infinity }, (span.to - span.from + 1) / SKETCH_CELLS);
  const walk = calls.walk<unknown>({
    enter: (call, hit) => sketch.enter(call, hit),
    point: (hit) => sketch.point(hit),
    leave(call, hit) {
      if (call.tag) Object.assign(call.tag, endingOf(call));
      sketch.leave(call, hit);
    },
  });
  const checkpoints: Checkpoint[] = [];
  let framesSince = Infinity;
  for (let chunk = 0; chunk <= file.chunks.length; chunk++) {
    yield { fraction: chunk / (file.chunks.length + 1) };
    const { open } = walk;
    if (chunk === file.chunks.length || framesSince >= (open.length + sketch.tracks.length) * FRAMES_A_CHECKPOINT_ITEM) {
      checkpoints.push({ endings: open.map((call) => (call.tag ??= endingOf(call)) as Ending), walk: walk.fork({}) });
      framesSince = 0;
    }
    walk.step();
    framesSince += calls.columns.count;
    if (sketch.size > MAX_SKETCH_ITEMS) sketch.giveUp();
  }
  return { tracks: sketch.tracks.toSorted((a, b) => a.pid - b.pid || a.tid - b.tid), sketch, calls, checkpoints };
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
