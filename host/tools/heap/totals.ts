// The totals over all the processes of a trace: what each path has allocated and holds, the peak, sizes and lifetimes.

import { HALF_RANGE } from "../../model/record-layout.js";
import type { Block } from "./blocks.js";
import { Paths } from "./paths.js";

/** A class holds what is above the bound of the one before, up to its own. Sizes double, and lifetimes grow tenfold. */
export const sizeBound = (index: number): number => 2 ** index;
export const lifetimeBound = (index: number): number => 1000 * 10 ** index;
const SIZE_CLASSES = 64;
const LIFETIME_CLASSES = 16;
const HALF_BITS = 32;

function sizeClass(size: number): number {
  if (size < HALF_RANGE) return size <= 1 ? 0 : HALF_BITS - Math.clz32(size - 1);
  return Math.min(SIZE_CLASSES - 1, Math.ceil(Math.log2(size)));
}

const LIFETIME_BOUNDS = Float64Array.from({ length: LIFETIME_CLASSES - 1 }, (_, index) => lifetimeBound(index));

function lifetimeClass(lifetime: number): number {
  let index = 0;
  while (index < LIFETIME_BOUNDS.length && lifetime > LIFETIME_BOUNDS[index]!) index++;
  return index;
}

export class HeapTotals {
  readonly paths = new Paths();
  /** The time of the current record. */
  time = 0;
  inUse = 0;
  held = 0;
  /** The sum of what each process held as it ended. */
  heldAtEnd = 0;
  unmatchedReleases = 0;
  readonly peak = { time: 0, inUse: 0, held: 0 };
  readonly sizeCounts = new Float64Array(SIZE_CLASSES);
  readonly sizeBytes = new Float64Array(SIZE_CLASSES);
  readonly lifetimeCounts = new Float64Array(LIFETIME_CLASSES);
  readonly lifetimeBytes = new Float64Array(LIFETIME_CLASSES);
  /** A block from this time or before may have been released unseen. */
  uncertainUntil = -Infinity;
  #peakNumber = 0;
  #lastRise = 0;

  allocate(block: Block): void {
    this.#count(block, 1);
    this.use(block);
  }

  /** Takes back an inner call's allocation, since the outer call is about to record the same block. */
  retract(block: Block): void {
    this.#count(block, -1);
    this.#change(block.path, -block.size);
  }

  use({ path, size }: Block): void {
    this.#change(path, size);
    this.#lastRise = this.time;
  }

  /** A peak is taken only as it passes, by when inner calls have been retracted. */
  disuse({ path, size }: Block): void {
    if (this.inUse > this.peak.inUse) {
      this.#peakNumber++;
      this.peak.time = this.#lastRise;
      this.peak.inUse = this.inUse;
      this.peak.held = this.held;
    }
    this.#change(path, -size);
  }

  /** `disuse` has been called for the block already. */
  release({ path: index, size, time }: Block): void {
    const path = this.paths.all[index]!;
    const lifetime = this.time - time;
    const lifetimeIndex = lifetimeClass(lifetime);
    path.releases++;
    path.lifetime += lifetime;
    this.lifetimeCounts[lifetimeIndex]!++;
    this.lifetimeBytes[lifetimeIndex]! += size;
  }

  /** The block's process has ended, or the trace has. */
  leaveLive(block: Block): void {
    const path = this.paths.all[block.path]!;
    this.disuse(block);
    if (block.time <= this.uncertainUntil) {
      path.uncertainAllocations++;
      path.uncertainBytes += block.size;
    } else {
      path.liveAllocations++;
      path.liveBytes += block.size;
    }
  }

  #count({ path: index, size }: Block, sign: number): void {
    const path = this.paths.all[index]!;
    const sizeIndex = sizeClass(size);
    path.allocations += sign;
    path.bytes += sign * size;
    this.sizeCounts[sizeIndex]! += sign;
    this.sizeBytes[sizeIndex]! += sign * size;
  }

  /** A path notes its share of a peak at its first change afterwards. Every block is put out of use in the end. */
  #change(index: number, bytes: number): void {
    const path = this.paths.all[index]!;
    if (path.peakNumber !== this.#peakNumber) {
      path.peakNumber = this.#peakNumber;
      path.peakBytes = path.bytesInUse;
    }
    path.bytesInUse += bytes;
    this.inUse += bytes;
  }
}
