// Stays with a thread that is about to exec, so that the new program is held before it runs.

import { isAbsolute } from "node:path";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { wouldLosePrivileges } from "../process/privileges.js";
import { runToEntry, type Start } from "../process/ptrace/entry-point.js";
import { hasGone, STOP_TIMEOUT_MS, Thread } from "../process/ptrace/thread.js";
import type { Tracee } from "../process/tracee.js";
import type { Request } from "./buffer/shared-buffer.js";
import { errors } from "./errors.js";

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

/** Says whether the exec came about. */
function runThroughExec(tracee: Tracee, thread: Thread): boolean {
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  for (;;) {
    const stop = thread.run("any call", deadline - performance.now());
    if (stop === "exec" || stop === "timed out") return stop === "exec";
    if (!EXEC_CALLS.includes(thread.registers.orig_rax)) continue;
    if (stop === "call exit") return false;
    if (wouldLosePrivileges(programOf(tracee, thread))) throw errors.privileged("the program that it starts");
  }
}

/** Answers the waiting thread. Gives the main thread, held at the new program's `start`, if there is one. */
export function followExec(tracee: Tracee, tid: number, start: Start, request: Request): Thread | undefined {
  const thread = Thread.hold(tracee.pid, tid, { followsExec: true });
  const isWaiting = request.answer();
  if (!thread) return undefined;
  try {
    if (!isWaiting || !runThroughExec(tracee, thread)) return void thread.release();
    // The whole run waits meanwhile, and a constructor may be waiting for another process of it.
    runToEntry(thread, start, performance.now() + STOP_TIMEOUT_MS);
    return thread;
  } catch (error) {
    thread.release();
    if (hasGone(error)) return undefined;
    throw error;
  }
}
