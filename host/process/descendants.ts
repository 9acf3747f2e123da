// Finds processes by their program or their ancestor.

import { statSync } from "node:fs";
import { hasEnded, listProcesses, liveThreadOf, readLink, readStatus } from "../system/proc.js";

/** Children may fork while others are being dealt with. */
const MOST_ROUNDS = 10;

/** Names the process's file, whatever becomes of its path. */
export function programOf(pid: number): string | undefined {
  const tid = liveThreadOf(pid);
  const file = readLink(tid, "exe") && statSync(`/proc/${tid}/exe`, { bigint: true, throwIfNoEntry: false });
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
