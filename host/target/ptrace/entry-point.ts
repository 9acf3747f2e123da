// Takes a thread through an exec to the new program's entry point, where its libraries are loaded.
//
// A breakpoint there would kill the program if the host died first. So the loader is told of another entry point: a
// harmless system call, at which the host stops the thread, and then a jump to the true one. To stop it before the
// libraries' constructors, the same detour goes in place of the return address of the loader's first call.

import { SYSCALL } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { readMappings } from "../../system/maps.js";
import { ProcessMemory } from "../../system/process-memory.js";
import { encode } from "../../x86/encode.js";
import { eax, rax, rsi } from "../../x86/operands.js";
import { errors } from "../errors.js";
import { refuseOtherMachines } from "../refusals.js";
import { packWord } from "../struct.js";
import type { Stop } from "./calls.js";
import type { Thread } from "./thread.js";
import { VdsoRoom } from "./vdso.js";

/** Where a new program is held: at its entry point, or before the constructors of its libraries too. */
export type Start = "entry" | "constructors";

const AT_ENTRY = 9n;
/** The loader's first call ends within this many bytes of its entry point. */
const LOADER_OPENING = 16n;
/** It keeps rax, which may be the loader's result, in a register that is dead at both places. */
const HARMLESS_CALL = Buffer.concat([
  encode("Mov_r64_rm64", [rsi, rax]),
  encode("Mov_r32_imm32", [eax, SYSCALL.getpid]),
  encode("Syscall", []),
]);

const readWord = (memory: ProcessMemory, address: LiveAddress): bigint => memory.read(address, WORD).readBigUInt64LE();

const detourTo = (target: bigint): Buffer =>
  Buffer.concat([
    HARMLESS_CALL,
    encode("Mov_r64_rm64", [rax, rsi]),
    encode("Mov_r64_imm64", [rsi, target]),
    encode("Jmp_rm64", [rsi]),
  ]);

/** Passes signals on, until an exec or until `hasArrived` holds at a system call. */
export function runUntilExec(thread: Thread, hasArrived?: () => boolean, deadline = Infinity): Stop {
  for (;;) {
    const stop = thread.nextStop(deadline - performance.now());
    if (!stop) {
      thread.interrupt();
      thread.settle();
      throw errors.slowToStart();
    }
    if (stop.kind === "exec" || (stop.kind === "system-call" && hasArrived?.())) return stop;
    thread.resume(hasArrived ? "system-call" : "signal", stop.kind === "signal" ? stop.signal : 0);
  }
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
  thread.resume("system-call");
  runUntilExec(thread, () => thread.isEnteringCall, deadline);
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
    if (rip === readWord(memory, entryWord)) return void thread.settle({ kind: "exec" });

    const word = (start === "constructors" && findLoaderReturn(thread, memory, deadline)) || entryWord;
    const target = readWord(memory, word);
    const room = new VdsoRoom(pid, readMappings(pid), memory);
    room.writeCallStub();
    memory.write(room.spare, detourTo(target));
    memory.write(word, packWord(room.spare));
    thread.resume("system-call");
    const stop = runUntilExec(
      thread,
      () => thread.registers.rip === advance(room.spare, HARMLESS_CALL.length),
      deadline,
    );
    if (stop.kind === "exec") return runToEntry(thread, start, deadline);
    memory.write(word, packWord(target));
    const registers = thread.settle({ kind: "system-call" });
    thread.registers = { ...registers, rax: registers.rsi, rip: target };
  } finally {
    memory.close();
  }
}
