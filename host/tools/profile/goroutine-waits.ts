// A goroutine that waits is parked by Go's scheduler, and its thread runs another or idles. The kernel sees only the idling,
// so the goroutine's own wait takes a tracepoint.

import { eachChunk } from "../../analysis/columns.js";
import { namedStackOf, type StackFrame } from "../../analysis/stack-frames.js";
import { StackCache } from "../../trace/stack-cache.js";
import { cached } from "../../model/memo.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { slotOf } from "../../trace/unpack.js";
import type { StackSum } from "./samples.js";

export const PARKING_TRACEPOINT = "runtime.gopark%return collect $duration, $stack";

const RUNTIME = /^(runtime\.|internal\/)/;
/** Where a thread sleeps for want of a goroutine to run, and the threads that never run one. */
const IDLING = /^runtime\.(findRunnable|findrunnable|stopm|stoplockedm|sysmon|templateThread)$/;

const isOwn = (frame: StackFrame): boolean => !RUNTIME.test(frame.function);

export const isIdleScheduler = ({ frames }: StackSum): boolean => frames.some((frame) => IDLING.test(frame.function));

export const recordsParking = ({ catalogue }: TraceFile): boolean =>
  catalogue.run.tracepoints.includes(PARKING_TRACEPOINT);

/** By process and stack, whichever goroutines and threads. Those of the runtime's own goroutines are left out. */
export function sumParkings(file: TraceFile): StackSum[] {
  const tracepoint = file.catalogue.run.tracepoints.indexOf(PARKING_TRACEPOINT) + 1;
  const durations = file.probes.map((probe, index) =>
    probe.tracepoint === tracepoint ? slotOf(file, index, probe.collection.metadata?.duration) : undefined,
  );
  const stacks = new StackCache((snapshot) => ({ ...namedStackOf(snapshot), byProcess: new Map<number, StackSum>() }));
  const sums: StackSum[] = [];
  for (const columns of tracepoint > 0 ? eachChunk(file) : []) {
    for (let row = 0; row < columns.count; row++) {
      // A wait that began before the run has no duration.
      const duration = columns.number(row, durations[columns.probe[row]!]);
      if (Number.isNaN(duration)) continue;
      const { frames, isCut, byProcess } = stacks.get(columns, row);
      const pid = columns.pid[row]!;
      const sum = cached(byProcess, pid, () => {
        const made = {
          frames,
          isCut,
          hasStack: true,
          pid,
          tid: pid,
          isPreempted: false,
          isParked: true,
          count: 0,
          weight: 0,
        };
        if (frames.some(isOwn)) sums.push(made);
        return made;
      });
      sum.count++;
      sum.weight += duration;
    }
  }
  return sums;
}
