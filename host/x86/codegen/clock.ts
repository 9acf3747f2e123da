// Reads the time-stamp counter for a hit.
//
// `rdtsc` does not wait for earlier loads. A thread that waits for a lock can so read a time from before another thread
// released it, and their hits would change places. A fence prevents that, and can double the cost of a hit, so it is
// left out in a burst, and by the sole writer. A writer makes itself that when it takes a block (native/runtime/
// writers.c), and any other thread that reads the clock undoes it.

import { CONTROL, GATE, NATIVE, WRITER } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { onceEach } from "../../model/memo.js";
import { assemble, type Assembler, Label } from "./assembler.js";
import { encodeBranch } from "./encode.js";
import { type HitFrame, type Surroundings, TICKS_REGISTER, WRITER_REGISTER } from "./hit-frame.js";
import { at, eax, edx, type Memory, rax, rcx, rdx, type Register, threadLocal } from "./operands.js";

const HALF_WORD_BITS = 32;

function skip(code: Assembler, jump: "Je" | "Jne" | "Jmp", target: Label): void {
  code.relative(encodeBranch(`${jump}_rel8_64`), target, 1);
}

/** rcx has the address of the word that names the sole writer. */
function emitFence(code: Assembler, writer: Register, isSole: Label): void {
  const inBurst = new Label();
  code.mov(rdx, writer);
  code.sub(rdx, rcx);
  code.cmp(at(rcx), rdx);
  skip(code, "Je", isSole);
  code.test(at(writer, WRITER.limit, 32), NATIVE.LIMIT_IN_BURST);
  skip(code, "Jne", inBurst);
  code.emit("Lfence");
  code.bind(inBurst);
}

/** The clock comes first, or another writer could make itself the sole one in between, and overtake this reading. */
function emitReadings(code: Assembler, isSole: Label): void {
  const done = new Label();
  code.emit("Rdtsc");
  // A store would take the cache line from every other thread.
  code.cmp(at(rcx), 0);
  skip(code, "Je", done);
  code.mov(at(rcx), 0);
  skip(code, "Jmp", done);
  code.bind(isSole);
  code.emit("Rdtsc");
  code.bind(done);
}

/** Into edx and eax. */
const readingWithWriter = onceEach((surroundings: Surroundings) =>
  assemble((code) => {
    const isSole = new Label();
    code.mov(rcx, advance(surroundings.control, CONTROL.sole_writer));
    emitFence(code, WRITER_REGISTER, isSole);
    emitReadings(code, isSole);
  }),
);

/** It comes before the hit has passed the gate, and the buffer may be gone where that is closed. */
const readingWithoutWriter = onceEach((surroundings: Surroundings) =>
  assemble((code) => {
    const needsNoFence = new Label();
    code.mov(rax, advance(surroundings.addressOf("gate"), GATE.writers));
    code.mov(rax, at(rax));
    code.test(rax, rax);
    skip(code, "Je", needsNoFence);
    code.mov(rcx, advance(surroundings.control, CONTROL.sole_writer));
    if (surroundings.tidOffset === 0) {
      code.emit("Lfence");
    } else {
      code.mov(edx, threadLocal(surroundings.tidOffset, 32));
      code.and(edx, NATIVE.WRITER_COUNT - 1);
      code.emit("Shl_rm32_imm8", edx, Math.log2(WRITER.size));
      code.add(rax, rdx);
      emitFence(code, rax, needsNoFence);
    }
    emitReadings(code, needsNoFence);
  }),
);

function joinHalves(code: Assembler): void {
  code.emit("Shl_rm64_imm8", rdx, HALF_WORD_BITS);
  code.or(rax, rdx);
}

/** For a hit that has its writer. rax, rcx and rdx are lost. */
export function emitStamp({ code, surroundings }: HitFrame, to: Memory): void {
  code.data(readingWithWriter(surroundings));
  code.mov({ ...to, bits: HALF_WORD_BITS }, eax);
  code.mov({ ...to, offset: to.offset + Uint32Array.BYTES_PER_ELEMENT, bits: HALF_WORD_BITS }, edx);
}

/** Into rax, with no fence. rdx is lost. */
export function emitTicks(code: Assembler): void {
  code.emit("Rdtsc");
  joinHalves(code);
}

/** Into the ticks register. rax, rcx and rdx are lost. */
export function emitClockReading({ code, surroundings }: HitFrame, hasWriter = false): void {
  code.data((hasWriter ? readingWithWriter : readingWithoutWriter)(surroundings));
  joinHalves(code);
  code.mov(TICKS_REGISTER, rax);
}
