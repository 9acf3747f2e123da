// The host's handle on native/host/pool.c and drain.c, which keep the books on the buffer's blocks.

import { BUFFER_LAYOUT, CURSOR } from "../../generated/layout.js";
import { hostLibrary } from "../../system/host-library.js";
import { packStruct } from "../../system/struct.js";
import { errors } from "../errors.js";
import {
  blockSizeFor,
  type BufferLayout,
  FEWEST_BLOCKS,
  type SharedBuffer,
  smallestBlockFor,
} from "./shared-buffer.js";

const sizeOfPool = hostLibrary.func("size_t size_of_pool(void *layout)");
const beginPool = hostLibrary.func("void begin_pool(void *pool, void *buffer, void *layout, void *cursors)");
const enlargeBlocks = hostLibrary.func("bool enlarge_blocks(void *pool, uint32_t units, uint32_t large_units)");
const refreshCursors = hostLibrary.func("int refresh_cursors(void *pool, void *roots)");
const bytesToPack = hostLibrary.func("uint32_t bytes_to_pack(void *pool)");
const countBusyThreads = hostLibrary.func("uint32_t count_busy_threads(void *pool)");
const releaseOldest = hostLibrary.func("void release_oldest(void *pool)");
const endPass = hostLibrary.func("uint32_t end_pass(void *pool)");
const recallBlocks = hostLibrary.func("void recall_blocks(void *pool)");
const closeRecalledBlocks = hostLibrary.func("void close_recalled_blocks(void *pool)");

/** When blocks grow under --within, and how many of the large ones would fill the buffer. */
const FLOOD = { blocksTaken: 256, mostThreads: 32, largeInBuffer: 1024 };

/** The ids by which a process that the run was given knows itself, and by which it is recorded. */
export type TargetIds = readonly [inner: number, outer: number];

/** As a `struct buffer_layout`. */
export function packLayout(layout: BufferLayout): Buffer {
  const { writers, writerCount, ring, ringLength, circle = 0, blocks, blockSize, blockCount } = layout;
  const places = { writers, writer_count: writerCount, ring, ring_length: ringLength, circle, blocks };
  const speculations = BigInt(layout.speculations ?? 0);
  return packStruct(BUFFER_LAYOUT, { ...places, block_size: blockSize, block_count: blockCount, speculations });
}

/** How many units a block needs, to hold a record with such a body. Blocks have `present` units so far. */
export function unitsFor(body: number, present: number, { blockSize, blockCount, circle }: BufferLayout): number {
  const smallest = smallestBlockFor(body);
  if (smallest <= present * blockSize) return present;
  const rounded = (size: number, round: (exponent: number) => number): number =>
    2 ** round(Math.log2(size / blockSize));
  const wanted = blockSizeFor(body, blockCount * blockSize, circle !== undefined);
  const units = Math.max(rounded(smallest, Math.ceil), rounded(wanted, Math.floor));
  if (blockCount < FEWEST_BLOCKS * units) throw errors.snapshotTooLargeNow();
  return units;
}

export class BlockPool {
  readonly #buffer: SharedBuffer;
  readonly #pool: Buffer;
  readonly #cursors: Buffer;
  readonly #targets: Uint32Array;
  /** Of the blocks from now on: half the buffer is in each size, and the two may be equal. */
  #units = 1;
  #largeUnits = 1;

  constructor(buffer: SharedBuffer, targets: readonly TargetIds[]) {
    const layout = packLayout(buffer.layout);
    this.#buffer = buffer;
    this.#targets = Uint32Array.from(targets.flat());
    this.#pool = Buffer.from(new ArrayBuffer(sizeOfPool(layout) as number));
    this.#cursors = Buffer.from(new ArrayBuffer(buffer.layout.blockCount * CURSOR.size));
    beginPool(this.#pool, buffer.cells, layout, this.#cursors);
  }

  get count(): number {
    const half = this.#buffer.layout.blockCount / 2;
    return Math.floor(half / this.#units + half / this.#largeUnits);
  }

  get bytesToPack(): number {
    return bytesToPack(this.#pool) as number;
  }

  /** As of the last refresh. */
  get busyThreads(): number {
    return countBusyThreads(this.#pool) as number;
  }

  get freeCount(): number {
    return (this.#buffer.get("given") - this.#buffer.get("taken")) | 0;
  }

  /** Gives a table of cursors, one for each block that threads have taken. */
  refresh(): Buffer {
    const count = refreshCursors(this.#pool, this.#targets) as number;
    if (count < 0) throw errors.bufferOverwritten();
    return this.#cursors.subarray(0, count * CURSOR.size);
  }

  /** During a pass, gives back the first blocks whose cursors have come to their ends. */
  releaseOldest(): void {
    releaseOldest(this.#pool);
  }

  /** Gives back all that are finished, and says how many are not. */
  endPass(): number {
    return endPass(this.#pool) as number;
  }

  recall(): void {
    recallBlocks(this.#pool);
  }

  closeRecalled(): void {
    closeRecalledBlocks(this.#pool);
  }

  /** From now on, every block that a thread takes holds a record with such a body. */
  makeRoomFor(body: number): void {
    const units = unitsFor(body, this.#units, this.#buffer.layout);
    if (units > this.#units) this.#enlargeTo(units, Math.max(units, this.#largeUnits));
  }

  /**
   * Under --within, a thread can discard only a call that fits its block. Where a few threads fill many, half the buffer
   * goes to large blocks, and such a thread stays in the first that it gets. The rest is for threads that start later.
   */
  enlargeIfFlooded(): void {
    const units = 2 ** Math.floor(Math.log2(this.#buffer.layout.blockCount / FLOOD.largeInBuffer));
    if (units <= this.#largeUnits || this.count - this.freeCount < FLOOD.blocksTaken) return;
    this.refresh();
    if (this.busyThreads <= FLOOD.mostThreads) this.#enlargeTo(this.#units, units);
  }

  #enlargeTo(units: number, largeUnits: number): void {
    [this.#units, this.#largeUnits] = [units, largeUnits];
    if (!enlargeBlocks(this.#pool, units, largeUnits)) throw errors.bufferOverwritten();
  }
}
