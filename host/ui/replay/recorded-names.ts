// The `$names` that belong to a trace, as against those that its reader makes.

import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { onceEach } from "../../model/memo.js";
import { termsOf } from "../../model/probe.js";
import { subterms } from "../../model/term.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { FRAME_VARIABLES } from "../../trace/values/machine.js";
import { positionNames } from "../../trace/values/position-names.js";

/** The state variables that any snapshot holds. */
export const stateNames = onceEach(({ probes }: TraceFile): Set<string> => {
  const terms = subterms(probes.flatMap(({ collection }) => collection.fields.flatMap(termsOf)));
  return new Set([...terms].flatMap((term) => (term.op === "state" ? [term.name] : [])));
});

/** GDB leaves this name to scripts, so one that sets it has its own. */
const FREE_IN_GDB = "pid";

export function isRecordedName(trace: TraceFile, name: string): boolean {
  if (name === FREE_IN_GDB) return stateNames(trace).has(name);
  const isGiven = trace.probes.some(({ collection }) => collection.scope.given?.has(name));
  const isBuiltIn = RESERVED_NAMES.includes(name) || FRAME_VARIABLES.has(name) || positionNames({}).has(name);
  return isBuiltIn || isGiven || stateNames(trace).has(name);
}
