// The code that keeps track of calls whose returns are traced. native/runtime/calls.c has the tables.

import { NATIVE, OPEN_CALL } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import type { TailCallHook } from "../../model/plan.js";
import type { EntryProgram } from "../../model/probe.js";
import { hasTail, layOut, WORD } from "../../model/record-layout.js";
import { missing, plus, register, type Term } from "../../model/term.js";
import { Label } from "./assembler.js";
import { emitClockReading } from "./clock.js";
import { FieldCode } from "./field-code.js";
import {
  type Argument,
  CALL_REGISTER,
  type Emitter,
  type HitFrame,
  NUMBER_REGISTER,
  RECORD_REGISTER,
  TAIL_REGISTER,
  TICKS_REGISTER,
} from "./hit-frame.js";
import { al, at, eax, edx, indexed, rax, rcx, rdx, type Register } from "./operands.js";
import { emitCountingWriter, emitSerial } from "./speculation.js";
import { type SiteContext, TermCode } from "./term-code.js";

/** One kind of call: those of one function, for one tracepoint. */
export interface CallKind extends EntryProgram {
  /** Tells its calls from others at the same frame. */
  readonly opener: number;
  /** Which table they go in, by `callSizeOf`. */
  readonly size: number;
  readonly table: LiveAddress;
  /** Its key is its frame's address, and its caller's registers are the same at its entry and its exits. */
  readonly preservesRegisters: boolean;
  readonly nanosecondsATick: number;
  /** Some return asks how long the call took, so the entry reads the clock. */
  readonly isTimed: boolean;
  /** Where no return asks anything of the entry, no call is opened. */
  readonly isOpened: boolean;
  /** It is the one that `--within` tests, and a hit at its entry counts it. */
  readonly isCounted: boolean;
}

export interface EntryProbeAtSite extends SiteContext {
  readonly kind: CallKind;
  readonly pc: LiveAddress;
  readonly key: Term;
  readonly when: Term | undefined;
}

/** At a function's first instruction, and at each of its exits. */
export const FRAME_AT_EDGE = plus(register("rsp"), WORD);
export const NO_SITE: SiteContext = { frameAddress: missing("not needed"), entrySlot: () => undefined };

const PRESERVED_REGISTERS = ["rbx", "rbp", "r12", "r13", "r14", "r15"] as const;
const DIGEST_ROTATION = 11;
/** As the time at which a call began. Zero stands for one whose entry was not seen. */
const UNTIMED = 1;

const slotBits = (size: number): number => NATIVE.SMALLEST_CALL_BITS + NATIVE.CALL_SIZE_STEP_BITS * size;

/** Undefined where what is kept of a call fits in no table. */
export function callSizeOf({ words, kept }: EntryProgram): number | undefined {
  const bytes = OPEN_CALL.size + layOut(words).maxSize + layOut(kept).maxSize;
  return Array.from({ length: NATIVE.CALL_SIZES }, (_, size) => size).find((size) => bytes <= 2 ** slotBits(size));
}

/** From a key in rax: leaves its tag in rdx, and its first slot in `slot`. rax is kept in rcx. */
function emitFirstSlot(frame: HitFrame, { opener, size, table }: CallKind, slot: Register): void {
  const { code } = frame;
  code.mov(rcx, rax);
  code.mov(rdx, rax);
  code.emit("Shr_rm64_imm8", rdx, NATIVE.CALL_STACK_BITS);
  code.emit("Imul_r32_rm32_imm32", edx, edx, NATIVE.CALL_STACK_SPREAD);
  code.emit("Shr_rm64_imm8", rax, NATIVE.CALL_FRAME_BITS);
  code.add(eax, edx);
  code.emit("Shl_rm32_imm8", eax, slotBits(size));
  code.and(eax, NATIVE.CALL_TABLE_SIZE - 1);
  code.mov(slot, table);
  code.add(slot, rax);
  code.mov(rdx, rcx);
  code.emit("Shl_rm64_imm8", rdx, NATIVE.CALL_OPENER_BITS);
  code.or(rdx, opener);
}

