// Everything in a trace that is not a snapshot is a note.

import { deflateSync, inflateSync } from "node:zlib";
import { Packr } from "msgpackr";
import type { LiveAddress } from "../model/address.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { flatten, type GraphNode, rebuild } from "./graph.js";

/** Why a run ended. `cut` is a trace that ends before its run did, and `running` one that was saved while it went on. */
// prettier-ignore
export type StopReason =
  | "exited" | "exec" | "duration" | "limit" | "interrupted" | "max-size" | "buffer-full" | "seccomp" | "failed" | "cut"
  | "running";

/** The hits of one tracepoint that gave no snapshot. */
export interface Misses {
  /** For want of room in the buffer. */
  readonly lost: number;
  /** Passed over by `every`, or left out by `--within`. */
  readonly skipped: number;
  /** Its condition could not be evaluated. */
  readonly undecided: number;
  /** Newer ones took their place, under `--circular`. */
  readonly overwritten?: number;
  /** Let by unexamined, for `--max-overhead`. Where there is no condition, `skipped` counts them too. */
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
  /** Those that were named besides the first. */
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
  /** How many of those are steps, and so no hits. */
  readonly steps?: readonly number[] | undefined;
  /** The last value of every state variable. */
  readonly variables?: ReadonlyMap<string, bigint> | undefined;
}

export interface ProcessorTime {
  readonly total: number;
  readonly unsampled: number;
}

export type Note =
  | RunNote
  /** A tracepoint is added, with the next number, or is enabled or disabled. */
  | {
      readonly note: "tracepoint";
      readonly time: number;
      readonly number: number;
      readonly text: string;
      readonly isEnabled: boolean;
    }
  /** Probes are numbered from 0 through the file, and these from `first`. */
  | { readonly note: "probes"; readonly first: number; readonly probes: readonly ProbeDescription[] }
  | {
      readonly note: "positions";
      readonly space: number;
      readonly positions: ReadonlyMap<LiveAddress, readonly SourcePosition[]>;
    }
  /** What those addresses mean in snapshots from then on, since another library has taken their place. */
  | {
      readonly note: "renamed";
      readonly space: number;
      readonly since: number;
      readonly positions: ReadonlyMap<LiveAddress, readonly SourcePosition[]>;
    }
  /** Totals until `time`, by tracepoint. One follows each loss, which came after `since`. */
  | { readonly note: "misses"; readonly since?: number; readonly time: number; readonly misses: readonly Misses[] }
  /** The numbers of probes whose sites `--max-overhead` has just taken out. */
  | { readonly note: "withdrawn"; readonly time: number; readonly probes: readonly number[] }
  /** The text of source files, by their recorded paths. */
  | { readonly note: "sources"; readonly files: ReadonlyMap<string, string> }
  /** By thread id. Only a profile has them. */
  | { readonly note: "threads"; readonly names: ReadonlyMap<number, string> }
  /** Of a profile by time: the nanoseconds on a processor, and how many of them no sample stands for. */
  | ({ readonly note: "processorTime" } & ProcessorTime)
  | EndNote;

/** How long a snapshot, or word of a loss, may wait in the host before it is written. */
export const FLUSH_NS = 50e6;

const MAX_NOTE_BYTES = 1 << 30;
const packr = new Packr({ useRecords: false, mapsAsObjects: true, variableMapSize: true, useBigIntExtension: true });

/** MessagePack's marks for an array whose length takes 16 bits, and 32. A shorter one has its length in its mark. */
const ARRAY = { medium: 0xdc, long: 0xdd } as const;
const LONG_HEADER_SIZE = 1 + Uint32Array.BYTES_PER_ELEMENT;
const MEDIUM_HEADER_SIZE = 1 + Uint16Array.BYTES_PER_ELEMENT;
const NODES_A_RUN = 200;

/** Without the header of their array. */
function packItems(nodes: readonly GraphNode[]): Buffer {
  const packed = packr.pack(nodes);
  return packed.subarray(
    packed[0] === ARRAY.long ? LONG_HEADER_SIZE : packed[0] === ARRAY.medium ? MEDIUM_HEADER_SIZE : 1,
  );
}

/** One array of nodes. A glob's probes make so many that they are packed as they come, in runs. */
export function encodeNote(note: Note): Buffer {
  const runs: (Buffer | GraphNode)[] = [];
  const pending: GraphNode[] = [];
  let count = 0;
  flatten(note, (node) => {
    count++;
    if ("lazy" in node) runs.push(packItems(pending.splice(0)), node);
    else if (pending.push(node) === NODES_A_RUN) runs.push(packItems(pending.splice(0)));
  });
  const header = Buffer.alloc(LONG_HEADER_SIZE, ARRAY.long);
  header.writeUInt32BE(count, 1);
  const packed = runs.map((run) => (Buffer.isBuffer(run) ? run : packr.pack(run)));
  return deflateSync(Buffer.concat([header, ...packed, packItems(pending)]), { level: 1 });
}

export function decodeNote(payload: Buffer): Note {
  const nodes = packr.unpack(inflateSync(payload, { maxOutputLength: MAX_NOTE_BYTES })) as GraphNode[];
  return rebuild(nodes) as Note;
}
