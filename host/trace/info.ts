import type { PatchMethod } from "../model/raw-snapshot.js";
import type { StopReason, TracedProcess } from "./notes.js";

/** One address at which a tracepoint was placed. */
export interface SiteInfo {
  readonly address: string;
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  readonly module: string;
  readonly method: PatchMethod;
  /** Why this method, in words. */
  readonly reason: string;
  /** Where `--max-overhead` took it out: when, in nanoseconds from the start of the run. */
  readonly withdrawnAt?: number;
}

export interface TracepointInfo {
  readonly number: number;
  /** As typed. */
  readonly spec: string;
  /** At the end of the run. */
  readonly enabled: boolean;
  /** Only where it was deleted during the run. */
  readonly deleted?: true;
  /** The hits that passed the condition, whether or not their snapshots are in the trace. A step is a frame, but no hit. */
  readonly hits: number;
  readonly frames: number;
  readonly lost: number;
  /** Those of `lost` that an agent script did not take. Absent where there is none. */
  readonly unhandled?: number;
  /** Hits whose place newer ones took, under `--circular`. */
  readonly overwritten: number;
  /** Times that the condition could not be evaluated, as through a bad pointer. They are not hits. */
  readonly undecided: number;
  /** Times that `--max-overhead` let a thread by unexamined. They are among `hits` if there is no condition. */
  readonly unsampled: number;
  /** Sites that `--max-overhead` took out, since even that cost too much. A function's returns count as one. */
  readonly withdrawn: number;
  readonly sites: readonly SiteInfo[];
}

/** The values are decimal text, since they have 64 bits. */
export interface StateVariableInfo {
  /** Without its `$`. */
  readonly name: string;
  readonly initial: string;
  /** At the end. Null where the trace is cut. */
  readonly value: string | null;
}

/** What `tracepin info --json` prints. */
export interface TraceInfo {
  readonly frames: number;
  readonly lost: number;
  readonly overwritten: number;
  readonly stop: StopReason;
  /** Of the first of `processes`. */
  readonly pid: number;
  readonly command: readonly string[];
  /** The processes that the run was given, without their descendants. */
  readonly processes: readonly TracedProcess[];
  readonly host: string;
  /** The wall-clock time at which the run began, in ISO 8601. */
  readonly started: string;
  /** In nanoseconds. */
  readonly duration: number;
  readonly tracepoints: readonly TracepointInfo[];
  readonly variables: readonly StateVariableInfo[];
  /** What is cut or damaged in the file, in words. Empty for a whole trace. */
  readonly damage: readonly string[];
}
