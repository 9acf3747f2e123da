// The distinct stacks that allocate. Those whose source lines are the same are one path, whatever their addresses.

import { hex } from "../../model/address.js";
import type { Frame } from "../../model/frame.js";
import type { SourcePosition } from "../../model/location.js";
import { HALVES } from "../../model/record-layout.js";
import { type Level, levelsOf } from "../../values/stack.js";
import type { Columns } from "../columns.js";

export interface HeapFrame {
  /** Where it has no name, its module and its address there: `sort+0x5b4c`. */
  readonly function: string;
  readonly file: string | null;
  readonly line: number | null;
}

export class Path {
  allocations = 0;
  bytes = 0;
  failures = 0;
  releases = 0;
  /** Of the blocks that were released, in all. */
  lifetime = 0;
  /** At the end of the run, or of the process. */
  liveAllocations = 0;
  liveBytes = 0;
  /** Never seen to be released, but older than a loss of records. */
  uncertainAllocations = 0;
  uncertainBytes = 0;
  bytesInUse = 0;
  /** What `bytesInUse` was at the peak that has this number. */
  peakBytes = 0;
  peakNumber = 0;

  constructor(
    readonly index: number,
    /** From the allocator's caller outwards. */
    readonly frames: readonly HeapFrame[],
    /** The stack went deeper. */
    readonly isCut: boolean,
  ) {}
}

interface KnownStack {
  readonly space: number;
  readonly halves: Uint32Array;
  readonly path: Path;
  /** With the same hash. */
  readonly next: KnownStack | undefined;
}

const FNV_PRIME = 0x01000193;
/** V8 does not box a number this small. */
const HASH_MASK = 2 ** 30 - 1;
/** C++'s `new`, the layers of Rust's global allocator, and the buffer under its collections. */
const ALLOCATOR =
  /^(operator new ?(\[\])?$|<?alloc::(alloc|raw_vec)::|(__rustc::)?__(rust|rdl)_(re)?alloc|std::sys::alloc::)/;
/** The loader's entry point, which runs the constructors of libraries, has no name and no unwind data. */
const OUTERMOST = /^(main$|ld-linux-x86-64\.so\.2\+)/;

/** Without the allocator, and without the start-up code around `main`. */
function programLevels(levels: readonly Level[], { pc }: Frame): Level[] {
  const start = levels.findIndex((level) => level.pc !== pc && !ALLOCATOR.test(level.position.function ?? ""));
  const main = levels.findLastIndex(({ position }) => position.function === "main");
  return start < 0 ? [] : levels.slice(start, main < 0 ? undefined : main + 1);
}

function isAlike(known: Uint32Array, halves: Uint32Array, start: number, end: number): boolean {
  if (known.length !== end - start) return false;
  for (let at = 0; at < known.length; at++) if (known[at] !== halves[start + at]) return false;
  return true;
}

export class Paths {
  readonly all: Path[] = [];
  readonly #byHash = new Map<number, KnownStack>();
  readonly #byFrames = new Map<string, Path>();
  readonly #frames: HeapFrame[] = [];
  /** Of frames: by their text, and more quickly by the positions that have been met. */
  readonly #numbers = new Map<string | SourcePosition, number>();
  #era = 0;

  /** The row's return addresses are all of its body from the word `tail` on. */
  of(columns: Columns, row: number, space: number, tail: number): Path {
    const { halves } = columns;
    const start = HALVES * (columns.start[row]! + tail);
    const end = HALVES * columns.start[row + 1]!;
    const era = columns.era(row);
    if (era !== this.#era) this.#byHash.clear();
    this.#era = era;
    let hash = space;
    for (let at = start; at < end; at += HALVES) hash = Math.imul(hash ^ halves[at]!, FNV_PRIME);
    hash &= HASH_MASK;
    const first = this.#byHash.get(hash);
    for (let known = first; known; known = known.next)
      if (known.space === space && isAlike(known.halves, halves, start, end)) return known.path;
    const path = this.#pathOf(columns.frame(row));
    this.#byHash.set(hash, { space, halves: halves.slice(start, end), path, next: first });
    return path;
  }

  #pathOf(frame: Frame): Path {
    const { levels, cut } = levelsOf(frame);
    const numbers = programLevels(levels, frame).map((level) => this.#numberOf(level));
    const key = numbers.join();
    let path = this.#byFrames.get(key);
    if (!path) {
      const frames = numbers.map((number) => this.#frames[number]!);
      path = new Path(this.all.length, frames, cut && !OUTERMOST.test(frames.at(-1)?.function ?? ""));
      this.#byFrames.set(key, path);
      this.all.push(path);
    }
    return path;
  }

  #numberOf({ position, pc }: Level): number {
    const known = this.#numbers.get(position);
    if (known !== undefined) return known;
    const { module, offset, file = null, line = null } = position;
    const name = position.function ?? (offset === undefined ? hex(pc) : `${module}+${hex(offset)}`);
    const text = `${name}\0${file}\0${line}`;
    const number = this.#numbers.get(text) ?? this.#frames.push({ function: name, file, line }) - 1;
    this.#numbers.set(text, number);
    if ((position.function ?? offset) !== undefined) this.#numbers.set(position, number);
    return number;
  }
}
