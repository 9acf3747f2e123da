// Reads the time-stamp counter for a hit.
//
// `rdtsc` does not wait for earlier loads. A thread that waits for a lock can so read a time from before another thread
// released it, and their hits would change places. A fence prevents that, at two thirds of the cost of a hit, so it is
// left out while only one thread has recorded, and in a burst.

import { CONTROL, NATIVE, WRITER } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { Label } from "./assembler.js";
import { type HitFrame, TICKS_REGISTER, WRITER_REGISTER } from "./hit-frame.js";
import { at, type Memory, rax, rdx } from "./operands.js";

const HALF_WORD_BITS = 32;

/** Binds `done`. rax is lost. */
function emitFenceAmongThreads({ code, surroundings }: HitFrame, done = new Label()): void {
  code.mov(rax, advance(surroundings.control, CONTROL.writers_claimed));
  code.cmp(at(rax), 1);
  code.jumpIf("e", done);
  code.emit("Lfence");
  code.bind(done);
}

/** For a hit that has its writer. rax and rdx are lost. */
export function emitStamp(frame: HitFrame, to: Memory): void {
  const done = new Label();
  frame.code.test(at(WRITER_REGISTER, WRITER.limit, 32), NATIVE.LIMIT_IN_BURST);
  frame.code.jumpIf("ne", done);
  emitFenceAmongThreads(frame, done);
  frame.stamp(to);
}

/** Into the ticks register. rax and rdx are lost. */
export function emitClockReading(frame: HitFrame): void {
  const { code } = frame;
  emitFenceAmongThreads(frame);
  code.emit("Rdtsc");
  code.emit("Shl_rm64_imm8", rdx, HALF_WORD_BITS);
  code.or(rax, rdx);
  code.mov(TICKS_REGISTER, rax);
}
