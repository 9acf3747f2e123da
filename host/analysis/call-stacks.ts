// Follows the open calls of each thread through hits in time order, and tells a visitor as each begins and ends.

import type { CallSite } from "./call-sites.js";
import { Call, CallThread, type CallVisitor, type Hit, NO_FRAME } from "./call.js";
import { FATE, OPENING } from "./foresight.js";
import { ByThread, laneOf } from "./threads.js";

// These run for every snapshot. They hand on objects, and not times or words, since V8 would box each such number.

type Place = Pick<Hit, "site" | "word">;

function begin<Tag>(visitor: CallVisitor<Tag>, call: Call<Tag>, hit: Hit | undefined): void {
  const { thread } = call;
  const parent = (call.parent = thread.innermost);
  call.depth = parent === undefined ? 0 : parent.depth + 1;
  call.entryFrame = hit === undefined ? NO_FRAME : hit.frame;
  if (call.isCrossing) thread.crossing.push(call);
  else thread.innermost = call;
  visitor.enter?.(call, hit);
  if (call.isCrossing) call.parent = undefined;
}

function end<Tag>(visitor: CallVisitor<Tag>, call: Call<Tag>, hit: Hit | undefined): void {
  const { thread, parent } = call;
  if (hit === undefined) {
    call.end = thread.lastTime;
    call.returnFrame = NO_FRAME;
    call.duration = NaN;
  } else {
    call.end = hit.time;
    call.returnFrame = hit.frame;
    call.duration = Number.isNaN(hit.duration) && call.entryFrame !== NO_FRAME ? hit.time - call.start : hit.duration;
  }
  const elapsed = (call.elapsed = Number.isNaN(call.duration) ? call.end - call.start : call.duration);
  call.self = call.self + elapsed > 0 ? call.self + elapsed : 0;
  if (parent !== undefined) parent.self -= elapsed;
  if (call.isCrossing) thread.crossing.splice(thread.crossing.lastIndexOf(call), 1);
  else thread.innermost = parent;
  visitor.leave?.(call, hit);
  call.parent = thread.spare;
  thread.spare = call;
}

/** Whether a hit shows that an open call is over, though no return was recorded. */
function isLeftBehind<Tag>(call: Call<Tag>, { site, word }: Place): boolean {
  if (call.fate === FATE.paired) return false;
  if (call.word < word || call.site.probe.space !== site.probe.space) return true;
  // A tail call takes its caller's place on the stack, and both return.
  return (
    call.word === word && site.role !== "point" && (call.fate === FATE.alone || call.site.function === site.function)
  );
}

function abandonInnermost<Tag>(visitor: CallVisitor<Tag>, thread: CallThread<Tag>): void {
  thread.wasSurprised = true;
  end(visitor, thread.innermost!, undefined);
}

function dropLeftBehind<Tag>(visitor: CallVisitor<Tag>, thread: CallThread<Tag>, place: Place): void {
  while (thread.innermost !== undefined && isLeftBehind(thread.innermost, place)) abandonInnermost(visitor, thread);
  if (thread.innermost?.word === place.word) thread.innermost.wasReplaced = true;
}

function takeEntry<Tag>(visitor: CallVisitor<Tag>, thread: CallThread<Tag>, hit: Hit): void {
  const call = thread.newCall(hit.site, hit.fate);
  call.start = thread.lastTime = hit.time;
  call.word = hit.word;
  begin(visitor, call, hit);
  if (hit.site.function.returns === "none" || Number.isNaN(hit.word)) end(visitor, call, undefined);
}

function callEndedBy<Tag>(thread: CallThread<Tag>, hit: Hit): Call<Tag> | undefined {
  if (hit.fate === FATE.alone) return undefined;
  if (hit.fate === FATE.crossing) return crossingEndedBy(thread, hit);
  for (let call = thread.innermost; call !== undefined; call = call.parent) {
    const isSame = call.site.function === hit.site.function && (call.word === hit.word || Number.isNaN(hit.word));
    if (isSame && call.fate === hit.fate) return call;
    if (hit.fate === FATE.unknown && call.word > hit.word) break;
  }
  return undefined;
}

function crossingEndedBy<Tag>({ crossing }: CallThread<Tag>, { site, word }: Place): Call<Tag> | undefined {
  return crossing.findLast((call) => call.site.function === site.function && call.word === word);
}

function takeReturn<Tag>(visitor: CallVisitor<Tag>, thread: CallThread<Tag>, hit: Hit): void {
  let call = callEndedBy(thread, hit);
  if (call === undefined) {
    dropLeftBehind(visitor, thread, hit);
    call = thread.newCall(hit.site, FATE.paired);
    call.start = hit.duration > 0 ? hit.time - hit.duration : hit.time;
    call.word = hit.word;
    if (!Number.isNaN(thread.lastTime) && !(hit.time - hit.duration > thread.lastTime)) thread.wasSurprised = true;
    begin(visitor, call, undefined);
  } else if (!call.isCrossing) {
    while (thread.innermost !== call) abandonInnermost(visitor, thread);
  }
  end(visitor, call, hit);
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

  /** Whether a walk that knew no fates, and ended here, might have paired or nested some calls wrongly. */
  get lackedForesight(): boolean {
    return (
      this.#threads.all.some(({ wasSurprised }) => wasSurprised) || this.open.some(({ wasReplaced }) => wasReplaced)
    );
  }

  /** A copy that goes on from here by itself. Its open calls keep their tags. */
  fork(visitor: CallVisitor<Tag>): CallStacks<Tag> {
    const copy = new CallStacks(visitor, this.sites, this.openingsOf);
    for (const { pid, lane, tid, lastTime, unopened } of this.#threads.all) {
      Object.assign(copy.#threads.get(pid, lane), { tid, lastTime }).awaitOpenings(unopened);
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
    if (thread.nextOpening === hit.frame) this.#takeOpenings(thread, hit);
    const { role } = hit.site;
    if (role === "return") takeReturn(this.visitor, thread, hit);
    else {
      dropLeftBehind(this.visitor, thread, hit);
      if (role === "entry") takeEntry(this.visitor, thread, hit);
      else this.visitor.point?.(hit, thread.innermost);
    }
    thread.lastTime = hit.time;
  }

  /** Ends the calls that are still open. */
  finish(): void {
    for (const call of this.open.reverse()) end(this.visitor, call, undefined);
  }

  #takeOpenings(thread: CallThread<Tag>, hit: Hit): void {
    for (const { openings } = thread; thread.nextOpening === hit.frame;) {
      const at = thread.unopened - OPENING.size;
      thread.awaitOpenings(at);
      const call = thread.newCall(this.sites[openings[at + OPENING.site]!]!, FATE.paired);
      const start = openings[at + OPENING.start]!;
      call.start = Number.isNaN(start) ? hit.time : start;
      call.word = openings[at + OPENING.word]!;
      dropLeftBehind(this.visitor, thread, call);
      begin(this.visitor, call, undefined);
    }
  }
}
