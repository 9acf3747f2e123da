import { readFileSync } from "node:fs";

/** Of a process that is still running. */
export function peakMegabytesOf(pid: number): number {
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
}
