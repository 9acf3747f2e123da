// The table of stacks, as in pprof and Perfetto: each distinct call path is kept once, as its parent and one frame.
// Every reader that sums by stack does so here.

import { cached } from "../model/memo.js";
import type { StackFrame } from "./stack-frames.js";

export class Totals {
  /** Of the stacks that end here. A weight is nanoseconds, events or bytes. */
  count = 0;
  weight = 0;
  /** With the stacks that pass through, as of the last `StackTable.sum`. */
  totalCount = 0;
  totalWeight = 0;

  add(weight: number, count = 1): void {
    this.weight += weight;
    this.count += count;
  }
}

export class CallPath<Data> extends Totals {
  children: Map<unknown, CallPath<Data>> | undefined = undefined;
  /** Whatever else the table's user keeps for the path. */
  data: Data | undefined = undefined;
  /** The root has 0. */
  readonly depth: number;

  constructor(
    readonly frame: StackFrame,
    readonly parent?: CallPath<Data>,
  ) {
    super();
    this.depth = parent ? parent.depth + 1 : 0;
  }
}

export class PathGroup<Data> extends Totals {
  readonly paths: CallPath<Data>[] = [];
}

export class StackTable<Data = never> {
  readonly root = new CallPath<Data>({ function: "" });
  /** In the order that they were added, so a parent comes before its children. */
  readonly all = [this.root];

  /** Frames with one key are one frame, and a path keeps the first of them. */
  constructor(private readonly keyOf: (frame: StackFrame) => string = (frame) => frame.function) {}

  child(parent: CallPath<Data>, frame: StackFrame, key: unknown = this.keyOf(frame)): CallPath<Data> {
    let child = parent.children?.get(key);
    if (child) return child;
    (parent.children ??= new Map()).set(key, (child = new CallPath(frame, parent)));
    this.all.push(child);
    return child;
  }

  /** `frames` has the innermost first. */
  pathOf(frames: readonly StackFrame[]): CallPath<Data> {
    return frames.reduceRight((parent, frame) => this.child(parent, frame), this.root);
  }

  /** Works out each path's totals. `combine` is given a path's own weight and the total weight of its children. */
  sum(combine = (own: number, below: number): number => own + below): this {
    for (const path of this.all) path.totalCount = path.totalWeight = 0;
    for (const path of this.all.toReversed()) {
      path.totalCount += path.count;
      path.totalWeight = combine(path.weight, path.totalWeight);
      if (!path.parent) break;
      path.parent.totalCount += path.totalCount;
      path.parent.totalWeight += path.totalWeight;
    }
    return this;
  }

  /** Each path but the root, before its children. `order` arranges the children of one parent. */
  *walk(order = (paths: CallPath<Data>[]): CallPath<Data>[] => paths): Generator<CallPath<Data>> {
    for (const waiting = [this.root]; waiting.length > 0;) {
      const path = waiting.pop()!;
      if (path.parent) yield path;
      if (path.children) for (const child of order([...path.children.values()]).reverse()) waiting.push(child);
    }
  }

  /** For each path, how many of the paths above it have its key. */
  recursionLevels(keyOf: (path: CallPath<Data>) => string): Map<CallPath<Data>, number> {
    const levels = new Map<CallPath<Data>, number>();
    const above: string[] = [];
    const counts = new Map<string, number>();
    for (const path of this.walk()) {
      for (const left of above.splice(path.depth - 1)) counts.set(left, counts.get(left)! - 1);
      const key = keyOf(path);
      const level = counts.get(key) ?? 0;
      levels.set(path, level);
      counts.set(key, level + 1);
      above.push(key);
    }
    return levels;
  }

  /** After `sum`: the totals by key, callees first. A stack counts once for a key, however often it recurses. */
  groupBy(keyOf: (path: CallPath<Data>) => string): PathGroup<Data>[] {
    const levels = this.recursionLevels(keyOf);
    const groups = new Map<string, PathGroup<Data>>();
    for (const path of [...this.walk((paths) => paths.reverse())].reverse()) {
      const group = cached(groups, keyOf(path), () => new PathGroup<Data>());
      group.paths.push(path);
      group.add(path.weight, path.count);
      if (levels.get(path)! > 0) continue;
      group.totalCount += path.totalCount;
      group.totalWeight += path.totalWeight;
    }
    return [...groups.values()];
  }
}
