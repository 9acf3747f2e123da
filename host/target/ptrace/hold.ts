import { constants } from "node:os";
import { SYSCALL } from "../../generated/layout.js";
import { pollFor, SystemError } from "../../system/libc.js";
import { hasEnded, listThreads, readSetting, readStatus } from "../../system/proc.js";
import { errors } from "../errors.js";
import { Thread, unlessEnded } from "./thread.js";

/** Undefined where the thread has ended. */
export function seizeThread(pid: number, tid: number, options = 0): Thread | undefined {
  try {
    return Thread.seize(tid, options);
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
    const status = readStatus(tid);
    if (error.errno === constants.errno.ESRCH || hasEnded(status)) return undefined;
    const tracer = status?.get("TracerPid") ?? "0";
    throw tracer === "0" ? errors.noPermission(pid) : errors.debugged(pid, tracer);
  }
}

/** Seized and settled. Undefined where the thread has ended. */
export function stopThread(pid: number, tid: number, options = 0): Thread | undefined {
  const thread = seizeThread(pid, tid, options);
  return thread && unlessEnded(() => (thread.interrupt(), thread.settle(), thread));
}

const WRITES = new Set<number>([SYSCALL.write, SYSCALL.writev, SYSCALL.sendto, SYSCALL.sendmsg]);
const MSG_WAITALL = 0x100;
const TRANSFER_PATIENCE_MS = 1000;

/** It is blocked in a call that a stop would cut short, and that the kernel would not finish. */
export function isMidTransfer(tid: number): boolean {
  const [number, , , third = 0, fourth = 0] = (readSetting(`/proc/${tid}/syscall`) ?? "running").split(" ").map(Number);
  const flags = number === SYSCALL.recvfrom ? fourth : number === SYSCALL.recvmsg ? third : 0;
  return WRITES.has(number!) || (flags & MSG_WAITALL) !== 0;
}

export type HeldThreads = Set<Thread>;

export interface HoldOptions {
  /** This one runs on. */
  readonly except?: number;
  /** The caller holds this one already, and still does afterwards. */
  readonly held?: Thread | undefined;
}

/** Stops a process's threads for as long as `action` takes. */
export function whileHolding<T>(pid: number, { except, held }: HoldOptions, action: (threads: HeldThreads) => T): T {
  const threads: HeldThreads = new Set(held && [held]);
  const seen = new Set([except, held?.tid]);
  let writing = listThreads(pid).filter((tid) => !seen.has(tid));
  pollFor(TRANSFER_PATIENCE_MS, () => (writing = writing.filter(isMidTransfer)).length === 0);
  try {
    // A thread that was still running may have started another.
    for (let fresh; (fresh = listThreads(pid).filter((tid) => !seen.has(tid))).length > 0;) {
      for (const tid of fresh) seen.add(tid);
      stopAll(pid, fresh, threads);
    }
    return action(threads);
  } finally {
    for (const thread of threads) if (thread !== held) thread.detach();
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
  for (const thread of seized.reverse()) attempt(() => (thread.settle(), threads.add(thread)));
  if (failures.length > 0) throw failures[0];
}
