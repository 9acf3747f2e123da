// Takes a thread through an exec to the new program's entry point, where its libraries are loaded.

import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { ProcessMemory } from "../../system/process-memory.js";
import { encode } from "../../x86/encode.js";
import { refuseOtherMachines } from "../refusals.js";
import type { Thread } from "./thread.js";

const AT_ENTRY = 9n;

function entryPointOf(pid: number): LiveAddress {
  const auxiliary = readFileSync(`/proc/${pid}/auxv`);
  let offset = 0;
  while (auxiliary.readBigUInt64LE(offset) !== AT_ENTRY) offset += 2 * WORD;
  return liveAddress(auxiliary.readBigUInt64LE(offset + WORD));
}

/** Passes signals on. False where it comes to another exec first. */
export function runUntil(thread: Thread, hasArrived: () => boolean): boolean {
  for (;;) {
    const stop = thread.nextStop(Infinity)!;
    if (stop.kind === "exec") return false;
    if (stop.kind === "signal" && stop.signal === constants.signals.SIGTRAP && hasArrived()) return true;
    thread.resume("signal", stop.kind === "signal" ? stop.signal : 0);
  }
}

/** From the stop at an exec. */
export function runToEntry(thread: Thread): void {
  refuseOtherMachines(thread.tid);
  const entry = entryPointOf(thread.tid);
  const trap = encode("Int3", []);
  const memory = new ProcessMemory(thread.tid, "r+");
  try {
    const original = memory.read(entry, trap.length);
    memory.write(entry, trap);
    thread.resume("signal");
    if (!runUntil(thread, () => thread.registers.rip === entry + BigInt(trap.length))) return runToEntry(thread);
    thread.registers = { ...thread.registers, rip: entry };
    memory.write(entry, original);
    // From a signal's stop, the death of the host would deliver the signal.
    thread.interrupt();
    thread.resume("signal");
    thread.settle();
  } finally {
    memory.close();
  }
}
