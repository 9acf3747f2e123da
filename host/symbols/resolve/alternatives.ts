// LLVM and Go do not mark duplicated code, and they interleave lines, so two stretches of one line may be one execution
// or two. Only where control cannot pass from one to the other are they sure to be two: after a jump was threaded, or
// a loop was given versions or a remainder. The copies within an unrolled loop cannot be told apart.

import type { FlowGraph } from "../../x86/index.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Point } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";
import { flowGraphOf } from "./executions.js";

/** Undefined where a computed jump hides some of the edges. */
function graphFor(module: ObjectFile, outer: FunctionCopy, points: readonly Point[]): FlowGraph | undefined {
  const graph = points.length > 1 ? flowGraphOf(module, outer) : undefined;
  return graph?.computedJumps.length === 0 ? graph : undefined;
}

/** Blocks are not laid out in the order in which they run, so a point at a higher address may come first. */
export function inFlowOrder(module: ObjectFile, outer: FunctionCopy, points: readonly Point[]): Point[] {
  const graph = graphFor(module, outer, points);
  const place = ({ address }: Point): number => graph?.nodeAt(address) ?? Number.MAX_SAFE_INTEGER;
  return points.toSorted((a, b) => place(a) - place(b));
}

/** A way from one to the other that comes back through their common dominator has gone round a loop that holds both. */
function areApart(graph: FlowGraph, a: number, b: number, mayRepeat: boolean): boolean {
  const fork = graph.commonDominator(a, b);
  const isInOwnLoop = (node: number, other: number): boolean =>
    graph.reaches(node, node, (it) => it !== fork && it !== other);
  if (fork === a || fork === b) return false;
  const [forwards, backwards] = [graph.reaches(a, b, (it) => it !== fork), graph.reaches(b, a, (it) => it !== fork)];
  if (!forwards && !backwards) return true;
  return mayRepeat && forwards !== backwards && isInOwnLoop(a, b) && isInOwnLoop(b, a);
}

/**
 * The first of `points`, and those of the others that no execution shares with it or with each other. `areAlike` says
 * that two are the same piece of source, so that one loop after another may both run it.
 */
export function withAlternatives<T extends Point>(
  module: ObjectFile,
  outer: FunctionCopy,
  points: readonly T[],
  areAlike: (a: T, b: T) => boolean = (): boolean => false,
): T[] {
  const graph = graphFor(module, outer, points);
  const [first, ...others] = points.flatMap((point) => {
    const node = graph?.nodeAt(point.address);
    return node === undefined ? [] : [{ point, node }];
  });
  if (!graph || !first || first.point !== points[0]) return points.slice(0, 1);
  const chosen = [first];
  for (const next of others.sort((a, b) => a.node - b.node)) {
    if (chosen.every((it) => areApart(graph, it.node, next.node, areAlike(it.point, next.point)))) chosen.push(next);
  }
  return chosen.map((it) => it.point);
}
