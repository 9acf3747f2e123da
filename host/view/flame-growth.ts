// The ways to fill a flame graph's tree.

import type { Columns } from "../analysis/columns.js";
import { callersFirst, MAX_STACKS_REMEMBERED, UNKNOWN_CALLERS } from "../analysis/named-stacks.js";
import type { SampledKind } from "../analysis/sampled-rows.js";
import { stackOf } from "../values/stack.js";
import type { Node, Tree } from "./flame-tree.js";
import { heapWithin } from "./memory.js";
import { scanSampled } from "./processor.js";
import type { FlameKind, HeapKind, Picture } from "./protocol.js";
import { FRAMES_A_STEP, type Scan } from "./scan.js";
import { walkWindow } from "./survey.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** A call counts where its entry or its return passes the filter, and only for its time within the window. */
function* growFromCalls(tree: Tree, trace: ViewedTrace, asked: Picture): Scan<void> {
  const matching = trace.matching(asked.where);
  yield* walkWindow<Node>(trace, asked, matching, {
    enter(call) {
      call.tag = tree.child(call.parent ? call.parent.tag : tree.root, call.site.function.name);
    },
    leave({ tag: node, start, end, duration, entryFrame, returnFrame }) {
      if (!node || !(matching.has(returnFrame) || matching.has(entryFrame))) return;
      const isWhole = start >= asked.from && end <= asked.to && !Number.isNaN(duration);
      const time = isWhole ? duration : Math.min(end, asked.to) - Math.max(start, asked.from);
      if (time <= 0) return;
      node.own += time;
      if (node.frame < 0) node.frame = Math.max(entryFrame, returnFrame);
    },
  });
}

function* growFromStacks(tree: Tree, trace: ViewedTrace, asked: Picture): Scan<void> {
  const collections = trace.file.probes.map(({ collection }) => collection);
  const hasStack = trace.sites.sites.map(({ hasStack, role }) => hasStack && role !== "aside");
  const known = new Map<string, Node>();
  const nodeOf = (columns: Columns, row: number): Node => {
    const probe = columns.probe[row]!;
    const key = `${probe} ${columns.stackBytes(row)}`;
    let node = known.get(key);
    if (node) return node;
    const { entries, cut } = stackOf(columns.frame(row));
    const levels = entries.map((entry) => ({ function: entry.function ?? entry.pc })).reverse();
    node = tree.reach(cut ? [UNKNOWN_CALLERS, ...levels] : levels);
    const hasOneAddress = collections[probe]!.metadata?.pc === undefined;
    if (hasOneAddress && known.size < MAX_STACKS_REMEMBERED) known.set(key, node);
    return node;
  };
  yield* trace.scan(asked, (columns, row) => {
    if (!hasStack[columns.probe[row]!]) return false;
    const node = nodeOf(columns, row);
    if (node.own++ === 0) node.frame = columns.firstFrame + row;
    return true;
  });
}

/** A sample weighs its period, and a wait its time within the window. */
function* growFromSampled(tree: Tree, trace: ViewedTrace, asked: Picture, kind: SampledKind): Scan<void> {
  const { from, to } = asked;
  const { sampled } = trace;
  const matching = trace.matching(asked.where);
  const nodeOf = sampled.byStack((stack) => tree.reach(stack));
  yield* scanSampled(trace, asked, matching, function* (columns) {
    for (let row = 0; row < columns.count; row++) {
      if (row % FRAMES_A_STEP === 0) yield;
      if (sampled.kindOf(columns, row) !== kind || !matching.has(columns.firstFrame + row)) continue;
      const [time, whole] = [columns.time[row]!, sampled.weightOf(columns, row)];
      if (kind === "sample" && (time < from || time > to)) continue;
      const weight = kind === "sample" ? whole : Math.min(time, to) - Math.max(time - whole, from);
      if (weight <= 0) continue;
      const node = nodeOf(columns, row);
      if (node.own === 0) node.frame = columns.firstFrame + row;
      node.own += weight;
    }
  });
}

/** No filter applies: without some of its records, a heap's accounts would be wrong. */
function* growFromHeap(tree: Tree, trace: ViewedTrace, asked: Picture, kind: HeapKind): Scan<void> {
  const survey = yield* heapWithin(trace, asked);
  const { paths, peak } = survey.ledger;
  if (kind === "peak") tree.heap = { time: Math.max(peak.time, asked.from) };
  if (kind === "live") tree.heap = { uncertain: paths.all.reduce((sum, path) => sum + path.uncertainBytes, 0) };
  for (const path of paths.all) {
    if (path.index % FRAMES_A_STEP === 0) yield;
    const bytes = survey.bytesOf(path, kind);
    if (bytes === 0) continue;
    const node = tree.reach(callersFirst(path.frames, path.isCut));
    node.own += bytes;
    if (node.frame < 0) node.frame = survey.firstFrameOf(path) ?? -1;
  }
}

export function grow(tree: Tree, trace: ViewedTrace, asked: Picture, of: FlameKind): Scan<void> {
  switch (of) {
    case "calls":
      return growFromCalls(tree, trace, asked);
    case "stacks":
      return growFromStacks(tree, trace, asked);
    case "samples":
      return growFromSampled(tree, trace, asked, "sample");
    case "waits":
      return growFromSampled(tree, trace, asked, "wait");
    default:
      return growFromHeap(tree, trace, asked, of);
  }
}
