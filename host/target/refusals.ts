// The processes that tracepin will not touch, told apart by reading /proc alone.

import { closeSync, openSync, readSync } from "node:fs";
import { readMappings } from "../system/maps.js";
import {
  hasEnded,
  isStopped,
  liveThreadOf,
  readCpuFlags,
  readLink,
  readSetting,
  readStatus,
  type Status,
} from "../system/proc.js";
import { errors } from "./errors.js";
import { openMemory } from "./tracee.js";

const ELF = { classAt: 4, class64: 2, machineAt: 18, x64: 62, headerSize: 20 };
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
  const tracer = status?.get("TracerPid") ?? "0";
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

/** A filter that we share, as a container's, is one under which tracing is known to work. */
export function hasOwnFilter(status: Status): boolean {
  const filters = (of: Status | undefined): number => Number(of?.get("Seccomp_filters") ?? 0);
  return status.get("Seccomp") === SECCOMP_STRICT || filters(status) > filters(readStatus(process.pid));
}

export function holdsFrida(pid: number): boolean {
  return readMappings(liveThreadOf(pid)).some(({ path }) => /frida-(agent|gadget)[^/]*$/.test(path));
}

export function refuseByRisk(pid: number, force: boolean): void {
  // The kernel lists this flag only where it lets programs use it.
  if (!readCpuFlags().has("fsgsbase")) throw errors.oldMachine();
  const status = readStatus(pid);
  if (!status) throw errors.ended(pid);
  // A child that was forked under an agent has its memory, but none of its threads.
  if (holdsFrida(pid) && status.get("Threads") !== "1") throw errors.hasFrida(pid);
  if (status.get("x86_Thread_features")?.includes("shstk")) throw errors.shadowStack(pid);
  if (!force && hasOwnFilter(status)) throw errors.seccomp(pid);
}

/** Frida hangs where it runs into one of these limits, and does not load twice. */
export function hasRoomForFrida(pid: number): boolean {
  const limits = readSetting(`/proc/${pid}/limits`) ?? "";
  return !/^Max (address space|data size|file size) +\d/m.test(limits) && !holdsFrida(pid);
}
