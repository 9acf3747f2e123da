// Takes records out of the shared buffer, and gives the blocks back. Each pass notes the time, then takes every whole
// record that is stamped before it.

import type { TraceWriter } from "../../trace/trace-writer.js";
import { errors } from "../errors.js";
import { BlockPool, type TargetIds } from "./block-pool.js";
import type { Instant, RunClock } from "./clock.js";
import type { SharedBuffer } from "./shared-buffer.js";

/** Long enough for any store that a thread made before the recall to have been seen. */
const RECALL_NS = 1e6;

export class Drain {
  readonly pool: BlockPool;
  readonly #source: Buffer;
  readonly #clock: RunClock;
  readonly #writer: Pick<TraceWriter, "add">;
  #previous: Instant;
  #recalledAt: number | undefined;

  constructor(buffer: SharedBuffer, clock: RunClock, writer: Pick<TraceWriter, "add">, targets: readonly TargetIds[]) {
    this.#source = Buffer.from(buffer.cells.buffer);
    this.#clock = clock;
    this.#previous = clock.start;
    this.#writer = writer;
    this.pool = new BlockPool(buffer, targets);
  }

  /** Of the last pass, in nanoseconds since the run began. */
  get time(): number {
    return this.#previous.nanoseconds;
  }

  makeRoomFor(body: number): void {
    this.pool.makeRoomFor(body);
  }

  /** Says how many bytes it took. */
  pass(): number {
    const { pool } = this;
    const now = this.#clock.now();
    const cursors = pool.refresh();
    const before = pool.bytesToPack;
    const onProgress = (): void => pool.releaseOldest();
    if (before > 0 && !this.#writer.add({ source: this.#source, cursors, from: this.#previous, to: now, onProgress }))
      throw errors.bufferOverwritten();
    this.#recallBlocks(pool.endPass(), now.nanoseconds);
    this.#previous = now;
    return before - pool.bytesToPack;
  }

  /** Idle and dead threads hold blocks too, and may hold too many. */
  #recallBlocks(held: number, time: number): void {
    if (this.#recalledAt === undefined && 2 * held >= this.pool.count) {
      this.pool.recall();
      this.#recalledAt = this.#clock.now().nanoseconds;
    } else if (this.#recalledAt !== undefined && time - this.#recalledAt >= RECALL_NS) {
      this.pool.closeRecalled();
      this.#recalledAt = undefined;
    }
  }
}
