// How much `heap` slows a program that does little but allocate, beside heaptrack. Rounds are interleaved.

import { execFileSync } from "node:child_process";
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Finished, judge, median, nanosecondsIn, ROOT, run, SCRATCH, tracepin } from "./measure.js";

const ROUNDS = 3;
const ALLOCATIONS = 10e6;
const WORKS = [
  { name: "malloc and free", language: "c", threads: 1 },
  { name: "new and delete, two threads", language: "c++", threads: 2 },
];
const TOOLS = ["untraced", "tracepin", "heaptrack"] as const;
const MEASURES = [
  { unit: "ns an allocation", measure: ({ stderr }: Finished) => nanosecondsIn(stderr), share: 1 / 4 },
  { unit: "seconds for the whole command", measure: ({ seconds }: Finished) => seconds, share: 1 },
];

function countedIn(report: string): number {
  const stacks = report
    .split("\n")
    .flatMap((line) => (line ? [JSON.parse(line) as { stack: string[]; allocations: number }] : []));
  return stacks.reduce((sum, { stack, allocations }) => sum + (stack[0] === "make" ? allocations : 0), 0);
}

function record(file: string, command: readonly string[]): Finished {
  rmSync(file, { force: true });
  return tracepin("heap", "-o", file, "--", ...command);
}

export function benchmarkHeap(): void {
  const [program, file] = [join(SCRATCH, "allocate"), join(SCRATCH, "heap.tpin")];
  execFileSync("g++", ["-O2", "-g", "-pthread", join(ROOT, "bench/allocate.cc"), "-o", program]);
  for (const { name, language, threads } of WORKS) {
    const command = [program, language, String(threads), String(ALLOCATIONS / threads)];
    const rounds = Array.from({ length: ROUNDS }, () => ({
      untraced: run(command),
      tracepin: record(file, command),
      heaptrack: run(["heaptrack", "-o", join(SCRATCH, "heaptrack"), ...command]),
    }));
    const report = tracepin("report", "--json", file);
    if (countedIn(report.stdout) !== ALLOCATIONS) throw new Error(`${name}: ${countedIn(report.stdout)} allocations`);

    console.log(`${name}: ${ALLOCATIONS} allocations, medians of ${ROUNDS}`);
    for (const { unit, measure, share } of MEASURES) {
      const [untraced, ours, theirs] = TOOLS.map((tool) => median(rounds.map((round) => measure(round[tool]))));
      const figures = `${ours} against ${theirs}; ${untraced} untraced`;
      judge(`${unit}, at most ${share} of heaptrack's`, figures, ours! <= share * theirs!);
    }
    const bytes = (statSync(file).size / ALLOCATIONS).toFixed(0);
    console.log(`        ${bytes} bytes an allocation; report: ${report.seconds} s, ${report.megabytes.toFixed(0)} MB`);
  }
}
