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

/** Prints the median time of the rounds that begin after two seconds. */
const PYTHON_WORK = `
import json, statistics, sys, time
start, times = time.monotonic(), []
while (began := time.monotonic()) < start + 5:
    json.loads(json.dumps({str(key): [key, key / 2] for key in range(20000)}))
    if began > start + 2: times.append(time.monotonic() - began)
print("ns/call", statistics.median(times) * 1e9, file=sys.stderr)`;
const BOUND = ["--max-overhead", `${PERCENT}%`];

function benchmarkEveryFunction(): void {
  const command = ["/usr/bin/python3.11", "-c", PYTHON_WORK];
  const alone = (): number => nanosecondsIn(run(command).stderr);
  const before = alone();
  const { stderr } = tracepin("record", "-o", join(SCRATCH, "all.tpin"), "-e", "*", ...BOUND, "--", ...command);
  const ratio = nanosecondsIn(stderr) / ((before + alone()) / 2);
  const measured = `${ratio.toFixed(3)} times as long, with ${/\d+ sites taken out/.exec(stderr)?.[0]}`;
  judge(`--max-overhead ${PERCENT}%, every function of python3.11, once settled`, measured, ratio <= 1 + PERCENT / 100);
}

function benchmarkOneFunction(): void {
  const program = compile(join(ROOT, "bench/busy.c"), "busy");
  const file = join(SCRATCH, "overhead.tpin");
  for (const [name, { calls, steps }] of Object.entries(LOOPS)) {
    const command = [program, String(calls), String(steps)];
    const traced = (...flags: string[]): number =>
      nanosecondsIn(tracepin("record", "-o", file, "-e", TRACEPOINT, ...flags, "--", ...command).stderr);
    const alone = (): number => nanosecondsIn(run(command).stderr);
    const ratio = median(Array.from({ length: ROUNDS }, () => traced(...BOUND) / alone()));
    const trace = openTrace(file);
    const { frames } = trace.info();
    trace.close();
    const measured = `${ratio.toFixed(3)} times as long, with ${frames} snapshots of ${calls} calls`;
    judge(`--max-overhead ${PERCENT}%, ${name}`, measured, frames > 0 && ratio <= 1 + PERCENT / 100);
  }
}

export function benchmarkOverhead(): void {
  benchmarkOneFunction();
  benchmarkEveryFunction();
}
