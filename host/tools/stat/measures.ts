// What to count, and by which means this user can have it on this machine.

import { whyNoKernelMode } from "../../system/perf/errors.js";
import { type PerfEvent, NAMED_EVENTS, isEvent, parseEvent, isClock, isKernelOnly } from "../../system/perf/events.js";
import { permittedForm } from "../../system/perf/open.js";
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
