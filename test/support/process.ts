import { closeSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { compile } from "./compile.js";
import { Started } from "./tracepin.js";

export function startProgram(source: string, ...args: (string | number)[]) {
  return new Started([compile(source), ...args.map(String)]).printed("ready");
}

export function statusOf(pid: number, key: string) {
  return new RegExp(`^${key}:\\s*(.*)$`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1];
}

/** The number of the system call in which a thread is blocked. */
export function blockedIn(tid: number) {
  return parseInt(readFileSync(`/proc/${tid}/syscall`, "utf8"));
}

export const SYSTEM_CALLS = { read: 0, clock_nanosleep: 230, epoll_wait: 232 };

/** The files whose code in this process differs from what is on disk. */
export function changedCode(pid: number) {
  const memory = openSync(`/proc/${pid}/mem`, "r");
  const lines = readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(
    /^(\w+)-(\w+) r.xp (\w+) \S+ \d+ +(\/(?!memfd).*)$/gm,
  );
  const changed = [...lines].filter(([, start, end, offset, path]) => {
    const from = parseInt(offset, 16);
    const onDisk = readFileSync(path).subarray(from, from + parseInt(end, 16) - parseInt(start, 16));
    const live = Buffer.alloc(onDisk.length);
    readSync(memory, live, 0, live.length, BigInt(`0x${start}`));
    return !live.equals(onDisk);
  });
  closeSync(memory);
  return changed.map((line) => line[4]);
}

/** What a run must leave as it found it. */
export function stateOf(pid: number) {
  const maps = readFileSync(`/proc/${pid}/maps`, "utf8");
  return {
    changedCode: changedCode(pid),
    threads: statusOf(pid, "Threads"),
    tracer: statusOf(pid, "TracerPid"),
    ignored: statusOf(pid, "SigIgn"),
    // The high half has glibc's own handler for set-id calls, which comes with any process's second thread.
    caught: statusOf(pid, "SigCgt").slice(8),
    guests: maps.match(/memfd:\S+/g),
  };
}

/** A run with traps that is killed leaves its SIGTRAP handler, for any thread whose signal is still on its way. */
export function stateBesidesTraps(pid: number) {
  const SIGTRAP_BIT = 1 << 4;
  const state = stateOf(pid);
  return { ...state, caught: parseInt(state.caught, 16) & ~SIGTRAP_BIT };
}

/** How much a process holds of each thing that a run could leak. */
export function holdingsOf(pid: number) {
  const kilobytes = (key: string) => parseInt(statusOf(pid, key));
  return {
    residentKb: kilobytes("RssAnon") + kilobytes("RssShmem"),
    addressSpaceKb: kilobytes("VmSize"),
    mappings: readFileSync(`/proc/${pid}/maps`, "utf8").trimEnd().split("\n").length,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
}

/** Gives undefined where the process or thread has ended meanwhile. */
export function unlessGone<T>(action: () => T) {
  try {
    return action();
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code!)) throw error;
  }
}

export function childrenOf(pid: number) {
  const threads = unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  return threads
    .flatMap((tid) => unlessGone(() => readFileSync(`/proc/${pid}/task/${tid}/children`, "utf8").match(/\d+/g)) ?? [])
    .map(Number);
}

export function descendantsOf(pid: number): number[] {
  return childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);
}

/** Stops them all first, so that none sees another die. */
export function killDescendants(pid: number) {
  const stopped = new Set<number>();
  for (let fresh; (fresh = descendantsOf(pid).filter((each) => !stopped.has(each))).length > 0;) {
    for (const each of fresh) {
      unlessGone(() => process.kill(each, "SIGSTOP"));
      stopped.add(each);
    }
  }
  for (const each of [...stopped].reverse()) unlessGone(() => process.kill(each, "SIGKILL"));
}
