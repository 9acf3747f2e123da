// The processes that Frida would kill, hang or fail in, told apart without changing them.

import { existsSync, statSync } from "node:fs";
import { freemem } from "node:os";
import { dirname, join } from "node:path";
import { holdsFrida } from "../process/refusals.js";
import type { Tracee } from "../process/tracee.js";
import { PT } from "../symbols/elf/elf-file.js";
import type { Program } from "../symbols/program.js";
import { type Mapping, mappingAt, readMappings } from "../system/maps.js";
import { innerIdOf, listProcesses, listThreads, readLimit, readSetting, readStatus } from "../system/proc.js";
import { hasBootstrapThreads } from "../tracer/install/bootstrap-thread.js";
import { errors } from "./errors.js";
import { findGlibc, type Glibc } from "./glibc.js";

const MB = 1 << 20;
/** What the bootstrap thread and Frida take, with some to spare. */
const NEEDS = { threads: 8, descriptors: 64, memory: 64 * MB, stack: MB };
/** glibc gives a thread this much where the stack has no limit. */
const STACK_WITHOUT_LIMIT = 2 * MB;
const USUAL_STACK = 8 * MB;
/** The loader raises `r_version` to this when it makes a second namespace. */
const DEBUG_VERSION_WITH_NAMESPACES = 2;
/** It came with glibc 2.36, the first in which a fork's handlers run without the lock on their list. */
const NEW_IN_GLIBC_2_36 = "arc4random";
/** Frida's agent is linked against these. */
const LIBRARIES = ["libm.so.6", "libdl.so.2", "libpthread.so.0"];
const SANITIZERS = {
  __tsan_init: "ThreadSanitizer",
  __asan_init: "AddressSanitizer",
  __msan_init: "MemorySanitizer",
  __lsan_init: "LeakSanitizer",
};
const CGROUPS = "/sys/fs/cgroup";

interface Candidate {
  readonly pid: number;
  readonly tracee: Tracee;
  readonly program: Program;
  readonly glibc: Glibc;
  readonly libc: Mapping;
}

/** Gives the cause, where there is one. */
type Check = (candidate: Candidate) => string | false | undefined;

const oldGlibc: Check = ({ program, libc }) =>
  !program.modules.some((module) => module.soname === "libc.so.6" && module.exported(NEW_IN_GLIBC_2_36)) &&
  `${libc.path} is older than glibc 2.36, so a child forked as Frida unloads could hang`;

/** Frida calls mmap in its own C library's file. Failing that it stops all threads and runs over the program's code. */
const otherGlibc: Check = ({ libc }) =>
  !readMappings(process.pid).some(
    ({ executable, path, device, inode }) =>
      executable && path === libc.path && device === libc.device && inode === libc.inode,
  ) && "its C library is not the file that tracepin uses, as in a container or after an upgrade";

const sanitizer: Check = ({ program }) => {
  const found = Object.entries(SANITIZERS).find(([symbol]) => program.modules.some((it) => it.exported(symbol)));
  return found && `it runs under ${found[1]}, which fails on threads that it has not seen start`;
};

const namespaces: Check = ({ tracee, program, glibc }) => {
  const list = program.image.exported("_r_debug", [glibc.loader]);
  const version = list && tracee.memory.read(list, Int32Array.BYTES_PER_ELEMENT).readInt32LE();
  return Number(version) >= DEBUG_VERSION_WITH_NAMESPACES && "it has a second link namespace, from dlmopen or LD_AUDIT";
};

function threadStackOf(pid: number): number {
  const limit = readLimit(pid, "stack size")?.soft ?? Infinity;
  return Number.isFinite(limit) ? limit : STACK_WITHOUT_LIMIT;
}

function threadLocalBytesOf({ modules }: Program): number {
  return modules.reduce((sum, { file }) => sum + Number(file.segment(PT.tls)?.memorySize ?? 0), 0);
}

/** glibc takes a thread's thread-local variables out of its stack. */
const threadLocals: Check = ({ pid, program }) => {
  const [size, stack] = [threadLocalBytesOf(program), threadStackOf(pid)];
  return (
    stack - size < NEEDS.stack &&
    `${size} bytes of thread-local variables leave Frida's threads too little of their ${stack}-byte stacks`
  );
};

/** Frida loads its agent by a path in /proc, and that needs libraries. */
const rootDirectory: Check = ({ pid, libc }) => {
  const inside = (path: string): string => `/proc/${pid}/root${path}`;
  const identity = (path: string): string | false => existsSync(path) && String(statSync(path).ino);
  const missing =
    identity(inside(`/proc/${innerIdOf(pid)}/exe`)) === identity(`/proc/${pid}/exe`)
      ? LIBRARIES.find((name) => !existsSync(inside(join(dirname(libc.path), name))))
      : "/proc of its own";
  return missing && `its root directory has no ${missing}, as in a chroot`;
};

