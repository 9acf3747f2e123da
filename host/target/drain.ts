// Takes records out of the shared buffer, and gives the blocks back. Each pass notes the time, then takes every whole
// record that is stamped before it.

import { BLOCK, NATIVE, WRITER } from "../generated/layout.js";
import { WORD } from "../model/record-layout.js";
import type { TraceWriter } from "../trace/trace-writer.js";
import { BlockPool, type TakenBlock } from "./block-pool.js";
import type { Instant, RunClock } from "./clock.js";
import { errors } from "./errors.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

/** A block that a thread has taken. Offsets are in bytes, from the start of the buffer. */
interface OpenBlock extends TakenBlock {
  readonly start: number;
  position: number;
  end: number;
  pid: number;
  tid: number;
  writer: number;
  closed: boolean;
}

/** Turns the id by which a process of that root knows itself into the one to record. */
type OuterPid = (pid: number, root: number) => number;

/** Long enough for any store that a thread made before the recall to have been seen. */
const RECALL_NS = 1e6;
const LEASE_BLOCK_BITS = BigInt(NATIVE.LEASE_BLOCK_BITS);

export class Drain {
  readonly pool: BlockPool;
  readonly #buffer: SharedBuffer;
  readonly #cells: Int32Array;
  readonly #clock: RunClock;
  readonly #writer: Pick<TraceWriter, "add">;
  readonly #outerPid: OuterPid;
  readonly #open = new Set<OpenBlock>();
  #previous: Instant;
  #recall: { readonly blocks: readonly OpenBlock[]; readonly time: number } | undefined;

  constructor(buffer: SharedBuffer, clock: RunClock, writer: Pick<TraceWriter, "add">, outerPid: OuterPid) {
    this.#buffer = buffer;
    this.#cells = buffer.cells;
    this.#clock = clock;
    this.#previous = clock.start;
    this.#writer = writer;
    this.#outerPid = outerPid;
    this.pool = new BlockPool(buffer);
  }

  /** Of the last pass, in nanoseconds since the run began. */
  get time(): number {
    return this.#previous.nanoseconds;
  }

  /** Says how many bytes it took. */
  pass(): number {
    const now = this.#clock.now();
    this.#adoptTakenBlocks();
    for (const block of this.#open) this.#refresh(block);
    const cursors = [...this.#open].filter(({ position, end }) => position < end);
    const waiting = (): number => cursors.reduce((sum, { position, end }) => sum + end - position, 0);
    const before = waiting();
    const source = Buffer.from(this.#cells.buffer);
    // A pass through a full buffer is long, and threads may be waiting for the blocks that it has finished with.
    const closed = cursors.flatMap((block, index) => (block.closed ? index : []));
    let finished = 0;
    const onProgress = (positionOf: (cursor: number) => number): void => {
      for (let index; (index = closed[finished]) !== undefined && positionOf(index) === cursors[index]!.end; finished++)
        this.#release(cursors[index]!);
    };
    if (before > 0 && !this.#writer.add({ source, cursors, from: this.#previous, to: now, onProgress }))
      throw errors.bufferOverwritten();
    for (const block of this.#open) if (block.closed && block.position === block.end) this.#release(block);
    this.#recallBlocks(now.nanoseconds);
    this.#previous = now;
    return before - waiting();
  }

  #release(block: OpenBlock): void {
    this.#open.delete(block);
    this.pool.release(block);
  }

  #adoptTakenBlocks(): void {
    const { blocks, blockSize } = this.#buffer.layout;
    for (const { index, units, turn } of this.pool.takenBlocks()) {
      const start = blocks + index * blockSize;
      const position = start + BLOCK.size;
      this.#open.add({ index, units, turn, start, position, end: position, pid: 0, tid: 0, writer: 0, closed: false });
    }
  }

  /** The order of these loads matters: a writer's cursor leaves a block only after the block is closed. */
  #refresh(block: OpenBlock): void {
    const cells = this.#cells;
    const { writers, writerCount, blockSize } = this.#buffer.layout;
    if (block.tid === 0) {
      block.tid = Atomics.load(cells, (block.start + BLOCK.tid) / CELL);
      const writer = (cells[(block.start + BLOCK.writer) / CELL]! >>> 0) % writerCount;
      block.pid = this.#outerPid(cells[(block.start + BLOCK.pid) / CELL]!, Math.floor(writer / NATIVE.WRITER_COUNT));
      block.writer = writers + WRITER.size * writer;
    }
    if (block.tid === 0 || block.closed) return;
    const written = this.#lengthByCursor(block);
    const used = Atomics.load(cells, (block.start + BLOCK.used) / CELL);
    const length = used || written;
    const isInBlock = length % WORD === 0 && length <= block.units * blockSize && block.start + length >= block.end;
    if (used !== 0 && !isInBlock) throw errors.bufferOverwritten();
    if (isInBlock) block.end = block.start + length;
    block.closed = used !== 0;
  }

  #lengthByCursor({ writer, start }: OpenBlock): number {
    return writer + (Atomics.load(this.#cells, (writer + WRITER.cursor) / CELL) >>> 0) - start;
  }

  /**
   * Idle and dead threads hold blocks too. When they may hold too many, each writer's limit is set to zero. A little
   * later, one that is not busy can add nothing more to its block, which is then closed for it.
   */
  #recallBlocks(time: number): void {
    const { words } = this.#buffer;
    const limitOf = ({ writer }: OpenBlock): number => (writer + WRITER.limit) / WORD;
    if (!this.#recall && 2 * this.#open.size >= this.pool.count) {
      const blocks = [...this.#open].filter((block) => block.tid !== 0 && !block.closed);
      for (const block of blocks) Atomics.store(words, limitOf(block), 0n);
      this.#recall = { blocks, time: this.#clock.now().nanoseconds };
    } else if (this.#recall && time - this.#recall.time >= RECALL_NS) {
      for (const block of this.#recall.blocks) {
        const isBusy = Atomics.load(this.#cells, (block.writer + WRITER.owner) / CELL) & NATIVE.WRITER_BUSY;
        if (!isBusy && Atomics.load(words, limitOf(block)) === 0n) this.#close(block);
      }
      this.#recall = undefined;
    }
  }

  #close(block: OpenBlock): void {
    const length = this.#lengthByCursor(block);
    const lease = (BigInt(block.turn >>> 0) << LEASE_BLOCK_BITS) | BigInt(block.index + 1);
    if (Atomics.compareExchange(this.#buffer.words, (block.writer + WRITER.lease) / WORD, lease, 0n) !== lease) return;
    Atomics.store(this.#cells, (block.start + BLOCK.used) / CELL, length);
  }
}
