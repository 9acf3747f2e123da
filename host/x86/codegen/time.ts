// Turns readings of the time-stamp counter into nanoseconds.

import { CONTROL, THREAD_MEMORY } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { type Assembler, Label } from "./assembler.js";
import { emitTicks } from "./clock.js";
import type { HitFrame } from "./hit-frame.js";
import { at, type Memory, rax, rcx, rdx, type Register } from "./operands.js";

const FRACTION_BITS = 32;
/** The code holds the nanoseconds in this many ticks. */
export const TICK_RATE_SCALE = 2 ** FRACTION_BITS;

export const scaledTickRate = (nanosecondsATick: number): bigint =>
  BigInt(Math.round(nanosecondsATick * TICK_RATE_SCALE));

/** The fewest for which `emitNanoseconds` gives at least so many. */
export function ticksIn(nanoseconds: bigint, nanosecondsATick: number): bigint {
  const rate = scaledTickRate(nanosecondsATick);
  return (nanoseconds * BigInt(TICK_RATE_SCALE) + rate - 1n) / rate;
}

/** From the ticks in rcx, into rax. */
export function emitNanoseconds(code: Assembler, nanosecondsATick: number): void {
  code.movWord(rax, scaledTickRate(nanosecondsATick));
  code.emit("Imul_rm64", rcx);
  // `shrd` would do this, and is slow on AMD's processors.
  code.emit("Shr_rm64_imm8", rax, FRACTION_BITS);
  code.emit("Shl_rm64_imm8", rdx, rdx.bits - FRACTION_BITS);
  code.or(rax, rdx);
}

/** The term `runTime`. The start is read from the buffer, so that the code can serve another run. */
export function emitRunTime({ code, surroundings }: HitFrame): void {
  emitTicks(code);
  code.mov(rcx, rax);
  code.mov(rdx, advance(surroundings.control, CONTROL.start_ticks));
  code.sub(rcx, at(rdx));
  emitNanoseconds(code, surroundings.nanosecondsATick());
}

export const ticksOfHit = (memory: Register): Memory => at(memory, THREAD_MEMORY.ticks);

/** The term `time`. `memory` has the thread's memory, and may be rcx. */
export function emitTime(frame: HitFrame, memory: Register): void {
  const { code, surroundings } = frame;
  const isRead = new Label();
  code.mov(rax, ticksOfHit(memory));
  code.test(rax, rax);
  code.jumpIf("ne", isRead);
  emitTicks(code);
  code.mov(ticksOfHit(memory), rax);
  code.bind(isRead);
  code.mov(rcx, rax);
  code.mov(rax, surroundings.clockOrigin.ticks);
  code.sub(rcx, rax);
  emitNanoseconds(code, surroundings.nanosecondsATick());
  code.mov(rcx, surroundings.clockOrigin.nanoseconds);
  code.add(rax, rcx);
}
