// Calls and snapshots summed by the path of functions that led to them: `$stack` where it was collected, and otherwise
// the traced calls that were open.

import type { TracedFunction } from "./call-sites.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "./call.js";
import type { Calls } from "./calls.js";
import type { Selection } from "./selection.js";
import { type StackFrame, namedStackOf } from "./stack-frames.js";
import { StackCache } from "../trace/stack-cache.js";
import { type CallPath, StackTable } from "./stack-table.js";

/** Of a path that ends in a traced function. The path's weight is self time, and its count takes in other snapshots. */
export interface TracedCalls {
  function: TracedFunction;
  calls: number;
  /** A call within another of the same function adds nothing. */
  total: number;
}

type Path = CallPath<TracedCalls>;

function tracedCallsOf(path: Path, traced: TracedFunction): TracedCalls {
  path.data ??= { function: traced, calls: 0, total: 0 };
  path.data.function = traced;
  return path.data;
}

export class CallPaths implements CallVisitor<Path> {
  readonly table = new StackTable<TracedCalls>();
  readonly #callers = new StackCache((snapshot) => this.table.pathOf(namedStackOf(snapshot).frames.slice(1)));
  /** By function. */
  readonly #frames: StackFrame[] = [];

  /** A call counts where the selection has its entry or its return. */
  constructor(
    private readonly calls: Calls,
    private readonly selection: Selection,
  ) {}

  enter(call: Call<Path>, hit: Hit | undefined): void {
    call.tag = this.#pathOf(call.site.function, hit, call.parent);
    call.isSelected = this.#isSelected(hit);
  }

  leave(call: Call<Path>, hit: Hit | undefined): void {
    if (!call.isSelected && !this.#isSelected(hit)) return;
    const entryHadStack = call.entryFrame !== NO_FRAME && call.site.hasStack;
    const path = hit?.site.hasStack && !entryHadStack ? this.#pathOf(call.site.function, hit, call.parent) : call.tag!;
    const sums = tracedCallsOf(path, call.site.function);
    sums.calls++;
    if (call.isOutermost) sums.total += call.elapsed;
    path.add(call.self);
  }

  point(hit: Hit, within: Call<Path> | undefined): void {
    const traced = this.calls.sites.functionAt(hit);
    // A second tracepoint at an entry or a return tells of a call that is counted already.
    if (!this.#isSelected(hit) || hit.site.isDuplicate) return;
    const path = this.#pathOf(traced, hit, within?.site.function === traced ? within.parent : within);
    tracedCallsOf(path, traced);
    path.add(0);
  }

  #isSelected(hit: Hit | undefined): boolean {
    return hit !== undefined && this.selection.has(this.calls.columns, hit.frame);
  }

  #pathOf(traced: TracedFunction, hit: Hit | undefined, caller: Call<Path> | undefined): Path {
    const { columns } = this.calls;
    const { root } = this.table;
    const recorded = hit?.site.hasStack ? this.#callers.get(columns, hit.frame - columns.firstFrame) : root;
    const frame = (this.#frames[traced.index] ??= { ...traced.position, function: traced.label });
    return this.table.child(recorded === root ? (caller?.tag ?? root) : recorded, frame, traced.label);
  }
}