/** Into rax. It is odd, since zero stands for none. */
function emitRegisterDigest(frame: HitFrame): void {
  const { code } = frame;
  code.mov(eax, 0);
  for (const name of PRESERVED_REGISTERS) {
    code.add(rax, frame.original(name));
    code.emit("Rol_rm64_imm8", rax, DIGEST_ROTATION);
  }
  code.or(rax, 1);
}

function askRuntime(frame: HitFrame, routine: "open_call" | "find_call", kind: CallKind, ...more: Argument[]): void {
  const digest = kind.preservesRegisters ? () => emitRegisterDigest(frame) : 0;
  frame.call(routine, kind.size, () => frame.code.mov(rax, rcx), kind.opener, digest, ...more);
}

/** From a key in rax: tries for its first slot, in the record register. The flags say "equal" where it was free. */
function emitClaim(frame: HitFrame, kind: CallKind): void {
  emitFirstSlot(frame, kind, RECORD_REGISTER);
  frame.code.mov(eax, 0);
  frame.code.locked("Cmpxchg_rm64_r64", at(RECORD_REGISTER, OPEN_CALL.tag), rdx);
}

/** Pushes the slot, or zero. The loads after a locked instruction wait for it, and a reading of the clock hides that wait. */
export function emitEarlyClaim(frame: HitFrame, entryProbe: EntryProbeAtSite): void {
  const { code } = frame;
  const done = new Label();
  const failure = frame.failure(() => {
    code.mov(RECORD_REGISTER, 0);
    code.jmp(done);
  });
  new TermCode(frame, entryProbe).emit(entryProbe.key, failure);
  emitClaim(frame, entryProbe.kind);
  frame.failIf("ne", failure);
  code.bind(done);
  frame.push(RECORD_REGISTER);
}

/** The trampoline body has read the clock if the call is timed. `isNumbered` says that its hits have set the number register. */
export function emitEntryProbe(
  frame: HitFrame,
  entryProbe: EntryProbeAtSite,
  isNumbered: boolean,
  isClaimed: boolean,
): void {
  const { code } = frame;
  const { kind, key, when, pc } = entryProbe;
  const terms = new TermCode(frame, entryProbe);
  const [claimed, done] = [new Label(), new Label()];
  if (isClaimed) {
    frame.pop(RECORD_REGISTER);
    code.test(RECORD_REGISTER, RECORD_REGISTER);
    code.jumpIf("ne", claimed);
  }
  const failure = frame.failure(() => code.jmp(done));
  const elsewhere = frame.aside(() => {
    askRuntime(frame, "open_call", kind, kind.isCounted ? () => emitCountingWriter(frame) : 0);
    code.mov(RECORD_REGISTER, rax);
    code.test(rax, rax);
    code.jumpIf("ne", claimed);
    code.jmp(done);
  });
  if (when) terms.goOnIf(when, done);
  terms.emit(key, failure);
  emitClaim(frame, kind);
  code.jumpIf("ne", elsewhere);
  code.bind(claimed);

  const keptStart = OPEN_CALL.size + layOut(kind.words).fixedSize;
  const fixedEnd = keptStart + layOut(kind.kept).fixedSize;
  const length = at(RECORD_REGISTER, OPEN_CALL.length, 32);
  code.mov(at(RECORD_REGISTER, OPEN_CALL.began), kind.isTimed ? TICKS_REGISTER : UNTIMED);
  code.mov(at(RECORD_REGISTER, OPEN_CALL.number), isNumbered ? NUMBER_REGISTER : 0);
  code.mov(at(RECORD_REGISTER, OPEN_CALL.has_returned, 32), 0);
  if (kind.isCounted) emitSerial(frame, RECORD_REGISTER);
  new FieldCode(frame, terms, pc).emitAll(kind.words, OPEN_CALL.size);
  if (hasTail(kind.kept)) code.lea(TAIL_REGISTER, at(RECORD_REGISTER, fixedEnd));
  new FieldCode(frame, terms, pc).emitAll(kind.kept, keptStart);
  if (hasTail(kind.kept)) {
    code.lea(rax, at(TAIL_REGISTER, -OPEN_CALL.size));
    code.sub(rax, RECORD_REGISTER);
    code.mov(length, eax);
  } else {
    code.mov(length, fixedEnd - OPEN_CALL.size);
  }
  code.bind(done);
}

