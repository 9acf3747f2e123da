// The part of the signal guard that only ptrace can do: the signal masks and marks of threads that are running already.
// native/runtime/guard.c has the rest.

import { NATIVE } from "../generated/layout.js";
import type { ProcessMemory } from "../system/process-memory.js";
import type { GuardLevel } from "./blueprint.js";
import { changeFrame, type SignalFrame } from "./ptrace/signal-frames.js";
import { type Registers, signalBit, type Thread } from "./ptrace/thread.js";

const TRAP = signalBit("SIGTRAP");
const TRAP_FLAG = BigInt(NATIVE.TRAP_FLAG);
const FAULTS = signalBit("SIGSEGV") | signalBit("SIGBUS");

/** Undefined for a thread that has a use of its own for gs. */
function marksOf({ gs_base }: Registers): number | undefined {
  return gs_base >= 0n && gs_base <= NATIVE.ALL_MARKS ? Number(gs_base) : undefined;
}

export function isAgents({ registers }: Thread): boolean {
  return ((marksOf(registers) ?? 0) & NATIVE.MARK_AGENT) !== 0;
}

/** Clears any that an earlier run left, too. */
function setMarks(thread: Thread, marks: number): void {
  const { registers } = thread;
  const before = marksOf(registers);
  if (before === undefined) return;
  const after = (before & NATIVE.MARK_AGENT) | marks;
  if (after !== before) thread.registers = { ...registers, gs_base: BigInt(after) };
}

export function admitGuard(
  guard: GuardLevel,
  thread: Thread,
  frames: readonly SignalFrame[],
  memory: ProcessMemory,
): void {
  // Frida needed these to come in. Left open, they would take one that is sent to the program and blocked by it.
  if (isAgents(thread)) thread.signalMask |= FAULTS | TRAP;
  if (guard === "none") return;
  let marks = frames.some(({ mask }) => mask & FAULTS) ? NATIVE.MARK_NEVER_FAULT : 0;
  if (guard === "traps") {
    const mask = thread.signalMask;
    // What a handler blocks ends with it, so the outermost frame says what the program has chosen.
    if ((frames.at(-1)?.mask ?? mask) & mask & TRAP) marks |= NATIVE.MARK_TRAP_BLOCKED;
    if (mask & TRAP) thread.signalMask = mask & ~TRAP;
    for (const frame of frames) if (frame.mask & TRAP) changeFrame(memory, frame, "mask", frame.mask & ~TRAP);
  }
  setMarks(thread, marks);
}

export function dismissGuard(guard: GuardLevel, thread: Thread): void {
  if (guard === "none") return;
  if ((marksOf(thread.registers) ?? 0) & NATIVE.MARK_TRAP_BLOCKED) thread.signalMask |= TRAP;
  setMarks(thread, 0);
}

/** The flag is also kept in the frame of any signal that came between two steps. */
export function stopStepping(thread: Thread, frames: readonly SignalFrame[], memory: ProcessMemory): void {
  const { registers } = thread;
  if (registers.eflags & TRAP_FLAG) thread.registers = { ...registers, eflags: registers.eflags & ~TRAP_FLAG };
  for (const frame of frames)
    if (frame.eflags & TRAP_FLAG) changeFrame(memory, frame, "eflags", frame.eflags & ~TRAP_FLAG);
}
