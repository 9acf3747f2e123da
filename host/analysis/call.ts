// What a walk through the calls of a trace shows to its visitor.

import type { RawSnapshot } from "../model/raw-snapshot.js";
import type { CallSite } from "./call-sites.js";

/** The snapshot that a walk has come to. One object serves for them all. */
export interface Hit {
  readonly frame: number;
  readonly time: number;
  readonly pid: number;
  readonly tid: number;
  readonly lane: number;
  readonly site: CallSite;
  snapshot(): RawSnapshot;
}

export const NO_FRAME = -1;

/** The object is used again once `leave` has returned, so copy what must last. */
export class Call<Tag> {
  /** The site of the entry, or else of the return. */
  site: CallSite;
  /** From 0, among the traced calls of its thread. */
  depth = 0;
  /** The thread on which it was first seen. */
  tid = 0;
  parent: Call<Tag> | undefined = undefined;
  /** The entry's time, or `end - duration`, or else the time of the first snapshot within it. */
  start = NaN;
  entryFrame = NaN;
  /** The call outlives its parent or ends on another thread, as among coroutines. Nothing is counted as within it. */
  isCrossing = false;
  /** The call is within no other call of its function. */
  isOutermost = true;
  /** `tag` and `isSelected` are the visitor's own. */
  tag: Tag | undefined = undefined;
  isSelected = false;

  // The remaining fields are known at `leave`.
  /** The return's time, or else that of the last snapshot within it. */
  end = NaN;
  returnFrame = NaN;
  /** NaN where it never returned, began before the run, or has only its entry traced. */
  duration = NaN;
  /** The duration, or else as much of it as was seen. */
  elapsed = NaN;
  /** `elapsed`, less that of the traced calls that it made. */
  self = NaN;

  constructor(
    site: CallSite,
    readonly thread: CallThread<Tag>,
  ) {
    this.site = site;
  }
}

/** `hit` is undefined where that end of the call has no snapshot. */
export interface CallVisitor<Tag> {
  enter?(call: Call<Tag>, hit: Hit | undefined): void;
  leave?(call: Call<Tag>, hit: Hit | undefined): void;
  /** A snapshot that neither begins nor ends a call. */
  point?(hit: Hit, within: Call<Tag> | undefined): void;
}

export class CallThread<Tag> {
  innermost: Call<Tag> | undefined = undefined;
  readonly crossing: Call<Tag>[] = [];
  /** Calls that have ended, linked through `parent`. */
  spare: Call<Tag> | undefined = undefined;
  /** The same as `lane`, except that a goroutine has the thread of its latest snapshot. */
  tid = 0;

  constructor(
    readonly pid: number,
    /** Of its task, as in model/task.ts. */
    readonly lane: number,
  ) {}
}
