import { hostLibrary } from "../system/host-library.js";

/** One instant: by the processor's counter, and in nanoseconds since the run began. */
export interface Instant {
  readonly ticks: bigint;
  readonly nanoseconds: number;
}

const readClocks = hostLibrary.func("void read_clocks(void *clocks)");

export class RunClock {
  readonly startedAt = Date.now();
  readonly start: Instant;
  readonly #clocks = new BigUint64Array(2);
  readonly #origin: bigint;

  constructor() {
    readClocks(this.#clocks);
    this.#origin = this.#clocks[1]!;
    this.start = { ticks: this.#clocks[0]!, nanoseconds: 0 };
  }

  now(): Instant {
    readClocks(this.#clocks);
    return { ticks: this.#clocks[0]!, nanoseconds: Number(this.#clocks[1]! - this.#origin) };
  }
}
