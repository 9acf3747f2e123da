// Starting a thread takes the locks of malloc, the loader and the C library. This finds a thread that holds none.

import type { Program } from "../debuginfo/program.js";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { pause } from "../system/libc.js";
import type { Mapping } from "../system/maps.js";
import { listThreads } from "../system/proc.js";
import { errors } from "./errors.js";
import { isLoader, mayHoldLocks } from "./libraries.js";
import { isMidTransfer, stopThread } from "./ptrace/hold.js";
import { findSignalFrames, mappingAt } from "./ptrace/signal-frames.js";
import { isWaiting, type Registers, type Thread, unlessEnded } from "./ptrace/thread.js";
import { hasOwnStack, type Tracee } from "./tracee.js";

/** For this long only the best points are taken; then those that are safe as far as can be seen. */
const CHOOSY_MS = 300;
const PATIENCE_MS = 2000;
const LONGEST_RUN_BETWEEN_LOOKS_MS = 0.2;
/** Those that malloc, fork and thread creation make with their locks held. */
// prettier-ignore
const MADE_UNDER_LOCKS = new Set([
  SYSCALL.mmap, SYSCALL.munmap, SYSCALL.mprotect, SYSCALL.mremap, SYSCALL.madvise, SYSCALL.brk, SYSCALL.futex,
  SYSCALL.clone, SYSCALL.clone3, SYSCALL.fork, SYSCALL.vfork, SYSCALL.rt_sigprocmask,
].map(BigInt));

function holdsNoLock(program: Program, mappings: readonly Mapping[], registers: Registers): boolean {
  const pc = liveAddress(registers.rip);
  const module = program.moduleAt(pc);
  if (module && isLoader(module)) return false;
  if (isWaiting(registers)) return true;
  // An allocator may be asking for the time.
  if (mappingAt(mappings, pc)?.path === "[vdso]") return false;
  if (!module || !mayHoldLocks(module)) return true;
  return registers.orig_rax >= 0n && !MADE_UNDER_LOCKS.has(registers.orig_rax);
}

function isSafe(
  tracee: Tracee,
  program: Program,
  mappings: readonly Mapping[],
  registers: Registers,
  choosy: boolean,
): boolean {
  if (!holdsNoLock(program, mappings, registers)) return false;
  if (!choosy) return true;
  // A handler may have interrupted malloc. But a frame may also be the remains of one that returned long ago.
  return hasOwnStack(mappings, registers) && findSignalFrames(tracee.memory, mappings, registers.rsp).length === 0;
}

/** Gives a settled thread, which the caller detaches; or undefined where none came to such a point in time. */
export function stopAtSafePoint(tracee: Tracee, program: Program): Thread | undefined {
  const mappings = tracee.mappings();
  const began = performance.now();
  for (let waited = 0; waited < PATIENCE_MS; waited = performance.now() - began) {
    if (!tracee.isAlive) throw errors.ended(tracee.pid);
    const choosy = waited < CHOOSY_MS;
    for (const tid of listThreads(tracee.pid)) {
      const thread = choosy && isMidTransfer(tid) ? undefined : stopThread(tracee.pid, tid);
      if (thread && unlessEnded(() => isSafe(tracee, program, mappings, thread.registers, choosy))) return thread;
      thread?.detach();
    }
    // At random, so that a loop is not always caught at the same place.
    pause(Math.random() * LONGEST_RUN_BETWEEN_LOOKS_MS);
  }
  return undefined;
}
