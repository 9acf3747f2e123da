// The stretches for which threads are off their processors.

import { NS_A_MS } from "../../model/time.js";
import type { Layout } from "./processes.js";
import { NO_STACK, type Backtrace, type ThreadState, unwind } from "./unwind.js";

export interface OffCpuWait {
  readonly pid: number;
  readonly tid: number;
  readonly since: number;
  /** The thread could have run on. */
  readonly isPreempted: boolean;
  readonly layout: Layout;
  stack: Backtrace;
}

export class Waits {
  /** By thread. */
  readonly #open = new Map<number, OffCpuWait>();
  /** By thread: the stack for the switch that is about to be told. */
  readonly #leaving = new Map<number, Backtrace>();

  expect(tid: number, stack: Backtrace): void {
    this.#leaving.set(tid, stack);
  }

  begin(pid: number, tid: number, since: number, isPreempted: boolean, layout: Layout): void {
    this.#open.set(tid, { pid, tid, since, isPreempted, layout, stack: this.#leaving.get(tid) ?? NO_STACK });
    this.#leaving.delete(tid);
  }

  /** Takes a stack that was read from `began` until now. The stack counts only if one wait lasted all that time. */
  see(tid: number, began: number, state: ThreadState): void {
    const wait = this.#open.get(tid);
    if (!wait || wait.stack.complete || wait.since > began) return;
    const stack = unwind(state, wait.layout);
    if (stack.callers.length >= wait.stack.callers.length) wait.stack = stack;
  }

  /** Undefined where the wait's start was not seen. */
  end(tid: number): OffCpuWait | undefined {
    const wait = this.#open.get(tid);
    this.#open.delete(tid);
    this.#leaving.delete(tid);
    return wait;
  }

  /** Gives the waits that are open, and forgets them. */
  takeAll(): OffCpuWait[] {
    const waits = [...this.#open.values()];
    this.#open.clear();
    this.#leaving.clear();
    return waits;
  }
}

// When to do without the stacks at context switches. Even a stack for which its ring has no room costs the program nearly
// as much as the record of the switch, so during a flood they are asked for only now and then.

/** A flood leaves more switches than this without a stack, between two polls. */
const FLOOD = 500;
const SHORTEST_PAUSE_NS = 100 * NS_A_MS;
/** A pause lasts this many times as long as it took to disable the events, which grows with the number of threads. */
const PAUSE_TO_COST = 100;

export class SwitchStackThrottle {
  #until: number | undefined;

  constructor(private readonly control: (request: "enable" | "disable") => void) {}

  /** `stackless` is how many switches have come without a stack since the last call. */
  review(now: number, stackless: number): void {
    if (this.#until === undefined) {
      if (stackless <= FLOOD) return;
      const began = performance.now();
      this.control("disable");
      this.#until = now + Math.max(SHORTEST_PAUSE_NS, PAUSE_TO_COST * NS_A_MS * (performance.now() - began));
    } else if (now >= this.#until) {
      this.control("enable");
      this.#until = undefined;
    }
  }
}
