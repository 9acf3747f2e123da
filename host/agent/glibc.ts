// What the agent needs to know of the program's C library and dynamic loader.

import { constants } from "node:os";
import { SYSCALL } from "../generated/layout.js";
import { liveAddress } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { type Registers, Thread, unlessEnded } from "../process/ptrace/thread.js";
import type { Tracee } from "../process/tracee.js";
import type { ObjectFile } from "../symbols/object-file.js";
import type { Program } from "../symbols/program.js";
import { pause } from "../system/libc.js";
import { type Mapping, mappingAt } from "../system/maps.js";
import { listThreads } from "../system/proc.js";
import { type GlibcFunctions, NEEDED_OF_GLIBC } from "../tracer/install/bootstrap-thread.js";
import { SYSCALL_BYTES } from "../x86/index.js";
import { errors } from "./errors.js";

const ELF_ENTRY_FIELD = 24;

export type Glibc = GlibcFunctions & { readonly loader: ObjectFile };

const isGlibc = (module: ObjectFile): boolean => module.soname === "libc.so.6" || module.soname === "libpthread.so.0";

function isLoader(module: ObjectFile): boolean {
  return module.soname === "ld-linux-x86-64.so.2";
}

function mayHoldLocks(module: ObjectFile): boolean {
  return isGlibc(module) || isLoader(module) || module.exported("malloc") !== undefined;
}

/** Undefined for a program that cannot host Frida. */
export function findGlibc(program: Program): Glibc | undefined {
  const parts = program.modules.filter(isGlibc);
  const loader = program.modules.find(isLoader);
  const found = NEEDED_OF_GLIBC.map((name) => [name, program.image.exported(name, parts)] as const);
  if (!loader || found.some(([, address]) => address === undefined)) return undefined;
  return { ...Object.fromEntries(found), loader } as Glibc;
}

/**
 * The offset of the loader's entry point, which has run once and never will again. With Frida's hook there, in place of
 * the loader's notice to debuggers, none of Frida's code runs on a thread of the program's, or in a forked child.
 */
export function spentCodeIn({ file }: ObjectFile): number {
  return Number(file.read(ELF_ENTRY_FIELD, WORD).bytes.readBigUInt64LE());
}

// Starting a thread takes the locks of malloc, the loader and the C library. This finds a thread that holds none.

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
