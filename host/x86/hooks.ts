// The code that trampolines run between displaced instructions. Each leaves every register and flag as it found it.

import { COUNTERS, GATE, NATIVE, RECORD, WRITER } from "../generated/layout.js";
import { advance, type LiveAddress } from "../model/address.js";
import type { ProbeProgram } from "../model/probe.js";
import { layOut, WORD } from "../model/record-layout.js";
import { missing, plus, register, type Term } from "../model/term.js";
import { type Assembler, Label } from "./assembler.js";
import { FieldCode, TAIL_REGISTER } from "./field-code.js";
import { termsIn } from "./frame-access.js";
import { HitFrame, type RuntimeSymbol, type Surroundings } from "./hit-frame.js";
import { at, eax, ebx, ecx, edx, rax, rcx, rdx, rsp, threadLocal } from "./operands.js";
import { OWNER, RECORD_REGISTER, type SiteContext, TermCode, WRITER_REGISTER } from "./term-code.js";

export interface ProbeAtSite extends SiteContext {
  /** What its records are marked with. */
  readonly number: number;
  readonly tracepoint: number;
  readonly pc: LiveAddress;
  readonly program: ProbeProgram;
  readonly every: number | undefined;
  readonly limit: number | undefined;
}

const STACK = at(WRITER_REGISTER, WRITER.stack);
const HALF_WORD = WORD / 2;

class Hit {
  readonly #frame: HitFrame;
  readonly #terms: TermCode;
  readonly #counters: LiveAddress;
  readonly #releaseWriter = new Label();
  readonly #done = new Label();

  constructor(
    readonly code: Assembler,
    readonly surroundings: Surroundings,
    readonly probe: ProbeAtSite,
  ) {
    this.#frame = new HitFrame(code, surroundings);
    this.#terms = new TermCode(this.#frame, probe);
    this.#counters = surroundings.countersOf(probe.tracepoint);
  }

