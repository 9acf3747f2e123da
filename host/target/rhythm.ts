// When the host looks at the buffer.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { isMachineCrowded } from "../system/scheduling.js";
import type { SharedBuffer } from "./shared-buffer.js";

/** Under this much a pass, the host sleeps between passes. */
const BUSY_BYTES = 256 * 1024;
/** An idle host looks again before hits at this rate could fill a quarter of the buffer. */
const FASTEST_BYTES_A_MS = 2e6;
const LONGEST_SLEEP_MS = 10;
const LONGEST_BURST_MS = 50;
const BURST_POLL_MS = 2;

export class Rhythm {
  readonly #idleSleep: number;
  #busyAt = -Infinity;

  constructor(
    readonly buffer: SharedBuffer,
    bufferSize: number,
  ) {
    this.#idleSleep = Math.min(LONGEST_SLEEP_MS, bufferSize / 4 / FASTEST_BYTES_A_MS);
  }

  /** After a pass that took so many bytes. */
  async awaitNextPass(taken: number): Promise<void> {
    if (taken >= BUSY_BYTES) {
      this.#busyAt = performance.now();
      return nextTurn();
    }
    const before = this.#freeBlocks();
    await sleep(taken > 0 ? 0 : this.#idleSleep);
    if (performance.now() - this.#busyAt > LONGEST_BURST_MS) await this.#sitOutBurst(before);
  }

  /** Where packing would take a processor from the program, a burst that fits half of the buffer is left to end. */
  async #sitOutBurst(freeBefore: number): Promise<void> {
    const { blockCount, blockSize } = this.buffer.layout;
    const deadline = performance.now() + LONGEST_BURST_MS;
    if ((freeBefore - this.#freeBlocks()) * blockSize < BUSY_BYTES) return;
    while (2 * this.#freeBlocks() > blockCount && performance.now() < deadline && isMachineCrowded())
      await sleep(BURST_POLL_MS);
  }

  #freeBlocks(): number {
    return (this.buffer.get("given") - this.buffer.get("taken")) | 0;
  }
}
