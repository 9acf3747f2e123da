// The samples and waits of a profile: row by row, and summed by thread and stack.

import { type Columns, eachChunk } from "../../analysis/columns.js";
import { flameFrames, type Stack, type StackFrame, namedStackOf } from "../../analysis/stack-frames.js";
import { MAX_STACKS_CACHED, StackCache } from "../../trace/stack-cache.js";
import { type RawSnapshot, isSampled, metadataOf } from "../../model/raw-snapshot.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { slotOf, type WordSlot } from "../../trace/unpack.js";
import { PARKING_TRACEPOINT } from "./goroutine-waits.js";

export type SampledKind = "sample" | "wait";

export interface SampledStack extends Stack {
  /** False for a wait that was over before its stack could be read. Its one frame is `[unknown]`. */
  readonly hasStack: boolean;
}

export interface StackSum extends SampledStack {
  readonly pid: number;
  readonly tid: number;
  /** Of waits: the thread could have run on. */
  readonly isPreempted: boolean;
  /** Of waits: a goroutine's, which no thread shared. `tid` is then the process's. */
  readonly isParked?: boolean;
  count: number;
  /** The periods of the samples, or the nanoseconds of the waits. */
  weight: number;
}

export interface StackSums {
  readonly samples: StackSum[];
  readonly waits: StackSum[];
}

const SAMPLED_PREFIX = "profile:";
const UNKNOWN: readonly StackFrame[] = [{ function: "[unknown]" }];
/** Where a thread is preempted says nothing of why, so flame graphs do not tell such waits apart. */
const PREEMPTED: readonly StackFrame[] = [{ function: "(preempted)" }];

/** The name of the event that was sampled. Undefined for a trace that is no profile. */
export function sampledEventOf({ run }: Catalogue): string | undefined {
  return run.tracepoints.find((text) => text.startsWith(SAMPLED_PREFIX))?.slice(SAMPLED_PREFIX.length);
}

export function hasTracepoints({ run }: Catalogue): boolean {
  return run.tracepoints.some((text) => !text.startsWith(SAMPLED_PREFIX) && text !== PARKING_TRACEPOINT);
}

function sampledStackOf(snapshot: RawSnapshot): SampledStack {
  const { frames, isCut } = namedStackOf(snapshot);
  const hasStack = snapshot.pc !== 0n;
  return { frames: hasStack ? frames : UNKNOWN, isCut, hasStack };
}

/** Of a sample, or of a wait in which the thread was blocked. */
export function flameFramesOf(snapshot: RawSnapshot): readonly StackFrame[] {
  return flameFrames(snapshot.pc === 0n ? { frames: [], isCut: false } : namedStackOf(snapshot));
}

/** One sample of a run that is going on. */
export function sumOf(snapshot: RawSnapshot): StackSum {
  const { pid, tid } = snapshot;
  const weight = metadataOf(snapshot, "period") || 0;
  return { ...sampledStackOf(snapshot), pid, tid, isPreempted: false, count: 1, weight };
}

interface SampledProbe {
  readonly kind: SampledKind;
  readonly weight: WordSlot | undefined;
  readonly preempted: WordSlot | undefined;
}

export class SampledRows {
  /** As `sampledEventOf` gives it. */
  readonly event: string | undefined;
  readonly #probes: readonly (SampledProbe | undefined)[];

  constructor(file: TraceFile) {
    this.event = sampledEventOf(file.catalogue);
    this.#probes = file.probes.map((probe, index) => {
      if (!isSampled(probe)) return undefined;
      const { period, duration, preempted } = probe.collection.metadata ?? {};
      const slot = (field: number | undefined): WordSlot | undefined => slotOf(file, index, field);
      return { kind: probe.kind as SampledKind, weight: slot(period ?? duration), preempted: slot(preempted) };
    });
  }

  /** Whether a sample's period is nanoseconds. */
  get isByTime(): boolean {
    return /^\w+-clock/.test(this.event ?? "");
  }

  get hasWaits(): boolean {
    return this.#probes.some((probe) => probe?.kind === "wait");
  }

  /** Undefined for the hit of a tracepoint. */
  kindOf(columns: Columns, row: number): SampledKind | undefined {
    return this.#probes[columns.probe[row]!]?.kind;
  }

  /** A sample's period, or the nanoseconds of a wait, which ends at its row's time. */
  weightOf(columns: Columns, row: number): number {
    return columns.number(row, this.#probes[columns.probe[row]!]!.weight) || 0;
  }

  isPreempted(columns: Columns, row: number): boolean {
    return columns.number(row, this.#probes[columns.probe[row]!]!.preempted) > 0;
  }

  /** Gives what `make` made of each row's stack, as `flameFrames` has it. */
  byStack<T>(make: (frames: readonly StackFrame[]) => T): (columns: Columns, row: number) => T {
    const cache = new StackCache((snapshot) => make(flameFramesOf(snapshot)), MAX_STACKS_CACHED);
    return (columns, row) => (this.isPreempted(columns, row) ? make(PREEMPTED) : cache.get(columns, row));
  }
}

export function sumStacks(file: TraceFile): StackSums {
  const sums: StackSums = { samples: [], waits: [] };
  const rows = new SampledRows(file);
  const stacks = new StackCache((snapshot) => ({ ...sampledStackOf(snapshot), byThread: new Map<number, StackSum>() }));
  for (const columns of eachChunk(file)) {
    for (let row = 0; row < columns.count; row++) {
      const kind = rows.kindOf(columns, row);
      if (!kind) continue;
      const { frames, isCut, hasStack, byThread } = stacks.get(columns, row);
      const [pid, tid, isPreempted] = [columns.pid[row]!, columns.tid[row]!, rows.isPreempted(columns, row)];
      const key = 2 * tid + Number(isPreempted);
      let sum = byThread.get(key);
      if (!sum) {
        byThread.set(key, (sum = { frames, isCut, hasStack, pid, tid, isPreempted, count: 0, weight: 0 }));
        sums[`${kind}s`].push(sum);
      }
      sum.count++;
      sum.weight += rows.weightOf(columns, row);
    }
  }
  return sums;
}
