// How much `profile` slows a program. Two runs differ by more than that, so the program is compared with a child that is
// not profiled, and that takes turns with it.

import { join } from "node:path";
import { compile, judge, median, ROOT, SCRATCH, tracepin } from "./measure.js";

const MOST_SLOWDOWN = 0.05;
/** In a turn, which takes some 25 ms. */
const COMPUTATIONS = 6e6;
const ROUND_TRIPS = 5e3;

/** Prints it, and gives it as a fraction. */
function slowdownOf(name: string, flags: readonly string[], program: readonly string[]): number {
  const { stdout } = tracepin("profile", "-o", join(SCRATCH, "profile.tpin"), ...flags, "--", ...program);
  const timesOf = (who: string): number[] =>
    Array.from(stdout.matchAll(new RegExp(`^${who} (.*)`, "gm")), ([, time]) => Number(time));
  const [alone, profiled] = [timesOf("child"), timesOf("parent")];
  const slowdown = median(profiled.map((time, turn) => time / alone[turn]!)) - 1;
  const times = `${median(alone).toFixed(2)} ns a round alone, ${median(profiled).toFixed(2)} profiled`;
  console.log(`${name}: ${times}, ${(100 * slowdown).toFixed(1)}% slower`);
  return slowdown;
}

export function benchmarkProfile(): void {
  const program = compile(join(ROOT, "bench/profiled.c"), "profiled");
  const slowdown = slowdownOf("a computation under 40 KB of stack", [], [program, "compute", String(COMPUTATIONS)]);
  const switching = [program, "switch", String(ROUND_TRIPS)];
  slowdownOf("two threads that only wake each other", [], switching);
  slowdownOf("the same with --no-waits", ["--no-waits"], switching);
  judge("profile slows a program by under 5%", `${(100 * slowdown).toFixed(1)}%`, slowdown < MOST_SLOWDOWN);
}
