// What to count, and by which means this user can have it on this machine; counts as they are read, and the arithmetic
// that makes them fit to show.

import { threadsOf } from "../../process/threads.js";
import { whyNoKernelMode } from "../../system/perf/errors.js";
import { isClock, isEvent, isKernelOnly, NAMED_EVENTS, parseEvent, type PerfEvent } from "../../system/perf/events.js";
import {
  type EventCount,
  explainRefusal,
  openOnEach,
  openOnEveryThread,
  type OpenOnThreads,
  permittedForm,
} from "../../system/perf/open.js";
import { readStatus } from "../../system/proc.js";
import type { StopReason } from "../../trace/notes.js";
import type { LaunchOptions } from "../../tracer/options.js";
import type { SwitchCounts } from "./activity.js";
import { errors } from "./errors.js";

export interface Measure {
  /** The name that was asked for, with an alias resolved. */
  readonly name: string;
  /** Absent where the machine or the user has none. Its mode may be narrower than was asked. */
  readonly event?: PerfEvent | undefined;
  /** The measure can be had from the records of scheduling, too. */
  readonly figure?: keyof SwitchCounts;
}

const WAKEUPS: Measure = { name: "wakeups", figure: "wakeups" };

// prettier-ignore
const USUAL_EVENTS = [
  "task-clock", "context-switches", "cpu-migrations", "page-faults", "wakeups",
  "cycles", "instructions", "branches", "branch-misses", "cache-references", "cache-misses",
];

export const EVERY_EVENT: readonly { name: string; aliases: readonly string[] }[] = [
  { name: WAKEUPS.name, aliases: [] },
  ...NAMED_EVENTS,
];

/** The kernel times a thread's whole stay on a processor, whatever mode is asked for. */
function clockMeasure(event: PerfEvent): Measure {
  const name = isEvent(event, "task-clock") ? "task-clock" : "cpu-clock";
  return { name, event: permittedForm(parseEvent(name)) };
}

function kernelMeasure(event: PerfEvent): Measure {
  if (event.mode === "user") throw errors.neverInUserMode(event.name);
  const permitted = permittedForm({ ...event, mode: undefined });
  const figure = isEvent(event, "context-switches") ? "switches" : "migrations";
  return { name: event.name, event: permitted?.mode === "user" ? undefined : permitted, figure };
}

export function measureOf(text: string): Measure {
  if (text.toLowerCase() === WAKEUPS.name) return WAKEUPS;
  const event = parseEvent(text);
  if (isClock(event)) return clockMeasure(event);
  return isKernelOnly(event) ? kernelMeasure(event) : { name: event.name, event: permittedForm(event) };
}

/** Each of `lists` has names with commas between them. */
export function chooseMeasures(lists: readonly string[] = USUAL_EVENTS): Measure[] {
  const names = lists.flatMap((list) => list.split(/[\s,]+/)).filter((name) => name !== "");
  if (names.length === 0) throw errors.noEvents();
  return [...new Map(names.map(measureOf).map((measure) => [measure.name, measure])).values()];
}

/** A warning, if some are counted in user mode only, though that was not asked for. */
export function narrowing(measures: readonly Measure[]): string[] {
  const narrowed = measures.filter(({ name, event }) => event && !isClock(event) && event.name !== name);
  if (narrowed.length === 0) return [];
  return [`counting ${narrowed.map(({ name }) => name).join(", ")} in user mode only: ${whyNoKernelMode()}`];
}

export interface Count extends EventCount {
  /** Of an estimate: how many samples it is made from. */
  readonly samples?: number | undefined;
}

/** What has been counted since the start. Times are nanoseconds. */
export interface Readout {
  readonly elapsed: number;
  /** One for each measure; undefined where it is not supported. */
  readonly counts: readonly (Count | undefined)[];
  /** Where only a region counts: how often threads have been through it, and for how long. */
  readonly region?: { readonly passes: number; readonly time: number } | undefined;
}

/** The count scaled up for multiplexing. Undefined where the event never had a counter. */
export function scaled({ raw, enabled, running }: Count): number | undefined {
  if (running >= enabled) return raw;
  return running === 0 ? undefined : Math.round((raw * enabled) / running);
}

function countBetween(before: Count, after: Count): Count {
  return {
    // A call that was under way is taken back if it turns out to have been left unseen.
    raw: Math.max(0, after.raw - before.raw),
    enabled: after.enabled - before.enabled,
    running: after.running - before.running,
    samples: after.samples && Math.max(0, after.samples - before.samples!),
    lost: after.lost && after.lost - before.lost!,
  };
}

export function between(before: Readout, after: Readout): Readout {
  return {
    elapsed: after.elapsed - before.elapsed,
    counts: after.counts.map((count, index) => count && countBetween(before.counts[index]!, count)),
    region: after.region && {
      passes: after.region.passes - before.region!.passes,
      time: Math.max(0, after.region.time - before.region!.time),
    },
  };
}

/** Running processes, or a program to start. */
type CountedTarget = { readonly pids: readonly number[] } | { readonly command: readonly (string | Buffer)[] };

export interface CountRequest {
  readonly target: CountedTarget;
  readonly measures: readonly Measure[];
  readonly options: Omit<LaunchOptions, "tracepoints">;
  /** `show` is given the counts so far at the end of each `length` nanoseconds. */
  readonly interval?: { readonly length: number; show(reading: Readout): void } | undefined;
}

export interface Counted {
  readonly reading: Readout;
  readonly stop: StopReason;
}

/** A run of `stat` that has begun. */
export interface Counting {
  /** The first of `pids`. */
  readonly pid: number;
  readonly pids: readonly number[];
  /** More may be added until it has finished. */
  readonly warnings: readonly string[];
  readonly finished: Promise<Counted>;
  stop(): Promise<Counted>;
  /** Of a launched program. It waits for the run, and then for the program. */
  readonly exitStatus?: (() => Promise<number>) | undefined;
}

/** A refusal names the process of the thread that it was for. */
function explaining(openOnThreads: OpenOnThreads): OpenOnThreads {
  return (open) => {
    let latest = 0;
    try {
      return openOnThreads((thread) => ((latest = thread.tid), open(thread)));
    } catch (error) {
      throw explainRefusal(error, Number(readStatus(latest)?.get("Tgid") ?? latest));
    }
  };
}

export function onProcesses(pids: readonly number[], followsForks: boolean): OpenOnThreads {
  return explaining((open) => {
    const threads = openOnEveryThread(threadsOf(pids, followsForks), open);
    if (threads.length === 0) throw errors.ended(pids[0]!);
    return threads;
  });
}

export function onHeldProgram(pid: number): OpenOnThreads {
  return explaining((open) => openOnEach([pid], open));
}
