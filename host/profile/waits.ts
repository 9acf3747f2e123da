// The stretches for which threads are off their processors.

import type { Layout } from "./layout.js";
import { NO_STACK, type Stack, type ThreadState, unwind } from "./unwind.js";

export interface Wait {
  readonly pid: number;
  readonly tid: number;
  readonly since: number;
  /** It could have run on. */
  readonly isPreempted: boolean;
  readonly layout: Layout;
  stack: Stack;
}

export class Waits {
  /** By thread. */
  readonly #open = new Map<number, Wait>();
  /** By thread: the stack for the switch that is about to be told. */
  readonly #leaving = new Map<number, Stack>();

  expect(tid: number, stack: Stack): void {
    this.#leaving.set(tid, stack);
  }

  begin(pid: number, tid: number, since: number, isPreempted: boolean, layout: Layout): void {
    this.#open.set(tid, { pid, tid, since, isPreempted, layout, stack: this.#leaving.get(tid) ?? NO_STACK });
    this.#leaving.delete(tid);
  }

  /** For a stack that took from `began` until now to read. It counts only if one wait lasted all that time. */
  see(tid: number, began: number, state: ThreadState): void {
    const wait = this.#open.get(tid);
    if (!wait || wait.stack.complete || wait.since > began) return;
    const stack = unwind(state, wait.layout);
    if (stack.callers.length >= wait.stack.callers.length) wait.stack = stack;
  }

  /** Undefined where its start was not seen. */
  end(tid: number): Wait | undefined {
    const wait = this.#open.get(tid);
    this.#open.delete(tid);
    this.#leaving.delete(tid);
    return wait;
  }

  /** Gives those that are open, and forgets them. */
  takeAll(): Wait[] {
    const waits = [...this.#open.values()];
    this.#open.clear();
    this.#leaving.clear();
    return waits;
  }
}
