// Counts whole processes. Nothing is put into them, and a launched program is counted from its exec.

import { setTimeout as sleep } from "node:timers/promises";
import { NS_A_MS } from "../model/time.js";
import { count } from "../model/words.js";
import { type Flag, inheritance } from "../perf/open.js";
import { pollFor } from "../system/libc.js";
import { readStatus } from "../system/proc.js";
import { GatedProgram } from "../target/gated-program.js";
import { STOP_TIMEOUT_MS } from "../target/ptrace/thread.js";
import type { StopReason } from "../trace/notes.js";
import type { Counting, CountRequest, Outcome } from "./counting.js";
import { between, type Reading } from "./counts.js";
import { Meters } from "./meters.js";
import { onHeldProgram, onProcesses } from "./openers.js";

const POLL_MS = 10;

function run(meters: Meters, start: Reading, pids: readonly number[], { options, interval }: CountRequest): Counting {
  const warnings: string[] = [];
  const deadline = start.elapsed + (options.duration ?? Infinity) * NS_A_MS;
  let isInterrupted = false;

  async function countUntilEnd(): Promise<StopReason> {
    for (let due = start.elapsed + (interval?.length ?? Infinity); ;) {
      await sleep(Math.min(POLL_MS, Math.max(0, Math.min(due, deadline) - meters.activity.now) / NS_A_MS));
      const now = meters.catchUp();
      if (meters.activity.isOver) return "exited";
      if (isInterrupted) return "interrupted";
      if (now >= deadline) return "duration";
      if (now >= due) interval!.show(between(start, meters.read()));
      while (due <= now) due += interval!.length;
    }
  }

  function conclude(stop: StopReason): Outcome {
    const last = meters.read();
    const { forks, lastEnd = last.elapsed } = meters.schedules;
    if (forks > 0 && !options.followForks)
      warnings.push(`the children of ${count(forks, "fork")} were not counted; add --follow-forks to count them`);
    // An end is noticed only at the next poll, and its record says when it was.
    const elapsed = stop === "exited" && lastEnd > start.elapsed ? lastEnd : last.elapsed;
    return { stop, reading: between(start, { ...last, elapsed }) };
  }

  const finished = countUntilEnd()
    .then(conclude)
    .finally(() => meters.activity.close());
  return { pid: pids[0]!, pids, warnings, finished, stop: () => ((isInterrupted = true), finished) };
}

function countRunning(pids: readonly number[], request: CountRequest): Counting {
  const { followForks = false } = request.options;
  const meters = new Meters(request.measures, inheritance(followForks), onProcesses(pids, followForks));
  return run(meters, meters.read(), pids, request);
}

/** Opens the events, which start at the exec, and lets that happen. */
function startProgram(program: GatedProgram, { measures, options }: CountRequest): [Meters, start: Reading] {
  // Until the launcher sleeps at the gate, its own exec could start them.
  pollFor(STOP_TIMEOUT_MS, () => readStatus(program.pid)?.get("State")?.startsWith("S"));
  const flags: Flag[] = [...inheritance(options.followForks ?? false), "disabled", "enable_on_exec"];
  const meters = new Meters(measures, flags, onHeldProgram(program.pid));
  const start = meters.read();
  program.openGate();
  pollFor(Infinity, () => meters.activity.hasRun || meters.activity.isOver);
  if (meters.activity.hasRun) return [meters, start];
  meters.activity.close();
  throw program.launchFailure();
}

function countLaunched(command: readonly (string | Buffer)[], request: CountRequest): Counting {
  const { stdout = "stdout", descriptors = [], streams = [0, 1, 2], inheritance, kill } = request.options;
  const program = new GatedProgram(command, { stdout, descriptors, streams, inheritance });
  try {
    const counting = run(...startProgram(program, request), [program.pid], request);
    const ended = counting.finished.catch(() => undefined).then(() => (kill ? program.end() : undefined));
    return { ...counting, exitStatus: () => ended.then(() => program.exitStatus()) };
  } catch (error) {
    program.discard();
    throw error;
  }
}

export function countWhole(request: CountRequest): Counting {
  const { target } = request;
  return "pids" in target ? countRunning(target.pids, request) : countLaunched(target.command, request);
}
