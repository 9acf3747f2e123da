// How long a program stands still while patches are placed or undone, as the program itself sees it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { compile, judge, median, ROOT, ROUNDS, SCRATCH, tracepin } from "./measure.js";

const MANY_THREADS = 5000;
const TARGET_MICROSECONDS_A_THREAD = 50;

async function longestPauseMs(program: string, threads: number): Promise<number> {
  const running = spawn(program, [String(threads)]);
  await once(running.stdout, "data");
  tracepin("record", "-p", String(running.pid), "-o", join(SCRATCH, "pause.tpin"), "--duration", "1ms", "-e", "idle");
  running.kill("SIGUSR1");
  return Number(String(await once(running.stdout, "data")));
}

export async function benchmarkPause(): Promise<void> {
  const program = compile(join(ROOT, "bench/stall.c"), "stall");
  const alone: number[] = [];
  const crowded: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    alone.push(await longestPauseMs(program, 0));
    crowded.push(await longestPauseMs(program, MANY_THREADS));
  }
  const each = ((median(crowded) - median(alone)) * 1000) / MANY_THREADS;
  console.log(
    `the longest pause is ${median(alone)} ms with one thread, and ${median(crowded)} ms with ${MANY_THREADS}`,
  );
  judge(
    `a thread adds ${TARGET_MICROSECONDS_A_THREAD} µs to it`,
    `${each.toFixed(0)} µs`,
    each <= TARGET_MICROSECONDS_A_THREAD,
  );
}
