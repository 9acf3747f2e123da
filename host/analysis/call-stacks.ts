// Follows the open calls of each thread through hits in time order, and tells a visitor as each begins and ends.

import type { Frame } from "../model/frame.js";
import type { CallSite } from "./call-sites.js";
import { type Fate, FATE, OPENING } from "./foresight.js";
import { ByThread, laneOf } from "./threads.js";

/** The snapshot that a walk has come to. One object serves for them all. */
export interface Hit {
  readonly frame: number;
  readonly time: number;
  readonly pid: number;
  readonly tid: number;
  readonly site: CallSite;
  /** The `call` and `duration` landmarks, or NaN. */
  readonly word: number;
  readonly duration: number;
  readonly fate: Fate;
  snapshot(): Frame;
}

export const NO_FRAME = -1;

/** The object is used again once `leave` has returned, so copy what must last. */
export class Call<Tag> {
  /** That of the entry, or else of the return. */
  site: CallSite;
  /** From 0, among the traced calls of its thread. */
  depth = 0;
  /** The thread on which it was first seen. */
  tid = 0;
  parent: Call<Tag> | undefined = undefined;
  /** The entry's time, or `end - duration`, or else the time of the first snapshot within it. */
  start = NaN;
  entryFrame = NaN;
  /** It outlives its parent, as among coroutines. Nothing is counted as within it. */
  isCrossing = false;
  /** These two are the visitor's own. */
  tag: Tag | undefined = undefined;
  isSelected = false;

  // These are known at `leave`.
  /** The return's time, or else that of the last snapshot within it. */
  end = NaN;
  returnFrame = NaN;
  /** NaN where it never returned, began before the run, or has only its entry traced. */
  duration = NaN;
  /** The duration, or else as much of it as was seen. */
  elapsed = NaN;
  /** `elapsed`, less that of the traced calls that it made. */
  self = NaN;

  word = NaN;
  fate: Fate = FATE.alone;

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
  readonly spare: Call<Tag>[] = [];
  lastTime = NaN;
  /** It is the lane, but for a goroutine: then it is the thread of the latest snapshot. */
  tid = 0;
  /** How many numbers of `openings` are still to come. */
  unopened: number;

  constructor(
    readonly pid: number,
    readonly lane: number,
    readonly openings: readonly number[],
  ) {
    this.unopened = openings.length;
  }
}

const endsAt = <Tag>(call: Call<Tag>, { site, word }: Hit): boolean =>
  call.site.function === site.function && Object.is(call.word, word);

/** Whether a hit shows that an open call is over, though no return was recorded. */
function isLeftBehind<Tag>(call: Call<Tag>, site: CallSite, word: number): boolean {
  if (call.fate === FATE.paired) return false;
  if (call.word < word || call.site.probe.space !== site.probe.space) return true;
  // A tail call takes its caller's place on the stack, and both return.
  return (
    call.word === word && site.role !== "point" && (call.fate === FATE.alone || call.site.function === site.function)
  );
}

export class CallStacks<Tag> {
  readonly #threads: ByThread<CallThread<Tag>>;

  constructor(
    private readonly visitor: CallVisitor<Tag>,
    private readonly sites: readonly CallSite[],
    private readonly openingsOf: (pid: number, lane: number) => readonly number[] = () => [],
  ) {
    this.#threads = new ByThread((pid, lane) => new CallThread(pid, lane, openingsOf(pid, lane)));
  }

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
    const copy = new CallStacks(visitor, this.sites, this.openingsOf);
    for (const { pid, lane, tid, lastTime, unopened } of this.#threads.all) {
      Object.assign(copy.#threads.get(pid, lane), { tid, lastTime, unopened });
    }
    for (const call of this.open) {
      const thread = copy.#threads.get(call.thread.pid, call.thread.lane);
      const twin = Object.assign(new Call(call.site, thread), call, { thread, parent: undefined });
      if (call.isCrossing) thread.crossing.push(twin);
      else thread.innermost = Object.assign(twin, { parent: thread.innermost });
    }
    return copy;
  }

