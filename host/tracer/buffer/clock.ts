import { hostLibrary } from "../../system/host-library.js";

/** One instant: by the processor's counter, and in nanoseconds since the run began. */
export interface Instant {
  readonly ticks: bigint;
  readonly nanoseconds: number;
}

const readClocks = hostLibrary.func("void read_clocks(void *clocks)");

const SHORTEST_CALIBRATION_NS = 50e6;

let rate: number | undefined;

/** Measured once, over the time since this module was loaded. */
export function nanosecondsATick(): number {
  while (rate === undefined) {
    const { ticks, nanoseconds } = sinceLoading.now();
    if (nanoseconds >= SHORTEST_CALIBRATION_NS) rate = nanoseconds / Number(ticks - sinceLoading.start.ticks);
  }
  return rate;
}

/** Time 0 of a run. */
export interface Origin {
  /** In milliseconds since 1970. */
  readonly startedAt: number;
  readonly ticks: bigint;
  /** The monotonic clock, in nanoseconds. */
  readonly monotonic: bigint;
}

export function originNow(): Origin {
  const clocks = new BigUint64Array(2);
  readClocks(clocks);
  return { startedAt: Date.now(), ticks: clocks[0]!, monotonic: clocks[1]! };
}

export class RunClock {
  readonly start: Instant;
  readonly #clocks = new BigUint64Array(2);

  constructor(readonly origin = originNow()) {
    this.start = { ticks: origin.ticks, nanoseconds: 0 };
  }

  now(): Instant {
    readClocks(this.#clocks);
    return { ticks: this.#clocks[0]!, nanoseconds: Number(this.#clocks[1]! - this.origin.monotonic) };
  }
}

const sinceLoading = new RunClock();

/** Probes count their `time` from this instant, at `nanosecondsATick`. */
export const CLOCK_ORIGIN = { ticks: sinceLoading.start.ticks, nanoseconds: sinceLoading.origin.monotonic };

/** How far the time of probes is ahead of the monotonic clock by now, in nanoseconds. */
export function driftOfProbes(): number {
  const rate = nanosecondsATick();
  const { ticks, nanoseconds } = sinceLoading.now();
  return Number(ticks - CLOCK_ORIGIN.ticks) * rate - nanoseconds;
}
