// What --max-overhead lets a hot tracepoint cost.

import { join } from "node:path";
import { openTrace } from "tracepin";
import { compile, judge, median, nanosecondsIn, ROOT, ROUNDS, run, SCRATCH, tracepin } from "./measure.js";

const PERCENT = 5;
const TRACEPOINT = "work collect id, $stack";
/** Each lasts about two seconds. */
const LOOPS = {
  "a function that is sampled down": { calls: 10e6, steps: 100 },
  "one too small for that, which is taken out": { calls: 250e6, steps: 4 },
};

export function benchmarkOverhead(): void {
  const program = compile(join(ROOT, "bench/busy.c"), "busy");
  const file = join(SCRATCH, "overhead.tpin");
  for (const [name, { calls, steps }] of Object.entries(LOOPS)) {
    const command = [program, String(calls), String(steps)];
    const traced = (...flags: string[]): number =>
      nanosecondsIn(tracepin("record", "-o", file, "-e", TRACEPOINT, ...flags, "--", ...command).stderr);
    const alone = (): number => nanosecondsIn(run(command).stderr);
    const ratio = median(Array.from({ length: ROUNDS }, () => traced("--max-overhead", `${PERCENT}%`) / alone()));
    const trace = openTrace(file);
    const { frames } = trace.info();
    trace.close();
    const measured = `${ratio.toFixed(3)} times as long, with ${frames} snapshots of ${calls} calls`;
    judge(`--max-overhead ${PERCENT}%, ${name}`, measured, frames > 0 && ratio <= 1 + PERCENT / 100);
  }
}