/** Points the call register at the open call, or at one that never began. */
export function emitFinding(frame: HitFrame, kind: CallKind, key: Term): void {
  const { code } = frame;
  const found = new Label();
  const unknown = frame.failure(() => {
    code.mov(CALL_REGISTER, frame.surroundings.addressOf("no_call"));
    code.jmp(found);
  });
  const elsewhere = frame.aside(() => {
    askRuntime(frame, "find_call", kind);
    code.mov(CALL_REGISTER, rax);
    code.jmp(found);
  });
  new TermCode(frame, NO_SITE).emit(key, unknown);
  emitFirstSlot(frame, kind, CALL_REGISTER);
  code.cmp(at(CALL_REGISTER, OPEN_CALL.tag), rdx);
  code.jumpIf("ne", elsewhere);
  code.bind(found);
}

export function emitClosing({ code }: HitFrame): void {
  code.mov(at(CALL_REGISTER, OPEN_CALL.tag), 0);
}

function frameAtEdge(frame: HitFrame): Emitter {
  return () => frame.loadProgramStack(rax, WORD);
}

/** Has `closer` called when the callee returns; or now, if the call cannot wait. */
export function emitDeferral(frame: HitFrame, { size }: CallKind, closer: Label): void {
  const { code } = frame;
  const done = new Label();
  const now = frame.aside(() => {
    emitClockReading(frame);
    code.call(closer);
    code.jmp(done);
  });
  frame.call("defer_call", size, frameAtEdge(frame), CALL_REGISTER, () => code.addressInRax(closer));
  code.test(al, al);
  code.jumpIf("e", now);
  emitClosing(frame);
  code.bind(done);
}

/** Records the return of each call that was deferred to this frame. */
function emitDeferredReturns(frame: HitFrame, hasReturned: boolean): void {
  const { code } = frame;
  const next = code.bind();
  const close = frame.aside(() => {
    code.mov(CALL_REGISTER, rax);
    emitClockReading(frame);
    code.emit("Call_rm64", at(CALL_REGISTER, OPEN_CALL.closer));
    code.jmp(next);
  });
  frame.call("take_deferred_call", frameAtEdge(frame), Number(hasReturned));
  code.test(rax, rax);
  code.jumpIf("ne", close);
}

/** Leaves the program's stack pointer in rax. */
function jumpIfChained(frame: HitFrame, chained: Label): void {
  const { code } = frame;
  frame.loadProgramStack(rax);
  code.lea(edx, at(rax, WORD));
  code.emit("Imul_r32_rm32_imm32", edx, edx, NATIVE.CALL_STACK_SPREAD);
  code.emit("Shr_rm32_imm8", edx, edx.bits - NATIVE.CHAIN_COUNT_BITS);
  code.mov(rcx, frame.surroundings.addressOf("chain_counts"));
  code.cmp(indexed(rcx, rdx, Uint32Array.BYTES_PER_ELEMENT, 32), 0);
  code.jumpIf("ne", chained);
}

export function emitTailCallHook(frame: HitFrame, { role }: TailCallHook): void {
  const done = new Label();
  const chained = frame.aside(() => {
    if (role === "arrive") frame.call("check_chain", frameAtEdge(frame));
    else if (role === "pass") frame.call("pass_chain_on", frameAtEdge(frame));
    else if (role === "number") frame.call("number_deferred_calls", frameAtEdge(frame), NUMBER_REGISTER);
    else emitDeferredReturns(frame, role === "return");
    frame.loadProgramStack(rax);
    frame.code.jmp(done);
  });
  jumpIfChained(frame, chained);
  frame.code.bind(done);
  frame.noteProgramStackInRax();
}
