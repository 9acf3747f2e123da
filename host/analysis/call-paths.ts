// Calls and snapshots summed by the path of functions that led to them: `$stack` where it was collected, and otherwise
// the traced calls that were open.

import type { SourcePosition } from "../model/location.js";
import { stackOf } from "../values/stack.js";
import type { TracedFunction } from "./call-sites.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "./call.js";
import type { Calls } from "./calls.js";
import type { Selection } from "./selection.js";

export class CallPath {
  readonly children = new Map<string, CallPath>();
  /** Set where the path ends in a traced function. */
  function: TracedFunction | undefined;
  calls = 0;
  /** Snapshots that neither begin nor end a call. */
  points = 0;
  /** A call within another of the same function adds nothing. */
  total = 0;
  self = 0;

  /** The root has no name and no parent. */
  constructor(
    readonly name = "",
    readonly position: SourcePosition = {},
    readonly parent?: CallPath,
  ) {}

  child(name: string, position: SourcePosition): CallPath {
    let child = this.children.get(name);
    if (!child) this.children.set(name, (child = new CallPath(name, position, this)));
    return child;
  }

  /** Those below it, each before its children. */
  *descendants(): Generator<CallPath> {
    for (const waiting = [...this.children.values()].reverse(); waiting.length > 0;) {
      const path = waiting.pop()!;
      yield path;
      for (const child of [...path.children.values()].reverse()) waiting.push(child);
    }
  }
}

export class CallPaths implements CallVisitor<CallPath> {
  readonly root = new CallPath();
  readonly #byStack = new Map<string, CallPath>();

  /** A call counts where the selection has its entry or its return. */
  constructor(
    private readonly calls: Calls,
    private readonly selection: Selection,
  ) {}

  enter(call: Call<CallPath>, hit: Hit | undefined): void {
    call.tag = hit?.site.hasStack ? this.#ofStack(hit, call.parent) : this.#within(call.parent, call.site.function);
    call.isSelected = this.#isSelected(hit);
  }

  leave(call: Call<CallPath>, hit: Hit | undefined): void {
    if (!call.isSelected && !this.#isSelected(hit)) return;
    const entryHadStack = call.entryFrame !== NO_FRAME && call.site.hasStack;
    const path = hit?.site.hasStack && !entryHadStack ? this.#ofStack(hit, call.parent) : call.tag!;
    path.function = call.site.function;
    path.calls++;
    if (call.isOutermost) path.total += call.elapsed;
    path.self += call.self;
  }

  point(hit: Hit, within: Call<CallPath> | undefined): void {
    const traced = this.calls.sites.functionAt(hit);
    // A second tracepoint at an entry or a return tells of a call that is counted already.
    if (!this.#isSelected(hit) || hit.site.isEcho) return;
    const caller = within?.site.function === traced ? within.parent : within;
    const path = hit.site.hasStack ? this.#ofStack(hit, caller) : this.#within(caller, traced);
    path.function = traced;
    path.points++;
  }

  #isSelected(hit: Hit | undefined): boolean {
    return hit !== undefined && this.selection.has(this.calls.columns, hit.frame);
  }

  #within(caller: Call<CallPath> | undefined, { label, position }: TracedFunction): CallPath {
    return (caller?.tag ?? this.root).child(label, position);
  }

  #ofStack(hit: Hit, caller: Call<CallPath> | undefined): CallPath {
    const { columns, sites } = this.calls;
    const traced = sites.functionAt(hit);
    const key = `${hit.site.index} ${traced.index} ${columns.stackBytes(hit.frame - columns.firstFrame)}`;
    let path = this.#byStack.get(key);
    if (!path) {
      path = this.root;
      for (const { function: name, file, line, pc } of stackOf(hit.snapshot()).entries.slice(1).reverse()) {
        path = path.child(name ?? pc, { ...(file !== null && { file }), ...(line !== null && { line }) });
      }
      this.#byStack.set(key, path);
    }
    return path === this.root ? this.#within(caller, traced) : path.child(traced.label, traced.position);
  }
}
