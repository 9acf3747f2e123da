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

interface OpenPass {
  /** For a call, its canonical frame address: the stack pointer before the call. */
  readonly frame: number;
  /** For a call, its `callNumber` metadata field. */
  readonly number: number;
  readonly start: Amounts;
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
  /** Outermost first. */
  readonly #open: OpenPass[] = [];

  /** Passes are added to `total` as they end. With `needsMatch`, only those that `match` has marked. */
  constructor(
    readonly total: Amounts,
    readonly needsMatch: boolean,
  ) {
    this.#sampled = total.map(() => 0);
  }

  get isInside(): boolean {
    return this.#open.length > 0;
  }

  note(record: ThreadRecord): void {
    if (record.kind !== "sample") return this.#schedule.note(record);
    const slot = weightSlot(record.source);
    this.#sampled[slot]! += record.weight;
    this.#sampled[slot + 1]!++;
  }

  /** A tail call has the frame of the call that made it, and each of the two has its exit. */
  enter(time: number, frame = 0, number = 0): void {
    this.#dropBelow(frame);
    this.#open.push({ frame, number, start: this.#totalsAt(time), counts: !this.needsMatch, inner: undefined });
  }

  match(frame: number, number: number): void {
    const pass = this.#dropBelow(frame, number);
    if (pass?.frame === frame) pass.counts = true;
  }

  exit(time: number, frame = 0, number = 0): void {
    if (this.#dropBelow(frame, number)?.frame === frame) this.#close(time);
  }

  /** The thread goes on with that stack pointer, or with none. */
  unwind(time: number, stackPointer?: number): void {
    while (this.isInside && (stackPointer === undefined || this.#open.at(-1)!.frame <= stackPointer)) this.#close(time);
  }

  /** Adds what is known to count, and is not in `total` yet. */
  addOpenPasses(sum: Amounts, time: number): void {
    for (const pass of this.#open) {
      if (pass.counts) return addTo(sum, this.#worth(pass, time));
      if (pass.inner) addTo(sum, pass.inner);
    }
  }

  /** For when hits have been lost, and the ends of the open passes may be among them. */
  dropOpenPasses(): void {
    while (this.isInside) this.#close(undefined);
  }

  /** Gives the innermost pass that stays open. A return with a `number` shows that any other call at its frame is over. */
  #dropBelow(frame: number, number = 0): OpenPass | undefined {
    const isOver = (pass: OpenPass): boolean =>
      pass.frame < frame || (pass.frame === frame && number > 0 && pass.number !== number);
    for (; this.isInside && isOver(this.#open.at(-1)!); this.unseenEnds++) this.#close(undefined);
    return this.#open.at(-1);
  }

  #close(time: number | undefined): void {
    const pass = this.#open.pop()!;
    const amounts = pass.counts && time !== undefined ? this.#worth(pass, time) : pass.inner;
    if (!amounts) return;
    const outer = this.#open.at(-1);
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
