// Takes a thread through an exec to the new program's entry point, where its libraries are loaded.
//
// A breakpoint there would kill the program if tracepin died first. So the loader is told of another entry point: a
// harmless system call, at which the guardian stops the thread, and then a jump to the true one. To stop it before the
// libraries' constructors, the same detour goes in place of the return address of the loader's first call.
// A loader that is run as a command reads the entry point from the program's file, and gets the detour on the way.

import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { readMappings } from "../../system/maps.js";
import { ProcessMemory } from "../../system/process-memory.js";
import { packWord } from "../../system/struct.js";
import { errors } from "../errors.js";
import { refuseOtherMachines } from "../refusals.js";
import { ET_DYN, HEADER, runsLoader } from "./loader.js";
import type { Stop, Thread } from "./thread.js";

/** Where a new program is held: at its entry point, or before the constructors of its libraries too. */
export type Start = "entry" | "constructors";

const AT_ENTRY = 9n;
const SYS_CLOSE = 3n;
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

/** Has the thread stand at `target`, once it comes to the detour. False where it has exec'd first. */
function runToDetour(thread: Thread, target: bigint, deadline: number, undo?: () => void): boolean {
  if (runInTime(thread, "detour", deadline) === "exec") return false;
  undo?.();
  thread.settle();
  // The detour keeps rax in rsi.
  const { registers } = thread;
  thread.registers = { ...registers, rax: registers.rsi, rip: target };
  return true;
}

/** As `runToDetour`, for the address that `word` holds relative to `base`. */
function runThrough(thread: Thread, memory: ProcessMemory, word: LiveAddress, deadline: number, base = 0n): boolean {
  const original = readWord(memory, word);
  memory.write(word, packWord(BigInt.asUintN(8 * WORD, thread.writeDetour(base + original) - base)));
  return runToDetour(thread, base + original, deadline, () => memory.write(word, packWord(original)));
}

/** musl's loader maps the program before any library, closes its file, and then reads the header that it mapped. */
function runThroughMuslLoader(thread: Thread, memory: ProcessMemory, deadline: number): boolean {
  const known = new Set(readMappings(thread.tid).map(({ inode }) => inode));
  for (let stop: Stop; (stop = runInTime(thread, "any call", deadline)) !== "exec";) {
    if (stop !== "call entry" || thread.registers.orig_rax !== SYS_CLOSE) continue;
    const header = readMappings(thread.tid).find(({ inode, offset }) => offset === 0n && !known.has(inode))?.start;
    if (header === undefined) continue;
    const base = memory.read(header, HEADER.size).readUInt16LE(HEADER.type) === ET_DYN ? header : 0n;
    return runThrough(thread, memory, advance(header, HEADER.entry), deadline, base);
  }
  return false;
}

function runThroughLoader(thread: Thread, memory: ProcessMemory, start: Start, deadline: number): boolean {
  const word = findLoaderReturn(thread, memory, deadline);
  if (!word) return runThroughMuslLoader(thread, memory, deadline);
  if (!runThrough(thread, memory, word, deadline)) return false;
  if (start === "constructors") return true;
  // The first call of glibc's loader returns the program's entry point.
  const { registers } = thread;
  thread.registers = { ...registers, rax: thread.writeDetour(registers.rax) };
  return runToDetour(thread, registers.rax, deadline);
}

/** From the stop at an exec. Leaves the thread settled. */
export function runToEntry(thread: Thread, start: Start, deadline = Infinity): void {
  const pid = thread.tid;
  refuseOtherMachines(pid);
  const memory = new ProcessMemory(pid, "r+");
  try {
    const { rip, rsp } = thread.registers;
    const entryWord = findEntryWord(memory, liveAddress(rsp));
    const hasInterpreter = rip !== readWord(memory, entryWord);
    if (!hasInterpreter && !runsLoader(pid)) return thread.settle();

    const detourWord = (): LiveAddress =>
      (start === "constructors" && findLoaderReturn(thread, memory, deadline)) || entryWord;
    const isThere = hasInterpreter
      ? runThrough(thread, memory, detourWord(), deadline)
      : runThroughLoader(thread, memory, start, deadline);
    if (!isThere) runToEntry(thread, start, deadline);
  } finally {
    memory.close();
  }
}
