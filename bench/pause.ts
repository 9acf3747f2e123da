// How long a program stands still while patches are placed or undone, as the program itself sees it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { compile, judge, median, ROOT, ROUNDS, SCRATCH, tracepin } from "./measure.js";

const TARGET_MS = 2;
const TARGET_MS_A_RUNNING_THREAD = 0.02;

interface Crowd {
  readonly running: number;
  readonly idle: number;
}

const CROWDS: readonly Crowd[] = [
  { running: 1, idle: 0 },
  { running: 1, idle: 5000 },
  { running: 8, idle: 0 },
  { running: 32, idle: 0 },
];

/** A gap is the stop and the wait for a processor, which tracepin itself competes for. */
async function longestPauseMs(program: string, crowd: Crowd): Promise<{ gap: number; stop: number }> {
  const running = spawn(program, [String(crowd.running), String(crowd.idle)]);
  await once(running.stdout, "data");
  tracepin("record", "-p", String(running.pid), "-o", join(SCRATCH, "pause.tpin"), "--duration", "1ms", "-e", "idle");
  running.kill("SIGUSR1");
  const [gap, stop] = String(await once(running.stdout, "data")).split(" ");
  return { gap: Number(gap), stop: Number(stop) };
}

export async function benchmarkPause(): Promise<void> {
  const program = compile(join(ROOT, "bench/stall.c"), "stall");
  for (const crowd of CROWDS) {
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) rounds.push(await longestPauseMs(program, crowd));
    const [stop, gap] = [median(rounds.map((it) => it.stop)), median(rounds.map((it) => it.gap))];
    const target = TARGET_MS + crowd.running * TARGET_MS_A_RUNNING_THREAD;
    judge(
      `${crowd.running} running and ${crowd.idle} idle threads, the longest stop under ${target.toFixed(2)} ms`,
      `${stop} ms, and ${gap} ms with the wait for a processor`,
      stop < target,
    );
  }
}
