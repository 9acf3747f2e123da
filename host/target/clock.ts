import koffi from "koffi";
import { BUILT_FILES } from "../system/built-files.js";

/** One instant, counted from the start of the run by the processor's counter and by the system's monotonic clock. */
export interface Instant {
  readonly ticks: number;
  readonly nanoseconds: number;
}

const HALF_RANGE = 2 ** 32;

export class RunClock {
  readonly startedAt = Date.now();
  readonly #read = koffi.load(BUILT_FILES.clock).func("void read_clocks(void *clocks)");
  readonly #clocks = new BigUint64Array(2);
  readonly #origin: BigUint64Array;
  readonly #originLow: number;
  readonly #originHigh: number;

  constructor() {
    this.#read(this.#clocks);
    this.#origin = this.#clocks.slice();
    const [low, high] = new Uint32Array(this.#origin.buffer);
    this.#originLow = low!;
    this.#originHigh = high!;
  }

  now(): Instant {
    this.#read(this.#clocks);
    const [ticks, nanoseconds] = Array.from(this.#clocks, (value, index) => Number(value - this.#origin[index]!));
    return { ticks: ticks!, nanoseconds: nanoseconds! };
  }

  /** From the halves of a raw reading of the counter. */
  ticksOf(low: number, high: number): number {
    return ((high >>> 0) - this.#originHigh) * HALF_RANGE + ((low >>> 0) - this.#originLow);
  }
}
