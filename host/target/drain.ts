// Takes records out of the shared buffer, and gives the blocks back. Each pass notes the time, then takes every whole
// record that is stamped before it.

import { BLOCK, NATIVE, WRITER } from "../generated/layout.js";
import { WORD } from "../model/record-layout.js";
import type { TraceWriter } from "../trace/trace-writer.js";
import type { Instant, RunClock } from "./clock.js";
import { errors } from "./errors.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

/** A block that a thread has taken. Offsets are in bytes, from the start of the buffer. */
interface OpenBlock {
  readonly index: number;
  readonly start: number;
  /** How many blocks were taken before it. */
  readonly turn: number;
  position: number;
  end: number;
  pid: number;
  tid: number;
  writer: number;
  closed: boolean;
}

/** Long enough for any store that a thread made before the recall to have been seen. */
const RECALL_NS = 1e6;
const LEASE_BLOCK_BITS = BigInt(NATIVE.LEASE_BLOCK_BITS);

export class Drain {
  readonly #buffer: SharedBuffer;
  readonly #cells: Int32Array;
  readonly #clock: RunClock;
  readonly #writer: TraceWriter;
  readonly #outerPid: (pid: number) => number;
  /** Our own copy of the ring, which the program cannot write to. */
  readonly #ring: Int32Array;
  readonly #open = new Set<OpenBlock>();
  #given = 0;
  #adopted = 0;
  #previous: Instant;
  #recall: { readonly blocks: readonly OpenBlock[]; readonly time: number } | undefined;

  /** `outerPid` turns the id by which a process knows itself into the one to record. */
  constructor(buffer: SharedBuffer, clock: RunClock, writer: TraceWriter, outerPid: (pid: number) => number) {
    this.#buffer = buffer;
    this.#cells = buffer.cells;
    this.#clock = clock;
    this.#previous = clock.start;
    this.#writer = writer;
    this.#outerPid = outerPid;
    this.#ring = new Int32Array(buffer.layout.ringLength);
    for (let index = 0; index < buffer.layout.blockCount; index++) this.#give(index);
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
    if (before > 0 && !this.#writer.add({ source, cursors, from: this.#previous, to: now }))
      throw errors.bufferOverwritten();
    for (const block of this.#open) {
      if (!block.closed || block.position < block.end) continue;
      this.#open.delete(block);
      this.#give(block.index);
    }
    this.#recallBlocks(now.nanoseconds);
    this.#previous = now;
    return before - waiting();
  }

  #give(index: number): void {
    const { ring, blocks, blockSize } = this.#buffer.layout;
    const header = (blocks + index * blockSize) / CELL;
    const slot = this.#given & (this.#ring.length - 1);
    this.#cells.fill(0, header, header + BLOCK.size / CELL);
    this.#cells[ring / CELL + slot] = this.#ring[slot] = index;
    this.#given = (this.#given + 1) | 0;
    this.#buffer.set("given", this.#given);
  }

  #adoptTakenBlocks(): void {
    const { blocks, blockSize } = this.#buffer.layout;
    for (const taken = this.#buffer.get("taken"); this.#adopted !== taken; this.#adopted = (this.#adopted + 1) | 0) {
      if (this.#adopted === this.#given) throw errors.bufferOverwritten();
      const index = this.#ring[this.#adopted & (this.#ring.length - 1)]!;
      const start = blocks + index * blockSize;
      const position = start + BLOCK.size;
      this.#open.add({
        index,
        start,
        turn: this.#adopted,
        position,
        end: position,
        pid: 0,
        tid: 0,
        writer: 0,
        closed: false,
      });
    }
  }

  /** The order of these loads matters: a writer's cursor leaves a block only after the block is closed. */
  #refresh(block: OpenBlock): void {
    const cells = this.#cells;
    const { writers, blockSize } = this.#buffer.layout;
    if (block.tid === 0) {
      block.tid = Atomics.load(cells, (block.start + BLOCK.tid) / CELL);
      block.pid = this.#outerPid(cells[(block.start + BLOCK.pid) / CELL]!);
      block.writer = writers + WRITER.size * (cells[(block.start + BLOCK.writer) / CELL]! & (NATIVE.WRITER_COUNT - 1));
    }
    if (block.tid === 0 || block.closed) return;
    const written = this.#lengthByCursor(block);
    const used = Atomics.load(cells, (block.start + BLOCK.used) / CELL);
    const length = used || written;
    const isInBlock = length % WORD === 0 && length <= blockSize && block.start + length >= block.end;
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
    const { words, layout } = this.#buffer;
    const limitOf = ({ writer }: OpenBlock): number => (writer + WRITER.limit) / WORD;
    if (!this.#recall && 2 * this.#open.size >= layout.blockCount) {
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
