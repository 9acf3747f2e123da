// Taking out a run whose host has died. The guardian has it done at once, by clean-up.ts. If that was killed too, the next
// run on the process does it.

import { fstatSync } from "node:fs";
import { GUARDIAN } from "../generated/layout.js";
import { inRounds, processesRunning, programOf } from "../process/descendants.js";
import { keepFiles, setCleanUpCommand } from "../process/ptrace/guardian.js";
import { judgeFilters } from "../process/refusals.js";
import { Tracee } from "../process/tracee.js";
import { BUILT_FILES } from "../system/built-files.js";
import { errors } from "./errors.js";
import { Runtime } from "./install/runtime.js";

const PATIENCE_MS = 8000;

/** For each run by its number, the files of the programs that it has been put into. */
const underWay = new Map<bigint, Set<string>>();

/** Writes out a result that only memory held when the host died. */
export interface Rescue {
  /** The path of a module. Its function `rescue` is given the descriptors, in the same order. */
  readonly module: string;
  readonly descriptors: readonly number[];
}

const rescues = new Set<Rescue>();

/** The clean-up command knows a file by its inode. */
export const inodeOf = (descriptor: number): string => {
  const { dev, ino } = fstatSync(descriptor, { bigint: true });
  return `${dev}:${ino}`;
};

function tellGuardian(): void {
  const words = [...underWay].flatMap(([run, programs]) => [...programs].flatMap((program) => [String(run), program]));
  for (const { module, descriptors } of rescues) words.push(module, descriptors.map(inodeOf).join());
  setCleanUpCommand(words.length > 0 ? [process.execPath, BUILT_FILES.cleanUp, ...words] : []);
}

/** Before a run first changes a process. */
export function ensureCleanUp(run: bigint, pid: number): void {
  const [programs, program] = [underWay.get(run) ?? new Set<string>(), programOf(pid)];
  if (program === undefined || programs.has(program)) return;
  underWay.set(run, programs.add(program));
  tellGuardian();
}

/** Once a run has left all its processes. */
export function cancelCleanUp(run: bigint): void {
  if (underWay.delete(run)) tellGuardian();
}

/** Gives the function that cancels it, which must be called before the descriptors are closed. */
export function ensureRescue(rescue: Rescue): () => void {
  const keepAll = (): void => keepFiles([...rescues].flatMap(({ descriptors }) => descriptors));
  rescues.add(rescue);
  keepAll();
  tellGuardian();
  return () => {
    if (!rescues.delete(rescue)) return;
    tellGuardian();
    keepAll();
  };
}

const isTraced = (tracee: Tracee): boolean => Runtime.findIn(tracee).some(({ hasLiveHost }) => hasLiveHost);

/** Keeps other runs out of the process. Another may be following it, without holding its lock. */
export function claim(tracee: Tracee, locks: boolean): void {
  if (isTraced(tracee) || (locks && !tracee.lock(() => isTraced(tracee)))) throw errors.alreadyTraced(tracee.pid);
}

/** Says whether all of it is out. */
function takeOut(runtime: Runtime): boolean {
  if (runtime.isParents) return false;
  // The process may have confined itself since the patches were undone.
  judgeFilters(runtime.tracee, true);
  const removal = runtime.disarm();
  runtime.unload(removal);
  return removal !== GUARDIAN.REMOVAL_OCCUPIED;
}

function takeOutOf(pid: number, run: bigint): boolean {
  let tracee: Tracee | undefined;
  try {
    const opened = (tracee = new Tracee(pid));
    const found = (): Runtime[] => Runtime.findIn(opened).filter((runtime) => runtime.run === run);
    return found().length === 0 || (opened.lock(() => found().length === 0) && found().every(takeOut));
  } catch {
    // It has ended or is not ours to look at, or a debugger holds it.
    return tracee === undefined || !tracee.isAlive;
  } finally {
    tracee?.close();
  }
}

/** From every process of those programs, forks included. Says whether that is done. */
export function takeOutEverywhere(run: bigint, programs: ReadonlySet<string>, except?: number): boolean {
  const pids = inRounds(() => processesRunning(programs).filter((pid) => pid !== except));
  return Array.from(pids, (pid) => takeOutOf(pid, run)).every(Boolean);
}

/** From a process that has been claimed. A new guard would take an old one for the program's handler, so none may stay. */
export async function clearLeftovers(tracee: Tracee): Promise<void> {
  for (const runtime of Runtime.findIn(tracee)) {
    // Without the buffer it is a fork that was not followed, and its run may still be going on in the others.
    const { run, hasBuffer } = runtime;
    takeOut(runtime);
    if (runtime.keepsGuard) await runtime.unloadWhenVacant(GUARDIAN.REMOVAL_OCCUPIED, PATIENCE_MS);
    if (runtime.keepsGuard && runtime.run !== 0n) throw errors.earlierRunStays(tracee.pid);
    if (hasBuffer) takeOutEverywhere(run, new Set([programOf(tracee.pid) ?? []].flat()), tracee.pid);
  }
}
