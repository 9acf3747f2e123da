import { constants } from "node:os";
import { SYSCALL } from "../../generated/layout.js";
import { pollFor, SystemError } from "../../system/libc.js";
import { hasEnded, listThreads, readSetting, readStatus } from "../../system/proc.js";
import { errors } from "../errors.js";
import { withoutStopNotices } from "./calls.js";
import { Thread, unlessEnded } from "./thread.js";

/** Undefined where the thread has ended. */
function seizeThread(pid: number, tid: number, options = 0): Thread | undefined {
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

/** The system call in which a thread is blocked, and its arguments. */
function blockingCall(tid: number): number[] | undefined {
  const text = readSetting(`/proc/${tid}/syscall`) ?? "running";
  return text === "running" ? undefined : text.split(" ").map(Number);
}

/** It is blocked in a call that a stop would cut short, and that the kernel would not finish. */
export function isMidTransfer(tid: number): boolean {
  return isTransfer(blockingCall(tid));
}

function isTransfer([number, , , third = 0, fourth = 0]: readonly number[] = []): boolean {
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

/** If the process is ending, its main thread reports nothing until the others have been taken. */
function withMainLast(pid: number, threads: readonly Thread[]): Thread[] {
  return threads.toSorted((a, b) => Number(a.tid === pid) - Number(b.tid === pid));
}

/** Gives the threads that are running. Those that are asleep may not want to run before they are let go again. */
function awaitTransfers(tids: readonly number[]): Set<number> {
  const calls = new Map(tids.map((tid) => [tid, blockingCall(tid)]));
  let writing = tids.filter((tid) => isTransfer(calls.get(tid)));
  pollFor(TRANSFER_PATIENCE_MS, () => (writing = writing.filter(isMidTransfer)).length === 0);
  return new Set(tids.filter((tid) => !calls.get(tid)));
}

/** Stops a process's threads for as long as `action` takes. Those that were running stop last, and go on first. */
export function whileHolding<T>(pid: number, { except, held }: HoldOptions, action: (threads: HeldThreads) => T): T {
  const threads: HeldThreads = new Set(held && [held]);
  const seen = new Set([except, held?.tid]);
  const unseen = (): number[] => listThreads(pid).filter((tid) => !seen.has(tid));
  // To count them is quicker than to list them.
  const areAllHeld = (): boolean => Number(readStatus(pid)?.get("Threads")) === threads.size + (except ? 1 : 0);
  const first = unseen();
  const running = awaitTransfers(first);
  const runningLast = (a: number, b: number): number => Number(running.has(a)) - Number(running.has(b));
  return withoutStopNotices(() => {
    try {
      // A thread that was still running may have started another.
      for (let fresh = first.sort(runningLast); fresh.length > 0; fresh = areAllHeld() ? [] : unseen()) {
        for (const tid of fresh) seen.add(tid);
        stopAll(pid, fresh, threads);
      }
      return action(threads);
    } finally {
      const order = [...threads].sort((a, b) => runningLast(b.tid, a.tid));
      // One that has been let go may end the process before the others have.
      const killed = order.filter((thread) => thread !== held && !thread.detach());
      for (const thread of withMainLast(pid, killed)) thread.awaitExit();
    }
  });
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
  for (const thread of withMainLast(pid, seized.reverse())) attempt(() => (thread.settle(), threads.add(thread)));
  if (failures.length > 0) throw failures[0];
}
