// The processes that have a run in them by way of one that it was given: that one, and its descendants.

import { SYSCALL } from "../generated/layout.js";
import type { TracepinError } from "../model/error.js";
import { inRounds, processesRunning, programOf } from "../process/descendants.js";
import { Tracee } from "../process/tracee.js";
import { readMappings } from "../system/maps.js";
import { findThread, hasEnded, listThreads, liveThreadOf, readLink, readSetting, readStatus } from "../system/proc.js";
import type { Installer } from "./install/installer.js";
import { Runtime } from "./install/runtime.js";

const LOOKS_FOR_SURVIVORS = 3;
const FORKING_CALLS = new Set<number>([SYSCALL.vfork, SYSCALL.clone, SYSCALL.clone3]);

export class ProcessTree {
  readonly #programs = new Set<string | undefined>();
  /** Where the runtime's code ends in each process that was entered, and so in all its forks. */
  readonly #runtimeEnds = new Set<bigint>();
  readonly #sharesOurIds: boolean;
  #lastSeenAlive: Tracee | undefined;

  /** `target` numbers the given process among the run's. */
  constructor(
    readonly installer: Installer,
    readonly target: number,
    first: Runtime,
    readonly warn: (warning: string) => void,
  ) {
    this.#sharesOurIds = readLink(first.tracee.pid, "ns/pid") === readLink(process.pid, "ns/pid");
    this.add(first);
  }

  add(runtime: Runtime): void {
    this.#programs.add(programOf(runtime.tracee.pid));
    this.#runtimeEnds.add(runtime.addressOf("runtime_data"));
  }

  get areAlive(): boolean {
    if (this.#lastSeenAlive?.isAlive) return true;
    this.close();
    // One look can miss a process that forks and exits meanwhile, as a daemon does.
    for (let look = 0; look < LOOKS_FOR_SURVIVORS; look++) {
      for (const pid of this.candidates()) if ((this.#lastSeenAlive = this.open(pid)?.tracee)) return true;
    }
    return false;
  }

  /** A thread that waits for its vfork child cannot be stopped. */
  get areForking(): boolean {
    const callOf = (tid: number): number => parseInt(readSetting(`/proc/${tid}/syscall`) ?? "");
    return this.candidates().some((pid) => listThreads(pid).some((tid) => FORKING_CALLS.has(callOf(tid))));
  }

  /** Undefined where the process is not one of them. The caller closes its tracee. */
  open(pid: number, target: number | "any" = this.target): Runtime | undefined {
    let tracee: Tracee | undefined;
    let found: Runtime | undefined;
    try {
      tracee = new Tracee(pid);
      found = Runtime.findIn(tracee).find(
        (runtime) =>
          runtime.run === this.installer.run &&
          (target === "any" || (this.installer.installedIn(runtime)?.target ?? target) === target),
      );
    } catch {
      // It has ended, or is not ours to look at.
    }
    if (!found) tracee?.close();
    return found;
  }

  /** Each is closed when the next is asked for. */
  *all(pids: Iterable<number> = inRounds(() => this.candidates())): Generator<Runtime> {
    for (const pid of pids) {
      const runtime = this.open(pid);
      try {
        if (runtime) yield runtime;
      } finally {
        runtime?.tracee.close();
      }
    }
  }

  /** Whether the process has the run in it, by way of this target or another. */
  isInRun(pid: number): boolean {
    const runtime = this.open(pid, "any");
    runtime?.tracee.close();
    return runtime !== undefined;
  }

  /** What goes wrong with one process does not end the run for the others. */
  async orWarn(pid: number, outcome: string, action: () => Promise<void> | void): Promise<void> {
    try {
      await action();
    } catch (error) {
      const hasGone = hasEnded(readStatus(liveThreadOf(pid))) || (error as TracepinError).kind === "no-process";
      if (!hasGone) this.warn(`process ${pid} ${outcome}: ${(error as Error).message}`);
    }
  }

  close(): void {
    this.#lastSeenAlive?.close();
    this.#lastSeenAlive = undefined;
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
