// The code that trampolines run besides their trampoline bodies. Each leaves every register and flag as it found it.

import type { LiveAddress } from "../../model/address.js";
import type { RuntimeSymbol } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import { GUARDED_CALLS, PROCESS_CALLS } from "../watched-calls.js";
import { type Assembler, Label } from "./assembler.js";
import { HitFrame, type Surroundings } from "./hit-frame.js";
import { FRAME_AT_EDGE, NO_SITE } from "./open-calls.js";
import { al, at, ecx, edx, rax, rcx, type Register, rsi, rsp } from "./operands.js";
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

/** Tells the runtime that the program has come to this place, and with which stack pointer. */
export function emitNotice(code: Assembler, surroundings: Surroundings, routine: RuntimeSymbol): void {
  const frame = new HitFrame(code, surroundings);
  frame.enter(["rcx", "rdx"], false, { isResumption: routine === "notice_resumption" });
  frame.call(routine, () => frame.loadProgramStack(rax, 0));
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

// The code that runs next to a watched `syscall`, which loses rcx and r11 anyway.

/** In the order of `struct system_call`. */
const CALL_REGISTERS = ["rdi", "rsi", "rdx", "r10", "r8", "r9", "rax"] as const;

/** Those that `struct clone_args` has had, and may grow to. */
const CLONE_ARGS_SIZES = [64, 80, 88, 96, 104, 112, 120];

/** Runs `emit` only where the register's low half is one of `numbers`, and keeps the flags. */
function onValues(code: Assembler, register: Register, numbers: readonly number[], emit: () => void): void {
  const matched = new Label();
  const other = new Label();
  for (const number of numbers) {
    code.lea(ecx, at(register, -number));
    code.jumpIfRcxZero(matched);
  }
  code.jmp(other);
  code.bind(matched);
  emit();
  code.bind(other);
}

/** Gives a frame that has been entered, with the routine's result in rax and rdx. */
function emitCall(code: Assembler, surroundings: Surroundings, routine: RuntimeSymbol): HitFrame {
  const frame = new HitFrame(code, surroundings);
  frame.enter(["rdx"], false);
  for (const name of CALL_REGISTERS.toReversed()) {
    code.mov(rax, frame.original(name));
    frame.push(rax);
  }
  code.mov(rcx, rsp);
  frame.call(routine, () => code.mov(rax, rcx));
  frame.reserve(-CALL_REGISTERS.length * WORD);
  return frame;
}

/** Tells the runtime of a call that starts a thread, a process or a program, or that confines this one. */
export function emitProcessHook(code: Assembler, surroundings: Surroundings): void {
  onValues(code, rax, PROCESS_CALLS, () => emitCall(code, surroundings, "before_system_call").leave());
}

/**
 * At `afterCall`, which the kernel leaves in rcx. The call's number is gone, so clone3 is told by its second argument.
 * Other calls of syscall(2) must not pay for the hook, and arch_prctl may have taken its thread block away.
 */
export function emitCloneHook(code: Assembler, surroundings: Surroundings, afterCall: LiveAddress): void {
  onValues(code, rsi, CLONE_ARGS_SIZES, () => emitNotice(code, surroundings, "notice_clone"));
  code.mov(rcx, afterCall);
}

/** The signal guard may make the call in the program's place. The thread then goes on at `afterCall`. */
export function emitGuardHook(code: Assembler, surroundings: Surroundings, afterCall: LiveAddress): void {
  onValues(code, rax, GUARDED_CALLS, () => {
    const notMade = new Label();
    const frame = emitCall(code, surroundings, "guarded_system_call");
    code.test(edx, edx);
    code.jumpIf("e", notMade);
    code.mov(frame.original("rax"), rax);
    frame.leave(false);
    code.jmp(afterCall);
    code.bind(notMade);
    frame.leave();
  });
}
