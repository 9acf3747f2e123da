// Starting a thread takes the locks of malloc, the loader and the C library. This finds a thread that holds none.

import { constants } from "node:os";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { type Registers, Thread, unlessEnded } from "../process/ptrace/thread.js";
import type { Tracee } from "../process/tracee.js";
import type { Program } from "../symbols/program.js";
import { pause } from "../system/libc.js";
import { type Mapping, mappingAt } from "../system/maps.js";
import { listThreads } from "../system/proc.js";
import { SYSCALL_BYTES } from "../x86/index.js";
import { errors } from "./errors.js";
import { isLoader, mayHoldLocks } from "./glibc.js";

const PATIENCE_MS = 2000;
const LONGEST_RUN_BETWEEN_LOOKS_MS = 0.2;
/** Those that malloc, fork and thread creation make with their locks held. */
// prettier-ignore
const MADE_UNDER_LOCKS = new Set([
  SYSCALL.mmap, SYSCALL.munmap, SYSCALL.mprotect, SYSCALL.mremap, SYSCALL.madvise, SYSCALL.brk, SYSCALL.futex,
  SYSCALL.clone, SYSCALL.clone3, SYSCALL.fork, SYSCALL.vfork, SYSCALL.rt_sigprocmask,
].map(BigInt));

/** What the kernel leaves in rax when it means to run a system call again. */
const RESTART_CODES = { least: -516n, most: -512n };

const NO_SYSTEM_CALL = -1n;

type Place = Pick<Registers, "rip" | "rax" | "orig_rax">;

const isWaiting = ({ orig_rax, rax }: Place): boolean =>
  orig_rax >= 0n && rax >= RESTART_CODES.least && rax <= RESTART_CODES.most;

function holdsNoLock(program: Program, mappings: readonly Mapping[], registers: Place): boolean {
  const pc = liveAddress(registers.rip);
  const module = program.moduleAt(pc);
  if (module && isLoader(module)) return false;
  if (isWaiting(registers)) return true;
  // An allocator may be asking for the time.
  if (mappingAt(mappings, pc)?.path === "[vdso]") return false;
  if (!module || !mayHoldLocks(module)) return true;
  return registers.orig_rax >= 0n && !MADE_UNDER_LOCKS.has(registers.orig_rax);
}

/** A signal frame does not say which system call was being made, so only a wait that was cut short can be told. */
function interruptsNoLock({ memory }: Tracee, program: Program, mappings: readonly Mapping[], thread: Thread): boolean {
  return thread.interruptions().every(({ rip, rax }) => {
    const isAtCall = memory.read(liveAddress(rip), SYSCALL_BYTES.length).equals(SYSCALL_BYTES);
    // A call that is to be restarted has its number in rax again.
    const orig_rax = isAtCall ? rax : NO_SYSTEM_CALL;
    return rax === -BigInt(constants.errno.EINTR) || holdsNoLock(program, mappings, { rip, rax, orig_rax });
  });
}

/** Gives a settled thread, which the caller releases; or undefined where none came to such a point in time. */
export function stopAtSafePoint(tracee: Tracee, program: Program): Thread | undefined {
  const mappings = tracee.mappings();
  const began = performance.now();
  for (let waited = 0; waited < PATIENCE_MS; waited = performance.now() - began) {
    if (!tracee.isAlive) throw errors.ended(tracee.pid);
    for (const tid of listThreads(tracee.pid)) {
      const thread = Thread.hold(tracee.pid, tid);
      const isOutside = thread && holdsNoLock(program, mappings, thread.registers);
      if (isOutside && unlessEnded(() => interruptsNoLock(tracee, program, mappings, thread))) return thread;
      thread?.release();
    }
    // At random, so that a loop is not always caught at the same place.
    pause(Math.random() * LONGEST_RUN_BETWEEN_LOOKS_MS);
  }
  return undefined;
}
