// The processes that tracepin will not touch, told apart by reading /proc alone.

import { closeSync, openSync, readSync } from "node:fs";
import { readMappings } from "../system/maps.js";
import { hasEnded, isStopped, readCpuFlags, readLink, readStatus, type Status } from "../system/proc.js";
import { errors } from "./errors.js";

const ELF = { classAt: 4, class64: 2, machineAt: 18, x64: 62, headerSize: 20 };
const SECCOMP_STRICT = "1";

export function refuseByState(pid: number): void {
  if (pid === process.pid) throw errors.ownProcess();
  const status = readStatus(pid);
  if (!status || hasEnded(status)) {
    throw Number(status?.get("Threads")) > 1 ? errors.noMainThread(pid) : errors.ended(pid);
  }
  if (!status.has("VmSize")) throw errors.kernelThread(pid);
  if (isStopped(status)) throw errors.stopped(pid);
  const tracer = status.get("TracerPid") ?? "0";
  if (tracer !== "0") throw errors.debugged(pid, tracer);
}

export function refuseOtherMachines(pid: number): void {
  const header = Buffer.alloc(ELF.headerSize);
  const descriptor = openSync(`/proc/${pid}/exe`, "r");
  readSync(descriptor, header);
  closeSync(descriptor);
  if (header[ELF.classAt] !== ELF.class64 || header.readUInt16LE(ELF.machineAt) !== ELF.x64) {
    throw errors.notX64(readLink(pid, "exe") ?? `process ${pid}`);
  }
}

/** A filter that we share, as a container's, is one under which tracing is known to work. */
function hasOwnFilter(status: Status): boolean {
  const filters = (of: Status | undefined): number => Number(of?.get("Seccomp_filters") ?? 0);
  return status.get("Seccomp") === SECCOMP_STRICT || filters(status) > filters(readStatus(process.pid));
}

export function holdsFrida(pid: number): boolean {
  return readMappings(pid).some(({ path }) => /frida-(agent|gadget)[^/]*$/.test(path));
}

export function refuseByRisk(pid: number, force: boolean): void {
  // The kernel lists this flag only where it lets programs use it.
  if (!readCpuFlags().has("fsgsbase")) throw errors.oldMachine();
  const status = readStatus(pid);
  if (!status) throw errors.ended(pid);
  if (holdsFrida(pid)) throw errors.hasFrida(pid);
  if (status.get("x86_Thread_features")?.includes("shstk")) throw errors.shadowStack(pid);
  if (!force && hasOwnFilter(status)) throw errors.seccomp(pid);
}
