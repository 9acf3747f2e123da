// What tracing adds to a system call. Both tracers record every call of the program, with its arguments and its result.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openTrace } from "tracepin";
import { compile, judge, median, nanosecondsIn, ROOT, ROUNDS, run, SCRATCH, tracepin } from "./measure.js";

const WAYS = { direct: "by its own function", numbered: "by syscall(2)" };
const STRACE_SHARE = 1 / 50;

function underTracepin(command: readonly string[], calls: number): number {
  const file = join(SCRATCH, "system-calls.tpin");
  const finished = tracepin("record", "-o", file, "--on-full", "wait", "-e", "syscall:*%return", "--", ...command);
  const trace = openTrace(file);
  const { frames } = trace.info();
  trace.close();
  if (frames < calls) throw new Error(`tracepin recorded ${frames} of ${calls} calls`);
  return nanosecondsIn(finished.stderr);
}

function underStrace(command: readonly string[], calls: number): number {
  const file = join(SCRATCH, "strace.txt");
  const finished = run(["strace", "-o", file, ...command]);
  const seen = readFileSync(file, "utf8").match(/^lseek\(-1/gm)?.length;
  if (seen !== calls) throw new Error(`strace recorded ${seen} of ${calls} calls`);
  return nanosecondsIn(finished.stderr);
}

export function benchmarkSystemCalls({ calls = 1e6, callsUnderStrace = 50e3, rounds = ROUNDS } = {}): void {
  const program = compile(join(ROOT, "bench/system-calls.c"), "system-calls");
  for (const [way, description] of Object.entries(WAYS)) {
    const command = (count: number): string[] => [program, String(count), way];
    const times = Array.from({ length: rounds }, () => ({
      alone: nanosecondsIn(run(command(calls)).stderr),
      ours: underTracepin(command(calls), calls),
      theirs: underStrace(command(callsUnderStrace), callsUnderStrace),
    }));
    const added = (tracer: "ours" | "theirs"): number => median(times.map((round) => round[tracer] - round.alone));
    judge(
      `a system call made ${description} gains at most 1/${1 / STRACE_SHARE} of what strace adds`,
      `${added("ours").toFixed(0)} ns against ${added("theirs").toFixed(0)} ns`,
      added("ours") <= added("theirs") * STRACE_SHARE,
    );
  }
}
