// Takes records out of the shared buffer, in time order, and gives the blocks back.
//
// Each pass notes the time, then takes every whole record stamped before it. A record that was still being written
// comes in a later pass, with a stamp earlier than some that have gone out. It is given their time: its hit was still
// under way then, so that time is as true as its own, and nothing has to wait for a thread that was preempted.

import TinyQueue from "tinyqueue";
import { BLOCK, NATIVE, RECORD, WRITER } from "../generated/layout.js";
import type { LiveAddress } from "../model/address.js";
import { type RecordLayout, WORD } from "../model/record-layout.js";
import type { TraceWriter } from "../trace/trace-writer.js";
import type { Instant, RunClock } from "./clock.js";
import { errors } from "./errors.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

/** A block that a thread has taken. Positions are indexes of the buffer's cells. */
interface OpenBlock {
  readonly index: number;
  readonly start: number;
  position: number;
  end: number;
  tid: number;
  closed: boolean;
  /** Of the record at `position`. */
  ticks: number;
}

const PROBE = RECORD.probe / CELL;
const LENGTH = RECORD.length / CELL;
const TICKS = RECORD.ticks / CELL;
const HEADER = RECORD.size / CELL;

export class Drain {
  readonly #buffer: SharedBuffer;
  readonly #cells: Int32Array;
  readonly #clock: RunClock;
  readonly #writer: TraceWriter;
  /** The low half of the buffer's address in the process, which is all of a cursor that is needed. */
  readonly #baseLow: number;
  readonly #shortest: Int32Array;
  readonly #longest: Int32Array;
  /** Our own copy of the ring, which the program cannot write to. */
  readonly #ring: Int32Array;
  readonly #open = new Set<OpenBlock>();
  #given = 0;
  #adopted = 0;
  #previous: Instant = { ticks: 0, nanoseconds: 0 };
  #lastTime = 0;

  constructor(buffer: SharedBuffer, addressInProcess: LiveAddress, clock: RunClock, writer: TraceWriter) {
    const lengths = (size: (layout: RecordLayout) => number): Int32Array =>
      Int32Array.from(writer.catalogue.layouts, (layout) => RECORD.size + size(layout));
    this.#buffer = buffer;
    this.#cells = buffer.cells;
    this.#clock = clock;
    this.#writer = writer;
    this.#baseLow = Number(BigInt.asIntN(32, addressInProcess));
    this.#shortest = lengths(({ fixedSize }) => fixedSize);
    this.#longest = lengths(({ maxSize }) => maxSize);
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
      this.#open.add({ index, start, position, end: position, tid: 0, closed: false, ticks: NaN });
    }
  }

  /** The order of these loads matters: a writer's cursor leaves a block only after the block is closed. */
  #refresh(block: OpenBlock): void {
    const cells = this.#cells;
    const { writers, blockSize } = this.#buffer.layout;
    block.tid ||= Atomics.load(cells, block.start + BLOCK.tid / CELL);
    if (block.tid === 0 || block.closed) return;
    const writer = cells[block.start + BLOCK.writer / CELL]! & (NATIVE.WRITER_COUNT - 1);
    const cursor = Atomics.load(cells, (writers + writer * WRITER.size + WRITER.cursor) / CELL);
    const used = Atomics.load(cells, block.start + BLOCK.used / CELL);
    const length = used || ((cursor - this.#baseLow) >>> 0) - block.start * CELL;
    const isInBlock = length % WORD === 0 && length <= blockSize && block.start + length / CELL >= block.end;
    if (used !== 0 && !isInBlock) throw errors.bufferOverwritten();
    if (isInBlock) block.end = (block.start + length / CELL) | 0;
    block.closed = used !== 0;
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
    const { end, tid } = block;
    let { position } = block;
    let lastTime = this.#lastTime;
    while (position < end) {
      const ticks = this.#clock.ticksOf(cells[position + TICKS]!, cells[position + TICKS + 1]!);
      if (ticks > lastTicks) break;
      const probe = cells[position + PROBE]!;
      const bytes = cells[position + LENGTH]!;
      const length = (bytes / CELL) | 0;
      const isSound = bytes >= this.#shortest[probe]! && bytes <= this.#longest[probe]! && bytes % WORD === 0;
      if (!isSound || position + length > end) throw errors.bufferOverwritten();
      const time = Math.floor(fromTime + (ticks - fromTicks) * rate);
      if (time > lastTime) lastTime = time;
      this.#writer.add(lastTime, probe, tid, cells, position + HEADER, length - HEADER);
      position += length;
    }
    block.position = position;
    this.#lastTime = lastTime;
  }
}
