// Takes a thread through an exec to the new program's entry point, where its libraries are loaded.
//
// A breakpoint there would kill the program if the host died first. So the loader is told of another entry point: a
// harmless system call, at which the host stops the thread, and then a jump to the true one.

import { SYSCALL } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { readMappings } from "../../system/maps.js";
import { ProcessMemory } from "../../system/process-memory.js";
import { encode } from "../../x86/encode.js";
import { eax, rax } from "../../x86/operands.js";
import { errors } from "../errors.js";
import { refuseOtherMachines } from "../refusals.js";
import { packWord } from "../struct.js";
import type { Stop } from "./calls.js";
import type { Thread } from "./thread.js";
import { VdsoRoom } from "./vdso.js";

const AT_ENTRY = 9n;
const HARMLESS_CALL = Buffer.concat([encode("Mov_r32_imm32", [eax, SYSCALL.getpid]), encode("Syscall", [])]);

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
  const wordAt = (address: LiveAddress): bigint => memory.read(address, WORD).readBigUInt64LE();
  let address = advance(stack, (Number(wordAt(stack)) + 2) * WORD);
  while (wordAt(address) !== 0n) address = advance(address, WORD);
  for (address = advance(address, WORD); wordAt(address) !== AT_ENTRY;) address = advance(address, 2 * WORD);
  return advance(address, WORD);
}

/** From the stop at an exec. Leaves the thread settled. */
export function runToEntry(thread: Thread, deadline = Infinity): void {
  const pid = thread.tid;
  refuseOtherMachines(pid);
  const memory = new ProcessMemory(pid, "r+");
  try {
    const { rip, rsp } = thread.registers;
    const entryWord = findEntryWord(memory, liveAddress(rsp));
    const entry = memory.read(entryWord, WORD).readBigUInt64LE();
    if (rip === entry) return void thread.settle({ kind: "exec" });

    const room = new VdsoRoom(pid, readMappings(pid), memory);
    room.writeCallStub();
    memory.write(
      room.spare,
      Buffer.concat([HARMLESS_CALL, encode("Mov_r64_imm64", [rax, entry]), encode("Jmp_rm64", [rax])]),
    );
    memory.write(entryWord, packWord(room.spare));
    thread.resume("system-call");
    const stop = runUntilExec(
      thread,
      () => thread.registers.rip === advance(room.spare, HARMLESS_CALL.length),
      deadline,
    );
    if (stop.kind === "exec") return runToEntry(thread, deadline);
    memory.write(entryWord, packWord(entry));
    thread.registers = { ...thread.settle({ kind: "system-call" }), rip: entry };
  } finally {
    memory.close();
  }
}
