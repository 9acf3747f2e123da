// The code that trampolines run besides their trampoline bodies. Each leaves every register and flag as it found it.

import { NATIVE } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import type { RuntimeSymbol } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import type { GeneralRegister } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import { sigreturnCode } from "../abi.js";
import { SYSCALL_BYTES } from "../function-ranges.js";
import { GUARDED_CALLS, MAPPING_CALLS, PROCESS_CALLS } from "../watched-calls.js";
import { type Assembler, Label } from "./assembler.js";
import { HitFrame, type Surroundings } from "./hit-frame.js";
import { FRAME_AT_EDGE, NO_SITE } from "./open-calls.js";
import { al, at, ecx, edx, general, rax, rcx, rdx, type Register, rsi, rsp } from "./operands.js";
import { TermCode } from "./term-code.js";

/** At a function's first instruction: keeps registers for the sites further in, each in its slot. */
export function emitEntryValues(code: Assembler, surroundings: Surroundings, slots: ReadonlyMap<number, Term>): void {
  const frame = new HitFrame(code, surroundings);
  const terms = new TermCode(frame, NO_SITE);
  frame.enter(["rcx", "rdx"]);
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
  frame.enter(["rcx", "rdx"], { isResumption: routine === "notice_resumption" });
  frame.call(routine, () => frame.loadProgramStack(rax, 0));
  frame.leave();
}

/** After a system call: raises SIGTRAP, with the program's own registers, if watched memory has changed. */
export function emitLookAtWatches(code: Assembler, surroundings: Surroundings): void {
  const frame = new HitFrame(code, surroundings);
  const [unchanged, done] = [new Label(), new Label()];
  frame.enter(["rcx", "rdx"]);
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

const JUMP_OPCODE = 0xe9;

/** Before a comparison, which sets the flags anyway. Where `base` points to a hooked restorer, it goes on as if equal. */
export function emitRestorerTest(code: Assembler, base: GeneralRegister, afterComparison: LiveAddress): void {
  const other = new Label();
  code.emit("Cmp_rm8_imm8", at(general[base], NATIVE.RESTORER_PREFIX_SIZE, 8), JUMP_OPCODE);
  code.jumpIf("ne", other);
  const call = at(general[base], sigreturnCode().length - SYSCALL_BYTES.length, 16);
  code.emit("Cmp_rm16_imm16", call, Buffer.from(SYSCALL_BYTES).readUInt16LE());
  code.jumpIf("e", afterComparison);
  code.bind(other);
}

// The code that runs next to a watched `syscall`, which loses rcx and r11 anyway.

/** In the order of `struct system_call`, which ends with the stack pointer. */
const CALL_REGISTERS = ["rdi", "rsi", "rdx", "r10", "r8", "r9", "rax"] as const;

/** Those that `struct clone_args` has had, and may grow to. */
const CLONE_ARGS_SIZES = [64, 80, 88, 96, 104, 112, 120];

/** PROT_EXEC, with or without PROT_READ and PROT_WRITE. */
const EXECUTABLE_PROTECTIONS = [4, 5, 6, 7];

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
  frame.enter(["rdx"]);
  frame.loadProgramStack(rax);
  frame.push(rax);
  for (const name of CALL_REGISTERS.toReversed()) {
    code.mov(rax, frame.original(name));
    frame.push(rax);
  }
  code.mov(rcx, rsp);
  frame.call(routine, () => code.mov(rax, rcx));
  frame.reserve(-(CALL_REGISTERS.length + 1) * WORD);
  return frame;
}

/** Tells the runtime of a call that starts a thread, a process or a program, confines this one, or maps code. */
export function emitProcessHook(code: Assembler, surroundings: Surroundings): void {
  const [wanted, done] = [new Label(), new Label()];
  onValues(code, rax, PROCESS_CALLS, () => code.jmp(wanted));
  onValues(code, rax, MAPPING_CALLS, () => onValues(code, rdx, EXECUTABLE_PROTECTIONS, () => code.jmp(wanted)));
  code.jmp(done);
  code.bind(wanted);
  emitCall(code, surroundings, "before_system_call").leave();
  code.bind(done);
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
