// Stays with a thread that is about to exec, so that the new program is held before it runs.

import { isAbsolute } from "node:path";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { errors } from "./errors.js";
import { wouldLosePrivileges } from "./privileges.js";
import { OPTION } from "./ptrace/calls.js";
import { runToEntry, type Start } from "./ptrace/entry-point.js";
import { stopThread } from "./ptrace/hold.js";
import { STOP_TIMEOUT_MS, Thread, ThreadEnded } from "./ptrace/thread.js";
import type { Tracee } from "./tracee.js";

const PATH_MAX = 4096;
const AT_FDCWD = -100;
const EXEC_CALLS = [SYSCALL.execve, SYSCALL.execveat].map(BigInt);

/** At the start of an exec: the program's file, by a path that serves here. */
function programOf(tracee: Tracee, thread: Thread): string {
  const { orig_rax, rdi, rsi } = thread.registers;
  const [directory, name] =
    orig_rax === BigInt(SYSCALL.execve) ? [AT_FDCWD, rdi] : [Number(BigInt.asIntN(32, rdi)), rsi];
  const [path = ""] = tracee.memory.read(liveAddress(name), PATH_MAX).toString().split("\0");
  const base = isAbsolute(path) ? "root" : directory === AT_FDCWD ? "cwd" : `fd/${directory}`;
  return [`/proc/${thread.tid}/${base}`, path].filter(Boolean).join("/");
}

/** Says whether the exec came about. Otherwise the thread is left settled. */
function runThroughExec(tracee: Tracee, thread: Thread): boolean {
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  for (let signal = 0; ;) {
    thread.resume("system-call", signal);
    const stop = thread.nextStop(deadline - performance.now());
    if (stop?.kind === "exec") return true;
    const isAtExec = stop?.kind === "system-call" && EXEC_CALLS.includes(thread.registers.orig_rax);
    if (isAtExec && thread.isEnteringCall && wouldLosePrivileges(programOf(tracee, thread))) {
      thread.settle(stop);
      throw errors.privileged("the program that it starts");
    }
    if (!stop || (isAtExec && !thread.isEnteringCall)) {
      if (!stop) thread.interrupt();
      thread.settle(stop);
      return false;
    }
    signal = stop.kind === "signal" ? stop.signal : 0;
  }
}

/** `answer` lets the waiting thread go on. Gives the main thread, held at the new program's `start`, if there is one. */
export function followExec(tracee: Tracee, tid: number, start: Start, answer: () => void): Thread | undefined {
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
    runToEntry(thread, start, performance.now() + STOP_TIMEOUT_MS);
    return thread;
  } catch (error) {
    thread.detach();
    if (error instanceof ThreadEnded) return undefined;
    throw error;
  }
}
