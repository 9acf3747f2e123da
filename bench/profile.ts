// How much `profile` slows a program, by the program's own clock. The ways to run it take turns, so that drift is shared.

import { join } from "node:path";
import { CLI, compile, judge, median, nanosecondsIn, ROOT, ROUNDS, run, SCRATCH } from "./measure.js";

const MOST_SLOWDOWN = 0.05;
const COMPUTATIONS = 200e6;
const ROUND_TRIPS = 20e3;

const PROFILE = [process.execPath, CLI, "profile", "-o", join(SCRATCH, "profile.tpin")];
const PERF = ["perf", "record", "-qNB", "-e", "cpu-clock", "-F", "999", "-o", join(SCRATCH, "perf.data")];

/** Prints and gives, for each way, how much longer a round takes than in the program alone. */
function slowdowns(program: readonly string[], ways: Record<string, readonly string[]>): number[] {
  const commands = [program, ...Object.values(ways).map((way) => [...way, "--", ...program])];
  const turns = Array.from({ length: ROUNDS }, () => commands.map((command) => nanosecondsIn(run(command).stderr)));
  console.log(`  ${"alone".padEnd(34)}${median(turns.map(([alone]) => alone!)).toFixed(2)} ns a round`);
  return Object.keys(ways).map((name, index) => {
    const slowdown = median(turns.map((times) => times[index + 1]! / times[0]!)) - 1;
    console.log(`  ${name.padEnd(34)}${(100 * slowdown).toFixed(1)}% slower`);
    return slowdown;
  });
}

export function benchmarkProfile(): void {
  const program = compile(join(ROOT, "bench/profiled.c"), "profiled");
  const perf = { "perf record --call-graph dwarf": [...PERF, "--call-graph", "dwarf"] };
  console.log("a computation under 40 KB of stack");
  const [slowdown = NaN] = slowdowns([program, "compute", String(COMPUTATIONS)], { profile: PROFILE, ...perf });
  console.log("two threads that do nothing but wake each other");
  const ways = { profile: PROFILE, "profile --no-waits": [...PROFILE, "--no-waits"], ...perf };
  slowdowns([program, "switch", String(ROUND_TRIPS)], ways);
  judge("profile slows a program by under 5%", `${(100 * slowdown).toFixed(1)}%`, slowdown < MOST_SLOWDOWN);
}
