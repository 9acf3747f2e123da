// Follows the blocks of one process. The allocator's functions call one another, so one request may have several
// records, the innermost first. The outermost is the program's, and the one that counts.

import { PAGE_SIZE, roundUp } from "../../model/address.js";
import { firstIndexWhere } from "../../model/search.js";
import { type Block, Blocks, NestedBlocks, noBlock } from "./blocks.js";
import type { HeapTotals, Path } from "./totals.js";

/** A processor may read its clock before the loads ahead of it, so a release can be stamped before its allocation. */
const MOST_EARLY_NS = 100;

export class HeapThread {
  /** The thread's last block, for as long as it may turn out to be an inner call's. */
  readonly newest = noBlock();
  /** Out of the table while it is being reallocated, since another thread may be given its address. */
  readonly moving = noBlock();
  lastReleased = 0;
  /** The inner call's block that held `lastReleased`. */
  lastEnclosing = 0;
  lastFailure: { readonly time: number; readonly path: Path } | undefined;
  asksNothing = false;
}

export class ProcessHeap {
  readonly memory = new HeldMemory();
  readonly #blocks = new Blocks();
  readonly #nested = new NestedBlocks();
  readonly #threads = new Map<number, HeapThread>();
  readonly #taken = noBlock();
  #lastUnmatched: { readonly thread: HeapThread; readonly address: number; readonly time: number } | undefined;

  constructor(
    readonly totals: HeapTotals,
    readonly space: number,
  ) {}

  thread(tid: number): HeapThread {
    let thread = this.#threads.get(tid);
    if (!thread) this.#threads.set(tid, (thread = new HeapThread()));
    return thread;
  }

  /** `start` is the time at which the allocating call began, or NaN if it can have made no inner calls. */
  allocate(thread: HeapThread, block: Block, start: number): void {
    const { totals } = this;
    const { newest } = thread;
    const taken = this.#taken;
    // Only a call that had the thread's last block from an inner one can give out memory within it.
    const offset = block.address - newest.address;
    const isAtEnd = offset === newest.size && block.size === 0 && newest.time > start;
    if ((offset === 0 || (offset > 0 && offset < newest.size) || isAtEnd) && this.#blocks.take(newest.address, taken)) {
      if (taken.time === newest.time) this.#retract(taken, block.address);
      else this.#blocks.add(taken);
    }
    // Whatever is still at its address was released unseen.
    if (this.#blocks.take(block.address, taken)) this.#release(taken);
    this.#nested.removeByInner(block.address);
    if (thread.asksNothing && block.size === 1) block.size = 0;
    thread.asksNothing = false;
    newest.address = block.address;
    newest.size = block.size;
    newest.time = block.time;
    this.#add(block);
    totals.allocate(block);
    const early = this.#lastUnmatched;
    if (early?.address !== block.address || early.thread === thread || block.time - early.time > MOST_EARLY_NS) return;
    this.#lastUnmatched = undefined;
    totals.unmatchedReleases--;
    this.release(early.thread, block.address);
  }

  fail(thread: HeapThread, path: Path, start: number): void {
    if (thread.lastFailure && thread.lastFailure.time >= start) thread.lastFailure.path.failures--;
    path.failures++;
    thread.lastFailure = { time: this.totals.time, path };
  }

  release(thread: HeapThread, address: number): void {
    if (this.#take(thread, address, this.#taken)) this.#release(this.#taken);
  }

  beginMove(thread: HeapThread, address: number): void {
    if (address === thread.moving.address) return;
    this.endMove(thread);
    if (this.#take(thread, address, thread.moving)) this.totals.disuse(thread.moving);
  }

  endMove({ moving }: HeapThread): void {
    if (moving.address !== 0) this.totals.release(moving);
    moving.address = 0;
  }

  /** A reallocation that fails leaves the block as it was. */
  cancelMove(thread: HeapThread): void {
    const { moving } = thread;
    if (moving.address === 0) return;
    if (this.#blocks.take(moving.address, this.#taken)) {
      this.#blocks.add(this.#taken);
      return this.endMove(thread);
    }
    this.#add(moving);
    this.totals.use(moving);
    moving.address = 0;
  }

  end(): void {
    const { totals } = this;
    for (const thread of this.#threads.values()) this.cancelMove(thread);
    this.#blocks.forEach((block) => totals.leaveLive(block));
    totals.heldAtEnd += this.memory.bytes;
    totals.held -= this.memory.bytes;
  }

  #add(block: Block): void {
    const { memory } = this;
    const before = memory.bytes;
    this.#blocks.add(block);
    memory.noteBlock(block.address, block.address + block.size);
    this.totals.held += memory.bytes - before;
  }

  #retract(inner: Block, outer: number): void {
    this.totals.retract(inner);
    if (outer === inner.address) return;
    this.#nested.removeByOuter(inner.address);
    this.#nested.add(inner.address, outer);
  }

  #take(thread: HeapThread, given: number, block: Block): boolean {
    const address = this.#nested.removeByInner(given);
    if (address === thread.newest.address) thread.newest.address = thread.newest.size = 0;
    const isLive = this.#blocks.take(address, block);
    // Inner calls release the same block again.
    if (!isLive && (address === thread.lastReleased || address === thread.lastEnclosing)) return false;
    if (!isLive) {
      this.totals.unmatchedReleases++;
      this.#lastUnmatched = { thread, address, time: this.totals.time };
    }
    thread.lastReleased = address;
    thread.lastEnclosing = this.#nested.removeByOuter(address);
    return isLive;
  }

  #release(block: Block): void {
    this.totals.disuse(block);
    this.totals.release(block);
  }
}

