// What following an exec costs, for a program that the run has seen before.

import { join } from "node:path";
import { compile, judge, median, ROOT, ROUNDS, run, SCRATCH, tracepin } from "./measure.js";

const EXECS = 200;
const TARGET_MS = 10;

export function benchmarkExec(): void {
  const command = [compile(join(ROOT, "bench/spawn.c"), "spawn"), String(EXECS)];
  const flags = ["record", "-o", join(SCRATCH, "exec.tpin"), "--follow-forks", "-e", "child collect number"];
  const rounds = Array.from({ length: ROUNDS }, () => ({
    untraced: Number(run(command).stdout),
    traced: Number(tracepin(...flags, "--", ...command).stdout),
  }));
  const untraced = median(rounds.map((round) => round.untraced));
  const added = median(rounds.map((round) => round.traced - round.untraced));
  console.log(`a fork, an exec and an exit take ${untraced} ms untraced`);
  judge(`following them adds under ${TARGET_MS} ms`, `${added.toFixed(1)} ms`, added < TARGET_MS);
}
