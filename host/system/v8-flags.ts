// Settings for Node 20's V8. Later versions have others. A program that uses tracepin as a library keeps its own.

import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { once } from "../model/memo.js";
import { libc } from "./libc.js";

/** After a collection, another thread frees the contents of buffers. */
const SWEEPING_MS = 50;

let isCommand = false;
let isTuned = false;
let mayTune = process.versions.v8.startsWith("11.");

/** For a process that saves bytecode, which V8 takes back only under the flags that it was saved under. */
export function leaveV8Untuned(): void {
  mayTune = false;
}

/** Once a command's modules are loaded: a change of flags voids the bytecode that Node has for its own. */
export function tuneV8(): void {
  isCommand = true;
  isTuned = mayTune;
  if (!isTuned) return;
  // Node loads this at its first use.
  performance.now();
  // V8 optimises a function so soon that a short run spends a fifth of its CPU time compiling what it is done with.
  setFlagsFromString("--interrupt-budget=600000 --wasm-tiering-budget=20000000");
  // Its baseline compiler costs little, and so is worth using sooner.
  setFlagsFromString("--no-baseline-batch-compilation --interrupt-budget-for-feedback-allocation=300");
  // A small heap is scavenged before other threads have woken.
  setFlagsFromString("--no-parallel-scavenge");
}

const collector = once(() => {
  setFlagsFromString("--expose-gc");
  return runInNewContext("gc") as (options?: { type: "minor" }) => void;
});

/** For the host of --ssh, whose memory is the program's. V8 would let the young generation grow to 48 MB. */
export function tuneV8ForLittleMemory(): void {
  if (isTuned) setFlagsFromString("--semi-space-growth-factor=1");
  mallopt()(MALLOPT.arenaMax, 1);
  setThresholds(EAGER);
}

/** For a run whose loops are all in C. The optimising compilers would take more memory than the buffer. */
export function leaveUnoptimised(): void {
  if (isTuned) setFlagsFromString("--no-opt --wasm-tiering-budget=2000000000");
}

/** For the readers and writers of values, which are many short functions. */
export function tuneV8ForValues(): void {
  if (!isTuned) return;
  setFlagsFromString("--max-inlined-bytecode-size-small=120 --max-inlined-bytecode-size-cumulative=2000");
  // Their loops are short, and a branch that the first rows seldom take may be taken by all the later ones.
  setFlagsFromString("--no-turbo-loop-peeling --min-inlining-frequency=0.02");
}

/** As `collectGarbage`, at once and less thoroughly. */
export function collectGarbageNow(): void {
  collector()();
  trimHeap();
}

/** Frees the buffers that were made and dropped lately, of which V8 would let 32 MB gather. It takes about a millisecond. */
export function collectYoungGarbage(): void {
  collector()({ type: "minor" });
}

/** For seconds of work that fills hundreds of megabytes. */
export function tuneV8ForLongWork(): void {
  if (!isTuned) return;
  setFlagsFromString("--interrupt-budget=60000 --wasm-tiering-budget=1800000 --parallel-scavenge");
  // It would let the heap grow to four times what is live, and put passing objects among the lasting ones.
  setFlagsFromString("--heap-growing-percent=30 --no-allocation-site-pretenuring");
}

/** Between two phases of such work, so that what the first has left does not add to the peak of the next. */
export function collectBetweenPhases(): void {
  if (isCommand) collectGarbageNow();
}

/**
 * Gives back the memory that is no longer used. V8 would wait for the next allocations, which a quiet run never makes, and
 * only its inspector offers a collection that shrinks the heap too. The session is within this process.
 */
export async function collectGarbage(): Promise<void> {
  if (!isCommand || !process.features.inspector) return;
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  session.disconnect();
  await sleep(SWEEPING_MS, undefined, { ref: false });
  trimHeap();
}

/** Gives back what malloc holds unused. */
export const trimHeap = (): void => void libc.func("int malloc_trim(size_t)")(0);
const mallopt = once(() => libc.func("int mallopt(int, int)"));
const MALLOPT = { trimThreshold: -1, mmapThreshold: -3, arenaMax: -8 };
const EAGER = { trimThreshold: 256 << 10, mmapThreshold: 4 << 20 };
/** What glibc comes to by itself, once large blocks have been freed. */
const USUAL = { trimThreshold: 64 << 20, mmapThreshold: 32 << 20 };

function setThresholds(values: typeof USUAL): void {
  mallopt()(MALLOPT.trimThreshold, values.trimThreshold);
  mallopt()(MALLOPT.mmapThreshold, values.mmapThreshold);
}

/**
 * For work that keeps V8's compiler threads busy. Each has an arena of its own, with megabytes at its top that
 * `malloc_trim` leaves alone. Only a `free` gives those back.
 */
export function withEagerTrimming<T>(work: () => T): T {
  if (!isCommand) return work();
  setThresholds(EAGER);
  try {
    return work();
  } finally {
    setThresholds(USUAL);
  }
}
