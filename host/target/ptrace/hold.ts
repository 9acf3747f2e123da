import { constants } from "node:os";
import { SystemError } from "../../system/libc.js";
import { hasEnded, listThreads, readStatus } from "../../system/proc.js";
import { errors } from "../errors.js";
import { type Registers, Thread, unlessEnded } from "./thread.js";

/** Undefined where the thread has ended. */
export function seizeThread(pid: number, tid: number): Thread | undefined {
  try {
    return Thread.seize(tid);
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
    const status = readStatus(tid);
    if (error.errno === constants.errno.ESRCH || hasEnded(status)) return undefined;
    const tracer = status?.get("TracerPid") ?? "0";
    throw tracer === "0" ? errors.noPermission(pid) : errors.debugged(pid, tracer);
  }
}

export type HeldThreads = Map<Thread, Registers>;

export interface HoldOptions {
  /** This one runs on. */
  readonly except: number;
  /** The caller holds this one already, and still does afterwards. */
  readonly held?: Thread | undefined;
}

/** Stops a process's threads for as long as `action` takes. */
export function whileHolding<T>(pid: number, { except, held }: HoldOptions, action: (threads: HeldThreads) => T): T {
  const threads: HeldThreads = new Map(held && [[held, held.registers]]);
  const seen = new Set([except, held?.tid]);
  try {
    // A thread that was still running may have started another.
    for (let fresh; (fresh = listThreads(pid).filter((tid) => !seen.has(tid))).length > 0;) {
      for (const tid of fresh) seen.add(tid);
      stopAll(pid, fresh, threads);
    }
    return action(threads);
  } finally {
    for (const thread of threads.keys()) if (thread !== held) thread.detach();
  }
}

/** Whatever fails, each thread that was seized ends up in `threads`, from where it can be let go. */
function stopAll(pid: number, tids: readonly number[], threads: HeldThreads): void {
  const seized: Thread[] = [];
  const failures: unknown[] = [];
  const attempt = (step: () => void): void => {
    try {
      unlessEnded(step);
    } catch (error) {
      failures.push(error);
    }
  };
  for (const tid of tids) {
    if (failures.length > 0) break;
    attempt(() => {
      const thread = seizeThread(pid, tid);
      thread?.interrupt();
      if (thread) seized.push(thread);
    });
  }
  // The main thread comes last: if the process is ending, it reports nothing until the others have been taken.
  for (const thread of seized.reverse()) attempt(() => threads.set(thread, thread.settle()));
  if (failures.length > 0) throw failures[0];
}
