import { basename } from "node:path";
import { hex } from "../model/address.js";
import type { Catalogue } from "../trace/catalogue.js";
import type { HitPlace } from "../trace/values/machine.js";

const NAMED_BY_SPEC = new Set(["usdt", "watch", "signal", "throw", "sample", "wait"]);
const NAMED_BY_LINE = new Set(["line", "address", "step"]);

/** The function, with the line where it is no entry or return; or the location as typed, where that is an event. */
export function eventName({ run }: Catalogue, { probe: { kind, tracepoint }, position, pc }: HitPlace): string {
  if (NAMED_BY_SPEC.has(kind)) return run.tracepoints[tracepoint - 1]?.split(/\s/)[0] ?? kind;
  const { function: name = hex(pc), file, line } = position;
  return NAMED_BY_LINE.has(kind) && file && line ? `${name} at ${basename(file)}:${line}` : name;
}
