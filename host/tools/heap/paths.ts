// The distinct stacks that allocate. Those whose source lines are the same are one path, whatever their addresses.

import { frameOf, type Stack, StackCache, type StackFrame } from "../../analysis/stack-frames.js";
import { StackTable } from "../../analysis/stack-table.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { levelsOf } from "../../trace/values/stack.js";

export class Path implements Stack {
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

export class Paths {
  readonly all: Path[] = [];
  readonly byStack = new StackCache((snapshot) => this.#pathOf(programStackOf(snapshot)));
  readonly #table = new StackTable<Path>(lineKey);

  #pathOf({ frames, isCut }: Stack): Path {
    const known = this.#table.pathOf(frames);
    if (!known.data) this.all.push((known.data = new Path(this.all.length, frames, isCut)));
    return known.data;
  }
}
