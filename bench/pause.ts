// How long a program stands still while patches are placed or undone, as the program itself sees it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { compile, judge, median, ROOT, ROUNDS, SCRATCH, tracepin } from "./measure.js";

const MANY_THREADS = 5000;
const TARGET_MICROSECONDS_A_THREAD = 50;

const WATCHERS = ["a running thread", "a thread that sleeps and wakes"];

/** For each of the watchers. */
async function longestPausesMs(program: string, threads: number): Promise<number[]> {
  const running = spawn(program, [String(threads)]);
  await once(running.stdout, "data");
  tracepin("record", "-p", String(running.pid), "-o", join(SCRATCH, "pause.tpin"), "--duration", "1ms", "-e", "idle");
  running.kill("SIGUSR1");
  return String(await once(running.stdout, "data"))
    .split(" ")
    .map(Number);
}

export async function benchmarkPause(): Promise<void> {
  const program = compile(join(ROOT, "bench/stall.c"), "stall");
  const rounds: { alone: number[]; crowded: number[] }[] = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push({ alone: await longestPausesMs(program, 0), crowded: await longestPausesMs(program, MANY_THREADS) });
  WATCHERS.forEach((watcher, index) => {
    const alone = median(rounds.map((round) => round.alone[index]!));
    const crowded = median(rounds.map((round) => round.crowded[index]!));
    const each = ((crowded - alone) * 1000) / MANY_THREADS;
    console.log(`the longest pause of ${watcher} is ${alone} ms, and ${crowded} ms beside ${MANY_THREADS} idle ones`);
    judge(
      `a thread adds ${TARGET_MICROSECONDS_A_THREAD} µs to it`,
      `${each.toFixed(0)} µs`,
      each <= TARGET_MICROSECONDS_A_THREAD,
    );
  });
}
