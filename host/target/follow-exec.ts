// Stays with a thread that is about to exec, so that the new program is held before it runs.

import { statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { OPTION } from "./ptrace/calls.js";
import { runToEntry } from "./ptrace/entry-point.js";
import { stopThread } from "./ptrace/hold.js";
import { STOP_TIMEOUT_MS, Thread, ThreadEnded } from "./ptrace/thread.js";
import type { Tracee } from "./tracee.js";

const PATH_MAX = 4096;
const SET_ID_BITS = 0o6000;
const EXEC_CALLS = [SYSCALL.execve, SYSCALL.execveat].map(BigInt);

/** Under an unprivileged tracer, such a program would run without its privileges. */
function wouldLosePrivileges(tracee: Tracee, thread: Thread): boolean {
  const { orig_rax, rdi } = thread.registers;
  if (process.geteuid?.() === 0 || orig_rax !== BigInt(SYSCALL.execve)) return false;
  const [path = ""] = tracee.memory.read(liveAddress(rdi), PATH_MAX).toString().split("\0");
  try {
    return (statSync(`/proc/${thread.tid}/${isAbsolute(path) ? "root" : "cwd"}/${path}`).mode & SET_ID_BITS) !== 0;
  } catch {
    return false;
  }
}

/** Says whether the exec came about. Otherwise the thread is left settled. */
function runThroughExec(tracee: Tracee, thread: Thread): boolean {
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  for (let signal = 0; ;) {
    thread.resume("system-call", signal);
    const stop = thread.nextStop(deadline - performance.now());
    if (stop?.kind === "exec") return true;
    const isAtExec = stop?.kind === "system-call" && EXEC_CALLS.includes(thread.registers.orig_rax);
    if (!stop || (isAtExec && (!thread.isEnteringCall || wouldLosePrivileges(tracee, thread)))) {
      if (!stop) thread.interrupt();
      thread.settle(stop);
      return false;
    }
    signal = stop.kind === "signal" ? stop.signal : 0;
  }
}

/** `answer` lets the waiting thread go on. Gives the main thread, held at the new program's entry point, if there is one. */
export function followExec(tracee: Tracee, tid: number, answer: () => void): Thread | undefined {
  let thread = stopThread(tracee.pid, tid, OPTION.TRACEEXEC);
  answer();
  if (!thread) return undefined;
  try {
    try {
      if (!runThroughExec(tracee, thread)) return void thread.detach();
    } catch (error) {
      // A thread that execs takes over the main thread's id.
      if (!(error instanceof ThreadEnded) || tid === tracee.pid) throw error;
      thread = new Thread(tracee.pid);
      thread.nextStop(STOP_TIMEOUT_MS);
    }
    // The whole run waits meanwhile, and a constructor may be waiting for another process of it.
    runToEntry(thread, performance.now() + STOP_TIMEOUT_MS);
    return thread;
  } catch (error) {
    thread.detach();
    if (error instanceof ThreadEnded) return undefined;
    throw error;
  }
}
