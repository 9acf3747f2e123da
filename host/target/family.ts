// Finds the processes that a run has reached, or should.

import { GATE } from "../generated/layout.js";
import { readMappings } from "../system/maps.js";
import { findThread, hasEnded, innerIdOf, listProcesses, liveThreadOf, readLink, readStatus } from "../system/proc.js";
import type { Runtime } from "./runtime.js";

/** Children may fork while others are being dealt with. */
const MOST_ROUNDS = 10;

export const programOf = (pid: number): string | undefined =>
  readLink(liveThreadOf(pid), "exe")?.replace(/ \(deleted\)$/, "");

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

/** A vfork child has its parent's memory, and is about to exec. */
export function borrowsMemory(runtime: Runtime): boolean {
  const owner = runtime.read("gate", GATE.size).readInt32LE(GATE.pid);
  return owner !== 0 && owner !== innerIdOf(runtime.tracee.pid);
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

export class Family {
  readonly #programs = new Set<string | undefined>();
  readonly #runtimeEnds = new Set<bigint>();
  readonly #sharesOurIds: boolean;

  constructor(root: number) {
    this.#sharesOurIds = readLink(root, "ns/pid") === readLink(process.pid, "ns/pid");
  }

  /** `codeEnd` is where the runtime's code ends in that process, and so in all its forks. */
  add(pid: number, codeEnd: bigint): void {
    this.#programs.add(programOf(pid));
    this.#runtimeEnds.add(codeEnd);
  }

  /** Those that may have the run in them. A daemon is nobody's descendant, so they are known by their memory. */
  candidates(): number[] {
    return processesRunning(this.#programs).filter((pid) => this.#hasRuntime(pid));
  }

  /** Our ids for the threads that may be the one that knows itself as `innerTid`. */
  threadsKnownAs(innerTid: number): { pid: number; tid: number }[] {
    if (!this.#sharesOurIds) {
      return this.candidates().flatMap((pid) => [findThread(pid, innerTid) ?? []].flat().map((tid) => ({ pid, tid })));
    }
    const pid = Number(readStatus(innerTid)?.get("Tgid"));
    return pid && this.#hasRuntime(pid) ? [{ pid, tid: innerTid }] : [];
  }

  #hasRuntime(pid: number): boolean {
    try {
      return readMappings(liveThreadOf(pid)).some(({ end, executable }) => executable && this.#runtimeEnds.has(end));
    } catch {
      return false;
    }
  }
}
