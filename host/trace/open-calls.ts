// Follows each thread into and out of the function that `--within` names.

import type { CallRules } from "../model/plan.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { goroutineOf, type Rows } from "./unpack.js";

/** What has a call stack of its own: a thread, or a goroutine. */
type Lane = number | string;

/** What a probe is to a call, in the order in which the probes fire. A tracepoint of the user's may be at the entry or the return too. */
type Role = "user-entry" | "entry" | "user-exit" | "match" | "exit";

/** A record at an entry or a return. */
interface Hit {
  readonly number: number;
  readonly pid: number;
  readonly lane: Lane;
  readonly frame: number;
  readonly role: Role;
}

interface Call extends Hit {
  /** The frame of the outermost call on its stack. */
  readonly stackTop: number;
  isOpen: boolean;
  isMatch: boolean;
  /** The role of the call's latest record. */
  role: Role;
}

/** The calls that a lane had open at one moment, the latest first. Among coroutines they are on several stacks. */
export interface CallChain {
  readonly call: Call;
  earlier: CallChain | undefined;
}

export type Fate = "kept" | "dropped" | "undecided";

/** Frames this far apart may be on the stacks of two coroutines, so a hit at one does not show that the other is gone. */
const STACK_GAP = 16 * 1024;

export function fateOf(chain: CallChain): Fate {
  let fate: Fate = "dropped";
  for (let link: CallChain | undefined = chain; link; link = link.earlier) {
    if (link.call.isMatch) return "kept";
    if (link.call.isOpen) fate = "undecided";
  }
  return fate;
}

export class OpenCalls {
  /** By probe. The role is undefined for a probe of some other function. */
  readonly #probes: { readonly role: Role | undefined; readonly isGo: boolean }[] = [];
  readonly #chains = new Map<Lane, CallChain>();
  readonly #byNumber = new Map<number, Call>();
  /** The goroutine that each thread was last seen to run. */
  readonly #goroutines = new Map<number, Lane>();

  /**
   * `rules` has the numbers of the tracepoints at the function's entry and return. The second has two probes at each
   * site: one that collects nothing, which fires where the call matches, and then one that always fires.
   */
  constructor(readonly rules: CallRules) {}

  addProbes(probes: readonly ProbeDescription[]): void {
    const { entry, exit } = this.rules;
    const placeOf = ({ kind, address }: ProbeDescription): string => `${kind} ${address}`;
    const places = new Set(probes.filter(({ tracepoint }) => [entry, exit].includes(tracepoint)).map(placeOf));
    const roleOf = ({ tracepoint, kind, collection }: ProbeDescription): Role => {
      if (tracepoint === exit) return collection.collected.length > 0 ? "exit" : "match";
      return tracepoint === entry ? "entry" : kind === "return" ? "user-exit" : "user-entry";
    };
    for (const probe of probes) {
      const role = places.has(placeOf(probe)) ? roleOf(probe) : undefined;
      this.#probes.push({ role, isGo: probe.collection.scope.language === "go" });
    }
  }

  /** Takes a thread's next record, and gives the calls that it is to be kept with, if any. */
  place(thread: number, rows: Rows, row: number): CallChain | undefined {
    const { role, isGo } = this.#probes[rows.probe[row]!]!;
    const [pid, frame, number] = [rows.pid[row]!, rows.callFrame[row]!, rows.callNumber[row]!];
    if (isGo && frame) this.#goroutines.set(thread, `${pid} ${goroutineOf(frame)}`);
    const lane = this.#goroutines.get(thread) ?? thread;
    if (!role || !frame) return this.#chains.get(lane);
    const hit = { number, pid, lane, frame, role };
    return role === "user-entry" || role === "entry" ? this.#enter(hit) : this.#leave(hit);
  }

  abandonAll(): void {
    for (const lane of this.#chains.keys()) for (let chain; (chain = this.#chains.get(lane));) this.#close(chain.call);
  }

  #enter({ number, pid, lane, frame, role }: Hit): CallChain | undefined {
    const latest = this.#chains.get(lane);
    if (latest?.call.frame === frame && latest.call.role === "user-entry") {
      latest.call.role = role;
      // The user's own snapshot of the entry serves.
      return role === "entry" ? undefined : latest;
    }
    const stackTop = this.#closeAbandoned(lane, frame)?.stackTop ?? frame;
    const call = { number, pid, lane, frame, stackTop, isOpen: true, isMatch: !this.rules.hasCondition, role };
    const chain = { call, earlier: this.#chains.get(lane) };
    this.#byNumber.set(number, call);
    this.#chains.set(lane, chain);
    return chain;
  }

  #leave({ number, pid, lane, frame, role }: Hit): CallChain | undefined {
    const nearest = this.#closeAbandoned(lane, frame - 1);
    // A return has no number where its call found no room among the runtime's open calls.
    const call = number === 0 ? nearest : this.#byNumber.get(number);
    const chain = this.#chains.get(lane);
    if (call?.frame !== frame || call.pid !== pid) return role === "match" ? undefined : chain;
    if (role === "match") return void (call.isMatch = true);
    const isRepeat = role === "exit" && call.role === "user-exit";
    call.role = role;
    if (role === "exit") {
      call.isMatch ||= !this.rules.hasCondition;
      this.#close(call);
    }
    return isRepeat ? undefined : chain?.call === call ? chain : { call, earlier: chain };
  }

  /** Calls on this stack that are no further up than `frame` were left by longjmp or an exception. Gives the next one up. */
  #closeAbandoned(lane: Lane, frame: number): Call | undefined {
    for (let link = this.#chains.get(lane); link; link = link.earlier) {
      const { call } = link;
      if (call.frame > frame && call.frame - frame < STACK_GAP) return call;
      if (call.frame > frame) continue;
      if (frame - call.stackTop < STACK_GAP) this.#close(call);
      // It is either on another stack or abandoned, so it keeps later records only if it returns.
      else if (call.isMatch) this.#close(call, { ...call, isMatch: false });
    }
    return undefined;
  }

  /** A `successor` takes the call's place for the records that follow. */
  #close(call: Call, successor?: Call): void {
    call.isOpen = false;
    if (successor) this.#byNumber.set(call.number, successor);
    else this.#byNumber.delete(call.number);
    const later: CallChain[] = [];
    let link = this.#chains.get(call.lane)!;
    for (; link.call !== call; link = link.earlier!) later.push(link);
    // Records that wait must still lead to a match, so their links are left as they are.
    let chain = successor ? { call: successor, earlier: link.earlier } : link.earlier;
    for (const next of later.reverse()) chain = Object.assign(call.isMatch ? { ...next } : next, { earlier: chain });
    if (chain) this.#chains.set(call.lane, chain);
    else this.#chains.delete(call.lane);
  }
}
