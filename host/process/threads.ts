import type { Threads } from "../system/perf/open.js";
import { listThreads } from "../system/proc.js";
import { descendantsOf } from "./descendants.js";
import { whileHolding } from "./ptrace/thread.js";

/** The threads of running processes, and perhaps of their descendants, for perf events to be opened on. */
export function threadsOf(pids: readonly number[], followsForks: boolean): Threads {
  const processes = (): number[] => [...new Set(followsForks ? [...pids, ...pids.flatMap(descendantsOf)] : pids)];
  const holdRest = <T>(held: readonly number[], action: () => T): T => {
    const next = processes().find((pid) => !held.includes(pid));
    return next === undefined ? action() : whileHolding(next, () => holdRest([...held, next], action));
  };
  return { list: () => processes().flatMap(listThreads), whileHeld: (action) => holdRest([], action) };
}
