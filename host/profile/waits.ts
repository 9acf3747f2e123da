// The stretches for which threads are off their processors.
//
// Any user is told when a thread leaves and comes back, and only root gets its stack then. So the stack of a thread that
// is found still waiting is read through /proc, which does not disturb it. That also serves for one that was waiting
// before the run, and for one whose stack the kernel had no room for.

import { readFileSync } from "node:fs";
import { LiveMemory } from "../debuginfo/process/live-memory.js";
import type { Layout } from "./layout.js";
import { REGISTER, REGISTER_COUNT } from "./unwind-rules.js";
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

/** So that a burst of waits cannot hold up the host. */
const LOOKS_A_PASS = 64;

/** Undefined where it is running, has gone, or is not ours to look at. */
function stateOfWaiting(tid: number, stackSize: number): ThreadState | undefined {
  let words: string[];
  try {
    words = readFileSync(`/proc/${tid}/syscall`, "latin1").trim().split(" ");
  } catch {
    return undefined;
  }
  if (words.length === 1) return undefined;
  const [stackPointer, pc] = words.slice(-2).map(Number) as [number, number];
  const registers = Array<number>(REGISTER_COUNT).fill(NaN).with(REGISTER.rsp, stackPointer).with(REGISTER.pc, pc);
  const memory = new LiveMemory(tid);
  const stack = memory.read(BigInt(stackPointer), stackSize);
  memory.close();
  return { registers, stack };
}

export class Waits {
  /** By thread. `seenAt` is when its stack had been read through /proc. */
  readonly #open = new Map<number, Wait & { seenAt?: number }>();
  readonly #unseen = new Set<number>();
  /** By thread: the stack for the switch that is about to be told. */
  readonly #leaving = new Map<number, Stack>();

  constructor(
    private readonly stackSize: number,
    private readonly now: () => number,
  ) {}

  expect(tid: number, stack: Stack): void {
    this.#leaving.set(tid, stack);
  }

  begin(pid: number, tid: number, since: number, isPreempted: boolean, layout: Layout): void {
    const stack = this.#leaving.get(tid) ?? NO_STACK;
    this.#leaving.delete(tid);
    this.#open.set(tid, { pid, tid, since, isPreempted, layout, stack });
    if (stack === NO_STACK && !isPreempted) this.#unseen.add(tid);
  }

  /** Undefined where its start was not seen. */
  end(tid: number, time: number): Wait | undefined {
    const wait = this.#open.get(tid);
    this.#open.delete(tid);
    this.#unseen.delete(tid);
    this.#leaving.delete(tid);
    // What was read after this time may be of a later wait.
    if (wait?.seenAt !== undefined && wait.seenAt > time) wait.stack = NO_STACK;
    return wait;
  }

  /** Gives those that are open, and forgets them. */
  takeAll(): Wait[] {
    const waits = [...this.#open.values()];
    for (const table of [this.#open, this.#unseen, this.#leaving]) table.clear();
    return waits;
  }

  lookAtStacks(most = LOOKS_A_PASS): void {
    for (const tid of this.#unseen) {
      if (most-- === 0) return;
      this.#unseen.delete(tid);
      const state = stateOfWaiting(tid, this.stackSize);
      const wait = this.#open.get(tid)!;
      wait.seenAt = this.now();
      if (state) wait.stack = unwind(state, wait.layout);
    }
  }
}