/** Frida makes more calls than can be listed. A filter that tracepin shares allows the Frida helper to make them. */
const filters: Check = ({ pid }) => {
  const count = (tid: number): number => Number(readStatus(tid)?.get("Seccomp_filters") ?? 0);
  const own = count(process.pid);
  return listThreads(pid).some((tid) => count(tid) > own) && "it has a seccomp filter, which Frida might break";
};

/** Frida hangs or aborts where it runs into one of these. */
const resourceLimits: Check = ({ pid }) => {
  const softLimit = (name: Parameters<typeof readLimit>[1]): number => readLimit(pid, name)?.soft ?? Infinity;
  const limited = (["address space", "data size", "file size"] as const).find((name) => softLimit(name) < Infinity);
  if (limited) return `it has a limit on its ${limited}`;
  return softLimit("open files") < NEEDS.descriptors && `its limit on open files is under ${NEEDS.descriptors}`;
};

/** The kernel counts all the threads of the real user, and exempts root. */
const threadLimit: Check = ({ pid }) => {
  const userOf = (each: number): number => parseInt(readStatus(each)?.get("Uid") ?? "");
  const [user, limit] = [userOf(pid), readLimit(pid, "processes")?.soft ?? Infinity];
  if (user === 0 || limit === Infinity) return false;
  const threads = listProcesses().flatMap((each) => (userOf(each) === user ? listThreads(each) : []));
  return threads.length + NEEDS.threads > limit && `it is at or near its limit of ${limit} threads (RLIMIT_NPROC)`;
};

/** What is left under the limits of its cgroup and of each above that. Without a limit it is NaN, so every comparison is false. */
function* cgroupRoomsOf(pid: number): Generator<{ group: string; threads: number; memory: number }> {
  const own = /^0::(\/.*)$/m.exec(readSetting(`/proc/${pid}/cgroup`) ?? "")?.[1] ?? "/";
  for (let group = join(CGROUPS, own); group.startsWith(CGROUPS); group = dirname(group)) {
    const read = (name: string): number => Number(readSetting(join(group, name)) ?? NaN);
    const reclaimable = Number(/^file (\d+)$/m.exec(readSetting(join(group, "memory.stat")) ?? "")?.[1] ?? 0);
    const memory = read("memory.max") - read("memory.current") + reclaimable;
    yield { group, threads: read("pids.max") - read("pids.current"), memory };
  }
}

const cgroupLimits: Check = ({ pid }) => {
  for (const { group, threads, memory } of cgroupRoomsOf(pid)) {
    if (threads < NEEDS.threads) return `it is near the thread limit of ${group}`;
    if (memory < NEEDS.memory) return `it is near the memory limit of ${group}`;
  }
  return false;
};

/** In bytes: how much a script's heap and stack may take, with room to spare for reporting that they have. */
export function roomForScript(pid: number, program: Program): { heap: number; stack: number } {
  const memories = Array.from(cgroupRoomsOf(pid), ({ memory }) => (Number.isNaN(memory) ? Infinity : memory));
  // A program may have raised its limit since glibc read it.
  const stack = Math.min(threadStackOf(pid), USUAL_STACK) - threadLocalBytesOf(program);
  return { heap: Math.min(freemem(), ...memories) / 2, stack: Math.max(stack, NEEDS.stack) / 2 };
}

// prettier-ignore
const CHECKS = [
  sanitizer, namespaces, threadLocals, otherGlibc, oldGlibc, rootDirectory, filters, resourceLimits, threadLimit,
  cgroupLimits,
];

/** Gives the C library of a process that is not refused. */
export function refuseForAgent(tracee: Tracee, program: Program): Glibc {
  const { pid } = tracee;
  const glibc = findGlibc(program);
  const libc = glibc && mappingAt(tracee.mappings(), glibc.__cxa_finalize);
  if (!glibc || !libc) throw errors.noAgent(pid, "it is static, or its C library is not glibc");
  // One that a killed run has left is on its way out, and is waited for.
  if (!hasBootstrapThreads(pid) && holdsFrida(pid)) throw errors.hasFrida(pid);
  for (const check of CHECKS) {
    const cause = check({ pid, tracee, program, glibc, libc });
    if (cause) throw errors.noAgent(pid, cause);
  }
  return glibc;
}