  emit(): void {
    const { program, every = 1, limit } = this.probe;
    const { offsets, fixedSize, maxSize } = layOut(program.fields);
    const hasTail = program.fields.some(({ kind }) => kind === "span" || kind === "text" || kind === "stack");
    const readsFlags = [...termsIn(program)].some((term) => term.op === "register" && term.register === "eflags");
    const fields = new FieldCode(this.#frame, this.#terms, this.probe.pc);

    this.#frame.enter(["rcx", "rdx", "rbx", "r12", ...(hasTail ? (["r13"] as const) : [])], readsFlags);
    this.#passGate();
    this.#takeWriter();
    if (program.condition) this.#checkCondition(program.condition);
    if (every > 1) this.#keepOneIn(every);
    this.#findRoom(RECORD.size + maxSize);
    if (limit !== undefined) this.#stopAfter(limit);
    this.#stamp();
    if (hasTail) this.code.lea(TAIL_REGISTER, at(RECORD_REGISTER, RECORD.size + fixedSize));
    program.fields.forEach((field, index) => fields.emit(field, RECORD.size + offsets[index]!));
    this.#publish(hasTail ? undefined : RECORD.size + fixedSize);
    this.code.bind(this.#releaseWriter);
    this.code.and(OWNER, ~NATIVE.WRITER_BUSY);
    this.code.bind(this.#done);
    this.#frame.leave();
  }

  #passGate(): void {
    const { code } = this;
    const open = new Label();
    const join = (): void => {
      this.#frame.call("join_run");
      this.#goOnUnlessNull(open, this.#done);
    };
    code.mov(rax, advance(this.surroundings.addressOf("gate"), GATE.writers));
    code.mov(rax, at(rax));
    code.test(rax, rax);
    code.jumpIf("e", this.surroundings.followsForks ? this.#frame.aside(join) : this.#done);
    code.bind(open);
  }

  /** Starts with the table of writers in rax. */
  #takeWriter(): void {
    const { code } = this;
    const taken = new Label();
    const claim = (): void => {
      this.#frame.call("claim_writer", this.#frame.constant(this.#counters), () => code.mov(rax, rsp));
      code.mov(WRITER_REGISTER, rax);
      code.test(rax, rax);
      code.jumpIf("e", this.#done);
      code.mov(STACK, rsp);
      code.jmp(taken);
    };
    if (this.surroundings.tidOffset === 0) claim();
    else this.#takeOwnWriter(this.#frame.aside(claim));
    code.bind(taken);
  }

  #takeOwnWriter(claim: Label): void {
    const { code } = this;
    code.mov(ecx, threadLocal(this.surroundings.tidOffset, 32));
    code.mov(ebx, ecx);
    code.and(ebx, NATIVE.WRITER_COUNT - 1);
    code.emit("Shl_rm32_imm8", ebx, Math.log2(WRITER.size));
    code.add(WRITER_REGISTER, rax);
    code.cmp(OWNER, ecx);
    code.jumpIf("ne", claim);
    if (this.surroundings.followsForks) {
      code.mov(rax, advance(this.surroundings.addressOf("gate"), GATE.pid));
      code.mov(eax, at(rax, 0, 32));
      code.cmp(at(WRITER_REGISTER, WRITER.pid, 32), eax);
      code.jumpIf("ne", claim);
    }
    code.mov(STACK, rsp);
    code.or(ecx, NATIVE.WRITER_BUSY);
    code.mov(OWNER, ecx);
  }

  #goOnUnlessNull(next: Label, otherwise: Label): void {
    this.code.test(rax, rax);
    this.code.jumpIf("ne", next);
    this.code.jmp(otherwise);
  }

  /** Leaves the count before this one in rax. */
  #count(counter: number): void {
    this.code.mov(rdx, advance(this.#counters, counter));
    this.code.mov(eax, 1);
    this.code.locked("Xadd_rm64_r64", at(rdx), rax);
  }

  #checkCondition(condition: Term): void {
    const undecided = this.#frame.failure(() => {
      this.#count(COUNTERS.undecided);
      this.code.jmp(this.#releaseWriter);
    });
    this.#terms.emit(condition, undecided);
    this.code.test(rax, rax);
    this.code.jumpIf("e", this.#releaseWriter);
  }

  #keepOneIn(every: number): void {
    const { code } = this;
    this.#count(COUNTERS.passed);
    code.mov(rcx, every);
    code.mov(edx, 0);
    code.emit("Div_rm64", rcx);
    code.test(rdx, rdx);
    code.jumpIf("ne", this.#releaseWriter);
  }

  #findRoom(size: number): void {
    const { code } = this;
    const found = new Label();
    const changeBlock = this.#frame.aside(() => {
      this.#frame.call("change_block", () => code.mov(rax, WRITER_REGISTER), this.#frame.constant(this.#counters));
      code.mov(RECORD_REGISTER, rax);
      this.#goOnUnlessNull(found, this.#releaseWriter);
    });
    code.mov(RECORD_REGISTER, at(WRITER_REGISTER, WRITER.cursor));
    code.lea(rax, at(RECORD_REGISTER, size));
    code.cmp(rax, at(WRITER_REGISTER, WRITER.limit));
    code.jumpIf("a", changeBlock);
    code.add(RECORD_REGISTER, WRITER_REGISTER);
    code.bind(found);
  }

  #stopAfter(limit: number): void {
    const { code } = this;
    const goOn = new Label();
    const last = this.#frame.aside(() => {
      this.#frame.call("request_stop", this.#frame.constant(NATIVE.STOP_LIMIT));
      code.jmp(goOn);
    });
    this.#count(COUNTERS.begun);
    code.mov(rcx, limit - 1);
    code.cmp(rax, rcx);
    code.jumpIf("a", this.#releaseWriter);
    code.jumpIf("e", last);
    code.bind(goOn);
  }

  #stamp(): void {
    const { code } = this;
    code.emit("Rdtsc");
    code.mov(at(RECORD_REGISTER, RECORD.ticks, 32), eax);
    code.mov(at(RECORD_REGISTER, RECORD.ticks + HALF_WORD, 32), edx);
    code.mov(at(RECORD_REGISTER, RECORD.probe, 32), this.probe.number);
  }

  /** The host reads no further than the cursor, so it moves last. Without a `length`, the tail gives it. */
  #publish(length: number | undefined): void {
    const { code } = this;
    if (length === undefined) {
      code.mov(rax, TAIL_REGISTER);
      code.sub(rax, RECORD_REGISTER);
    } else {
      code.mov(eax, length);
    }
    code.mov(at(RECORD_REGISTER, RECORD.length, 32), eax);
    code.add(at(WRITER_REGISTER, WRITER.cursor), rax);
  }
}

export function emitHit(code: Assembler, surroundings: Surroundings, probe: ProbeAtSite): void {
  new Hit(code, surroundings, probe).emit();
}

/** At a function's first instruction: keeps registers for the sites further in, each in its slot. */
export function emitEntryValues(code: Assembler, surroundings: Surroundings, slots: ReadonlyMap<number, Term>): void {
  const frame = new HitFrame(code, surroundings);
  const terms = new TermCode(frame, { frameAddress: missing("not needed"), entrySlot: () => undefined });
  frame.enter(["rcx", "rdx"], false);
  for (const [slot, value] of slots) {
    const next = new Label();
    const failure = frame.failure(() => code.jmp(next));
    const frameAddress = terms.emitter(plus(register("rsp"), WORD), failure);
    frame.call("remember_entry_value", frameAddress, frame.constant(slot), terms.emitter(value, failure));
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
