// Everything in a trace that is not a snapshot is a note. schema.ts says how notes are stored.

import type { LiveAddress } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";

/**
 * Why a run ended. `cut` is a trace that ends before its run did, and `running` one that was saved while it went on.
 * `killed` is a circular trace that was finished after its host had died.
 */
// prettier-ignore
export type StopReason =
  | "exited" | "exec" | "duration" | "limit" | "interrupted" | "max-size" | "buffer-full" | "seccomp" | "failed" | "cut"
  | "running" | "killed";

/** The hits of one tracepoint that gave no snapshot. */
export interface Misses {
  /** For want of room in the buffer, or by an agent script. */
  readonly lost: number;
  /** Those of `lost` that had left the buffer, and that an agent script did not take. */
  readonly unhandled?: number;
  /** Passed over by `every`, or left out by `--within`. */
  readonly skipped: number;
  /** Its condition could not be evaluated. */
  readonly undecided: number;
  /** Newer ones took their place, under `--circular`. */
  readonly overwritten?: number;
  /** Let through without being examined, for `--max-overhead`. Where there is no condition, `skipped` counts them too. */
  readonly unsampled?: number;
  /** Sites that `--max-overhead` took out. Their later hits are not counted. */
  readonly withdrawn?: number;
}

export interface TracedProcess {
  readonly pid: number;
  readonly command: readonly string[];
}

export interface RunNote extends TracedProcess {
  readonly note: "run";
  /** The processes that the run was given besides the first. */
  readonly others?: readonly TracedProcess[];
  readonly host: string;
  /** Milliseconds since 1970, at time 0. */
  readonly started: number;
  /** As typed. */
  readonly tracepoints: readonly string[];
  /** The first values of the state variables that were given one. */
  readonly variables?: ReadonlyMap<string, bigint>;
}

export interface EndNote {
  readonly note: "end";
  readonly time: number;
  readonly stop: StopReason;
  readonly misses: readonly Misses[];
  /** By tracepoint. */
  readonly frames: readonly number[];
  /** How many of the frames are steps of `while-stepping`, which are no hits. */
  readonly steps: readonly number[];
  /** The last value of every state variable. */
  readonly variables?: ReadonlyMap<string, bigint> | undefined;
}

/** The frames that are hits, of the tracepoint with that index. */
export const hitsIn = ({ frames, steps }: EndNote, index: number): number => (frames[index] ?? 0) - (steps[index] ?? 0);

export interface ProcessorTime {
  readonly total: number;
  readonly unsampled: number;
}

/** Of a source file as the run found it. */
export interface SourceChecksum {
  readonly md5: string;
  /** False where it had been edited since the build. */
  readonly isCompiled: boolean;
}

export type Note =
  | RunNote
  /** A tracepoint is added, with the next number, or is enabled, disabled or deleted. */
  | {
      readonly note: "tracepoint";
      readonly time: number;
      readonly number: number;
      readonly text: string;
      readonly isEnabled: boolean;
      readonly isDeleted?: boolean | undefined;
    }
  /** Probes are numbered from 0 through the file, and these from `first`. */
  | { readonly note: "probes"; readonly first: number; readonly probes: readonly ProbeDescription[] }
  | {
      readonly note: "positions";
      readonly space: number;
      readonly positions: ReadonlyMap<LiveAddress, readonly SourcePosition[]>;
    }
  /** New source positions for addresses, in snapshots from `since` on: another library has been loaded there. */
  | {
      readonly note: "renamed";
      readonly space: number;
      readonly since: number;
      readonly positions: ReadonlyMap<LiveAddress, readonly SourcePosition[]>;
    }
  /** For pointers to code, from `since` until a note of the space has a later one: another library has been loaded. */
  | {
      readonly note: "symbols";
      readonly space: number;
      readonly since: number;
      readonly symbols: ReadonlyMap<LiveAddress, string>;
    }
  /** Totals until `time`, by tracepoint. One follows each loss, which came after `since`. */
  | { readonly note: "misses"; readonly since: number; readonly time: number; readonly misses: readonly Misses[] }
  /** The numbers of probes whose sites `--max-overhead` has just taken out. */
  | { readonly note: "withdrawn"; readonly time: number; readonly probes: readonly number[] }
  /** The text of source files, by their recorded paths. */
  | { readonly note: "sources"; readonly files: ReadonlyMap<string, string> }
  /** By their recorded paths, the source files for which the compiler gave no checksum. */
  | { readonly note: "checksums"; readonly files: ReadonlyMap<string, SourceChecksum> }
  /** By thread id. Only a profile has them. */
  | { readonly note: "threads"; readonly names: ReadonlyMap<number, string> }
  /** Of a profile by time: the nanoseconds on a processor, and how many of them no sample stands for. */
  | ({ readonly note: "processorTime" } & ProcessorTime)
  | EndNote;

/** How long a snapshot, or word of a loss, may wait in the host before it is written. */
export const FLUSH_NS = 50e6;
