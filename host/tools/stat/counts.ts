// Counts as they are read, and the arithmetic that makes them fit to show.

import { threadsOf } from "../../process/threads.js";
import {
  type EventCount,
  explainRefusal,
  openOnEach,
  openOnEveryThread,
  type OpenOnThreads,
} from "../../system/perf/open.js";
import { readStatus } from "../../system/proc.js";
import type { StopReason } from "../../trace/notes.js";
import type { LaunchOptions } from "../../tracer/options.js";
import { errors } from "./errors.js";
import type { Measure } from "./measures.js";

export interface Count extends EventCount {
  /** Of an estimate: how many samples it is made from. */
  readonly samples?: number | undefined;
}

/** What has been counted since the start. Times are nanoseconds. */
export interface Readout {
  readonly elapsed: number;
  /** One for each measure; undefined where it is not supported. */
  readonly counts: readonly (Count | undefined)[];
  /** Where only a region counts: how often threads have been through it, and for how long. */
  readonly region?: { readonly passes: number; readonly time: number } | undefined;
}

/** The count scaled up for multiplexing. Undefined where the event never had a counter. */
export function scaled({ raw, enabled, running }: Count): number | undefined {
  if (running >= enabled) return raw;
  return running === 0 ? undefined : Math.round((raw * enabled) / running);
}

function countBetween(before: Count, after: Count): Count {
  return {
    // A call that was under way is taken back if it turns out to have been left unseen.
    raw: Math.max(0, after.raw - before.raw),
    enabled: after.enabled - before.enabled,
    running: after.running - before.running,
    samples: after.samples && Math.max(0, after.samples - before.samples!),
    lost: after.lost && after.lost - before.lost!,
  };
}

export function between(before: Readout, after: Readout): Readout {
  return {
    elapsed: after.elapsed - before.elapsed,
    counts: after.counts.map((count, index) => count && countBetween(before.counts[index]!, count)),
    region: after.region && {
      passes: after.region.passes - before.region!.passes,
      time: Math.max(0, after.region.time - before.region!.time),
    },
  };
}

/** Running processes, or a program to start. */
type CountedTarget = { readonly pids: readonly number[] } | { readonly command: readonly (string | Buffer)[] };

export interface CountRequest {
  readonly target: CountedTarget;
  readonly measures: readonly Measure[];
  readonly options: Omit<LaunchOptions, "tracepoints">;
  /** `show` is given the counts so far at the end of each `length` nanoseconds. */
  readonly interval?: { readonly length: number; show(reading: Readout): void } | undefined;
}

export interface Counted {
  readonly reading: Readout;
  readonly stop: StopReason;
}

/** A run of `stat` that has begun. */
export interface Counting {
  /** The first of `pids`. */
  readonly pid: number;
  readonly pids: readonly number[];
  /** More may be added until it has finished. */
  readonly warnings: readonly string[];
  readonly finished: Promise<Counted>;
  stop(): Promise<Counted>;
  /** Of a launched program. It waits for the run, and then for the program. */
  readonly exitStatus?: (() => Promise<number>) | undefined;
}

/** A refusal names the process of the thread that it was for. */
function explaining(openOnThreads: OpenOnThreads): OpenOnThreads {
  return (open) => {
    let latest = 0;
    try {
      return openOnThreads((thread) => ((latest = thread.tid), open(thread)));
    } catch (error) {
      throw explainRefusal(error, Number(readStatus(latest)?.get("Tgid") ?? latest));
    }
  };
}

export function onProcesses(pids: readonly number[], followsForks: boolean): OpenOnThreads {
  return explaining((open) => {
    const threads = openOnEveryThread(threadsOf(pids, followsForks), open);
    if (threads.length === 0) throw errors.ended(pids[0]!);
    return threads;
  });
}

export function onHeldProgram(pid: number): OpenOnThreads {
  return explaining((open) => openOnEach([pid], open));
}
