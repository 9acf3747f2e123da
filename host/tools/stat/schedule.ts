// Context switches, migrations, wakeups and time on a processor, from the records that every user may have.

import { cached } from "../../model/memo.js";
import type { ThreadRecord } from "./activity.js";

export interface SwitchCounts {
  switches: number;
  migrations: number;
  wakeups: number;
}

const NOTHING: Readonly<SwitchCounts> = { switches: 0, migrations: 0, wakeups: 0 };

function sum(a: SwitchCounts, b: SwitchCounts): SwitchCounts {
  return { switches: a.switches + b.switches, migrations: a.migrations + b.migrations, wakeups: a.wakeups + b.wakeups };
}

/** One thread's time on and off the processors, from its records in order. */
export class Schedule {
  readonly counts: SwitchCounts = { ...NOTHING };
  #timeOff = 0;
  #offSince: number | undefined;
  #cpu: number | undefined;

  note(record: ThreadRecord): void {
    const { kind, time } = record;
    if (kind === "blocked" || kind === "preempted") {
      this.counts.switches++;
      // Each sleep takes one wakeup to end it, and the kernel tells the two kinds of switch apart only as they begin.
      if (kind === "blocked") this.counts.wakeups++;
      this.#offSince = time;
      this.#cpu = record.cpu;
    } else if (kind === "resumed") {
      if (record.cpu !== (this.#cpu ?? record.cpu)) this.counts.migrations++;
      this.#timeOff += time - (this.#offSince ?? time);
      this.#offSince = undefined;
    }
  }

  /** A clock that stands still while the thread is off the processors. Only its differences mean anything. */
  clockAt(time: number): number {
    return (this.#offSince ?? time) - this.#timeOff;
  }
}

/** The counts of all threads together, the ended ones too. */
export class ScheduleTotals {
  forks = 0;
  /** When a thread last ended. */
  lastEnd: number | undefined;
  readonly #threads = new Map<number, Schedule>();
  #ended = NOTHING;

  note(record: ThreadRecord): void {
    const { kind, tid, time } = record;
    const schedule = cached(this.#threads, tid, () => new Schedule());
    schedule.note(record);
    if (kind === "forked") this.forks++;
    if (kind !== "ended") return;
    this.lastEnd = time;
    this.#ended = sum(this.#ended, schedule.counts);
    this.#threads.delete(tid);
  }

  get counts(): SwitchCounts {
    return [...this.#threads.values()].map(({ counts }) => counts).reduce(sum, this.#ended);
  }
}
