import { Calls } from "../../host/analysis/calls.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { compile } from "../support/compile.js";
import { record } from "../support/tracepin.js";

// prettier-ignore
export const FUNCTIONS = [
  "leaf", "often", "seldom", "nap", "descend", "callee", "tail", "thrower", "middle", "after", "catcher", "yield",
  "step", "worker", "finish",
];
export const bothEnds = (names: string[]) => names.flatMap((name) => [name, `${name}%return`]);

export const NOTES = ["=cmd|' /C calc'!A0", "'); DROP TABLE tp1; --", '\x1b[2J"q",\nü', "-2+3"];

export const recordCalls = (tracepoints: string[]) => record(tracepoints, compile("analysis/calls.c"));

export function recordValues() {
  const tracepoints = ["place collect *order, big, least, rush, file, $stack", "place%return", "sized_*", "huge"];
  return record(tracepoints, compile("analysis/values.c"));
}

export function withCalls<T>(path: string, use: (calls: Calls) => T) {
  const file = TraceFile.open(path);
  try {
    return use(new Calls(file));
  } finally {
    file.close();
  }
}
