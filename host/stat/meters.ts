import type { Flag } from "../perf/open.js";
import type { ThreadEvents } from "../perf/threads.js";
import { Activity } from "./activity.js";
import { type Count, readCounters, type Reading, WITH_TIMES } from "./counts.js";
import type { Measure } from "./measures.js";
import type { Opener } from "./openers.js";
import { ScheduleTotals } from "./schedule.js";

/** The events on whole processes, and what they have counted. */
export class Meters {
  readonly activity: Activity;
  readonly schedules = new ScheduleTotals();
  readonly #measures: readonly Measure[];
  /** By thread, and then by measure. */
  readonly #counters = new Map<ThreadEvents, (number | undefined)[]>();

  constructor(measures: readonly Measure[], flags: readonly Flag[], openOnThreads: Opener) {
    this.#measures = measures;
    const wantsSwitches = measures.some(({ event, figure }) => figure && !event);
    this.activity = new Activity({ wantsSwitches, sampled: [], flags }, (open) =>
      openOnThreads((thread) => {
        open(thread);
        const counters = measures.map(({ event }) => event && thread.open(event, { flags, read_format: WITH_TIMES }));
        this.#counters.set(thread, counters);
      }),
    );
  }

  /** Gives the time that it has come to. */
  catchUp(): number {
    const { activity } = this;
    const { now } = activity;
    activity.gather();
    for (let happening; (happening = activity.next(now));) this.schedules.note(happening);
    return now;
  }

  read(): Reading {
    const counted = this.#measures.map(({ event }, index) => event && readCounters(this.#countersOf(index)));
    const elapsed = this.catchUp();
    const [figures, coverage] = [this.schedules.counts, this.activity.schedulingCoverage()];
    const recorded = ({ figure }: Measure): Count | undefined => figure && { ...coverage, raw: figures[figure] };
    return { elapsed, counts: this.#measures.map((measure, index) => counted[index] ?? recorded(measure)) };
  }

  #countersOf(measure: number): number[] {
    return this.activity.threads.map((thread) => this.#counters.get(thread)![measure]!);
  }
}
