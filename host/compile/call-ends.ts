// Tracepoints that a run adds by itself, at the two ends of calls.

import { isDeepStrictEqual } from "node:util";
import { errors } from "./errors.js";
import { parseTracepoint, type TracepointSpec } from "./language/tracepoint.js";

function endOf({ callee, location }: TracepointSpec, end: "entry" | "return"): TracepointSpec {
  const entry = { ...location };
  delete entry.returns;
  return end === "entry"
    ? { text: callee!, location: entry }
    : { text: `${callee}%return`, location: { ...entry, returns: true } };
}

/** The entry and the return of the function that `--within` names. */
export function parseWithin(text: string): [entry: TracepointSpec, exit: TracepointSpec] {
  const spec = parseTracepoint(text);
  const { location, condition, collect, limit, every } = spec;
  if (location.kind !== "function" || (collect ?? limit ?? every) !== undefined) throw errors.badWithin();
  const exit = { ...endOf(spec, "return"), isUnthrottled: true };
  return [endOf(spec, "entry"), condition ? { ...exit, text: `${exit.text} if ${condition.text}`, condition } : exit];
}

/** The entries and returns that `specs` lack. Where only some calls are recorded, the other end could not tell which, and is left out. */
export function otherEndsOf(specs: readonly TracepointSpec[]): TracepointSpec[] {
  const added: TracepointSpec[] = [];
  for (const spec of specs) {
    if (spec.callee === undefined || spec.condition || spec.every) continue;
    const other = endOf(spec, spec.location.returns ? "entry" : "return");
    if ([...specs, ...added].some(({ location }) => isDeepStrictEqual(location, other.location))) continue;
    added.push({ ...other, isOptional: true, isInternal: true });
  }
  return added;
}
