import type { PatchMethod } from "../model/frame.js";
import type { StopReason } from "./notes.js";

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
}

export interface TracepointInfo {
  readonly number: number;
  /** As typed. */
  readonly spec: string;
  /** The hits that passed the condition: the frames, the lost, and those that `every` passed over. */
  readonly hits: number;
  readonly frames: number;
  readonly lost: number;
  /** Times that the condition could not be evaluated, as through a bad pointer. They are not hits. */
  readonly undecided: number;
  readonly sites: readonly SiteInfo[];
}

/** What `tracepin info --json` prints. */
export interface TraceInfo {
  readonly frames: number;
  readonly lost: number;
  readonly stop: StopReason;
  readonly pid: number;
  readonly command: readonly string[];
  readonly host: string;
  /** The wall-clock time at which the run began, in ISO 8601. */
  readonly started: string;
  /** In nanoseconds. */
  readonly duration: number;
  readonly tracepoints: readonly TracepointInfo[];
}