// The memory that one process's allocator holds from the system. Anyone may map memory, so a mapping counts from when a
// block is given out of it. Where a block lies in none that was seen, its own pages count.

interface MappedRange {
  readonly start: number;
  readonly end: number;
  readonly isHeld: boolean;
}

const NOWHERE: MappedRange = { start: 0, end: 0, isHeld: true };

export const pageAbove = (address: number): number => roundUp(address, PAGE_SIZE);

export class HeldMemory {
  bytes = 0;
  /** In order, and disjoint. Ranges that are held are joined where they touch. */
  readonly #ranges: MappedRange[] = [];
  #recent = NOWHERE;

  /** The range is usable now, and holds no block. */
  offer(start: number, end: number): void {
    this.#overwrite(start, end, [{ start, end, isHeld: false }]);
  }

  giveUp(start: number, end: number): void {
    this.#overwrite(start, end, []);
  }

  holdsAnyOf(start: number, end: number): boolean {
    return this.#ranges.slice(...this.#overlapping(start, end)).some(({ isHeld }) => isHeld);
  }

  noteBlock(start: number, end: number): void {
    if (start >= this.#recent.start && end <= this.#recent.end) return;
    const found = this.#ranges[this.#firstPast(start)];
    if (found?.isHeld && start >= found.start && end <= found.end) this.#recent = found;
    else this.#hold(start - (start % PAGE_SIZE), pageAbove(end));
  }

  #hold(start: number, end: number): void {
    const ranges = this.#ranges;
    let [from, to] = this.#overlapping(start, end);
    if (from < to) [start, end] = [Math.min(start, ranges[from]!.start), Math.max(end, ranges[to - 1]!.end)];
    if (ranges[from - 1]?.isHeld && ranges[from - 1]!.end === start) start = ranges[--from]!.start;
    if (ranges[to]?.isHeld && ranges[to]!.start === end) end = ranges[to++]!.end;
    this.#replace(from, to, [{ start, end, isHeld: true }]);
  }

  #overwrite(start: number, end: number, added: readonly MappedRange[]): void {
    if (!(start < end)) return;
    const [from, to] = this.#overlapping(start, end);
    const [first, last] = [this.#ranges[from], this.#ranges[to - 1]];
    const before = first && first.start < start ? [{ ...first, end: start }] : [];
    const after = last && last.end > end ? [{ ...last, start: end }] : [];
    this.#replace(from, to, [...before, ...added, ...after]);
  }

  #replace(from: number, to: number, added: readonly MappedRange[]): void {
    const heldIn = (ranges: readonly MappedRange[]): number =>
      ranges.reduce((sum, { start, end, isHeld }) => sum + (isHeld ? end - start : 0), 0);
    this.bytes += heldIn(added) - heldIn(this.#ranges.splice(from, to - from, ...added));
    this.#recent = NOWHERE;
  }

  #firstPast(address: number): number {
    return firstIndexWhere(this.#ranges, ({ end }) => end > address);
  }

  #overlapping(start: number, end: number): [from: number, to: number] {
    return [this.#firstPast(start), firstIndexWhere(this.#ranges, (range) => range.start >= end)];
  }
}
