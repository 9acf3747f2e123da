// Keeps the host out of the traced program's way, where there are too few processors for both.

import { libc } from "./libc.js";
import { listThreads } from "./proc.js";

const SCHED_OTHER = 0;
const SCHED_BATCH = 3;
const getScheduler = libc.func("int sched_getscheduler(int tid)");
const setScheduler = libc.func("int sched_setscheduler(int tid, int policy, int *priority)");

/** The threads that write files and collect garbage will wait for a processor, and preempt no running thread. */
export function makeHelpersPatient(): void {
  for (const tid of listThreads(process.pid)) {
    if (tid !== process.pid && getScheduler(tid) === SCHED_OTHER) setScheduler(tid, SCHED_BATCH, [0]);
  }
}
