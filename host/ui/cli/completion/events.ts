import { NAMED_EVENTS } from "../../../system/perf/events.js";
import { EVERY_EVENT } from "../../../tools/stat/measures.js";

/** `stat` takes a list with commas between, and can count more than `profile` can sample by. */
export function eventsFor(typed: string, isList: boolean): string[] {
  const earlier = isList ? typed.slice(0, typed.lastIndexOf(",") + 1) : "";
  return (isList ? EVERY_EVENT : NAMED_EVENTS).map(({ name }) => earlier + name);
}
