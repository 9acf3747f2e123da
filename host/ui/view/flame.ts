// Flame graphs: a window's calls, stacks, samples, waits or heap, summed in a table of stacks.

import { GRADE } from "../../analysis/call-filter.js";
import { FRAMES_A_STEP } from "../../analysis/matching.js";
import { flameFrames, namedStackOf } from "../../analysis/stack-frames.js";
import { CallPath } from "../../analysis/stack-table.js";
import { cached, onceEach, RecentCache } from "../../model/memo.js";
import type { SampledKind } from "../../tools/profile/samples.js";
import { MAX_STACKS_CACHED, StackCache } from "../../trace/stack-cache.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { FlameTable, type Path, type WeighedStack } from "./flame-table.js";
import { walkWindow } from "./indexes.js";
import { heapWithin } from "./memory.js";
import type { Asks, Flame, FlameKind, FlameNode, HeapKind, Picture } from "./protocol.js";
import { type Scan, SharedScan, withSoFar } from "./scan.js";
import { scanSampled } from "./summary.js";
import type { ViewedTrace } from "./viewed-trace.js";

const LEAST_PIXELS = 2;
/** A replay knows a block by its time, so in these an example is a time and not a frame. */
const HEAP_KINDS: readonly FlameKind[] = ["peak", "live", "allocated"];

/** A call counts where it passes the filter, and only for its time within the window. */
function* addCalls(table: FlameTable, trace: ViewedTrace, asked: Picture): Scan<void> {
  const matching = trace.matching(asked.where);
  const frames = trace.sites.sites.map((site) => ({ function: site.function.name }));
  const stackAt = onceEach((path: Path): WeighedStack => table.stackWithoutLines(path));
  yield* walkWindow<Path>(trace, asked, matching, {
    enter(call) {
      call.tag = table.childIfRoom(call.parent ? call.parent.tag : table.root, frames[call.site.index]!);
    },
    leave(call) {
      const { tag: path, start, end, duration, entryFrame, returnFrame } = call;
      if (!path || !matching.hasCall(call)) return;
      const isWhole = start >= asked.from && end <= asked.to && !Number.isNaN(duration);
      const time = isWhole ? duration : Math.min(end, asked.to) - Math.max(start, asked.from);
      if (time > 0) stackAt(path).add(time, Math.max(entryFrame, returnFrame));
    },
  });
}

function* addStacks(table: FlameTable, trace: ViewedTrace, asked: Picture): Scan<void> {
  const hasStack = trace.sites.sites.map(({ hasStack, role }) => hasStack && role !== "sampled");
  const stacks = new StackCache((snapshot) => table.stackOf(flameFrames(namedStackOf(snapshot))), MAX_STACKS_CACHED);
  yield* trace.scan(asked, GRADE.passing, (columns, row) => {
    if (!hasStack[columns.probe[row]!]) return false;
    stacks.get(columns, row).add(1, columns.firstFrame + row);
    return true;
  });
}

/** A sample weighs its period, and a wait its time within the window. */
function* addSampled(table: FlameTable, trace: ViewedTrace, asked: Picture, kind: SampledKind): Scan<void> {
  const { from, to } = asked;
  const { sampled } = trace;
  const matching = trace.matching(asked.where);
  const stackOf = sampled.byStack(onceEach((frames) => table.stackOf(frames)));
  yield* scanSampled(trace, asked, matching, function* (columns) {
    for (let row = 0; row < columns.count; row++) {
      if (row % FRAMES_A_STEP === 0) yield;
      if (sampled.kindOf(columns, row) !== kind || !matching.has(columns.firstFrame + row)) continue;
      const [time, whole] = [columns.time[row]!, sampled.weightOf(columns, row)];
      if (kind === "sample" && (time < from || time > to)) continue;
      const weight = kind === "sample" ? whole : Math.min(time, to) - Math.max(time - whole, from);
      if (weight > 0) stackOf(columns, row).add(weight, columns.firstFrame + row);
    }
  });
}

/** No filter applies: without some of its records, a heap's totals would be wrong. */
function* addHeap(table: FlameTable, trace: ViewedTrace, asked: Picture, kind: HeapKind): Scan<void> {
  const profile = yield* heapWithin(trace, asked);
  const { paths, peak } = profile.totals;
  if (kind === "peak") table.heap = { time: Math.max(peak.time, asked.from) };
  if (kind === "live") table.heap = { uncertain: paths.all.reduce((sum, path) => sum + path.uncertainBytes, 0) };
  for (const allocating of paths.all) {
    if (allocating.index % FRAMES_A_STEP === 0) yield;
    const bytes = profile.bytesOf(allocating, kind);
    if (bytes > 0) table.stackOf(flameFrames(allocating)).add(bytes, profile.timeOfLargest(allocating, kind) ?? NaN);
  }
}

function fill(table: FlameTable, trace: ViewedTrace, asked: Picture, of: FlameKind): Scan<void> {
  if (of === "calls") return addCalls(table, trace, asked);
  if (of === "stacks") return addStacks(table, trace, asked);
  if (of === "samples" || of === "waits") return addSampled(table, trace, asked, of === "waits" ? "wait" : "sample");
  return addHeap(table, trace, asked, of);
}

function pruned({ frame, totalWeight, children }: Path, least: number): FlameNode {
  const wide = [...(children?.values() ?? [])].filter((child) => child.totalWeight > 0 && child.totalWeight >= least);
  const kept = wide.sort((a, b) => b.totalWeight - a.totalWeight).map((child) => pruned(child, least));
  return { name: forTerminal(frame.function), value: totalWeight, children: kept };
}

function childNamed({ children }: Path, shownName: string): Path {
  const found = [...(children?.values() ?? [])].find(({ frame }) => forTerminal(frame.function) === shownName);
  return found ?? new CallPath({ function: shownName });
}

/** The last table of each trace is kept, so that going into a box and out again needs no new walk. */
const tablesOf = onceEach(() => new RecentCache<string, readonly [FlameTable, SharedScan<void>]>(1));

export function* flameOf(trace: ViewedTrace, asked: Asks<"flame">): Scan<Flame> {
  const [table, filling] = cached(
    tablesOf(trace),
    JSON.stringify([asked.of, asked.where, asked.from, asked.to]),
    () => {
      const table = new FlameTable((example) =>
        HEAP_KINDS.includes(asked.of) ? trace.framesAt(example) : [trace.frame(example)],
      );
      return [table, new SharedScan(fill(table, trace, asked, asked.of))] as const;
    },
  );
  const names = asked.focus === "" ? [] : asked.focus.split("\n");

  function picture(): Flame {
    // A call's time holds that of its callees, unless the filter left the call out. A stack's weight does not.
    const { root, isCut, heap } = table.sum(asked.of === "calls" ? Math.max : undefined);
    const focus = names.reduce(childNamed, root);
    const least = (focus.totalWeight / asked.width) * LEAST_PIXELS;
    return { total: root.totalWeight, focus: pruned(focus, least), lines: table.linesOf(focus), isCut, ...heap };
  }

  yield* withSoFar(filling.result(), picture);
  return picture();
}
