// Everything in a trace that is not a snapshot is a note.

import { deflateSync, inflateSync } from "node:zlib";
import { Packr } from "msgpackr";
import type { LiveAddress } from "../model/address.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { flatten, type GraphNode, rebuild } from "./graph.js";

/** Why a run ended. `cut` is a trace that ends before its run did. */
export type StopReason =
  "exited" | "exec" | "duration" | "limit" | "interrupted" | "max-size" | "buffer-full" | "seccomp" | "failed" | "cut";

/** The hits of one tracepoint that gave no snapshot. */
export interface Misses {
  /** For want of room in the buffer. */
  readonly lost: number;
  /** Passed over by `every`. */
  readonly skipped: number;
  /** Its condition could not be evaluated. */
  readonly undecided: number;
}

export interface RunNote {
  readonly note: "run";
  readonly pid: number;
  readonly command: readonly string[];
  readonly host: string;
  /** Milliseconds since 1970, at time 0. */
  readonly started: number;
  /** As typed. */
  readonly tracepoints: readonly string[];
}

export type Note =
  | RunNote
  /** Probes are numbered from 0 through the file, and these from `first`. */
  | { readonly note: "probes"; readonly first: number; readonly probes: readonly ProbeDescription[] }
  | {
      readonly note: "positions";
      readonly space: number;
      readonly positions: ReadonlyMap<LiveAddress, readonly SourcePosition[]>;
    }
  /** Totals until `time`, by tracepoint. One follows each loss, which places the loss in time. */
  | { readonly note: "misses"; readonly time: number; readonly misses: readonly Misses[] }
  | {
      readonly note: "end";
      readonly time: number;
      readonly stop: StopReason;
      readonly misses: readonly Misses[];
      /** By tracepoint. */
      readonly frames: readonly number[];
    };

const MAX_NOTE_BYTES = 1 << 30;
const packr = new Packr({ useRecords: false, mapsAsObjects: true, variableMapSize: true, useBigIntExtension: true });

export function encodeNote(note: Note): Buffer {
  return deflateSync(packr.pack(flatten(note)), { level: 1 });
}

export function decodeNote(payload: Buffer): Note {
  const nodes = packr.unpack(inflateSync(payload, { maxOutputLength: MAX_NOTE_BYTES })) as GraphNode[];
  return rebuild(nodes) as Note;
}
