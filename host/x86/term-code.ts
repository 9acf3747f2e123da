// Compiles terms. Each leaves its value in rax, may lose rcx and rdx, and leaves the stack as it found it.

import { NATIVE, OPEN_CALL, SIGNAL_FRAME, WRITER, XSAVE } from "../generated/layout.js";
import { PAGE_SIZE } from "../model/address.js";
import type { Field, OpeningProgram } from "../model/probe.js";
import { layOut, STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../model/record-layout.js";
import { RED_ZONE, type WordRegister } from "../model/registers.js";
import { isPerThread, splitOffset, type Term, TermNumbering, type Text } from "../model/term.js";
import { type Assembler, Label } from "./assembler.js";
import { frameAccess, LARGEST_FRAME } from "./frame-access.js";
import type { Emitter, Failure, HitFrame } from "./hit-frame.js";
import {
  at,
  type Bits,
  eax,
  edx,
  type Memory,
  r12,
  r14,
  r15,
  rax,
  rbx,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
  xmm,
  ymm,
} from "./operands.js";
import { emitBinary, emitUnary } from "./operators.js";

/** The record being written. */
export const RECORD_REGISTER = r12;
export const WRITER_REGISTER = rbx;
/** At a return: the open call. */
export const CALL_REGISTER = r14;
/** Where a call begins or ends: the time. */
export const TICKS_REGISTER = r15;
export const OWNER = at(WRITER_REGISTER, WRITER.owner, 32);

const XMM_WORDS = 2;
const YMM_SIZE = 32;
const LEGACY_VECTOR_REGISTERS = 16;
const FXSAVE_ALIGNMENT = 16;
const X87_REGISTER_SIZE = 16;
const FRACTION_BITS = 32;

export interface SiteContext {
  readonly frameAddress: Term;
  readonly isGo?: boolean;
  /** The code is a rover's, with the registers in a signal's context at rdi, and the event at rsi. */
  readonly isRoving?: boolean;
  /** At a return. */
  readonly call?: OpeningProgram & { readonly nanosecondsATick: number };
  /** The slot in which the function's entry keeps this register. Undefined where it could not be patched. */
  entrySlot(value: Term): number | undefined;
}

const inContext = (name: keyof typeof SIGNAL_FRAME): Memory => at(rdi, SIGNAL_FRAME[name] - SIGNAL_FRAME.context);

export function loadInto(code: Assembler, from: Memory, size: number): void {
  const source = { ...from, bits: (size * 8) as Bits };
  if (size < 4) code.emit(size === 1 ? "Movzx_r32_rm8" : "Movzx_r32_rm16", eax, source);
  else code.mov(size === 4 ? eax : rax, source);
}

export class TermCode {
  readonly #frame: HitFrame;
  readonly #code: Assembler;
  readonly site: SiteContext;
  readonly #numbering = new TermNumbering();
  /** Offsets are from the start of the record. */
  readonly #recordedWords = new Map<number, { offset: number; canFail: boolean }>();
  readonly #recordedBlocks = new Map<number, { offset: number; start: bigint; size: number }[]>();

  constructor(frame: HitFrame, site: SiteContext) {
    this.#frame = frame;
    this.#code = frame.code;
    this.site = site;
  }

  /** From now on, what this field holds is taken from the record. */
  noteRecorded(field: Field, offset: number): void {
    if (field.kind === "word" || field.kind === "result") {
      this.#recordedWords.set(this.#numbering.of(field.term), { offset, canFail: field.kind === "result" });
    } else if (field.kind === "block") {
      const { key, start } = this.#split(field.address);
      this.#recordedBlocks.set(key, [...(this.#recordedBlocks.get(key) ?? []), { offset, start, size: field.size }]);
    }
  }

  emitter(term: Term, failure: Failure): Emitter {
    return () => this.emit(term, failure);
  }

  /** Goes to `otherwise` where the term is zero or fails. */
  goOnIf(term: Term, otherwise: Label): void {
    this.emit(
      term,
      this.#frame.failure(() => this.#code.jmp(otherwise)),
    );
    this.#code.test(rax, rax);
    this.#code.jumpIf("e", otherwise);
  }

  emit(term: Term, failure: Failure): void {
    const code = this.#code;
    const recorded = this.#recordedWords.get(this.#numbering.of(term));
    if (recorded && term.op !== "register") {
      if (recorded.canFail) this.#failIfFlagged(at(RECORD_REGISTER, recorded.offset + WORD, 32), failure);
      return code.mov(rax, at(RECORD_REGISTER, recorded.offset));
    }
    switch (term.op) {
      case "constant":
        return code.mov(rax, term.value);
      case "register":
        return this.#register(term.register);
      case "vector":
        return this.#vector(term.index, term.word, failure);
      case "x87":
        return this.#x87(term.index, term.word);
      case "load":
        return this.#load(term.address, term.size, failure);
      case "unary":
        this.emit(term.operand, failure);
        return emitUnary(code, term.operator);
      case "binary":
        this.#operands(term.left, term.right, failure);
        return emitBinary(this.#frame, term.operator, failure);
      case "select":
        return this.#select(term, failure);
      case "missing":
        return this.#frame.fail(failure);
      case "threadId":
        code.mov(eax, OWNER);
        return code.and(eax, ~NATIVE.WRITER_BUSY);
      case "event":
        return code.mov(rax, at(rsi, term.offset));
      case "processor":
        return this.#frame.call("read_processor");
      case "threadTime":
        return this.#frame.call("read_thread_time");
      case "call":
        return this.#ofCall(term.part, failure);
      case "atEntry":
        return this.site.call
          ? this.#fromOpening(this.site.call, term.value, failure)
          : this.#atEntry(term.value, failure);
      case "state":
        return isPerThread(term.name) ? this.#threadState(term, failure) : this.#state(term, failure);
      case "compareText":
        this.#frame.call("compare_text", ...this.#text(term.left, failure), ...this.#text(term.right, failure));
        return this.#failUnlessOk(failure);
    }
  }

  /**
   * With an address in rax: runs `direct` where `size` bytes there are in the site's frame, and `checked` elsewhere.
   * rax is intact for `direct`.
   */
  readFrameOrElse(address: Term, size: number, direct: () => void, checked: (address: Emitter) => void): void {
    const code = this.#code;
    const access = this.site.isRoving ? "no" : frameAccess(address, size, this.site.frameAddress);
    const keptAddress = (): void => code.mov(rax, rcx);
    const viaRuntime = (): void => {
      code.mov(rcx, rax);
      checked(keptAddress);
    };
    if (access === "certain") return direct();
    if (access === "no") return viaRuntime();

    const done = new Label();
    const outside = this.#frame.aside(() => {
      viaRuntime();
      code.jmp(done);
    });
    code.lea(rcx, this.#frame.programStack(-RED_ZONE));
    code.mov(rdx, rax);
    code.sub(rdx, rcx);
    code.cmp(rdx, LARGEST_FRAME);
    code.jumpIf("a", outside);
    // Arguments on the stack lie just above the frame, mostly in the page that holds the return address.
    code.mov(rdx, rax);
    this.#registerPlusOffset(this.site.frameAddress, -1);
    code.or(rax, PAGE_SIZE - 1);
    code.lea(rcx, at(rdx, size - 1));
    code.cmp(rcx, rax);
    code.mov(rax, rdx);
    code.jumpIf("a", outside);
    direct();
    code.bind(done);
  }

  #registerPlusOffset(term: Term, more: number): void {
    const { base, offset } = splitOffset(term);
    if (base?.op !== "register") throw new TypeError("a frame that is read directly has its address in a register");
    this.#register(base.register);
    this.#code.add(rax, Number(offset) + more);
  }

  #split(address: Term): { key: number; start: bigint } {
    const { base, offset } = splitOffset(address);
    return { key: base ? this.#numbering.of(base) : -1, start: offset };
  }

  #failIfFlagged(status: Memory, failure: Failure): void {
    this.#code.test(status, STATUS_FAILED);
    this.#frame.failIf("ne", failure);
  }

  #failUnlessOk(failure: Failure): void {
    this.#code.test(edx, edx);
    this.#frame.failIf("e", failure);
  }

  #register(name: WordRegister): void {
    if (name === "fs_base") this.#code.emit("Rdfsbase_r64", rax);
    else if (this.site.isRoving) this.#code.mov(rax, inContext(name));
    else if (name === "rsp") this.#code.lea(rax, this.#frame.programStack());
    else this.#code.mov(rax, this.#frame.original(name));
  }

  #vector(index: number, word: number, failure: Failure): void {
    const code = this.#code;
    const { cpuFlags } = this.#frame.surroundings;
    const scratch = at(rsp, -YMM_SIZE);
    const isLegacy = index < LEGACY_VECTOR_REGISTERS;
    if (this.site.isRoving) {
      if (!isLegacy || word >= XMM_WORDS) return this.#frame.fail(failure);
      code.mov(rax, inContext("fpstate"));
      return code.mov(rax, at(rax, XSAVE.xmm + (index * XMM_WORDS + word) * WORD));
    }
    if (word * WORD >= YMM_SIZE) return this.#frame.fail(failure);
    if (isLegacy && word < XMM_WORDS) code.emit("Movdqu_xmmm128_xmm", scratch, xmm(index));
    else if (isLegacy && cpuFlags.has("avx")) code.emit("VEX_Vmovdqu_ymmm256_ymm", scratch, ymm(index));
    else if (cpuFlags.has("avx512vl")) code.emit("EVEX_Vmovdqu64_ymmm256_k1z_ymm", scratch, ymm(index));
    else return this.#frame.fail(failure);
    code.mov(rax, at(rsp, scratch.offset + word * WORD));
  }

  #x87(index: number, word: number): void {
    const code = this.#code;
    const size = XSAVE.legacy_size + FXSAVE_ALIGNMENT;
    this.#frame.reserve(size);
    if (this.site.isRoving) {
      code.mov(rax, inContext("fpstate"));
    } else {
      code.lea(rax, at(rsp, FXSAVE_ALIGNMENT));
      code.and(rax, -FXSAVE_ALIGNMENT);
      code.emit("Fxsave64_m512byte", at(rax));
    }
    loadInto(code, at(rax, XSAVE.st + index * X87_REGISTER_SIZE + word * WORD), word === 0 ? WORD : 2);
    this.#frame.reserve(-size);
  }

  #load(address: Term, size: number, failure: Failure): void {
    const code = this.#code;
    const { key, start } = this.#split(address);
    const block = this.#recordedBlocks
      .get(key)
      ?.find((block) => start >= block.start && start + BigInt(size) <= block.start + BigInt(block.size));
    if (block) {
      // A field that failed has a length of zero.
      const within = Number(start - block.start);
      code.mov(eax, at(RECORD_REGISTER, block.offset + WORD, 32));
      code.and(eax, STATUS_LENGTH_MASK);
      code.cmp(eax, within + size);
      this.#frame.failIf("b", failure);
      return loadInto(code, at(RECORD_REGISTER, block.offset + 2 * WORD + within), size);
    }
    this.emit(address, failure);
    this.readFrameOrElse(
      address,
      size,
      () => loadInto(code, at(rax), size),
      (from) => {
        this.#frame.call("read_word", from, this.#frame.constant(size));
        this.#failUnlessOk(failure);
      },
    );
  }

  /** Leaves `left` in rax and `right` in rcx. */
  #operands(left: Term, right: Term, failure: Failure): void {
    this.emit(left, failure);
    if (right.op === "constant") return this.#code.mov(rcx, right.value);
    this.#frame.push(rax);
    this.emit(right, failure);
    this.#code.mov(rcx, rax);
    this.#frame.pop(rax);
  }

  #select({ condition, then, otherwise }: Extract<Term, { op: "select" }>, failure: Failure): void {
    const code = this.#code;
    const isZero = new Label();
    const done = new Label();
    this.emit(condition, failure);
    code.test(rax, rax);
    code.jumpIf("e", isZero);
    this.emit(then, failure);
    code.jmp(done);
    code.bind(isZero);
    this.emit(otherwise, failure);
    code.bind(done);
  }

  #failUnlessBegun(failure: Failure): void {
    this.#code.cmp(at(CALL_REGISTER, OPEN_CALL.began), 0);
    this.#frame.failIf("e", failure);
  }

  #ofCall(part: Extract<Term, { op: "call" }>["part"], failure: Failure): void {
    const code = this.#code;
    const { call } = this.site;
    if (!call) return this.#frame.fail(failure);
    if (part === "hasReturned") return code.mov(eax, at(CALL_REGISTER, OPEN_CALL.has_returned, 32));
    this.#failUnlessBegun(failure);
    const wordsSize = layOut(call.words).fixedSize;
    if (part === "kept") return code.lea(rax, at(CALL_REGISTER, OPEN_CALL.size + wordsSize));
    if (part === "keptLength") {
      code.mov(eax, at(CALL_REGISTER, OPEN_CALL.length, 32));
      return code.sub(eax, wordsSize);
    }
    code.mov(rcx, TICKS_REGISTER);
    code.sub(rcx, at(CALL_REGISTER, OPEN_CALL.began));
    code.mov(rax, BigInt(Math.round(call.nanosecondsATick * 2 ** FRACTION_BITS)));
    code.emit("Imul_rm64", rcx);
    code.emit("Shrd_rm64_r64_imm8", rax, rdx, FRACTION_BITS);
  }

  #fromOpening({ words }: OpeningProgram, value: Term, failure: Failure): void {
    const number = this.#numbering.of(value);
    const index = words.findIndex((field) => "term" in field && this.#numbering.of(field.term) === number);
    if (index < 0) return value.op === "constant" ? this.emit(value, failure) : this.#frame.fail(failure);
    const offset = OPEN_CALL.size + layOut(words).offsets[index]!;
    this.#failUnlessBegun(failure);
    if (words[index]!.kind === "result") this.#failIfFlagged(at(CALL_REGISTER, offset + WORD, 32), failure);
    this.#code.mov(rax, at(CALL_REGISTER, offset));
  }

  #threadState({ name, update }: Extract<Term, { op: "state" }>, failure: Failure): void {
    const frame = this.#frame;
    frame.call(
      "update_thread_variable",
      this.emitter({ op: "threadId" }, failure),
      frame.constant(frame.surroundings.stateVariable(name)),
      update ? this.emitter(update.operand, failure) : frame.constant(0),
      frame.constant(Number(update?.kind !== "set")),
    );
    this.#failUnlessOk(failure);
  }

  #atEntry(value: Term, failure: Failure): void {
    const slot = this.site.entrySlot(value);
    if (slot === undefined) return this.#frame.fail(failure);
    this.#frame.call("recall_entry_value", this.emitter(this.site.frameAddress, failure), this.#frame.constant(slot));
    this.#failUnlessOk(failure);
  }

  #state({ name, update }: Extract<Term, { op: "state" }>, failure: Failure): void {
    const code = this.#code;
    if (update) this.emit(update.operand, failure);
    code.mov(rdx, this.#frame.surroundings.stateVariable(name));
    if (!update) return code.mov(rax, at(rdx));
    if (update.kind === "set") return code.mov(at(rdx), rax);
    code.mov(rcx, rax);
    code.locked("Xadd_rm64_r64", at(rdx), rcx);
    code.add(rax, rcx);
  }

  /** An address, a length and flags, as `compare_text` takes them. */
  #text(text: Text, failure: Failure): Emitter[] {
    const frame = this.#frame;
    if (text.kind === "memory") {
      const flags = text.terminated ? NATIVE.TEXT_TERMINATED : 0;
      return [this.emitter(text.address, failure), this.emitter(text.length, failure), frame.constant(flags)];
    }
    const literal = this.#code.defer(() => this.#code.data(text.bytes));
    const address = (): void => this.#code.addressInRax(literal);
    return [address, frame.constant(text.bytes.length), frame.constant(NATIVE.TEXT_LITERAL)];
  }
}
