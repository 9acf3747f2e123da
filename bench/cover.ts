// What coverage costs a hot loop, a line's first hit, and a large program.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  compile,
  judge,
  median,
  MEMORY_TARGET_MB,
  nanosecondsIn,
  ROOT,
  ROUNDS,
  run,
  SCRATCH,
  tracepin,
} from "./measure.js";

const MOST_SLOWDOWN = 1.05;
const COLD_LINES = 20_000;

const cover = (...command: string[]): ReturnType<typeof tracepin> =>
  tracepin("cover", "-o", join(SCRATCH, "coverage.info"), "--", ...command);

function benchmarkHotLoop(): void {
  const program = compile(join(ROOT, "bench/lines.c"), "lines");
  const slowdowns = Array.from(
    { length: ROUNDS },
    () => nanosecondsIn(cover(program).stderr) / nanosecondsIn(run([program]).stderr),
  );
  const slowdown = median(slowdowns);
  judge(`cover, a hot loop within ${MOST_SLOWDOWN} times`, `${slowdown.toFixed(2)} times`, slowdown <= MOST_SLOWDOWN);
}

function benchmarkFirstHits(): void {
  const source = join(SCRATCH, "cold.c");
  writeFileSync(
    source,
    `#include "${join(ROOT, "bench/timing.h")}"
    static volatile int sink;
    int main(void) {
      double start = nanoseconds();
      ${"sink = 1;\n".repeat(COLD_LINES)}
      print_cost(start, ${COLD_LINES});
    }`,
  );
  const program = compile(source, "cold");
  const nanoseconds = median(Array.from({ length: ROUNDS }, () => nanosecondsIn(cover(program).stderr)));
  console.log(`a line's first hit takes ${(nanoseconds / 1000).toFixed(1)} µs`);
}

function benchmarkLargeProgram(): void {
  const { seconds, megabytes, stderr } = cover("/usr/bin/python3.11", "-c", "pass");
  const [, lines] = /of (\d+) lines/.exec(stderr)!;
  const measured = `${megabytes.toFixed(0)} MB, and ${seconds} s in all, for ${lines} lines`;
  judge(`cover of python3.11, host under ${MEMORY_TARGET_MB} MB`, measured, megabytes < MEMORY_TARGET_MB);
}

export function benchmarkCover(): void {
  benchmarkHotLoop();
  benchmarkFirstHits();
  benchmarkLargeProgram();
}
