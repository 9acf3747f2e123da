// Keeps the open calls of each thread as objects, and tells a visitor as each begins and ends.

import type { RawSnapshot } from "../model/raw-snapshot.js";
import { CallEvents, type Pairer } from "../trace/pairing.js";
import type { Rows } from "../trace/unpack.js";
import type { CallSite } from "./call-sites.js";
import { Call, CallThread, type CallVisitor, type Hit, NO_FRAME } from "./call.js";
import { ByThread } from "./threads.js";

/** All walks share this buffer, since each has used its events before it gives way to another. */
const events = new CallEvents({ hasEndingsOnly: false });

class RowHit implements Hit {
  row = 0;
  frame = NaN;
  time = NaN;
  pid = 0;
  tid = 0;
  lane = NaN;

  constructor(
    public site: CallSite,
    private readonly frameOf: (row: number) => RawSnapshot,
  ) {}

  snapshot(): RawSnapshot {
    return this.frameOf(this.row);
  }
}

export class CallStacks<Tag> {
  readonly #threads = new ByThread((pid, lane) => new CallThread<Tag>(pid, lane));

  constructor(
    private readonly visitor: CallVisitor<Tag>,
    private readonly sites: readonly CallSite[],
    private readonly pairer: Pairer,
  ) {}

  /** The calls that have begun and not ended, outermost first in each thread. */
  get open(): Call<Tag>[] {
    return this.#threads.all.flatMap((thread) => {
      const calls: Call<Tag>[] = [];
      for (let call = thread.innermost; call; call = call.parent) calls.push(call);
      return [...calls.reverse(), ...thread.crossing];
    });
  }

  /** A copy that goes on from here by itself. Its open calls keep their tags. */
  fork(visitor: CallVisitor<Tag>): CallStacks<Tag> {
    const copy = new CallStacks(visitor, this.sites, this.pairer.fork());
    for (const { pid, lane, tid } of this.#threads.all) copy.#threads.get(pid, lane).tid = tid;
    for (const call of this.open) {
      const thread = copy.#threads.get(call.thread.pid, call.thread.lane);
      const twin = Object.assign(new Call(call.site, thread), call, { thread, parent: undefined });
      if (call.isCrossing) thread.crossing.push(twin);
      else thread.innermost = Object.assign(twin, { parent: thread.innermost });
    }
    return copy;
  }

  take(rows: Rows, frameOf: (row: number) => RawSnapshot): void {
    const hit = new RowHit(this.sites[0]!, frameOf);
    for (const { count } of this.pairer.take(rows, events)) this.#visit(count, rows, hit);
  }

  forgetIdleThreads(): void {
    this.#threads.keepOnly(({ innermost, crossing }) => innermost !== undefined || crossing.length > 0);
  }

  /** Ends the calls that are still open. */
  finish(): void {
    for (const { count, pid, lane } of this.pairer.finish(events)) {
      for (let at = 0; at < count; at++) this.#leave(this.#threads.get(pid[at]!, lane[at]!), at, undefined);
    }
  }

  #visit(count: number, { firstFrame, probe, time, tid }: Rows, hit: RowHit): void {
    const { step, row: rowOf, pid, lane } = events;
    for (let at = 0; at < count; at++) {
      const row = (hit.row = rowOf[at]!);
      const thread = this.#threads.get((hit.pid = pid[at]!), (hit.lane = lane[at]!));
      hit.site = this.sites[probe[row]!]!;
      hit.frame = firstFrame + row;
      hit.time = time[row]!;
      hit.tid = tid[row]!;
      // A crossing call ends in the lane where it began, whichever thread returns from it.
      if (step[at]! >= 0 || !events.isCrossing[at]) thread.tid = hit.tid;
      if (step[at]! > 0) this.#enter(thread, at, hit);
      else if (step[at]! < 0) this.#leave(thread, at, hit);
      else this.visitor.point?.(hit, thread.innermost);
    }
  }

  #enter(thread: CallThread<Tag>, at: number, hit: Hit): void {
    const site = this.sites[events.site[at]!]!;
    const call = thread.spare ?? new Call(site, thread);
    const hasEntry = !Number.isNaN(events.entryFrame[at]);
    thread.spare = call.parent;
    call.site = site;
    call.parent = thread.innermost;
    call.tid = hit.tid;
    call.depth = events.depth[at]!;
    call.start = events.start[at]!;
    call.entryFrame = hasEntry ? hit.frame : NO_FRAME;
    call.isCrossing = events.isCrossing[at] === 1;
    call.isOutermost = events.isOutermost[at] === 1;
    call.tag = undefined;
    if (call.isCrossing) thread.crossing.push(call);
    else thread.innermost = call;
    this.visitor.enter?.(call, hasEntry ? hit : undefined);
    if (call.isCrossing) call.parent = undefined;
  }

  #leave(thread: CallThread<Tag>, at: number, hit: Hit | undefined): void {
    const call = events.isCrossing[at] ? removeCrossing(thread, events.entryFrame[at]!) : thread.innermost!;
    const hasReturn = !Number.isNaN(events.returnFrame[at]);
    if (!call.isCrossing) thread.innermost = call.parent;
    call.end = events.end[at]!;
    call.returnFrame = hasReturn ? events.returnFrame[at]! : NO_FRAME;
    call.duration = events.duration[at]!;
    call.elapsed = Number.isNaN(call.duration) ? call.end - call.start : call.duration;
    call.self = events.self[at]!;
    this.visitor.leave?.(call, hasReturn ? hit : undefined);
    call.parent = thread.spare;
    thread.spare = call;
  }
}

function removeCrossing<Tag>({ crossing }: CallThread<Tag>, entryFrame: number): Call<Tag> {
  const index = crossing.findLastIndex((call) => call.entryFrame === entryFrame);
  return crossing.splice(index, 1)[0]!;
}
