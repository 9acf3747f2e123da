// Counts whole processes. Nothing is put into them, and a launched program is counted from its exec.

import { setTimeout as sleep } from "node:timers/promises";
import { NS_A_MS } from "../../model/time.js";
import { count } from "../../model/words.js";
import { GatedProgram } from "../../process/held-program.js";
import { STOP_TIMEOUT_MS } from "../../process/ptrace/thread.js";
import { pollFor } from "../../system/libc.js";
import {
  type Flag,
  inheritance,
  type OpenOnThreads,
  readCounters,
  type ThreadEvents,
  WITH_TIMES,
} from "../../system/perf/open.js";
import { readStatus } from "../../system/proc.js";
import type { StopReason } from "../../trace/notes.js";
import { Activity, ScheduleTotals } from "./activity.js";
import {
  between,
  type Count,
  type Counted,
  type Counting,
  type CountRequest,
  onHeldProgram,
  onProcesses,
  type Readout,
} from "./counts.js";
import type { Measure } from "./measures.js";

const POLL_MS = 10;

/** The events on whole processes, and what they have counted. */
class ProcessCounters {
  readonly activity: Activity;
  readonly schedules = new ScheduleTotals();
  readonly #measures: readonly Measure[];
  /** By thread, and then by measure. */
  readonly #counters = new Map<ThreadEvents, (number | undefined)[]>();

  constructor(measures: readonly Measure[], flags: readonly Flag[], openOnThreads: OpenOnThreads) {
    this.#measures = measures;
    const wantsSwitches = measures.some(({ event, figure }) => figure && !event);
    this.activity = new Activity({ wantsSwitches, sampled: [], flags }, (open) =>
      openOnThreads((thread) => {
        open(thread);
        const counters = measures.map(({ event }) => event && thread.open(event, { flags, read_format: WITH_TIMES }));
        this.#counters.set(thread, counters);
      }),
    );
  }

  /** Takes in the records so far, and gives the time that they reach. */
  catchUp(): number {
    const { activity } = this;
    const { now } = activity;
    activity.gather();
    for (let record; (record = activity.next(now));) this.schedules.note(record);
    return now;
  }

  read(): Readout {
    const counted = this.#measures.map(({ event }, index) => event && readCounters(this.#countersOf(index)));
    const elapsed = this.catchUp();
    const [figures, coverage] = [this.schedules.counts, this.activity.schedulingCoverage()];
    const recorded = ({ figure }: Measure): Count | undefined => figure && { ...coverage, raw: figures[figure] };
    return { elapsed, counts: this.#measures.map((measure, index) => counted[index] ?? recorded(measure)) };
  }

  #countersOf(measure: number): number[] {
    return this.activity.rings.threads.map((thread) => this.#counters.get(thread)![measure]!);
  }
}

function run(counters: ProcessCounters, start: Readout, pids: readonly number[], request: CountRequest): Counting {
  const { options, interval } = request;
  const warnings: string[] = [];
  const deadline = start.elapsed + (options.duration ?? Infinity) * NS_A_MS;
  let isInterrupted = false;

  async function countUntilEnd(): Promise<StopReason> {
    for (let due = start.elapsed + (interval?.length ?? Infinity); ;) {
      await sleep(Math.min(POLL_MS, Math.max(0, Math.min(due, deadline) - counters.activity.now) / NS_A_MS));
      const now = counters.catchUp();
      if (counters.activity.isOver) return "exited";
      if (isInterrupted) return "interrupted";
      if (now >= deadline) return "duration";
      if (now >= due) interval!.show(between(start, counters.read()));
      while (due <= now) due += interval!.length;
    }
  }

  function conclude(stop: StopReason): Counted {
    const last = counters.read();
    const { forks, lastEnd = last.elapsed } = counters.schedules;
    if (forks > 0 && !options.followForks)
      warnings.push(`the children of ${count(forks, "fork")} were not counted; add --follow-forks to count them`);
    // An end is noticed only at the next poll, and its record says when it was.
    const elapsed = stop === "exited" && lastEnd > start.elapsed ? lastEnd : last.elapsed;
    return { stop, reading: between(start, { ...last, elapsed }) };
  }

  const finished = countUntilEnd()
    .then(conclude)
    .finally(() => counters.activity.rings.close());
  return { pid: pids[0]!, pids, warnings, finished, stop: () => ((isInterrupted = true), finished) };
}

/** Opens the events, which start at the exec, and lets that happen. */
function startProgram(program: GatedProgram, { measures, options }: CountRequest): [ProcessCounters, start: Readout] {
  // Until the launcher sleeps at the gate, the launcher's own exec could enable the events.
  pollFor(STOP_TIMEOUT_MS, () => readStatus(program.pid)?.get("State")?.startsWith("S"));
  const flags: Flag[] = [...inheritance(options.followForks ?? false), "disabled", "enable_on_exec"];
  const counters = new ProcessCounters(measures, flags, onHeldProgram(program.pid));
  const start = counters.read();
  program.openGate();
  pollFor(Infinity, () => counters.activity.hasRun || counters.activity.isOver);
  if (counters.activity.hasRun) return [counters, start];
  counters.activity.rings.close();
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
  if ("command" in target) return countLaunched(target.command, request);
  const { followForks = false } = request.options;
  const counters = new ProcessCounters(
    request.measures,
    inheritance(followForks),
    onProcesses(target.pids, followForks),
  );
  return run(counters, counters.read(), target.pids, request);
}
