// What /proc says of processes and threads.

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { once } from "../model/memo.js";
import { hasCode, unlessFailed } from "./errno.js";

/** Undefined where the process or thread has gone. */
function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH")) return undefined;
    throw error;
  }
}

export interface Status {
  get(name: string): string | undefined;
  has(name: string): boolean;
}

export function readStatusText(tid: number): string | undefined {
  return unlessGone(() => readFileSync(`/proc/${tid}/status`, "utf8"));
}

export function readStatus(tid: number): Status | undefined {
  return statusIn(readStatusText(tid));
}

export function statusIn(text: string | undefined): Status | undefined {
  if (!text) return undefined;
  // The kernel escapes a newline in a thread's name.
  const lines = `\n${text}`;
  const get = (name: string): string | undefined => {
    const start = lines.indexOf(`\n${name}:`);
    return start < 0 ? undefined : lines.slice(start + `\n${name}:\t`.length, lines.indexOf("\n", start + 1));
  };
  return { get, has: (name) => get(name) !== undefined };
}

export function hasEnded(status: Status | undefined): boolean {
  return !status || /^[ZX]/.test(status.get("State") ?? "");
}

export function isStopped(status: Status | undefined): boolean {
  return status?.get("State")?.startsWith("T") ?? false;
}

export function readCommand(pid: number): string[] {
  const text = unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "";
  return text === "" ? [] : text.replace(/\0+$/, "").split("\0");
}

/** Undefined too where it is not ours to see. */
export function readLink(pid: number, name: "exe" | "root" | `fd/${number}` | `ns/${string}`): string | undefined {
  return unlessFailed(() => readlinkSync(`/proc/${pid}/${name}`));
}

/** In bytes or as a count, and Infinity where there is no limit. */
interface Limit {
  readonly soft: number;
  readonly hard: number;
}

type LimitName =
  "locked memory" | "address space" | "data size" | "file size" | "open files" | "processes" | "stack size";

export function readLimit(pid: number | "self", name: LimitName): Limit | undefined {
  const found = new RegExp(`^Max ${name} +(\\w+) +(\\w+)`, "m").exec(readSetting(`/proc/${pid}/limits`) ?? "");
  const parse = (text: string): number => (text === "unlimited" ? Infinity : Number(text));
  return found ? { soft: parse(found[1]!), hard: parse(found[2]!) } : undefined;
}

export function listProcesses(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

export function listThreads(pid: number): number[] {
  return unlessGone(() => readdirSync(`/proc/${pid}/task`).map(Number)) ?? [];
}

/** Once its main thread has ended, /proc shows a process's memory only under the others. */
export function liveThreadOf(pid: number): number {
  return hasEnded(readStatus(pid)) ? (listThreads(pid).find((tid) => tid !== pid) ?? pid) : pid;
}

/** The id by which a thread knows itself, in its own pid namespace. */
export function innerIdOf(tid: number): number {
  return Number(readStatus(tid)?.get("NSpid")?.split("\t").at(-1));
}

/** Our id for the thread that the process knows as `innerTid`. They differ across pid namespaces. */
export function findThread(pid: number, innerTid: number): number | undefined {
  const threads = listThreads(pid).reverse();
  const likeliestFirst = threads.includes(innerTid) ? [innerTid, ...threads] : threads;
  return likeliestFirst.find((tid) => innerIdOf(tid) === innerTid);
}

export const readCpuFlags = once(
  (): ReadonlySet<string> => new Set(/^flags\s*:(.*)$/m.exec(readFileSync("/proc/cpuinfo", "utf8"))?.[1]?.split(" ")),
);

/** A setting under /proc/sys or /sys, or undefined where this kernel has none. */
export function readSetting(path: string): string | undefined {
  return unlessGone(() => readFileSync(path, "utf8").trim());
}

export function readPtraceScope(): number {
  return Number(readSetting("/proc/sys/kernel/yama/ptrace_scope") ?? 0);
}

const CAPABILITIES = { IPC_LOCK: 14n, SYS_PTRACE: 19n, SYS_RESOURCE: 24n };

export function hasCapability(pid: number, name: keyof typeof CAPABILITIES): boolean {
  return ((BigInt(`0x${readStatus(pid)?.get("CapEff") ?? 0}`) >> CAPABILITIES[name]) & 1n) === 1n;
}
