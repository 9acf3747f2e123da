// The samples and waits of a profile one by one, for readers that choose among them or place them in time.

import { isSampled } from "../model/frame.js";
import { WORD } from "../model/record-layout.js";
import type { TraceFile } from "../trace/trace-file.js";
import { slotOf, type WordSlot } from "../trace/unpack.js";
import type { Columns } from "./columns.js";
import { callersFirst, MAX_STACKS_REMEMBERED, type NamedLevel } from "./named-stacks.js";
import { sampledEventOf, sumOf } from "./profile/stacks.js";

export type SampledKind = "sample" | "wait";

/** Where a thread is preempted says nothing of why, so those waits are not told apart. */
const PREEMPTED = [{ function: "(preempted)" }];

interface SampledProbe {
  readonly kind: SampledKind;
  readonly pc: WordSlot | undefined;
  readonly weight: WordSlot | undefined;
  readonly preempted: WordSlot | undefined;
}

export class SampledRows {
  /** What the samples went by. Undefined for a trace that is no profile. */
  readonly event: string | undefined;
  readonly #probes: readonly (SampledProbe | undefined)[];

  constructor(file: TraceFile) {
    this.event = sampledEventOf(file.catalogue);
    this.#probes = file.probes.map((probe, index) => {
      if (!isSampled(probe)) return undefined;
      const { pc, period, duration, preempted } = probe.collection.metadata ?? {};
      const slot = (field: number | undefined): WordSlot | undefined => slotOf(file, index, field);
      const kind = probe.kind as SampledKind;
      return { kind, pc: slot(pc), weight: slot(period ?? duration), preempted: slot(preempted) };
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

  /** Outermost first, and never empty. */
  stackOf(columns: Columns, row: number): readonly NamedLevel[] {
    if (this.isPreempted(columns, row)) return PREEMPTED;
    const { levels, hasStack, isCut } = sumOf(columns.frame(row));
    return callersFirst(hasStack ? levels : [], isCut);
  }

  /** Gives what `make` made of each row's stack. A stack that comes again is not read again. */
  byStack<T>(make: (stack: readonly NamedLevel[]) => T): (columns: Columns, row: number) => T {
    const known = new Map<string, T>();
    return (columns, row) => {
      const key = this.isPreempted(columns, row) ? "" : this.#keyOf(columns, row);
      const found = known.get(key);
      if (found !== undefined) return found;
      if (known.size === MAX_STACKS_REMEMBERED) known.clear();
      const made = make(this.stackOf(columns, row));
      known.set(key, made);
      return made;
    };
  }

  #keyOf(columns: Columns, row: number): string {
    const probe = columns.probe[row]!;
    const pc = (this.#probes[probe]!.pc?.value ?? 0) * WORD;
    // After the pc come the stack's status and its callers.
    return `${probe} ${columns.body(row).toString("latin1", pc)}`;
  }
}
