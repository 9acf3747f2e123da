// Reads the time-stamp counter for a hit.
//
// `rdtsc` does not wait for earlier loads. A thread that waits for a lock can so read a time from before another thread
// released it, and their hits would change places. A fence prevents that, and can double the cost of a hit, so it is
// left out while only one thread has recorded, and in a burst.

import { CONTROL, GATE, NATIVE, WRITER } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { onceEach } from "../../model/memo.js";
import { assemble, type Assembler, Label } from "./assembler.js";
import { encodeBranch } from "./encode.js";
import { type HitFrame, type Surroundings, TICKS_REGISTER, WRITER_REGISTER } from "./hit-frame.js";
import { at, edx, type Memory, rax, rdx, type Register, threadLocal } from "./operands.js";

const HALF_WORD_BITS = 32;

function skipIf(code: Assembler, condition: "e" | "ne", target: Label): void {
  code.relative(encodeBranch(`J${condition}_rel8_64`), target, 1);
}

function skipIfAlone(code: Assembler, { control }: Surroundings, target: Label): void {
  code.mov(rdx, advance(control, CONTROL.writers_claimed));
  code.cmp(at(rdx), 1);
  skipIf(code, "e", target);
}

function skipInBurst(code: Assembler, writer: Register, target: Label): void {
  code.test(at(writer, WRITER.limit, 32), NATIVE.LIMIT_IN_BURST);
  skipIf(code, "ne", target);
}

const fenceWithWriter = onceEach((surroundings: Surroundings) =>
  assemble((code) => {
    const done = new Label();
    skipInBurst(code, WRITER_REGISTER, done);
    skipIfAlone(code, surroundings, done);
    code.emit("Lfence");
    code.bind(done);
  }),
);

/** It comes before the hit has passed the gate, and the buffer may be gone where that is closed. */
const fenceWithoutWriter = onceEach((surroundings: Surroundings) =>
  assemble((code) => {
    const done = new Label();
    code.mov(rax, advance(surroundings.addressOf("gate"), GATE.writers));
    code.mov(rax, at(rax));
    code.test(rax, rax);
    skipIf(code, "e", done);
    skipIfAlone(code, surroundings, done);
    if (surroundings.tidOffset !== 0) {
      code.mov(edx, threadLocal(surroundings.tidOffset, 32));
      code.and(edx, NATIVE.WRITER_COUNT - 1);
      code.emit("Shl_rm32_imm8", edx, Math.log2(WRITER.size));
      code.add(rax, rdx);
      skipInBurst(code, rax, done);
    }
    code.emit("Lfence");
    code.bind(done);
  }),
);

/** For a hit that has its writer. rax and rdx are lost. */
export function emitStamp(frame: HitFrame, to: Memory): void {
  frame.code.data(fenceWithWriter(frame.surroundings));
  frame.stamp(to);
}

/** Into rax, with no fence. rdx is lost. */
export function emitTicks(code: Assembler): void {
  code.emit("Rdtsc");
  code.emit("Shl_rm64_imm8", rdx, HALF_WORD_BITS);
  code.or(rax, rdx);
}

/** Into the ticks register. rax and rdx are lost. */
export function emitClockReading({ code, surroundings }: HitFrame): void {
  code.data(fenceWithoutWriter(surroundings));
  emitTicks(code);
  code.mov(TICKS_REGISTER, rax);
}
