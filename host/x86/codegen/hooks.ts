// The code that trampolines run besides their trampoline bodies. Each leaves every register and flag as it found it.

import type { RuntimeSymbol } from "../../model/plan.js";
import type { Term } from "../../model/term.js";
import { type Assembler, Label } from "./assembler.js";
import { HitFrame, type Surroundings } from "./hit-frame.js";
import { FRAME_AT_EDGE, NO_SITE } from "./open-calls.js";
import { al } from "./operands.js";
import { TermCode } from "./term-code.js";

/** At a function's first instruction: keeps registers for the sites further in, each in its slot. */
export function emitEntryValues(code: Assembler, surroundings: Surroundings, slots: ReadonlyMap<number, Term>): void {
  const frame = new HitFrame(code, surroundings);
  const terms = new TermCode(frame, NO_SITE);
  frame.enter(["rcx", "rdx"], false);
  for (const [slot, value] of slots) {
    const next = new Label();
    const failure = frame.failure(() => code.jmp(next));
    const frameAddress = terms.emitter(FRAME_AT_EDGE, failure);
    frame.call("remember_entry_value", frameAddress, slot, terms.emitter(value, failure));
    code.bind(next);
  }
  frame.leave();
}

/** Tells the runtime that the program has come to this place. */
export function emitNotice(code: Assembler, surroundings: Surroundings, routine: RuntimeSymbol): void {
  const frame = new HitFrame(code, surroundings);
  frame.enter(["rcx", "rdx"], false);
  frame.call(routine);
  frame.leave();
}

/** After a system call: raises SIGTRAP, with the program's own registers, if watched memory has changed. */
export function emitLookAtWatches(code: Assembler, surroundings: Surroundings): void {
  const frame = new HitFrame(code, surroundings);
  const [unchanged, done] = [new Label(), new Label()];
  frame.enter(["rcx", "rdx"], false);
  frame.call("watches_have_changed");
  code.test(al, al);
  code.jumpIf("e", unchanged);
  frame.leave(false);
  code.emit("Int3");
  code.jmp(done);
  code.bind(unchanged);
  frame.leave();
  code.bind(done);
}
