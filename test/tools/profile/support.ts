import { sumStacks } from "../../../host/tools/profile/samples.js";
import { functionShares } from "../../../host/tools/profile/shares.js";
import { threadReports, waitReports } from "../../../host/tools/profile/thread-report.js";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { compile } from "../../support/compile.js";
import { newTracePath, tracepin } from "../../support/tracepin.js";

export function placesCommand(flags = "-O2") {
  const plugins = ["a.so", "b.so"].map((name) => compile("profile/plugin.c", "gcc -O2 -s -shared -fPIC", name));
  return [compile("profile/places.c", `gcc ${flags} -g -pthread`), ...plugins];
}

export function readProfile(path: string) {
  const file = TraceFile.open(path);
  try {
    const sums = sumStacks(file);
    const { threadNames, processorTime } = file.catalogue;
    const stacks = sums.samples.map((sum) => ({ ...sum, text: sum.frames.map((frame) => frame.function).join(" < ") }));
    return {
      path,
      stacks,
      processorTime,
      info: file.info(),
      shares: functionShares(sums.samples, "children"),
      threads: threadReports(sums, threadNames),
      waits: waitReports(sums.waits, threadNames).map((wait) => ({
        ...wait,
        text: wait.stack.map((level) => level.function).join(" < "),
      })),
      /** The samples whose stacks match, written as `callee < caller`. */
      samplesIn: (pattern: RegExp) => stacks.reduce((sum, it) => sum + (pattern.test(it.text) ? it.count : 0), 0),
    };
  } finally {
    file.close();
  }
}

export function profile(command: (string | number)[], flags: (string | number)[] = []) {
  const path = newTracePath();
  const run = tracepin(["profile", "-o", path, ...flags, "--", ...command]);
  return { ...run, ...readProfile(path) };
}
