// What can be learnt of a process without tracing it.

import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { WORD } from "../../../model/record-layout.js";
import { Thread } from "../../../process/ptrace/thread.js";
import { Program } from "../../../symbols/program.js";
import { hasEnded, listThreads, liveThreadOf, readStatus } from "../../../system/proc.js";
import { PC, REGISTER_BLOCK_SIZE, REGISTERS } from "../format/registers.js";
import { LoadedFiles } from "../loaded-files.js";
import type { Registers } from "../server/target.js";

export const isGone = (pid: number): boolean => listThreads(pid).every((tid) => hasEnded(readStatus(tid)));

export const auxiliaryVectorOf = (pid: number): Buffer => readFileSync(`/proc/${liveThreadOf(pid)}/auxv`);

export function filesOf(pid: number): LoadedFiles {
  const opened = Program.ofProcess(pid);
  const [program, ...libraries] = opened.modules.map((it) => ({ file: it.file, bias: opened.image.biasOf(it) }));
  // GDB could not open a library that was loaded from memory.
  const onDisk = libraries.filter(({ file }) => !file.path.startsWith("/memfd:"));
  return new LoadedFiles(program, onDisk, opened);
}

export function registersOf(thread: Thread): Registers {
  const values: Readonly<Record<string, bigint>> = thread.registers;
  const known = new Set(REGISTERS.filter(({ name }) => name in values));
  const registers = Buffer.alloc(REGISTER_BLOCK_SIZE);
  for (const { name, offset, size } of known)
    registers.set(new Uint8Array(BigInt64Array.of(values[name]!).buffer, 0, Math.min(size, WORD)), offset);
  return { pc: registers.readBigUInt64LE(PC.offset), registers, known };
}

/** Those of the main thread, which is stopped for just as long as it takes. */
export function sampleRegisters(pid: number): Registers | undefined {
  const thread = Thread.hold(pid, liveThreadOf(pid));
  thread?.release();
  return thread && registersOf(thread);
}

/** In the order of GDB's own numbers, from 1, which are the same on every system. */
const NAMES = (
  "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ " +
  "VTALRM PROF WINCH LOST USR1 USR2 PWR"
).split(" ");
const UNKNOWN = 143;

export function gdbSignalOf(signal: number): number {
  return NAMES.findIndex((name) => constants.signals[`SIG${name}` as NodeJS.Signals] === signal) + 1 || UNKNOWN;
}
