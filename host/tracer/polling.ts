// When the host looks at the buffer.

import { availableParallelism } from "node:os";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { pause } from "../system/libc.js";
import type { BlockPool } from "./buffer/block-pool.js";

/** Under this much a pass, the host sleeps between passes. */
const BUSY_BYTES = 256 * 1024;
/** An idle host looks again before hits at this rate could fill a quarter of the buffer. */
const FASTEST_BYTES_A_MS = 2e6;
const LONGEST_SLEEP_MS = 10;
const LONGEST_BURST_MS = 100;
/**
 * A thread that execs or loads a library waits for the next pass, and others mostly follow it. A busy thread that has
 * written nothing since the last pass has mostly just been preempted.
 */
const ALERT_MS = 500;
/** For this long after one, the host looks more often than a timer can. */
const EAGER_MS = 3;
const EAGER_PAUSE_MS = 0.05;
/** After this long with little to do, the host can spare some milliseconds. */
const QUIET_MS = 300;

export class Poller {
  readonly #idleSleep: number;
  readonly #burstSleep: number;
  readonly #processors = availableParallelism();
  #servedAt = -Infinity;
  #busyAt = performance.now();

  constructor(
    /** A circular run has none. */
    readonly pool: BlockPool | undefined,
    bufferSize: number,
    /** It is called once, when the run is first quiet. */
    private whenQuiet: (() => void) | undefined,
  ) {
    this.#idleSleep = Math.min(LONGEST_SLEEP_MS, bufferSize / 4 / FASTEST_BYTES_A_MS);
    // In a burst every processor is writing, and there is half of the room.
    this.#burstSleep = Math.min(LONGEST_SLEEP_MS, bufferSize / 8 / this.#processors / FASTEST_BYTES_A_MS);
  }

  /** Where packing would take a processor from the program, a burst that fits half of the buffer is left to end. */
  async beforePass(): Promise<void> {
    const deadline = performance.now() + LONGEST_BURST_MS;
    while (this.#isInBurst() && performance.now() < deadline) await sleep(this.#burstSleep);
  }

  /** The pass took so many bytes. `hasServed` says that a thread was waiting for the host. */
  async afterPass(taken: number, hasServed: boolean): Promise<void> {
    if (hasServed) this.#servedAt = performance.now();
    if (hasServed || taken >= BUSY_BYTES) this.#busyAt = performance.now();
    if (this.whenQuiet && performance.now() - this.#busyAt > QUIET_MS) {
      this.whenQuiet();
      this.whenQuiet = undefined;
    }
    const sinceServed = performance.now() - this.#servedAt;
    if (sinceServed < EAGER_MS && taken < BUSY_BYTES) pause(EAGER_PAUSE_MS);
    if (sinceServed < EAGER_MS || taken >= BUSY_BYTES) return nextTurn();
    await sleep(taken > 0 || performance.now() - this.#busyAt < ALERT_MS ? 0 : this.#idleSleep);
  }

  #isInBurst(): boolean {
    const { pool } = this;
    if (!pool || 2 * pool.freeCount <= pool.count) return false;
    pool.refresh();
    return pool.busyThreads >= this.#processors && pool.bytesToPack >= BUSY_BYTES;
  }
}
