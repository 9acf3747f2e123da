// Takes records out of the shared buffer, in time order, and gives the blocks back.
//
// Each pass notes the time, then takes every whole record stamped before it. A record that was still being written
// comes in a later pass, with a stamp earlier than some that have gone out. It is given their time: its hit was still
// under way then, so that time is as true as its own, and nothing has to wait for a thread that was preempted.

import TinyQueue from "tinyqueue";
import { BLOCK, NATIVE, RECORD, WRITER } from "../generated/layout.js";
import { WORD } from "../model/record-layout.js";
import type { TraceWriter } from "../trace/trace-writer.js";
import type { Instant, RunClock } from "./clock.js";
import { errors } from "./errors.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

/** A block that a thread has taken. Positions are indexes of the buffer's cells. */
interface OpenBlock {
  readonly index: number;
  readonly start: number;
  /** How many blocks were taken before it. */
  readonly turn: number;
  position: number;
  end: number;
  pid: number;
  tid: number;
  /** The offset of its writer, in bytes. */
  writer: number;
  closed: boolean;
  /** Of the record at `position`. */
  ticks: number;
}

const PROBE = RECORD.probe / CELL;
const LENGTH = RECORD.length / CELL;
const TICKS = RECORD.ticks / CELL;
const HEADER = RECORD.size / CELL;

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
  #previous: Instant = { ticks: 0, nanoseconds: 0 };
  #lastTime = 0;
  #recall: { readonly blocks: readonly OpenBlock[]; readonly time: number } | undefined;

  /** `outerPid` turns the id by which a process knows itself into the one to record. */
  constructor(buffer: SharedBuffer, clock: RunClock, writer: TraceWriter, outerPid: (pid: number) => number) {
    this.#buffer = buffer;
    this.#cells = buffer.cells;
    this.#clock = clock;
    this.#writer = writer;
    this.#outerPid = outerPid;
    this.#ring = new Int32Array(buffer.layout.ringLength);
    for (let index = 0; index < buffer.layout.blockCount; index++) this.#give(index);
  }

  /** Of the last pass, in nanoseconds since the run began. */
  get time(): number {
    return this.#previous.nanoseconds;
  }

  get lastRecordTime(): number {
    return this.#lastTime;
  }

  /** Says how many bytes it took. */
  pass(): number {
    const now = this.#clock.now();
    this.#adoptTakenBlocks();
    const queue = new TinyQueue<OpenBlock>([], (a, b) => a.ticks - b.ticks);
    for (const block of this.#open) {
      this.#refresh(block);
      this.#enqueueOrRetire(block, queue, now);
    }
    let cells = 0;
    for (let block; (block = queue.pop());) {
      cells -= block.position;
      this.#takeRecords(block, queue.peek()?.ticks ?? now.ticks, now);
      cells += block.position;
      this.#enqueueOrRetire(block, queue, now);
    }
    this.#recallBlocks(now.nanoseconds);
    this.#previous = now;
    return cells * CELL;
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
      const start = (blocks + index * blockSize) / CELL;
      const position = start + BLOCK.size / CELL;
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
        ticks: NaN,
      });
    }
  }

  /** The order of these loads matters: a writer's cursor leaves a block only after the block is closed. */
  #refresh(block: OpenBlock): void {
    const cells = this.#cells;
    const { writers, blockSize } = this.#buffer.layout;
    if (block.tid === 0) {
      block.tid = Atomics.load(cells, block.start + BLOCK.tid / CELL);
      block.pid = this.#outerPid(cells[block.start + BLOCK.pid / CELL]!);
      block.writer = writers + WRITER.size * (cells[block.start + BLOCK.writer / CELL]! & (NATIVE.WRITER_COUNT - 1));
    }
    if (block.tid === 0 || block.closed) return;
    const written = this.#lengthByCursor(block);
    const used = Atomics.load(cells, block.start + BLOCK.used / CELL);
    const length = used || written;
    const isInBlock = length % WORD === 0 && length <= blockSize && block.start + length / CELL >= block.end;
    if (used !== 0 && !isInBlock) throw errors.bufferOverwritten();
    if (isInBlock) block.end = (block.start + length / CELL) | 0;
    block.closed = used !== 0;
  }

  #lengthByCursor({ writer, start }: OpenBlock): number {
    return writer + (Atomics.load(this.#cells, (writer + WRITER.cursor) / CELL) >>> 0) - start * CELL;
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
    Atomics.store(this.#cells, block.start + BLOCK.used / CELL, length);
  }

  #enqueueOrRetire(block: OpenBlock, queue: TinyQueue<OpenBlock>, now: Instant): void {
    const { position } = block;
    if (position < block.end) {
      block.ticks = this.#clock.ticksOf(this.#cells[position + TICKS]!, this.#cells[position + TICKS + 1]!);
      if (block.ticks <= now.ticks) queue.push(block);
    } else if (block.closed) {
      this.#open.delete(block);
      this.#give(block.index);
    }
  }

  /** Times come from the readings of both clocks on either side, so they follow the system's clock exactly. */
  #takeRecords(block: OpenBlock, lastTicks: number, now: Instant): void {
    const cells = this.#cells;
    const { ticks: fromTicks, nanoseconds: fromTime } = this.#previous;
    const rate = (now.nanoseconds - fromTime) / (now.ticks - fromTicks);
    const { end } = block;
    const { layouts } = this.#writer.catalogue;
    let { position } = block;
    let lastTime = this.#lastTime;
    while (position < end) {
      const ticks = this.#clock.ticksOf(cells[position + TICKS]!, cells[position + TICKS + 1]!);
      if (ticks > lastTicks) break;
      const probe = cells[position + PROBE]!;
      const bytes = cells[position + LENGTH]!;
      const length = (bytes / CELL) | 0;
      const layout = layouts[probe];
      const body = bytes - RECORD.size;
      const isSound = layout !== undefined && body >= layout.fixedSize && body <= layout.maxSize && body % WORD === 0;
      if (!isSound || position + length > end) throw errors.bufferOverwritten();
      const time = Math.floor(fromTime + (ticks - fromTicks) * rate);
      if (time > lastTime) lastTime = time;
      this.#writer.add(lastTime, probe, block, cells, position + HEADER, length - HEADER);
      position += length;
    }
    block.position = position;
    this.#lastTime = lastTime;
  }
}
