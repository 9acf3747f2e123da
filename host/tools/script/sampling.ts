// Serves `profile-N` probes from the sampler of `tracepin profile`, which has one rate for them all.

import { liveAddress, type LiveAddress } from "../../model/address.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { NS_A_MS } from "../../model/time.js";
import type { CodeName } from "../../symbols/symboliser.js";
import type { SampleNames, Sampler, SamplerHost, Sampling, ThreadStart } from "../../tracer/sampler.js";
import { isKernelAddress } from "../profile/code-files.js";
import { planSampling, type SamplingPlan } from "../profile/plan.js";
import { PerfSampler, processorOf } from "../profile/sampler.js";
import { callersOf } from "./processes.js";

/** The kernel counts a period for each thread by itself, so a longer one would miss short threads altogether. */
const LONGEST_PERIOD = 10 * NS_A_MS;
const MOST_THREADS = 100_000;

export class ScriptSampling implements Sampling {
  readonly texts = ["profile"];
  readonly processorOf = processorOf;
  /** Of the samples, in nanoseconds of a thread's time on a processor. */
  readonly #period: number;
  readonly plan: SamplingPlan;
  readonly #starts: ThreadStart[] = [];
  #sampler: SampleNames | undefined;

  constructor(periods: readonly number[]) {
    const shortest = Math.min(...periods);
    this.#period = shortest / Math.ceil(shortest / LONGEST_PERIOD);
    this.plan = { ...planSampling({ period: Math.round(this.#period), waits: false }), recordsProcessor: true };
  }

  get isKernelHidden(): boolean {
    return this.plan.isKernelHidden;
  }

  start(host: SamplerHost): Sampler {
    return (this.#sampler = new PerfSampler(this.plan, host, (start) => this.onThreadStart(start)));
  }

  onRemoteStart(names: SampleNames): void {
    this.#sampler = names;
  }

  onThreadStart(start: ThreadStart): void {
    this.#starts.push(start);
  }

  /** The threads that have started by then, since the last call. */
  takeStarts(time: number): ThreadStart[] {
    const later = this.#starts.findIndex((start) => start.time > time);
    return this.#starts.splice(0, later < 0 ? Infinity : later);
  }

  paceOf(period: number): Pace {
    return new Pace(this.#period / period);
  }

  /** A sample as a script sees it: with only the program's stack, and with `arg0` in the kernel or `arg1` in the program. */
  sampleOf(frame: RawSnapshot): { frame: RawSnapshot; arguments: bigint[] } {
    if (!isKernelAddress(frame.pc)) return { frame, arguments: [0n, frame.pc] };
    const [top, ...callers] = callersOf(frame);
    const captures = frame.captures.map((it) => (it.kind === "stack" ? { ...it, callers } : it));
    const { number, time, pid, tid, probe, position, body } = frame;
    const positionsAt: RawSnapshot["positionsAt"] = (address) => frame.positionsAt(address);
    const pc = top?.pc ?? liveAddress(0);
    return {
      frame: { number, time, pid, tid, probe, position, pc, captures, body, positionsAt },
      arguments: [frame.pc, 0n],
    };
  }

  nameOf(space: number): string | undefined {
    return this.#sampler?.nameOf(space);
  }

  symbolAt(space: number, address: LiveAddress): CodeName | undefined {
    return this.#sampler?.symbolAt(space, address);
  }
}

/** Chooses the samples at which one probe fires. Each thread starts at a random point of the period, so none is favoured. */
export class Pace {
  /** By thread: the part of a period that it has run. */
  readonly #progress = new Map<number, number>();

  /** `step` is the part of the probe's period that one sample stands for. */
  constructor(private readonly step: number) {}

  firesAt({ tid }: RawSnapshot): boolean {
    if (this.#progress.size > MOST_THREADS) this.#progress.clear();
    const progress = (this.#progress.get(tid) ?? Math.random()) + this.step;
    this.#progress.set(tid, progress % 1);
    return progress >= 1;
  }
}
