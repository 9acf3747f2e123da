// The processes that tracepin will not touch, told apart without changing them.

import { closeSync, openSync, readSync } from "node:fs";
import { GUARDIAN, SYSCALL } from "../generated/layout.js";
import { BUILT_FILES } from "../system/built-files.js";
import { pollFor } from "../system/libc.js";
import { readMappings } from "../system/maps.js";
import { hasEnded, isStopped, liveThreadOf, readCpuFlags, readLink, readStatus } from "../system/proc.js";
import { errors } from "./errors.js";
import { openMemory, type Tracee } from "./tracee.js";

const ELF = { classAt: 4, class64: 2, machineAt: 18, x64: 62, headerSize: 20 };
const GUARDIAN_PATIENCE_MS = 2000;
const SECCOMP_STRICT = "1";

export function refuseByState(pid: number): void {
  if (pid === process.pid) throw errors.ownProcess();
  const status = readStatus(pid);
  if (!status || hasEnded(status)) {
    throw Number(status?.get("Threads")) > 1 ? errors.noMainThread(pid) : errors.ended(pid);
  }
  if (!status.has("VmSize")) throw errors.kernelThread(pid);
  refuseIfUnstoppable(pid, status);
}

export function refuseIfUnstoppable(pid: number, status = readStatus(pid)): void {
  if (isStopped(status)) throw errors.stopped(pid);
  const tracerNow = (): string => readStatus(pid)?.get("TracerPid") ?? "0";
  // The guardian of a run that has just been killed finishes what it has begun.
  const isGuardian = (tracer: string): boolean => readLink(Number(tracer), "exe") === BUILT_FILES.guardian;
  pollFor(GUARDIAN_PATIENCE_MS, () => !isGuardian(tracerNow()));
  const tracer = tracerNow();
  if (tracer !== "0") throw errors.debugged(pid, tracer);
}

export function refuseOtherMachines(pid: number): void {
  const header = Buffer.alloc(ELF.headerSize);
  openMemory(pid, "r").close();
  const descriptor = openSync(`/proc/${liveThreadOf(pid)}/exe`, "r");
  readSync(descriptor, header);
  closeSync(descriptor);
  if (header[ELF.classAt] !== ELF.class64 || header.readUInt16LE(ELF.machineAt) !== ELF.x64) {
    throw errors.notX64(readLink(pid, "exe") ?? `process ${pid}`);
  }
}

/**
 * Gives the runtime's `struct denied_calls`: those of its system calls that the process's seccomp filters forbid.
 * `force` accepts a filter that cannot be read.
 */
export function judgeFilters(tracee: Tracee, force: boolean): Buffer {
  const { pid } = tracee;
  if (readStatus(pid)?.get("Seccomp") === SECCOMP_STRICT) throw errors.seccompForbids(pid, "mmap");
  const { result, payload } = tracee.ask("JUDGE_FILTERS");
  const missing = Object.entries(SYSCALL).find(([, number]) => number === Number(result));
  if (missing) throw errors.seccompForbids(pid, missing[0]);
  if (Number(result) === GUARDIAN.UNREADABLE_FILTER && !force) throw errors.seccompUnreadable(pid);
  return payload;
}

export function holdsFrida(pid: number): boolean {
  return readMappings(liveThreadOf(pid)).some(({ path }) => /frida-(agent|gadget)[^/]*$/.test(path));
}

export function refuseByRisk(pid: number): void {
  // The kernel lists this flag only where it lets programs use it.
  if (!readCpuFlags().has("fsgsbase")) throw errors.oldMachine();
  const status = readStatus(pid);
  if (!status) throw errors.ended(pid);
  if (status.get("x86_Thread_features")?.includes("shstk")) throw errors.shadowStack(pid);
}
