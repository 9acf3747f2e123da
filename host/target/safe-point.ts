// Starting a thread takes the locks of malloc, the loader and the C library. This finds a thread that holds none.

import { SYSCALL } from "../generated/layout.js";
import { contains, liveAddress } from "../model/address.js";
import { pause } from "../system/libc.js";
import { type Mapping, readMappings } from "../system/maps.js";
import { listThreads, readSetting } from "../system/proc.js";
import { errors } from "./errors.js";
import { isLoader, mayHoldLocks } from "./libraries.js";
import { seizeThread } from "./ptrace/hold.js";
import { findSignalFrames, mappingAt } from "./ptrace/signal-frames.js";
import { isWaiting, type Registers, type Thread, unlessEnded } from "./ptrace/thread.js";
import type { Tracee } from "./tracee.js";

/** For this long only the best points are taken; then those that are safe as far as can be seen. */
const CHOOSY_MS = 300;
const PATIENCE_MS = 5000;
const LONGEST_RUN_BETWEEN_LOOKS_MS = 0.2;
/** A call on the thread's own stack needs room for a signal frame. */
const STACK_NEEDED = 16n << 10n;

/** Those that malloc, fork and thread creation make with their locks held. */
// prettier-ignore
const MADE_UNDER_LOCKS = new Set([
  SYSCALL.mmap, SYSCALL.munmap, SYSCALL.mprotect, SYSCALL.mremap, SYSCALL.madvise, SYSCALL.brk, SYSCALL.futex,
  SYSCALL.clone, SYSCALL.clone3, SYSCALL.fork, SYSCALL.vfork, SYSCALL.rt_sigprocmask,
].map(BigInt));

const WRITES = new Set<number>([SYSCALL.write, SYSCALL.writev, SYSCALL.sendto, SYSCALL.sendmsg]);

/** A stop would cut its write short. */
export function isBlockedWriting(tid: number): boolean {
  return WRITES.has(parseInt(readSetting(`/proc/${tid}/syscall`) ?? ""));
}

function holdsNoLock(tracee: Tracee, mappings: readonly Mapping[], registers: Registers): boolean {
  const pc = liveAddress(registers.rip);
  const module = tracee.program.moduleAt(pc);
  if (module && isLoader(module)) return false;
  if (isWaiting(registers)) return true;
  // An allocator may be asking for the time.
  if (mappingAt(mappings, pc)?.path === "[vdso]") return false;
  if (!module || !mayHoldLocks(module)) return true;
  return registers.orig_rax >= 0n && !MADE_UNDER_LOCKS.has(registers.orig_rax);
}

/** Not a coroutine's stack, whose size is unknown. */
function hasOwnStack(mappings: readonly Mapping[], { rsp, fs_base }: Registers): boolean {
  const stack = mappingAt(mappings, liveAddress(rsp));
  if (stack?.path === "[stack]") return true;
  return stack !== undefined && contains(stack, liveAddress(fs_base)) && rsp - stack.start >= STACK_NEEDED;
}

function isSafe(tracee: Tracee, mappings: readonly Mapping[], registers: Registers, choosy: boolean): boolean {
  if (!holdsNoLock(tracee, mappings, registers)) return false;
  if (!choosy) return true;
  // A handler may have interrupted malloc. But a frame may also be the remains of one that returned long ago.
  return hasOwnStack(mappings, registers) && findSignalFrames(tracee.memory, mappings, registers.rsp).length === 0;
}

/** Gives a settled thread, which the caller detaches. */
export function stopAtSafePoint(tracee: Tracee): Thread {
  const { pid } = tracee;
  const mappings = readMappings(pid);
  const began = performance.now();
  for (let threads; (threads = listThreads(pid)).length > 0 && tracee.isAlive;) {
    const waited = performance.now() - began;
    if (waited > PATIENCE_MS) throw errors.noSafePoint(pid);
    const choosy = waited < CHOOSY_MS;
    for (const tid of threads) {
      if (choosy && isBlockedWriting(tid)) continue;
      const thread = seizeThread(pid, tid);
      if (!thread) continue;
      const registers = unlessEnded(() => (thread.interrupt(), thread.settle()));
      if (registers && isSafe(tracee, mappings, registers, choosy)) return thread;
      thread.detach();
    }
    // At random, so that a loop is not always caught at the same place.
    pause(Math.random() * LONGEST_RUN_BETWEEN_LOOKS_MS);
  }
  throw errors.ended(pid);
}
