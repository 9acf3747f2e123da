// The totals over all the processes of a trace: what each path has allocated and holds, the peak, sizes and lifetimes.

import { frameOf, type Stack, type StackFrame } from "../../analysis/stack-frames.js";
import { StackCache } from "../../trace/stack-cache.js";
import { StackTable } from "../../analysis/stack-table.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { HALF_RANGE } from "../../model/record-layout.js";
import { levelsOf } from "../../trace/values/stack.js";
import type { Block } from "./blocks.js";

// The distinct stacks that allocate. Those whose source lines are the same are one path, whatever their addresses.

/** A block, by the time of its record. */
export type SizeAndTime = Pick<Block, "size" | "time">;

const larger = (known: SizeAndTime | undefined, { size, time }: SizeAndTime): SizeAndTime =>
  known && known.size >= size ? known : { size, time };

export class Path implements Stack {
  allocations = 0;
  bytes = 0;
  failures = 0;
  releases = 0;
  /** The sum of the lifetimes of the blocks that were released. */
  lifetime = 0;
  /** At the end of the run, or of the process. */
  liveAllocations = 0;
  liveBytes = 0;
  /** Never seen to be released, but older than a loss of records. */
  uncertainAllocations = 0;
  uncertainBytes = 0;
  /** Its blocks are Go's, so all are uncertain. */
  isGarbageCollected = false;
  bytesInUse = 0;
  /** What `bytesInUse` was at the peak that has this number. */
  peakBytes = 0;
  peakNumber = 0;
  /** Of the blocks that it allocated, of those that it had allocated by the peak, and of those that stayed live. */
  largest: SizeAndTime | undefined;
  largestByPeak: SizeAndTime | undefined;
  largestLive: SizeAndTime | undefined;

  constructor(
    readonly index: number,
    /** From the allocator's caller outwards. */
    readonly frames: readonly StackFrame[],
    /** The stack went deeper. */
    readonly isCut: boolean,
  ) {}
}

/** C++'s `new`, the layers of Rust's global allocator, and the buffer under its collections. */
const ALLOCATOR =
  /^(operator new ?(\[\])?$|<?alloc::(alloc|raw_vec)::|(__rustc::)?__(rust|rdl)_(re)?alloc|std::sys::alloc::)/;
/** The loader's entry point, which runs the constructors of libraries, has no name and no unwind data. */
const OUTERMOST = /^(main$|ld-linux-x86-64\.so\.2\+)/;

const lineKey = onceEach(({ function: name, file, line }: StackFrame) => `${name}\0${file}\0${line}`);

/** Without the allocator, and without the start-up code around `main`. */
function programStackOf(snapshot: RawSnapshot): Stack {
  const { levels, cut } = levelsOf(snapshot);
  const start = levels.findIndex(({ pc, position }) => pc !== snapshot.pc && !ALLOCATOR.test(position.function ?? ""));
  const main = levels.findLastIndex(({ position }) => position.function === "main");
  const frames = start < 0 ? [] : levels.slice(start, main < 0 ? undefined : main + 1).map(frameOf);
  return { frames, isCut: cut && !OUTERMOST.test(frames.at(-1)?.function ?? "") };
}

const GO_RUNTIME = /^(runtime\.|internal\/runtime\/)/;

/** From the first function outside Go's runtime, if there is one. Null for a request that the allocator only passes on. */
function goStackOf(snapshot: RawSnapshot): Stack | null {
  const { levels, cut } = levelsOf(snapshot);
  const callers = levels.filter(({ pc }) => pc !== snapshot.pc).map(frameOf);
  if (callers[0]?.function === "runtime.mallocgc") return null;
  const isOwn = (frame: StackFrame): boolean => !GO_RUNTIME.test(frame.function);
  const first = callers.findIndex(isOwn);
  return { frames: first < 0 ? callers : callers.slice(first, callers.findLastIndex(isOwn) + 1), isCut: cut };
}

class Paths {
  readonly all: Path[] = [];
  readonly byStack = new StackCache((snapshot) => this.#pathOf(programStackOf(snapshot)));
  readonly byGoStack = new StackCache((snapshot) => {
    const stack = goStackOf(snapshot);
    return stack && this.#pathOf(stack);
  });
  readonly #table = new StackTable<Path>(lineKey);

  #pathOf({ frames, isCut }: Stack): Path {
    const known = this.#table.pathOf(frames);
    if (!known.data) this.all.push((known.data = new Path(this.all.length, frames, isCut)));
    return known.data;
  }
}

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
    const path = this.paths.all[block.path]!;
    path.largest = larger(path.largest, block);
  }

  allocateInGo(path: Path, size: number): void {
    this.#count({ path: path.index, size }, 1);
    path.isGarbageCollected = true;
    path.largest = larger(path.largest, { size, time: this.time });
    path.uncertainAllocations++;
    path.uncertainBytes += size;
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
      path.largestLive = larger(path.largestLive, block);
    }
  }

  #count({ path: index, size }: Pick<Block, "path" | "size">, sign: number): void {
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
      path.largestByPeak = path.largest;
    }
    path.bytesInUse += bytes;
    this.inUse += bytes;
  }
}
