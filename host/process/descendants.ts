// Finds processes by their program or their ancestor.

import { type BigIntStats, statSync } from "node:fs";
import { unlessFailed } from "../system/errno.js";
import { hasEnded, listProcesses, liveThreadOf, readStatus } from "../system/proc.js";

/** Children may fork while others are being dealt with. */
const MOST_ROUNDS = 10;
/** A `task` directory has two links, and one for each thread. */
const LINKS_OF_ONE_TASK = 3;

/** Names the process's file, whatever becomes of its path. */
export function programOf(pid: number): string | undefined {
  const fileOf = (tid: number): BigIntStats | undefined =>
    unlessFailed(() => statSync(`/proc/${tid}/exe`, { bigint: true, throwIfNoEntry: false }));
  // This is asked of every process, and most that have no file are the kernel's, with one thread.
  const hasThreads = (): boolean =>
    (statSync(`/proc/${pid}/task`, { throwIfNoEntry: false })?.nlink ?? 0) > LINKS_OF_ONE_TASK;
  const file = fileOf(pid) ?? (unlessFailed(hasThreads) ? fileOf(liveThreadOf(pid)) : undefined);
  return file ? `${file.dev}:${file.ino}` : undefined;
}

/** Gives each process once, and looks again until the list has no new one. */
export function* inRounds(list: () => readonly number[]): Generator<number> {
  const seen = new Set<number>();
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const fresh = list().filter((pid) => !seen.has(pid));
    if (fresh.length === 0) return;
    for (const pid of fresh) seen.add(pid);
    yield* fresh;
  }
}

export function processesRunning(programs: ReadonlySet<string | undefined>): number[] {
  return listProcesses().filter((pid) => {
    const program = pid === process.pid ? undefined : programOf(pid);
    return program !== undefined && programs.has(program);
  });
}

/** Parents before their children. This process and its own are left out. */
export function descendantsOf(pid: number): number[] {
  const parents = listProcesses().map((other) => [other, Number(readStatus(other)?.get("PPid"))] as const);
  const found = [pid];
  for (const parent of found) {
    for (const [other, itsParent] of parents) if (itsParent === parent && other !== process.pid) found.push(other);
  }
  return found.slice(1).filter((other) => !hasEnded(readStatus(other)));
}
