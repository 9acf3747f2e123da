import { threadsOf } from "../../process/threads.js";
import { explainRefusal } from "../../system/perf/open.js";
import { openOnEach, openOnEveryThread, type ThreadEvents } from "../../system/perf/threads.js";
import { readStatus } from "../../system/proc.js";
import type { StopReason } from "../../trace/notes.js";
import { errors } from "../../tracer/errors.js";
import type { LaunchOptions } from "../../tracer/options.js";
import type { Reading } from "./counts.js";
import type { Measure } from "./measures.js";

/** Running processes, or a program to start. */
type CountedTarget = { readonly pids: readonly number[] } | { readonly command: readonly (string | Buffer)[] };

export interface CountRequest {
  readonly target: CountedTarget;
  readonly measures: readonly Measure[];
  readonly options: Omit<LaunchOptions, "tracepoints">;
  /** `show` is given the counts so far at the end of each `length` nanoseconds. */
  readonly interval?: { readonly length: number; show(reading: Reading): void } | undefined;
}

export interface Outcome {
  readonly reading: Reading;
  readonly stop: StopReason;
}

/** A run of `stat` that has begun. */
export interface Counting {
  /** The first of `pids`. */
  readonly pid: number;
  readonly pids: readonly number[];
  /** More may be added until it has finished. */
  readonly warnings: readonly string[];
  readonly finished: Promise<Outcome>;
  stop(): Promise<Outcome>;
  /** Of a launched program. It waits for the run, and then for the program. */
  readonly exitStatus?: (() => Promise<number>) | undefined;
}

// The threads that a run's events are opened on.

/** Calls `open` for each thread. After a failure nothing is open. */
export type OpenOnThreads = (open: (thread: ThreadEvents) => void) => ThreadEvents[];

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
