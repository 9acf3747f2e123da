// The memory that one process's allocator holds from the system. Anyone may map memory, so a mapping counts from when a
// block is given out of it. Where a block lies in none that was seen, its own pages count.

import { PAGE_SIZE } from "../../model/address.js";
import { firstIndexWhere } from "../../model/search.js";

interface MappedRange {
  readonly start: number;
  readonly end: number;
  readonly isHeld: boolean;
}

const NOWHERE: MappedRange = { start: 0, end: 0, isHeld: true };

export const pageAbove = (address: number): number => Math.ceil(address / PAGE_SIZE) * PAGE_SIZE;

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
