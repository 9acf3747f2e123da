// Settings for Node 20's V8. Later versions have others. A program that uses tracepin as a library keeps its own.

import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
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
  // V8 optimises a function so soon that a short run spends a fifth of its CPU time compiling what it is done with.
  if (isTuned) setFlagsFromString("--interrupt-budget=600000 --wasm-tiering-budget=20000000");
}

/** For seconds of work that fills hundreds of megabytes. */
export function tuneV8ForLongWork(): void {
  if (!isTuned) return;
  setFlagsFromString("--interrupt-budget=60000 --wasm-tiering-budget=1800000");
  // It would let the heap grow to four times what is live, and put passing objects among the lasting ones.
  setFlagsFromString("--heap-growing-percent=50 --no-allocation-site-pretenuring");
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
  libc.func("int malloc_trim(size_t)")(0);
}

const MALLOPT = { trimThreshold: -1, mmapThreshold: -3 };
const EAGER = { trimThreshold: 256 << 10, mmapThreshold: 4 << 20 };
/** What glibc comes to by itself, once large blocks have been freed. */
const USUAL = { trimThreshold: 64 << 20, mmapThreshold: 32 << 20 };

/**
 * For work that keeps V8's compiler threads busy. Each has an arena of its own, with megabytes at its top that
 * `malloc_trim` leaves alone. Only a `free` gives those back.
 */
export function withEagerTrimming<T>(work: () => T): T {
  if (!isCommand) return work();
  const mallopt = libc.func("int mallopt(int, int)");
  const set = (values: typeof MALLOPT): void => {
    mallopt(MALLOPT.trimThreshold, values.trimThreshold);
    mallopt(MALLOPT.mmapThreshold, values.mmapThreshold);
  };
  set(EAGER);
  try {
    return work();
  } finally {
    set(USUAL);
  }
}
