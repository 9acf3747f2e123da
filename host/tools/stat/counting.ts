import type { StopReason } from "../../trace/notes.js";
import type { LaunchOptions } from "../../tracer/options.js";
import type { Reading } from "./counts.js";
import type { Measure } from "./measures.js";

/** Running processes, or a program to start. */
export type CountedTarget = { readonly pids: readonly number[] } | { readonly command: readonly (string | Buffer)[] };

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
