// The two passes over a whole trace. The thread index finds its threads, quickly. The call index pairs its calls, and
// has checkpoints from which a later walk can start. Each keeps a summary, from which all but close views are drawn.

import { Call, type CallVisitor } from "../../analysis/call.js";
import { Calls, type CallWalk } from "../../analysis/calls.js";
import { Columns } from "../../analysis/columns.js";
import type { Matching } from "../../analysis/matching.js";
import { firstIndexWhere } from "../../model/search.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { heapWithin } from "./memory.js";
import type { Window } from "./protocol.js";
import type { Progress, Scan } from "./scan.js";
import { CallSummariser, markRow, summariseSampled, Summary, type ThreadTrack } from "./summary.js";
import type { ViewedTrace } from "./viewed-trace.js";

const SUMMARY_CELLS = 8192;
/** Keeps the memory of checkpoints a small part of the trace's size, however many threads and open calls it has. */
const FRAMES_A_CHECKPOINT_ITEM = 200;
/** About how much of the work on the call index comes before its walk. */
const PREPARING_SHARE = 0.4;

/** A lasting copy of a call, which gains its ending when indexing comes to that. Its parent is such a copy too. */
type Remembered = Call<unknown>;

interface Checkpoint {
  readonly walk: CallWalk<unknown>;
  /** In the order of `walk.open`. */
  readonly open: readonly Remembered[];
  /**
   * A call without an entry joins a walk at its first snapshot. These calls began before this checkpoint, and
   * joined before the next one.
   */
  readonly entryless: Remembered[];
}

interface Drawing {
  /** In the order of their ids. */
  readonly tracks: readonly ThreadTrack[];
  readonly summary: Summary;
}

export interface ThreadIndex extends Drawing {
  /** A profile's samples and waits. */
  readonly samples: Summary;
  /** By chunk of a profile: when the first of its waits began. */
  readonly waitStarts: readonly number[];
}

export interface CallIndex extends Drawing {
  readonly checkpoints: readonly Checkpoint[];
}

function wholeSummary({ span }: ViewedTrace): Summary {
  return new Summary({ from: -Infinity, to: Infinity }, (span.to - span.from + 1) / SUMMARY_CELLS);
}

export function* indexThreads(trace: ViewedTrace): Scan<ThreadIndex> {
  const { chunks } = trace.file;
  const [summary, samples] = [wholeSummary(trace), wholeSummary(trace)];
  const waitStarts: number[] = [];
  const columns = new Columns(trace.file);
  for (const chunk of chunks.keys()) {
    yield { fraction: chunk / chunks.length };
    const { count } = columns.load(chunk);
    for (let row = 0; row < count; row++) markRow(summary, trace.sites, columns, row);
    if (trace.sampled.event !== undefined) waitStarts.push(summariseSampled(samples, trace, columns));
  }
  return { tracks: summary.sortedTracks(), summary, samples, waitStarts };
}

function copyOf<Tag>(call: Call<unknown>, parent: Call<Tag> | undefined): Call<Tag> {
  return Object.assign(new Call(call.site, call.thread), call, { parent, tag: undefined }) as Call<Tag>;
}

function remember(call: Call<unknown>): Remembered {
  return (call.tag ??= copyOf(call, call.parent?.tag as Remembered | undefined)) as Remembered;
}

function copyEnding({ end, returnFrame, duration }: Call<unknown>, to: object): void {
  Object.assign(to, { end, returnFrame, duration });
}

export function* indexCalls(trace: ViewedTrace): Scan<CallIndex> {
  const { file } = trace;
  // A heap's bytes matter more than its allocator's calls.
  if (isHeapTrace(file)) for (const turn of heapWithin(trace, trace.span)) yield turn && { fraction: 0 };
  const calls = new Calls(file, trace.sites);
  for (let done; (done = calls.prepareSome()) !== undefined;) yield { fraction: done * PREPARING_SHARE };
  const summary = wholeSummary(trace);
  const summariser = new CallSummariser(summary, calls.sites);
  const checkpoints: Checkpoint[] = [];
  let checkpointTime = -Infinity;
  const walk = calls.walk<unknown>({
    enter(call, hit) {
      if (!hit && call.start < checkpointTime) checkpoints.at(-1)!.entryless.push(remember(call));
    },
    point: (hit) => summariser.point(hit),
    leave(call, hit) {
      if (call.tag) copyEnding(call, call.tag);
      summariser.leave(call, hit);
    },
  });
  let framesSince = Infinity;
  for (let chunk = 0; chunk <= file.chunks.length; chunk++) {
    yield { fraction: PREPARING_SHARE + ((1 - PREPARING_SHARE) * chunk) / (file.chunks.length + 1) };
    const { open } = walk;
    const items = open.length + summary.threads.all.length;
    if (chunk === file.chunks.length || framesSince >= items * FRAMES_A_CHECKPOINT_ITEM) {
      checkpoints.push({ open: open.map(remember), entryless: [], walk: walk.fork({}) });
      checkpointTime = file.chunks[chunk]?.firstTime ?? Infinity;
      framesSince = 0;
    }
    walk.step();
    framesSince += calls.columns.count;
  }
  // No walk meets a thread that has only samples and waits.
  for (const { pid, lane } of (yield* trace.threadIndex.result()).samples.threads.all) summary.threads.get(pid, lane);
  return { tracks: summary.sortedTracks(), summary, checkpoints };
}

/** Shows a visitor every call and snapshot that is in a window, and some on each side. Each call comes whole. */
export function* walkWindow<Tag>(
  trace: ViewedTrace,
  window: Window,
  matching: Matching,
  visitor: CallVisitor<Tag>,
  soFar?: Progress["soFar"],
): Scan<void> {
  const { checkpoints } = yield* trace.callIndex.result();
  const { first, end } = trace.chunksIn(window);
  const start = checkpoints[firstIndexWhere(checkpoints, ({ walk }) => walk.chunk > first) - 1]!.walk;
  const firstAfter = firstIndexWhere(checkpoints, ({ walk }) => walk.chunk >= end);
  const later = checkpoints.slice(Math.min(checkpoints.length - 1, firstAfter));
  const stop = later[0]!;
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

  const unfinished = new Map(walk.open.map((call, index) => [stop.open[index]!, call]));
  for (const remembered of later.flatMap(({ entryless }) => entryless.filter(({ start }) => start <= window.to))) {
    const call = copyOf(remembered, remembered.parent && unfinished.get(remembered.parent));
    unfinished.set(remembered, call);
    visitor.enter?.(call, undefined);
  }
  for (const [remembered, call] of unfinished) {
    copyEnding(remembered, call);
    if (call.returnFrame >= 0) yield* matching.countIn(trace.file.chunkAt(call.returnFrame));
    visitor.leave?.(call, undefined);
  }
}
