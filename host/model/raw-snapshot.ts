import { advance, type LiveAddress } from "./address.js";
import type { Collection, MetadataFields } from "./collection.js";
import type { SiteKind, SourcePosition } from "./location.js";
import type { Capture } from "./probe.js";

export type PatchMethod = "jump" | "trap";

/** One tracepoint at one site. */
export interface ProbeDescription {
  /** Tracepoints are numbered from 1. */
  readonly tracepoint: number;
  /** Which layout of memory its addresses belong to. Forks share one, and each exec brings another. */
  readonly space: number;
  readonly address: LiveAddress;
  readonly kind: SiteKind;
  /** The file name of the program or library. */
  readonly module: string;
  /** The path is as the process saw it. Absent for a profile's probes, and where GDB traced code in no known file. */
  readonly image?: { readonly path: string; readonly bias: bigint; readonly buildId?: string | undefined };
  readonly position: SourcePosition;
  readonly method: PatchMethod;
  readonly reason: string;
  readonly collection: Collection;
}

/** Whether its frames come from the kernel's perf events, and so are no hits of the program. */
export function isSampled({ kind }: Pick<ProbeDescription, "kind">): boolean {
  return kind === "sample" || kind === "wait";
}

/** True of steps, watches and crashes, whose snapshots are not all at one address. */
export function hasVaryingPc({ collection }: ProbeDescription): boolean {
  return collection.metadata?.pc !== undefined;
}

/** An address within the instruction that a hit is about. The processor reports a store once it is past it. */
export function instructionAt({ kind }: Pick<ProbeDescription, "kind">, pc: LiveAddress): LiveAddress {
  return kind === "watch" && pc !== 0n ? advance(pc, -1) : pc;
}

/** One hit as it was recorded, before any value is worked out. */
export interface RawSnapshot {
  readonly number: number;
  /** Nanoseconds since the run began. */
  readonly time: number;
  readonly pid: number;
  readonly tid: number;
  readonly probe: ProbeDescription;
  /** Those of the probe, unless it has a `pc` among its metadata fields. */
  readonly pc: LiveAddress;
  readonly position: SourcePosition;
  /** One for each of the probe's fields. */
  readonly captures: readonly Capture[];
  /** What the captures were taken from. Absent for a frame that only stands for many hits, and so has no values. */
  readonly body?: Buffer;
  /**
   * The source of the instruction at `address`: inlined functions first, then the one that holds them. Known for the
   * probe's own address and for each caller's `instructionOf`, where a stack was collected; empty for any other.
   */
  positionsAt(address: LiveAddress): readonly SourcePosition[];
  /** Known for the pointers to code that the snapshot shows. */
  readonly symbolAt?: ((address: number) => string | undefined) | undefined;
}

/** Exact below 2^53. NaN where the snapshot has no such field, or the field failed. */
export function metadataOf({ probe, captures }: RawSnapshot, field: keyof MetadataFields): number {
  const capture = captures[probe.collection.metadata?.[field] ?? -1];
  return capture?.kind === "word" ? Number(capture.value) : NaN;
}