  take(hit: Hit): void {
    const thread = this.#threads.get(hit.pid, laneOf(hit.site, hit.word, hit.tid));
    thread.tid = hit.tid;
    while (thread.unopened > 0 && thread.openings[thread.unopened - OPENING.size + OPENING.frame] === hit.frame) {
      this.#takeOpening(thread, hit.time);
    }
    const { role } = hit.site;
    if (role === "return") this.#takeReturn(thread, hit);
    else {
      this.#dropLeftBehind(thread, hit.site, hit.word);
      if (role === "entry") this.#takeEntry(thread, hit);
      else this.visitor.point?.(hit, thread.innermost);
    }
    thread.lastTime = hit.time;
  }

  /** Ends the calls that are still open. */
  finish(): void {
    for (const call of this.open.reverse()) this.#end(call, call.thread.lastTime, undefined);
  }

  #dropLeftBehind(thread: CallThread<Tag>, site: CallSite, word: number): void {
    while (thread.innermost && isLeftBehind(thread.innermost, site, word)) {
      this.#end(thread.innermost, thread.lastTime, undefined);
    }
  }

  #takeOpening(thread: CallThread<Tag>, time: number): void {
    const { openings } = thread;
    const at = (thread.unopened -= OPENING.size);
    const site = this.sites[openings[at + OPENING.site]!]!;
    const start = openings[at + OPENING.start]!;
    const word = openings[at + OPENING.word]!;
    this.#dropLeftBehind(thread, site, word);
    this.#begin(thread, site, Number.isNaN(start) ? time : start, word, FATE.paired, undefined);
  }

  #takeEntry(thread: CallThread<Tag>, hit: Hit): void {
    const call = this.#begin(thread, hit.site, hit.time, hit.word, hit.fate, hit);
    const canReturn = hit.site.function.returns !== "none" && !Number.isNaN(hit.word);
    if (!canReturn) this.#end(call, hit.time, undefined);
  }

  #takeReturn(thread: CallThread<Tag>, hit: Hit): void {
    let call = this.#callEndedBy(thread, hit);
    if (!call) {
      this.#dropLeftBehind(thread, hit.site, hit.word);
      call = this.#begin(thread, hit.site, hit.time - (hit.duration || 0), hit.word, FATE.paired, undefined);
    } else if (!call.isCrossing) {
      while (thread.innermost !== call) this.#end(thread.innermost!, thread.lastTime, undefined);
    }
    this.#end(call, hit.time, hit);
  }

  #callEndedBy(thread: CallThread<Tag>, hit: Hit): Call<Tag> | undefined {
    if (hit.fate === FATE.alone) return undefined;
    if (hit.fate === FATE.crossing) return thread.crossing.findLast((call) => endsAt(call, hit));
    for (let call = thread.innermost; call; call = call.parent) {
      if (call.fate === hit.fate && endsAt(call, hit)) return call;
      if (hit.fate === FATE.unknown && call.word > hit.word) break;
    }
    return undefined;
  }

  #begin(
    thread: CallThread<Tag>,
    site: CallSite,
    start: number,
    word: number,
    fate: Fate,
    hit: Hit | undefined,
  ): Call<Tag> {
    const call = thread.spare.pop() ?? new Call(site, thread);
    const parent = thread.innermost;
    call.site = site;
    call.parent = parent;
    call.depth = parent ? parent.depth + 1 : 0;
    call.tid = thread.tid;
    call.start = start;
    call.entryFrame = hit ? hit.frame : NO_FRAME;
    call.word = word;
    call.fate = fate;
    call.isCrossing = fate === FATE.crossing;
    call.tag = undefined;
    call.self = 0;
    if (call.isCrossing) thread.crossing.push(call);
    else thread.innermost = call;
    this.visitor.enter?.(call, hit);
    if (call.isCrossing) call.parent = undefined;
    return call;
  }

  #end(call: Call<Tag>, time: number, hit: Hit | undefined): void {
    const { thread, parent } = call;
    const isWhole = hit !== undefined && call.entryFrame !== NO_FRAME;
    call.end = time;
    call.returnFrame = hit ? hit.frame : NO_FRAME;
    call.duration = hit ? hit.duration : NaN;
    if (isWhole && Number.isNaN(call.duration)) call.duration = time - call.start;
    call.elapsed = Number.isNaN(call.duration) ? Math.max(0, time - call.start) : call.duration;
    call.self = Math.max(0, call.self + call.elapsed);
    if (parent) parent.self -= call.elapsed;
    if (call.isCrossing) thread.crossing.splice(thread.crossing.lastIndexOf(call), 1);
    else thread.innermost = parent;
    this.visitor.leave?.(call, hit);
    thread.spare.push(call);
  }
}
