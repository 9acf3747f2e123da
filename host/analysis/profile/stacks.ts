// The samples and waits of a profile, summed by thread and stack.

import type { LiveAddress } from "../../model/address.js";
import { type Frame, isSampled } from "../../model/frame.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import { instructionOf } from "../../model/probe.js";
import { WORD } from "../../model/record-layout.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { slotOf } from "../../trace/unpack.js";
import { eachChunk } from "../columns.js";

export interface StackLevel extends SourcePosition {
  readonly function: string;
  /** Into the function of the next level. */
  readonly isInlined: boolean;
}

export interface StackSum {
  readonly pid: number;
  readonly tid: number;
  /** Innermost first, and never empty. */
  readonly levels: readonly StackLevel[];
  /** False for a wait that was over before its stack could be read. Its one level is `[unknown]`. */
  readonly hasStack: boolean;
  /** Its outermost callers are missing. */
  readonly isCut: boolean;
  /** Of waits: the thread could have run on. */
  readonly isPreempted: boolean;
  count: number;
  /** The periods of the samples, or the nanoseconds of the waits. */
  weight: number;
}

export interface StackSums {
  readonly samples: StackSum[];
  readonly waits: StackSum[];
}

const SAMPLED_PREFIX = "profile:";

/** The name of the event that its samples went by. Undefined for a trace that is no profile. */
export function sampledEventOf({ run }: Catalogue): string | undefined {
  return run.tracepoints.find((text) => text.startsWith(SAMPLED_PREFIX))?.slice(SAMPLED_PREFIX.length);
}

export function hasTracepoints({ run }: Catalogue): boolean {
  return run.tracepoints.some((text) => !text.startsWith(SAMPLED_PREFIX));
}

function metadataField({ probe, captures }: Frame, name: "period" | "duration" | "preempted"): number {
  const capture = captures[probe.collection.metadata?.[name] ?? -1];
  return capture?.kind === "word" ? Number(capture.value) : 0;
}

const NOWHERE: readonly SourcePosition[] = [{}];

const levelsOf = onceEach((positions: readonly SourcePosition[]): StackLevel[] =>
  positions.map((position, index) => ({
    ...position,
    function: position.function ?? "[unknown]",
    isInlined: index < positions.length - 1,
  })),
);

/** Of one sample or wait. */
export function sumOf(frame: Frame): StackSum {
  const levelsAt = (address: LiveAddress): StackLevel[] => {
    const positions = frame.positionsAt(address);
    return levelsOf(positions.length > 0 ? positions : NOWHERE);
  };
  const stack = frame.captures.find((capture) => capture.kind === "stack");
  return {
    pid: frame.pid,
    tid: frame.tid,
    levels: [frame.pc, ...(stack?.callers ?? []).map(instructionOf)].flatMap(levelsAt),
    hasStack: frame.pc !== 0n,
    isCut: !stack?.complete,
    isPreempted: metadataField(frame, "preempted") !== 0,
    count: 1,
    weight: metadataField(frame, frame.probe.kind === "wait" ? "duration" : "period"),
  };
}

export function sumStacks(file: TraceFile): StackSums {
  const sums: StackSums = { samples: [], waits: [] };
  const known = new Map<string, StackSum>();
  const slots = file.probes.map((probe, index) => {
    const { pc, period, duration, preempted } = probe.collection.metadata ?? {};
    return isSampled(probe) && [pc, period ?? duration, preempted].map((field) => slotOf(file, index, field));
  });
  for (const columns of eachChunk(file)) {
    for (let row = 0; row < columns.count; row++) {
      const probe = columns.probe[row]!;
      const [pc, weight, preempted] = slots[probe] || [];
      if (!pc) continue;
      // An address in the kernel has too many digits for a number.
      const place = columns.body(row).readBigUInt64LE(pc.value * WORD);
      const key = `${probe} ${columns.tid[row]} ${place} ${columns.number(row, preempted)} ${columns.stackBytes(row)}`;
      const sum = known.get(key);
      if (sum) {
        sum.count++;
        sum.weight += columns.number(row, weight) || 0;
      } else {
        const first = sumOf(columns.frame(row));
        known.set(key, first);
        sums[file.probes[probe]!.kind === "wait" ? "waits" : "samples"].push(first);
      }
    }
  }
  return sums;
}
