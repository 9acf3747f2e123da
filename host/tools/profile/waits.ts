// The stretches for which threads are off their processors.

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

/** Begins a wait's stack at the call that the program's author would know, such as `read`. */
export function fromKnownCall(stack: Backtrace, layout: Layout): Backtrace {
  let { pc } = stack;
  for (let depth = 0; ; depth++) {
    const code = layout.at(pc);
    if (!code?.file?.isGlibc()) return stack;
    if (!code.file.isPrivateToLibc(pc - code.bias))
      return depth === 0 ? stack : { ...stack, pc, callers: stack.callers.slice(depth) };
    const caller = stack.callers[depth];
    if (!caller || caller.interrupted) return stack;
    // The call's last byte has the call's line, which its return address may not.
    pc = caller.pc - 1;
  }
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
