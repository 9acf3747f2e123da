// One thread's passes through a region. It keeps running totals of all that the thread does, and a pass is worth the
// difference between those at its two ends.

import { Schedule, type ThreadRecord } from "./activity.js";

/** Amounts, in the places that `SLOT` names. */
export type Amounts = number[];

/** Each sampled event has two places from `samples` on: the sum of its samples' weights, and their number. */
export const SLOT = { passes: 0, time: 1, running: 2, switches: 3, migrations: 4, wakeups: 5, samples: 6 } as const;
export const weightSlot = (source: number): number => SLOT.samples + 2 * source;

export function addTo(sum: Amounts, amounts: Amounts): void {
  for (let slot = 0; slot < sum.length; slot++) sum[slot]! += amounts[slot]!;
}

export interface OpenPass {
  readonly thread: ThreadPasses;
  /** The pass that this one is in. */
  readonly outer: OpenPass | undefined;
  readonly start: Amounts;
  isOpen: boolean;
  counts: boolean;
  /** The amounts of the nested passes that have ended, and that count even if this pass does not. */
  inner: Amounts | undefined;
}

export class ThreadPasses {
  /** Calls that were left in a way that no tracepoint saw, so that nobody knows when. They are not counted. */
  unseenEnds = 0;
  /** The address space of the thread's latest hit. */
  space: number | undefined;
  readonly #schedule = new Schedule();
  readonly #sampled: Amounts;
  #innermost: OpenPass | undefined;

  /** Passes are added to `total` as they end. With `needsMatch`, only those whose `counts` has been set. */
  constructor(
    readonly total: Amounts,
    readonly needsMatch: boolean,
  ) {
    this.#sampled = total.map(() => 0);
  }

  get isInside(): boolean {
    return this.#innermost !== undefined;
  }

  note(record: ThreadRecord): void {
    if (record.kind !== "sample") return this.#schedule.note(record);
    const slot = weightSlot(record.source);
    this.#sampled[slot]! += record.weight;
    this.#sampled[slot + 1]!++;
  }

  enter(time: number): OpenPass {
    const [outer, start] = [this.#innermost, this.#totalsAt(time)];
    return (this.#innermost = { thread: this, outer, start, isOpen: true, counts: !this.needsMatch, inner: undefined });
  }

  /** Without a `time`, nobody knows when it ended. A pass that has ended already, as with its thread, is left alone. */
  exit(pass: OpenPass, time: number | undefined): void {
    while (pass.isOpen) {
      const end = this.#innermost === pass ? time : undefined;
      if (end === undefined) this.unseenEnds++;
      this.#close(this.#innermost!, end);
    }
  }

  /** There is no `time` where hits have been lost, and the ends of the open passes may be among them. */
  exitAll(time: number | undefined): void {
    while (this.#innermost) this.#close(this.#innermost, time);
  }

  /** Adds what is known to count, and is not in `total` yet. */
  addOpenPasses(sum: Amounts, time: number): void {
    const open: OpenPass[] = [];
    for (let pass = this.#innermost; pass; pass = pass.outer) open.push(pass);
    for (const pass of open.reverse()) {
      if (pass.counts) return addTo(sum, this.#worth(pass, time));
      if (pass.inner) addTo(sum, pass.inner);
    }
  }

  #close(pass: OpenPass, time: number | undefined): void {
    pass.isOpen = false;
    const outer = (this.#innermost = pass.outer);
    const amounts = pass.counts && time !== undefined ? this.#worth(pass, time) : pass.inner;
    if (!amounts) return;
    if (outer && !outer.inner) outer.inner = amounts;
    else addTo(outer?.inner ?? this.total, amounts);
  }

  #worth({ start }: OpenPass, time: number): Amounts {
    const amounts = this.#totalsAt(time);
    for (let slot = 0; slot < amounts.length; slot++) amounts[slot]! -= start[slot]!;
    amounts[SLOT.passes] = 1;
    return amounts;
  }

  #totalsAt(time: number): Amounts {
    const totals = this.#sampled.slice();
    const { switches, migrations, wakeups } = this.#schedule.counts;
    totals[SLOT.time] = time;
    totals[SLOT.running] = this.#schedule.clockAt(time);
    totals[SLOT.switches] = switches;
    totals[SLOT.migrations] = migrations;
    totals[SLOT.wakeups] = wakeups;
    return totals;
  }
}
