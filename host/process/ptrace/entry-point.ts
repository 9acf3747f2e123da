// Takes a thread through an exec to the new program's entry point, where its libraries are loaded.
//
// A breakpoint there would kill the program if tracepin died first. So the loader is told of another entry point: a
// harmless system call, at which the guardian stops the thread, and then a jump to the true one. To stop it before the
// libraries' constructors, the same detour goes in place of the return address of the loader's first call.

import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { ProcessMemory } from "../../system/process-memory.js";
import { packWord } from "../../system/struct.js";
import { errors } from "../errors.js";
import { refuseOtherMachines } from "../refusals.js";
import type { Stop, Thread } from "./thread.js";

/** Where a new program is held: at its entry point, or before the constructors of its libraries too. */
export type Start = "entry" | "constructors";

const AT_ENTRY = 9n;
/** The loader's first call ends within this many bytes of its entry point. */
const LOADER_OPENING = 16n;
const readWord = (memory: ProcessMemory, address: LiveAddress): bigint => memory.read(address, WORD).readBigUInt64LE();

function runInTime(thread: Thread, until: "any call" | "detour", deadline: number): Stop {
  const stop = thread.run(until, deadline - performance.now());
  if (stop === "timed out") throw errors.slowToStart();
  return stop;
}

/** A new stack holds a count, the arguments, the environment and the auxiliary vector. Each list ends in zero. */
function findEntryWord(memory: ProcessMemory, stack: LiveAddress): LiveAddress {
  const wordAt = (address: LiveAddress): bigint => readWord(memory, address);
  let address = advance(stack, (Number(wordAt(stack)) + 2) * WORD);
  while (wordAt(address) !== 0n) address = advance(address, WORD);
  for (address = advance(address, WORD); wordAt(address) !== AT_ENTRY;) address = advance(address, 2 * WORD);
  return advance(address, WORD);
}

/**
 * glibc's loader does all but the constructors in one call, and is inside that at its first system call. musl's
 * opens differently, and leaves the constructors until after the entry point.
 */
function findLoaderReturn(thread: Thread, memory: ProcessMemory, deadline: number): LiveAddress | undefined {
  const { rip, rsp } = thread.registers;
  while (runInTime(thread, "any call", deadline) === "call exit");
  const word = liveAddress(rsp - BigInt(WORD));
  const distance = readWord(memory, word) - rip;
  return distance > 0n && distance <= LOADER_OPENING ? word : undefined;
}

/** From the stop at an exec. Leaves the thread settled. */
export function runToEntry(thread: Thread, start: Start, deadline = Infinity): void {
  const pid = thread.tid;
  refuseOtherMachines(pid);
  const memory = new ProcessMemory(pid, "r+");
  try {
    const { rip, rsp } = thread.registers;
    const entryWord = findEntryWord(memory, liveAddress(rsp));
    if (rip === readWord(memory, entryWord)) return thread.settle();

    const word = (start === "constructors" && findLoaderReturn(thread, memory, deadline)) || entryWord;
    const target = readWord(memory, word);
    memory.write(word, packWord(thread.writeDetour(target)));
    if (runInTime(thread, "detour", deadline) === "exec") return runToEntry(thread, start, deadline);
    memory.write(word, packWord(target));
    thread.settle();
    // The detour keeps rax in rsi.
    const { registers } = thread;
    thread.registers = { ...registers, rax: registers.rsi, rip: target };
  } finally {
    memory.close();
  }
}
