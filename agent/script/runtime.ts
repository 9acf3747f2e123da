// The parts of tracepin's native runtime that a script's library uses.

import { LIMITS, type Start } from "../../host/agent/script/protocol.js";
import { HOLDS, SCRIPT_LIMITS } from "../../host/generated/layout.js";

const CELL = Uint32Array.BYTES_PER_ELEMENT;
const KB = 1024;

/** Left to itself, Frida would install signal handlers around each call, and let other threads run the script. */
export const PLAIN_CALL: NativeFunctionOptions = { exceptions: "propagate", scheduling: "exclusive" };

/** The indexes of `limits`. */
export const LIMIT = {
  time: SCRIPT_LIMITS.processor_ms / CELL,
  heap: SCRIPT_LIMITS.heap_kb / CELL,
  stack: SCRIPT_LIMITS.stack_kb / CELL,
  turns: SCRIPT_LIMITS.turns / CELL,
  shouldYield: SCRIPT_LIMITS.should_yield / CELL,
  verdict: SCRIPT_LIMITS.verdict / CELL,
  rejections: SCRIPT_LIMITS.rejections / CELL,
};

// These are set by `connect`, before any of the user's code runs.
/** The runtime's `struct script_limits`. */
export let limits = new Uint32Array(SCRIPT_LIMITS.size / CELL);
export let tickets: Uint32Array;
export let releaseHold: (ticket: number) => void;
/** Gives 0 where the memory cannot be read. */
export let copyMemory: (to: NativePointer, from: number, size: number) => number;
let mostHeap: number;

export function setHeapLimit(bytes: number): void {
  limits[LIMIT.heap] = Math.min(bytes, mostHeap) / KB;
}

export function connect({ runtime, room }: Start): void {
  const cellsAt = (address: NativePointer, count: number): Uint32Array<ArrayBuffer> =>
    new Uint32Array(ArrayBuffer.wrap(address, count * CELL));
  limits = cellsAt(ptr(runtime.script_limits), limits.length).fill(0);
  tickets = cellsAt(ptr(runtime.holds).add(HOLDS.tickets), HOLDS.HOLD_SLOTS);
  releaseHold = new NativeFunction(ptr(runtime.release_hold), "void", ["uint32"], PLAIN_CALL);
  copyMemory = new NativeFunction(ptr(runtime.copy_by_kernel), "uint8", ["pointer", "uint64", "uint64"], PLAIN_CALL);
  mostHeap = room.heap;
  setHeapLimit(LIMITS.heap);
  limits[LIMIT.time] = LIMITS.processorMs;
  limits[LIMIT.stack] = room.stack / KB;
  if (!new NativeFunction(ptr(runtime.limit_script), "uint8", [], PLAIN_CALL)())
    throw new Error("this Frida's JavaScript engine is not the one whose limits tracepin can set");
}

/** Undefined while the script is within its limits. */
export function limitPassed(): string | undefined {
  switch (limits[LIMIT.verdict]) {
    case SCRIPT_LIMITS.SCRIPT_OUT_OF_TIME:
      return `the script has run for ${limits[LIMIT.time]} ms without returning; setLimits({ time }) allows more`;
    case SCRIPT_LIMITS.SCRIPT_OUT_OF_MEMORY:
      return `the script is out of memory, at its limit of ${Math.round(limits[LIMIT.heap]! / KB)} MB`;
    case SCRIPT_LIMITS.SCRIPT_OUT_OF_STACK:
      return "the script has overflowed its stack";
    default:
      return undefined;
  }
}
